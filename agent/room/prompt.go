package room

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homecode/agent/check"
	"homecode/tools"
)

const (
	planRequest = "Split the task into a few small todos, and add each with todo_add. Write no code. When all are added, answer briefly."
	planAgain   = "No todo is on the board, so nothing will be built. Call todo_add now, once for each step."

	reviewRequest = "Review the work against the task. For each thing that is missing or broken, call todo_add. If nothing is, answer in one sentence."
	reviewAgain   = "You added no todo. If work is left, call todo_add for each step of it. If none is, answer in one sentence."

	// minFileDiff is the least that is shown of a file's diff, in bytes.
	minFileDiff = 400
)

func section(title, body string) string {
	if body == "" {
		return ""
	}
	return title + "\n" + body
}

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

func notes(plan Plan) string {
	return section("Notes from the user, which count as part of the task:", strings.Join(plan.Notes, "\n"))
}

func taskText(plan Plan) string { return paragraphs(section("The task:", plan.Task), notes(plan)) }

func planTurn(plan Plan) Turn {
	return Turn{Role: Architect, Label: "planning", Text: paragraphs(taskText(plan), section("Planned so far:", list(plan.Todos)), planRequest)}
}

func buildTurn(plan Plan, todo Todo) Turn {
	var earlier string
	switch {
	case todo.tries > 0:
		earlier = "An earlier try failed, and any changes of it are still in the files: " + todo.Report
	case todo.started:
		earlier = "An earlier try was cut short, so part of this may be in the files already."
	}
	return Turn{
		Role: Coder, Todo: todo.ID, Label: fmt.Sprintf("todo %d: %s", todo.ID, todo.Description),
		Task: taskText(plan), Facts: section("Done so far:", list(plan.With(Done))),
		Text: paragraphs(fmt.Sprintf("Your todo is number %d:\n%s", todo.ID, todo.Description), earlier,
			fmt.Sprintf("Make this change with your tools, then call todo_done with id %d.", todo.ID)),
	}
}

// reviewTurn gives the diff and the check's output about limit bytes in all.
func reviewTurn(plan Plan, diff string, checked check.Report, limit int) Turn {
	var stuck string
	if todos := plan.With(Stuck); len(todos) > 0 {
		stuck = "The coder could not do " + numbers(todos) + ", for the reason in brackets, and what was tried is undone. Plan it another way, in smaller steps."
	}
	return Turn{
		Role: Architect, Label: "reviewing", Task: taskText(plan),
		Facts: paragraphs(section("The todos:", list(plan.Todos)),
			section("The changes:", cmp.Or(boundDiff(diff, limit*3/4), "No file has changed.")), describeCheck(checked, limit/4)),
		Text: paragraphs(stuck, reviewRequest),
	}
}

func describeCheck(checked check.Report, limit int) string {
	switch {
	case checked.Command == "":
		return "No check covers these changes."
	case checked.Status == tools.OK:
		return fmt.Sprintf("The check `%s` passes.", checked.Command)
	case checked.Status != tools.Failed:
		return fmt.Sprintf("The check `%s` did not run to its end.", checked.Command)
	case limit == 0:
		return fmt.Sprintf("The check `%s` fails.", checked.Command)
	}
	return fmt.Sprintf("The check `%s` fails:\n%s", checked.Command, tools.Bound(checked.Output, limit))
}

// boundDiff shares the room among the files, so that one long file hides no other.
func boundDiff(diff string, limit int) string {
	if len(diff) <= limit {
		return strings.TrimSpace(diff)
	}
	const fileStart = "\n--- "
	files := strings.Split(diff, fileStart)
	slices.SortStableFunc(files[1:], func(a, b string) int { return len(a) - len(b) })
	for i, file := range files {
		if limit < minFileDiff {
			return strings.Join(files[:i], fileStart) + fmt.Sprintf("\n[%d more files have changed]", len(files)-i)
		}
		if share := max(limit/(len(files)-i), minFileDiff); len(file) > share {
			files[i] = tools.Head(file, share) + "[cut here; read_file shows the rest]"
		}
		limit -= len(files[i])
	}
	return strings.Join(files, fileStart)
}

// changedFiles returns the paths in a diff, from the project's root.
func changedFiles(diff string) []string {
	var paths []string
	for line := range strings.Lines(diff) {
		if strings.HasPrefix(line, "--- a/") || strings.HasPrefix(line, "+++ b/") {
			paths = append(paths, strings.TrimSuffix(line[len("--- a/"):], "\n"))
		}
	}
	return slices.Compact(paths)
}

func numbers(todos []Todo) string {
	ids := make([]string, len(todos))
	for i, todo := range todos {
		ids[i] = fmt.Sprint("todo ", todo.ID)
	}
	return strings.Join(ids, ", ")
}

var (
	listItem = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^ ?(?:#+ |[-*] )?(?:\*\*)?(?:step |todo )?(\d+)[.):](?:\*\*)?\s+(\S.*)`)
	})
	givingUp = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)\b(can ?not|can['’]t|could not|couldn['’]t|unable|impossible|stuck|giv(e|ing) up|gave up|sorry|failed to|still fail\w*|` +
			`not (yet|done|finished|complete\w*|able|possible|work\w*)|(does|did)n['’]t work)\b|\?\s*$`)
	})
)

// listedSteps returns the items of a reply's first list numbered from 1, each
// with the lines indented below it. A list of questions is no plan.
func listedSteps(reply string) []string {
	var steps []string
	inItem, inCode := false, false
	for line := range strings.Lines(reply) {
		line = strings.TrimRight(line, " \t\r\n")
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			inCode = !inCode
		}
		switch item := listItem().FindStringSubmatch(line); {
		case item != nil && !inCode && item[1] == fmt.Sprint(len(steps)+1):
			steps, inItem = append(steps, strings.ReplaceAll(item[2], "**", "")), true
		case item != nil && !inCode && steps != nil:
			return withoutQuestions(steps)
		case inItem && (inCode || strings.HasPrefix(line, "```") || strings.HasPrefix(line, " ") || strings.HasPrefix(line, "- ")):
			steps[len(steps)-1] += "\n" + line
		case line != "":
			inItem = false
		}
	}
	return withoutQuestions(steps)
}

func withoutQuestions(steps []string) []string {
	if slices.ContainsFunc(steps, func(step string) bool { return strings.HasSuffix(step, "?") }) {
		return nil
	}
	return steps
}
