package lisa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/agent"
	"homecode/tools/memory"
)

// The ways in which a pass ends.
const (
	gotIt   = "GOT IT"
	more    = "MORE"
	dropIt  = "DROP IT"
	askThem = "ASK THEM"
)

// verdict is how a pass ended, and what she had to say.
type verdict struct{ Ending, Text string }

// endingPattern takes any letter case at the start of a line, and capitals anywhere.
var endingPattern = pattern(`(?m)(?:^[\s*_#>-]*((?i:got it|more|drop it|ask them))|\b(GOT IT|MORE|DROP IT|ASK THEM))[*_]*(?::|$)[*_]*`)

func readVerdict(answer string) verdict {
	marks := endingPattern().FindAllStringSubmatchIndex(answer, -1)
	if marks == nil {
		return verdict{more, clip(answer, thoughtWords)}
	}
	last := marks[len(marks)-1]
	ending := strings.ToUpper(answer[max(last[2], last[4]):max(last[3], last[5])])
	return verdict{ending, cmp.Or(clip(answer[last[1]:], memoryWords), clip(answer[:marks[0][0]], memoryWords))}
}

// think makes one pass over a goal.
func (l *Lisa) think(ctx context.Context, goal question) error {
	mind, err := l.waking(goal.text)
	if err != nil {
		return err
	}
	l.say(Thought, "Thinking: "+goal.text)
	last := goal.Int("passes")+1 >= maxPasses
	notes := goal.Fields("notes")
	if typed := goal.Text(fieldKeys()...); typed != "" {
		notes = append(notes, clip(typed, memoryWords))
	}
	subject := paragraphs("You are alone, wondering: "+goal.text, list("Your notes so far:", notes))
	answer, err := l.turn(ctx, l.line(Thought, ""), nil, agent.Input{Context: paragraphs(mind, subject), Text: l.passInstruction(last)})
	if err != nil {
		return err
	}
	end := readVerdict(answer)
	if last && end.Ending == more {
		if end, err = l.conclude(ctx, paragraphs(subject, end.Text)); err != nil {
			return err
		}
	}
	if err := errors.Join(l.rememberReading(end.Text), l.settle(goal.text, end)); err != nil {
		return err
	}
	if end.Ending == gotIt && end.Text != "" {
		l.volunteer(ctx, fmt.Sprintf("You wondered: %s You just worked it out: %s", goal.text, end.Text))
	}
	return nil
}

func (l *Lisa) passInstruction(last bool) string {
	text := "Think it over in two or three sentences."
	if len(l.options.Lookups) > 0 && !l.now().Before(l.offlineUntil) {
		text = "Look it up if you need facts. " + text
	}
	text += " End with one of these lines:\nGOT IT: the answer\n"
	if !last {
		text += "MORE: what you have so far\n"
	}
	return text + "DROP IT: why it leads nowhere\nASK THEM: a question that only " + l.speaker() + " can answer"
}

// conclude forces an end on a goal that has had all its passes.
func (l *Lisa) conclude(ctx context.Context, subject string) (verdict, error) {
	var end verdict
	prompt := subject + "\n\n" + `Settle it now. Reply as {"text": your answer in one sentence, "ending": "GOT IT", or "DROP IT" if you have no answer}.`
	err := l.decide(ctx, prompt, object(`"text":{"type":"string"}`, `"ending":{"enum":["GOT IT","DROP IT"]}`), &end)
	if end.Text = clip(end.Text, memoryWords); end.Ending != gotIt || end.Text == "" {
		end.Ending = dropIt
	}
	return end, err
}

// settle acts on a verdict. The memory comes first, so that a kill cannot close a goal and lose its answer.
func (l *Lisa) settle(goal string, end verdict) (err error) {
	var outcome string
	switch {
	case end.Ending == dropIt:
		outcome = "dropped. " + end.Text
	case end.Ending == askThem:
		outcome, err = "held as a question", l.hold(cmp.Or(end.Text, goal), fromThinking)
		if why, ok := errors.AsType[refusal](err); ok {
			outcome, err = "dropped, since "+string(why), nil
		}
	case end.Text == "":
	case end.Ending == gotIt:
		outcome, err = "answered. "+end.Text, l.remember(memory.Lesson, fmt.Sprintf("I wondered: %s I found: %s", goal, end.Text))
	default:
		err = l.remember(memory.Thinking, fmt.Sprintf("I wondered: %s So far: %s", goal, end.Text))
	}
	if err != nil {
		return err
	}
	err = l.goals.edit(goal, func(q *question) {
		q.SetInt("passes", q.Int("passes")+1)
		if outcome == "" && end.Text == "" {
			if q.SetInt("silent passes", q.Int("silent passes")+1); q.Int("silent passes") >= maxSilentPasses {
				outcome = "dropped, since it led to no answer"
			}
		} else if outcome == "" {
			q.Add("notes", end.Text)
		}
		if outcome == "" && q.Int("passes") >= maxPasses {
			outcome = "dropped, since it had all its passes"
		}
		if outcome != "" {
			q.close(outcome)
		}
	})
	if outcome != "" && err == nil {
		l.say(Notice, "Goal closed: "+outcome)
	}
	return err
}

// wander looks through memories for a question, and reports whether she found one.
func (l *Lisa) wander(ctx context.Context) (bool, error) {
	newest, err := l.memories.List(memory.Recent, wanderNewest, nil)
	if err != nil {
		return false, err
	}
	random, err := l.memories.List(memory.Random, wanderRandom, func(m memory.Memory) bool { return slices.Contains(newest, m) })
	if err != nil {
		return false, err
	}
	l.say(Thought, "Her mind wanders.")
	found, err := l.wonder(ctx, recite("Your mind drifts over these memories:", append(newest, random...)), fromMemory)
	return found != "", err
}

// wonder draws a new goal out of some material, and returns it, or "".
func (l *Lisa) wonder(ctx context.Context, material, origin string) (string, error) {
	text, err := l.write(ctx, nil, paragraphs(material,
		`Pick one thing in there, and ask one short new question about how it works in the world. Leave it empty if nothing makes you curious.`), "question", questionWords)
	end := strings.IndexAny(text, "?？")
	if err != nil || end < 0 {
		return "", err
	}
	text = text[:end] + "?"
	err = l.adopt(text, origin)
	if why, ok := errors.AsType[refusal](err); ok {
		l.say(Notice, fmt.Sprintf("She lets %q go, since %s.", text, why))
		return "", nil
	} else if err != nil {
		return "", err
	}
	l.say(Thought, "A new question: "+text)
	return text, nil
}
