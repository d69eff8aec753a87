package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"homecode/cmd/internal/workbench"
	"homecode/install"
	"homecode/llama/chat"
	"homecode/tools/undo"
)

// upgrade is --install and --update.
func (a *app) upgrade(ctx context.Context, engine, self bool) error {
	setup := a.setup()
	if engine {
		installed, changed, err := setup.InstallEngine(ctx)
		if err != nil {
			return err
		}
		text := map[bool]string{true: "Installed %s at %s", false: "%s is up to date at %s"}[changed]
		if err := a.print(map[string]any{"engine": installed, "changed": changed}, fmt.Sprintf(text, installed, installed.Server)); err != nil {
			return err
		}
	}
	if !self {
		return nil
	}
	now, changed, err := install.Updater{
		URL: cmp.Or(a.config.UpdateURL, updateURL), Version: version, Executable: a.self, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH,
		Origin: origin, Commit: commit, Environ: os.Environ(), Progress: setup.Progress, Notice: setup.Notice,
	}.Update(ctx)
	if err != nil {
		return err
	}
	text := map[bool]string{true: "Updated homecode to %s", false: "homecode %s is up to date"}[changed]
	return a.print(map[string]any{"version": now, "changed": changed}, fmt.Sprintf(text, now))
}

// scan is --scan.
func (a *app) scan(ctx context.Context) error {
	found := chat.Scan(ctx, a.config.ScanPorts)
	lines := []string{"No model server answers on this machine's usual ports."}
	if len(found) > 0 {
		lines = nil
		for _, server := range found {
			lines = append(lines, fmt.Sprintf("%s  %s: %s", server.URL, server.Kind, strings.Join(server.Models, ", ")))
		}
		lines = append(lines, "Use one with: homecode --api "+found[0].URL)
	}
	return a.print(found, strings.Join(lines, "\n"))
}

func (a *app) undoCommands() []*cobra.Command {
	command := func(name, short string, step func(*undo.Log, context.Context) (undo.Report, error)) *cobra.Command {
		return &cobra.Command{Use: name, Short: short, Args: takes(cobra.NoArgs),
			RunE: a.loaded(func(command *cobra.Command, _ []string) error {
				bench := workbench.Open(a.benchOptions(true), a.lines)
				defer bench.Close()
				report, err := step(bench.Journal, command.Context())
				if err != nil {
					return err
				}
				if err := a.print(report, report.String()); err != nil || len(report.Clashes) == 0 {
					return err
				}
				return exitStatus(exitFailed)
			})}
	}
	return []*cobra.Command{
		command("undo", "Take back the last turn's changes in this project", (*undo.Log).Undo),
		command("redo", "Put back what undo took", (*undo.Log).Redo),
	}
}
