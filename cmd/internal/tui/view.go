package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/spinner"
	"github.com/charmbracelet/x/ansi"

	"homecode/cmd/internal/tui/console"
	"homecode/cmd/internal/tui/editor"
	"homecode/cmd/internal/tui/style"
	"homecode/cmd/internal/ui"
)

// spinnerDelay keeps quick commands from flashing a spinner.
const spinnerDelay = 150 * time.Millisecond

// block is rows with the cursor among them.
type block struct {
	rows   []string
	cursor editor.Place
}

// below returns the block under other rows.
func (b block) below(rows ...string) block {
	b.cursor.Row += len(rows)
	b.rows = slices.Concat(rows, b.rows)
	return b
}

// frame lays the screen out from the bottom up, so that the input always has room.
func (m *model) frame(now time.Time) console.Frame {
	width, height := m.width(), max(m.height-1, 1)
	held := m.options.HoldWhileTyping && !m.prompt.Empty() && len(m.questions) == 0
	b := m.prompt.view(width, max(height/3, 1))
	if len(m.questions) > 0 {
		b = m.questionView(b, height-2, now)
	} else {
		b = b.below(m.queueRows()...).below(m.waitRows(now)...)
	}
	b.rows = append(b.rows, m.statusRow(now))
	b = b.below(m.panelRows(min(height/2, height-len(b.rows)-1))...)

	var above []string
	if !held {
		above = m.output.unfinished()
	}
	if call := m.output.call; call != nil && len(m.questions) == 0 {
		if len(above) == 0 && m.output.needsGap() {
			above = []string{""}
		}
		above = append(above, m.output.callLine(spin(now), call.Name, ""))
	}
	if len(above) > 0 || m.output.written && !m.output.blank {
		above = append(above, "")
	}
	b = b.below(breakRows(above[max(0, len(above)-height):], width)...)

	top := min(max(0, len(b.rows)-height), b.cursor.Row)
	frame := console.Frame{Width: width, Row: b.cursor.Row - top, Column: min(b.cursor.Column, width-1)}
	for _, row := range b.rows[top:min(top+height, len(b.rows))] {
		frame.Live = append(frame.Live, style.Fit(row, width))
	}
	if !held {
		frame.Finished = m.output.take()
	}
	return frame
}

func breakRows(lines []string, width int) []string {
	var rows []string
	for _, line := range lines {
		rows = append(rows, style.Break(line, width)...)
	}
	return rows
}

// questionView shows the first question, with the draft if that has the keys.
// What does not fit goes to the scrollback, so that none of it is out of reach.
func (m *model) questionView(draft block, height int, now time.Time) block {
	q := m.questions[0]
	if q.lastKey.IsZero() {
		q.lastKey = now
	}
	b := q.form.controls(m.width(), height*2/3)
	room := height - len(b.rows)
	if !q.focused {
		hint := ""
		if !m.prompt.Empty() {
			hint = style.Yellow.Paint("Press Tab to answer.") + style.Grey.Paint(" Your draft is kept.")
		}
		b = draft.below(hint)
		room = min(room, height-len(b.rows))
	}
	if q.spilled {
		return b
	}
	about := q.form.about(m.output.layout)
	if rows := breakRows(about, m.width()); len(rows) <= room {
		return b.below(rows...)
	}
	q.spilled, m.output.gap = true, true
	m.output.commit(about)
	if a, ok := q.form.(*approval); ok {
		m.output.shownDiff = a.asked.Diff
	}
	return b
}

func spin(now time.Time) string {
	frames := spinner.MiniDot.Frames
	return style.Magenta.Paint(frames[now.UnixNano()/int64(spinner.MiniDot.FPS)%int64(len(frames))])
}

