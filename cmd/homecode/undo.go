package main

import (
	"context"

	"github.com/spf13/cobra"

	"homecode/cmd/internal/workbench"
	"homecode/tools/undo"
)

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
