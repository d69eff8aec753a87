package workbench

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"homecode/agent"
	"homecode/personas"
	"homecode/tools"
	"homecode/tools/memory"
)

// maxRecalled is how many of a role's files, and of its memories, open a conversation.
const maxRecalled = 10

// adjusted returns a tool whose actions pass through adjust on their way to the gate.
func adjusted(tool tools.Tool, adjust func(*tools.Action)) tools.Tool {
	plan := tool.Plan
	tool.Plan = func(ctx context.Context, args tools.Args) (tools.Action, error) {
		action, err := plan(ctx, args)
		if err == nil {
			adjust(&action)
		}
		return action, err
	}
	return tool
}

// confine forbids a command that nothing could hold to the role's folders.
func (k *Worker) confine(action *tools.Action) {
	switch {
	case action.Need == tools.Nothing || action.Need == tools.Never:
	case k.Role.Reads == personas.Own: // the sandbox lets programs read most of the disk
		action.Need, action.Warning = tools.Never, "this role may run only commands that plainly just read its own folder."
	case k.Role.Writes != personas.Project && action.Anywhere:
		if _, unconfined := k.shell.Confinement(); unconfined != nil {
			action.Need, action.Warning = tools.Never, "without a sandbox, this role may run only commands that change nothing."
		}
	}
}

// trustNotes lets a role that reads only its own folder change it unasked. The file tools take that folder for the project.
func (k *Worker) trustNotes(action *tools.Action) {
	if k.Role.Reads == personas.Own && action.Need == tools.Approval {
		action.Need = tools.Nothing
	}
}

// belongings tells a role what it kept from earlier runs, which a small model would not think to look for.
func (k *Worker) belongings() string {
	var text string
	own := k.bench.RoleDir(k.Role.Name)
	if k.workspace.Writable == own && k.has("read_file") {
		files, _ := os.ReadDir(own) // no folder, no files
		var names []string
		for _, file := range files {
			if name := file.Name(); name != "memories.md" && name != "state.md" && len(names) < 3*maxRecalled {
				names = append(names, name)
			}
		}
		if names != nil {
			text += fmt.Sprintf("\nYour own folder, %s, holds: %s", own, strings.Join(names, ", "))
		}
	}
	if k.has("find_memories") {
		recent, _ := memory.Open(own).List(memory.Recent, maxRecalled, nil) // the memory tools report a faulty file
		for i, remembered := range recent {
			if i == 0 {
				text += "\nYour latest memories:"
			}
			text += "\n" + tools.Head(remembered.String(), 400)
		}
	}
	return text
}

func (k *Worker) has(tool string) bool { return slices.Contains(k.Tools.Names(), tool) }

// pointing tells the user, once, where a role's files went, since that is outside the project.
func (k *Worker) pointing(emit func(agent.Event)) func(agent.Event) {
	told := false
	return func(event agent.Event) {
		emit(event)
		if result, ok := event.(agent.ToolResult); ok && result.Diff != "" && !told {
			told = true
			emit(agent.Notice{Text: fmt.Sprintf("The %s's files are in %s", k.Role.Name, k.workspace.Writable)})
		}
	}
}
