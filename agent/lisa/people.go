package lisa

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strings"

	"homecode/tools/memory/entries"
)

// stranger is her name for someone who has not given theirs.
const stranger = "My visitor"

func (l *Lisa) speaker() string { return cmp.Or(l.state().Field(speakerKey), stranger) }

func indexPerson(people *entries.Document, name string) int {
	return slices.IndexFunc(people.Entries, func(person entries.Entry) bool { return strings.EqualFold(entries.OneLine(person.Heading), name) })
}

// about returns what she knows of a person, or "".
func (l *Lisa) about(name string) (string, error) {
	people, err := l.people.Read()
	if err != nil {
		return "", err
	}
	if i := indexPerson(people, entries.OneLine(name)); i >= 0 {
		return knowledge(people.Entries[i]), nil
	}
	return "", nil
}

func knowledge(person entries.Entry) string {
	return entries.OneLine(person.Text("note") + " " + strings.Join(person.Fields("note"), " "))
}

// Introduce tells her who is speaking. The first name given takes over what she knew of the stranger.
func (l *Lisa) Introduce(name string) error {
	defer l.attend()()
	if err := checkTyped(name); err != nil {
		return err
	}
	name, before := entries.OneLine(name), l.speaker()
	err := l.people.Update(func(people *entries.Document) error {
		switch i := indexPerson(people, stranger); {
		case indexPerson(people, name) >= 0:
		case i >= 0 && before == stranger:
			people.Entries[i].Heading = name
		default:
			people.Entries = append(people.Entries, entries.New(name, ""))
		}
		return nil
	})
	if err != nil {
		return err
	}
	if before != stranger && !strings.EqualFold(before, name) {
		l.exchanges = nil
	}
	return l.setState(func(state *entries.Entry) { state.Set(speakerKey, name) })
}

// writeNote replaces her note on a person. One that someone has edited stays, as text.
func (l *Lisa) writeNote(name, note string) error {
	sum := func(text string) int { return int(crc32.ChecksumIEEE([]byte(entries.OneLine(text)))) }
	key := noteSumKey + " on " + strings.ReplaceAll(name, ":", "")
	hers := l.state().Int(key)
	err := l.people.Update(func(people *entries.Document) error {
		if indexPerson(people, name) < 0 {
			people.Entries = append(people.Entries, entries.New(name, ""))
		}
		person := &people.Entries[indexPerson(people, name)]
		if old := person.Field("note"); old != "" && sum(old) != hers {
			person.Body += "\n" + entries.New("", old).Body
		}
		person.Set("note", note)
		return nil
	})
	if err != nil {
		return err
	}
	return l.setState(func(state *entries.Entry) { state.SetInt(key, sum(note)) })
}
