package check_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"homecode/agent/check"
	"homecode/tools"
)

// newChecker returns a checker of a project that holds the files, each NAME or NAME=CONTENT.
func newChecker(t *testing.T, files string) *check.Checker {
	project := t.TempDir()
	for file := range strings.SplitSeq(files, "|") {
		name, content, _ := strings.Cut(file, "=")
		path := filepath.Join(project, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	checker := &check.Checker{Workspace: tools.Workspace{Project: project, Dir: project}, Dir: project, Installed: func(string) bool { return true }}
	checker.Begin()
	return checker
}

func change(checker *check.Checker, files string) {
	for file := range strings.SplitSeq(files, "|") {
		checker.Observe("", tools.Result{Status: tools.OK, Changed: []string{filepath.Join(checker.Dir, file)}})
	}
}

func TestDetection(t *testing.T) {
	for _, c := range [][3]string{
		{"go.mod|a/a.go|b/b.go|c/c.go", "b/b.go|a/a.go", "go test ./a ./b"},
		{"go.mod|a/a.go", "gone/x.go", "go test ./..."},
		{"go.mod|$(x) y/a.go", "$(x) y/a.go", "go test './$(x) y'"},
		{"api/go.mod|api/a.go|web/package.json=\ufeff{\"scripts\":{\"test\":\"jest\"}}\r\n", "api/a.go|web/a.ts", "(cd ./api && go test .) && (cd ./web && npm test --silent)"},
		{`package.json={"scripts":{"test":"echo \"Error: no test specified\" && exit 1"}}`, "a.js", ""},
		{"pyproject.toml|tests/test_kiln.py", "src/kiln.py", "python3 -m pytest -q ./tests/test_kiln.py"},
		{"pyproject.toml|tests/test_kiln.py|.venv/bin/pytest", "src/glaze.py", ".venv/bin/pytest -q"},
		{"pyproject.toml", "kiln.py", ""},
		{"Cargo.toml", "src/lib.rs", "cargo test -q"},
		{"go.mod", "notes.md|run.py", ""},
	} {
		checker := newChecker(t, c[0])
		if change(checker, c[1]); checker.Due() != c[2] {
			t.Errorf("changing %s in %s gives %q, want %q", c[1], c[0], checker.Due(), c[2])
		}
	}
}

func TestWhatCountsAsTested(t *testing.T) {
	for command, tested := range map[string]bool{
		"go test ./...": true, "cd a && CI=1 npm run test": true, "python3 -m pytest -q": true,
		"go test | tail": false, "go test; true": false, "echo go test": false, "go build": false,
	} {
		checker := newChecker(t, "go.mod|a.go")
		change(checker, "a.go")
		if checker.Observe(command, tools.Result{Status: tools.OK}); (checker.Due() == "") != tested {
			t.Errorf("after %q the check due is %q", command, checker.Due())
		}
	}
}

func TestOldFailures(t *testing.T) {
	const before = "--- FAIL: TestOld (0.01s)\n    a_test.go:12: got 3\nFAIL\tdemo\t0.2s"
	for after, old := range map[string]bool{
		"--- FAIL: TestOld (0.90s)\n    a_test.go:14: got 3\nFAIL\tdemo\t1.1s": true,
		before + "\n--- FAIL: TestNew (0.00s)":                                 false,
		"./a.go:3:1: missing return":                                           false,
		"--- FAIL: TestOld (0.01s)\n    a_test.go:12: got 4":                   false,
		"": false,
	} {
		checker := newChecker(t, "go.mod|a.go")
		checker.Run = func(context.Context, string) tools.Result { return tools.Result{Status: tools.Failed, Output: after} }
		checker.Observe("go test", tools.Result{Status: tools.Failed, Output: before})
		change(checker, "a.go")
		if got := checker.Check(t.Context(), checker.Due()).Old; got != old {
			t.Errorf("%q counts as old: %t", after, got)
		}
	}
}
