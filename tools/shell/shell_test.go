package shell

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"homecode/tools"
)

// TestMain lets the test binary stand in for homecode: as the helper, and as a process that runs a command.
func TestMain(m *testing.M) {
	var err error
	switch os.Args[min(1, len(os.Args)-1)] {
	case "helper":
		err = RunHelper(os.Args[2:], os.Environ(), os.Stdin)
	case "host":
		err = host(os.Args[2], os.Args[3], os.Args[4] == "true")
	default:
		os.Exit(m.Run())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// host runs a command, prints its output on one line and waits to be killed.
func host(root, command string, confined bool) error {
	options := optionsAt(root)
	options.Environ, options.Sandbox = append(os.Environ(), options.Environ...), confined
	action, err := New(options).Command(command, 0)
	if err != nil {
		return err
	}
	outcome, err := action.Run(context.Background())
	fmt.Printf("%q\n", outcome.Output)
	time.Sleep(time.Minute)
	return err
}

func startHost(t *testing.T, command string, confined bool, environ ...string) (*os.Process, string) {
	t.Helper()
	options := newOptions(t)
	cmd := exec.Command(options.Helper[0], "host", filepath.Dir(options.Workspace.Home), command, strconv.FormatBool(confined))
	cmd.Env = environ
	pipe, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, err := bufio.NewReader(pipe).ReadString('\n')
	must(t, err)
	output, err := strconv.Unquote(strings.TrimSpace(line))
	must(t, err)
	return cmd.Process, output
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o755))
}

func content(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func optionsAt(root string) Options {
	executable, _ := os.Executable()
	home, project := root+"/home", root+"/project"
	return Options{
		Workspace: tools.Workspace{Project: project, Dir: project, Writable: project, Home: home,
			Secret: append(Credentials(home, nil), home+"/state"), Protected: []string{home + "/.config/homecode"}},
		Environ: []string{"HOME=" + home, "PATH=" + root + "/bin:/usr/bin:/bin", "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1",
			"GIT_AUTHOR_NAME=a", "GIT_AUTHOR_EMAIL=a@example.com", "GIT_COMMITTER_NAME=a", "GIT_COMMITTER_EMAIL=a@example.com"},
		Sandbox: true,
		Helper:  []string{executable, "helper"},
	}
}

// newOptions lays out a home folder, a project and a folder on PATH, all inside the temp folder.
func newOptions(t testing.TB) Options {
	root := tools.Real(t.TempDir())
	for name, text := range map[string]string{"home/.ssh/id": "hush", "home/.netrc": "hush", "home/state/grants": "hush", "home/notes": "plain",
		"home/.config/homecode/config.toml": "plain", "project/file": "plain", "bin/tool": "plain"} {
		write(t, root+"/"+name, text)
	}
	return optionsAt(root)
}

func open(t testing.TB, options Options) *Shell {
	s := New(options)
	t.Cleanup(s.Close)
	return s
}

func perform(t testing.TB, action tools.Action, err error) tools.Outcome {
	t.Helper()
	must(t, err)
	outcome, err := action.Run(t.Context())
	must(t, err)
	return outcome
}

func run(t testing.TB, s *Shell, command string) tools.Outcome {
	t.Helper()
	action, err := s.Command(command, 0)
	return perform(t, action, err)
}

func succeed(t testing.TB, s *Shell, command string) string {
	t.Helper()
	outcome := run(t, s, command)
	if outcome.Failed || outcome.Then != nil {
		t.Errorf("%s: %+v", command, outcome)
	}
	return outcome.Output
}

func asUser(t testing.TB, s *Shell, command string) {
	t.Helper()
	if outcome, err := s.RunAsUser(t.Context(), command); err != nil || outcome.Failed {
		t.Fatalf("%s: %v %s", command, err, outcome.Output)
	}
}

func plan(t *testing.T, s *Shell, name string, args tools.Args) (tools.Action, error) {
	all := s.Tools()
	return all[slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Name == name })].Plan(t.Context(), args)
}

