package eval

import (
	"bytes"
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
)

// checkLimit is how long a check, or a task's preparation, may run.
const checkLimit = 3 * time.Minute

//go:embed unittests.py
var unittests string

// suite runs one language's tests.
type suite struct {
	program string
	tests   []string // patterns for the names of test files
	// plan returns the command. It arranges for a file at each proof() to be
	// made once the tests have run, which code that exits early does not get to.
	plan func(files Files, tests []string, proof func() string) []string
}

func suites() []suite {
	return []suite{
		{"go", []string{"*_test.go"}, planGo},
		{"python3", []string{"test_*.py", "*_test.py"}, planPython},
		{"node", []string{"*.test.js", "*.test.mjs", "*.test.cjs"}, planNode},
	}
}

func planGo(files Files, tests []string, proof func() string) []string {
	const last = "package %s_test\n\nimport (\"os\"; \"testing\")\n\nfunc TestReachedTheEnd(*testing.T) { os.WriteFile(%q, nil, 0600) }\n"
	command := []string{"env", "GOWORK=off", "GOFLAGS=", "go", "test", "-count=1", "-vet=off", "-ldflags=-w"}
	for _, test := range tests {
		dir := "./" + path.Dir(test)
		if slices.Contains(command, dir) {
			continue
		}
		command = append(command, dir)
		if parsed, err := parser.ParseFile(token.NewFileSet(), test, files[test], parser.PackageClauseOnly); err == nil { // else go reports it
			files[path.Join(dir, "zzzz_test.go")] = fmt.Appendf(nil, last, strings.TrimSuffix(parsed.Name.Name, "_test"), proof())
		}
	}
	return command
}

func planPython(_ Files, tests []string, proof func() string) []string {
	return append([]string{"python3", "-I", "-B", "-c", unittests, proof()}, tests...)
}

func planNode(files Files, tests []string, proof func() string) []string {
	const last = "%s\n;Promise.all([import('node:test'), import('node:fs')]).then(([t, fs]) => t.test('reached the end', () => fs.writeFileSync(%q, '')));\n"
	for _, test := range tests {
		files[test] = fmt.Appendf(nil, last, files[test], proof())
	}
	return append([]string{"node", "--test"}, tests...)
}

func matchesAny(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { matches, _ := path.Match(pattern, path.Base(file)); return matches })
}

// steersTests reports whether a file is a test, or decides how tests are run.
func steersTests(file string) bool {
	return slices.ContainsFunc(suites(), func(s suite) bool { return matchesAny(s.tests, file) }) ||
		matchesAny(strings.Fields("conftest.py sitecustomize.py usercustomize.py unittest.py pytest.py pytest.ini *.pyc go.mod go.work package.json .npmrc"), file)
}

// suite returns what runs the check's tests, and their names, unless the task has its own command.
func (t Task) suite() (suite, []string) {
	for _, s := range suites() {
		tests := slices.DeleteFunc(slices.Sorted(maps.Keys(t.Check)), func(name string) bool { return !matchesAny(s.tests, name) })
		if len(tests) > 0 && t.Command == "" {
			return s, tests
		}
	}
	return suite{}, nil
}

func (t Task) runsCheck() bool {
	_, tests := t.suite()
	return t.Command != "" || tests != nil
}

// programs returns what must be installed.
func (t Task) programs() []string {
	if s, tests := t.suite(); tests != nil {
		return append([]string{s.program}, t.Needs...)
	}
	return t.Needs
}

// admitted returns the project with those of the agent's changes that count.
func (t Task) admitted(work Files) Files {
	counts := func(name string, _ []byte) bool {
		return t.Editable == nil && !steersTests(name) || slices.Contains(t.Editable, name)
	}
	files := maps.Clone(t.Project)
	maps.DeleteFunc(files, counts)
	for name, data := range work {
		if counts(name, data) {
			files[name] = data
		}
	}
	return files
}

// verdict is a judgement. why is empty for a pass.
type verdict struct{ why, output string }

// judge looks at the agent's answer, and at a copy of the files that it left in dir.
func (r *Runner) judge(ctx context.Context, task Task, dir, answer string) (verdict, error) {
	says := func(pattern string) bool { return regexp.MustCompile("(?i)" + pattern).MatchString(answer) }
	if !says(task.Answer) || task.Wrong != "" && says(task.Wrong) {
		return verdict{why: "wrong answer"}, nil
	}
	if !task.runsCheck() {
		return verdict{}, nil
	}
	work, unreadable := readFolder(os.DirFS(dir), ".")
	files := task.admitted(work)
	if unreadable != nil {
		return verdict{"the files cannot be checked", unreadable.Error()}, ctx.Err()
	}
	if maps.EqualFunc(files, task.Project, bytes.Equal) {
		return verdict{why: "nothing changed"}, nil
	}
	return r.check(ctx, task, files)
}

// check lays the task's check over the files, and runs it in a folder of its own.
func (r *Runner) check(ctx context.Context, task Task, files Files) (verdict, error) {
	site, err := r.newSite(task)
	if err != nil {
		return verdict{}, err
	}
	defer site.remove()
	files = maps.Clone(files)
	maps.Copy(files, task.Check)
	command, proofs := task.Command, []string{}
	if s, tests := task.suite(); tests != nil {
		command = shellquote.Join(s.plan(files, tests, func() string {
			proofs = append(proofs, filepath.Join(site.Temp, rand.Text()))
			return proofs[len(proofs)-1]
		})...)
	}
	if clash := files.Write(site.Workspace.Project); clash != nil { // the agent's file has the name of a folder
		return verdict{"the files cannot be checked", clash.Error()}, ctx.Err()
	}
	outcome, err := site.run(ctx, strings.TrimSpace(task.Prepare+"\n"+command), checkLimit)
	judged := verdict{output: outcome.Output}
	switch {
	case outcome.Failed:
		judged.why = "the check fails"
	case !regexp.MustCompile(task.Expect).MatchString(outcome.Output),
		slices.ContainsFunc(proofs, func(proof string) bool { _, err := os.Stat(proof); return err != nil }):
		judged.why = "the check did not run to its end"
	}
	return judged, err
}
