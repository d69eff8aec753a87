package room

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"homecode/agent"
	"homecode/tools"
)

// build has the coder take todos until none is open, and reports whether there was one.
func (r *Room) build(ctx context.Context) (tried bool, err error) {
	for ; ; tried = true {
		plan, err := r.Board.Read()
		open := plan.With(Open)
		switch {
		case err != nil || len(open) == 0:
			return tried, err
		case open[0].tries >= maxTries:
			err = r.giveUp(ctx, plan, open[0])
		default:
			err = r.try(ctx, plan, open[0])
		}
		if err != nil {
			return tried, err
		}
	}
}

// try gives the coder one turn at a todo.
func (r *Room) try(ctx context.Context, plan Plan, todo Todo) (err error) {
	if r.stopping.Load() {
		return context.Canceled
	}
	turn := buildTurn(plan, todo)
	if !todo.started {
		if todo.mark, err = r.Journal.Mark(ctx); err != nil {
			return err
		}
		if err := r.Board.set(todo.ID, func(t *Todo) { t.mark, t.started = todo.mark, true }); err != nil {
			return err
		}
	}
	end, after, err := r.take(ctx, plan, turn)
	now, _ := after.todo(todo.ID)
	if err != nil || now.Status != Open && now.Status != Done {
		return err
	}
	diff, err := r.Journal.DiffSince(ctx, plan.run, todo.mark)
	switch {
	case err != nil || now.Status == Done && diff != "":
		return err
	case now.Status == Done: // It may have needed nothing. The architect judges that.
		return r.Board.close(todo.ID, Done, "No file was changed. "+now.Report)
	}
	reason := r.whyNotDone(ctx, end, diff)
	if reason == "" {
		r.Emit(agent.Notice{Text: fmt.Sprintf("Took the coder's changes and answer for todo_done(%d).", todo.ID)})
		return r.Board.close(todo.ID, Done, end.Answer)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return r.Board.set(todo.ID, func(t *Todo) { t.tries, t.Report = t.tries+1, brief(reason) })
}

// whyNotDone judges a turn that ended without todo_done. It returns "" if the work is plainly done.
func (r *Room) whyNotDone(ctx context.Context, end agent.Ending, diff string) string {
	said := "The coder said: " + cmp.Or(end.Answer, "nothing")
	switch {
	case end.Reason == agent.Steps:
		return "It took too many steps."
	case end.Reason == agent.Loop:
		return strings.TrimPrefix(end.Detail, "Stopped: ")
	case diff == "":
		return "No file was changed. " + said
	case givingUp().MatchString(end.Answer):
		return said
	}
	if checked := r.Crew.Check(ctx, changedFiles(diff)); checked.Status == tools.Failed {
		return describeCheck(checked, maxReport*3/4)
	}
	return ""
}

// giveUp takes back all tries at a todo, and leaves it to the architect.
func (r *Room) giveUp(ctx context.Context, plan Plan, todo Todo) error {
	r.Emit(agent.Notice{Text: fmt.Sprintf("Todo %d is stuck, and goes back to the architect. %s", todo.ID, todo.Report)})
	if todo.started {
		reports, err := r.Journal.UndoTo(ctx, plan.run, todo.mark)
		if err != nil {
			return fmt.Errorf("undo todo %d: %w", todo.ID, err)
		}
		for _, report := range reports {
			r.Emit(agent.Notice{Text: report.String()})
		}
	}
	return r.Board.close(todo.ID, Stuck, todo.Report)
}
