package agent

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"homecode/agent/repair"
	"homecode/tools"
)

// minResult is the least room, in bytes, that a result gets however many share a step.
const minResult = 600

// runCalls gives each call of a reply exactly one result. It reports whether one of them ends the turn.
func (t *turn) runCalls(ctx context.Context, reading repair.Reading) (ended bool) {
	calls := reading.Calls
	if len(calls) == 0 {
		return false
	}
	ctx = tools.WithLimit(ctx, max(min(t.resultLimit(), 2*t.resultLimit()/len(calls)), minResult))
	early := t.readSideBySide(ctx, calls)
	for i, call := range calls {
		if call.Problem != "" {
			if reading.Usable() { // else the turn's nudge says it
				t.Emit(Nudge{Text: call.Problem})
			}
			t.add(resultEntry(call.Call, call.Problem))
			continue
		}
		result := t.runCall(ctx, call, early[i])
		ended = ended || call.Tool.Ends && result.Status == tools.OK
		entry := resultEntry(call.Call, cmp.Or(result.Output, "(no output)"))
		for _, path := range result.Changed {
			entry.Changed = append(entry.Changed, strings.TrimPrefix(path, t.Gate.Project+"/"))
		}
		nudges := []string{t.repeats.note(call, result)}
		if i == len(calls)-1 {
			nudges = append(nudges, reading.Nudge)
		}
		for _, nudge := range nudges {
			if nudge != "" {
				entry.Content += "\n\n" + nudge
				t.Emit(Nudge{Text: nudge})
			}
		}
		t.add(entry)
	}
	return ended
}

// runCall passes a call through the gate, unless it has its result already.
func (t *turn) runCall(ctx context.Context, call repair.Call, early *tools.Result) tools.Result {
	t.Emit(ToolCall{Name: call.Tool.Name, Arguments: call.Args, Subject: subject(call)})
	var result tools.Result
	switch {
	case early != nil:
		result = *early
	case t.repeats.stuck:
		result = tools.Result{Status: tools.Failed, Output: "Not run: the turn has ended."}
	default:
		if !call.Tool.Reads { // a command or a question takes a while
			t.Backend.Prefill(t.request(t.with(resultEntry(call.Call, ""))))
		}
		result = t.Gate.Run(ctx, call.Tool, call.Args)
	}
	t.unattended = t.unattended || result.Unattended
	if path := call.Args.Text("path"); path != "" && !call.Tool.Reads && result.Status == tools.Failed {
		t.missed = path
	} else if path != "" && !call.Tool.Reads || len(result.Changed) > 0 {
		t.missed = ""
	}
	if t.Checker != nil {
		t.Checker.Observe(call.Args.Text("command"), result)
	}
	t.Emit(ToolResult{Name: call.Tool.Name, Result: result})
	return result
}

// readSideBySide runs the reads with which a reply starts all at once. The other results are nil.
func (t *turn) readSideBySide(ctx context.Context, calls []repair.Call) []*tools.Result {
	results := make([]*tools.Result, len(calls))
	var reads sync.WaitGroup
	for i, call := range calls {
		if len(calls) == 1 || call.Problem != "" || !call.Tool.Reads {
			break
		}
		reads.Go(func() {
			if result, ran := t.Gate.RunUnasked(ctx, call.Tool, call.Args); ran {
				results[i] = &result
			}
		})
	}
	reads.Wait()
	return results
}

// subject returns the first argument, and the symbol if there is one.
func subject(call repair.Call) string {
	if len(call.Tool.Params) == 0 {
		return ""
	}
	first := call.Tool.Params[0].Name
	return strings.TrimSpace(call.Args.Text(first) + strings.Join(call.Args.Texts(first), " ") + " " + call.Args.Text("symbol"))
}
