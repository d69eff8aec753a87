package tui

import (
	"fmt"
	"strings"

	"homecode/agent"
	"homecode/cmd/internal/tui/markdown"
	"homecode/cmd/internal/tui/style"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
	"homecode/tools"
)

// maxResultDiff is how many rows of a diff follow a call that nobody was asked about.
const maxResultDiff = 60

// transcript turns events and text into finished lines, and keeps what is unfinished.
type transcript struct {
	layout markdown.Layout
	status ui.Status

	finished []string // not painted yet
	written  bool     // there is a line to keep a distance from
	blank    bool     // the last line is empty
	gap      bool     // the next line starts a new paragraph

	flow  *flow
	reply *reply
	later []string // lines that wait for the reply's end, so as not to split it

	call      *agent.ToolCall
	shownDiff string // the diff that a question about this call left in the scrollback
	activity  string // what the model is doing
	reading   *chat.Progress
	callBytes int64
}

func (t *transcript) take() []string {
	lines := t.finished
	t.finished = nil
	return lines
}

func (t *transcript) commit(lines []string) {
	for _, line := range lines {
		if t.needsGap() && line != "" {
			t.finished = append(t.finished, "")
		}
		t.finished = append(t.finished, line)
		t.written, t.blank, t.gap = true, line == "", false
	}
}

func (t *transcript) needsGap() bool { return t.gap && t.written && !t.blank }

// add finishes lines that are not the reply's.
func (t *transcript) add(lines ...string) {
	if t.reply != nil {
		t.later = append(t.later, lines...)
	} else {
		t.commit(lines)
	}
}

func (t *transcript) print(tone ui.Tone, text string) {
	streamed := t.flow != nil
	t.endStream()
	if text != "" {
		t.add(render(tone, text, t.layout)...)
	} else if !streamed {
		t.add("")
	}
}

func (t *transcript) stream(tone ui.Tone, piece string) {
	if t.flow == nil || t.flow.tone != tone {
		t.endStream()
		t.flow = &flow{tone: tone}
	}
	t.add(t.flow.write(piece, t.layout)...)
}

func (t *transcript) endStream() {
	if t.flow != nil {
		t.add(t.flow.end(t.layout)...)
		t.flow = nil
	}
}

// echo records what the user sent.
func (t *transcript) echo(shown string) {
	t.endStream()
	rows := style.Wrap(style.Cyan.Paint(strings.TrimRight(shown, "\n")), t.layout.Width-promptWidth)
	t.gap = t.gap || t.reply == nil
	t.add(style.Hang(promptMark(), rows)...)
	t.gap = t.gap || t.reply == nil
}

func (t *transcript) show(event agent.Event) {
	if delta, ok := event.(agent.Delta); ok {
		t.delta(delta.Delta)
		return
	}
	t.rest()
	switch event := event.(type) {
	case agent.Usage:
		if t.status.Timings {
			t.print(ui.Notice, ui.Timings(event.Usage))
		}
		return
	case agent.Text:
		t.openReply()
		t.commitReply(t.reply.confirm(event.Text, t.layout))
	}
	t.closeReply()
	switch event := event.(type) {
	case agent.ToolCall:
		t.call, t.shownDiff = &event, ""
	case agent.ToolResult:
		t.result(event)
	case agent.Nudge:
		t.add(style.Grey.Paint(style.Fit("↻ "+ui.OneLine(event.Text), t.layout.Width)))
	case agent.Notice:
		t.print(ui.Notice, event.Text)
	case agent.Done:
		t.call = nil
		if ending := ui.Ending(event); ending.Text != "" {
			t.print(ending.Tone, ending.Text)
		}
	}
}

// rest ends the signs that the model is at work.
func (t *transcript) rest() {
	t.activity, t.reading, t.callBytes = "", nil, 0
	t.endStream()
}

