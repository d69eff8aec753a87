package repl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"homecode/cmd/internal/ui"
	"homecode/tools"
)

// command is one /command.
type command struct {
	// names holds its name, then its aliases.
	names           []string
	arguments, help string
	run             func(ctx context.Context, argument string) error
	// choices returns what may follow the words that are already there.
	choices func(before []string) []string
}

func fixed(words ...string) func([]string) []string {
	return func(before []string) []string {
		if len(before) > 0 {
			return nil
		}
		return words
	}
}

func (r *REPL) commands() []command {
	onOff := fixed("on", "off")
	named := strings.Fields
	var own []command
	for _, c := range r.worker.Commands() {
		own = append(own, command{named(c.Name), c.Arguments, c.Help, c.Run, fixed(c.Choices...)})
	}
	return append(own, []command{
		{named("help"), "", "List the commands and keys", r.help, nil},
		{named("tools"), "", "List the model's tools", r.listTools, nil},
		{named("new clear"), "", "Start a new conversation; this one is kept", r.startNew, nil},
		{named("resume"), "[ID]", "Go back to an earlier conversation", r.Resume, nil},
		{named("compact"), "", "Shorten the conversation now", r.compact, nil},
		{named("undo"), "", "Take back the last turn's changes", r.undo, nil},
		{named("redo"), "", "Put back what /undo took", r.redo, nil},
		{named("diff"), "", "Show all that this conversation changed", r.diff, nil},
		{named("model"), "[REF]", "Switch the model", r.switchModel, func(before []string) []string { return fixed(r.server.ModelNames()...)(before) }},
		{named("think"), "[off|low|high]", "Set how long the model may think in a step", r.think, fixed("off", "low", "high")},
		{named("max-tokens"), "[auto|N]", "Cap the length of a reply", r.setMaxTokens, fixed("auto")},
		{named("check"), "[COMMAND|auto|off]", "Set the command that checks the model's changes", r.setCheck, fixed("auto", "off")},
		{named("thoughts"), "[on|off]", "Show the model's reasoning", r.toggle("thoughts", &r.bench.Config.Thoughts), onOff},
		{named("timings"), "[on|off]", "Show each request's speed", r.toggle("timings", &r.bench.Config.Timings), onOff},
		{named("autocompact"), "[on|off]", "Compact before the context fills", r.toggle("autocompact", &r.bench.Config.AutoCompact), onOff},
		{named("permissions"), "[revoke N|all]", "List and revoke this project's grants", r.permissions, fixed("revoke")},
		{named("init"), "", "Draft an AGENT.md for this project", r.initProject, nil},
		{named("personalities persona"), "[ACTION]", "Personas: list, show, load, add, copy, remove, diff", r.persona, r.personaChoices},
		{named("persona-evolve"), "[on|off]", "Let the persona's rewrites of itself last", r.evolve, onOff},
		{named("exit quit"), "", "Leave", func(context.Context, string) error { return ui.ErrExit }, nil},
	}...)
}

func (r *REPL) find(name string) (command, bool) {
	commands := r.commands()
	if i := slices.IndexFunc(commands, func(c command) bool { return slices.Contains(c.names, name) }); i >= 0 {
		return commands[i], true
	}
	return command{}, false
}

func (r *REPL) runCommand(ctx context.Context, name, argument string) error {
	found, known := r.find(name)
	if known && found.arguments == "" && argument != "" {
		return fmt.Errorf("/%s takes nothing after it", name)
	}
	if known {
		return found.run(ctx, argument)
	}
	var names []string
	for _, c := range r.commands() {
		names = append(names, c.names...)
	}
	if nearest := tools.Nearest(name, names); nearest != "" {
		return fmt.Errorf("unknown command /%s; did you mean /%s?", name, nearest)
	}
	return fmt.Errorf("unknown command /%s; /help lists them", name)
}

func (r *REPL) completeCommand(input, word string) []ui.Completion {
	name, _, isCommand := ui.SplitCommand(input)
	if !isCommand {
		return nil
	}
	var completions []ui.Completion
	if word == input {
		for _, c := range r.commands() {
			if i := slices.IndexFunc(c.names, func(known string) bool { return strings.HasPrefix(known, name) }); i >= 0 {
				completions = append(completions, ui.Completion{Word: "/" + c.names[i], Hint: c.help})
			}
		}
	} else if found, known := r.find(name); known && found.choices != nil {
		for _, choice := range found.choices(strings.Fields(strings.TrimSuffix(input, word))[1:]) {
			if strings.HasPrefix(choice, word) {
				completions = append(completions, ui.Completion{Word: choice})
			}
		}
	}
	return completions
}

const keys = `
- ` + "`!command`" + ` runs a command yourself; ` + "`@path`" + ` attaches a file
- **Tab** completes; **Up** and **Ctrl+R** search what you typed before
- **Alt+Enter** or **Ctrl+J** starts a new line
- **Enter** while the model works steers its next step
- **Esc** or **Ctrl+C** cancels; **Ctrl+D** leaves`

func (r *REPL) help(context.Context, string) error {
	var text strings.Builder
	for _, c := range r.commands() {
		usage := "/" + strings.Join(c.names, ", /") + " " + c.arguments
		fmt.Fprintf(&text, "- `%s` %s\n", strings.TrimSpace(usage), c.help)
	}
	r.screen.Print(ui.Markdown, text.String()+"\nKeys:\n"+keys)
	return nil
}

func (r *REPL) listTools(context.Context, string) error {
	var text strings.Builder
	for _, tool := range r.worker.Tools.Tools() {
		fmt.Fprintf(&text, "- `%s` %s\n", tool.Signature(), tool.Summary)
	}
	r.screen.Print(ui.Markdown, text.String())
	return nil
}