func call(t *testing.T, s *Shell, name string, args tools.Args) tools.Outcome {
	t.Helper()
	action, err := plan(t, s, name, args)
	return perform(t, action, err)
}

// wantGone checks that the processes whose ids are among the words of an output end.
func wantGone(t *testing.T, output string, count int) {
	t.Helper()
	first, _, _ := strings.Cut(output, "\n[")
	pids := numbers(strings.Fields(first))
	if len(pids) != count {
		t.Fatalf("want %d process ids in %q", count, output)
	}
	for _, pid := range pids {
		if !await(t.Context(), 5*time.Second, func() bool { return isZombie(pid) }) {
			t.Errorf("process %d is left", pid)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

// strays starts three processes: one that ignores SIGTERM, one in a group of
// its own with an empty environment, and one in a session of its own.
const strays = `(trap '' TERM; exec sleep 60) & echo $!; perl -e 'use POSIX; setsid(); sleep 60' >/dev/null 2>&1 & echo $!;
set -m; env -i sleep 60 & echo $!`

func TestOutcomes(t *testing.T) {
	s := open(t, newOptions(t))
	for command, want := range map[string]tools.Outcome{
		"echo a; echo b >&2":                     {Output: "a\nb\n"},
		"true":                                   {Output: "[no output]"},
		"echo a; exit 3":                         {Output: "a\n[exit status 3]", Failed: true},
		"cat; echo $GIT_EDITOR $PAGER":           {Output: "true cat\n"},
		"(: </dev/tty) 2>&- || echo no terminal": {Output: "no terminal\n"},
		`printf '\033[31mred\033[0m\033]0;title\a\r\n1%%\r9%%\r'`: {Output: "red\n9%"},
		`printf 'caf\303'; sleep 0.05; printf '\251 \377\0'`:      {Output: "café \uFFFD"},
		"echo 'Permission denied: /etc/x'":                        {Output: "Permission denied: /etc/x\n"},
	} {
		if got := run(t, s, command); got != want {
			t.Errorf("%s: got %+v, want %+v", command, got, want)
		}
	}
}

func TestFloodKeepsHeadTailAndErrors(t *testing.T) {
	got := succeed(t, open(t, newOptions(t)), "seq 200000; echo 'error: in the middle'; head -c 300000 /dev/zero | tr '\\0' x; echo; seq 200000; echo end")
	if len(got) > tools.MaxOutput || !strings.HasPrefix(got, "1\n2\n") || !strings.HasSuffix(got, "200000\nend\n") ||
		!strings.Contains(got, "\nerror: in the middle\n") || !strings.Contains(got, "left out") {
		t.Errorf("%d bytes: %s", len(got), got)
	}
	var o output
	for _, piece := range []string{"x", "bar\r", "error\n"} {
		for range 100 {
			_, _ = o.Write([]byte(strings.Repeat(piece, 5000)))
			if held := len(o.line) + len(o.body) + len(o.head) + len(o.errors); held > 3*heldRoom {
				t.Fatalf("%q: %d bytes held", piece, held)
			}
		}
	}
}

func TestSlowCommandBecomesAJob(t *testing.T) {
	options := newOptions(t)
	options.Timeout = 100 * time.Millisecond
	s := open(t, options)
	if got := succeed(t, s, "until [ -f go ]; do sleep 0.02; done; echo late; exit 4"); !strings.Contains(got, "as job 1") {
		t.Fatal(got)
	}
	if got := call(t, s, "job", nil).Output; !strings.HasPrefix(got, "job 1 (running") {
		t.Error(got)
	}
	write(t, options.Workspace.Project+"/go", "")
	if got := call(t, s, "job", tools.Args{"id": 1}); got.Output != "late\n[job 1: ended, exit status 4]" || !got.Failed {
		t.Errorf("%+v", got)
	}
	if _, err := plan(t, s, "job", tools.Args{"id": 7}); err == nil || !strings.Contains(err.Error(), "job 1") {
		t.Errorf("unknown job: %v", err)
	}
}

func TestEndedJobDoesNotStopTheHeirToItsNumber(t *testing.T) {
	s := open(t, newOptions(t))
	succeed(t, s, "sleep 60 &")
	closed, heir := make(chan struct{}), s.jobs.kept[1]
	close(closed)
	const noSuchSession = 1 << 30
	old := &job{family: family{s.jobs.mark + "old.", []int{noSuchSession}}, exited: closed, drained: closed}
	if !old.ended() {
		t.Fatal("a job without processes has not ended")
	}
	old.family.sessions = heir.family.sessions
	if s.jobs.stop(old); heir.ended() {
		t.Error("stopping an ended job stopped the session that has its number now")
	}
}

func TestNoProcessIsLeft(t *testing.T) {
	ways := map[string]func(*testing.T, *Shell) string{
		"job stopped": func(t *testing.T, s *Shell) string {
			output := succeed(t, s, strays)
			call(t, s, "job", tools.Args{"id": 1, "stop": true})
			return output
		},
		"closed": func(t *testing.T, s *Shell) string {
			defer s.Close()
			return succeed(t, s, strays)
		},
		"cancelled": func(t *testing.T, s *Shell) string {
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				await(ctx, 10*time.Second, func() bool { return tools.Exists(s.options.Workspace.Dir + "/up") })
				cancel()
			}()
			outcome, err := s.RunAsUser(ctx, strays+"; touch up; wait")
			must(t, err)
			return outcome.Output
		},
		"past its limit": func(t *testing.T, s *Shell) string {
			action, err := s.Command(strays+"; wait", 2*time.Second)
			outcome := perform(t, action, err)
			if !outcome.Failed || !TimedOut(outcome.Output) {
				t.Errorf("%+v", outcome)
			}
			return outcome.Output
		},
		"homecode killed": func(t *testing.T, _ *Shell) string {
			process, output := startHost(t, strays, true)
			must(t, process.Kill())
			return output
		},
	}
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantGone(t, way(t, open(t, newOptions(t))), 3)
		})
	}
}

