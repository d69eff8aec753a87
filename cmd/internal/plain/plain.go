// Package plain is the screen for -p, pipes and sub-commands: results on one
// stream, everything else on another, and no cursor movement but a download bar's.
package plain

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"homecode/agent"
	"homecode/cmd/internal/ui"
	"homecode/tools"
)

// maxSummary is how many characters of a call or a nudge are shown.
const maxSummary = 200

// Options says where a Screen writes and reads.
type Options struct {
	// Out gets replies and results, and Err all else.
	Out, Err io.Writer
	// JSON leaves Out to events, one object a line.
	JSON bool
	// In gives answers to questions. It is nil when no person is there.
	In io.Reader
	// ErrIsTerminal allows download bars.
	ErrIsTerminal bool
}

// Screen is a ui.Screen that writes lines.
type Screen struct {
	options Options
	answers *lineReader
	asking  chan struct{} // held for the length of a question

	mu       sync.Mutex
	timings  bool
	subject  string  // of the call in progress
	partial  ui.Line // what Stream has of its current line
	panel    map[string]bool
	meter    ui.Meter
	reported time.Time
	bar      *progressbar.ProgressBar
	failure  error
}

var _ ui.Screen = (*Screen)(nil)

// New returns a Screen.
func New(options Options) *Screen {
	s := &Screen{options: options, asking: make(chan struct{}, 1)}
	if options.In != nil {
		s.answers = newLineReader(options.In)
	}
	return s
}

// Flush writes what Stream still holds and removes a download bar. It returns
// the first error in writing to Out, such as a full disk.
func (s *Screen) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStream()
	s.clearBar()
	return s.failure
}

// Show implements ui.Screen. Deltas are left out, since they may yet turn out to be a call.
func (s *Screen) Show(event agent.Event) {
	if _, ok := event.(agent.Delta); ok {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStream()
	if !s.options.JSON {
		s.describe(event)
	} else if object := public(event); object != nil {
		s.encode(object)
	}
	switch event := event.(type) {
	case agent.Notice:
		s.write(ui.Notice, event.Text)
	case agent.Usage:
		if s.timings {
			s.write(ui.Notice, ui.Timings(event.Usage))
		}
	case agent.Done:
		if ending := ui.Ending(event); ending.Text != "" {
			s.write(ending.Tone, ending.Text)
		}
	}
}

// describe writes the events that JSON would otherwise carry.
func (s *Screen) describe(event agent.Event) {
	switch event := event.(type) {
	case agent.Text:
		if strings.TrimSpace(event.Text) != "" {
			s.write(ui.Markdown, event.Text)
		}
	case agent.ToolCall:
		s.subject = event.Subject
	case agent.ToolResult:
		s.write(ui.Notice, ui.Mark(event.Status).Text+" "+ui.Shorten(event.Name+" "+s.subject, maxSummary)+ui.Refusal(event.Status))
		if event.Status != tools.OK {
			for _, line := range ui.Excerpt(event) {
				s.write(ui.Notice, "  "+line)
			}
		}
		s.subject = ""
	case agent.Nudge:
		s.write(ui.Notice, "↻ "+ui.Shorten(event.Text, maxSummary))
	}
}

// Print implements ui.Screen.
func (s *Screen) Print(tone ui.Tone, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endStream()
	s.write(tone, text)
}

// Stream implements ui.Screen. It writes whole lines, so that a character or
// escape sequence split between pieces is still recognised.
func (s *Screen) Stream(tone ui.Tone, piece string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if tone != s.partial.Tone {
		s.endStream()
	}
	if end := strings.LastIndexByte(piece, '\n') + 1; end > 0 {
		s.write(tone, s.partial.Text+piece[:end])
		s.partial.Text, piece = "", piece[end:]
	}
	s.partial = ui.Line{Tone: tone, Text: s.partial.Text + piece}
}

func (s *Screen) endStream() {
	if s.partial.Text != "" {
		s.write(s.partial.Tone, s.partial.Text)
		s.partial.Text = ""
	}
}

// Panel implements ui.Screen by writing the lines that are new.
func (s *Screen) Panel(lines []ui.Line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := make(map[string]bool, len(lines))
	for _, line := range lines {
		if !s.panel[line.Text] {
			s.write(ui.Notice, line.Text)
		}
		shown[line.Text] = true
	}
	s.panel = shown
}

// Status implements ui.Screen. Only Timings matters here.
func (s *Screen) Status(status ui.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timings = status.Timings
}

func (s *Screen) write(tone ui.Tone, text string) {
	text = strings.TrimSuffix(ui.Clean(text), "\n") + "\n"
	if !s.options.JSON && (tone == ui.Plain || tone == ui.Markdown || tone == ui.Diff) {
		s.result(text)
		return
	}
	s.clearBar()
	fmt.Fprint(s.options.Err, text)
}

func (s *Screen) result(text string) {
	s.clearBar()
	if _, err := io.WriteString(s.options.Out, text); err != nil && s.failure == nil {
		s.failure = fmt.Errorf("write the output: %w", err)
	}
}
