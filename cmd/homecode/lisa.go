package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"homecode/agent/lisa"
	"homecode/cmd/internal/launch"
	"homecode/cmd/internal/lisaview"
	"homecode/cmd/internal/tui"
	"homecode/cmd/internal/ui"
	"homecode/cmd/internal/workbench"
	"homecode/tools"
)

func (a *app) lisaCommand() *cobra.Command {
	var options lisa.Options
	var offline bool
	command := &cobra.Command{
		Use: "lisa", Short: "Meet Lisa, an agent who keeps living when you stop talking", Args: takes(cobra.NoArgs),
		RunE: a.loaded(func(command *cobra.Command, _ []string) error {
			if options.Cycles < 0 || a.json {
				return usagef("lisa takes no --json, and no negative --cycles")
			}
			options.Mind = cmp.Or(options.Mind, filepath.Join(a.config.Paths.State, "lisa"))
			options.Think = workbench.Budget(a.config.Think)
			if !offline {
				search := workbench.Search(a.benchOptions(true))
				search.Keyless = true
				options.Lookups = []tools.Tool{workbench.Wikipedia(a.benchOptions(true)), search.Tool()}
			}
			return a.runLisa(command.Context(), options)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.Mind, "mind", "", "the folder `DIR` that holds her mind")
	flags.BoolVar(&options.Fast, "fast", false, "shorten her days, nights and pauses")
	flags.IntVar(&options.Cycles, "cycles", 0, "stop after `N` waking cycles and the night that they earn")
	flags.BoolVar(&offline, "offline", false, "take her look-ups away")
	return command
}

func (a *app) runLisa(ctx context.Context, options lisa.Options) (err error) {
	var screen ui.Screen = a.lines
	if a.hasScreen() {
		terminal := a.terminalOptions()
		terminal.HoldWhileTyping, terminal.InterruptOnSubmit = true, true
		screen = tui.New(terminal)
	}
	server := launch.New(a.launchOptions(), screen)
	defer server.Close()
	options.Backend = server
	view, err := lisaview.Open(screen, options)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, view.Close()) }()

	start := func(ctx context.Context) error {
		_, err := server.Info(ctx)
		return err
	}
	if terminal, interactive := screen.(*tui.Screen); interactive {
		failure := startOn(terminal, start)
		return cmp.Or(view.RunInteractive(ctx, terminal.Run), failure())
	}
	if err := start(ctx); err != nil {
		return err
	}
	return view.RunPiped(ctx, func(ctx context.Context, handler ui.Handler) error { return a.lines.Run(ctx, os.Stdin, handler) })
}
