// Package editor holds text while it is typed. Unlike a general text area, it
// gives back exactly what was pasted, tabs included, and folds a long paste.
package editor

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"homecode/cmd/internal/ui"
)

// A paste beyond either limit is shown as a placeholder.
const (
	foldLines = 10
	foldBytes = 2000
)

// cell is what the cursor steps over: one character as people see it, or a folded paste.
type cell struct {
	text   string
	label  string // set for a folded paste
	pasted bool
}

func (c cell) newline() bool { return c.text == "\n" || c.text == "\r\n" }
func (c cell) space() bool   { return strings.TrimSpace(c.text) == "" }
func (c cell) word() bool {
	return strings.ContainsFunc(c.text, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
}

// Editor is text with a cursor. The zero value is empty.
type Editor struct {
	cells  []cell
	cursor int
	killed []cell
}

// Clone returns an independent copy.
func (e *Editor) Clone() Editor {
	return Editor{slices.Clone(e.cells), e.cursor, e.killed}
}

// Empty reports whether there is no text.
func (e *Editor) Empty() bool { return len(e.cells) == 0 }

// Text returns all the text.
func (e *Editor) Text() string { return join(e.cells) }

// BeforeCursor returns the text up to the cursor.
func (e *Editor) BeforeCursor() string { return join(e.cells[:e.cursor]) }

func join(cells []cell) string {
	var text strings.Builder
	for _, c := range cells {
		text.WriteString(c.text)
	}
	return text.String()
}

// Take empties the editor. It returns the text without the space typed around
// it, and the same as it was shown.
func (e *Editor) Take() (text, shown string) {
	cells := e.cells
	e.cells, e.cursor = nil, 0
	for len(cells) > 0 && cells[0].space() && !cells[0].pasted {
		cells = cells[1:]
	}
	for n := len(cells); n > 0 && cells[n-1].space() && !cells[n-1].pasted; n-- {
		cells = cells[:n-1]
	}
	var view strings.Builder
	for _, c := range cells {
		view.WriteString(c.shown())
	}
	return join(cells), view.String()
}

// Set replaces the text, folding it if it is very long.
func (e *Editor) Set(text string) {
	e.cells, e.cursor = nil, 0
	if len(text) > 2*foldBytes {
		e.Paste(text)
	} else {
		e.insert(split(text, false))
	}
}

// Clear removes the text. Ctrl+Y brings it back.
func (e *Editor) Clear() { e.kill(0, len(e.cells)) }

// Type inserts typed text, which may extend the character before the cursor.
func (e *Editor) Type(text string) {
	if e.cursor > 0 && e.cells[e.cursor-1].label == "" && !e.cells[e.cursor-1].pasted {
		text = e.cells[e.cursor-1].text + text
		e.remove(e.cursor-1, e.cursor)
	}
	e.insert(split(text, false))
}

// Paste inserts text exactly.
func (e *Editor) Paste(text string) {
	switch lines := strings.Count(strings.TrimSuffix(text, "\n"), "\n") + 1; {
	case lines > foldLines:
		e.insert([]cell{{text, fmt.Sprintf("[pasted %d lines]", lines), true}})
	case len(text) > foldBytes:
		e.insert([]cell{{text, "[pasted " + ui.Size(int64(len(text))) + "]", true}})
	default:
		e.insert(split(text, true))
	}
}

// ReplaceWord replaces the text between the last space and the cursor.
func (e *Editor) ReplaceWord(word string) {
	start := e.cursor
	for start > 0 && !e.cells[start-1].space() && e.cells[start-1].label == "" {
		start--
	}
	e.remove(start, e.cursor)
	e.insert(split(word, false))
}

// Continue turns a backslash typed at the end of a line into a newline, and reports whether there was one.
func (e *Editor) Continue() bool {
	if e.cursor == 0 || e.cursor != e.lineEnd() || e.cells[e.cursor-1] != (cell{text: `\`}) {
		return false
	}
	e.cells[e.cursor-1].text = "\n"
	return true
}

// Key applies an editing key, with the bindings that shells have. It ignores other keys.
func (e *Editor) Key(key tea.KeyMsg) {
	if !key.Alt && (key.Type == tea.KeyRunes || key.Type == tea.KeySpace) {
		e.Type(string(key.Runes))
		return
	}
	notSpace := func(c cell) bool { return !c.space() }
	switch key.String() {
	case "alt+enter", "ctrl+j":
		e.Type("\n")
	case "left", "ctrl+b":
		e.cursor = max(e.cursor-1, 0)
	case "right", "ctrl+f":
		e.cursor = min(e.cursor+1, len(e.cells))
	case "alt+left", "ctrl+left", "alt+b":
		e.cursor = e.wordStart(cell.word)
	case "alt+right", "ctrl+right", "alt+f":
		e.cursor = e.wordEnd()
	case "home", "ctrl+a":
		e.cursor = e.lineStart()
	case "end", "ctrl+e":
		e.cursor = e.lineEnd()
	case "backspace", "ctrl+h":
		e.remove(max(e.cursor-1, 0), e.cursor)
	case "delete", "ctrl+d":
		e.remove(e.cursor, min(e.cursor+1, len(e.cells)))
	case "ctrl+w":
		e.kill(e.wordStart(notSpace), e.cursor)
	case "alt+backspace":
		e.kill(e.wordStart(cell.word), e.cursor)
	case "alt+d":
		e.kill(e.cursor, e.wordEnd())
	case "ctrl+u":
		e.kill(e.lineStart(), e.cursor)
	case "ctrl+k":
		e.kill(e.cursor, min(max(e.lineEnd(), e.cursor+1), len(e.cells)))
	case "ctrl+y":
		e.insert(e.killed)
	}
}

func split(text string, pasted bool) []cell {
	var cells []cell
	for text != "" {
		character, _ := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		cells, text = append(cells, cell{text: character, pasted: pasted}), text[len(character):]
	}
	return cells
}

func (e *Editor) insert(cells []cell) {
	e.cells = slices.Insert(e.cells, e.cursor, cells...)
	e.cursor += len(cells)
}

func (e *Editor) remove(from, to int) {
	e.cells, e.cursor = slices.Delete(e.cells, from, to), from
}

func (e *Editor) kill(from, to int) {
	if from < to {
		e.killed = slices.Clone(e.cells[from:to])
		e.remove(from, to)
	}
}

// back and forth return the first place from at where the next cell in their direction is not wanted.
func (e *Editor) back(at int, wanted func(cell) bool, want bool) int {
	for at > 0 && wanted(e.cells[at-1]) == want {
		at--
	}
	return at
}

func (e *Editor) forth(at int, wanted func(cell) bool, want bool) int {
	for at < len(e.cells) && wanted(e.cells[at]) == want {
		at++
	}
	return at
}

func (e *Editor) lineStart() int { return e.back(e.cursor, cell.newline, false) }
func (e *Editor) lineEnd() int   { return e.forth(e.cursor, cell.newline, false) }
func (e *Editor) wordEnd() int   { return e.forth(e.forth(e.cursor, cell.word, false), cell.word, true) }

func (e *Editor) wordStart(inWord func(cell) bool) int {
	return e.back(e.back(e.cursor, inWord, false), inWord, true)
}
