package tui

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/bubbles/spinner"
	tea "github.com/charmbracelet/bubbletea"

	"homecode/cmd/internal/tui/console"
	"homecode/cmd/internal/tui/markdown"
	"homecode/cmd/internal/ui"
)

const (
	frameInterval = 16 * time.Millisecond
	// exitWindow is how soon a second Ctrl+C must follow the first.
	exitWindow = 2 * time.Second
	// abortWait bounds the wait for cancelled work when nobody is there to insist.
	abortWait = 5 * time.Second
)

// display is the terminal as the model uses it.
type display interface {
	Size() (width, height int)
	Paint(frame console.Frame)
	Clear()
	Suspend() error
}

// model is the screen's state. It holds nothing of finished output.
type model struct {
	options Options
	display display
	post    func(change)
	ctx     context.Context
	handler ui.Handler

	output       transcript
	prompt       prompt
	questions    []*question
	panel        []ui.Line
	meter        ui.Meter
	waitingSince time.Time

	running *work
	queue   []job

	height      int
	painted     time.Time
	alarm       *time.Timer // the one wake-up that is due; an idle screen has none
	interrupted time.Time   // the last Ctrl+C
	commanded   time.Time   // when a /command was sent, if that was the last key
	drafted     string
	leaving     bool
	abandon     bool // leave without waiting for the work
	outcome     error
}

// job is work that waits its turn: a typed line, or a function from Do.
type job struct {
	line, shown string
	run         func(context.Context) error
}

type work struct {
	cancel    context.CancelFunc
	cancelled bool
	since     time.Time
}

func newModel(options Options, display display, post func(change)) *model {
	m := &model{options: options, display: display, post: post}
	m.prompt.path = options.History
	m.prompt.warn = func(err error) { m.output.print(ui.Warning, err.Error()) }
	m.alarm = time.AfterFunc(time.Hour, func() { post(func(*model) {}) })
	m.alarm.Stop()
	m.measure()
	return m
}

func (m *model) measure() {
	width, height := m.display.Size()
	m.output.layout, m.height = markdown.Layout{Width: width, Bare: m.options.NoColor}, height
}

func (m *model) width() int { return m.output.layout.Width }

// Init implements tea.Model by asking for the first frame.
func (m *model) Init() tea.Cmd {
	m.post(func(*model) {})
	return nil
}

// View implements tea.Model. It is empty because Update paints, and only when a frame is due.
func (m *model) View() string { return "" }

// Update implements tea.Model.
func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	m.measure()
	switch message := message.(type) {
	case change:
		message(m)
	case tea.KeyMsg:
		m.key(message)
	}
	if m.leaving && (m.running == nil || m.abandon) {
		m.alarm.Stop()
		return m, tea.Quit
	}
	now := time.Now()
	m.tendQuestion(now)
	if wait := frameInterval - now.Sub(m.painted); wait > 0 {
		m.alarm.Reset(wait)
		return m, nil
	}
	m.display.Paint(m.frame(now))
	m.painted = now
	if m.animated(now) {
		m.alarm.Reset(spinner.MiniDot.FPS)
	}
	return m, nil
}

// animated reports whether the screen will change with time alone.
func (m *model) animated(now time.Time) bool {
	if now.Sub(m.interrupted) < exitWindow {
		return true
	}
	if len(m.questions) > 0 {
		return m.questions[0].timed(m.prompt.Empty())
	}
	return m.running != nil || m.meter.Progress != ui.Progress{} || m.output.activity != ""
}

// flush writes all that is left, and no live rows.
func (m *model) flush() {
	m.output.endStream()
	m.output.keepReply()
	if lines := m.output.take(); len(lines) > 0 {
		m.display.Paint(console.Frame{Finished: lines, Width: m.width()})
	}
}

func (m *model) key(key tea.KeyMsg) {
	defer m.reportDraft()
	name := key.String()
	m.commanded = time.Time{}
	if name != "ctrl+c" {
		defer func() { m.interrupted = time.Time{} }()
	}
	switch {
	case name == "ctrl+c":
		m.interrupt()
	case name == "ctrl+z":
		if err := m.display.Suspend(); err != nil {
			m.abort(err.Error())
		}
	case name == "ctrl+l":
		m.display.Clear()
	case name == "ctrl+d" && m.prompt.Empty():
		m.leave()
	case m.leaving, m.answer(key):
	case name == "esc":
		if !m.prompt.dismiss() {
			m.cancel()
		}
	default:
		if m.prompt.key(key, m.width()-promptWidth, m.handler.Complete) {
			m.submit()
		}
	}
}

