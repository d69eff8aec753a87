package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"homecode/cmd/internal/termtest"
	"homecode/llama/chat/chattest"
	"homecode/llama/llamatest"
	"homecode/tools"
)

// TestMain makes the test binary homecode itself unless `go test` started it.
func TestMain(m *testing.M) {
	if !slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.") }) {
		main()
	}
	os.Exit(m.Run())
}

// user is someone with an empty home folder and a project. Nothing that they
// run can reach beyond the test's own servers.
type user struct {
	t             testing.TB
	home, project string
	environ       []string
}

func newUser(t testing.TB) *user {
	t.Helper()
	root := tools.Real(t.TempDir())
	u := &user{t: t, home: filepath.Join(root, "home"), project: filepath.Join(root, "project")}
	if err := errors.Join(os.Mkdir(u.home, 0o700), os.Mkdir(u.project, 0o755)); err != nil {
		t.Fatal(err)
	}
	unused := llamatest.FreePort(t)
	nowhere := fmt.Sprintf("http://127.0.0.1:%d", unused)
	u.environ = []string{
		"HOME=" + u.home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "GORACE=atexit_sleep_ms=0",
		"HF_ENDPOINT=" + nowhere, "HOMECODE_GITHUB_MIRROR=" + nowhere, "HOMECODE_ENGINE_SOURCE=github", fmt.Sprintf("HOMECODE_SCAN_PORTS=%d", unused),
	}
	return u
}

// withModel gives the user a scripted model behind HOMECODE_URL.
func (u *user) withModel(replies ...chattest.Reply) *chattest.Server {
	model := chattest.Start(u.t, replies...)
	u.setenv("HOMECODE_URL", model.URL)
	return model
}

func (u *user) setenv(name, value string) { u.environ = append(u.environ, name+"="+value) }

// path returns a path in the project, or in the home folder if it starts with "~/".
func (u *user) path(name string) string {
	if rest, inHome := strings.CutPrefix(name, "~/"); inHome {
		return filepath.Join(u.home, rest)
	}
	return filepath.Join(u.project, name)
}

func (u *user) write(name, content string) {
	u.t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(u.path(name)), 0o755), os.WriteFile(u.path(name), []byte(content), 0o644)); err != nil {
		u.t.Fatal(err)
	}
}

// read returns a file's content, or "(missing)".
func (u *user) read(name string) string {
	content, err := os.ReadFile(u.path(name))
	if err != nil {
		return "(missing)"
	}
	return string(content)
}

func (u *user) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		u.t.Fatal(err)
	}
	command := exec.Command(self, args...)
	command.Dir, command.Env = u.project, slices.Clone(u.environ)
	return command
}

// outcome is what a finished homecode left.
type outcome struct {
	t              testing.TB
	stdout, stderr string
	status         int
}

func (u *user) run(args ...string) outcome { return u.pipe("", args...) }

func (u *user) pipe(input string, args ...string) outcome {
	u.t.Helper()
	var stdout, stderr strings.Builder
	command := u.command(args...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		u.t.Fatal(err)
	}
	return outcome{u.t, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// terminal starts homecode in a pseudo-terminal.
func (u *user) terminal(args ...string) *termtest.Terminal {
	return termtest.Start(u.t, u.command(args...), 100, 40)
}

// expect checks the exit status, and that each text was printed on either stream.
func (o outcome) expect(status int, texts ...string) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("exit status %d, want %d\nstdout: %s\nstderr: %s", o.status, status, o.stdout, o.stderr)
	}
	contains(o.t, o.stdout+o.stderr, texts...)
	return o
}

type event struct {
	Type, Text, Name, Status, Output, Reason string
	Arguments                                map[string]any
	Prompt                                   int `json:"prompt_tokens"`
	Cached                                   int `json:"cached_tokens"`
}

// events returns the --json events of the given types, or all of them.
func (o outcome) events(types ...string) []event {
	o.t.Helper()
	var events []event
	for line := range strings.Lines(o.stdout) {
		var next event
		if err := json.Unmarshal([]byte(line), &next); err != nil {
			o.t.Fatalf("stdout holds %q: %v", line, err)
		}
		if types == nil || slices.Contains(types, next.Type) {
			events = append(events, next)
		}
	}
	return events
}

func contains(t testing.TB, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
