package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"homecode/agent/history"
	"homecode/agent/repair"
	"homecode/llama/chat"
	"homecode/tools"
)

const (
	defaultSteps = 500
	// maxNudges is how many corrections in a row may go unheeded.
	maxNudges = 2
	// maxHandBacks is how often a failing check goes back to the model.
	maxHandBacks = 2
	// maxHandBack bounds, in bytes, the check's output that goes back.
	maxHandBack = 3000
)

// turn is the state of one Turn.
type turn struct {
	*Agent
	server chat.Info
	// retry shapes the request that follows a nudge.
	retry     retry
	nudges    int
	handBacks int
	repeats   repeats
	// unattended is set once a call was declined for want of someone to ask.
	unattended bool
	// missed is the path of a change that failed, until another succeeds.
	missed string
	answer string
}

// Turn sends a message and works until the model has answered it or cannot go
// on. Its last event is the Done that it returns.
func (a *Agent) Turn(ctx context.Context, input Input) Ending {
	a.steering.take(true)
	if a.Checker != nil {
		a.Checker.Begin()
	}
	t := turn{Agent: a}
	done, err := t.run(ctx, input)
	for t.steer(false) { // what was typed too late is still part of the conversation
	}
	switch {
	case ctx.Err() != nil:
		done = Done{Reason: Interrupted}
	case err != nil:
		done = Stopped(err)
	case t.unattended:
		done = Done{Reason: Declined, Detail: "A call needed approval, and there was nobody to ask."}
	}
	a.Emit(done)
	return Ending{Done: done, Answer: t.answer}
}

func (t *turn) run(ctx context.Context, input Input) (Done, error) {
	if err := t.open(ctx, input); err != nil {
		return Done{}, err
	}
	steps := cmp.Or(t.MaxSteps, defaultSteps)
	for step := 1; step <= steps; step++ {
		t.steer(true)
		reading, err := t.ask(ctx, t.Conclude && step == steps)
		if err != nil {
			return Done{}, err
		}
		t.keep(reading)
		ended := t.runCalls(ctx, reading)
		switch {
		case ctx.Err() != nil:
			return Done{}, ctx.Err()
		case t.repeats.stuck:
			return Done{Reason: Loop, Detail: "Stopped: the model kept making the same call and getting the same result. Tell it what to try instead."}, nil
		case !reading.Usable():
			if !t.nudge(reading) {
				return Done{Reason: Loop, Detail: "Stopped: the model could not correct itself after two nudges. " + reading.Complaint()}, nil
			}
			continue
		}
		t.nudges, t.retry = 0, retry{}
		if (len(reading.Calls) == 0 || ended) && !t.handBack(ctx) && !t.steer(false) {
			if t.missed != "" { // small models often report it as made
				t.Emit(Notice{Text: "The last change to " + t.missed + " was not made."})
			}
			return Done{Reason: Finished}, nil
		}
	}
	return Done{Reason: Steps, Detail: fmt.Sprintf("Stopped after %d steps. Say \"go on\" to continue.", steps)}, nil
}

// open adds the user's message, unless it could never fit: that would jam every later turn.
func (t *turn) open(ctx context.Context, input Input) (err error) {
	entry := t.message(ctx, input)
	if t.server, err = t.Backend.Info(ctx); err == nil {
		if err := t.admit(ctx, entry); err != nil {
			return err
		}
	}
	t.add(entry)
	if input.Admitted != nil {
		input.Admitted()
	}
	return err
}

// steer adds the messages that the user sent meanwhile, and reports whether there were any.
func (t *turn) steer(stayOpen bool) bool {
	said := t.steering.take(stayOpen)
	if len(said) > 0 {
		entry := userEntry(strings.Join(said, "\n\n"))
		entry.Said = said
		t.add(entry)
	}
	return len(said) > 0
}

// keep adds a reply to the conversation in its repaired form, which the model then imitates.
func (t *turn) keep(reading repair.Reading) {
	message := chat.Message{Role: chat.Assistant, Content: reading.Text, Reasoning: reading.Reasoning}
	for _, call := range reading.Calls {
		message.Calls = append(message.Calls, call.Call)
	}
	if message.Content == "" && message.Calls == nil {
		return
	}
	err := t.History.Add(history.Entry{Message: message})
	// Notices follow the text: before it, they would void its Deltas, and it would be shown twice.
	if text := strings.TrimSpace(reading.Text); text != "" {
		t.answer = text
		t.Emit(Text{Text: text})
	}
	t.noteSave(err)
	if reading.Capped {
		t.Emit(Notice{Text: "The reply reached its token cap. Say \"go on\" for the rest."})
	}
}

// nudge corrects a reply that gave nothing to act on. It reports false when corrections have run out.
func (t *turn) nudge(reading repair.Reading) bool {
	if t.nudges++; t.nudges > maxNudges {
		return false
	}
	t.Emit(Nudge{Text: reading.Complaint()})
	if len(reading.Calls) == 0 { // otherwise each call's result has said it
		t.add(userEntry(reading.Nudge))
	}
	t.retry = retry{
		mustCall: reading.Fault == repair.Botched && t.server.Kind == chat.LlamaServer,
		moreRoom: reading.Fault == repair.CutOff,
		noThought: reading.Fault == repair.Overthought ||
			reading.Fault == repair.Empty && t.nudges == maxNudges,
	}
	return true
}

// handBack checks untested changes. It reports true if the model has to go on.
func (t *turn) handBack(ctx context.Context) bool {
	if t.Checker == nil {
		return false
	}
	command := t.Checker.Due()
	if command == "" {
		return false
	}
	t.Emit(Notice{Text: "Checking the changes: " + command})
	report := t.Checker.Check(ctx, command)
	switch {
	case ctx.Err() != nil:
	case report.Status == tools.OK:
		t.Emit(Text{Text: fmt.Sprintf("The check passed: `%s`", command)})
	case report.Status != tools.Failed:
		t.Emit(Notice{Text: "The changes are not checked: " + command + " did not run to its end."})
	case report.Old:
		t.Emit(Text{Text: fmt.Sprintf("The check failed, as it did before this turn: `%s`", command)})
	case t.handBacks == maxHandBacks:
		t.Emit(Text{Text: fmt.Sprintf("The check still fails: `%s`", command)})
	default:
		t.handBacks++
		text := fmt.Sprintf("The check `%s` fails. Fix the cause.\n%s", command, tools.Bound(report.Output, min(maxHandBack, t.resultLimit())))
		t.Emit(Nudge{Text: text})
		t.add(userEntry(text))
		return true
	}
	return false
}