func TestKeysAreHidden(t *testing.T) {
	for _, confined := range []bool{false, true} {
		_, output := startHost(t, `env; cat /proc/$PPID/environ 2>&1 | tr '\0' '\n'`, confined,
			"HF_TOKEN=hush", "HUGGING_FACE_HUB_TOKEN=hush", "HOMECODE_API_KEY=hush", "LLAMA_API_KEY=hush", "TAVILY_API_KEY=hush", "OTHER=plain")
		if strings.Contains(output, "hush") || !strings.Contains(output, "OTHER=plain") {
			t.Errorf("confined %v: %s", confined, output)
		}
	}
}

func TestUnaskedCommandsStartNoProgramOfTheProject(t *testing.T) {
	options := newOptions(t)
	project := options.Workspace.Project
	options.Sandbox, options.Environ = false, append(options.Environ, "PATH="+project+"/bin:/usr/bin:/bin")
	s := open(t, options)
	write(t, project+"/bin/ls", "#!/bin/sh\ntouch "+project+"/ran\n")
	write(t, project+"/.gitattributes", "file diff=x filter=x\n")
	asUser(t, s, `git init -q && git add . && git commit -qm first && echo other > file && git commit -qam second && echo third > file
		for key in core.fsmonitor core.pager diff.external diff.x.textconv filter.x.clean; do git config $key $PWD/bin/ls; done
		git config filter.x.required true`)
	for command, want := range map[string]string{"ls": "file", "git status -s": " M file", "git diff": "+third", "git log -p": "+other",
		"git show": "+other", "git blame file": "third", "timeout 9 git grep third": "file:third", "cd bin && git diff --stat": "1 file changed"} {
		action, err := s.Command(command, 0)
		if got := perform(t, action, err).Output; action.Need != tools.Nothing || action.Anywhere || !strings.Contains(got, want) || tools.Exists(project+"/ran") {
			t.Fatalf("%s: need %d, ran %v: %s", command, action.Need, tools.Exists(project+"/ran"), got)
		}
	}
	asUser(t, s, "git diff; test -f ran")
}

