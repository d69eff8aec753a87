package workbench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"homecode/agent"
	"homecode/agent/emotion"
	"homecode/agent/history"
	"homecode/cmd/internal/ui"
	"homecode/tools"
)

// Command is a /command that a role brings.
type Command struct {
	Name, Arguments, Help string
	// Choices are the words that may come first after it.
	Choices []string
	Run     func(ctx context.Context, argument string) error
}

// Commands returns the role's own commands.
func (k *Worker) Commands() []Command {
	if k.character == nil {
		return nil
	}
	return []Command{
		{"emotion", "NAME VALUE", "Set a feeling, from 0 to 1", emotion.Names(), k.setFeeling},
		{"scene", "[TEXT]", "Set where the character is", nil, k.setting("scene", func(s *emotion.State) *string { return &s.Scene })},
		{"goal", "[TEXT]", "Set what the character wants", nil, k.setting("goal", func(s *emotion.State) *string { return &s.Goal })},
		{"state", "", "Show the feelings, scene and goal", nil, k.printState},
	}
}

func (k *Worker) setFeeling(_ context.Context, argument string) error {
	words := strings.Fields(argument)
	if len(words) != 2 {
		return errors.New("give a feeling and a number from 0 to 1, as in /emotion joy 0.8")
	}
	if err := k.character.Feel(words[0], words[1]); err != nil {
		return err
	}
	return k.showFeelings()
}

func (k *Worker) setting(name string, field func(*emotion.State) *string) func(context.Context, string) error {
	return func(_ context.Context, argument string) error {
		return k.character.Change(func(state *emotion.State) {
			*field(state) = cmp.Or(argument, *field(state))
			k.bench.Screen.Print(ui.Plain, name+": "+cmp.Or(*field(state), "none"))
		})
	}
}

func (k *Worker) printState(context.Context, string) error {
	state, err := k.character.State()
	if err != nil {
		return err
	}
	for _, line := range feelingLines(state) {
		k.bench.Screen.Print(line.Tone, line.Text)
	}
	k.bench.Screen.Print(ui.Plain, fmt.Sprintf("scene: %s\ngoal: %s\nmemory: %s", cmp.Or(state.Scene, "none"), cmp.Or(state.Goal, "none"), k.character.Path))
	return nil
}

func (k *Worker) showFeelings() error {
	state, err := k.character.State()
	if err == nil {
		k.bench.Screen.Panel(feelingLines(state))
	}
	return err
}

func feelingLines(state emotion.State) []ui.Line {
	const width = 10
	tones := map[string]ui.Tone{"joy": ui.Warning, "fear": ui.Vivid, "anger": ui.Failure, "sadness": ui.Cool, "curiosity": ui.Success}
	var lines []ui.Line
	for i, name := range emotion.Names() {
		filled := int(math.Round(state.Feelings[i] * width))
		bar := strings.Repeat("█", filled) + strings.Repeat("░", width-filled)
		lines = append(lines, ui.Line{Tone: tones[name], Text: fmt.Sprintf("%-9s %.2f %s", name, state.Feelings[i], bar)})
	}
	return lines
}

// voiced passes a character's turn on to emit, with what speak_turn says as the reply.
func (k *Worker) voiced(heard string, emit func(agent.Event)) func(agent.Event) {
	var call tools.Args
	var answer string
	return func(event agent.Event) {
		switch event := event.(type) {
		case agent.Text:
			answer = event.Text
		case agent.ToolCall:
			call = event.Arguments
			if event.Name == emotion.SpeakTool {
				event.Subject = "" // the reply follows in full
			}
			emit(event)
			return
		case agent.Done:
			if err := errors.Join(k.character.EndTurn(heard, answer), k.showFeelings()); err != nil {
				k.bench.Screen.Print(ui.Warning, err.Error())
			}
			k.History = &history.Conversation{} // the memory file is all that a character remembers
			k.files.Forget()
		}
		emit(event)
		if result, ok := event.(agent.ToolResult); ok && result.Name == emotion.SpeakTool && result.Status == tools.OK {
			if thought := call.Text("thought"); thought != "" {
				emit(agent.Notice{Text: "(" + thought + ")"})
			}
			emit(agent.Text{Text: call.Text("text")})
		}
	}
}
