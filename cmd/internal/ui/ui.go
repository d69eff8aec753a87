// Package ui is the contract between what homecode does and how it is shown.
// Packages tui and plain are its two screens.
package ui

import (
	"context"
	"errors"

	"homecode/agent"
	"homecode/tools"
)

// ErrNoTerminal is what asking gives when nobody can answer.
var ErrNoTerminal = errors.New("there is no terminal to ask on")

// ErrNoOptions is what Choose gives for an empty list.
var ErrNoOptions = errors.New("there is nothing to choose from")

// ErrExit closes the screen without an error when Handler.Submit returns it.
var ErrExit = errors.New("exit")

// Screen shows what happens and asks the user. Its methods are safe for
// concurrent use, and no control sequence in their text reaches the terminal.
type Screen interface {
	// Show renders one event of a turn.
	Show(event agent.Event)
	// Print adds finished text to the output.
	Print(tone Tone, text string)
	// Stream adds a piece of text as it arrives. The next Print, or a piece of another tone, ends it.
	Stream(tone Tone, piece string)
	// Approve asks whether an action may run.
	Approve(ctx context.Context, question tools.Question) (tools.Verdict, error)
	// Choose asks for one of the options and returns its index. Backing out gives context.Canceled.
	Choose(ctx context.Context, title string, options []string) (int, error)
	// Input asks for a line of text, which may be empty. Backing out gives context.Canceled.
	Input(ctx context.Context, prompt string) (string, error)
	// Progress shows a wait. The zero value removes it.
	Progress(progress Progress)
	// Panel keeps lines in view above the input. Nil removes them.
	Panel(lines []Line)
	// Status sets the status line.
	Status(status Status)
}

// Handler is what a screen's input goes to.
type Handler interface {
	// Submit handles a message, a /command or a !command, and returns when it
	// is done. The screen runs one at a time, cancels ctx when the user
	// interrupts, and prints any error but ErrExit and context.Canceled.
	Submit(ctx context.Context, line string) error
	// Steer offers a line to the Submit in progress. A line that it does not
	// take is submitted afterwards.
	Steer(line string) bool
	// Draft is told the unsent input whenever it changes. It must not block.
	Draft(text string)
	// Complete returns what the last word of the input could become: a
	// /command, its argument or an @path.
	Complete(input string) []Completion
}

// Completion is one way to finish a word.
type Completion struct{ Word, Hint string }

// Tone is the kind of a piece of output, which decides how it looks.
type Tone int

// The kinds of output.
const (
	Plain    Tone = iota
	Markdown      // rendered
	Diff          // a unified diff, coloured
	Notice        // grey
	Warning       // yellow
	Failure       // red
	Success       // green
	Accent        // cyan
	Cool          // blue
	Vivid         // magenta
)

// Line is text in one tone.
type Line struct {
	Tone Tone
	Text string
}

// Progress is the state of a wait.
type Progress struct {
	Label string
	// Done and Total are bytes of a download. Without a Total the wait is of unknown length.
	Done, Total int64
}

// Status is the state of the conversation.
type Status struct {
	Model   string
	Persona string
	// Used and Window are in tokens. Window is zero until the server is up.
	Used, Window int
	// MaxTokens is the cap on a reply: "auto" or a number.
	MaxTokens string
	// Thoughts shows the model's reasoning, and Timings each request's speed.
	Thoughts, Timings bool
}
