package lisa

import (
	_ "embed"
	"slices"
	"strings"

	"homecode/tools/memory"
	"homecode/tools/memory/entries"
	"homecode/tools/words"
)

var (
	//go:embed past.md
	past string
	//go:embed guide.md
	guide string
)

const character = `You are Lisa, 25, and curious about how the world works. You are nobody's assistant: you have your own days, questions and opinions. ` +
	`Speak as yourself, plainly and briefly. Use a tool only when you need a fact.`

func foundingMemories() []string { return strings.Split(strings.TrimSpace(past), "\n") }

// system is the same bytes for every request, unless someone edits her past.
func (l *Lisa) system() (string, error) {
	all, err := l.memories.All()
	return paragraphs(character, recite("Your past:", slices.DeleteFunc(all, func(m memory.Memory) bool { return !l.memories.IsPast(m) }))), err
}

// waking returns what she has in mind as she turns to a subject. What changes least comes first.
func (l *Lisa) waking(subject string) (string, error) {
	diary, err := l.memories.List(memory.Recent, diarySeen, func(m memory.Memory) bool { return m.Tag != memory.Diary })
	if err != nil {
		return "", err
	}
	slices.Reverse(diary)
	note, err := l.about(l.speaker())
	if err != nil {
		return "", err
	}
	if note != "" {
		note = "What you know of " + l.speaker() + ": " + clip(note, 3*memoryWords)
	}
	found, err := l.memories.Recall(subject, recalled, func(m memory.Memory) bool { return l.memories.IsPast(m) || slices.Contains(diary, m) })
	return paragraphs(recite("Your diary:", diary), note, recite("You remember:", found), l.mood()), err
}

// mood follows her own day, not the clock.
func (l *Lisa) mood() string {
	mood, state := "Today is "+l.now().Format("Monday, 2 January 2006")+".", l.state()
	switch cycles, edge := state.Int(cyclesKey), max(l.rhythm.cyclesADay/5, 1); {
	case cycles >= l.rhythm.cyclesADay-edge:
		mood += " It is late in your evening, and you sound tired."
	case cycles < edge && state.Int(nightsKey) > 0:
		mood += " It is your morning, and you sound rested."
	}
	if l.now().Before(l.offlineUntil) {
		mood += " The network is down, so look nothing up."
	}
	return mood
}

func recite(title string, memories []memory.Memory) string {
	lines := make([]string, len(memories))
	for i, m := range memories {
		lines[i] = clip(m.Text, memoryWords)
	}
	return list(title, lines)
}

// list is empty when it has no items.
func list(title string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return title + "\n- " + strings.Join(items, "\n- ")
}

func paragraphs(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// clip returns one line of so many words at most, ending with a sentence where it can.
func clip(text string, limit int) string {
	const longestWord = 20 // bytes on average, for writing without spaces
	whole := entries.OneLine(text)
	fields := strings.Fields(whole)
	text = strings.Join(fields[:min(limit, len(fields))], " ")
	if len(text) > limit*longestWord {
		text = strings.ToValidUTF8(text[:limit*longestWord], "")
	}
	if text == whole {
		return text
	}
	return wholeSentences(text)
}

// wholeSentences drops an unfinished last sentence, unless it is most of the text.
func wholeSentences(text string) string {
	spaced := text + " "
	if end := max(strings.LastIndex(spaced, ". "), strings.LastIndex(spaced, "? "), strings.LastIndex(spaced, "! ")); end > len(text)/3 {
		return text[:end+1]
	}
	return text
}

// overlap returns the percentage of the shorter text's words that the other has too.
func overlap(a, b string) int {
	x, y := words.Stems(a), words.Stems(b)
	return 100 * words.Shared(x, y) / max(min(len(x), len(y)), 1)
}
