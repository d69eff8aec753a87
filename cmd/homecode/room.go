package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"homecode/cmd/internal/roomview"
	"homecode/cmd/internal/tui"
	"homecode/cmd/internal/ui"
	"homecode/tools/textfile"
)

// maxTaskFile is more than a task that every turn repeats could take, in bytes.
const maxTaskFile = 256 << 10

func (a *app) roomCommand() *cobra.Command {
	var file string
	var resume bool
	command := &cobra.Command{
		Use: "room TASK", Short: "Have an architect plan a task, and a coder build it one todo at a time",
		Example: "  homecode room 'add a --csv flag, with tests'\n  homecode room --file task.md\n  homecode room --continue",
		RunE: a.loaded(func(command *cobra.Command, args []string) error {
			task, err := roomTask(strings.TrimSpace(strings.Join(args, " ")), file, resume)
			if err == nil {
				err = a.runRoom(command.Context(), task)
			}
			return a.endEvents(err)
		}),
	}
	command.Flags().StringVarP(&file, "file", "f", "", "read the task from this `FILE`")
	command.Flags().BoolVarP(&resume, "continue", "c", false, "go on with this project's board")
	return command
}

// roomTask returns the task, which is empty only for --continue.
func roomTask(typed, file string, resume bool) (string, error) {
	switch {
	case resume && (typed != "" || file != ""):
		return "", usagef("--continue goes on with the last task, and takes no new one")
	case typed != "" && file != "":
		return "", usagef("give the task as text or with --file, not both")
	case typed == "" && file == "" && !resume:
		return "", usagef("room needs a task, --file or --continue")
	case file == "":
		return typed, nil
	}
	task, err := textfile.Read(file, maxTaskFile)
	if err != nil {
		return "", fmt.Errorf("read the task: %w", err)
	}
	if task = strings.TrimSpace(task); task == "" {
		return "", usagef("%s holds no task", file)
	}
	return task, nil
}

func (a *app) runRoom(ctx context.Context, task string) error {
	var screen ui.Screen = a.lines
	if a.hasScreen() {
		screen = tui.New(a.terminalOptions())
	}
	s, err := a.open(ctx, screen, !a.hasScreen() && !hasPerson())
	if err != nil {
		return err
	}
	defer s.close()
	view, err := roomview.New(s.bench, s.server)
	if err != nil {
		return err
	}
	s.alongside(s.bench.Warm)
	reason, err := view.Run(ctx, task)
	if err != nil {
		return err
	}
	return exitFor(reason)
}
