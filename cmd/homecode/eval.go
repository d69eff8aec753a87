package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"homecode/agent"
	"homecode/agent/eval"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/launch"
	"homecode/cmd/internal/plain"
	"homecode/cmd/internal/ui"
	"homecode/cmd/internal/workbench"
	"homecode/personas"
	"homecode/tools"
	"homecode/tools/shell"
)

// evalFlags are the flags of homecode eval.
type evalFlags struct {
	tasks, half, agent string
	without            []string
	limit, repeat      int
	timeLimit          time.Duration
	fresh, list        bool
}

func (a *app) evalCommand() *cobra.Command {
	var own evalFlags
	command := &cobra.Command{
		Use:     "eval [NAME...]",
		Short:   "Measure how many tasks the model solves",
		Example: "  homecode eval --limit 10\n  homecode eval 'go-*' --repeat 3\n  homecode eval --agent 'other-agent -p {prompt}'",
		RunE: a.loaded(func(command *cobra.Command, names []string) error {
			tasks, err := own.choose(names)
			switch {
			case err != nil:
				return usageError{err}
			case own.list:
				return a.listTasks(tasks)
			}
			return a.evaluate(command.Context(), own, tasks)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&own.tasks, "tasks", "", "run the tasks or the Aider Polyglot checkout in `DIR`")
	flags.StringVar(&own.half, "half", "", "run one half of the tasks: `tune|report`")
	flags.IntVar(&own.limit, "limit", 0, "run only the `N` easiest tasks")
	flags.IntVar(&own.repeat, "repeat", 1, "run each task `N` times")
	flags.DurationVar(&own.timeLimit, "time-limit", 5*time.Minute, "the `TIME` that the agent has for a task")
	flags.BoolVar(&own.fresh, "fresh", false, "drop these tasks' earlier results instead of resuming")
	flags.BoolVar(&own.list, "list", false, "list the tasks and run nothing")
	flags.StringVar(&own.agent, "agent", "", "measure another agent: a `COMMAND` with {prompt} among its arguments")
	flags.StringSliceVar(&own.without, "without", nil, "switch off the mechanism of this `NAME`: "+strings.Join(eval.Mechanisms(), ", "))
	return command
}

// choose checks the flags, and returns the tasks that they ask for.
func (f evalFlags) choose(names []string) ([]eval.Task, error) {
	for _, name := range f.without {
		if !slices.Contains(eval.Mechanisms(), name) {
			return nil, fmt.Errorf("--without: there is no %q; try %s", name, strings.Join(eval.Mechanisms(), ", "))
		}
	}
	switch {
	case f.limit < 0 || f.repeat < 1 || f.timeLimit <= 0:
		return nil, usagef("--limit, --repeat and --time-limit must be above zero")
	case f.agent != "" && f.without != nil:
		return nil, usagef("--without applies to homecode, not to --agent")
	}
	load := eval.Bundled
	if f.tasks != "" {
		load = func() ([]eval.Task, error) { return eval.Load(os.DirFS(f.tasks)) }
	}
	tasks, err := load()
	if err != nil {
		return nil, fmt.Errorf("read the tasks in %s: %w", f.tasks, err)
	}
	if tasks, err = eval.Select(tasks, f.half, names); f.limit > 0 {
		tasks = tasks[:min(f.limit, len(tasks))]
	}
	return tasks, err
}

func (a *app) listTasks(tasks []eval.Task) error {
	for _, task := range tasks {
		line := fmt.Sprintf("%-28s level %d  %-6s  %.70s", task.Name, task.Level, task.Half, ui.OneLine(task.Prompt))
		if err := a.print(map[string]any{"task": task.Name, "level": task.Level, "half": task.Half, "prompt": task.Prompt}, line); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) evaluate(ctx context.Context, flags evalFlags, tasks []eval.Task) error {
	runner, err := a.newRunner(flags)
	if err != nil {
		return err
	}
	if flags.agent != "" {
		runner.Setting = []string{flags.agent, a.config.Model}
		if runner.Solve, err = eval.External(flags.agent, locate); err != nil {
			return usagef("--agent: %w", err)
		}
		return a.runTasks(ctx, runner, flags, tasks)
	}
	server := launch.New(a.launchOptions(), a.lines)
	defer server.Close()
	info, err := server.Info(ctx)
	if err != nil {
		return err
	}
	build, err := os.ReadFile(a.self)
	if err != nil {
		return err
	}
	c := a.config
	runner.Setting = []any{sha256.Sum256(build), info.Model, info.Window, info.NoToolTemplate, c.Model, c.ModelParams,
		c.Think, c.MaxTokens, c.AutoCompact, c.CommandTimeout, slices.Sorted(slices.Values(flags.without))}
	runner.Solve = a.ownSolver(server, flags.without)
	a.lines.Print(ui.Notice, fmt.Sprintf("Evaluating %s with a window of %d tokens.", info.Model, info.Window))
	return a.runTasks(ctx, runner, flags, tasks)
}

func locate(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// newRunner returns a runner whose commands see neither the user's secrets nor the tasks' files.
func (a *app) newRunner(flags evalFlags) (*eval.Runner, error) {
	options := a.benchOptions(true)
	if flags.tasks != "" {
		options.Dir = tools.Workspace{Dir: a.dir}.Abs(flags.tasks)
	}
	bench := workbench.Open(options, a.lines)
	defer bench.Close()
	if _, err := bench.Shell.Confinement(); err != nil && !a.noSandbox {
		return nil, fmt.Errorf("eval runs a model's commands unasked, and there is no sandbox: %w. --no-sandbox runs them with all your rights", err)
	}
	workspace := bench.Workspace
	if flags.tasks != "" { // Their history holds the solutions too.
		workspace.Secret = append(slices.Clip(workspace.Secret), workspace.Dir, filepath.Join(workspace.Project, ".git"))
	}
	return &eval.Runner{
		Shell:     shell.Options{Workspace: workspace, Environ: options.Environ, Timeout: a.config.CommandTimeout, Sandbox: !a.noSandbox, Helper: options.Helper},
		Installed: workbench.Installed,
		TimeLimit: flags.timeLimit, Store: filepath.Join(a.config.Paths.State, "eval"),
	}, a.config.Paths.CreatePrivate()
}

// ownSolver is homecode as a new user would have it, with the settings that bear on the model.
func (a *app) ownSolver(backend agent.Backend, without []string) eval.Solver {
	return func(ctx context.Context, site eval.Site, prompt string, transcript io.Writer) (eval.Attempt, error) {
		c := a.config
		c.Paths.State, c.Paths.Config = site.State, filepath.Join(site.State, "config")
		bench := workbench.Open(workbench.Options{
			Config: config.Config{Paths: c.Paths, Think: c.Think, MaxTokens: c.MaxTokens, AutoCompact: c.AutoCompact, CommandTimeout: c.CommandTimeout},
			Dir:    site.Workspace.Dir, Environ: site.Environ, Helper: site.Helper, Version: version,
			Bypass: true, NoSandbox: a.noSandbox, Unattended: true,
		}, plain.New(plain.Options{Out: io.Discard, Err: io.Discard}))
		defer bench.Close()
		if bench.Workspace.Project != site.Workspace.Project {
			return eval.Attempt{}, fmt.Errorf("the temp folder is in the repository %s; set TMPDIR to one outside it", bench.Workspace.Project)
		}
		site.Journal = bench.Journal
		bench.Workspace, bench.Shell = site.Workspace, shell.New(site.Options)
		defer bench.Shell.Close()
		worker, err := bench.Hire(personas.Chat, backend)
		if err != nil {
			return eval.Attempt{}, err
		}
		bench.Journal.Begin("eval", prompt)
		return eval.Observe(ctx, worker.Agent, worker.Send, prompt, without, transcript)
	}
}

func (a *app) runTasks(ctx context.Context, runner *eval.Runner, flags evalFlags, tasks []eval.Task) error {
	for i := 0; flags.fresh && i < len(tasks); i++ {
		if err := runner.Forget(tasks[i], flags.repeat); err != nil {
			return err
		}
	}
	// A bar that cannot be drawn stops nothing.
	bar := progressbar.NewOptions(len(tasks)*flags.repeat, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
		progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd())
	var results []eval.Result
	for run := 1; run <= flags.repeat; run++ {
		for _, task := range tasks {
			_ = bar.Set(len(results))
			bar.Describe(ui.OneLine(ui.Clean(task.Name)))
			result, err := runner.Run(ctx, task, run)
			_ = bar.Clear()
			if err != nil {
				a.lines.Print(ui.Notice, "Stopped. The same command goes on from here, without --fresh.")
				return fmt.Errorf("%s: %w", task.Name, err)
			}
			results = append(results, result)
			if err := a.print(result, describeResult(result)); err != nil {
				return err
			}
		}
	}
	summary := eval.Summarize(results)
	a.lines.Print(ui.Notice, "Transcripts are in "+runner.Folder())
	return a.print(summary, describeSummary(summary))
}

func describeResult(result eval.Result) string {
	if result.Skipped {
		return fmt.Sprintf("skipped  %-28s %s", result.Task, ui.OneLine(result.Why))
	}
	status, notes := "solved", []string{describeCost(result.Cost)}
	if !result.Passed {
		status, notes = "failed", append(notes, result.Why)
	}
	if result.Ending != string(agent.Finished) {
		notes = append(notes, "ending: "+result.Ending)
	}
	if result.Resumed {
		notes = append(notes, "from an earlier run")
	}
	return fmt.Sprintf("%-8s %-28s %s", status, result.Task, strings.Join(notes, "; "))
}

func describeCost(cost eval.Cost) string {
	if cost.PromptTokens == 0 {
		return fmt.Sprintf("%.1f s", cost.Seconds)
	}
	return fmt.Sprintf("%.1f s, %d tokens in (%d cached), %d out", cost.Seconds, cost.PromptTokens, cost.CachedTokens, cost.CompletionTokens)
}

func describeSummary(summary eval.Summary) string {
	text := fmt.Sprintf("\nSolved %d of %d (95%% interval %.0f%% to %.0f%%), %d skipped.\n%s; %.2f solved a minute.", summary.Passed, summary.Total,
		100*summary.Interval[0], 100*summary.Interval[1], summary.Skipped, describeCost(summary.Cost), summary.PerMinute)
	var fired []string
	for _, name := range slices.Sorted(maps.Keys(summary.Fired)) {
		fired = append(fired, fmt.Sprintf("%s %d", name, summary.Fired[name]))
	}
	if fired != nil {
		text += "\nMechanisms fired: " + strings.Join(fired, ", ") + "."
	}
	return text
}
