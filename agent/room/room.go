// Package room builds what is too large for a small model to hold in mind: an
// architect plans todos, a coder does each in a fresh context, and the
// architect reviews. Code picks whose turn it is, from the board alone, so a
// room can go on after any crash.
package room

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"homecode/agent"
	"homecode/agent/check"
	"homecode/tools"
	"homecode/tools/undo"
)

// The roles of a room.
const (
	Architect = "architect"
	Coder     = "coder"
)

const (
	// maxTries is how often the coder may fail at a todo before it is stuck.
	maxTries = 2
	// maxIdleRounds in a row may leave the files in no new state.
	maxIdleRounds = 2
	maxRounds     = 20
	// maxReview bounds, in bytes, the diff and check output of a review.
	maxReview = 16 << 10

	howToContinue = "`homecode room --continue` goes on from here."
)

// ErrNothingToContinue means that the project has no unfinished board.
var ErrNothingToContinue = errors.New("this project has no unfinished room; give a task to start one")

// Turn is one role's piece of work. Its message is Task, Facts and Text in that
// order, from what changes least to what changes most.
type Turn struct {
	Role string
	// Todo is the number of the coder's todo.
	Todo int
	// Label tells people what the turn is for, and Run files its changes in the undo log.
	Label, Run        string
	Task, Facts, Text string
	// Again goes on with the role's last context instead of a fresh one.
	Again bool
}

// Crew takes the turns.
type Crew interface {
	// Window waits for the model, and returns the size of its context in tokens.
	Window(ctx context.Context) (int, error)
	Work(ctx context.Context, turn Turn) agent.Ending
	// Check runs the project's check on changed files, given from its root. The report has no Command if there is none.
	Check(ctx context.Context, changed []string) check.Report
}

// Room is one run on a board. Only Stop may be called while it runs.
type Room struct {
	Board   *Board
	Crew    Crew
	Journal *undo.Log
	// Emit gets the room's own words. Run returns the Done instead of emitting it.
	Emit func(agent.Event)

	stopping atomic.Bool
}

// ending is an error that ends the room for a reason other than a fault.
type ending agent.Done

func (e ending) Error() string { return e.Detail }

func unfinished(format string, values ...any) error {
	return ending{Reason: agent.Loop, Detail: fmt.Sprintf(format, values...)}
}

