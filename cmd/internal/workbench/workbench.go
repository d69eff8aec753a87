// Package workbench sets agents up to work in a project: it finds the project,
// and gives each role its prompt, its tools, the gate and the undo log.
package workbench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"homecode/agent"
	"homecode/agent/room"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/personas"
	"homecode/tools"
	"homecode/tools/mcp"
	"homecode/tools/shell"
	"homecode/tools/undo"
	"homecode/tools/walk"
)

// Options is what the command line decided.
type Options struct {
	Config config.Config
	// Dir is the working folder.
	Dir     string
	Environ []string
	// Helper starts the command line that calls shell.RunHelper.
	Helper  []string
	Version string

	Allowed           []tools.Grant
	Bypass, NoSandbox bool
	// Unattended declines whatever would ask.
	Unattended bool
}

// Workbench is one project, opened for one run.
type Workbench struct {
	Options
	Screen    ui.Screen
	Workspace tools.Workspace
	// State is the project's own folder, outside it.
	State   string
	Journal *undo.Log
	Gate    *tools.Gate
	Voice   *personas.Voice
	Board   *room.Board
	// Shell runs commands in the project.
	Shell *shell.Shell

	servers   *mcp.Servers
	wikipedia tools.Tool
	closers   []func()
	surveyed  sync.Once
	wary      bool
	// missing holds the flags that would have allowed the calls that nobody could be asked about.
	missing []string
}

// Open finds the project around the working folder. It starts nothing, and writes nothing.
func Open(options Options, screen ui.Screen) *Workbench {
	paths := options.Config.Paths
	home, dir := tools.Real(paths.Home), tools.Real(options.Dir)
	project := findProject(dir, home)
	w := &Workbench{Options: options, Screen: screen, State: paths.ProjectState(project)}
	w.Workspace = tools.Workspace{
		Project: project, Dir: dir, Writable: project, Home: home,
		// The config file may hold keys, and the log and history hold other projects' text.
		Secret:    append(shell.Credentials(home, options.Environ), realPaths(paths.State, paths.Cache, paths.History, paths.ConfigFile(), paths.Log)...),
		Protected: realPaths(paths.Config, paths.Engine, paths.Hub),
		Excludes:  walk.GlobalExcludes(home, filepath.Dir(paths.Config)),
	}
	w.Journal = undo.Open(project, filepath.Join(w.State, "undo"), slices.Concat(w.Workspace.Secret, w.Workspace.Protected))
	w.Gate = &tools.Gate{
		Project: project, Dir: dir, Home: home, Allowed: options.Allowed, Stored: tools.GrantFile(filepath.Join(w.State, "grants.json")),
		Bypass: options.Bypass, Wary: w.isWary, Ask: w.ask, Journal: w.Journal,
		Warn: func(err error) { screen.Print(ui.Warning, err.Error()) },
	}
	w.Voice = &personas.Voice{
		Library: personas.Personas(paths.Config),
		Save:    func(key string, value any) error { return config.Save(paths, key, value) },
	}
	w.Board = room.OpenBoard(filepath.Join(w.State, "room"))
	w.Shell = w.newShell(w.Workspace)
	w.wikipedia = Wikipedia(options)
	servers := map[string]mcp.Server{}
	for name, server := range options.Config.MCP {
		server.Args = slices.Clone(server.Args)
		for i, argument := range server.Args {
			server.Args[i] = strings.ReplaceAll(argument, "{project}", project)
		}
		servers[name] = mcp.Server(server)
	}
	// Started in the project, npx or python -m would run the project's files unasked.
	w.servers = mcp.New(servers, options.Environ, filepath.Join(paths.State, "mcp"))
	w.closers = append(w.closers, w.servers.Close)
	return w
}

// Close stops every command and server that tools have started.
func (w *Workbench) Close() {
	for _, stop := range w.closers {
		stop()
	}
}

// findProject returns the enclosing git root, unless that holds the home folder, else dir.
func findProject(dir, home string) string {
	for root := dir; !tools.Within(root, home); root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			return root
		}
	}
	return dir
}

func realPaths(paths ...string) []string {
	for i, path := range paths {
		paths[i] = tools.Real(path)
	}
	return paths
}

func (w *Workbench) newShell(workspace tools.Workspace) *shell.Shell {
	created := shell.New(shell.Options{
		Workspace: workspace, Environ: w.Environ, Timeout: w.Config.CommandTimeout,
		Sandbox: !w.NoSandbox, Helper: w.Helper, Journal: w.Journal,
	})
	w.closers = append(w.closers, created.Close)
	return created
}

// Survey tells the user what protection this project goes without. It looks
// at the disk, so it is meant to run beside the first request.
func (w *Workbench) Survey(ctx context.Context) {
	if _, err := w.Shell.Confinement(); err != nil && !w.NoSandbox {
		w.Screen.Print(ui.Warning, "Commands run without a sandbox: "+err.Error())
	}
	w.isWary(ctx)
}

// Warm takes undo's first snapshot ahead of the first command.
func (w *Workbench) Warm(ctx context.Context) {
	if !w.isWary(ctx) {
		_ = w.Journal.Warm(ctx) // the first command meets the same fault, and reports it
	}
}

func (w *Workbench) isWary(ctx context.Context) bool {
	w.surveyed.Do(func() {
		var why string
		switch {
		case tools.Within(w.Workspace.Project, w.Workspace.Home):
			why = "This folder holds your home folder"
		case w.Journal.TooLarge(context.WithoutCancel(ctx)):
			why = "This folder is too large for undo to cover what commands change"
		default:
			return
		}
		w.wary = true
		if !w.Bypass {
			why += ", so homecode asks before every change and grants nothing lasting"
		}
		w.Screen.Print(ui.Warning, why+". It works best inside one project.")
	})
	return w.wary || w.Journal.Outgrown()
}

func (w *Workbench) ask(ctx context.Context, question tools.Question) (tools.Verdict, error) {
	err := ui.ErrNoTerminal
	var verdict tools.Verdict
	if !w.Unattended {
		verdict, err = w.Screen.Approve(ctx, question)
	}
	if errors.Is(err, ui.ErrNoTerminal) && !question.Optional {
		flags := []string{"--bypass-permissions"}
		if question.Grants != nil {
			flags = allowFlags(question.Grants)
		}
		for _, flag := range flags {
			if !slices.Contains(w.missing, flag) {
				w.missing = append(w.missing, flag)
			}
		}
	}
	return verdict, err
}

func allowFlags(grants []tools.Grant) []string {
	flags := make([]string, len(grants))
	for i, grant := range grants {
		flags[i] = "--allow " + grant.Tool
		if grant.Prefix != "" {
			flags[i] = "--allow '" + strings.ReplaceAll(grant.String(), "'", `'\''`) + "'"
		}
	}
	return flags
}

// Show passes an event to the screen. At a turn's end it names the flags that
// would have allowed what was declined.
func (w *Workbench) Show(event agent.Event) {
	if done, ended := event.(agent.Done); ended && w.missing != nil {
		advice := fmt.Sprintf("To allow it, run again with %s", strings.Join(w.missing, " "))
		w.missing = nil
		if done.Reason == agent.Finished { // only the check was left out
			w.Screen.Print(ui.Notice, advice)
		} else {
			done.Detail = strings.TrimSpace(done.Detail + " " + advice)
			event = done
		}
	}
	w.Screen.Show(event)
}
