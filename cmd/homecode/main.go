// Command homecode is a coding agent that runs its own model on this machine.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"homecode/agent"
	"homecode/cmd/internal/plain"
	"homecode/cmd/internal/ui"
	"homecode/llama"
	"homecode/tools/shell"
)

// Set by the linker. updateURL and origin say where --update looks.
var (
	version   = "dev"
	commit    string
	updateURL string
	origin    string
)

// builtFrom is the commit that make gave the linker, or else the one that go build recorded.
func builtFrom() string {
	if info, ok := debug.ReadBuildInfo(); ok && commit == "" {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%.12s", setting.Value)
			}
		}
	}
	return commit
}

// The exit statuses.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnfinished  = 3
	exitInterrupted = 130
)

// The hidden commands with which homecode starts itself.
const (
	keeperCommand  = "__keeper"
	sandboxCommand = "__sandbox"
)

// tidyTime is how long after a signal further ones are ignored. Then the next
// kills homecode, which may be stuck where no context reaches, as on a full pipe.
const tidyTime = 3 * time.Second

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, values ...any) error { return usageError{fmt.Errorf(format, values...)} }

func isUsage(err error) bool { return errors.As(err, new(usageError)) }

// exitStatus ends the program with nothing more to say.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// exitFor returns the error that gives a turn's ending its exit status.
func exitFor(reason agent.Reason) error {
	switch reason {
	case agent.Finished:
		return nil
	case agent.Error:
		return exitStatus(exitFailed)
	case agent.Interrupted:
		return exitStatus(exitInterrupted)
	}
	return exitStatus(exitUnfinished)
}

func main() { os.Exit(report(run(os.Args[1:]))) }

func run(args []string) error {
	if len(args) > 0 && args[0] == sandboxCommand {
		return shell.RunHelper(args[1:], os.Environ(), os.Stdin)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if len(args) > 0 && args[0] == keeperCommand {
		return llama.Keep(ctx)
	}
	context.AfterFunc(ctx, func() { time.AfterFunc(tidyTime, stop) })
	root := newRoot(&app{})
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err != nil && ctx.Err() != nil {
		return exitStatus(exitInterrupted)
	}
	return err
}

// report prints an error that nobody has printed yet, and returns the exit status.
func report(err error) int {
	var status exitStatus
	var printed *plain.LineError
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case errors.As(err, &printed):
		return exitFailed
	}
	fmt.Fprintln(os.Stderr, "homecode:", ui.Clean(err.Error()))
	if isUsage(err) {
		fmt.Fprintln(os.Stderr, "See homecode --help.")
		return exitUsage
	}
	return exitFailed
}
