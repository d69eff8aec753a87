package workbench

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"homecode/agent"
	"homecode/agent/check"
	"homecode/agent/history"
	"homecode/agent/room"
	"homecode/tools"
)

// roomSteps bounds a turn in the room, which is one small piece of work.
const roomSteps = 60

// Crew is the room's architect and coder. It implements room.Crew.
type Crew struct {
	// Starting, if set, is told of each turn before it runs.
	Starting func(turn room.Turn, worker *Worker)

	workers map[string]*Worker
}

// HireCrew returns the room's workers. emit gets their events, but for the Done of each turn.
func (w *Workbench) HireCrew(backend agent.Backend, emit func(agent.Event)) (*Crew, error) {
	crew := &Crew{workers: map[string]*Worker{}}
	for _, job := range [][2]string{{room.Architect, "todo_add"}, {room.Coder, "todo_done"}} {
		worker, err := w.hire(job[0], backend, true)
		if err != nil {
			return nil, err
		}
		if !worker.has(job[1]) {
			return nil, fmt.Errorf("the role %s needs the tool %s to work in the room", job[0], job[1])
		}
		worker.Conversations, worker.MaxSteps = history.Store(filepath.Join(w.State, "room", "conversations")), roomSteps
		worker.Emit = func(event agent.Event) {
			if _, ended := event.(agent.Done); !ended {
				emit(event)
			}
		}
		crew.workers[job[0]] = worker
	}
	return crew, nil
}

// Window implements room.Crew.
func (c *Crew) Window(ctx context.Context) (int, error) {
	server, err := c.workers[room.Architect].Backend.Info(ctx)
	return server.Window, err
}

// Work implements room.Crew.
func (c *Crew) Work(ctx context.Context, turn room.Turn) agent.Ending {
	worker := c.workers[turn.Role]
	if !turn.Again {
		if err := worker.Begin(worker.Conversations.Create()); err != nil {
			return agent.Ending{Done: agent.Stopped(err)}
		}
		// The task opens the message, and so every digest of it too.
		worker.Opening = func(ctx context.Context) string {
			return strings.TrimSpace(turn.Task + "\n\n" + worker.openingFacts(ctx))
		}
		worker.Note(turn.Facts)
	}
	if c.Starting != nil {
		c.Starting(turn, worker)
	}
	return worker.send(ctx, turn.Text, turn.Run, turn.Label)
}

// Check implements room.Crew.
func (c *Crew) Check(ctx context.Context, changed []string) check.Report {
	coder := c.workers[room.Coder]
	if coder.Checker == nil {
		return check.Report{}
	}
	project := coder.workspace.Project
	paths := []string{project} // makes a check that the project names due, whatever has changed
	for _, path := range changed {
		paths = append(paths, filepath.Join(project, path))
	}
	coder.Checker.Begin()
	coder.Checker.Observe("", tools.Result{Changed: paths})
	command := coder.Checker.Due()
	if command == "" {
		return check.Report{}
	}
	coder.Emit(agent.Notice{Text: "Checking the work: " + command})
	return coder.Checker.Check(ctx, command)
}

// Close finishes writing the last turns' conversations.
func (c *Crew) Close() (err error) {
	for _, worker := range c.workers {
		err = errors.Join(err, worker.History.Close())
	}
	return err
}
