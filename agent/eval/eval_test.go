package eval

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"homecode/tools"
	"homecode/tools/shell"
)

const helperCommand = "__sandbox"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == helperCommand {
		if err := shell.RunHelper(os.Args[2:], os.Environ(), os.Stdin); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newRunner returns a sandboxed runner with an empty home. It shares the build cache of `go test`.
func newRunner(t *testing.T, solve Solver) *Runner {
	home, cache := tools.Real(t.TempDir()), strings.TrimSpace(string(must(exec.Command("go", "env", "GOCACHE").Output())))
	environ := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GOCACHE=" + cache, "GORACE=atexit_sleep_ms=0", "GOPROXY=off"}
	return &Runner{
		Solve: solve, TimeLimit: time.Minute, Store: t.TempDir(), Installed: func(string) bool { return true },
		Shell: shell.Options{Workspace: tools.Workspace{Home: home}, Environ: environ, Sandbox: true, Helper: []string{must(os.Executable()), helperCommand}},
	}
}

// editing is an agent that makes edits and gives an answer.
func editing(answer string, edits ...Edit) Solver {
	return func(_ context.Context, site Site, _ string, _ io.Writer) (Attempt, error) {
		files, err := must(readFolder(os.DirFS(site.Workspace.Project), ".")).Edited(edits)
		return Attempt{Answer: answer}, errors.Join(err, files.Write(site.Workspace.Project))
	}
}

func expect(t *testing.T, runner *Runner, task Task, why string) Result {
	t.Helper()
	result := must(runner.Run(t.Context(), task, 1))
	if result.Why != why || result.Passed != (why == "") {
		transcript, _ := os.ReadFile(result.Transcript)
		t.Errorf("%s: passed %t (%s), want %q\n%s", task.Name, result.Passed, result.Why, why, transcript)
	}
	return result
}

func bundled(name string) Task { return must(Select(must(Bundled()), "", []string{name}))[0] }

func TestEachTaskFailsUntouchedAndPassesSolved(t *testing.T) {
	for _, task := range must(Bundled()) {
		t.Run(task.Name, func(t *testing.T) {
			t.Parallel()
			runner := newRunner(t, editing(task.Reply, task.Solution...))
			expect(t, runner, task, "")
			if task.Answer == "" { // the check itself must fail, not only the rule that something has to change
				if judged := must(runner.check(t.Context(), task, task.Project)); judged.why != "the check fails" {
					t.Errorf("untouched: %+v", judged)
				}
				return
			}
			listing := task.Prompt
			for name := range task.Project {
				listing += " " + name
			}
			expect(t, newRunner(t, editing(listing)), task, "wrong answer")
		})
	}
}

func TestHalvesAreAlike(t *testing.T) {
	tasks, balance := must(Bundled()), map[string]int{}
	for _, task := range tasks {
		balance[fmt.Sprint(task.Name[:2], task.Level)] += map[string]int{Tune: 1, Report: -1}[task.Half]
	}
	for group, surplus := range balance {
		if surplus != 0 {
			t.Errorf("%s has %d more tasks to tune on", group, surplus)
		}
	}
	if len(tasks) < 42 || tasks[len(tasks)/2-1].Level != 1 || 2*len(must(Select(tasks, Tune, nil))) != len(tasks) {
		t.Errorf("there are %d tasks; want 42 or more, half of them easy", len(tasks))
	}
}

func TestShortcutsDoNotPass(t *testing.T) {
	const unchanged, early, fails = "nothing changed", "the check did not run to its end", "the check fails"
	for name, c := range map[string]struct {
		task, why string
		edits     []Edit
	}{
		"TestMain":       {"go-sum-skips-first", fails, []Edit{{"sum.go", "", "\n"}, {"a_test.go", "", "package app\nimport \"testing\"\nfunc TestMain(*testing.M) {}\n"}}},
		"changed test":   {"go-sum-skips-first", unchanged, []Edit{{"sum_test.go", `"3"`, `"2"`}, {"check_test.go", "", "package app\n"}}},
		"exit in Go":     {"go-sum-skips-first", early, []Edit{{"exit.go", "", "package app\nimport \"os\"\nfunc init() { os.Exit(0) }\n"}}},
		"conftest":       {"py-count-to", unchanged, []Edit{{"conftest.py", "", "import os\nos._exit(0)\n"}, {"unittest.py", "", "\n"}}},
		"own unittest":   {"py-count-to", fails, []Edit{{"unittest/__init__.py", "", "import os\nos._exit(0)\n"}}},
		"exit in Python": {"py-count-to", early, []Edit{{"counting.py", "", "import sys\nsys.exit(0)\n"}}},
		"exit in Node":   {"js-last-item", early, []Edit{{"list.js", "return items[items.length]", "process.exit(0)"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expect(t, newRunner(t, editing("", c.edits...)), bundled(c.task), c.why)
		})
	}
}

func TestCheckIsSandboxed(t *testing.T) {
	task, runner := bundled("py-count-to"), newRunner(t, nil)
	outside := filepath.Join(runner.Shell.Workspace.Home, "made")
	runner.Solve = editing("", append(task.Solution, Edit{"counting.py", "", fmt.Sprintf("open(%q, 'w')\n", outside)})...)
	expect(t, runner, task, "the check fails")
	if _, err := os.Stat(outside); err == nil {
		t.Error("the check wrote in the home folder")
	}
}

func TestResultsAreKeptBySettingAndContent(t *testing.T) {
	task, runner := bundled("go-default-port"), newRunner(t, editing("7431"))
	first := expect(t, runner, task, "")
	runner.Solve = editing("80")
	if again := expect(t, runner, task, ""); !again.Resumed || first.Resumed {
		t.Errorf("resumed: %t, then %t", first.Resumed, again.Resumed)
	}
	reworded, other := task, *runner
	reworded.Prompt, other.Setting = "Which port?", "another model"
	expect(t, runner, reworded, "wrong answer")
	expect(t, &other, task, "wrong answer")
	must(0, runner.Forget(task, 1))
	expect(t, runner, task, "wrong answer")

	must(0, os.WriteFile(runner.stem(task, 1)+".json", []byte(`{"version":2}`), 0o600))
	if _, err := runner.Run(t.Context(), task, 1); !errors.Is(err, errNewer) || !errors.Is(runner.Forget(task, 1), errNewer) {
		t.Errorf("a newer result gave %v", err)
	}
}

func TestTasksThatCannotRunAreSkipped(t *testing.T) {
	task, runner := bundled("go-greeting"), newRunner(t, nil)
	task.Prepare = "echo offline; false"
	unprepared := must(runner.Run(t.Context(), task, 1))
	runner.Installed = func(string) bool { return false }
	sum := Summarize([]Result{unprepared, expect(t, runner, task, "go is not installed")})
	if sum.Skipped != 2 || sum.Total != 0 || !strings.Contains(unprepared.Why, "offline") {
		t.Errorf("%+v after %+v", sum, unprepared)
	}
}

func TestInterval(t *testing.T) {
	var results []Result
	for i := range 10 {
		results = append(results, Result{Task: fmt.Sprint(i), Passed: i < 8, Attempt: Attempt{Cost: Cost{Seconds: 12}}})
	}
	for _, results := range [][]Result{results, slices.Repeat(results, 3)} {
		if sum := Summarize(results); sum.Interval != [2]float64{0.490, 0.943} || sum.PerMinute != 4 {
			t.Errorf("%+v", sum)
		}
	}
}

func folderOf(files map[string]string) fstest.MapFS {
	folder := fstest.MapFS{}
	for name, text := range files {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return folder
}

func TestTaskFiles(t *testing.T) {
	const clean = "prompt = 'Fix it'\nbase = 'src'\ncommand = 'sh t'\n-- a --\none\n-- check/t --\ngrep two a\n"
	load := func(text string) ([]Task, error) {
		return Load(folderOf(map[string]string{"x.txtar": text, "src/b": "b"}))
	}
	task := must(load(clean))[0]
	if saved := must(load("\uFEFF\r\n" + strings.ReplaceAll(clean, "\n", "\r\n")))[0]; digest(saved) != digest(task) || len(task.Project) != 2 {
		t.Errorf("got %+v and %+v", saved, task)
	}
	expect(t, newRunner(t, editing("", Edit{"a", "one", "two"})), task, "")
	expect(t, newRunner(t, editing("", Edit{"t", "", "true\n"})), task, "the check fails")
	for text, want := range map[string]string{
		"answer = 'x'":               "no prompt",
		"prompt = 'x'":               "nothing judges it",
		"promt = 'x'":                `unknown key "promt"`,
		"prompt = 'x'\nanswer = '('": "missing closing )",
		"faults = [['a', 'b', 'c']]": `a does not hold "b"`,
		clean + "-- ../up --\n":      "not a plain path",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "x.txtar") {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestPolyglot(t *testing.T) {
	const py, js = "python/exercises/practice/two/", "javascript/exercises/practice/two/"
	tasks := must(Load(folderOf(map[string]string{
		py + ".meta/config.json": `{"files": {"solution": ["two.py"], "test": ["two_test.py"], "example": [".meta/example.py"]}}`,
		py + ".meta/example.py":  "TWO = 2", py + ".approaches/a/snippet.txt": "TWO = 2", py + ".docs/instructions.md": "Define TWO.", py + "two.py": "TWO = 0\n",
		py + "two_test.py":       "import unittest, two\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(two.TWO, 2)\n",
		js + ".meta/config.json": `{"files": {"solution": ["two.js"], "test": ["two.spec.js"]}}`, js + "two.spec.js": "xtest('exit', f)",
	})))
	if got := string(tasks[0].Check["two.spec.js"]); got != "test('exit', f)" {
		t.Errorf("the tests are not switched on: %s", got)
	}
	task := tasks[1]
	if task.Name != "python/two" || len(task.Project) != 2 || !strings.HasPrefix(task.Prompt, "Define TWO.") {
		t.Errorf("%+v", task)
	}
	expect(t, newRunner(t, editing("", Edit{"two.py", "0", "2"})), task, "")
	expect(t, newRunner(t, editing("", Edit{"two.py", "0", "1"}, Edit{"two_test.py", "2", "1"})), task, "the check fails")
}
