package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/agent"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
	"homecode/tools"
	"homecode/tools/undo"
)

const (
	// maxListed is how many conversations /resume offers.
	maxListed = 30
	// recapMessages is how many messages of a resumed conversation are shown again, and recapBytes how much of each.
	recapMessages, recapBytes = 4, 1500
	initTask                  = "Look at this project, then write a short AGENT.md for coding agents, or improve the one that is there: " +
		"what the project is, where things are, how to build it, and its conventions. " +
		"Give the command that runs its tests on a line of its own, as `check: COMMAND`. State only what you have seen."
)

var errNoConversation = errors.New("this project has no earlier conversation")

func (r *REPL) startNew(context.Context, string) error {
	r.saveCache()
	if err := r.worker.Begin(r.worker.Conversations.Create()); err != nil {
		return err
	}
	r.screen.Print(ui.Notice, "Started a new conversation. /resume goes back.")
	r.Announce()
	return nil
}

// Continue takes up the latest conversation.
func (r *REPL) Continue(ctx context.Context) error {
	stored, err := r.worker.Conversations.List()
	if err != nil || len(stored) == 0 {
		return cmp.Or(err, errNoConversation)
	}
	return r.Resume(ctx, stored[0].ID)
}

// Resume takes up a conversation, asking which one if id is empty.
func (r *REPL) Resume(ctx context.Context, id string) (err error) {
	if id == "" {
		if id, err = r.chooseConversation(ctx); err != nil {
			return err
		}
	}
	if id == r.worker.History.ID() {
		return nil
	}
	conversation, err := r.worker.Conversations.Open(id)
	if err != nil {
		return err
	}
	r.saveCache()
	if err := r.worker.Begin(conversation); err != nil {
		return err
	}
	if conversation.ID() != id {
		r.screen.Print(ui.Notice, "Another homecode has that conversation open, so this one goes on in a copy.")
	}
	r.screen.Print(ui.Notice, fmt.Sprintf("Resumed %s (%d messages).", id, len(conversation.Entries())))
	if !r.bench.Unattended {
		r.recap()
	}
	r.showStatus()
	return nil
}

func (r *REPL) chooseConversation(ctx context.Context) (string, error) {
	stored, err := r.worker.Conversations.List()
	if err != nil {
		return "", err
	}
	var ids, options, listed []string
	for _, summary := range stored {
		if summary.ID != r.worker.History.ID() && len(ids) < maxListed {
			title := tools.Head(ui.OneLine(summary.Title), 80)
			ids, listed = append(ids, summary.ID), append(listed, summary.ID+"  "+title)
			options = append(options, summary.Updated.Format("Jan _2 15:04  ")+title)
		}
	}
	if ids == nil {
		return "", errNoConversation
	}
	chosen, err := r.screen.Choose(ctx, "Which conversation?", options)
	if errors.Is(err, ui.ErrNoTerminal) {
		return "", errors.New("say which conversation to resume:\n" + strings.Join(listed, "\n"))
	}
	if err != nil {
		return "", err
	}
	return ids[chosen], nil
}

// recap shows where a conversation left off.
func (r *REPL) recap() {
	var lines []ui.Line
	for _, entry := range r.worker.History.Entries() {
		if len(entry.Said) > 0 {
			lines = append(lines, ui.Line{Tone: ui.Accent, Text: "> " + entry.Said[len(entry.Said)-1]})
		} else if entry.Role == chat.Assistant && len(entry.Calls) == 0 {
			lines = append(lines, ui.Line{Tone: ui.Markdown, Text: entry.Content})
		}
	}
	for _, line := range lines[max(len(lines)-recapMessages, 0):] {
		r.screen.Print(line.Tone, tools.Head(line.Text, recapBytes))
	}
}

func (r *REPL) compact(ctx context.Context, _ string) error {
	r.screen.Progress(ui.Progress{Label: "Compacting"})
	defer r.screen.Progress(ui.Progress{})
	before, after, err := r.worker.Compact(ctx)
	if err == nil && after >= before {
		r.worker.Emit(agent.Notice{Text: "The conversation is already as short as it can be."})
	}
	return err
}

func (r *REPL) undo(ctx context.Context, _ string) error { return r.revert(ctx, r.bench.Journal.Undo) }
func (r *REPL) redo(ctx context.Context, _ string) error { return r.revert(ctx, r.bench.Journal.Redo) }

// revert also tells the model, which would otherwise trust its own last edits.
func (r *REPL) revert(ctx context.Context, step func(context.Context) (undo.Report, error)) error {
	report, err := step(ctx)
	if err != nil {
		return err
	}
	r.screen.Print(ui.Plain, report.String())
	var paths []string
	for _, change := range report.Changes {
		paths = append(paths, change.Path)
	}
	if verb := map[bool]string{false: "undid", true: "restored"}[report.Redo]; paths != nil {
		r.worker.Note(fmt.Sprintf("The user %s your changes to: %s", verb, tools.Head(strings.Join(slices.Compact(paths), ", "), maxShared)))
	}
	return nil
}

func (r *REPL) diff(ctx context.Context, _ string) error {
	diff, err := r.bench.Journal.Diff(ctx, r.worker.History.ID())
	r.printDiff(diff, "This conversation has changed nothing.", err)
	return err
}

func (r *REPL) printDiff(diff, none string, err error) {
	if diff != "" {
		r.screen.Print(ui.Diff, diff)
	} else if err == nil {
		r.screen.Print(ui.Notice, none)
	}
}

func (r *REPL) initProject(ctx context.Context, _ string) error {
	before := r.worker.Instructions.Text
	r.Send(ctx, initTask)
	err := r.worker.ReadProject()
	if err == nil && r.worker.Instructions.Text != before {
		r.screen.Print(ui.Notice, "AGENT.md joins the prompt from the next conversation on (/new).")
	}
	return err
}
