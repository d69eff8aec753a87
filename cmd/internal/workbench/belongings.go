package workbench

import (
	"fmt"
	"os"
	"strings"

	"homecode/agent"
	"homecode/tools"
	"homecode/tools/memory"
)

// maxRecalled is how many of a role's files, and of its memories, open a conversation.
const maxRecalled = 10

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
