package agent_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"homecode/agent"
	"homecode/agent/check"
	"homecode/agent/history"
	"homecode/llama/chat"
	. "homecode/llama/chat/chattest" //nolint:revive // scripts read better without the prefix
	"homecode/tools"
)

// rig is an agent with toy tools on a scripted model.
type rig struct {
	*agent.Agent
	t      *testing.T
	model  *Server
	events []agent.Event
	// onEvent sees each event as it happens.
	onEvent func(agent.Event)
}

// changeAll is a journal by which every named path has changed.
type changeAll struct{ tools.Journal }

func (changeAll) Record(_ context.Context, paths []string, _ bool, change func()) ([]string, error) {
	change()
	return paths, nil
}

func newRig(t *testing.T, replies ...Reply) *rig {
	r := &rig{t: t, model: Start(t, replies...)}
	project := t.TempDir()
	answering := func(name string, answer func(text string) tools.Action) tools.Tool {
		return tools.Tool{Name: name, Params: []tools.Param{{Name: "text"}}, Reads: name == "echo",
			Plan: func(_ context.Context, args tools.Args) (tools.Action, error) { return answer(args.Text("text")), nil }}
	}
	edit := func(path string) tools.Action {
		action := tools.Answer("saved")
		action.Paths = []string{filepath.Join(project, path)}
		return action
	}
	r.Agent = &agent.Agent{
		Backend: r.model.Backend(), System: "Be useful.", History: &history.Conversation{}, Think: agent.ThinkLow,
		Tools: tools.NewBox([]tools.Tool{
			answering("echo", tools.Answer),
			answering("edit", edit),
			answering("flood", func(text string) tools.Action {
				return tools.Answer(strings.Repeat(text+" is a line of output\n", 2000))
			}),
			answering("guarded", func(string) tools.Action { return tools.Action{Run: tools.Answer("ran").Run} }),
		}, nil),
		Gate: &tools.Gate{Project: project, Journal: changeAll{},
			Ask: func(context.Context, tools.Question) (tools.Verdict, error) {
				return tools.Verdict{}, errors.New("nobody")
			}},
		Emit: func(event agent.Event) {
			if r.events = append(r.events, event); r.onEvent != nil {
				r.onEvent(event)
			}
		},
	}
	return r
}

func (r *rig) turn(text string, want agent.Reason) agent.Ending {
	r.t.Helper()
	ending := r.Turn(r.t.Context(), agent.Input{Text: text})
	if ending.Reason != want {
		r.t.Fatalf("the turn ended %s (%s), want %s", ending.Reason, ending.Detail, want)
	}
	return ending
}

// trace returns the kinds of the events, without deltas and usage.
func (r *rig) trace() string {
	var kinds []string
	for _, event := range r.events {
		if kind := strings.TrimPrefix(fmt.Sprintf("%T", event), "agent."); kind != "Delta" && kind != "Usage" {
			kinds = append(kinds, kind)
		}
	}
	return strings.Join(kinds, " ")
}

func (r *rig) last() Request { requests := r.model.Requests(); return requests[len(requests)-1] }

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func contains(t *testing.T, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%q is missing from:\n%s", want, text)
	}
}

func TestEachRequestExtendsTheLast(t *testing.T) {
	thinking := Call("echo", "text", "one")
	thinking.Reasoning = "first I look"
	r := newRig(t, thinking, Say(`{"name":"echo","arguments":{"text":"two"}}`), Say("Done."), Say("Again."))
	equal(t, r.turn("go", agent.Finished).Answer, "Done.")
	equal(t, r.trace(), "ToolCall ToolResult ToolCall ToolResult Text Done")
	r.turn("more", agent.Finished)
	requests := r.model.Requests()
	for i, request := range requests[1:] {
		earlier, _, _ := strings.Cut(requests[i].Body, `],"tools"`)
		if !strings.HasPrefix(request.Body, earlier) {
			t.Errorf("request %d rewrites the one before:\n%s\n%s", i+1, earlier, request.Body)
		}
	}
	equal(t, requests[1].Messages[2].Reasoning, "first I look")
	equal(t, requests[0].MaxTokens, 4096+agent.ThinkLow)
}

