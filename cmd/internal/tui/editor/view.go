package editor

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"homecode/cmd/internal/tui/style"
	"homecode/cmd/internal/ui"
)

// Place is a position among rows, from zero.
type Place struct{ Row, Column int }

func (c cell) shown() string {
	switch {
	case c.label != "":
		return c.label
	case c.newline():
		return "\n"
	case c.text == "\t":
		return "    "
	case len(c.text) == 1 && c.text[0] >= ' ' && c.text[0] <= '~':
		return c.text
	}
	return ui.Reveal(c.text)
}

// layout returns the place of each cell and of the end, wrapping between words.
// The last column stays free for the cursor.
func (e *Editor) layout(width int) []Place {
	places := make([]Place, len(e.cells)+1)
	at, word := Place{}, 0 // word is the first cell after the last space
	for i, c := range e.cells {
		size := ansi.StringWidth(c.shown())
		if at.Column > 0 && at.Column+size >= width && (c.text != " " || at.Column+size > width) && !c.newline() {
			shift := at.Column
			if word < i && places[word].Row == at.Row && places[word].Column > size {
				shift = places[word].Column
				for j := word; j < i; j++ {
					places[j] = Place{at.Row + 1, places[j].Column - shift}
				}
			}
			at = Place{at.Row + 1, at.Column - shift}
		}
		places[i] = at
		if at.Column += size; c.newline() || at.Column >= width {
			at = Place{at.Row + 1, 0}
		}
		if c.space() || size > 1 {
			word = i + 1
		}
	}
	places[len(e.cells)] = at
	return places
}

// View returns at most height rows, among them the cursor's, and the cursor's place in them.
func (e *Editor) View(width, height int) ([]string, Place) {
	places := e.layout(width)
	cursor := places[e.cursor]
	total := places[len(e.cells)].Row + 1
	top := max(0, min(cursor.Row-height/2, total-height))
	built := make([]strings.Builder, min(height, total))
	for i, c := range e.cells {
		switch row := places[i].Row - top; {
		case row < 0 || row >= len(built) || c.newline():
		case c.label != "":
			built[row].WriteString(style.Magenta.Paint(c.label))
		default:
			built[row].WriteString(c.shown())
		}
	}
	rows := make([]string, len(built))
	for i := range built {
		rows[i] = built[i].String()
	}
	return rows, Place{cursor.Row - top, cursor.Column}
}

// MoveRow moves the cursor up (-1) or down (1), and reports whether there was such a row.
func (e *Editor) MoveRow(by, width int) bool {
	places := e.layout(width)
	from, moved := places[e.cursor], false
	for i, place := range places {
		if place.Row == from.Row+by && place.Column <= from.Column {
			e.cursor, moved = i, true
		}
	}
	return moved
}
