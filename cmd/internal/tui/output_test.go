package tui

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"homecode/agent"
	tt "homecode/cmd/internal/termtest"
	"homecode/cmd/internal/tui/console"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
	"homecode/tools"
)

func TestTurn(t *testing.T) {
	t.Parallel()
	for columns, environ := range map[int]string{60: "NO_COLOR=1", 200: "NO_COLOR="} {
		r := start(t, columns, environ)
		r.Type("turn", tt.Enter)
		for _, stage := range []string{"Reading the prompt 50% (500 of 1000 tokens)", "Thinking", "bash go test ./..."} {
			r.WaitForScreen(stage)
			r.cue()
		}
		r.WaitFor("That is all.\n\n25.0 tokens/s · 90% of 1000 cached · first token in 1.00s")
		r.count(1, "bash go test", "✗ bash go test ./...\n  --- FAIL: TestSum\n  exit status 1", "The fix", "修正しました", "🎉", "func sum", "日本語.go │     7", "context 75%")
		raw := r.Raw()
		if styled := regexp.MustCompile("\x1b\\[[0-9;]*m").MatchString(raw); styled != (columns == 200) {
			t.Errorf("styled = %v with %s", styled, environ)
		}
		if strings.Contains(raw, "secret") || strings.Contains(raw, "\x1b]") {
			t.Errorf("reasoning or a command's control sequence reached the terminal: %q", raw)
		}
	}
}

func TestLongOutputReachesScrollbackOnce(t *testing.T) {
	t.Parallel()
	r := start(t, 60)
	r.send("end", "panel", tt.Enter, "count 500", tt.Enter, "end")
	var want strings.Builder
	for i := range 500 {
		fmt.Fprintf(&want, "  line %d\n", i)
	}
	r.count(1, "❯ count 500\n\n"+want.String()+"\n❯ end", "line 499", "context 12%", "… 91 more")
}

func TestSetUp(t *testing.T) {
	t.Parallel()
	r := launch(t, exec.Command(os.Args[0]), 60, "SCRIPT=setup")
	figures := regexp.MustCompile(`Downloading tiny-model.*\n.* \d+% 1\.\d GB of 4\.0 GB · \d+ MB/s · .*s left`)
	r.Until("the download's figures", func() bool { return figures.MatchString(r.Screen()) })
	r.Type("first", tt.Enter)
	r.WaitForScreen("next: first")
	r.Type(tt.Esc)
	r.WaitGone("Downloading")
	r.send("first")
}

func TestResize(t *testing.T) {
	t.Parallel()
	r := start(t, 200)
	r.send("before", "before")
	r.Type(strings.Repeat("word ", 30), "END")
	r.WaitForScreen("END")
	for columns, want := range []int{60, 200, 30} {
		r.Resize(want, 24+columns)
		r.Until("the input to be wrapped again", func() bool {
			_, row := r.Cursor()
			return strings.Count(r.Screen(), "word") == 30 && row == map[int]int{60: 8, 200: 6, 30: 12}[want]
		})
		r.count(1, `got "before"`, "END", "context 12%")
	}
}

// window is a display without a terminal.
type window struct {
	width, height int
	finished      []string
	last          console.Frame
}

func (w *window) Size() (int, int) { return w.width, w.height }
func (w *window) Clear()           {}
func (w *window) Suspend() error   { return nil }
func (w *window) Paint(frame console.Frame) {
	w.finished, w.last = append(w.finished, frame.Finished...), frame
}

func offline(width, height int) (*model, *window) {
	w := &window{width: width, height: height}
	m := newModel(Options{}, w, func(change) {})
	m.ctx, m.handler = context.Background(), &script{}
	return m, w
}

// draw handles a message and paints at once.
func draw(m *model, message tea.Msg) {
	m.painted = time.Time{}
	m.Update(message)
}

func textDelta(text string) agent.Event { return agent.Delta{Delta: chat.Delta{Text: text}} }

