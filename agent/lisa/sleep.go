package lisa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"homecode/tools/memory"
	"homecode/tools/memory/entries"
)

// night is a sleep in progress.
type night struct {
	// rounds and dawn count the parts that are done, so that an interruption repeats none.
	rounds, dawn int
	dreams       []string
	// day is what happened since the last diary entry, and heard what the speaker told her.
	day, heard []memory.Memory
	speaker    string
	log        entries.Entry
}

// since returns the memories of her waking life that came after the one numbered under key, the newest first.
func (l *Lisa) since(key string, count int, tags ...string) ([]memory.Memory, error) {
	last := l.state().Int(key)
	return l.memories.List(memory.Recent, count, func(m memory.Memory) bool {
		return m.ID <= last || !l.memories.Mergeable(m) || m.Tag == memory.Consolidated || tags != nil && !slices.Contains(tags, m.Tag)
	})
}

func (l *Lisa) sleepy() (bool, error) {
	if l.night != nil || l.sentToBed {
		return true, nil
	}
	fresh, err := l.since(sleptOnKey, 1)
	return !l.stayAwake && len(fresh) > 0 && l.state().Int(cyclesKey) >= l.rhythm.cyclesADay, err
}

// StayAwake suspends her goals and her sleep until GoSleep.
func (l *Lisa) StayAwake() error {
	defer l.attend()()
	l.stayAwake = true
	return l.rouse()
}

// GoSleep ends StayAwake, and sends her to bed.
func (l *Lisa) GoSleep() {
	defer l.attend()()
	l.stayAwake, l.sentToBed = false, true
	l.attention.change(func() { l.attention.notBefore = time.Time{} })
}

// sleep goes through the next part of the night.
func (l *Lisa) sleep(ctx context.Context) error {
	if l.night == nil {
		if err := l.fallAsleep(); err != nil {
			return err
		}
	}
	if n := l.night; n.rounds < 2*l.rhythm.dreamsANight {
		part := []func(context.Context) error{l.dream, l.merge}[n.rounds%2]
		if err := part(ctx); err != nil {
			return err
		}
		n.rounds++
		return nil
	}
	for _, part := range []func(context.Context) error{l.writeDiary, l.noteSpeaker, l.wakeWondering}[l.night.dawn:] {
		if err := part(ctx); err != nil {
			return err
		}
		l.night.dawn++
	}
	dreams := l.night.dreams
	if err := l.wake("unbroken"); err != nil {
		return err
	}
	if len(dreams) > 0 {
		l.volunteer(ctx, "You just woke from this dream: "+dreams[len(dreams)-1])
	}
	return nil
}

// fallAsleep notes what the day held, before merges take any of it away.
func (l *Lisa) fallAsleep() error {
	day, err := l.since(diaryKey, daySeen)
	if err != nil {
		return err
	}
	heard, err := l.since(diaryKey, memory.Capacity, memory.Heard, memory.Person)
	if err != nil {
		return err
	}
	heard = slices.DeleteFunc(heard, func(m memory.Memory) bool {
		return m.Tag == memory.Heard && !strings.HasPrefix(m.Text, l.speaker()) && !strings.HasPrefix(m.Text, stranger)
	})
	heard = heard[:min(len(heard), daySeen)]
	slices.Reverse(day)
	slices.Reverse(heard)
	l.night = &night{day: day, heard: heard, speaker: l.speaker(), log: entries.New(l.timestamp(), "")}
	l.say(Sleep, "Lisa falls asleep.")
	return nil
}

func (l *Lisa) timestamp() string { return l.now().Local().Format(entries.TimeLayout) }

// rouse breaks the night off, if she is asleep.
func (l *Lisa) rouse() error {
	if l.sentToBed = false; l.night == nil {
		return nil
	}
	return l.wake("broken")
}

// wake lets memories fade, logs the night and starts a new day.
func (l *Lisa) wake(how string) error {
	n := l.night
	l.night, l.sentToBed = nil, false
	faded, archived, err := l.memories.Fade()
	n.log.Set("sleep", how)
	n.log.Set("faded", fmt.Sprintf("%d memories", faded))
	if len(archived) > 0 {
		n.log.Set("archived", numbers(archived))
	}
	l.say(Sleep, map[string]string{"unbroken": "Lisa wakes.", "broken": "You woke Lisa."}[how])
	return errors.Join(err, entries.Append(l.path("sleep_log"), "Sleep log", n.log), l.goals.tidy(), l.asks.tidy(),
		l.setState(func(state *entries.Entry) {
			state.SetInt(cyclesKey, 0)
			state.SetInt(nightsKey, state.Int(nightsKey)+1)
			newest := 0
			for _, m := range n.day {
				newest = max(newest, m.ID)
			}
			state.SetInt(sleptOnKey, max(newest, state.Int(sleptOnKey)))
			if n.dawn > 0 {
				state.SetInt(diaryKey, state.Int(sleptOnKey))
			}
		}))
}

func numbers(memories []memory.Memory) string {
	marks := make([]string, len(memories))
	for i, m := range memories {
		marks[i] = fmt.Sprintf("[%d]", m.ID)
	}
	return strings.Join(marks, " ")
}

func (l *Lisa) writeDiary(ctx context.Context) error {
	prompt := paragraphs(cmp.Or(recite("What happened today:", l.night.day), "Nothing much happened today."),
		"Write two sentences for your diary about today. Keep to what happened.")
	entry, err := l.write(ctx, l.line(Sleep, "Diary: "), prompt, "diary", diaryWords)
	if entry == "" {
		return err
	}
	return l.remember(memory.Diary, entry)
}

func (l *Lisa) noteSpeaker(ctx context.Context) error {
	name := l.night.speaker
	known, err := l.about(name)
	if err != nil || len(l.night.heard) == 0 {
		return err
	}
	prompt := paragraphs(clip(known, 3*memoryWords), recite("From your talks:", l.night.heard),
		fmt.Sprintf("Who is %s? Describe them in two sentences, from these facts alone. Begin with %q.", name, name))
	note, err := l.write(ctx, l.line(Sleep, "On "+name+": "), prompt, "note", memoryWords)
	if note == "" {
		return err
	}
	return l.writeNote(name, note)
}

func (l *Lisa) wakeWondering(ctx context.Context) error {
	dreams := l.night.dreams
	if len(dreams) == 0 {
		return nil
	}
	l.memories.Shuffle(len(dreams), func(i, j int) { dreams[i], dreams[j] = dreams[j], dreams[i] })
	// Only the thing is carried over. With the dream in view, a small model asks about it as if it had happened.
	thing, err := l.write(ctx, nil, paragraphs(list("Last night's dreams:", dreams[:min(len(dreams), dreamSources)]),
		"Name one everyday thing from them that stays with you, in a word or two."), "thing", titleWords)
	if thing == "" {
		return err
	}
	text, err := l.wonder(ctx, "You wake up thinking of this: "+thing+".", fromDream)
	if text != "" {
		l.night.log.Set("question", text)
	}
	return err
}
