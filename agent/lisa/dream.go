package lisa

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"homecode/tools/memory"
	"homecode/tools/memory/entries"
)

func (l *Lisa) lastDreams(count int) ([]entries.Entry, error) {
	document, err := l.dreams.Read()
	if err != nil {
		return nil, err
	}
	return document.Entries[max(len(document.Entries)-count, 0):], nil
}

func stories(dreams []entries.Entry) []string {
	all := make([]string, len(dreams))
	for i, dream := range dreams {
		all[i] = dream.Text("sources")
	}
	return all
}

// dream makes a story of memories that the last dreams left alone. It never becomes a memory.
func (l *Lisa) dream(ctx context.Context) error {
	recent, err := l.lastDreams(dreamsAvoided)
	if err != nil {
		return err
	}
	sources, err := l.memories.List(memory.Random, dreamSources, func(m memory.Memory) bool {
		return slices.ContainsFunc(recent, func(dream entries.Entry) bool {
			return strings.Contains(dream.Field("sources"), numbers([]memory.Memory{m}))
		})
	})
	if err != nil || len(sources) == 0 {
		return err
	}
	const instruction = `Tell the dream that they become: a strange, disjointed story of four or five sentences, in which impossible things happen. Begin with "I dreamed that".`
	prompt := paragraphs(recite("You are asleep. These memories melt into each other:", sources), instruction)
	story, err := l.write(ctx, l.line(Sleep, "Dream: "), prompt, "dream", dreamWords)
	if !isStory(story, instruction) {
		return err
	}
	l.night.dreams = append(l.night.dreams, story)
	l.night.log.Add("dream", numbers(sources)+" "+story)
	dream := entries.New(l.timestamp(), story)
	dream.Set("sources", numbers(sources))
	return l.dreams.Update(func(document *entries.Document) error {
		document.Entries = append(document.Entries, dream)
		// Hers live on in the sleep log. One typed by hand has no other copy, so it stays.
		cut := max(len(document.Entries)-dreamsKept, 0)
		typed := slices.DeleteFunc(document.Entries[:cut], func(old entries.Entry) bool { return old.Field("sources") != "" })
		document.Entries = slices.Concat(typed, document.Entries[cut:])
		return nil
	})
}

// merge compares a random memory with its closest, and makes one of those that say the same.
func (l *Lisa) merge(ctx context.Context) error {
	picked, err := l.memories.List(memory.Random, 1, func(m memory.Memory) bool { return !l.memories.Mergeable(m) })
	if err != nil || len(picked) == 0 {
		return err
	}
	pivot := picked[0]
	shown, err := l.memories.Closest(pivot, mergeClosest)
	// A small model will call anything the same. A long memory it sees only in part.
	shown = slices.DeleteFunc(shown, func(m memory.Memory) bool { return overlap(m.Text, pivot.Text) < mergePercent || !seenWhole(m) })
	if err != nil || len(shown) == 0 || !seenWhole(pivot) {
		return err
	}
	same, text, err := l.compare(ctx, pivot, shown)
	same = slices.DeleteFunc(same, func(m memory.Memory) bool { return overlap(m.Text, text) < repeatPercent })
	if err != nil || len(same) == 0 || overlap(pivot.Text, text) < repeatPercent {
		return err
	}
	originals := append([]memory.Memory{pivot}, same...)
	merged, err := l.memories.Merge(originals, text)
	if errors.Is(err, memory.ErrEdited) {
		return nil
	} else if err != nil {
		return err
	}
	change := fmt.Sprintf("%s into [%d]", numbers(originals), merged.ID)
	l.night.log.Add("merged", change)
	l.say(Sleep, "Merged "+change+": "+text)
	return nil
}

func seenWhole(m memory.Memory) bool { return clip(m.Text, 2*memoryWords) == entries.OneLine(m.Text) }

// compare returns those of the shown memories that say what the pivot says, and one text for them all.
func (l *Lisa) compare(ctx context.Context, pivot memory.Memory, shown []memory.Memory) ([]memory.Memory, string, error) {
	var lines, ids []string
	for _, m := range shown {
		lines, ids = append(lines, fmt.Sprintf("%d: %s", m.ID, entries.OneLine(m.Text))), append(ids, strconv.Itoa(m.ID))
	}
	var verdict struct {
		Same   []int
		Memory string
	}
	prompt := paragraphs("A memory: "+entries.OneLine(pivot.Text), list("Other memories:", lines),
		`Which of the others say the same thing? Reply as {"same": [their numbers, or none], "memory": one short memory that keeps all their facts}.`)
	schema := object(fmt.Sprintf(`"same":{"type":"array","items":{"enum":[%s]},"maxItems":%d}`, strings.Join(ids, ","), len(ids)), `"memory":{"type":"string"}`)
	err := l.decide(ctx, prompt, schema, &verdict)
	return slices.DeleteFunc(shown, func(m memory.Memory) bool { return !slices.Contains(verdict.Same, m.ID) }), entries.OneLine(verdict.Memory), err
}