// finishedAfter streams text in random pieces, shows the events, and returns the scrollback.
func finishedAfter(random *rand.Rand, text string, events ...agent.Event) string {
	m, w := offline(60, 20)
	for text != "" {
		size := min(1+random.IntN(9), len(text))
		m.output.show(textDelta(text[:size]))
		draw(m, nil)
		text = text[size:]
	}
	for _, event := range events {
		m.output.show(event)
	}
	draw(m, nil)
	return strings.Join(w.finished, "\n")
}

func TestStreamingChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := append(strings.Split(sampleReply, "\n"), "", "```json", `{"name": "x"}`, "<div>", "- item", "  - inner", "---", "\x1b[1mloud\r")
	for range 150 {
		text := "\n"
		for range random.IntN(12) {
			text += parts[random.IntN(len(parts))] + "\n"
		}
		final := agent.Text{Text: text}
		if got, want := finishedAfter(random, text, final), finishedAfter(random, "", final); got != want {
			t.Fatalf("streaming %q gave\n%s\nwant\n%s", text, got, want)
		}
	}
}

func TestTextIsTheAuthority(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, call := range []string{
		"<tool_call>\n{\"name\": \"bash\"}\n</tool_call>\n\nmore\n\n",
		"```json\n{\n  \"name\": \"bash\"\n}\n```\n\n",
		"```tool_code\nread_file(path=\"a\")\n```\n\n",
		"[TOOL_CALLS]bash{}\n\n",
		"<function=bash>\n\n<parameter=command>ls\n\n",
		"bash(\"ls\")\n\n",
	} {
		if got := finishedAfter(random, "Let me look.\n\n"+call, agent.Text{Text: "Let me look."}, agent.ToolCall{}); got != "Let me look." {
			t.Errorf("prose and %q left %q", call, got)
		}
		if got := finishedAfter(random, call, agent.Usage{}, agent.ToolCall{}); got != "" {
			t.Errorf("%q left %q", call, got)
		}
	}
	if got := finishedAfter(random, "one\n\ntwo\n\n", agent.Text{Text: "one\n\nother"}); strings.Count(got, "one") != 1 || !strings.HasSuffix(got, "other") {
		t.Errorf("a changed text left %q", got)
	}
}

func TestFramesFitAndHoldNoControls(t *testing.T) {
	const noisy = "a\x1b[2Jb\x1b]0;t\a\u009b\x00 &#27;[2J 日本語日本語\t🎉 \u202e"
	long := strings.Repeat(noisy+strings.Repeat("x", 70)+"\n", 40)
	styles := regexp.MustCompile("\x1b\\[[0-9;]*m")
	for _, size := range [][2]int{{1, 1}, {8, 3}, {20, 6}, {60, 24}, {200, 50}} {
		for _, asked := range []form{nil, &approval{asked: tools.Question{Tool: noisy, Target: long, Diff: long, Warning: noisy, Always: noisy}},
			&choice{title: long, options: strings.Split(long, "\n")}, &entry{prompt: noisy}} {
			m, w := offline(size[0], size[1])
			m.output.status = ui.Status{Model: noisy, Persona: noisy, MaxTokens: noisy, Thoughts: true}
			for tone := range ui.Vivid + 1 {
				m.output.print(tone, noisy)
				m.panel = append(m.panel, ui.Line{Tone: tone, Text: noisy})
			}
			for _, event := range []agent.Event{agent.ToolCall{Name: noisy, Subject: noisy}, agent.ToolResult{Result: tools.Result{Output: long, Diff: long}},
				agent.Nudge{Text: noisy}, agent.Delta{Delta: chat.Delta{Reasoning: noisy}}, textDelta(long)} {
				m.output.show(event)
			}
			m.meter.Set(ui.Progress{Label: noisy, Done: 9, Total: 5}, time.Now())
			m.prompt.Type(long)
			if asked != nil {
				m.ask(&question{form: asked, focused: true})
			}
			draw(m, nil)
			if f := w.last; len(f.Live) > w.height || f.Row >= len(f.Live) || slices.ContainsFunc(f.Live, func(row string) bool { return ansi.StringWidth(row) > w.width }) {
				t.Errorf("%v, %T: the frame does not fit: %+v", size, asked, f)
			}
			for _, row := range append(w.finished, w.last.Live...) {
				if bare := styles.ReplaceAllString(row, ""); ui.Reveal(bare) != bare || strings.ContainsAny(bare, "\t\n") {
					t.Fatalf("%v, %T: a control character in %q", size, asked, row)
				}
			}
		}
	}
}

