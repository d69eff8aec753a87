package check_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"homecode/agent/check"
	"homecode/tools"
)

// newChecker returns a checker of a project that holds the files, each NAME or NAME=CONTENT.
func newChecker(t *testing.T, files string) *check.Checker {
	project := tools.Real(t.TempDir())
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
		{"pyproject.toml|tests/test_kiln.py", "src/kiln.py", `PYTHONPATH=".:$PYTHONPATH" pytest -q ./tests/test_kiln.py`},
		{"pyproject.toml|tests/test_kiln.py|.venv/bin/pytest", "src/glaze.py", ".venv/bin/python -m pytest -q"},
		{"[a]/pyproject.toml|[a]/tests/test_kiln.py|[a]/venv/bin/pytest", "[a]/glaze.py", "(cd './[a]' && venv/bin/python -m pytest -q)"},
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

const polyglot = `go.mod|main.go|a/a.go|b/b.go|pyproject.toml|kiln.py|tests/test_kiln.py|tests/test_glaze.py|web/a.js|web/package.json={"scripts":{"test":"jest"}}`

func TestWhatCountsAsTested(t *testing.T) {
	for _, c := range []struct {
		named, file string
		enough, not []string
	}{
		{"", "a/a.go", []string{"go test ./...", "go test -v ./b './a' 2>&1", "cd a && CGO_ENABLED=0 go test", "go vet ./...; go test ./a/...", "make test"},
			[]string{"go test", "go test ./b", "cd b && go test ./...", "go test -run TestOne ./a", "go test ./... | tail", "go test ./...; true", "go test ./... &",
				"go test ./... || true", "! go test ./...", "go test ./... && go generate", "echo go test", "go build", "pytest", "go test '", ""}},
		{"", "main.go", []string{"go test", "go test ."}, []string{"go test ./a"}},
		{"", "kiln.py", []string{"pytest", "uv run pytest -q tests", "python3 -m pytest tests/test_kiln.py", "python -m unittest discover"},
			[]string{"pytest tests/test_glaze.py", "pytest -k one", "go test ./..."}},
		{"", "web/a.js", []string{"cd web && CI=1 npm run test"}, []string{"cd a && npm test", "cd web && npm run test:lint"}},
		{"go vet && make ci", "a/a.go", []string{"go vet && make ci\n", "cd . && go vet  &&  make ci"}, []string{"make ci", "echo go vet && make ci", "go test ./..."}},
		{"make | tee log", "a/a.go", []string{"make | tee log"}, []string{"ls | wc"}},
	} {
		checker := newChecker(t, polyglot)
		checker.Command = c.named
		for i, command := range slices.Concat(c.enough, c.not) {
			change(checker, c.file)
			if checker.Observe(command, tools.Result{Status: tools.OK}); (checker.Due() == "") != (i < len(c.enough)) {
				t.Errorf("after changing %s and %q the check due is %q", c.file, command, checker.Due())
			}
		}
	}
}

func TestATestThatIsStillRunningProvesNothing(t *testing.T) {
	checker := newChecker(t, polyglot)
	change(checker, "a/a.go")
	if checker.Observe("go test ./...", tools.Result{Status: tools.OK, Running: true}); checker.Due() == "" {
		t.Error("no check is due")
	}
}

func TestAChangeBesideATestIsNew(t *testing.T) {
	checker := newChecker(t, polyglot)
	failed := tools.Result{Status: tools.Failed, Output: "--- FAIL: TestA", Changed: []string{checker.Dir + "/a/a.go"}}
	checker.Run = func(context.Context, string) tools.Result { return failed }
	checker.Observe("sed -i s/1/2/ a/a.go && go test ./a", failed)
	if due := checker.Due(); due != "go test ./a" || checker.Check(t.Context(), due).Old {
		t.Errorf("the check %q is missing, or its failure counts as old", due)
	}
}

func TestCountsOfTestsAreNoNewFailure(t *testing.T) {
	const first, second = "FAILED test_a.py::test_1 - assert 0\n", "FAILED test_a.py::test_2 - assert 0\n"
	for _, c := range []struct {
		before, after string
		old           bool
	}{
		{first + "1 failed, 1 passed in 0.03s", first + "1 failed, 2 passed in 0.04s", true},
		{first + second + "2 failed in 0.03s", second + "1 failed, 1 passed in 0.04s", true},
		{first + "1 failed, 1 passed in 0.03s", second + "1 failed, 1 passed in 0.04s", false},
		{"not ok 1\n# fail 2\n", "not ok 1\n# fail 1\n", true},
		{"not ok 1\n# fail 1\n", "not ok 1\nnot ok 2\n# fail 2\n", false},
	} {
		if got := countsAsOld(t, c.before, c.after); got != c.old {
			t.Errorf("after %q, %q counts as old: %t", c.before, c.after, got)
		}
	}
}

func countsAsOld(t *testing.T, before, after string) bool {
	checker := newChecker(t, "go.mod|a.go")
	checker.Run = func(context.Context, string) tools.Result { return tools.Result{Status: tools.Failed, Output: after} }
	checker.Observe("go test", tools.Result{Status: tools.Failed, Output: before})
	change(checker, "a.go")
	return checker.Check(t.Context(), checker.Due()).Old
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
		if got := countsAsOld(t, before, after); got != old {
			t.Errorf("%q counts as old: %t", after, got)
		}
	}
}
