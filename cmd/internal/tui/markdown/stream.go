// Package markdown renders Markdown for a terminal a line at a time, so that the
// cost of a piece does not grow with the text before it.
package markdown

import (
	"regexp"
	"strings"
	"sync"

	"homecode/cmd/internal/tui/style"
)

// Layout is the room and the means that rendering has.
type Layout struct {
	Width int
	// Bare keeps the marks around code and before headings, for a screen without styles.
	Bare bool
}

// Stream cuts a document into blocks that later lines cannot change, and renders
// each once. The zero value is ready, and a copy goes on independently.
type Stream struct {
	block   string // lines that wait for their block's end
	started bool   // something has been rendered
	gap     bool   // a blank row is due before the next block
	inList  bool

	fence  string // the mark that opened the current code block
	indent int    // of that mark
	code   highlighter
}

// A block that never ends is cut at this size, to bound the cost of a preview.
const maxBlock = 16 << 10

var (
	fencePattern = lazyPattern("^(?:(```+)([^`]*)|(~~~+)(.*))$")
	itemPattern  = lazyPattern(`^([-*+]|\d{1,9}[.)]) `)
	headPattern  = lazyPattern(`^#{1,6} `)
)

func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// InCode reports whether the next line belongs to a fenced code block.
func (s *Stream) InCode() bool { return s.fence != "" }

// Line takes the next line, free of control characters, and returns the rows
// that it finishes. Only rows of code may be wider than the layout: the
// terminal wraps those, so that they can be copied whole.
func (s *Stream) Line(line string, layout Layout) []string {
	if s.InCode() {
		return s.codeLine(line)
	}
	line = style.Untab(line)
	text := strings.TrimLeft(line, " ")
	indent := len(line) - len(text)
	var rows []string
	switch fence := fencePattern().FindStringSubmatch(text); {
	case text == "":
		rows, s.gap = s.End(layout), true
		return rows
	case fence != nil:
		rows = s.End(layout)
		s.fence, s.indent, s.code, s.gap = fence[1]+fence[3], indent, newHighlighter(fence[2]+fence[4]), true
		return rows
	case indent == 0 && itemPattern().MatchString(text), headPattern().MatchString(line), len(s.block) > maxBlock:
		rows = s.End(layout)
	}
	if s.block == "" {
		s.inList = itemPattern().MatchString(text) && indent < 4 || s.inList && indent > 0
	}
	s.block += line + "\n"
	return rows
}

func (s *Stream) codeLine(line string) []string {
	indent := len(line) - len(strings.TrimLeft(line, " "))
	if mark := strings.TrimSpace(line); strings.HasPrefix(mark, s.fence) && strings.Trim(mark, s.fence[:1]) == "" && indent < s.indent+4 {
		s.fence, s.gap = "", true
		return nil
	}
	return s.emit([]string{strings.Repeat(" ", max(s.indent, 2)) + s.code.paint(style.Untab(line[min(indent, s.indent):]))})
}

// End returns the rows of the block in progress.
func (s *Stream) End(layout Layout) []string {
	block := s.block
	if s.block = ""; block == "" {
		return nil
	}
	// The rest of a list item, seen alone, would pass for indented code.
	margin := ""
	if s.inList {
		margin = block[:len(block)-len(strings.TrimLeft(block, " "))]
		block = strings.ReplaceAll("\n"+block, "\n"+margin, "\n")[1:]
		margin = margin[:min(len(margin), layout.Width/2)]
	}
	return s.emit(style.Hang(margin, render(block, layout.Width-len(margin), layout.Bare)))
}

func (s *Stream) emit(rows []string) []string {
	if s.gap && s.started {
		rows = append([]string{""}, rows...)
	}
	s.started, s.gap = true, false
	return rows
}
