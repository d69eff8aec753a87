package check

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"homecode/tools"
	"homecode/tools/textfile"
)

const maxManifest = 1 << 20

// toolchain says how to test one kind of project.
type toolchain struct {
	manifests  []string
	extensions []string
	// command tests the files, which are given from root. It returns "" if it cannot.
	command func(c *Checker, root string, files []string) string
}

func toolchains() []toolchain {
	return []toolchain{
		{[]string{"go.mod"}, []string{".go", ".mod"}, goTest},
		{[]string{"pyproject.toml", "setup.py", "pytest.ini"}, []string{".py"}, pythonTest},
		{[]string{"Cargo.toml"}, []string{".rs"}, cargoTest},
		{[]string{"package.json"}, []string{".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".vue", ".svelte"}, nodeTest},
	}
}

func isProse(path string) bool {
	return slices.Contains([]string{".md", ".txt", ".rst", ".adoc"}, strings.ToLower(filepath.Ext(path))) && filepath.Base(path) != "CMakeLists.txt"
}

// detect returns one command that tests each changed file within its nearest manifest.
func (c *Checker) detect(changed []string) string {
	var commands []string
	for _, chain := range toolchains() {
		var roots []string
		files := map[string][]string{}
		for _, path := range changed {
			if root := c.nearest(path, chain.manifests); root != "" && slices.Contains(chain.extensions, filepath.Ext(path)) {
				if files[root] == nil {
					roots = append(roots, root)
				}
				files[root] = append(files[root], strings.TrimPrefix(path, root+"/"))
			}
		}
		for _, root := range roots {
			if command := chain.command(c, root, files[root]); command != "" {
				commands = append(commands, c.fromDir(root, command))
			}
		}
	}
	return strings.Join(commands, " && ")
}

// nearest returns the closest folder above path, within the project, that holds one of the manifests.
func (c *Checker) nearest(path string, manifests []string) string {
	for dir := filepath.Dir(path); tools.Within(c.Workspace.Project, dir) && dir != "/"; dir = filepath.Dir(dir) {
		if slices.ContainsFunc(manifests, func(name string) bool { return exists(dir, name) }) {
			return dir
		}
	}
	return ""
}

func (c *Checker) fromDir(dir, command string) string {
	if dir == c.Workspace.Dir {
		return command
	}
	return "(cd " + quote("./"+c.Workspace.Rel(dir)) + " && " + command + ")"
}

func goTest(c *Checker, root string, files []string) string {
	if !c.Installed("go") {
		return ""
	}
	var packages []string
	for _, file := range files {
		dir := filepath.Dir(file)
		if filepath.Ext(file) != ".go" || !holds(filepath.Join(root, dir), "*.go") {
			return "go test ./..."
		}
		packages = append(packages, quote(strings.TrimSuffix("./"+dir, "/.")))
	}
	slices.Sort(packages)
	return "go test " + strings.Join(slices.Compact(packages), " ")
}

// pythonTest runs the tests named after the files, or all tests if one has none.
func pythonTest(c *Checker, root string, files []string) string {
	var runner string
	switch {
	case exists(root, ".venv/bin/pytest"):
		runner = ".venv/bin/python -m pytest -q"
	case exists(root, "venv/bin/pytest"):
		runner = "venv/bin/python -m pytest -q"
	case c.Installed("pytest"): // python3 cannot import one that pipx, uv or Homebrew installed
		runner = `PYTHONPATH=".:$PYTHONPATH" pytest -q`
	default:
		return ""
	}
	var tests []string
	for _, file := range files {
		name := "test_" + strings.TrimPrefix(filepath.Base(file), "test_")
		candidates := []string{filepath.Join(filepath.Dir(file), name), "tests/" + name, "test/" + name, strings.TrimSuffix(file, ".py") + "_test.py"}
		if i := slices.IndexFunc(candidates, func(test string) bool { return exists(root, test) }); i >= 0 {
			tests = append(tests, quote("./"+candidates[i]))
		} else if hasPythonTests(root) {
			return runner
		}
	}
	if tests == nil {
		return ""
	}
	slices.Sort(tests)
	return runner + " " + strings.Join(slices.Compact(tests), " ")
}

// hasPythonTests looks where tests usually are, since pytest fails when it finds none.
func hasPythonTests(root string) bool {
	return slices.ContainsFunc([]string{"test_*.py", "*_test.py", "*/test_*.py", "*/*_test.py", "tests/*/test_*.py"}, func(pattern string) bool {
		return holds(root, pattern)
	})
}

// holds reports whether anything in dir matches a pattern. The folder's own name is no part of that.
func holds(dir, pattern string) bool {
	found, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
	return len(found) > 0
}

func cargoTest(c *Checker, _ string, _ []string) string {
	if !c.Installed("cargo") {
		return ""
	}
	return "cargo test -q"
}

func nodeTest(c *Checker, root string, _ []string) string {
	text, err := textfile.Read(filepath.Join(root, "package.json"), maxManifest)
	var manifest struct{ Scripts struct{ Test string } }
	if err != nil || json.Unmarshal([]byte(text), &manifest) != nil {
		return ""
	}
	// npm init writes a test script that only fails.
	if script := manifest.Scripts.Test; script == "" || strings.Contains(script, "no test specified") || !c.Installed("npm") {
		return ""
	}
	return "npm test --silent"
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

func quote(word string) string {
	quoted, _ := syntax.Quote(word, syntax.LangBash) // fails only on NUL, which no path holds
	return quoted
}