func TestContextColours(t *testing.T) {
	m, _ := offline(80, 24)
	for used, want := range map[int]string{69: "2", 70: "33", 89: "33", 90: "31"} {
		m.output.status = ui.Status{Used: used, Window: 100}
		if got := m.statusRow(time.Now()); !strings.Contains(got, fmt.Sprintf("\x1b[%smcontext %d%%", want, used)) {
			t.Errorf("at %d%% the status is %q", used, got)
		}
	}
}

func TestThoughtsAndStreams(t *testing.T) {
	m, w := offline(80, 24)
	m.output.status.Thoughts = true
	m.output.show(agent.Delta{Delta: chat.Delta{Reasoning: "hmm"}})
	m.output.show(agent.Text{Text: "answer"})
	m.output.stream(ui.Success, "dre")
	m.output.stream(ui.Success, "am")
	m.output.stream(ui.Plain, "awake")
	m.output.print(ui.Plain, "done")
	draw(m, nil)
	if got, want := ansi.Strip(strings.Join(w.finished, "|")), "hmm||answer||dream|awake|done"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIdleScreenSleeps(t *testing.T) {
	m, _ := offline(80, 24)
	for _, progress := range []ui.Progress{{Label: "Loading"}, {}} {
		m.meter.Set(progress, time.Now())
		draw(m, nil)
		if due := m.alarm.Stop(); due != (progress.Label != "") {
			t.Errorf("with progress %+v, a wake-up is due: %v", progress, due)
		}
	}
}

func TestWorkTakesItsSpinnerAlong(t *testing.T) {
	m, _ := offline(80, 24)
	m.output.show(agent.Delta{Delta: chat.Delta{Reasoning: "hmm"}})
	m.finish(nil)
	if m.animated(time.Now()) {
		t.Error("the screen still waits")
	}
}

func TestCommandsMenuTakesKeysAtOnce(t *testing.T) {
	for _, asked := range []form{&choice{options: []string{"a"}}, &approval{}} {
		m, _ := offline(80, 24)
		m.commanded = time.Now()
		m.ask(&question{form: asked})
		if _, menu := asked.(*choice); m.questions[0].focused != menu {
			t.Errorf("%T has the keys: %v", asked, !menu)
		}
	}
}

func TestKeyOnItsWayDoesNotAnswer(t *testing.T) {
	m, _ := offline(80, 24)
	m.ask(&question{form: &approval{}, done: make(chan error, 1)})
	draw(m, nil)
	draw(m, tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune("y")})
	m.tendQuestion(time.Now().Add(time.Minute))
	if len(m.questions) != 1 || m.prompt.Text() != "y" {
		t.Errorf("%d questions wait and the draft is %q", len(m.questions), m.prompt.Text())
	}
}

// BenchmarkFrame measures a key or a piece of a reply, each with its own frame.
func BenchmarkFrame(b *testing.B) {
	pieces := slices.Collect(slices.Chunk([]rune(sampleReply+"\n\n"), 4))
	keys := []tea.KeyMsg{{Type: tea.KeyRunes, Runes: []rune("a")}, {Type: tea.KeyBackspace}}
	for _, lines := range []int{0, 10_000} {
		for name, act := range map[string]func(*model, int){
			"type": func(m *model, i int) { draw(m, keys[i%2]) },
			"stream": func(m *model, i int) {
				m.output.show(textDelta(string(pieces[i%len(pieces)])))
				draw(m, nil)
			},
		} {
			b.Run(fmt.Sprintf("%s/%d", name, lines), func(b *testing.B) {
				m, _ := offline(100, 40)
				m.output.show(agent.Text{Text: strings.Repeat("- an earlier line\n", lines)})
				draw(m, nil)
				for i := 0; b.Loop(); i++ {
					act(m, i)
				}
			})
		}
	}
}
