package room

import (
	"cmp"
	"fmt"
	"strings"

	"homecode/tools"
	"homecode/tools/memory"
	"homecode/tools/memory/entries"
)

// maxReport bounds, in bytes, a todo's note, since every later turn reads it.
const maxReport = 400

// Tools returns todo_read, todo_add and todo_done. They touch only the board,
// so they run unasked. In a room, where a turn is one todo, todo_done ends it.
func (b *Board) Tools(inRoom bool) []tools.Tool {
	return []tools.Tool{
		{Name: "todo_read", Summary: "Show the task and its todos.", Reads: true, Plan: memory.Unasked(b.readTool)},
		{Name: "todo_add", Summary: "Add one todo for the coder.", Help: "Todos are numbered from 1, and done in that order.",
			Params: []tools.Param{{Name: "description", Help: "one small change: its files, what to do, and how to tell that it works"}},
			Plan:   memory.Unasked(b.addTool)},
		{Name: "todo_done", Summary: "Mark a todo as done.", Help: "Call it last, once the change is made and tested.", Ends: inRoom,
			Params: []tools.Param{
				{Name: "id", Type: tools.Integer, Help: "the todo's number"},
				{Name: "note", Optional: true, Help: "what the next todos need to know"},
			},
			Plan: memory.Unasked(b.doneTool)},
	}
}

func (b *Board) readTool(tools.Args) (string, error) {
	plan, err := b.Read()
	return paragraphs(section("The task:", plan.Task), cmp.Or(list(plan.Todos), "There are no todos.")), err
}

func (b *Board) addTool(args tools.Args) (string, error) {
	id, added, err := b.add(args.Text("description"))
	if !added {
		return fmt.Sprintf("That is todo %d already. If the plan is complete, answer briefly.", id), err
	}
	return fmt.Sprintf("Added todo %d.", id), err
}

func (b *Board) doneTool(args tools.Args) (string, error) {
	id := args.Int("id")
	if b.assigned != 0 && id != b.assigned {
		return "", fmt.Errorf("yours is todo %d. When that is done, call todo_done with id %[1]d", b.assigned)
	}
	plan, err := b.Read()
	if err != nil {
		return "", err
	}
	if _, found := plan.todo(id); !found {
		return "", fmt.Errorf("there is no todo %d. The open ones:\n%s", id, cmp.Or(list(plan.With(Open)), "none"))
	}
	return fmt.Sprintf("Todo %d is done.", id), b.close(id, Done, args.Text("note"))
}

func (b *Board) close(id int, status Status, report string) error {
	return b.set(id, func(todo *Todo) { todo.Status, todo.Report, todo.tries = status, brief(report), 0 })
}

func brief(text string) string { return tools.Head(entries.OneLine(text), maxReport) }

// list writes todos for a model.
func list(todos []Todo) string {
	words := map[Status]string{Open: "open", Done: "done", Stuck: "stuck", Dropped: "dropped"}
	lines := make([]string, len(todos))
	for i, todo := range todos {
		lines[i] = fmt.Sprintf("%d. [%s] %s", todo.ID, words[todo.Status], todo.Description)
		if todo.Report != "" {
			lines[i] += " (" + todo.Report + ")"
		}
	}
	return strings.Join(lines, "\n")
}
