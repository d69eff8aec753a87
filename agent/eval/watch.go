package eval

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"

	"homecode/agent"
	"homecode/agent/history"
	"homecode/agent/repair"
	"homecode/llama/chat"
	"homecode/tools"
)

// The mechanisms that are counted. All but the last can be switched off.
const (
	repairs     = "repair"
	nudges      = "nudges"
	constraints = "constraints"
	checks      = "check"
	attachments = "attachments"
	projectMap  = "map"
	symbols     = "symbols"
	compaction  = "compaction"
)

// Mechanisms returns the names of what an agent can be run without.
func Mechanisms() []string {
	return []string{repairs, nudges, constraints, checks, attachments, projectMap, symbols}
}

// watch stands between an agent and its backend. It counts and switches off
// mechanisms from outside, so that the loop measured is the loop shipped.
type watch struct {
	agent.Backend
	agent      *agent.Agent
	without    []string
	transcript io.Writer
	stop       context.CancelFunc
	cost       Cost
	// justChecked means that the next nudge hands back a failed check.
	justChecked bool
	// unreachable is the last request's error.
	unreachable error
}

// Observe has an agent take one turn on a prompt, without the named mechanisms.
// send is how that agent is given a message in a chat.
func Observe(ctx context.Context, a *agent.Agent, send func(context.Context, string) agent.Ending, prompt string, without []string, transcript io.Writer) (Attempt, error) {
	turn, stop := context.WithCancel(ctx)
	defer stop()
	w := &watch{Backend: a.Backend, agent: a, without: without, transcript: transcript, stop: stop, cost: Cost{Fired: map[string]int{}}}
	w.attach()
	if w.lacks(attachments) {
		send = func(ctx context.Context, text string) agent.Ending { return a.Turn(ctx, agent.Input{Text: text}) }
	}
	ending := send(turn, prompt)
	if ending.Reason == agent.Error && (w.unreachable != nil || w.cost.PromptTokens == 0) {
		hello := chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "Hello"}}, MaxTokens: 1}
		if _, err := w.Backend.Chat(ctx, hello, func(chat.Delta) {}); err != nil && ctx.Err() == nil { // not the agent's doing
			return Attempt{}, fmt.Errorf("the server has stopped answering: %w", err)
		}
	}
	return Attempt{Cost: w.cost, Answer: ending.Answer, Ending: string(ending.Reason)}, nil
}

func (w *watch) lacks(mechanism string) bool { return slices.Contains(w.without, mechanism) }

func isSymbolTool(name string) bool { return strings.HasSuffix(name, "_symbol") || name == "rename" }

func (w *watch) attach() {
	a := w.agent
	a.Backend, a.Emit, a.History = w, w.note, &history.Conversation{}
	forgot := a.Forgot
	a.Forgot = func() { w.cost.Fired[compaction]++; forgot() }
	if w.lacks(projectMap) {
		a.Opening = nil
	} else {
		w.cost.Fired[projectMap]++
	}
	if w.lacks(checks) {
		a.Checker = nil
	}
	if a.Checker != nil {
		run := a.Checker.Run
		a.Checker.Run = func(ctx context.Context, command string) tools.Result {
			w.justChecked = true
			return run(ctx, command)
		}
	}
	if w.lacks(symbols) {
		var declared, others []tools.Tool
		for _, tool := range a.Tools.Tools() {
			switch {
			case tool.Name == "help" || isSymbolTool(tool.Name):
			case a.Tools.Declares(tool.Name):
				declared = append(declared, tool)
			default:
				others = append(others, tool)
			}
		}
		a.Tools = tools.NewBox(declared, others)
	}
}

// Chat implements agent.Backend.
func (w *watch) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	switch {
	case request.Choice != chat.MustCall:
	case w.lacks(constraints):
		request.Choice = ""
	default:
		w.cost.Fired[constraints]++
	}
	reply, err := w.Backend.Chat(ctx, request, emit)
	w.justChecked, w.unreachable = false, err
	w.cost.PromptTokens += reply.Usage.PromptTokens
	w.cost.CachedTokens += reply.Usage.CachedTokens
	w.cost.CompletionTokens += reply.Usage.CompletionTokens
	fmt.Fprintf(w.transcript, "## Model\n%s\n", strings.TrimSpace(reply.Reasoning+"\n\n"+reply.Content))
	for _, call := range reply.Calls {
		fmt.Fprintln(w.transcript, call.Name, call.Arguments)
	}
	fmt.Fprintln(w.transcript)
	if err == nil && request.Choice != chat.NoCalls && mended(reply, repair.Read(ctx, reply, w.agent.Tools)) {
		if w.lacks(repairs) {
			return reply, chat.ErrGarbled
		}
		w.cost.Fired[repairs]++
	}
	return reply, err
}

// mended reports whether a call will run that the server did not deliver in that form.
func mended(reply chat.Reply, reading repair.Reading) bool {
	return slices.ContainsFunc(reading.Calls, func(call repair.Call) bool {
		return call.Problem == "" && !slices.ContainsFunc(reply.Calls, func(sent chat.Call) bool {
			var before, after any
			return sent.Name == call.Name && json.Unmarshal([]byte(sent.Arguments), &before) == nil &&
				json.Unmarshal([]byte(call.Arguments), &after) == nil && reflect.DeepEqual(before, after)
		})
	})
}

func (w *watch) note(event agent.Event) {
	write := func(heading, text string) { fmt.Fprintf(w.transcript, "## %s\n%s\n\n", heading, text) }
	switch event := event.(type) {
	case agent.ToolCall:
		if isSymbolTool(event.Name) {
			w.cost.Fired[symbols]++
		}
	case agent.ToolResult:
		write(fmt.Sprintf("Result of %s: %s", event.Name, event.Status), event.Output)
	case agent.Notice:
		write("Notice", event.Text)
		if strings.HasPrefix(event.Text, "Attached ") {
			w.cost.Fired[attachments]++
		}
	case agent.Nudge:
		write("Nudge", event.Text)
		switch {
		case w.justChecked:
			w.cost.Fired[checks]++
		case w.lacks(nudges):
			w.stop()
		default:
			w.cost.Fired[nudges]++
		}
	case agent.Done:
		write("Done: "+string(event.Reason), event.Detail)
	}
}