func TestTwoFruitlessNudgesEndTheTurn(t *testing.T) {
	for name, reply := range map[string]Reply{
		"empty": {}, "unknown tool": Call("teleport"), "missing argument": Call("echo"),
		"cut off":         {Calls: []chat.Call{{Name: "echo", Arguments: `{"text":"ha`}}},
		"garbled":         {Status: http.StatusInternalServerError, Text: "Failed to parse input at pos 3"},
		"looping thought": {Reasoning: strings.Repeat("wait, let me check that again. ", 200), Text: "never seen"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, reply, reply, reply, Say("Hello."))
			contains(t, r.turn("go", agent.Loop).Detail, "two nudges")
			equal(t, r.trace(), "Nudge Nudge Done")
			r.turn("hello", agent.Finished)
			if strings.Contains(r.last().Body, `\"ha`) {
				t.Error("a cut-off call was replayed")
			}
		})
	}
}

func TestRetriesAreShaped(t *testing.T) {
	var rambling strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&rambling, "thought-%d ", i)
	}
	cut := Reply{Calls: []chat.Call{{Name: "echo", Arguments: `{"text":"ha`}}, CutOff: true}
	r := newRig(t, Call("echo"), Call("echo", "text", "a"), cut, Call("echo", "text", "b"), Reply{Reasoning: rambling.String()}, Say("Done."))
	r.turn("go", agent.Finished)
	requests := r.model.Requests()
	equal(t, requests[1].Choice, chat.MustCall)
	contains(t, requests[1].Last(), "echo(text)")
	equal(t, requests[2].Choice, "")
	equal(t, requests[3].MaxTokens > requests[2].MaxTokens, true)
	equal(t, requests[5].ThinkingBudget, 0)
}

func TestRepeatedCalls(t *testing.T) {
	r := newRig(t)
	r.model.Answer(func(Request) Reply { return Call("echo", "text", "same") })
	r.turn("go", agent.Loop)
	equal(t, strings.Count(r.trace(), "ToolCall"), 5)
	equal(t, strings.Count(r.trace(), "Nudge"), 2)

	var script []Reply
	for i := range 8 {
		script = append(script, Call("edit", "text", fmt.Sprint(i)), Call("echo", "text", "build ok"))
	}
	r = newRig(t, append(script, Say("Done."))...)
	r.turn("testing after each edit is no loop", agent.Finished)
	equal(t, strings.Count(r.trace(), "Nudge"), 0)
}

func TestDroppedStreamIsAskedAgainAndRunsNothing(t *testing.T) {
	dropped := Call("echo", "text", "lost")
	dropped.Drop = true
	r := newRig(t, dropped, Say("Done."))
	r.turn("go", agent.Finished)
	equal(t, r.trace(), "Nudge Text Done")
	equal(t, r.model.Requests()[0].Body, r.last().Body)
}

func TestUnattendedDeclineLetsTheModelAnswer(t *testing.T) {
	r := newRig(t, Call("guarded", "text", "x"), Say("I could not."))
	equal(t, r.turn("go", agent.Declined).Answer, "I could not.")
}

func TestStepLimitAndConclusion(t *testing.T) {
	r := newRig(t, Call("echo", "text", "1"), Call("echo", "text", "2"), Call("echo", "text", "3"), Say("So."))
	r.MaxSteps = 2
	r.turn("go", agent.Steps)
	r.Conclude = true
	r.turn("go on", agent.Finished)
	equal(t, r.last().Choice, chat.NoCalls)
}

func TestSteering(t *testing.T) {
	r := newRig(t, Call("echo", "text", "1"), Say("Done."), Say("And that."))
	equal(t, r.Steer("too early"), false)
	var once sync.Once
	r.onEvent = func(event agent.Event) {
		switch event.(type) {
		case agent.ToolCall:
			equal(t, r.Steer("use tabs"), true)
		case agent.Text:
			once.Do(func() { equal(t, r.Steer("one more thing"), true) })
		}
	}
	r.turn("go", agent.Finished)
	equal(t, r.model.Requests()[1].Last(), "use tabs")
	equal(t, r.last().Last(), "one more thing")
	equal(t, r.Steer("too late"), false)
}

