package personas

import (
	"context"
	"fmt"
	"strings"

	"homecode/tools"
)

// Tools returns the tools with which the model manages its own voice. They
// write only to the user's personas folder, and all but the first ask.
func (v *Voice) Tools() []tools.Tool {
	name := tools.Param{Name: "name", Help: "letters, digits, - and _"}
	text := tools.Param{Name: "text", Help: `the voice in a few lines, starting "You are"`}
	return []tools.Tool{
		{Name: "list_personas", Summary: "List the personas.", Reads: true,
			Plan: func(context.Context, tools.Args) (tools.Action, error) { return tools.Answer(v.Overview()), nil }},
		{Name: "add_persona", Summary: "Save a new persona.", Help: "Switch to it with set_active_persona.", Params: []tools.Param{name, text},
			Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
				return v.planPut(args.Text("name"), args.Text("text"))
			}},
		{Name: "clone_persona", Summary: "Copy a persona under another name.", Params: []tools.Param{{Name: "source"}, name},
			Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
				source, err := v.Library.Get(args.Text("source"))
				if err != nil {
					return tools.Action{}, err
				}
				return v.planPut(args.Text("name"), source.Text)
			}},
		{Name: "set_active_persona", Summary: "Switch to a persona.", Params: []tools.Param{name},
			Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
				entry, err := v.Library.Get(args.Text("name"))
				return v.change(entry.Name, "", "Switched.", func() error { return v.Load(entry.Name) }), err
			}},
		{Name: "set_persona", Summary: "Rewrite your own voice.", Help: "It lasts for this conversation, or for good while evolve is on.", Params: []tools.Param{text},
			Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
				text := args.Text("text")
				_, err := v.Library.check(v.name, text)
				return v.change(v.name, diff(v.name, v.name, v.text, text), "Rewritten.", func() error { return v.Rewrite(text) }), err
			}},
		{Name: "set_evolve", Summary: "Turn the saving of set_persona's rewrites on or off.", Params: []tools.Param{{Name: "enabled", Type: tools.Boolean}},
			Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
				on := args.Bool("enabled")
				return v.change(fmt.Sprintf("evolve = %t", on), "", "Saved.", func() error { return v.SetEvolve(on) }), nil
			}},
	}
}

func (v *Voice) planPut(name, text string) (tools.Action, error) {
	name, err := v.Library.check(name, text)
	if err != nil {
		return tools.Action{}, err
	}
	earlier, _ := v.Library.Get(name) // without one, the diff shows the whole text
	return v.change(name, diff(name, name, earlier.Text, text), "Saved. Switch to it with set_active_persona.", func() error {
		_, err := v.Library.Put(name, text)
		return err
	}), nil
}

// change returns an action whose result also tells the model of any new voice.
func (v *Voice) change(target, preview, done string, apply func() error) tools.Action {
	return tools.Action{Target: target, Diff: preview, Run: func(context.Context) (tools.Outcome, error) {
		if err := apply(); err != nil {
			return tools.Outcome{}, err
		}
		defer v.Told()
		return tools.Outcome{Output: strings.TrimSpace(done + " " + v.News())}, nil
	}}
}

// GuideTool serves a guide by its "# " headings. An empty text means the bundled problem-solving guide.
func GuideTool(guide string) tools.Tool {
	return tools.Tool{
		Name: "guide", Summary: "Read advice on solving problems.", Reads: true,
		Params: []tools.Param{{Name: "section", Optional: true, Help: "a heading; leave it out to list them"}},
		Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
			text := guide
			if text == "" {
				own, _ := bundled.ReadFile("guide.md") // it is embedded
				text = string(own)
			}
			return guideSection(text, strings.TrimSpace(args.Text("section")))
		},
	}
}

func guideSection(guide, wanted string) (tools.Action, error) {
	var headings []string
	sections := map[string]string{}
	for line := range strings.Lines(guide) {
		if marks, heading, _ := strings.Cut(line, " "); marks != "" && strings.Trim(marks, "#") == "" {
			headings = append(headings, strings.TrimSpace(heading))
		} else if headings != nil {
			sections[headings[len(headings)-1]] += line
		}
	}
	contents := "Sections: " + strings.Join(headings, ", ")
	switch heading := tools.Nearest(wanted, headings); {
	case headings == nil:
		return tools.Answer(guide), nil
	case wanted == "":
		return tools.Answer(contents), nil
	case heading != "":
		return tools.Answer(strings.TrimSpace(sections[heading])), nil
	}
	return tools.Action{}, fmt.Errorf("there is no section %q. %s", wanted, contents)
}
