package lisa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"homecode/agent"
	"homecode/tools"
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

// readVerdict gives no Ending for a reply that has several, as when a small model fills in the whole menu.
func readVerdict(answer string) verdict {
	marks := endingPattern().FindAllStringSubmatchIndex(answer, -1)
	if marks == nil {
		return verdict{more, clip(answer, thoughtWords)}
	}
	ending := func(mark []int) string { return strings.ToUpper(answer[max(mark[2], mark[4]):max(mark[3], mark[5])]) }
	last := marks[len(marks)-1]
	if slices.ContainsFunc(marks, func(mark []int) bool { return ending(mark) != ending(last) }) {
		return verdict{Text: clip(endingPattern().ReplaceAllString(answer, " "), memoryWords)}
	}
	return verdict{ending(last), cmp.Or(clip(answer[last[1]:], memoryWords), clip(answer[:marks[0][0]], memoryWords))}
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
	l.outing = outing{origin: fromThinking, goal: goal.text}
	page, err := l.readUp(ctx, goal)
	if err != nil {
		return err
	}
	answer, err := l.turn(ctx, l.line(Thought, ""), nil, agent.Input{Context: paragraphs(mind, page, subject), Text: l.passInstruction(last, page == "")})
	if err != nil {
		return err
	}
	end := readVerdict(answer)
	if end.Ending == "" || last && end.Ending == more {
		if end, err = l.conclude(ctx, paragraphs(page, subject, "You thought: "+end.Text), last); err != nil {
			return err
		}
	}
	if end.Ending == more { // a pass that only repeats her notes has given nothing
		end.Text = worthKeeping(end.Text, notes...)
	} else {
		end.Text = worthKeeping(end.Text)
	}
	if err := errors.Join(l.rememberReading(end.Text), l.settle(goal.text, end)); err != nil {
		return err
	}
	if end.Ending == gotIt && end.Text != "" {
		l.volunteer(ctx, fmt.Sprintf("You wondered: %s You just worked it out: %s", goal.text, end.Text))
	}
	return nil
}

func (l *Lisa) online() bool { return len(l.options.Lookups) > 0 && !l.now().Before(l.offlineUntil) }

// readUp makes a goal's first look-up for a model that was not trained on tools, and would only guess.
func (l *Lisa) readUp(ctx context.Context, goal question) (string, error) {
	if !l.online() || goal.Int("passes") > 0 {
		return "", nil
	}
	if info, err := l.options.Backend.Info(ctx); err != nil || info.ToolTrained && !info.NoToolTemplate {
		return "", err
	}
	title, err := l.write(ctx, nil, "You wonder: "+goal.text+"\nName the encyclopedia article that would help, in one to three words.", "title", titleWords)
	if title == "" {
		return "", err
	}
	title = strings.NewReplacer("-", " ", "_", " ").Replace(title)
	tool := brief(l.options.Lookups[0])
	l.say(ToolUse, tool.Name+" "+title)
	result := (&tools.Gate{}).Run(ctx, tool, tools.Args{tool.Params[0].Name: title})
	if l.noteResult(agent.ToolResult{Name: tool.Name, Result: result}, title); result.Status != tools.OK {
		return "", nil
	}
	return "You looked up " + title + ", and read:\n" + result.Output, nil
}

// passInstruction names the endings in a sentence, since a small model copies a list.
func (l *Lisa) passInstruction(last, mayLookUp bool) string {
	text := "Think it over in two or three sentences."
	if mayLookUp && l.online() {
		text = "Look it up if you need facts. " + text
	}
	text += ` Then write one last line. If you know the answer, it is "GOT IT:" and the answer. Otherwise start it with `
	if !last {
		text += `"MORE:" to go on later, `
	}
	return text + `"DROP IT:" to give up, or "ASK THEM:" for something that only ` + l.speaker() + " knows."
}

// conclude gets an ending where a pass gave several, or where the last pass gave none.
func (l *Lisa) conclude(ctx context.Context, thoughts string, last bool) (verdict, error) {
	otherwise := more
	if last {
		otherwise = dropIt
	}
	var end verdict
	prompt := thoughts + fmt.Sprintf("\n\nSum it up. Reply as {\"text\": your best answer in one sentence, \"ending\": %q if you are sure of it, else %q}.", gotIt, otherwise)
	err := l.decide(ctx, prompt, object(`"text":{"type":"string"}`, fmt.Sprintf(`"ending":{"enum":[%q,%q]}`, gotIt, otherwise)), &end)
	if end.Text = clip(end.Text, memoryWords); end.Ending != gotIt || end.Text == "" {
		end.Ending = otherwise
	}
	if err == nil && end.Text != "" {
		l.say(Thought, end.Ending+": "+end.Text)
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
	found, err := l.wonder(ctx, paragraphs(recite("Your mind drifts over these memories:", append(newest, random...)), "Pick one thing in there."), fromMemory)
	return found != "", err
}

// wonder draws a new goal out of some material, and returns it, or "".
func (l *Lisa) wonder(ctx context.Context, material, origin string) (string, error) {
	text, err := l.write(ctx, nil, material+
		` Ask one short question of science, nature or history about it, true to the real world and naming no person. Leave it empty if nothing makes you curious.`, "question", questionWords)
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
