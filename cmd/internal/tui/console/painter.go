package console

import (
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"homecode/cmd/internal/tui/style"
)

// Frame is one update of the terminal.
type Frame struct {
	// Finished lines go above the live rows, for good. They may be of any width.
	Finished []string
	// Live rows replace the last frame's. They must fit the window.
	Live []string
	// Row and Column place the cursor among the live rows.
	Row, Column int
	Width       int
}

// Painter draws frames, sending only the rows that changed.
type Painter struct {
	Out io.Writer
	// Bare removes all styles.
	Bare bool
	// Reflows says that the terminal wraps its lines again when it narrows.
	Reflows bool
	last    Frame
}

// eraseDown starts in the second column, since tmux takes an erase from the
// top left corner for a clear, and copies the screen into its scrollback.
const eraseDown = ansi.EraseEntireLine + "\x1b[C" + ansi.EraseScreenBelow + "\r"

// Paint draws a frame. A terminal that takes no output is gone, which its input shows too.
func (p *Painter) Paint(frame Frame) {
	old := p.last
	afresh := len(frame.Finished) > 0 || frame.Width != old.Width || len(frame.Live) == 0
	if !afresh && frame.Row == old.Row && frame.Column == old.Column && slices.Equal(frame.Live, old.Live) {
		return
	}
	var out strings.Builder
	out.WriteString(ansi.SetModeSynchronizedOutput + ansi.HideCursor + "\r" + up(p.rowsAboveCursor(frame.Width)))
	if afresh {
		out.WriteString(eraseDown)
		old.Live = nil
	}
	for _, line := range frame.Finished {
		out.WriteString(p.dress(line) + "\r\n")
	}
	for i, row := range frame.Live {
		if i > 0 {
			out.WriteString("\r\n")
		}
		if i == len(frame.Live)-1 && len(old.Live) > len(frame.Live) {
			out.WriteString(eraseDown + p.dress(row))
		} else if i >= len(old.Live) || row != old.Live[i] {
			out.WriteString(ansi.EraseEntireLine + p.dress(row))
		}
	}
	out.WriteString("\r" + up(len(frame.Live)-1-frame.Row))
	if frame.Column > 0 {
		out.WriteString(ansi.CursorForward(frame.Column))
	}
	_, _ = io.WriteString(p.Out, out.String()+ansi.ShowCursor+ansi.ResetModeSynchronizedOutput)
	frame.Finished = nil
	p.last = frame
}

// Clear empties the window. The next frame starts at its top.
func (p *Painter) Clear() {
	p.Paint(Frame{Width: p.last.Width})
	_, _ = io.WriteString(p.Out, ansi.CursorHomePosition+ansi.EraseEntireScreen)
}

// rowsAboveCursor counts the rows from the top of the last frame to the cursor, in a window of this width.
func (p *Painter) rowsAboveCursor(width int) int {
	if !p.Reflows || width >= p.last.Width || len(p.last.Live) == 0 {
		return p.last.Row
	}
	rows := min(p.last.Column/width, len(style.Break(p.last.Live[p.last.Row], width))-1)
	for _, row := range p.last.Live[:p.last.Row] {
		rows += len(style.Break(row, width))
	}
	return rows
}

func (p *Painter) dress(line string) string {
	if p.Bare {
		return ansi.Strip(line)
	}
	return line
}

func up(rows int) string {
	if rows <= 0 {
		return ""
	}
	return ansi.CursorUp(rows)
}
