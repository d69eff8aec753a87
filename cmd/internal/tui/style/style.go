// Package style colours and wraps text. It keeps to the terminal's own palette,
// which suits light and dark themes alike.
package style

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Style is a list of SGR parameters.
type Style string

// The styles. Grey is faint rather than "bright black", which some themes use as their background.
const (
	None      Style = ""
	Bold      Style = "1"
	Grey      Style = "2"
	Italic    Style = "3"
	Underline Style = "4"
	Red       Style = "31"
	Green     Style = "32"
	Yellow    Style = "33"
	Blue      Style = "34"
	Magenta   Style = "35"
	Cyan      Style = "36"
)

const reset = "\x1b[m"

// With combines two styles.
func (s Style) With(other Style) Style {
	if s == None || other == None {
		return s + other
	}
	return s + ";" + other
}

// Paint styles text that has no style yet.
func (s Style) Paint(text string) string {
	if s == None || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + reset
}

// Untab replaces tabs, whose width would depend on where a line is drawn.
func Untab(line string) string {
	if !strings.Contains(line, "\t") {
		return line
	}
	const stop = 4
	var out strings.Builder
	parts := strings.Split(line, "\t")
	for _, part := range parts[:len(parts)-1] {
		out.WriteString(part + strings.Repeat(" ", stop-ansi.StringWidth(part)%stop))
	}
	return out.String() + parts[len(parts)-1]
}

// Wrap breaks text into rows, between words where it can.
func Wrap(text string, width int) []string {
	var rows []string
	for line := range strings.SplitSeq(text, "\n") {
		rows = wrapLine(rows, line, max(width, 2))
	}
	return carryStyles(rows)
}

// wrapLine differs from ansi.Wrap in never breaking at a hyphen, which would split flags and paths.
func wrapLine(rows []string, line string, width int) []string {
	row, used := "", -1
	for word := range strings.SplitSeq(line, " ") {
		size := ansi.StringWidth(word)
		switch {
		case used < 0:
			row, used = word, size
		case used+1+size <= width || size > width:
			row, used = row+" "+word, used+1+size
		case word != "":
			rows, row, used = append(rows, row), word, size
		}
		if used > width {
			pieces := strings.Split(ansi.Hardwrap(row, width, true), "\n")
			rows, row = append(rows, pieces[:len(pieces)-1]...), pieces[len(pieces)-1]
			used = ansi.StringWidth(row)
		}
	}
	return append(rows, row)
}

// Break cuts a line into rows at the width, as the terminal would.
func Break(line string, width int) []string {
	if len(line) <= width {
		return []string{line}
	}
	return carryStyles(strings.Split(ansi.Hardwrap(line, max(width, 2), true), "\n"))
}

// carryStyles makes each row stand alone, by closing and reopening a style that spans rows.
func carryStyles(rows []string) []string {
	open := ""
	for i := range rows {
		rows[i], open = open+rows[i], ""
		if at := strings.LastIndex(rows[i], "\x1b["); at >= 0 && !strings.HasPrefix(rows[i][at:], reset) {
			open = rows[i][at : at+strings.IndexByte(rows[i][at:], 'm')+1]
			rows[i] += reset
		}
	}
	return rows
}

// Hang puts a prefix before the first row and as many spaces before the others.
func Hang(prefix string, rows []string) []string {
	indent := strings.Repeat(" ", ansi.StringWidth(prefix))
	for i, row := range rows {
		if i == 0 {
			rows[i] = prefix + row
		} else if row != "" {
			rows[i] = indent + row
		}
	}
	return rows
}

// Fit cuts a line to the width, marking the cut.
func Fit(line string, width int) string { return ansi.Truncate(line, width, "…") }

// DiffLine returns the style of a line of a unified diff.
func DiffLine(line string) Style {
	switch {
	case strings.HasPrefix(line, "+"):
		return Green
	case strings.HasPrefix(line, "-"):
		return Red
	case strings.HasPrefix(line, "@@"), strings.HasPrefix(line, `\`):
		return Grey
	}
	return None
}
