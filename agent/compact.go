package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/agent/history"
	"homecode/agent/repair"
	"homecode/llama/chat"
	"homecode/tools"
)

const (
	summaryRequest = "The conversation is about to be cut short. Call no tool. Write notes for yourself, under 150 words: " +
		"what is done, what you found out (with file and symbol names), and what comes next."
	summaryTokens  = 400
	summaryThought = 64
	// A digest lists this many of the last calls, in this many bytes each, and this many files.
	digestSteps, stepBytes, digestFiles = 8, 120, 60
)

// Compact shortens the conversation now, and returns its sizes before and after in tokens.
func (a *Agent) Compact(ctx context.Context) (before, after int, err error) {
	if len(a.History.Entries()) <= 2 {
		return 0, 0, errors.New("there is nothing to compact yet")
	}
	t := turn{Agent: a}
	if t.server, err = a.Backend.Info(ctx); err != nil {
		return 0, 0, err
	}
	before = t.count(ctx, a.History.Entries())
	after, err = t.compact(ctx, before)
	return before, after, err
}

// compact replaces all but the last step with a digest, and returns the new size.
func (t *turn) compact(ctx context.Context, used int) (int, error) {
	entries := t.History.Entries()
	split := lastStep(entries)
	summary := t.summarise(ctx, entries, split)
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	kept, size := t.fit(ctx, entries, split, summary, t.full())
	if size > t.full() && entries[len(entries)-1].Role == chat.ToolResult {
		// The user's words alone are too much. The model must still see its results, or it would only ask again.
		kept, size = t.fit(ctx, entries, split, summary, (size+t.window())/2)
	}
	if size >= used {
		return used, nil
	}
	t.noteSave(t.History.Replace(kept))
	if t.Forgot != nil {
		t.Forgot()
	}
	t.Emit(Notice{Text: fmt.Sprintf("Compacted the conversation from %d to %d tokens.", used, size)})
	return size, nil
}

// fit returns a digest with the step from split, and their size. While that is
// over limit it keeps less and less, down to the user's latest words.
func (t *turn) fit(ctx context.Context, entries []history.Entry, split int, summary string, limit int) (kept []history.Entry, size int) {
	budget := t.resultLimit()
	whole, brief := entries[split:], shorten(entries[split:], budget/4)
	// A step that is too long even when shortened goes whole, and then the user's words have room again.
	attempts := []struct {
		step  []history.Entry
		words int
	}{{whole, budget}, {brief, budget}, {brief, budget / 2}, {nil, budget}, {nil, budget / 2}, {nil, 0}}
	for _, attempt := range attempts {
		if attempt.words == 0 {
			summary = tools.Head(summary, budget/4)
		}
		kept = history.Extend(t.digest(ctx, entries[:len(entries)-len(attempt.step)], summary, attempt.words), attempt.step...)
		if size = t.count(ctx, kept); size <= limit {
			break
		}
	}
	return kept, size
}

// lastStep returns where the part starts that the model has yet to answer: a
// message, or the calls whose results end the conversation.
func lastStep(entries []history.Entry) int {
	if entries[len(entries)-1].Role == chat.Assistant {
		return len(entries)
	}
	split := len(entries) - 1
	for entries[split].Role == chat.ToolResult {
		split--
	}
	return split
}

// summarise asks the model for notes on the conversation before split. The
// request only adds to what the server has cached. Without an answer, the
// notes of the last digest stand.
func (t *turn) summarise(ctx context.Context, entries []history.Entry, split int) string {
	asked := slices.Clone(entries[:split])
	if split < len(entries) && entries[split].Role == chat.Assistant {
		asked = append(asked, entries[split])
		for _, call := range entries[split].Calls {
			asked = append(asked, resultEntry(call, "(the result follows later)"))
		}
		asked[len(asked)-1].Content += "\n\n" + summaryRequest
	} else {
		asked = history.Extend(asked, userEntry(summaryRequest))
	}
	request := t.request(asked)
	request.Choice = chat.NoCalls
	request.ThinkingBudget = min(t.Think, summaryThought) // turning it off would change the prompt's start
	request.MaxTokens = min(summaryTokens, t.window()/12) + request.ThinkingBudget
	if t.count(ctx, asked)+request.MaxTokens <= t.window() {
		reply, err := t.stream(ctx, request, func(delta chat.Delta) {
			if delta.Progress != nil {
				t.Emit(Delta{delta})
			}
		})
		if notes := strings.TrimSpace(repair.Read(ctx, reply, t.Tools).Text); err == nil && notes != "" {
			return tools.Head(notes, t.resultLimit()/2)
		}
	}
	return entries[0].Summary
}

// digest returns one message that stands for entries. Earlier instructions get budget bytes.
func (t *turn) digest(ctx context.Context, entries []history.Entry, summary string, budget int) []history.Entry {
	digest := history.Entry{Digest: true, Summary: summary}
	var steps []string
	for i, entry := range entries {
		digest.Said = append(digest.Said, entry.Said...)
		digest.Changed = append(digest.Changed, entry.Changed...)
		for j, call := range entry.Calls {
			step := call.Name + " " + tools.Head(call.Arguments, stepBytes)
			if i+1+j < len(entries) {
				step += " -> " + tools.Head(entries[i+1+j].Content, stepBytes/2)
			}
			steps = append(steps, strings.Join(strings.Fields(step), " "))
		}
	}
	digest.Said = keepWords(digest.Said, budget)
	slices.Sort(digest.Changed)
	digest.Changed = slices.Compact(digest.Changed)

	var text strings.Builder
	section := func(heading, body string) {
		if body != "" {
			text.WriteString(heading + body + "\n\n")
		}
	}
	if t.Opening != nil {
		section("", t.Opening(ctx))
	}
	section("What the user has said, oldest first:\n", strings.Join(digest.Said, "\n---\n"))
	section("Files that you changed: ", strings.Join(digest.Changed[:min(len(digest.Changed), digestFiles)], ", "))
	section("Your notes:\n", summary)
	section("Your last calls:\n", strings.Join(steps[max(len(steps)-digestSteps, 0):], "\n"))
	digest.Message = chat.Message{Role: chat.User, Content: text.String() + "The earlier messages were cut to save room. Go on from here."}
	return []history.Entry{digest}
}

// keepWords keeps the user's latest message whatever its size. The first, which
// usually sets the task, may take twice the budget. The others share it, from the newest.
func keepWords(said []string, budget int) []string {
	if len(said) <= 1 {
		return said
	}
	kept := slices.Clone(said)
	kept[0] = fitWords(said[0], 2*budget)
	for i := len(said) - 2; i > 0; i-- {
		kept[i] = fitWords(said[i], budget)
		budget -= len(kept[i])
	}
	return slices.DeleteFunc(kept, func(words string) bool { return words == "" })
}

// fitWords cuts a message that is over budget to half of it, which leaves room for short instructions.
func fitWords(words string, budget int) string {
	switch {
	case len(words) <= budget:
		return words
	case budget >= 2*stepBytes:
		return tools.Head(words, budget/2) + " [...]"
	}
	return ""
}

// shorten cuts a step down: results to limit bytes in all, a message to the user's own words.
func shorten(step []history.Entry, limit int) []history.Entry {
	step = slices.Clone(step)
	for i := range step {
		entry := &step[i]
		entry.Reasoning = ""
		if entry.Said != nil {
			entry.Content = strings.Join(entry.Said, "\n\n")
		} else {
			entry.Content = tools.Bound(entry.Content, max(limit/len(step), minResult/2))
		}
	}
	return step
}
