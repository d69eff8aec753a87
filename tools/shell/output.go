package shell

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"homecode/tools"
)

const (
	// outputRoom leaves space in a result for the notices that follow the output.
	outputRoom = tools.MaxOutput - 1024
	edgeRoom   = outputRoom * 2 / 5
	errorRoom  = outputRoom/5 - 200
	// heldRoom is how much is held before the middle is let go.
	heldRoom     = 64 << 10
	maxErrorLine = 300
)

// output collects what a command prints as plain text, in bounded memory.
type output struct {
	mu sync.Mutex
	// line is the raw start of a line that has not ended.
	line []byte
	body []byte
	// In a flood, head and errors are what is kept of the text before body.
	head, errors         string
	lostLines, lostBytes int
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.line = append(o.line, data...)
	end := bytes.LastIndexByte(o.line, '\n') + 1
	o.body = append(o.body, plain(string(o.line[:end]))...)
	o.line = slices.Delete(o.line, 0, end)
	if len(o.line) > heldRoom {
		o.line = []byte(lastDrawn(string(o.line)))
	}
	if len(o.line) > heldRoom {
		o.endLine()
	}
	if len(o.body) > heldRoom {
		o.shed()
	}
	return len(data), nil
}

func (o *output) endLine() {
	o.body = append(o.body, plain(string(o.line))...)
	o.line = o.line[:0]
}

// shed lets go of all but the tail of body.
func (o *output) shed() {
	text := string(o.body)
	if o.head == "" {
		o.head = strings.Clone(tools.Head(text, edgeRoom))
		text = text[len(o.head):]
	}
	tail := tools.Tail(text, edgeRoom)
	middle := text[:len(text)-len(tail)]
	o.body = append(o.body[:0], tail...)
	o.lostLines += strings.Count(middle, "\n")
	o.lostBytes += len(middle)
	if len(o.errors)+maxErrorLine >= errorRoom || !tools.MayHoldError(middle) {
		return
	}
	for line := range strings.Lines(middle) {
		line = tools.Head(strings.TrimSuffix(line, "\n"), maxErrorLine)
		if len(o.errors)+len(line) < errorRoom && tools.LooksLikeError(line) {
			o.errors += line + "\n"
		}
	}
}

// take returns what has come since the last call.
func (o *output) take() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.endLine()
	var text string
	if o.head == "" {
		text = tools.Bound(string(o.body), outputRoom)
	} else {
		o.shed()
		text = withNotice(o.head, fmt.Sprintf("[%d lines (%d bytes) left out; send the output to a file to search it]\n", o.lostLines, o.lostBytes))
		if o.errors != "" {
			text += "[errors among them]\n" + o.errors + "[...]\n"
		}
		text += string(o.body)
	}
	o.body, o.head, o.errors, o.lostLines, o.lostBytes = nil, "", "", 0, 0
	return text
}

func (o *output) waiting() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.body)+len(o.line) > 0
}

// plain removes control sequences, and keeps only the last state of a line that was redrawn.
func plain(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.Map(func(r rune) rune {
			if isControl(r) {
				return -1
			}
			return r
		}, lastDrawn(ansi.Strip(line)))
	}
	return strings.Join(lines, "\n")
}

func lastDrawn(line string) string {
	return line[strings.LastIndexByte(strings.TrimRight(line, "\r"), '\r')+1:]
}

func isControl(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) }
