package tui

import (
	"regexp"
	"strings"
	"sync"

	"homecode/cmd/internal/tui/markdown"
	"homecode/cmd/internal/tui/style"
	"homecode/cmd/internal/ui"
)

// previewBytes is more of an unfinished line than a window can show.
const previewBytes = 16 << 10

func toneStyle(tone ui.Tone) style.Style {
	switch tone {
	case ui.Notice:
		return style.Grey
	case ui.Warning:
		return style.Yellow
	case ui.Failure:
		return style.Red
	case ui.Success:
		return style.Green
	case ui.Accent:
		return style.Cyan
	case ui.Cool:
		return style.Blue
	case ui.Vivid:
		return style.Magenta
	}
	return style.None
}

// flow turns text of one tone into rows as its pieces arrive. A copy goes on independently.
type flow struct {
	tone     ui.Tone
	partial  string
	markdown markdown.Stream
}

// render returns the rows of finished text.
func render(tone ui.Tone, text string, layout markdown.Layout) []string {
	f := flow{tone: tone}
	return append(f.write(text, layout), f.end(layout)...)
}

// write returns the rows that the piece finishes.
func (f *flow) write(piece string, layout markdown.Layout) []string {
	var rows []string
	for {
		line, rest, whole := strings.Cut(piece, "\n")
		if f.partial += line; !whole {
			return rows
		}
		rows, piece = append(rows, f.line(layout)...), rest
	}
}

func (f *flow) end(layout markdown.Layout) []string {
	var rows []string
	if f.partial != "" {
		rows = f.line(layout)
	}
	return append(rows, f.markdown.End(layout)...)
}

// preview returns the rows that would follow if the text ended here.
func (f *flow) preview(layout markdown.Layout) []string {
	ahead := *f
	ahead.partial = strings.ToValidUTF8(f.partial[max(0, len(f.partial)-previewBytes):], "")
	if f.tone == ui.Markdown && strings.Trim(ahead.partial, "`-=* ") == "" {
		ahead.partial = "" // half a mark would flash as something else
	}
	return ahead.end(layout)
}

func (f *flow) line(layout markdown.Layout) []string {
	text := strings.TrimSuffix(f.partial, "\r")
	f.partial = ""
	if f.tone == ui.Diff {
		return []string{style.DiffLine(text).Paint(style.Untab(ui.Reveal(text)))}
	}
	var rows []string
	for line := range strings.SplitSeq(ui.Clean(text), "\n") {
		switch f.tone {
		case ui.Markdown:
			rows = append(rows, f.markdown.Line(line, layout)...)
		case ui.Plain: // the terminal wraps it, so that it can be copied whole
			rows = append(rows, style.Untab(line))
		default:
			rows = append(rows, style.Wrap(toneStyle(f.tone).Paint(style.Untab(line)), layout.Width)...)
		}
	}
	return rows
}

// reply is the model's text while it streams. Until agent.Text confirms it, it
// may turn out to be a call, and scrollback cannot be taken back. So from the
// first line that looks like a call, rows are shown but not finished.
type reply struct {
	sure   flow
	fed    strings.Builder // the text that sure has had
	unfed  string          // the line in progress, after any line that opens a code block
	doubt  *flow           // goes on from sure
	held   []string        // the last of doubt's rows
	opened bool            // rows have been finished
}

var (
	callStart = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(\[?\s*\{|\[\s*$|<\w|\[?\w+_\w+\s*[({]|\[?\w+\(\s*(\w+\s*[=:]|\{)|(bash|grep|find|tool)\()`)
	})
	callMark = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)<\|?/?(tool|function|invoke|think)|<[|｜]|\[TOOL_|\{\s*"(name|tool|function)"\s*:`)
	})
)

func (r *reply) write(piece string, layout markdown.Layout) []string {
	const keep = 300 // rows; more than a window has
	var rows []string
	for line := range strings.Lines(piece) {
		if r.doubt != nil {
			r.held = append(r.held[max(0, len(r.held)-keep):], r.doubt.write(line, layout)...)
			continue
		}
		if r.unfed += line; !strings.HasSuffix(line, "\n") {
			continue
		}
		body, inCode := r.unfed, r.sure.markdown.InCode()
		if !inCode && strings.HasPrefix(strings.TrimSpace(body), "```") {
			if _, body, _ = strings.Cut(body, "\n"); body == "" {
				continue // a code block is judged by its first line
			}
		}
		if !inCode && callStart().MatchString(body) || callMark().MatchString(r.unfed) {
			doubt := r.sure
			r.doubt, r.held = &doubt, doubt.write(r.unfed, layout)
		} else {
			r.fed.WriteString(r.unfed)
			rows = append(rows, r.sure.write(r.unfed, layout)...)
		}
		r.unfed = ""
	}
	return rows
}

func (r *reply) preview(layout markdown.Layout) []string {
	if r.doubt != nil {
		return append(r.held[:len(r.held):len(r.held)], r.doubt.preview(layout)...)
	}
	ahead := r.sure
	return append(ahead.write(r.unfed, layout), ahead.preview(layout)...)
}

// confirm returns the rows of the final text that are not finished yet.
func (r *reply) confirm(text string, layout markdown.Layout) []string {
	fed := r.fed.String()
	for _, start := range []string{fed, strings.TrimLeft(fed, " \r\n")} {
		if rest, ok := strings.CutPrefix(text, start); ok {
			return append(r.sure.write(rest, layout), r.sure.end(layout)...)
		}
	}
	if strings.TrimSpace(text) == strings.TrimSpace(fed) {
		return r.sure.end(layout)
	}
	// The texts differ: go on from the first row that does.
	shown := (&flow{tone: ui.Markdown}).write(fed, layout)
	rows := render(ui.Markdown, text, layout)
	for len(shown) > 0 && len(rows) > 0 && shown[0] == rows[0] {
		shown, rows = shown[1:], rows[1:]
	}
	return rows
}
