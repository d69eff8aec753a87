// Package memory is a store of weighted memories in a folder of Markdown, which
// people may edit while it is in use.
package memory

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"homecode/tools/memory/entries"
)

// The tags that mean something to the store.
const (
	Past         = "past"
	Person       = "person"
	Lesson       = "lesson"
	Diary        = "diary"
	Heard        = "heard" // the user's line
	Said         = "said"  // the agent's own line
	Thinking     = "thinking"
	Reading      = "reading"
	Consolidated = "consolidated"
	Note         = "note"
)

const (
	maxWeight  = 100
	recallGain = 4
	// nightlyLoss is in percent.
	nightlyLoss = 2
	// Capacity is how many memories stay in use.
	Capacity = 2000
	// MaxText bounds a new memory, in bytes.
	MaxText = 16 << 10
)

// weights returns the weight with which a kind of memory starts, and the one below which it never fades.
func weights(tag string) (start, floor int) {
	switch tag {
	case Past:
		return 100, 100
	case Person:
		return 100, 60
	case Lesson:
		return 90, 40
	case Diary:
		return 80, 30
	case Heard:
		return 55, 0
	case Said:
		return 35, 0
	case Thinking:
		return 30, 0
	}
	return 50, 0
}

// Memory is one entry of memories.md.
type Memory struct {
	ID     int
	Weight int
	Time   time.Time
	Tag    string
	Text   string

	title string // other words that someone typed in the heading, with which Text starts
}

// String returns the memory as a model sees it, which is without its weight.
func (m Memory) String() string {
	return fmt.Sprintf("[%d] %s #%s: %s", m.ID, m.Time.Format(time.DateOnly), m.Tag, m.Text)
}

func (m Memory) heading() string {
	return strings.TrimSpace(fmt.Sprintf("[%d] (weight %d) %s #%s %s", m.ID, m.Weight, m.Time.Local().Format(entries.TimeLayout), m.Tag, m.title))
}

// headingPattern lets any part be missing.
var headingPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:\[ ?(\d{1,9}) ?\])? ?(?:\( ?weight:? ?(\d{1,9})(?:[.,]\d+)? ?\))? ?` +
		`(\d{4}-\d\d-\d\d(?:[ T]\d\d?:\d\d(?::\d\d)?)?)? ?(?:#([\pL\pN_-]+))? ?(.*)$`)
})

// read leaves ID and Time zero where the heading lacks them.
func read(entry entries.Entry) Memory {
	parts := headingPattern().FindStringSubmatch(entries.OneLine(entry.Heading))
	m := Memory{Time: entries.ParseTime(parts[3]), Tag: cleanTag(parts[4]), title: parts[5]}
	if parts[4] == "" {
		m.title, m.Tag = SplitTag(m.title)
	}
	m.ID, _ = strconv.Atoi(parts[1])
	m.Weight, _ = weights(m.Tag)
	if weight, err := strconv.Atoi(parts[2]); err == nil {
		m.Weight = min(weight, maxWeight)
	}
	m.Text = strings.TrimSpace(m.title + "\n" + entry.Text())
	return m
}

// SplitTag takes a closing #tag off a text. Without one, the tag is Note.
func SplitTag(text string) (rest, tag string) {
	text = strings.TrimSpace(text)
	start := strings.LastIndexAny(text, " \t\n") + 1
	if word, ok := strings.CutPrefix(text[start:], "#"); ok && strings.IndexFunc(word, unicode.IsLetter) == 0 {
		return strings.TrimSpace(text[:start]), cleanTag(word)
	}
	return text, Note
}

// cleanTag returns the first word of a tag, in lower case.
func cleanTag(tag string) string {
	words := strings.FieldsFunc(strings.ToLower(tag), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' && r != '_'
	})
	return cmp.Or(append(words, Note)...)
}
