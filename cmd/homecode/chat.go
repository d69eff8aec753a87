package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"

	"homecode/cmd/internal/launch"
	"homecode/cmd/internal/repl"
	"homecode/cmd/internal/tui"
	"homecode/cmd/internal/ui"
	"homecode/cmd/internal/workbench"
	"homecode/personas"
	"homecode/tools"
)

// session is a project and a server, open for one run.
type session struct {
	bench  *workbench.Workbench
	server *launch.Server
	// background holds the work that close stops and waits for.
	background sync.WaitGroup
	ctx        context.Context
	stop       context.CancelFunc
}

func (a *app) open(ctx context.Context, screen ui.Screen, unattended bool) (*session, error) {
	s := &session{bench: workbench.Open(a.benchOptions(unattended), screen), server: launch.New(a.launchOptions(), screen)}
	if err := s.bench.CheckGrants(); err != nil {
		return nil, usageError{err}
	}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.alongside(s.bench.Survey)
	return s, nil
}

func (s *session) alongside(work func(ctx context.Context)) { s.background.Go(func() { work(s.ctx) }) }

func (s *session) close() {
	s.stop()
	s.server.Close()
	s.background.Wait()
	s.bench.Close()
}

// chat runs a conversation with a role on a screen, and cleans up after it.
func (a *app) chat(ctx context.Context, screen ui.Screen, flags chatFlags, unattended bool, talk func(*session, *repl.REPL) error) error {
	s, err := a.open(ctx, screen, unattended)
	if err != nil {
		return err
	}
	defer s.close()
	worker, err := s.bench.Hire(flags.role, s.server)
	if errors.Is(err, personas.ErrUnknown) {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	handler := repl.New(s.bench, worker, s.server)
	err = talk(s, handler)
	if closeErr := handler.Close(); closeErr != nil {
		screen.Print(ui.Warning, closeErr.Error())
	}
	return err
}

// takeUp resumes the conversation that the flags ask for, if they do.
func (flags chatFlags) takeUp(ctx context.Context, handler *repl.REPL) error {
	switch {
	case flags.resumeLast:
		return handler.Continue(ctx)
	case flags.resume == pickConversation:
		return handler.Resume(ctx, "")
	case flags.resume != "":
		return handler.Resume(ctx, flags.resume)
	}
	return nil
}

// hasScreen reports whether the interactive screen can be drawn.
func (a *app) hasScreen() bool {
	return isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb" && !a.json
}

func (a *app) terminalOptions() tui.Options {
	return tui.Options{History: a.config.Paths.History, NoColor: a.config.NoColor, Environ: os.Environ()}
}

func (a *app) runREPL(ctx context.Context, flags chatFlags) error {
	if !a.hasScreen() {
		return a.runLines(ctx, flags)
	}
	screen := tui.New(a.terminalOptions())
	return a.chat(ctx, screen, flags, false, func(s *session, handler *repl.REPL) error {
		screen.Print(ui.Accent, "homecode "+version+" in "+shortPath(s.bench.Workspace)+". /help lists the commands.")
		handler.Announce()
		screen.Do(func(ctx context.Context) error {
			return handler.Work(func() error { return flags.takeUp(ctx, handler) })
		})
		failure := startOn(screen, handler.Start)
		s.alongside(handler.ReadAhead)
		s.alongside(s.bench.Warm)
		return cmp.Or(screen.Run(ctx, handler), failure())
	})
}

// startOn brings the server up while the user can already type. A failure
// closes the screen; the returned function gives it once the screen has closed.
func startOn(screen *tui.Screen, start func(ctx context.Context) error) (failure func() error) {
	var err error
	screen.Do(func(ctx context.Context) error {
		if err = start(ctx); err == nil || errors.Is(err, context.Canceled) {
			err = nil
			return nil
		}
		return ui.ErrExit
	})
	return func() error { return err }
}

// runLines takes each line of the input as a message.
func (a *app) runLines(ctx context.Context, flags chatFlags) error {
	return a.endEvents(a.chat(ctx, a.lines, flags, !hasPerson(), func(_ *session, handler *repl.REPL) error {
		if err := flags.takeUp(ctx, handler); err != nil {
			return err
		}
		handler.Announce()
		if err := a.lines.Run(ctx, os.Stdin, handler); err != nil {
			return err
		}
		return exitFor(handler.Ending())
	}))
}

func shortPath(workspace tools.Workspace) string {
	if tools.Within(workspace.Home, workspace.Dir) {
		return "~" + strings.TrimPrefix(workspace.Dir, workspace.Home)
	}
	return workspace.Dir
}
