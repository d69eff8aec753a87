// Package entries reads and writes Markdown files that a program shares with
// people: a list of "## " entries, each with text and "- key: value" fields.
// Whatever it does not understand, it keeps.
package entries

import (
	"strconv"
	"strings"
	"time"
)

// TimeLayout is how entries write a moment, in local time.
const TimeLayout = time.DateTime

// Document is a whole file.
type Document struct {
	// Top is what comes before the first entry. It has no heading.
	Top     Entry
	Entries []Entry
}

// Entry is a heading and the lines below it, as they stand in the file.
type Entry struct{ Heading, Body string }

// New returns an entry whose text can start neither another entry nor a field.
func New(heading, text string) Entry {
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(text, "\r", "")), "\n")
	for i, line := range lines {
		if needsEscape(line) {
			lines[i] = `\` + line
		}
	}
	return Entry{Heading: OneLine(heading), Body: strings.Join(lines, "\n")}
}

func needsEscape(line string) bool {
	line = strings.TrimLeft(line, `\`)
	_, isHeading := heading(line)
	return isHeading || strings.HasPrefix(line, "- ") && strings.Contains(line, ":")
}

// OneLine joins the lines of a text, and trims it.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func heading(line string) (string, bool) {
	rest, ok := strings.CutPrefix(strings.TrimSpace(line), "##")
	return strings.TrimSpace(rest), ok && !strings.HasPrefix(rest, "#")
}

func parse(text string) *Document {
	document := &Document{}
	current, start, offset := &document.Top, 0, 0
	finish := func() { current.Body = strings.TrimRight(strings.TrimLeft(text[start:offset], "\n"), " \t\n") }
	for line := range strings.Lines(text) {
		if title, ok := heading(line); ok {
			finish()
			document.Entries = append(document.Entries, Entry{Heading: title})
			current, start = &document.Entries[len(document.Entries)-1], offset+len(line)
		}
		offset += len(line)
	}
	finish()
	return document
}

// String returns the file's text.
func (d *Document) String() string {
	size := len(d.Top.Body) + 1
	for _, entry := range d.Entries {
		size += len(entry.Heading) + len(entry.Body) + len("\n## \n\n")
	}
	var text strings.Builder
	text.Grow(size)
	text.WriteString(d.Top.Body + "\n")
	for _, entry := range d.Entries {
		text.WriteString("\n## ")
		text.WriteString(entry.Heading)
		text.WriteByte('\n')
		if entry.Body != "" {
			text.WriteString(entry.Body)
			text.WriteByte('\n')
		}
	}
	return text.String()
}

// fieldValue reads a line as the field of that key, in any letter case and with any bullet or none.
func fieldValue(line, key string) (string, bool) {
	name, value, ok := strings.Cut(line, ":")
	return strings.TrimSpace(value), ok && strings.EqualFold(strings.Trim(name, "-*+ \t\u00a0"), key)
}

// Text returns the body without the named fields.
func (e Entry) Text(without ...string) string {
	var text strings.Builder
lines:
	for line := range strings.Lines(e.Body) {
		for _, key := range without {
			if _, ok := fieldValue(line, key); ok {
				continue lines
			}
		}
		if needsEscape(line) {
			line = strings.TrimPrefix(line, `\`)
		}
		text.WriteString(line)
	}
	return strings.TrimSpace(text.String())
}

// Fields returns every value of a field.
func (e Entry) Fields(key string) []string {
	var values []string
	for line := range strings.Lines(e.Body) {
		if value, ok := fieldValue(line, key); ok {
			values = append(values, value)
		}
	}
	return values
}

// Field returns the first value of a field, or "".
func (e Entry) Field(key string) string { return append(e.Fields(key), "")[0] }

// Int returns a field as a number. It is zero if it is not one.
func (e Entry) Int(key string) int {
	number, _ := strconv.Atoi(e.Field(key))
	return number
}

// Time returns a field as a moment. It is zero if it is not one.
func (e Entry) Time(key string) time.Time { return ParseTime(e.Field(key)) }

// ParseTime reads a date with or without a time of day. It is zero for anything else.
func ParseTime(text string) time.Time {
	for _, layout := range []string{TimeLayout, "2006-01-02 15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, "T", " ", 1), time.Local); err == nil {
			return moment
		}
	}
	return time.Time{}
}

// Add appends a field, beside any others of that key.
func (e *Entry) Add(key, value string) {
	e.Body = strings.TrimLeft(e.Body+"\n"+fieldLine(key, value), "\n")
}

// Set replaces the first value of a field, or adds it.
func (e *Entry) Set(key, value string) {
	lines := strings.Split(e.Body, "\n")
	for i, line := range lines {
		if _, ok := fieldValue(line, key); ok {
			lines[i] = fieldLine(key, value)
			e.Body = strings.Join(lines, "\n")
			return
		}
	}
	e.Add(key, value)
}

// SetInt sets a field to a number.
func (e *Entry) SetInt(key string, value int) { e.Set(key, strconv.Itoa(value)) }

// SetTime sets a field to a moment.
func (e *Entry) SetTime(key string, value time.Time) { e.Set(key, value.Local().Format(TimeLayout)) }

func fieldLine(key, value string) string { return OneLine("- " + key + ": " + value) }