func TestInterruptKeepsWhatWasSaid(t *testing.T) {
	r := newRig(t, Reply{Text: "Half a thought ", Hold: make(chan struct{})}, Say("Yes."))
	ctx, cancel := context.WithCancel(t.Context())
	r.onEvent = func(event agent.Event) {
		if delta, ok := event.(agent.Delta); ok && delta.Text == "thought " {
			cancel()
		}
	}
	equal(t, r.Turn(ctx, agent.Input{Text: "go"}).Reason, agent.Interrupted)
	r.turn("still there?", agent.Finished)
	equal(t, r.last().Messages[2].Content, "Half a thought")
}

func TestLongTaskInASmallWindow(t *testing.T) {
	for _, summaries := range []bool{true, false} {
		r := newRig(t)
		r.model.SetWindow(8192)
		const task = "Rename Ferry to Boat, and never touch vendor/."
		step := 0
		r.model.Answer(func(request Request) Reply {
			contains(t, request.Body, task)
			switch {
			case request.Choice == chat.NoCalls && summaries:
				return Say(fmt.Sprint("reached step ", step))
			case request.Choice == chat.NoCalls:
				return Reply{Status: http.StatusInternalServerError}
			}
			if step++; step > 200 {
				return Say("Done.")
			}
			return Call([]string{"flood", "edit", "echo"}[step%3], "text", fmt.Sprintf("file%d.go", step))
		})
		r.turn(task, agent.Finished)
		for _, request := range r.model.Requests() {
			if request.Tokens()+request.MaxTokens > 8192 {
				t.Fatalf("%d prompt tokens and a cap of %d overflow the window", request.Tokens(), request.MaxTokens)
			}
		}
		contains(t, r.last().Messages[1].Content, "file1.go")
		equal(t, strings.Contains(r.last().Body, "reached step"), summaries)
	}
}

func TestResultsAreSeenBesideATaskThatNearlyFillsTheWindow(t *testing.T) {
	r := newRig(t)
	r.model.SetWindow(8192)
	r.model.Answer(func(request Request) Reply {
		if !strings.Contains(request.Body, "is a line of output") && request.Choice != chat.NoCalls {
			equal(t, request.Tokens() > 8192*3/4, true)
			return Call("flood", "text", "this")
		}
		return Say("Done.")
	})
	r.turn(strings.Repeat("line\n", 4200), agent.Finished)
	contains(t, r.trace(), "Notice")
	equal(t, strings.Count(r.last().Last(), "is a line of output") > 10, true)
}

// toldTooMuch is a server that claims a larger window than it has.
type toldTooMuch struct{ Backend }

func (toldTooMuch) Info(context.Context) (chat.Info, error) { return chat.Info{Window: 100000}, nil }

func TestOverflowCompactsAndGoesOn(t *testing.T) {
	r := newRig(t, Call("flood", "text", "a"), Call("flood", "text", "b"), Say("notes"), Say("Done."))
	r.model.SetWindow(6000)
	r.Backend = toldTooMuch{r.model.Backend()}
	r.turn("go", agent.Finished)
	contains(t, r.trace(), "Notice")
}

func TestAnOverflowWithoutFiguresLeavesAUsableWindow(t *testing.T) {
	refusal := Reply{Status: http.StatusBadRequest, Text: "that is over the maximum context length"}
	r := newRig(t, Call("flood", "text", "a"), refusal, Say("notes"), Say("Done."))
	r.turn("go", agent.Finished)
	if limit := r.last().MaxTokens; limit < 1000 {
		t.Errorf("the reply was left %d tokens", limit)
	}
}

func TestNoticesFollowTheText(t *testing.T) {
	r := newRig(t, Reply{Text: "A long story", CutOff: true})
	r.turn("go", agent.Finished)
	equal(t, r.trace(), "Text Notice Done")
}

func TestACutOffCallIsReportedAfterABotchedOne(t *testing.T) {
	calls := []chat.Call{Call("echo", "text", "1").Calls[0], Call("echo").Calls[0], {Name: "echo", Arguments: `{"te`}}
	r := newRig(t, Reply{Calls: calls, CutOff: true}, Say("Done."))
	r.turn("go", agent.Finished)
	contains(t, r.last().Last(), "cut off")
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	r := newRig(t, Say("Hi."))
	r.model.SetWindow(4096)
	contains(t, r.turn(strings.Repeat("log line\n", 5000), agent.Error).Detail, "too long")
	r.turn("hi", agent.Finished)
	r.NoAutoCompact = true
	r.model.Answer(func(request Request) Reply { return Call("flood", "text", fmt.Sprint(request.Tokens())) })
	contains(t, r.turn("fill it", agent.Error).Detail, "/compact")
	r.model.Answer(func(Request) Reply { return Say("notes") })
	before, after, err := r.Compact(t.Context())
	if err != nil || after > before/2 {
		t.Errorf("Compact went from %d to %d: %v", before, after, err)
	}
	r.turn("go on", agent.Finished)
	contains(t, r.last().Body, "fill it")
}

