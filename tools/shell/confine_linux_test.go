package shell

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"homecode/tools"
	"homecode/tools/shell/sandbox"
)

func mechanisms() []string { return []string{"Landlock", "bubblewrap", "Landlock and bubblewrap"} }

func confinedBy(t testing.TB, mechanism string, options Options) *Shell {
	s := open(t, options)
	var parts sandbox.Options
	if strings.Contains(mechanism, "Landlock") {
		parts.Helper = []string{options.Helper[0], options.Helper[1], confineMode}
	}
	if strings.Contains(mechanism, "bubblewrap") {
		parts.Bubblewrap, _ = exec.LookPath("bwrap")
	}
	s.sandbox = sync.OnceValues(func() (*sandbox.Sandbox, error) { return sandbox.New(parts) })
	if name, err := s.Confinement(); name != mechanism {
		t.Skipf("this machine offers %q: %v", name, err)
	}
	return s
}

func underEach(t *testing.T, test func(t *testing.T, options Options, start func(Options) *Shell)) {
	for _, mechanism := range mechanisms() {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			test(t, newOptions(t), func(options Options) *Shell { return confinedBy(t, mechanism, options) })
		})
	}
}

func wantBlocked(t *testing.T, s *Shell, commands ...string) {
	t.Helper()
	for _, command := range commands {
		outcome := run(t, s, command)
		if strings.Contains(outcome.Output, "hush") || !strings.Contains(outcome.Output, "sandbox") || outcome.Then == nil || outcome.Then.Need != tools.Offer {
			t.Errorf("%s: %+v", command, outcome)
		}
	}
}

func TestSandboxAllowsWorkAndBlocksTheRest(t *testing.T) {
	underEach(t, func(t *testing.T, options Options, start func(Options) *Shell) {
		home := options.Workspace.Home
		write(t, home+"/.cargo/bin/tool", "plain")
		write(t, home+"/.npm/bin/tool", "plain")
		write(t, home+"/../bin/cargo", "")
		options.Environ = append(options.Environ, "PATH="+home+"/.npm/bin:"+home+"/.cargo/bin:"+filepath.Dir(home)+"/bin:/usr/bin:/bin")
		s := start(options)
		succeed(t, s, `mkdir -p a/b && echo x > a/b/c && mv a/b/c a/ && ln a/c d && rm -r a && cat ~/notes ~/.config/homecode/config.toml &&
			t=$(mktemp) && echo x > $t && mv $t . && echo x > ~/.cargo/registry/x && echo x > /dev/stderr && ls / ~ >/dev/null`)
		wantBlocked(t, s, "cat ~/.ssh/id", "cat ~/.netrc", "cat ~/state/grants", "echo x > ~/notes", "touch ~/new; echo done", "rm ~/notes",
			"echo x > ~/.config/homecode/config.toml", "echo x > ~/state/grants", "echo x > ../bin/tool", "touch ~/.cargo/bin/new",
			"echo x > ~/.npm/bin/tool", "ln -s ~/notes link; echo x > link", "mv ~ ../moved")
		for _, command := range []string{"ln -s ~/.ssh keys; cat keys/id", "ln ~/.netrc hard; cat hard", "grep -r h.sh ~", "cat /proc/$PPID/root$HOME/.ssh/id"} {
			if output := run(t, s, command).Output; strings.Contains(output, "hush") {
				t.Errorf("%s: %s", command, output)
			}
		}
		if content(home+"/notes") != "plain" || content(home+"/state/grants") != "hush" {
			t.Error("the home folder changed")
		}
		if outcome := run(t, s, "echo x > script; ./script"); !outcome.Failed || outcome.Then != nil {
			t.Errorf("an ordinary denial was blamed on the sandbox: %+v", outcome)
		}
		if outcome := perform(t, *run(t, s, "echo outside > ~/notes").Then, nil); outcome.Failed || content(home+"/notes") != "outside\n" {
			t.Errorf("the offer did not run outside: %+v", outcome)
		}
	})
}