func (t *transcript) delta(delta chat.Delta) {
	t.reading = delta.Progress
	switch {
	case delta.Progress != nil:
		t.activity = "Reading the prompt"
	case delta.Reasoning != "":
		t.activity = "Thinking"
		if t.status.Thoughts {
			t.stream(ui.Notice, delta.Reasoning)
		}
	case delta.Call != "":
		t.callBytes += int64(len(delta.Call))
		t.activity = "Preparing a call"
		if t.callBytes >= 200 {
			t.activity += " (" + ui.Size(t.callBytes) + ")"
		}
	case delta.Text != "":
		t.activity = "Writing"
		t.openReply()
		t.commitReply(t.reply.write(delta.Text, t.layout))
	}
}

func (t *transcript) openReply() {
	if t.reply == nil {
		t.endStream()
		t.reply = &reply{sure: flow{tone: ui.Markdown}}
	}
}

func (t *transcript) commitReply(rows []string) {
	if len(rows) > 0 && !t.reply.opened {
		t.reply.opened, t.gap = true, true
	}
	t.commit(rows)
}

// closeReply drops what is left of the reply.
func (t *transcript) closeReply() {
	if t.reply != nil {
		t.gap = t.gap || t.reply.opened
		t.commit(t.later)
		t.reply, t.later = nil, nil
	}
}

// keepReply finishes the reply as it stands, when no event will.
func (t *transcript) keepReply() {
	if t.reply != nil {
		t.commitReply(t.reply.preview(t.layout))
		t.closeReply()
	}
}

func (t *transcript) callLine(mark, name, note string) string {
	line := mark + " " + style.Bold.Paint(ui.OneLine(name))
	if t.call != nil && t.call.Subject != "" {
		line += " " + ui.OneLine(t.call.Subject)
	}
	return style.Fit(line, t.layout.Width-len(note)) + style.Grey.Paint(note)
}

func (t *transcript) result(result agent.ToolResult) {
	mark := ui.Mark(result.Status)
	t.add(t.callLine(toneStyle(mark.Tone).Paint(mark.Text), result.Name, ui.Refusal(result.Status)))
	t.call = nil
	if result.Status != tools.Declined { // that text is for the model
		for _, line := range ui.Excerpt(result) {
			room := t.layout.Width - 2
			t.add(style.Hang("  ", style.Wrap(style.Grey.Paint(style.Fit(style.Untab(line), 2*room-20)), room))...)
		}
	}
	if result.Diff != "" && result.Diff != t.shownDiff {
		rows := diffRows(result.Diff, t.layout)
		if hidden := len(rows) - maxResultDiff; hidden > 1 {
			rows = append(rows[:maxResultDiff], style.Grey.Paint(fmt.Sprintf("  … %d more lines; /diff shows all", hidden)))
		}
		t.add(rows...)
	}
}

// diffRows indents a diff under its call, which already names the file if there is only one.
func diffRows(diff string, layout markdown.Layout) []string {
	if head := strings.SplitN(diff, "\n", 3); len(head) == 3 && strings.HasPrefix(head[0], "--- ") &&
		strings.HasPrefix(head[1], "+++ ") && strings.HasPrefix(head[2], "@@") && !strings.Contains(head[2], "\n+++ ") {
		diff = head[2]
	}
	return style.Hang("  ", render(ui.Diff, diff, layout))
}

// unfinished returns the live rows of the reply and of streamed text.
func (t *transcript) unfinished() []string {
	var rows []string
	gap := t.needsGap()
	if t.reply != nil {
		rows = t.reply.preview(t.layout)
		gap = gap || len(rows) > 0 && !t.reply.opened && t.written && !t.blank
	}
	if len(t.later) > 0 {
		rows = append(append(rows, ""), t.later...)
	}
	if t.flow != nil {
		rows = append(rows, t.flow.preview(t.layout)...)
	}
	if gap && len(rows) > 0 && rows[0] != "" {
		rows = append([]string{""}, rows...)
	}
	return rows
}