// The scripted server fails the test on any request that a strict template would refuse.
func TestAnyHistoryStaysValid(t *testing.T) {
	for seed := range uint64(12) {
		model, user := rand.New(rand.NewPCG(seed, 1)), rand.New(rand.NewPCG(seed, 2))
		r := newRig(t)
		store := history.Store(t.TempDir())
		r.History, r.MaxSteps = store.Create(), 12
		r.model.SetWindow(3000)
		r.model.Answer(func(Request) Reply {
			word := fmt.Sprint(model.Int())
			both := Reply{Calls: append(Call("flood", "text", word).Calls, Call("nope").Calls[0], Call("edit", "text", word).Calls[0])}
			return []Reply{
				Say("ok"), {}, both, Call("flood", "text", word), Call("echo"), Call("guarded", "text", word),
				{Text: "So:", Calls: append(both.Calls[:2:2], chat.Call{Name: "echo", Arguments: `{"te`}), CutOff: true},
			}[model.IntN(7)]
		})
		for turn := range 15 {
			ctx, cancel := context.WithCancel(t.Context())
			r.onEvent = func(agent.Event) {
				if chance := user.IntN(60); chance == 0 {
					cancel()
				} else if chance == 1 {
					r.Steer("also this")
				}
			}
			if ending := r.Turn(ctx, agent.Input{Text: fmt.Sprint("task ", turn)}); ending.Reason == agent.Error {
				t.Fatalf("seed %d: %s", seed, ending.Detail)
			}
			if cancel(); user.IntN(5) == 0 {
				_, _, _ = r.Compact(t.Context())
			}
			closeErr := r.History.Close()
			reopened, err := store.Open(r.History.ID())
			if err := errors.Join(closeErr, err); err != nil {
				t.Fatal(err)
			}
			equal(t, fmt.Sprint(reopened.Entries()), fmt.Sprint(r.History.Entries()))
			r.History = reopened
		}
	}
}

func TestCheckingTheWork(t *testing.T) {
	fails, passes := tools.Result{Status: tools.Failed, Output: "--- FAIL: TestAdd (0.01s)"}, tools.Result{Status: tools.OK}
	edit, done := Call("edit", "text", "add.go"), Say("All good.")
	for name, c := range map[string]struct {
		script  []Reply
		results []tools.Result
		verdict string
	}{
		"passes":       {[]Reply{edit, done}, []tools.Result{passes}, "The check passed"},
		"is mended":    {[]Reply{edit, done, edit, done}, []tools.Result{fails, passes}, "The check passed"},
		"stays broken": {[]Reply{edit, done, done, done}, []tools.Result{fails, fails, fails}, "The check still fails"},
		"only prose":   {[]Reply{Call("edit", "text", "README.md"), done}, nil, "All good."},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, c.script...)
			project := r.Gate.Project
			if err := errors.Join(os.WriteFile(filepath.Join(project, "go.mod"), nil, 0o600), os.WriteFile(filepath.Join(project, "add.go"), nil, 0o600)); err != nil {
				t.Fatal(err)
			}
			r.Checker = &check.Checker{Workspace: tools.Workspace{Project: project, Dir: project}, Installed: func(string) bool { return true },
				Run: func(_ context.Context, command string) (result tools.Result) {
					equal(t, command, "go test .")
					result, c.results = c.results[0], c.results[1:]
					return result
				}}
			r.turn("fix it", agent.Finished)
			equal(t, len(c.results), 0)
			contains(t, r.events[len(r.events)-2].(agent.Text).Text, c.verdict)
			if name == "stays broken" {
				contains(t, r.last().Last(), "TestAdd")
				c.results = []tools.Result{{Status: tools.Failed, Output: "--- FAIL: TestAdd (0.27s)"}}
				r.model.Script(edit, done)
				r.turn("something else", agent.Finished)
				contains(t, r.events[len(r.events)-2].(agent.Text).Text, "as it did before")
			}
		})
	}
}
