package tui

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"homecode/cmd/internal/tui/editor"
	"homecode/cmd/internal/tui/markdown"
	"homecode/cmd/internal/tui/style"
	"homecode/cmd/internal/ui"
	"homecode/tools"
)

const (
	// focusDelay is the quiet that a question needs before it takes keys. A key
	// that comes sooner was on its way before the question could be read.
	focusDelay = 350 * time.Millisecond
	// aloneDelay is the quiet after a letter that makes it an answer, not the start of a word.
	aloneDelay = 300 * time.Millisecond
)

// form is one kind of question.
type form interface {
	// about returns what the user must be able to read in full.
	about(layout markdown.Layout) []string
	// controls returns the rows that take the answer.
	controls(width, height int) block
	// key reports whether the key completes the answer.
	key(pressed tea.KeyMsg) bool
	// paste reports whether the form takes pasted text.
	paste(text string) bool
	// record returns what stays in the scrollback after the answer.
	record(layout markdown.Layout) []string
}

// question is a form that waits for its answer. It never takes the keys from a
// draft: it gets them once the input is empty and quiet, or by Tab.
type question struct {
	form    form
	done    chan error
	lastKey time.Time // or when the question was first drawn
	focused bool
	spilled bool // about was too tall, and is in the scrollback
}

func (q *question) permission() bool {
	_, is := q.form.(*approval)
	return is
}

// timed reports whether the question waits for a moment to pass.
func (q *question) timed(draftEmpty bool) bool {
	if a, ok := q.form.(*approval); ok && q.focused {
		return a.letter()
	}
	return !q.focused && draftEmpty
}

func (m *model) ask(q *question) {
	m.output.endStream()
	m.prompt.dismiss()
	// Whoever has just sent a command expects its menu, and is not kept waiting.
	q.focused = !q.permission() && m.prompt.Empty() && time.Since(m.commanded) < time.Second
	m.questions = append(m.questions, q)
	if m.leaving {
		m.settle(q, context.Canceled)
	}
}

// settle ends a question, unless it has ended.
func (m *model) settle(q *question, err error) {
	if i := slices.Index(m.questions, q); i >= 0 {
		m.questions = slices.Delete(m.questions, i, i+1)
		if err == nil {
			if !q.permission() && !q.spilled {
				m.output.add(q.form.about(m.output.layout)...)
			}
			m.output.add(q.form.record(m.output.layout)...)
		}
		q.done <- err
	}
}

func (m *model) backOut() {
	q := m.questions[0]
	if q.permission() {
		m.cancel()
	}
	m.settle(q, context.Canceled)
}

// tendQuestion does what the passing of time decides.
func (m *model) tendQuestion(now time.Time) {
	if len(m.questions) == 0 || m.questions[0].lastKey.IsZero() {
		return
	}
	q := m.questions[0]
	quiet := now.Sub(q.lastKey)
	if a, ok := q.form.(*approval); ok && q.focused && quiet >= aloneDelay && a.letter() && a.takeLetter() {
		m.settle(q, nil)
	}
	q.focused = q.focused || quiet >= focusDelay && m.prompt.Empty() && m.prompt.search == nil
}

// answer gives a key to the question in view, and reports whether it took it.
func (m *model) answer(pressed tea.KeyMsg) bool {
	if len(m.questions) == 0 {
		return false
	}
	q := m.questions[0]
	seen := !q.lastKey.IsZero()
	if seen {
		q.lastKey = time.Now()
	}
	switch {
	case pressed.Type == tea.KeyEsc:
		m.backOut()
	case pressed.Type == tea.KeyTab && seen:
		m.prompt.dismiss()
		q.focused = !q.focused || m.prompt.Empty()
	case !q.focused:
		return false
	case q.form.key(pressed):
		m.settle(q, nil)
	}
	return true
}

// approval asks for permission.
type approval struct {
	asked      tools.Question
	typed      editor.Editor
	explaining bool // the answer is no, and typed is the reason
	verdict    tools.Verdict
}

func (a *approval) about(layout markdown.Layout) []string {
	head := style.Yellow.With(style.Bold).Paint("? ") + style.Bold.Paint(ui.OneLine(a.asked.Tool))
	target := strings.Split(style.Untab(ui.Reveal(a.asked.Target)), "\n")
	rows := []string{head + " " + target[0]}
	if len(target) > 1 || ansi.StringWidth(rows[0]) > layout.Width {
		rows = append([]string{head}, style.Hang("  ", target)...)
	}
	rows = append(rows, diffRows(a.asked.Diff, layout)...)
	layout.Width -= 2
	return append(rows, style.Hang("  ", render(ui.Warning, a.asked.Warning, layout))...)
}

