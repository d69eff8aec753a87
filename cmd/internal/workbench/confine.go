package workbench

import (
	"context"

	"homecode/personas"
	"homecode/tools"
)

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
