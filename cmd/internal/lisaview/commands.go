package lisaview

import (
	"fmt"
	"strings"

	"homecode/cmd/internal/ui"
)

type command struct {
	name, alias string
	// argument names what must follow, if anything.
	argument, hint string
	run            func(argument string) error
}

func (v *View) commands() []command {
	return []command{
		{"/mind", "", "", "her state and goals", v.report(v.lisa.Mind)},
		{"/memory", "", "", "her newest memories", v.report(v.lisa.Memories)},
		{"/dreams", "", "", "her last dreams", v.report(v.lisa.Dreams)},
		{"/asks", "", "", "the questions that she holds for you", v.report(v.lisa.Asks)},
		{"/people", "", "", "what she knows of whom", v.report(v.lisa.People)},
		{"/iam", "", "NAME", "tell her who you are", func(name string) error {
			return v.confirm(v.lisa.Introduce(name), "She knows you as "+name+".")
		}},
		{"/goal", "/injectgoal", "TEXT", "give her a question to think about next", v.addGoal},
		{"/mem", "/injectmem", "TEXT [#tag]", "give her a memory", func(text string) error {
			number, err := v.lisa.AddMemory(text)
			return v.confirm(err, fmt.Sprintf("She remembers it as [%d].", number))
		}},
		{"/ask", "/injectask", "TEXT", "give her a question to ask you", func(text string) error {
			return v.confirm(v.lisa.AddAsk(text), "She will ask when the subject comes up.")
		}},
		{"/stayAwake", "", "", "suspend her goals and her sleep", func(string) error {
			return v.confirm(v.lisa.StayAwake(), "She stays awake, and leaves her goals alone, until /goSleep.")
		}},
		{"/goSleep", "", "", "send her to bed", func(string) error {
			v.lisa.GoSleep()
			return v.confirm(nil, "She goes to bed.")
		}},
		{"/help", "", "", "list the commands", v.report(v.help)},
		{"/quit", "/exit", "", "leave", func(string) error {
			v.quit = true
			return ui.ErrExit
		}},
	}
}

func (v *View) command(name, argument string) error {
	for _, c := range v.commands() {
		switch {
		case !strings.EqualFold(name, c.name) && !strings.EqualFold(name, c.alias):
		case (argument == "") != (c.argument == ""):
			return fmt.Errorf("usage: %s", c.usage())
		default:
			return c.run(argument)
		}
	}
	return fmt.Errorf("there is no command %s: /help lists them", name)
}

func (c command) usage() string { return strings.TrimSpace(c.name + " " + c.argument) }

func (v *View) help() (string, error) {
	var lines []string
	for _, c := range v.commands() {
		lines = append(lines, fmt.Sprintf("%-18s %s", c.usage(), c.hint))
	}
	return strings.Join(lines, "\n"), nil
}

func (v *View) report(describe func() (string, error)) func(string) error {
	return func(string) error {
		text, err := describe()
		if err == nil {
			v.screen.Print(ui.Plain, text)
		}
		return err
	}
}

func (v *View) confirm(err error, text string) error {
	if err == nil {
		v.screen.Print(ui.Notice, text)
	}
	return err
}

func (v *View) addGoal(text string) error {
	warning, err := v.lisa.AddGoal(text)
	if err != nil {
		return fmt.Errorf("add the goal: %w", err)
	}
	if warning != "" {
		v.screen.Print(ui.Warning, warning)
	}
	return v.confirm(nil, "She will think about it next.")
}