// Claim takes the board until it is closed: a new one for a task, or with no task the one that is there.
func (r *Room) Claim(task string) (io.Closer, error) {
	lock, err := r.Board.claim()
	if err != nil {
		return nil, err
	}
	if err := r.prepare(task); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (r *Room) prepare(task string) error {
	old, err := r.Board.Read()
	hasWork := len(old.With(Open)) > 0 || old.phase != finished && (old.Task != "" || len(old.Todos) > 0)
	if task == "" {
		if err == nil && !hasWork {
			return ErrNothingToContinue
		}
		if err != nil || old.phase == planning {
			return err
		}
		return r.Board.setPhase(building)
	}
	kept, err := r.Board.start(task)
	if err == nil && hasWork {
		r.Emit(agent.Notice{Text: "The last task was not finished. Its board is kept as " + kept})
	}
	return err
}

// Stop ends the run when the current turn has.
func (r *Room) Stop() { r.stopping.Store(true) }

// Run works on a claimed board until the task is finished or cannot be.
func (r *Room) Run(ctx context.Context) agent.Done {
	err := r.run(ctx)
	if err == nil {
		return agent.Done{Reason: agent.Finished}
	}
	end, expected := errors.AsType[ending](err)
	switch {
	case ctx.Err() != nil || errors.Is(err, context.Canceled) || end.Reason == agent.Interrupted:
		end = ending{Reason: agent.Interrupted, Detail: "Stopped."}
	case !expected:
		end = ending{Reason: agent.Error, Detail: err.Error()}
	}
	return agent.Done{Reason: end.Reason, Detail: end.Detail + "\n" + howToContinue}
}

func (r *Room) run(ctx context.Context) error {
	if err := r.plan(ctx); err != nil {
		return err
	}
	_, diff, err := r.look(ctx)
	if err != nil {
		return err
	}
	seen, idle := map[[sha256.Size]byte]bool{sha256.Sum256([]byte(diff)): true}, 0
	for range maxRounds {
		tried, err := r.build(ctx)
		if err != nil {
			return err
		}
		plan, diff, err := r.look(ctx)
		if err != nil {
			return err
		}
		if state := sha256.Sum256([]byte(diff)); !seen[state] {
			seen[state], idle = true, 0
		} else if tried {
			idle++
		}
		if idle == maxIdleRounds {
			return unfinished("Not finished: two rounds made no progress. %s", tally(plan, diff))
		}
		if over, err := r.review(ctx, plan, diff); over || err != nil {
			return err
		}
	}
	return ending{Reason: agent.Steps, Detail: fmt.Sprintf("Not finished after %d rounds.", maxRounds)}
}

// look returns the board, and all that the task has changed.
func (r *Room) look(ctx context.Context) (Plan, string, error) {
	plan, err := r.Board.Read()
	if err != nil {
		return plan, "", err
	}
	diff, err := r.Journal.Diff(ctx, cmp.Or(plan.run, "room")) // "" would mean every conversation
	return plan, diff, err
}

// take runs a turn and returns the board after it. An error is an ending that no other turn could mend.
func (r *Room) take(ctx context.Context, before Plan, turn Turn) (agent.Ending, Plan, error) {
	if r.stopping.Load() || ctx.Err() != nil {
		return agent.Ending{}, before, context.Canceled
	}
	turn.Run, r.Board.assigned = before.run, turn.Todo
	end := r.Crew.Work(ctx, turn)
	if end.Reason != agent.Finished && end.Reason != agent.Loop && end.Reason != agent.Steps {
		return end, before, ending(end.Done)
	}
	after, err := r.Board.Read()
	return end, after, err
}

// plan has the architect write the first todos, unless that is behind it.
func (r *Room) plan(ctx context.Context) error {
	plan, err := r.Board.Read()
	if err != nil || plan.phase != planning && len(plan.Todos) > 0 {
		return err
	}
	for _, turn := range []Turn{planTurn(plan), {Role: Architect, Text: planAgain, Again: true}} {
		var end agent.Ending
		if end, plan, err = r.take(ctx, plan, turn); err != nil {
			return err
		}
		if len(plan.Todos) == 0 {
			if plan, err = r.addListed(end.Answer); err != nil {
				return err
			}
		}
		if len(plan.Todos) > 0 {
			return r.Board.setPhase(building)
		}
	}
	return unfinished("Not finished: the architect planned no todos, so nothing was built. Reword the task, or add todos to %s.", r.Board.Path)
}

// addListed takes a numbered list for the todo_add calls that it stands for.
func (r *Room) addListed(answer string) (Plan, error) {
	steps := listedSteps(answer)
	for _, step := range steps[:min(len(steps), maxOpen)] {
		if _, _, err := r.Board.add(tools.Head(step, maxTodo)); err != nil {
			return Plan{}, err
		}
	}
	if len(steps) > 0 {
		r.Emit(agent.Notice{Text: "Took the architect's numbered list as the todos."})
	}
	return r.Board.Read()
}

// review has the architect judge the work, and reports whether that ended the task.
func (r *Room) review(ctx context.Context, plan Plan, diff string) (over bool, err error) {
	if r.stopping.Load() {
		return false, context.Canceled
	}
	window, err := r.Crew.Window(ctx)
	if err != nil {
		return false, err
	}
	r.Journal.Begin(plan.run, "the room's check")
	checked := r.Crew.Check(ctx, changedFiles(diff))
	troubled := checked.Status == tools.Failed || len(plan.With(Stuck)) > 0
	end, after, err := r.take(ctx, plan, reviewTurn(plan, diff, checked, min(window, maxReview))) // a byte a token is a quarter of the window
	// A list in a review may as well be a summary, so it is asked about instead of taken.
	if err == nil && len(after.With(Open)) == 0 && (troubled || listedSteps(end.Answer) != nil) {
		end, after, err = r.take(ctx, after, Turn{Role: Architect, Text: reviewAgain, Again: true})
	}
	switch {
	case err != nil:
		return false, err
	case len(after.With(Open)) > 0:
		for _, todo := range after.With(Stuck) {
			err = errors.Join(err, r.Board.close(todo.ID, Dropped, todo.Report))
		}
		return false, err
	case len(after.Notes) > len(plan.Notes): // typed during the review, which has not seen it
		return false, nil
	case checked.Status == tools.Failed || len(after.With(Stuck)) > 0:
		return true, unfinished("Not finished, and the architect planned nothing more. %s %s", tally(after, diff), describeCheck(checked, 0))
	case end.Reason != agent.Finished:
		return true, unfinished("Not finished: the architect did not complete the review. %s", tally(after, diff))
	}
	r.Emit(agent.Text{Text: fmt.Sprintf("Finished. %s %s", tally(after, diff), describeCheck(checked, 0))})
	return true, r.Board.setPhase(finished)
}

func tally(plan Plan, diff string) string {
	text := fmt.Sprintf("Todos done: %d of %d. Files changed: %d.", len(plan.With(Done)), len(plan.Todos), len(changedFiles(diff)))
	if stuck := plan.With(Stuck); len(stuck) > 0 {
		text += " Stuck: " + numbers(stuck) + "."
	}
	return text
}