func (m *model) paste(text string, tooLong bool) {
	defer m.reportDraft()
	switch {
	case tooLong:
		m.output.print(ui.Warning, fmt.Sprintf("That paste is over %d MiB. Save it to a file and name the file instead.", console.MaxPaste>>20))
	case len(m.questions) > 0 && m.questions[0].focused && m.questions[0].form.paste(text):
	default:
		m.prompt.paste(text)
		if len(m.questions) > 0 {
			m.questions[0].focused = false
		}
	}
}

func (m *model) reportDraft() {
	if text := m.prompt.Text(); text != m.drafted {
		m.drafted = text
		m.handler.Draft(text)
	}
}

// interrupt handles Ctrl+C, which stops the nearest thing.
func (m *model) interrupt() {
	again := time.Since(m.interrupted) < exitWindow
	m.interrupted = time.Now()
	switch {
	case m.leaving:
		m.abandon = true
	case again:
		m.leave()
	case len(m.questions) > 0:
		m.backOut()
	case m.prompt.search != nil:
		m.prompt.dismiss()
	case m.running != nil:
		m.cancel()
	default:
		m.prompt.dismiss()
		m.prompt.Clear()
	}
}

// cancel stops the work in progress. Lines that waited for it return to the
// input, since the user who says stop does not want the next thing started.
func (m *model) cancel() {
	if m.running == nil {
		return
	}
	m.running.stop()
	var lines []string
	m.queue = slices.DeleteFunc(m.queue, func(j job) bool {
		if j.run == nil {
			lines = append(lines, j.line)
		}
		return j.run == nil
	})
	if len(lines) > 0 {
		if !m.prompt.Empty() {
			lines = append(lines, m.prompt.Text())
		}
		m.prompt.Set(strings.Join(lines, "\n"))
	}
}

func (w *work) stop() {
	w.cancel()
	w.cancelled = true
}

func (m *model) leave() {
	m.leaving = true
	if m.running != nil {
		m.running.stop()
	}
	for len(m.questions) > 0 {
		m.settle(m.questions[0], context.Canceled)
	}
}

// abort leaves for a reason other than the user's keys.
func (m *model) abort(why string) {
	if m.outcome == nil {
		m.outcome = fmt.Errorf("%s: %w", why, context.Canceled)
		time.AfterFunc(abortWait, func() { m.post(func(m *model) { m.abandon = true }) })
	}
	m.leave()
}

func (m *model) submit() {
	line, shown := m.prompt.Take()
	m.prompt.back = 0
	if strings.TrimSpace(line) == "" {
		return
	}
	defer m.prompt.remember(line) // the work need not wait for the disk
	m.reportDraft()
	if strings.HasPrefix(line, "/") {
		m.commanded = time.Now()
	}
	// A line may not overtake one that waits, nor go to work that is ending.
	typedAhead := slices.ContainsFunc(m.queue, func(j job) bool { return j.run == nil })
	if m.running != nil && !m.running.cancelled && !typedAhead && m.handler.Steer(line) {
		m.output.echo(shown)
		return
	}
	if m.running != nil && m.options.InterruptOnSubmit {
		m.running.stop()
	}
	m.enqueue(job{line: line, shown: shown})
}

func (m *model) enqueue(next job) {
	m.queue = append(m.queue, next)
	m.startNext()
}

func (m *model) startNext() {
	if m.running != nil || len(m.queue) == 0 || m.leaving {
		return
	}
	next := m.queue[0]
	m.queue = m.queue[1:]
	if next.run == nil {
		m.output.echo(next.shown)
		next.run = func(ctx context.Context) error { return m.handler.Submit(ctx, next.line) }
	}
	ctx, cancel := context.WithCancel(m.ctx)
	m.running = &work{cancel: cancel, since: time.Now()}
	go func() {
		defer cancel()
		defer func() {
			// A panic moves to Run's goroutine, which restores the terminal as it unwinds.
			if value := recover(); value != nil {
				report := fmt.Sprintf("%v\n\n%s", value, debug.Stack())
				m.post(func(*model) { panic(report) })
			}
		}()
		err := next.run(ctx)
		m.post(func(m *model) { m.finish(err) })
	}()
}

func (m *model) finish(err error) {
	m.running = nil
	m.output.rest()
	switch {
	case errors.Is(err, ui.ErrExit):
		m.leave()
	case err != nil && !errors.Is(err, context.Canceled):
		m.output.print(ui.Failure, err.Error())
	}
	m.startNext()
}
