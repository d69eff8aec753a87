// Package tui is the interactive screen. It is inline: finished output goes to
// the terminal's scrollback once, and only the rows below it are redrawn.
package tui

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"homecode/agent"
	"homecode/cmd/internal/tui/console"
	"homecode/cmd/internal/tui/noquery"
	"homecode/cmd/internal/ui"
	"homecode/tools"
)

func init() { noquery.Restore() }

// Options adjusts a Screen.
type Options struct {
	// History is the path of the input history. Without one, history lasts for this run.
	History string
	// NoColor turns all styles off, as NO_COLOR in Environ does.
	NoColor bool
	Environ []string
	// HoldWhileTyping keeps output back while there is unsent input.
	HoldWhileTyping bool
	// InterruptOnSubmit makes a line that Steer does not take cancel the work in progress.
	InterruptOnSubmit bool
}

func (o Options) getenv(name string) string {
	for _, entry := range slices.Backward(o.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Screen is a ui.Screen on the process's terminal. Its methods never wait for
// the terminal. What they are given before Run appears when Run starts, and
// text printed after Run is written at once.
type Screen struct {
	console *console.Console
	model   *model
	wake    chan struct{}
	closed  chan struct{}

	mu      sync.Mutex
	changes []change
}

// change is a message that alters the model. Only the event loop runs it.
type change func(*model)

var _ ui.Screen = (*Screen)(nil)

// New returns a Screen. It does not touch the terminal before Run.
func New(options Options) *Screen {
	s := &Screen{console: console.New(os.Stdin, os.Stdout), wake: make(chan struct{}, 1), closed: make(chan struct{})}
	options.NoColor = options.NoColor || options.getenv("NO_COLOR") != ""
	s.console.Bare = options.NoColor
	s.console.Reflows = options.getenv("TMUX") != "" || options.getenv("XTERM_VERSION") == "" && options.getenv("TERM") != "linux"
	s.model = newModel(options, s.console, s.post)
	return s
}

// Run takes input until the user leaves or work returns ui.ErrExit, which both
// give nil. A signal, the terminal's loss or the end of ctx gives an error that
// is context.Canceled. Work in progress is cancelled and waited for, and the
// terminal is restored, also after a panic in the handler. Call Run once.
func (s *Screen) Run(ctx context.Context, handler ui.Handler) error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer signal.Stop(signals)
	defer s.close()
	if err := s.console.Acquire(); err != nil {
		return err
	}
	input, err := s.console.Input()
	if err != nil {
		return err
	}
	defer input.Stop()

	s.model.ctx, s.model.handler = ctx, handler
	program := tea.NewProgram(s.model, tea.WithInput(input), tea.WithEnvironment(s.model.options.Environ),
		tea.WithoutRenderer(), tea.WithoutSignalHandler(), tea.WithoutCatchPanics())
	send := func(c change) { program.Send(c) }
	input.OnPaste = func(text string, tooLong bool) { send(func(m *model) { m.paste(text, tooLong) }) }
	input.OnEnd = func() { send(func(m *model) { m.abort("the terminal closed") }) }
	defer context.AfterFunc(ctx, func() { send(func(m *model) { m.abort("stopped") }) })()
	go s.forward(signals, send)
	if _, err := program.Run(); err != nil {
		return fmt.Errorf("run the screen: %w", err)
	}
	return s.model.outcome
}

// forward wakes the event loop for changes and signals.
func (s *Screen) forward(signals <-chan os.Signal, send func(change)) {
	for {
		select {
		case <-s.closed:
			return
		case <-s.wake:
			send(func(m *model) {
				s.mu.Lock()
				changes := s.changes
				s.changes = nil
				s.mu.Unlock()
				for _, apply := range changes {
					apply(m)
				}
			})
		case received := <-signals:
			send(func(m *model) {
				if received != syscall.SIGWINCH { // every frame measures the window
					m.abort(received.String())
				}
			})
		}
	}
}

func (s *Screen) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.console.Release()
	close(s.closed)
	s.model.leaving = true
	for _, apply := range s.changes {
		apply(s.model)
	}
	s.changes = nil
	s.model.flush()
}

func (s *Screen) post(apply change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
		apply(s.model)
		s.model.flush()
		return
	default:
	}
	s.changes = append(s.changes, apply)
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Do runs work as if it had been submitted: after earlier work, with Esc
// cancelling it and its error printed. It returns at once.
func (s *Screen) Do(work func(ctx context.Context) error) {
	s.post(func(m *model) { m.enqueue(job{run: work}) })
}

// Show implements ui.Screen.
func (s *Screen) Show(event agent.Event) { s.post(func(m *model) { m.output.show(event) }) }

// Print implements ui.Screen.
func (s *Screen) Print(tone ui.Tone, text string) {
	s.post(func(m *model) { m.output.print(tone, text) })
}

// Stream implements ui.Screen.
func (s *Screen) Stream(tone ui.Tone, piece string) {
	s.post(func(m *model) { m.output.stream(tone, piece) })
}

// Progress implements ui.Screen.
func (s *Screen) Progress(progress ui.Progress) {
	now := time.Now()
	s.post(func(m *model) {
		if m.meter.Set(progress, now) {
			m.waitingSince = now
		}
	})
}

// Panel implements ui.Screen.
func (s *Screen) Panel(lines []ui.Line) {
	lines = slices.Clone(lines)
	s.post(func(m *model) { m.panel = lines })
}

// Status implements ui.Screen.
func (s *Screen) Status(status ui.Status) { s.post(func(m *model) { m.output.status = status }) }

// Approve implements ui.Screen. Esc cancels the work in progress too.
func (s *Screen) Approve(ctx context.Context, asked tools.Question) (tools.Verdict, error) {
	form := &approval{asked: asked}
	if err := s.ask(ctx, form); err != nil {
		return tools.Verdict{}, err
	}
	return form.verdict, nil
}

// Choose implements ui.Screen.
func (s *Screen) Choose(ctx context.Context, title string, options []string) (int, error) {
	if len(options) == 0 {
		return 0, ui.ErrNoOptions
	}
	form := &choice{title: title, options: slices.Clone(options)}
	if err := s.ask(ctx, form); err != nil {
		return 0, err
	}
	return form.selected, nil
}

// Input implements ui.Screen.
func (s *Screen) Input(ctx context.Context, prompt string) (string, error) {
	form := &entry{prompt: prompt}
	if err := s.ask(ctx, form); err != nil {
		return "", err
	}
	return form.text, nil
}

func (s *Screen) ask(ctx context.Context, form form) error {
	q := &question{form: form, done: make(chan error, 1)}
	s.post(func(m *model) { m.ask(q) })
	select {
	case err := <-q.done:
		return err
	case <-ctx.Done():
		s.post(func(m *model) { m.settle(q, ctx.Err()) })
		return ctx.Err()
	case <-s.closed:
		return ui.ErrNoTerminal
	}
}
