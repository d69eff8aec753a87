// Package shell runs commands for the model: judged by the guard, confined by
// the sandbox, bounded in time and output, and never left running.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"homecode/tools"
	"homecode/tools/shell/guard"
	"homecode/tools/shell/sandbox"
)

// DefaultTimeout is how long a command may run before it becomes a job.
const DefaultTimeout = time.Minute

// maxBackup is the size of the largest ignored file that is backed up because a command names it.
const maxBackup = 4 << 20

// Options configures a Shell.
type Options struct {
	Workspace tools.Workspace
	// Environ is homecode's environment. Commands get it without homecode's keys.
	Environ []string
	// Timeout replaces DefaultTimeout, unless it is zero.
	Timeout time.Duration
	Sandbox bool
	// Helper is the start of a command line that calls RunHelper with the
	// remaining arguments. Its first word is an absolute path.
	Helper []string
	// Journal may be nil.
	Journal tools.Journal
}

// Shell runs commands in one workspace. It is safe for concurrent use.
type Shell struct {
	options Options
	environ environment
	sandbox func() (*sandbox.Sandbox, error)
	layout  func() layout
	// repository is found once, so that a command cannot redirect it.
	repository func() repository
	jobs       *jobs
}

// New returns a shell. It touches nothing before it is used.
func New(options Options) *Shell {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	s := &Shell{options: options, environ: forCommands(options.Environ), jobs: newJobs(options.Helper)}
	s.sandbox = sync.OnceValues(func() (*sandbox.Sandbox, error) {
		if !options.Sandbox {
			return nil, errors.New("it is turned off")
		}
		return sandbox.New(sandbox.Options{
			Helper:     append(slices.Clone(options.Helper), confineMode),
			Bubblewrap: s.trusted().lookPath("bwrap"),
		})
	})
	s.layout = sync.OnceValue(s.newLayout)
	s.repository = sync.OnceValue(func() repository { return findRepository(options.Workspace.Project) })
	return s
}

// Confinement names the sandbox in use, or gives an error that says why there
// is none. The first call tries the sandbox, which takes a few milliseconds.
func (s *Shell) Confinement() (string, error) {
	box, err := s.sandbox()
	if err != nil {
		return "", err
	}
	return box.Name(), nil
}

// Close stops every process that commands have started, and refuses new commands.
func (s *Shell) Close() { s.jobs.close() }

// Tools returns bash, job and pkg_install.
func (s *Shell) Tools() []tools.Tool {
	bash := tools.Tool{
		Name:    "bash",
		Summary: "Run a shell command.",
		Help: fmt.Sprintf("Each call starts afresh in the working folder, with no terminal or input. "+
			"A command that ends in & or runs for more than %s goes on as a job.", s.options.Timeout),
		Params: []tools.Param{{Name: "command", Help: "a bash command line"}},
		Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
			return s.Command(args.Text("command"), 0)
		},
	}
	return []tools.Tool{bash, s.jobs.tool(), s.installTool()}
}

// Command plans a command line. With a limit, the command is stopped when that
// has passed (see TimedOut) and leaves no job behind.
func (s *Shell) Command(command string, limit time.Duration) (tools.Action, error) {
	verdict, err := guard.Judge(command, s.options.Workspace, s.environ)
	if err != nil {
		return tools.Action{}, err
	}
	action := tools.Action{Need: verdict.Need, Target: command, Parts: verdict.Parts, Warning: verdict.Warning, Anywhere: !verdict.Reads}
	if verdict.Need == tools.Never {
		action.Run = func(context.Context) (tools.Outcome, error) { return tools.Outcome{}, errors.New(verdict.Warning) }
		return action, nil
	}
	s.coverNamed(&action, verdict.Named)
	action.Run = func(ctx context.Context) (tools.Outcome, error) {
		options, err := s.gitOptions(ctx, verdict.GitDirs)
		if err != nil {
			return tools.Outcome{}, err
		}
		return s.run(ctx, request{action: action, argv: s.bash(verdict.Script(options)), limit: limit, confined: true})
	}
	return action, nil
}

// TimedOut reports whether an output is that of a command stopped at its limit.
func TimedOut(output string) bool { return strings.HasPrefix(output, timedOutNotice) }

// RunAsUser runs a command that the user typed, without guard or sandbox. It
// waits until the command ends or ctx does.
func (s *Shell) RunAsUser(ctx context.Context, command string) (tools.Outcome, error) {
	return s.execute(ctx, request{action: tools.Action{Target: command, Anywhere: true}, argv: s.bash(command), patient: true})
}

func (s *Shell) bash(script string) []string {
	return []string{cmp.Or(s.trusted().lookPath("bash"), "/bin/sh"), "-c", "--", script}
}

// coverNamed has the small ignored files that a command names backed up, and
// warns of the named paths that undo could not bring back.
func (s *Shell) coverNamed(action *tools.Action, named []string) {
	if s.options.Journal == nil || len(named) == 0 {
		return
	}
	const mostBackups, mostShown = 100, 5
	workspace := s.options.Workspace
	var lost []string
	for _, path := range s.options.Journal.Uncovered(named) {
		info, err := os.Lstat(path)
		switch {
		case err != nil || tools.WithinAny(workspace.Secret, path):
		case !info.IsDir() && info.Size() <= maxBackup && len(action.Paths) < mostBackups:
			action.Paths = append(action.Paths, path)
		default:
			lost = append(lost, workspace.Rel(path))
		}
	}
	if len(lost) > mostShown {
		lost = append(lost[:mostShown], fmt.Sprintf("and %d more", len(lost)-mostShown))
	}
	if len(lost) > 0 {
		action.Warning = strings.TrimSpace(action.Warning + " Undo does not cover " + strings.Join(lost, ", ") + " (ignored or huge).")
	}
}
