package lisa

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"homecode/tools/memory"
)

// memoriesShown is how many memories a report lists.
const memoriesShown = 20

// AddMemory gives her a memory, whose text may end with a #tag, and returns its number.
func (l *Lisa) AddMemory(text string) (int, error) {
	defer l.attend()()
	added, err := l.memories.Add(memory.SplitTag(text))
	return added.ID, err
}

// Mind describes her state and her open goals, for a person.
func (l *Lisa) Mind() (string, error) {
	defer l.attend()()
	goals, err := l.openGoals()
	lines := make([]string, len(goals))
	for i, goal := range goals {
		lines[i] = fmt.Sprintf("%s (origin: %s, passes: %d)", goal.text, cmp.Or(goal.Field("origin"), byHand), goal.Int("passes"))
	}
	condition, state := "awake", l.state()
	if l.night != nil {
		condition = "asleep"
	} else if l.stayAwake {
		condition = "staying awake"
	}
	return fmt.Sprintf("Lisa is %s on day %d, after %d of %d cycles.\n%s", condition, state.Int(nightsKey)+1, state.Int(cyclesKey), l.rhythm.cyclesADay,
		cmp.Or(list("On her mind:", lines), "Nothing is on her mind.")), err
}

// Memories lists her newest memories, for a person.
func (l *Lisa) Memories() (string, error) {
	all, err := l.memories.All()
	newest, listErr := l.memories.List(memory.Recent, memoriesShown, nil)
	lines := []string{fmt.Sprintf("The newest %d of %d memories:", len(newest), len(all))}
	for _, m := range slices.Backward(newest) {
		lines = append(lines, fmt.Sprintf("[%d] (weight %d) #%s %s", m.ID, m.Weight, m.Tag, clip(m.Text, memoryWords)))
	}
	return strings.Join(lines, "\n"), cmp.Or(err, listErr)
}

// Dreams lists her last dreams, for a person.
func (l *Lisa) Dreams() (string, error) {
	dreams, err := l.lastDreams(dreamsKept)
	lines := stories(dreams)
	for i, dream := range dreams {
		lines[i] = dream.Heading + ": " + lines[i]
	}
	return cmp.Or(list("Her last dreams:", lines), "She has not dreamed yet."), err
}

// Asks lists the questions that she holds, for a person.
func (l *Lisa) Asks() (string, error) {
	asks, err := l.asks.all()
	var lines []string
	for _, ask := range onlyLive(asks) {
		lines = append(lines, ask.status+": "+ask.text)
	}
	return cmp.Or(list("She means to ask you:", lines), "She holds no questions for you."), err
}

// People lists what she knows of whom, for a person.
func (l *Lisa) People() (string, error) {
	people, err := l.people.Read()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, person := range people.Entries {
		lines = append(lines, person.Heading+": "+cmp.Or(knowledge(person), "nothing yet"))
	}
	return cmp.Or(list("She knows:", lines), "She knows nobody yet. Tell her your name with /iam."), nil
}