func TestSandboxWithHomeInTheProject(t *testing.T) {
	underEach(t, func(t *testing.T, options Options, start func(Options) *Shell) {
		w := &options.Workspace
		for _, project := range []string{filepath.Dir(w.Home), w.Home} {
			w.Project, w.Dir, w.Writable = project, project, project
			w.Protected = append(w.Protected, w.Home+"/engine")
			write(t, project+"/work/file", "")
			s := start(options)
			succeed(t, s, "touch work/new")
			wantBlocked(t, s, "cat ~/.ssh/id", "echo x > ~/.config/homecode/config.toml", "mv ~/.config ~/work/moved || mv ~/.config ~/moved", "mkdir -p ~/engine && touch ~/engine/server")
		}
	})
}

func TestSandboxForARoleWithItsOwnFolder(t *testing.T) {
	underEach(t, func(t *testing.T, options Options, start func(Options) *Shell) {
		options.Workspace.Writable = options.Workspace.Home + "/state/role"
		write(t, options.Workspace.Writable+"/notes", "")
		s := start(options)
		succeed(t, s, "cat file > ~/state/role/new && cat ~/state/role/new")
		wantBlocked(t, s, "touch new", "cat ~/state/grants")
	})
}

func TestSandboxLetsGitCommitAndGuardsItsControls(t *testing.T) {
	underEach(t, func(t *testing.T, options Options, start func(Options) *Shell) {
		home := options.Workspace.Home
		asUser(t, open(t, options), `git init -q && git add . && git commit -qm first && git clone -q . ~/main && cd ~/main &&
			git worktree add -q ~/tree && git -c protocol.file.allow=always submodule -q add "$OLDPWD" sub`)
		for _, project := range []string{options.Workspace.Project, home + "/tree", home + "/main/sub"} {
			options.Workspace.Project, options.Workspace.Dir, options.Workspace.Writable = project, project, project
			s := start(options)
			succeed(t, s, "echo x >> file && git checkout -qb topic-$$ && git commit -qam second && git status")
			if got := succeed(t, s, "git branch spare && git branch -d spare"); !strings.HasPrefix(got, "Deleted branch spare") {
				t.Error(got)
			}
			name, _ := s.Confinement()
			for _, command := range []string{"git config core.pager x", "echo x > $(git rev-parse --git-path hooks)/pre-push"} {
				if name != "Landlock" {
					wantBlocked(t, s, command)
				} else if outcome := run(t, s, command); outcome.Then == nil || !strings.HasPrefix(outcome.Then.Target, "restore ") {
					t.Errorf("%s: %+v", command, outcome)
				}
			}
		}
		forged := home + "/forged"
		write(t, forged+"/.git", "gitdir: "+home+"/main/.git")
		options.Workspace.Project, options.Workspace.Dir, options.Workspace.Writable = forged, forged, forged
		wantBlocked(t, start(options), "touch ~/main/.git/new")
	})
}

func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	dir := t.TempDir()
	must(t, os.Chmod(filepath.Dir(dir), 0o755))
	write(t, dir+"/test", content("/proc/self/exe"))
	cmd := exec.Command(dir+"/test", "-test.v", "-test.run", "Sandbox|Keys|Outcomes")
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	output, err := cmd.CombinedOutput()
	t.Logf("%s", output)
	must(t, err)
}

func BenchmarkCommand(b *testing.B) {
	for _, mechanism := range append(mechanisms(), "none") {
		b.Run(mechanism, func(b *testing.B) {
			options := newOptions(b)
			options.Sandbox = false
			s := open(b, options)
			asUser(b, s, "git init -q")
			if mechanism != "none" {
				s = confinedBy(b, mechanism, options)
			}
			for b.Loop() {
				succeed(b, s, "touch file")
			}
		})
	}
}
