"""Runs the test files named after the first argument, and makes that file if all pass.

Python starts isolated and the project comes last on the path, so that no file of
the project stands in for a module of the standard library.
"""

import importlib.util
import os
import sys
import unittest


def main(proof: str, files: list[str]) -> int:
    sys.path.append(os.getcwd())
    suite = unittest.TestSuite()
    for number, file in enumerate(files):
        spec = importlib.util.spec_from_file_location(f"check_{number}", file)
        assert spec and spec.loader
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        suite.addTests(unittest.defaultTestLoader.loadTestsFromModule(module))
    result = unittest.TextTestRunner().run(suite)
    if not result.wasSuccessful() or result.testsRun <= len(result.skipped):
        return 1
    open(proof, "w").close()
    return 0


sys.exit(main(sys.argv[1], sys.argv[2:]))
