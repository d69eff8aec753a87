package tools

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"homecode/llama/chat"
)

// Dispatcher is the declared tool through which the model runs the others.
const Dispatcher = "tool"

// Box holds the tools granted to one agent. A tool that is not in it appears
// in neither prompt nor help, and cannot be called.
type Box struct {
	tools   []Tool
	schemas []chat.Tool
}

// NewBox grants two lists of tools, and help. The declared ones go into the
// prompt whole; of the rest it holds only the names, behind the Dispatcher.
func NewBox(declared, others []Tool) *Box {
	box := &Box{}
	help := Tool{
		Name: "help", Summary: "Show how to use a tool, or list them all.", Reads: true,
		Params: []Param{{Name: "name", Optional: true, Help: "the tool"}},
		Plan:   box.planHelp,
	}
	box.tools = slices.Concat(declared, []Tool{help}, others)
	for _, tool := range declared {
		box.schemas = append(box.schemas, tool.Schema())
	}
	if len(others) > 0 {
		box.schemas = append(box.schemas, Tool{
			Name:    Dispatcher,
			Summary: "Run one of: " + strings.Join(box.Names()[len(declared):], ", "),
			Params:  []Param{{Name: "name"}, {Name: "arguments", Type: Object, Optional: true}},
		}.Schema())
	}
	return box
}

// Schemas returns the tools as the prompt declares them.
func (b *Box) Schemas() []chat.Tool { return b.schemas }

// Declares reports whether the prompt declares a tool of that name.
func (b *Box) Declares(name string) bool {
	return slices.ContainsFunc(b.schemas, func(schema chat.Tool) bool { return schema.Name == name })
}

// Tools returns the granted tools, the declared ones first.
func (b *Box) Tools() []Tool { return b.tools }

// Names returns the names of Tools.
func (b *Box) Names() []string {
	names := make([]string, len(b.tools))
	for i, tool := range b.tools {
		names[i] = tool.Name
	}
	return names
}

// Lookup finds a granted tool by its exact name. A group's own name gives a
// tool that lists the members; so does a member that the group lacks, failing.
func (b *Box) Lookup(ctx context.Context, name string) (Tool, bool) {
	groupName, _, isMember := strings.Cut(name, ".")
	i := slices.IndexFunc(b.tools, func(tool Tool) bool { return tool.Name == groupName })
	if i < 0 || b.tools[i].Members == nil {
		if i < 0 || isMember {
			return Tool{}, false
		}
		return b.tools[i], true
	}
	members, err := b.tools[i].Members(ctx)
	if j := slices.IndexFunc(members, func(member Tool) bool { return member.Name == name }); j >= 0 {
		return members[j], true
	}
	if err == nil && isMember {
		err = fmt.Errorf("there is no %s. %s has:\n%s", name, groupName, overview(members))
	}
	list := func(context.Context, Args) (Action, error) { return Answer(overview(members)), err }
	return Tool{Name: name, Summary: overview(members), Reads: true, Plan: list}, true
}

func (b *Box) planHelp(ctx context.Context, args Args) (Action, error) {
	name := args.Text("name")
	if name == "" || name == Dispatcher {
		return Answer(overview(b.tools)), nil
	}
	if tool, ok := b.Lookup(ctx, name); ok {
		return Answer(tool.Usage()), nil
	}
	return Action{}, fmt.Errorf("there is no tool %q. The tools: %s", name, strings.Join(b.Names(), ", "))
}

func overview(tools []Tool) string {
	lines := make([]string, len(tools))
	for i, tool := range tools {
		lines[i] = tool.Signature() + ": " + tool.Summary
	}
	return strings.Join(lines, "\n")
}
