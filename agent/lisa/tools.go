package lisa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"homecode/personas"
	"homecode/tools"
	"homecode/tools/memory"
)

// toolbox declares the few tools that she needs most, and keeps the rest behind their names.
func (l *Lisa) toolbox() *tools.Box {
	var declared, others []tools.Tool
	for _, lookup := range l.options.Lookups {
		declared = append(declared, brief(lookup))
	}
	for _, tool := range l.memories.Tools() {
		switch tool.Name {
		case "find_memories":
			declared = append(declared, tool)
		case "add_memory":
			declared = append(declared, l.inHerWords(tool))
		default:
			others = append(others, tool)
		}
	}
	text := []tools.Param{{Name: "question"}}
	declared = append(declared, tools.Tool{Name: "add_goal", Summary: "Keep a question to think about later.", Params: text, Plan: memory.Unasked(l.addGoalTool)})
	return tools.NewBox(declared, append(others,
		tools.Tool{Name: "list_goals", Summary: "List the questions on your mind.", Plan: memory.Unasked(func(tools.Args) (string, error) {
			goals, err := l.openGoals()
			return cmp.Or(list("On your mind:", texts(goals)), "Nothing is on your mind."), err
		})},
		tools.Tool{Name: "close_goal", Summary: "Let a question go.", Params: text, Plan: memory.Unasked(l.closeGoalTool)},
		tools.Tool{Name: "recent_dreams", Summary: "Recall your last dreams.", Plan: memory.Unasked(func(tools.Args) (string, error) {
			dreams, err := l.lastDreams(dreamSources)
			return cmp.Or(list("You dreamed:", stories(dreams)), "You remember no dreams."), err
		})},
		tools.Tool{Name: "about_person", Summary: "Recall what you know of someone.", Params: []tools.Param{{Name: "name", Optional: true}},
			Plan: memory.Unasked(func(args tools.Args) (string, error) {
				known, err := l.about(cmp.Or(args.Text("name"), l.speaker()))
				return cmp.Or(known, "You know nothing of them yet."), err
			})},
		personas.GuideTool(guide),
	))
}

func (l *Lisa) isLookup(name string) bool {
	return slices.ContainsFunc(l.options.Lookups, func(tool tools.Tool) bool { return tool.Name == name })
}

// brief keeps a look-up's result short, since she needs the gist and her prompts should stay quick to read.
func brief(tool tools.Tool) tools.Tool {
	plan := tool.Plan
	tool.Plan = func(ctx context.Context, args tools.Args) (tools.Action, error) {
		action, err := plan(ctx, args)
		run := action.Run
		action.Run = func(ctx context.Context) (tools.Outcome, error) {
			outcome, err := run(tools.WithLimit(ctx, lookupBytes))
			outcome.Output = tools.Bound(outcome.Output, lookupBytes)
			return outcome, err
		}
		return action, err
	}
	return tool
}

// inHerWords keeps what add_memory stores to the size of a conclusion, and tags one that follows a look-up.
func (l *Lisa) inHerWords(tool tools.Tool) tools.Tool {
	plan := tool.Plan
	tool.Plan = func(ctx context.Context, args tools.Args) (tools.Action, error) {
		if clip(args.Text("text"), memoryWords) != strings.Join(strings.Fields(args.Text("text")), " ") {
			return tools.Action{}, errors.New("that is too long. Store only your own conclusion, in a sentence or two")
		}
		if l.outing.lookedUp != "" {
			l.outing.lookedUp, args = "", maps.Clone(args)
			args["tag"] = memory.Reading
		}
		return plan(ctx, args)
	}
	return tool
}

func (l *Lisa) addGoalTool(args tools.Args) (string, error) {
	if overlap(args.Text("question"), l.outing.goal) >= repeatPercent { // a small model puts off the very goal in hand
		return "", errors.New("later is now: give your own answer to it, in words")
	}
	err := l.adopt(args.Text("question"), l.outing.origin)
	if why, ok := errors.AsType[refusal](err); ok {
		return "", fmt.Errorf("not kept, since %w. Go on without it", why)
	}
	return "You will think about it later.", err
}

func (l *Lisa) closeGoalTool(args tools.Args) (string, error) {
	goals, err := l.openGoals()
	if err != nil {
		return "", err
	}
	text := nearest(goals, args.Text("question"))
	if overlap(text, args.Text("question")) < repeatPercent {
		return "", errors.New(paragraphs("that question is not on your mind", list("These are:", texts(goals))))
	}
	return "Closed: " + text, l.goals.edit(text, func(goal *question) { goal.close("let go") })
}
