// Package lisaview is Lisa's terminal: her commands and colours, on either screen.
package lisaview

import (
	"context"
	"errors"
	"strings"

	"homecode/agent/lisa"
	"homecode/cmd/internal/ui"
)

// Input gives a handler the user's lines until there are no more, as both screens' Run do.
type Input func(ctx context.Context, handler ui.Handler) error

// View is an open Lisa on a screen.
type View struct {
	lisa   *lisa.Lisa
	screen ui.Screen
	// quit is set once the user has said to leave.
	quit bool
}

// Open claims her mind and starts nothing, so that a refusal can come before any wait for a model.
func Open(screen ui.Screen, options lisa.Options) (*View, error) {
	v := &View{screen: screen}
	var err error
	if v.lisa, err = lisa.Open(options, v.show); err != nil {
		return nil, err
	}
	screen.Print(ui.Notice, "Lisa's mind is in "+options.Mind+". Talk to her, or leave her be; /help lists the commands.")
	return v, nil
}

// Close releases her mind.
func (v *View) Close() error { return v.lisa.Close() }

// RunInteractive lets her live while input runs, until the user leaves or her cycles are over.
// The screen should hold output while a line is typed, and interrupt on submit.
func (v *View) RunInteractive(ctx context.Context, input Input) error {
	life, stop := context.WithCancel(ctx)
	defer stop()
	lived := make(chan error, 1)
	go func() {
		defer stop()
		lived <- v.lisa.Live(life)
	}()
	err := input(life, handler{v})
	stop()
	if <-lived == nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// RunPiped handles all of the input first, and then lets her live, unless it said to quit.
// A line that failed does not stop her, but its error is returned in the end.
func (v *View) RunPiped(ctx context.Context, input Input) error {
	err := input(ctx, handler{v})
	if v.quit {
		return err
	}
	if lived := v.lisa.Live(ctx); lived != nil {
		return lived
	}
	return err
}

func (v *View) show(event lisa.Event) {
	tone := [...]ui.Tone{
		lisa.Notice: ui.Notice, lisa.Speech: ui.Plain, lisa.Thought: ui.Cool, lisa.ToolUse: ui.Warning, lisa.Sleep: ui.Success,
	}[event.Kind]
	if !event.More {
		event.Text += "\n"
	}
	v.screen.Stream(tone, event.Text)
}

// handler is the ui.Handler of a View.
type handler struct{ *View }

func (h handler) Submit(ctx context.Context, line string) error {
	line = strings.TrimSpace(line)
	if name, argument, isCommand := ui.SplitCommand(line); isCommand {
		return h.command("/"+name, argument)
	}
	return h.lisa.Talk(ctx, line)
}

// Steer takes nothing: a new line interrupts her reply.
func (handler) Steer(string) bool { return false }

func (h handler) Draft(text string) { h.lisa.Typing(text != "") }

func (h handler) Complete(input string) []ui.Completion {
	var completions []ui.Completion
	for _, c := range h.commands() {
		if strings.HasPrefix(input, "/") && strings.HasPrefix(strings.ToLower(c.name), strings.ToLower(input)) {
			completions = append(completions, ui.Completion{Word: c.name, Hint: c.hint})
		}
	}
	return completions
}
