// Package repair reads a small model's reply for what it means. Where the
// intent is certain it mends the call; where it is not, it says what was
// wrong. It never runs a quoted example, and never completes a cut-off call.
package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/llama/chat"
	"homecode/tools"
)

// Fault is what was wrong with a reply as a whole.
type Fault int

// The faults of a reply.
const (
	None Fault = iota
	// Empty is a reply with neither text nor call.
	Empty
	// Botched is an attempt at a call that cannot be run.
	Botched
	// CutOff is a call that stops in the middle.
	CutOff
	// Overthought is thought that used up the reply.
	Overthought
)

// Reading is what a reply means.
type Reading struct {
	// Text and Reasoning are free of the calls that were written into them.
	Text, Reasoning string
	Calls           []Call
	Fault           Fault
	// Nudge tells the model of a fault that belongs to no call in Calls.
	Nudge string
	// Capped marks an answer that the token cap cut short.
	Capped bool
}

// Call is a call in the form that the conversation keeps: well-formed, and
// under a name that the prompt declares.
type Call struct {
	chat.Call
	Tool tools.Tool
	Args tools.Args
	// Problem, if set, is why the call cannot run, in words for the model.
	Problem string
}

// Usable reports whether the reply holds an answer or a call that can run.
func (r Reading) Usable() bool {
	return r.Fault == None || slices.ContainsFunc(r.Calls, func(call Call) bool { return call.Problem == "" })
}

// Complaint returns all that was wrong with the reply.
func (r Reading) Complaint() string {
	var complaints []string
	for _, call := range r.Calls {
		if call.Problem != "" {
			complaints = append(complaints, call.Problem)
		}
	}
	return strings.TrimSpace(strings.Join(append(complaints, r.Nudge), "\n"))
}

// attempt is a call as the model wrote it.
type attempt struct {
	id, name  string
	arguments value
	// sent is the arguments' JSON text, if the server delivered them as a call.
	sent string
}

// Read interprets a reply against the tools that the model was granted.
func Read(ctx context.Context, reply chat.Reply, box *tools.Box) Reading {
	var reading Reading
	reading.Text, reading.Reasoning = splitThought(reply.Content, reply.Reasoning)
	resolver := resolver{ctx: ctx, box: box}
	var attempts []attempt
	var err error
	switch {
	case len(reply.Calls) > 0:
		reading.Text = trimMarkers(reading.Text)
		attempts, err = delivered(reply)
	case len(box.Schemas()) == 0:
	case strings.TrimSpace(reading.Text) != "":
		reading.Text, attempts, err = resolver.extract(reading.Text, reply.CutOff)
	default:
		reading.Reasoning, attempts, err = resolver.extract(reading.Reasoning, reply.CutOff)
	}
	for _, attempt := range attempts {
		reading.Calls = append(reading.Calls, resolver.resolve(attempt)...)
	}
	reading.judge(err, reply.CutOff, box)
	return reading
}

// judge names the reply's fault, if it has one.
func (r *Reading) judge(err error, cutOff bool, box *tools.Box) {
	silent := len(r.Calls) == 0 && strings.TrimSpace(r.Text) == ""
	switch {
	case errors.Is(err, errCut):
		r.Fault, r.Nudge = CutOff, "Your last call was cut off, so it did not run. Make it again, shorter."
		if slices.Contains(box.Names(), "append_file") {
			r.Nudge += " Write a long file in pieces: write_file for the first, then append_file(path, content) for each of the rest."
		}
	case err != nil:
		r.Fault, r.Nudge = Botched, fmt.Sprintf("Your call did not run: %v. Make it again as one proper tool call, with nothing after it.", err)
	case silent && cutOff:
		r.Fault, r.Nudge = Overthought, "You ran out of room while thinking. Act now: make one tool call, or answer."
	case silent:
		r.Fault, r.Nudge, r.Text = Empty, "Your reply was empty. Make a tool call, or give your answer.", ""
	case slices.ContainsFunc(r.Calls, func(call Call) bool { return call.Problem != "" }):
		r.Fault = Botched
	default:
		r.Capped = cutOff && len(r.Calls) == 0
	}
	if last := len(r.Calls) - 1; last >= 0 && r.Calls[last].Problem != "" && r.Nudge != "" { // results are all that may follow calls
		r.Calls[last].Problem += "\n" + r.Nudge
		r.Nudge = ""
	}
}

// delivered reads the calls that the server recognised, up to the first that cannot be read.
func delivered(reply chat.Reply) ([]attempt, error) {
	var attempts []attempt
	for i, call := range reply.Calls {
		if reply.CutOff && i == len(reply.Calls)-1 {
			return attempts, errCut
		}
		values, err := parseAll(call.Arguments)
		if err != nil {
			return attempts, fmt.Errorf("the arguments of %s: %w", call.Name, err)
		}
		if len(values) <= 1 {
			attempts = append(attempts, attempt{id: call.ID, name: call.Name, arguments: append(values, value{kind: object})[0], sent: call.Arguments})
			continue
		}
		for _, arguments := range values { // a server ran several calls' arguments together
			attempts = append(attempts, attempt{name: call.Name, arguments: arguments})
		}
	}
	return attempts, nil
}

// thoughtMarkers are the pairs between which model families think.
var thoughtMarkers = [...][2]string{
	{"<think>", "</think>"}, {"<thinking>", "</thinking>"}, {"[THINK]", "[/THINK]"},
	{"<|channel>thought", "<channel|>"}, {"<|channel|>analysis<|message|>", "<|end|>"},
}

const finalChannel = "<|start|>assistant<|channel|>final<|message|>"

// splitThought moves thought that the server left at the start of the text to where it belongs.
func splitThought(text, reasoning string) (string, string) {
	for _, markers := range thoughtMarkers {
		rest, opened := strings.CutPrefix(strings.TrimSpace(text), markers[0])
		thought, answer, closed := strings.Cut(rest, markers[1])
		// Templates that open the thought themselves leave only its end, on a line of its own.
		openedBefore := closed && reasoning == "" && strings.HasSuffix("\n"+thought, "\n") &&
			!strings.Contains(thought, markers[0]) && !strings.Contains(thought, "```") && !marker().MatchString(thought)
		if opened || openedBefore {
			return strings.TrimPrefix(strings.TrimSpace(answer), finalChannel), reasoning + strings.TrimSpace(thought)
		}
	}
	return text, reasoning
}
