// Package emotion is a character whose feelings are state that the program
// keeps. They go into each message, so the prompt and its tool never change.
package emotion

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"homecode/tools"
	"homecode/tools/memory"
	"homecode/tools/memory/entries"
)

// SpeakTool is the tool that makes a role a character.
const SpeakTool = "speak_turn"

const (
	decay       = 0.85
	turnsKept   = 5
	fileVersion = 1
	// maxKept bounds, in bytes, each text that later messages carry.
	maxKept = 1000
)

// Names returns the feelings, in the order of State.Feelings.
func Names() []string { return []string{"joy", "fear", "anger", "sadness", "curiosity"} }

// State is how a character is.
type State struct {
	// Feelings run from 0 to 1.
	Feelings    [5]float64
	Scene, Goal string
}

// Character is a state and the last few turns, in a file that people may edit.
type Character struct {
	// Path is the memory file.
	Path string

	file *entries.File
	// spoken holds this turn's calls.
	spoken []tools.Args
}

// Open returns the character that lives in a folder, without touching it.
func Open(dir string) *Character {
	path := filepath.Join(dir, "memory.md")
	return &Character{Path: path, file: entries.Open(path, "Feelings and the last five turns")}
}

// State returns how the character is now.
func (c *Character) State() (State, error) {
	document, err := c.file.Read()
	if err != nil {
		return State{}, err
	}
	return c.parse(document)
}

func (c *Character) parse(document *entries.Document) (state State, err error) {
	if document.Top.Int("version") > fileVersion {
		return state, fmt.Errorf("%s needs a newer homecode", c.Path)
	}
	state = State{Feelings: [5]float64{0.3, 0, 0, 0, 0.5}, Scene: document.Top.Field("scene"), Goal: document.Top.Field("goal")}
	for i, name := range Names() {
		if text := document.Top.Field(name); text != "" {
			if state.Feelings[i], err = parseLevel(text); err != nil {
				return state, fmt.Errorf("%s: %s: %w", c.Path, name, err)
			}
		}
	}
	return state, nil
}

func parseLevel(text string) (float64, error) {
	level, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || math.IsNaN(level) || level < 0 || level > 1 {
		return 0, fmt.Errorf("%q is not a number from 0 to 1", text)
	}
	return level, nil
}

func (s *State) fade() {
	for i := range s.Feelings {
		s.Feelings[i] *= decay
	}
}

// Change alters the state, and saves it.
func (c *Character) Change(change func(*State)) error {
	return c.update(func(state *State, _ *entries.Document) { change(state) })
}

func (c *Character) update(change func(*State, *entries.Document)) error {
	return c.file.Update(func(document *entries.Document) error {
		state, err := c.parse(document)
		if err != nil {
			return err
		}
		change(&state, document)
		document.Top.SetInt("version", fileVersion)
		for i, name := range Names() {
			document.Top.Set(name, strconv.FormatFloat(state.Feelings[i], 'f', 4, 64))
		}
		document.Top.Set("scene", tools.Head(state.Scene, maxKept))
		document.Top.Set("goal", tools.Head(state.Goal, maxKept))
		return nil
	})
}

// Feel sets one feeling to a level that the user typed.
func (c *Character) Feel(name, value string) error {
	i := slices.Index(Names(), strings.ToLower(name))
	if i < 0 {
		return fmt.Errorf("there is no feeling %q; there are %s", name, strings.Join(Names(), ", "))
	}
	level, err := parseLevel(value)
	if err != nil {
		return err
	}
	return c.Change(func(state *State) { state.Feelings[i] = level })
}

// Briefing returns what the next message tells the model: the turns that it
// remembers, and its state with this turn's decay. It changes nothing.
func (c *Character) Briefing() (string, error) {
	document, err := c.file.Read()
	if err != nil {
		return "", err
	}
	state, err := c.parse(document)
	state.fade()
	var text strings.Builder
	for _, turn := range document.Entries[max(len(document.Entries)-turnsKept, 0):] {
		fmt.Fprintf(&text, "They said: %s\nYou said: %s\n", turn.Field("heard"), turn.Field("said"))
		if thought := turn.Field("thought"); thought != "" {
			fmt.Fprintf(&text, "You thought: %s\n", thought)
		}
	}
	levels := Names()
	for i, level := range state.Feelings {
		levels[i] += fmt.Sprintf(" %.2f", level)
	}
	fmt.Fprintf(&text, "\nYour scene: %s\nYour goal: %s\nYou feel: %s\nThey say now:",
		cmp.Or(state.Scene, "none yet"), cmp.Or(state.Goal, "none yet"), strings.Join(levels, ", "))
	return strings.TrimSpace(text.String()), err
}

// Tool returns speak_turn.
func (c *Character) Tool() tools.Tool {
	return tools.Tool{
		Name: SpeakTool, Summary: `Say your reply. emotions holds the new values, as in {"joy":0.7}.`, Ends: true,
		Params: []tools.Param{
			{Name: "text", Help: "what you say aloud"},
			{Name: "emotions", Type: tools.Object, Optional: true, Help: "any of " + strings.Join(Names(), ", ") + ", each from 0 to 1"},
			{Name: "scene", Optional: true, Help: "where you are, if that has changed"},
			{Name: "thought", Optional: true, Help: "what you think but do not say"},
			{Name: "goal", Optional: true, Help: "what you want, if that has changed"},
		},
		Plan: memory.Unasked(func(args tools.Args) (string, error) {
			if strings.TrimSpace(args.Text("text")) == "" {
				return "", errors.New("text is empty; say something")
			}
			c.spoken = append(c.spoken, args)
			return "Said.", nil
		}),
	}
}

// EndTurn lets the feelings decay, applies what speak_turn reported, and
// remembers the exchange. answer stands in if the model spoke without the
// tool. A turn in which it said nothing leaves no trace.
func (c *Character) EndTurn(heard, answer string) error {
	spoken := c.spoken
	if c.spoken = nil; spoken == nil {
		if answer == "" {
			return nil
		}
		spoken = []tools.Args{{"text": answer}}
	}
	return c.update(func(state *State, document *entries.Document) {
		state.fade()
		var said, thought string
		for _, args := range spoken {
			state.apply(args)
			said, thought = said+" "+args.Text("text"), thought+" "+args.Text("thought")
		}
		turn := entries.New(time.Now().Format(entries.TimeLayout), "")
		turn.Add("heard", tools.Head(heard, maxKept))
		turn.Add("said", tools.Head(said, maxKept))
		turn.Add("thought", tools.Head(thought, maxKept))
		document.Entries = append(document.Entries[max(len(document.Entries)-turnsKept+1, 0):], turn)
	})
}

// apply passes over unknown feelings and holds levels to their range: a slip there is not worth a second request.
func (s *State) apply(args tools.Args) {
	s.Scene, s.Goal = cmp.Or(strings.TrimSpace(args.Text("scene")), s.Scene), cmp.Or(strings.TrimSpace(args.Text("goal")), s.Goal)
	levels, _ := args["emotions"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		level, err := strconv.ParseFloat(fmt.Sprint(levels[name]), 64)
		if i := slices.Index(Names(), strings.ToLower(name)); i >= 0 && err == nil && !math.IsNaN(level) {
			s.Feelings[i] = min(max(level, 0), 1)
		}
	}
}
