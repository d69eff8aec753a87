package agent

import (
	"context"
	"errors"

	"homecode/llama/chat"
	"homecode/tools"
)

// Event is something that happened in a turn. Events come one at a time, in order.
type Event interface{ event() }

// Reason says why a turn ended.
type Reason string

// The reasons for which a turn ends.
const (
	Finished    Reason = "finished"
	Loop        Reason = "loop"
	Steps       Reason = "steps"
	Declined    Reason = "declined"
	Interrupted Reason = "interrupted"
	Error       Reason = "error"
)

type (
	// Delta is a piece of a reply on its way, or of the prompt being read.
	Delta struct{ chat.Delta }
	// Text is a finished piece of the reply. It replaces the Deltas before it,
	// which may hold what turned out to be a call. Any other event but Usage
	// means that those Deltas are void.
	Text struct{ Text string }
	// ToolCall is a valid call, after repair and before the gate.
	ToolCall struct {
		Name      string
		Arguments tools.Args
		// Subject is the argument that best tells a person what the call is about.
		Subject string
	}
	// ToolResult answers the last ToolCall.
	ToolResult struct {
		Name string
		tools.Result
	}
	// Nudge is a correction or a retry.
	Nudge struct{ Text string }
	// Notice tells the user something that the model did not say.
	Notice struct{ Text string }
	// Usage is sent once per chat request.
	Usage struct{ chat.Usage }
	// Done ends a turn.
	Done struct {
		Reason Reason
		// Detail says what went wrong and what to do, unless the turn finished.
		Detail string
	}
)

// Stopped returns the Done of work that an error ended. A cancellation is an interrupt.
func Stopped(err error) Done {
	if errors.Is(err, context.Canceled) {
		return Done{Reason: Interrupted}
	}
	return Done{Reason: Error, Detail: err.Error()}
}

func (Delta) event()      {}
func (Text) event()       {}
func (ToolCall) event()   {}
func (ToolResult) event() {}
func (Nudge) event()      {}
func (Notice) event()     {}
func (Usage) event()      {}
func (Done) event()       {}