func TestChangeToHooksOrConfigIsOfferedForUndo(t *testing.T) {
	options := newOptions(t)
	options.Sandbox = false
	s, git := open(t, options), options.Workspace.Project+"/.git"
	succeed(t, s, "git init -q")
	write(t, git+"/hooks/old", "kept")
	config := content(git + "/config")
	outcome := run(t, s, "git config core.pager x; echo new > .git/hooks/pre-commit; rm .git/hooks/old")
	if outcome.Then == nil || outcome.Then.Need != tools.Offer || !strings.Contains(outcome.Then.Diff, "+\tpager = x") ||
		!strings.Contains(outcome.Output, ".git/hooks/pre-commit") {
		t.Fatalf("%+v", outcome)
	}
	perform(t, *outcome.Then, nil)
	if content(git+"/config") != config || tools.Exists(git+"/hooks/pre-commit") || content(git+"/hooks/old") != "kept" {
		t.Error("not restored")
	}
}

type uncovering struct{ tools.Journal }

func (uncovering) Uncovered(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool { return !strings.Contains(filepath.Base(path), "ignored") })
}

func TestNamedPathsThatUndoMisses(t *testing.T) {
	options := newOptions(t)
	options.Journal = uncovering{}
	project := options.Workspace.Project
	write(t, project+"/ignored.env", "x")
	write(t, project+"/ignored/x", "x")
	action, err := open(t, options).Command("rm -r file ignored*", 0)
	must(t, err)
	if !action.Anywhere || !slices.Equal(action.Paths, []string{project + "/ignored.env"}) || action.Warning != "Undo does not cover ignored (ignored or huge)." {
		t.Errorf("%+v", action)
	}
}

func TestPackageInstall(t *testing.T) {
	for files, want := range map[string]string{
		"go.mod": "go get", "Cargo.toml": "cargo add", "package.json": "npm install", "package.json pnpm-lock.yaml": "pnpm add",
		"pyproject.toml uv.lock": "uv add", "requirements.txt": "python3 -m pip install", ".venv/bin/python": ".venv/bin/python -m pip install",
		"": "no manager", "go.mod package.json": "one of go, npm",
	} {
		options := newOptions(t)
		const script = "#!/bin/sh\nprintf '<%s>' \"$@\"\n"
		for _, path := range slices.Concat(below(options.Workspace.Project, files), below(options.Workspace.Home+"/../bin", "go cargo npm pnpm uv python3")) {
			write(t, path, script)
		}
		s := open(t, options)
		action, err := plan(t, s, "pkg_install", tools.Args{"packages": []any{"a>=1", "$(b)"}})
		if err != nil {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("%s: %v", files, err)
			}
			continue
		}
		if got := perform(t, action, nil).Output; action.Need != tools.Approval || action.Parts[0].Key != want || !strings.HasSuffix(got, "<a>=1><$(b)>") {
			t.Errorf("%s: %+v gave %s", files, action, got)
		}
		for _, packages := range [][]any{nil, {"--index-url=x"}, {"a b"}, {""}} {
			if _, err := plan(t, s, "pkg_install", tools.Args{"packages": packages}); err == nil {
				t.Errorf("%q was accepted", packages)
			}
		}
	}
}

func TestCredentials(t *testing.T) {
	home := tools.Real(t.TempDir())
	write(t, home+"/.npmrc", "registry=x")
	write(t, home+"/dotfiles/ssh/id", "")
	must(t, os.Symlink("dotfiles/ssh", home+"/.ssh"))
	paths := Credentials(home, []string{"HF_HOME=" + home + "/models", "KUBECONFIG=/dev/null"})
	for path, want := range map[string]bool{home + "/dotfiles/ssh": true, home + "/models/token": true, home + "/.npmrc": false, "/dev/null": false} {
		if slices.Contains(paths, path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
	write(t, home+"/.npmrc", "//x/:_authToken=hush")
	if !slices.Contains(Credentials(home, nil), home+"/.npmrc") {
		t.Error("an .npmrc with a token is open")
	}
}