func (a *approval) controls(width, height int) block {
	if a.explaining {
		return field(promptMark(), &a.typed, width, height-1).below(style.Bold.Paint("Why not?") + style.Grey.Paint(" Tell the model, or just press Enter."))
	}
	rows := []string{style.Bold.Paint("Allow?")}
	for _, answer := range ui.Answers(a.asked) {
		answer = style.Cyan.With(style.Bold).Paint(answer[:3]) + answer[3:]
		if last := &rows[len(rows)-1]; ansi.StringWidth(*last+"  "+answer) <= width {
			*last += "  " + answer
		} else { // what a grant would cover must be readable in full
			rows = append(rows, style.Hang("        ", style.Wrap(answer, width-8))...)
		}
	}
	return field(promptMark(), &a.typed, width, height-len(rows)).below(rows...)
}

func (a *approval) key(pressed tea.KeyMsg) bool {
	if pressed.Type != tea.KeyEnter || pressed.Alt {
		a.typed.Key(pressed)
		return false
	}
	if text, _ := a.typed.Take(); a.explaining {
		a.verdict = tools.Verdict{Reason: text}
	} else {
		a.verdict = ui.ParseVerdict(a.asked, text)
	}
	return true
}

// letter reports whether just the key of an answer on offer has been typed.
func (a *approval) letter() bool {
	text := a.typed.Text()
	return !a.explaining && len(text) == 1 && (strings.EqualFold(text, "n") || ui.ParseVerdict(a.asked, text).Choice != tools.No)
}

// takeLetter acts on that key, and reports whether the answer is complete.
func (a *approval) takeLetter() bool {
	text, _ := a.typed.Take()
	a.verdict = ui.ParseVerdict(a.asked, text)
	a.explaining = a.verdict.Choice == tools.No
	return !a.explaining
}

func (a *approval) paste(text string) bool {
	if a.explaining || !a.typed.Empty() {
		a.explaining = true // whatever the text spells, it is a reason
		a.typed.Paste(text)
	}
	return a.explaining
}

func (a *approval) record(layout markdown.Layout) []string {
	switch {
	case a.verdict.Choice == tools.AlwaysTool:
		return render(ui.Notice, "Always allowing "+ui.OneLine(a.asked.Always)+"; /permissions takes it back.", layout)
	case a.verdict.Choice == tools.AlwaysTarget:
		return render(ui.Notice, "Always allowing this exact target; /permissions takes it back.", layout)
	case a.verdict.Reason != "":
		return answerRows("no: "+a.verdict.Reason, layout)
	}
	return nil
}

func answerRows(answer string, layout markdown.Layout) []string {
	return style.Hang(promptMark(), style.Wrap(style.Cyan.Paint(style.Fit(ui.OneLine(answer), 3*layout.Width)), layout.Width-promptWidth))
}

func titleRows(title string, layout markdown.Layout) []string {
	return style.Wrap(style.Bold.Paint(style.Untab(ui.Clean(title))), layout.Width)
}

// choice asks for one of several options.
type choice struct {
	title    string
	options  []string
	selected int
	digits   string // the number being typed
}

func (c *choice) about(layout markdown.Layout) []string { return titleRows(c.title, layout) }
func (c *choice) paste(string) bool                     { return false }

func (c *choice) record(layout markdown.Layout) []string {
	return answerRows(c.options[c.selected], layout)
}

func (c *choice) controls(_, height int) block {
	digits := len(strconv.Itoa(len(c.options)))
	rows := list(len(c.options), c.selected, min(height-2, 15), func(i int, look style.Style) string {
		number := strconv.Itoa(i + 1)
		option := strings.ReplaceAll(style.Untab(ui.Clean(c.options[i])), "\n", " ") // its spaces may line up columns
		return look.Paint(strings.Repeat(" ", digits-len(number)) + number + ". " + option)
	})
	const help = "↑↓ or a number, then Enter · Esc backs out "
	return block{append(rows, style.Grey.Paint(help)), editor.Place{Row: len(rows), Column: ansi.StringWidth(help)}}
}

func (c *choice) key(pressed tea.KeyMsg) bool {
	name := pressed.String()
	for _, digits := range []string{c.digits + name, name} {
		if n, err := strconv.Atoi(digits); err == nil && n >= 1 && n <= len(c.options) {
			c.selected, c.digits = n-1, digits
			return false
		}
	}
	c.selected, c.digits = (c.selected+step(pressed)+len(c.options))%len(c.options), ""
	return name == "enter"
}

// entry asks for a line of text.
type entry struct {
	prompt string
	typed  editor.Editor
	text   string
}

func (e *entry) about(layout markdown.Layout) []string  { return titleRows(e.prompt, layout) }
func (e *entry) record(layout markdown.Layout) []string { return answerRows(e.text, layout) }

func (e *entry) controls(width, height int) block {
	return field(promptMark(), &e.typed, width, height-1).below(style.Grey.Paint("Enter answers · Esc backs out"))
}

func (e *entry) key(pressed tea.KeyMsg) bool {
	if pressed.String() != "enter" {
		e.typed.Key(pressed)
		return false
	}
	e.text, _ = e.typed.Take()
	return true
}

func (e *entry) paste(text string) bool {
	e.typed.Paste(text)
	return true
}
