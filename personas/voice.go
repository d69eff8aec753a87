package personas

import (
	"errors"
	"strings"
)

const (
	// Default is the persona that speaks until the user picks another.
	Default = "default"
	// evolvedName is where a bundled persona's text goes when it starts to evolve.
	evolvedName = "evolved"
	voiceRules  = "Your voice, for replies only, never for code or files (first person; no stage directions or romance):\n"
	switchNote  = "From now on your voice is this instead:\n"
)

// Voice is the persona that speaks in a conversation.
type Voice struct {
	Library Library
	// Save stores a setting for later launches: "persona" or "evolve".
	Save func(key string, value any) error

	name, text string
	evolves    bool
	// started is the text in the system prompt, and told the latest that the model has seen.
	started, told string
}

// Start begins a conversation in a persona's stored text. It saves nothing.
func (v *Voice) Start(name string, evolve bool) error {
	entry, err := v.Library.Get(name)
	if err != nil {
		return err
	}
	v.name, v.text, v.evolves = entry.Name, entry.Text, evolve && entry.Path != ""
	v.started, v.told = v.text, v.text
	return nil
}

// Name returns the active persona's name.
func (v *Voice) Name() string { return v.name }

// Text returns the live text, which a rewrite may have changed.
func (v *Voice) Text() string { return v.text }

// Evolves reports whether a rewrite is saved.
func (v *Voice) Evolves() bool { return v.evolves }

// Prompt returns the persona's part of the system prompt. A switch does not
// change it, since that would make the server read the whole conversation again.
func (v *Voice) Prompt() string { return voiceRules + strings.TrimSpace(v.started) }

// News returns what the model has yet to hear of its voice, or "".
func (v *Voice) News() string { return v.since(v.told) }

// Reminder returns what the system prompt does not say of the voice, or "".
func (v *Voice) Reminder() string { return v.since(v.started) }

func (v *Voice) since(text string) string {
	if v.text == text {
		return ""
	}
	return switchNote + v.text
}

// Told notes that the model has had the News.
func (v *Voice) Told() { v.told = v.text }

// Resumed notes that the conversation may have left the model in any voice.
// spoken is the text of its messages.
func (v *Voice) Resumed(spoken []string) {
	for _, message := range spoken {
		if _, after, switched := strings.Cut(message, switchNote); switched {
			if v.told = ""; strings.HasPrefix(after, v.text) {
				v.told = v.text
			}
		}
	}
}

// Load switches to a persona, now and at later launches. A bundled one turns evolving off.
func (v *Voice) Load(name string) error {
	entry, err := v.Library.Get(name)
	if err != nil {
		return err
	}
	return v.activate(entry, v.evolves && entry.Path != "")
}

func (v *Voice) activate(entry Entry, evolve bool) error {
	v.name, v.text, v.evolves = entry.Name, entry.Text, evolve
	return errors.Join(v.Save("persona", v.name), v.Save("evolve", evolve))
}

// SetEvolve turns evolving on, which stores the live text and makes it active, or off.
func (v *Voice) SetEvolve(on bool) error {
	if !on {
		v.evolves = false
		return v.Save("evolve", false)
	}
	entry, err := v.Library.Get(v.name)
	if err != nil {
		return err
	}
	if entry.Path == "" {
		entry, err = v.Library.Put(evolvedName, v.text)
	} else if v.text != entry.Text {
		entry, err = v.Library.Put(v.name, v.text)
	}
	if err != nil {
		return err
	}
	return v.activate(entry, true)
}

// Rewrite replaces the live text, and the persona's file while it evolves.
func (v *Voice) Rewrite(text string) error {
	_, err := v.Library.check(v.name, text)
	if err == nil && v.evolves {
		_, err = v.Library.Put(v.name, text)
	}
	if err == nil {
		v.text = strings.TrimSpace(text)
	}
	return err
}

// Remove deletes one of the user's personas. If it was speaking, its bundled namesake or the default takes over.
func (v *Voice) Remove(name string) error {
	entry, err := v.Library.Get(name)
	if err == nil {
		err = v.Library.Remove(name)
	}
	switch {
	case err != nil || entry.Name != v.name:
		return err
	case entry.Shadows:
		return v.Load(entry.Name)
	}
	return v.Load(Default)
}

// Overview lists the personas, one a line.
func (v *Voice) Overview() string {
	var lines []string
	for _, name := range v.Library.Names() {
		entry, err := v.Library.Get(name)
		var notes []string
		for _, note := range []struct {
			holds bool
			text  string
		}{{name == v.name, "active"}, {name == v.name && v.evolves, "evolving"}, {entry.Path != "", "yours"}, {entry.Shadows, "shadows the bundled one"}, {err != nil, "unreadable"}} {
			if note.holds {
				notes = append(notes, note.text)
			}
		}
		if notes != nil {
			name += " (" + strings.Join(notes, ", ") + ")"
		}
		lines = append(lines, name)
	}
	return strings.Join(lines, "\n")
}
