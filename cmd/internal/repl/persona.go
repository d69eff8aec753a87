package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/cmd/internal/ui"
)

func personaActions() []string {
	return []string{"list", "show", "load", "add", "copy", "remove", "diff"}
}

func (r *REPL) personaChoices(before []string) []string {
	switch {
	case len(before) == 0:
		return personaActions()
	case len(before) == 1 && before[0] != "list" && before[0] != "add":
		return r.bench.Voice.Library.Names()
	}
	return nil
}

func (r *REPL) needVoice() error {
	if !r.worker.Role.Voice {
		return fmt.Errorf("the role %s speaks in no persona", r.worker.Role.Name)
	}
	return nil
}

func (r *REPL) persona(ctx context.Context, argument string) error {
	if err := r.needVoice(); err != nil {
		return err
	}
	voice := r.bench.Voice
	action, rest := ui.CutWord(argument)
	if action = strings.ToLower(action); rest == "" && action != "" && !slices.Contains(personaActions(), action) {
		action, rest = "load", action
	}
	name, rest := ui.CutWord(rest)
	switch {
	case action == "" || action == "list":
		r.screen.Print(ui.Plain, voice.Overview())
		return nil
	case action == "show":
		return r.showPersona(name)
	case action == "diff":
		return r.diffPersona(cmp.Or(name, voice.Name()))
	case action == "load" && name != "":
		return r.confirm(voice.Load(name), "persona: "+voice.Name())
	case action == "remove" && name != "":
		return r.confirm(voice.Remove(name), "Removed "+name+". Its text is kept in the personas folder, under earlier.")
	case action == "add" && name != "":
		return r.addPersona(ctx, name, rest)
	case action == "copy" && rest != "":
		source, err := voice.Library.Get(name)
		if err != nil {
			return err
		}
		return r.addPersona(ctx, rest, source.Text)
	}
	return errors.New("use /persona list, show [NAME], load NAME, add NAME [TEXT], copy SOURCE NAME, remove NAME or diff [NAME]")
}

func (r *REPL) confirm(err error, done string) error {
	if err == nil {
		r.screen.Print(ui.Notice, done)
	}
	return err
}

func (r *REPL) showPersona(name string) error {
	text := r.bench.Voice.Text()
	if name != "" {
		entry, err := r.bench.Voice.Library.Get(name)
		if err != nil {
			return err
		}
		text = entry.Text
	}
	r.screen.Print(ui.Plain, text)
	return nil
}

func (r *REPL) addPersona(ctx context.Context, name, text string) (err error) {
	if text == "" {
		if text, err = r.screen.Input(ctx, `Describe the voice ("You are ...")`); err != nil {
			return err
		}
	}
	entry, err := r.bench.Voice.Library.Put(name, text)
	return r.confirm(err, fmt.Sprintf("Saved %s. /persona load %s switches to it.", entry.Path, entry.Name))
}

func (r *REPL) diffPersona(name string) error {
	own, upstream, err := r.bench.Voice.Library.Diff(name)
	r.printDiff(own, "You have not changed it.", err)
	r.printDiff(upstream, "The bundled text has not changed since.", err)
	return err
}

func (r *REPL) evolve(_ context.Context, argument string) error {
	voice := r.bench.Voice
	on, err := parseToggle(argument, voice.Evolves())
	if err := errors.Join(r.needVoice(), err); err != nil {
		return err
	}
	return r.confirm(voice.SetEvolve(on), fmt.Sprintf("evolve: %s (persona: %s)", onOrOff(on), voice.Name()))
}
