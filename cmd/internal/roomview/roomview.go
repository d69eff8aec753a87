// Package roomview is the room's terminal: the live board, the user's notes and stopping.
package roomview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/agent"
	"homecode/agent/room"
	"homecode/cmd/internal/launch"
	"homecode/cmd/internal/tui"
	"homecode/cmd/internal/ui"
	"homecode/cmd/internal/workbench"
	"homecode/tools"
)

const (
	// maxRows is how many todos the panel shows, and maxRowLength how many characters of each.
	maxRows, maxRowLength = 8, 90
	hint                  = "Type a note for the next turn. Esc or /stop stops after this one."
)

// View is a room on a screen.
type View struct {
	bench  *workbench.Workbench
	server *launch.Server
	room   *room.Room
	crew   *workbench.Crew
	// turn and worker are those at work.
	turn   room.Turn
	worker *workbench.Worker
}

// New hires the crew, and starts nothing.
func New(bench *workbench.Workbench, server *launch.Server) (_ *View, err error) {
	v := &View{bench: bench, server: server}
	if v.crew, err = bench.HireCrew(server, v.show); err != nil {
		return nil, err
	}
	v.crew.Starting = v.starting
	v.room = &room.Room{Board: bench.Board, Crew: v.crew, Journal: bench.Journal, Emit: v.show}
	return v, nil
}

// Run works on a task, or with none goes on with the board, and shows how that ended.
func (v *View) Run(ctx context.Context, task string) (agent.Reason, error) {
	claim, err := v.room.Claim(task)
	if err != nil {
		return agent.Error, err
	}
	defer claim.Close()
	v.bench.Screen.Print(ui.Notice, "The board is "+v.bench.Board.Path)
	var done agent.Done
	if screen, interactive := v.bench.Screen.(*tui.Screen); interactive {
		done, err = v.attend(ctx, screen)
	} else {
		done = v.room.Run(ctx)
	}
	if err := v.crew.Close(); err != nil {
		v.bench.Screen.Print(ui.Warning, err.Error())
	}
	v.bench.Screen.Panel(nil)
	if plan, err := v.bench.Board.Read(); err == nil {
		for _, todo := range plan.Todos {
			v.bench.Screen.Print(row(todo, 0).Tone, row(todo, 0).Text)
		}
	}
	v.bench.Show(done)
	return done.Reason, err
}

// attend runs the room beside the screen, so that a first Esc can let the turn end and a second cut it short.
func (v *View) attend(ctx context.Context, screen *tui.Screen) (agent.Done, error) {
	work, cancel := context.WithCancel(ctx)
	defer cancel()
	ask := v.bench.Gate.Ask
	v.bench.Gate.Ask = func(ctx context.Context, question tools.Question) (tools.Verdict, error) {
		verdict, err := ask(ctx, question)
		if err != nil { // backing out of a question leaves the turn nothing to go on with
			cancel()
		}
		return verdict, err
	}
	var done agent.Done
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		done = v.room.Run(work)
	}()
	wait := func(onEsc func()) func(context.Context) error {
		return func(ctx context.Context) error {
			select {
			case <-ended:
				return ui.ErrExit
			case <-ctx.Done():
				onEsc()
				return nil
			}
		}
	}
	screen.Print(ui.Notice, hint)
	screen.Do(wait(v.stop))
	screen.Do(wait(cancel))
	screen.Do(func(context.Context) error { <-ended; return ui.ErrExit })
	err := screen.Run(ctx, handler{v})
	cancel()
	<-ended
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return done, err
}

func (v *View) stop() {
	v.room.Stop()
	v.bench.Screen.Print(ui.Notice, "Stopping after this turn. A second Esc stops at once.")
}

func (v *View) starting(turn room.Turn, worker *workbench.Worker) {
	v.turn, v.worker = turn, worker
	if !turn.Again {
		v.bench.Screen.Print(ui.Accent, fmt.Sprintf("── %s, %s", turn.Role, ui.Shorten(turn.Label, maxRowLength)))
	}
	v.refresh()
}

func (v *View) show(event agent.Event) {
	v.bench.Show(event)
	switch event.(type) {
	case agent.Usage, agent.ToolResult:
		v.refresh()
	}
}

func (v *View) refresh() {
	v.bench.Screen.Status(v.worker.Status(v.server.Known()))
	if plan, err := v.bench.Board.Read(); err == nil { // the room reports a faulty board
		v.bench.Screen.Panel(panel(plan.Todos, v.turn.Todo))
	}
}

// panel shows the todos around the first that is open.
func panel(todos []room.Todo, current int) []ui.Line {
	focus := slices.IndexFunc(todos, func(todo room.Todo) bool { return todo.Status == room.Open })
	if focus < 0 {
		focus = len(todos)
	}
	start := max(min(focus-2, len(todos)-maxRows), 0)
	end := min(start+maxRows, len(todos))
	var lines []ui.Line
	for _, todo := range todos[start:end] {
		lines = append(lines, row(todo, current))
	}
	if end-start < len(todos) {
		lines = append(lines, ui.Line{Tone: ui.Notice, Text: fmt.Sprintf("    %d todos in all", len(todos))})
	}
	return lines
}

func row(todo room.Todo, current int) ui.Line {
	box := string(todo.Status)
	tone := map[room.Status]ui.Tone{room.Open: ui.Notice, room.Done: ui.Success, room.Stuck: ui.Failure, room.Dropped: ui.Notice}[todo.Status]
	if todo.ID == current && todo.Status == room.Open {
		box, tone = ">", ui.Accent
	}
	return ui.Line{Tone: tone, Text: fmt.Sprintf("[%s] %d. %s", box, todo.ID, ui.Shorten(todo.Description, maxRowLength))}
}

// handler takes every line at once, since the room is always at work.
type handler struct{ *View }

func (h handler) Steer(line string) bool {
	switch name, _, isCommand := ui.SplitCommand(strings.TrimSpace(line)); {
	case isCommand && (name == "stop" || name == "exit" || name == "quit"):
		h.stop()
	case isCommand:
		h.bench.Screen.Print(ui.Notice, "The room's one command is /stop. "+hint)
	default:
		if err := h.bench.Board.AddNote(line); err != nil {
			h.bench.Screen.Print(ui.Failure, err.Error())
		} else {
			h.bench.Screen.Print(ui.Notice, "Noted for the next turn.")
		}
	}
	return true
}

func (h handler) Submit(_ context.Context, line string) error {
	h.Steer(line)
	return nil
}

func (handler) Draft(string) {}

func (handler) Complete(input string) []ui.Completion {
	stop := ui.Completion{Word: "/stop", Hint: "Stop after this turn"}
	if input == "" || !strings.HasPrefix(stop.Word, input) {
		return nil
	}
	return []ui.Completion{stop}
}