// waitRows says what the user is waiting for.
func (m *model) waitRows(now time.Time) []string {
	label, since := m.output.activity, now
	if m.running != nil {
		since = m.running.since
	}
	var detail []string
	switch reading := m.output.reading; {
	case m.leaving:
		return []string{spin(now) + " Stopping" + style.Grey.Paint(" · Ctrl+C leaves at once")}
	case m.running != nil && m.running.cancelled:
		return []string{spin(now) + " Stopping"}
	case m.meter.Progress != ui.Progress{}:
		label, since = ui.OneLine(m.meter.Label), m.waitingSince
		if m.meter.Total > 0 {
			detail = []string{m.bar(m.meter.Done, m.meter.Total, m.meter.Figures(now))}
		}
	case reading != nil && reading.Total > reading.Cached:
		done, total := reading.Processed-reading.Cached, reading.Total-reading.Cached
		label += fmt.Sprintf(" %d%% (%d of %d tokens)", 100*done/total, done, total)
	case label == "" && now.Sub(since) < spinnerDelay:
		return nil
	}
	notes := ""
	if waited := now.Sub(since); waited >= time.Second && detail == nil {
		notes = " · " + ui.Duration(waited)
	}
	if m.running != nil {
		notes += " · Esc cancels"
	}
	row := spin(now) + " " + cmp.Or(label, "Working")
	if ansi.StringWidth(row+notes) <= m.width() {
		row += style.Grey.Paint(notes)
	}
	return append([]string{row}, detail...)
}

func (m *model) bar(done, total int64, figures string) string {
	share := min(max(float64(done)/float64(total), 0), 1)
	// The width allows for the longest figures, so that the bar does not twitch.
	cells := min(max(m.width()-52, 5), 30)
	full := int(share * float64(cells))
	return fmt.Sprintf("  %s%s %3d%% %s", style.Cyan.Paint(strings.Repeat("━", full)),
		style.Grey.Paint(strings.Repeat("─", cells-full)), int(share*100), style.Grey.Paint(figures))
}

func (m *model) queueRows() []string {
	var rows []string
	for _, waiting := range m.queue {
		if waiting.run == nil {
			rows = append(rows, style.Grey.Paint("  next: "+ui.OneLine(waiting.shown)))
		}
	}
	return clip(rows, 4)
}

func (m *model) panelRows(height int) []string {
	var rows []string
	for _, line := range m.panel {
		rows = append(rows, render(line.Tone, line.Text+"\n", m.output.layout)...)
	}
	if len(rows) == 0 || height < 2 {
		return nil
	}
	return append(clip(rows, height-1), "")
}

func clip(rows []string, height int) []string {
	if len(rows) <= height {
		return rows
	}
	return append(rows[:height-1], style.Grey.Paint(fmt.Sprintf("  … %d more", len(rows)-height+1)))
}

func (m *model) statusRow(now time.Time) string {
	if now.Sub(m.interrupted) < exitWindow && !m.leaving {
		return style.Yellow.Paint("  Press Ctrl+C again to exit")
	}
	status, separator := m.output.status, style.Grey.Paint(" · ")
	var parts []string
	if status.Window > 0 {
		percent, look := 100*status.Used/status.Window, style.Grey
		if percent >= 90 {
			look = style.Red
		} else if percent >= 70 {
			look = style.Yellow
		}
		parts = append(parts, look.Paint(fmt.Sprintf("context %d%%", percent)))
	}
	if status.Persona != "" {
		parts = append(parts, style.Grey.Paint(ui.OneLine(status.Persona)))
	}
	if status.MaxTokens != "" {
		parts = append(parts, style.Grey.Paint("max "+ui.OneLine(status.MaxTokens)))
	}
	// In a narrow window, the model's name gives way.
	if status.Model != "" {
		room := max(m.width()-5-ansi.StringWidth(strings.Join(parts, separator)), 10)
		parts = slices.Insert(parts, 0, style.Grey.Paint(style.Fit(ui.OneLine(status.Model), room)))
	}
	return "  " + strings.Join(parts, separator)
}
