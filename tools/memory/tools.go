package memory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"homecode/tools"
)

const (
	foundByTool  = 5
	listedByTool = 8
)

// Tools returns find_memories, list_memories and add_memory. They touch only the store, so they run unasked.
func (s *Store) Tools() []tools.Tool {
	return []tools.Tool{
		{Name: "find_memories", Summary: "Search your memories.",
			Params: []tools.Param{{Name: "query", Help: "a few words"}},
			Plan: Unasked(func(args tools.Args) (string, error) {
				found, err := s.Recall(args.Text("query"), foundByTool, nil)
				return cmp.Or(lines(found), "No memory has those words."), err
			})},
		{Name: "list_memories", Summary: "List some of your memories.", Reads: true,
			Params: []tools.Param{{Name: "order", Optional: true, Help: "recent (the default), oldest or random"}},
			Plan: Unasked(func(args tools.Args) (string, error) {
				order := cmp.Or(Order(strings.ToLower(strings.TrimSpace(args.Text("order")))), Recent)
				if !slices.Contains([]Order{Recent, Oldest, Random}, order) {
					return "", fmt.Errorf("there is no order %q. Use recent, oldest or random", order)
				}
				listed, err := s.List(order, listedByTool, nil)
				return cmp.Or(lines(listed), "You have no memories yet."), err
			})},
		{Name: "add_memory", Summary: "Remember something for good.",
			Params: []tools.Param{{Name: "text", Help: "a sentence or two, in your own words"}, {Name: "tag", Optional: true, Help: "one word"}},
			Plan: Unasked(func(args tools.Args) (string, error) {
				tag := cleanTag(args.Text("tag"))
				if tag == Past || tag == Diary { // these could never be merged away
					tag = Note
				}
				added, err := s.Add(args.Text("text"), tag)
				return fmt.Sprintf("Remembered as [%d].", added.ID), err
			})},
	}
}

// Unasked makes a tool's Plan of work that touches only the agent's own mind, and so needs no approval.
func Unasked(work func(args tools.Args) (string, error)) func(context.Context, tools.Args) (tools.Action, error) {
	return func(_ context.Context, args tools.Args) (tools.Action, error) {
		return tools.Action{Need: tools.Nothing, Run: func(context.Context) (tools.Outcome, error) {
			output, err := work(args)
			if err != nil {
				return tools.Outcome{}, err
			}
			return tools.Outcome{Output: output}, nil
		}}, nil
	}
}

func lines(memories []Memory) string {
	texts := make([]string, len(memories))
	for i, m := range memories {
		texts[i] = m.String()
	}
	return strings.Join(texts, "\n")
}
