package tui

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"homecode/agent"
	"homecode/cmd/internal/termtest"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
	"homecode/tools"
)

// TestMain turns the test binary into a REPL with a scripted handler when SCRIPT is set.
func TestMain(m *testing.M) {
	mode := os.Getenv("SCRIPT")
	if mode == "" {
		os.Exit(m.Run())
	}
	if mode == "late" { // stays in cooked mode until the test has typed
		fmt.Println("starting")
		awaitCue(context.Background())
	}
	s := &script{Screen: New(Options{
		History: os.Getenv("HISTORY"), Environ: os.Environ(),
		HoldWhileTyping: mode == "hold", InterruptOnSubmit: mode == "interrupt",
	})}
	s.Status(ui.Status{Model: "tiny-model", Persona: "default", Used: 120, Window: 1000, MaxTokens: "auto"})
	s.Print(ui.Notice, "welcome to "+os.Getenv("TERM"))
	if mode == "setup" {
		s.Do(func(ctx context.Context) error { return s.Submit(ctx, "download") })
	}
	err := s.Run(context.Background(), s)
	s.Print(ui.Plain, fmt.Sprintf("ended: %v", err))
}

type script struct {
	*Screen
	draft atomic.Value
}

// awaitCue waits until the test calls cue.
func awaitCue(ctx context.Context) {
	for ctx.Err() == nil && os.Remove(os.Getenv("CUE")) != nil {
		time.Sleep(5 * time.Millisecond)
	}
}

const sampleDiff = "--- a/main.go\n+++ b/main.go\n@@ -1,3 +1,3 @@\n func main() {\n-\tprintln(\"old\")\n+\tprintln(\"new\")\n }\n"

const sampleReply = "## The fix\n\nThe loop in `main.go` ran **one step too far**, so the last read fell outside the slice and the program stopped. 修正しました 🎉\n\n" +
	"1. Bound the loop\n2. Add a test:\n\n   ```go\n   // sum adds up.\n   func sum(xs []int) (n int) {\n   \tfmt.Println(\"hi\", 42)\n   }\n   ```\n\n   Then run it.\n\n" +
	"| File | Lines |\n|---|--:|\n| main.go | 12 |\n| 日本語.go | 7 |\n\n> See [the spec](https://go.dev/ref/spec).\n\nThat is all."

func (s *script) say(text string, pause time.Duration) {
	for piece := range slices.Chunk([]rune(text), 4) {
		s.Show(agent.Delta{Delta: chat.Delta{Text: string(piece)}})
		time.Sleep(pause)
	}
}

func (s *script) Submit(ctx context.Context, line string) error {
	command, argument, _ := strings.Cut(line, " ")
	switch command {
	case "/exit":
		return ui.ErrExit
	case "fail":
		return errors.New("it broke")
	case "panic":
		panic("on purpose")
	case "wait":
		awaitCue(ctx)
		s.Print(ui.Plain, fmt.Sprintf("waited: %v, draft %q", ctx.Err(), s.draft.Load()))
		return ctx.Err()
	case "stuck":
		time.Sleep(time.Hour)
	case "download":
		for done := int64(1e9); ctx.Err() == nil; done += 1e6 {
			s.Progress(ui.Progress{Label: "Downloading tiny-model", Done: done, Total: 4e9})
			time.Sleep(20 * time.Millisecond)
		}
		s.Progress(ui.Progress{})
	case "turn":
		s.turn(ctx)
	case "count":
		n, _ := strconv.Atoi(argument)
		text := "```\n"
		for i := range n {
			text += fmt.Sprintf("line %d\n", i)
		}
		s.say(text, 0)
		s.Show(agent.Text{Text: text})
		s.Show(agent.Done{Reason: agent.Finished})
	case "later":
		awaitCue(ctx)
		return s.Submit(ctx, argument)
	case "edit", "tall", "run":
		return s.approve(ctx, command)
	case "choose":
		n, err := s.Choose(ctx, "Which model?", strings.Fields("a b c d e f g h i j k l"))
		s.Print(ui.Plain, fmt.Sprintf("chose %d %v", n, err))
	case "input":
		text, err := s.Input(ctx, "Any note?")
		s.Print(ui.Plain, fmt.Sprintf("input %q %v", text, err))
	case "panel":
		s.Panel(slices.Repeat([]ui.Line{{Tone: ui.Success, Text: "todo"}}, 100))
	case "sum":
		s.Print(ui.Plain, fmt.Sprintf("sum %08x", crc32.ChecksumIEEE([]byte(argument))))
	default:
		s.Print(ui.Plain, fmt.Sprintf("got %q", line))
	}
	return nil
}

func (s *script) turn(ctx context.Context) {
	s.Status(ui.Status{Model: "tiny-model", Used: 750, Window: 1000, Timings: true})
	for _, delta := range []chat.Delta{{Progress: &chat.Progress{Total: 1200, Cached: 200, Processed: 700}}, {Reasoning: "a secret thought"}} {
		s.Show(agent.Delta{Delta: delta})
		awaitCue(ctx)
	}
	s.Show(agent.ToolCall{Name: "bash", Subject: "go test ./..."})
	awaitCue(ctx)
	s.Show(agent.ToolResult{Name: "bash", Result: tools.Result{Status: tools.Failed, Output: "\x1b[31m--- FAIL\x1b[0m: TestSum\n\x1b]0;title\aexit status 1"}})
	s.say(sampleReply, time.Millisecond)
	s.Show(agent.Usage{Usage: chat.Usage{PromptTokens: 1000, CachedTokens: 900, CompletionTokens: 51, FirstToken: time.Second, Total: 3 * time.Second}})
	s.Show(agent.Text{Text: sampleReply})
	s.Show(agent.Done{Reason: agent.Finished})
}

func (s *script) approve(ctx context.Context, kind string) error {
	question := tools.Question{Tool: "edit_file", Target: "main.go", Diff: sampleDiff, Always: "edit_file", Exact: true}
	switch kind {
	case "tall":
		for i := range 100 {
			question.Diff += fmt.Sprintf("+added %d.\n", i)
		}
	case "run":
		question = tools.Question{Tool: "bash", Target: "echo \x1b]0;hidden\a " + strings.Repeat("word ", 30) + "\nlast", Warning: "This pushes."}
	}
	s.Show(agent.ToolCall{Name: question.Tool, Subject: question.Target})
	verdict, err := s.Approve(ctx, question)
	result := tools.Result{Status: tools.OK, Diff: question.Diff}
	if verdict.Choice == tools.No {
		result = tools.Result{Status: tools.Declined}
	}
	s.Show(agent.ToolResult{Name: question.Tool, Result: result})
	s.Print(ui.Plain, fmt.Sprintf("verdict %d %q %v", verdict.Choice, verdict.Reason, err))
	return err
}

func (s *script) Steer(line string) bool {
	taken := strings.HasPrefix(line, "also")
	if taken {
		s.Print(ui.Plain, "steered "+line)
	}
	return taken
}

func (s *script) Draft(text string) { s.draft.Store(text) }

func (s *script) Complete(input string) []ui.Completion {
	all := []ui.Completion{{Word: "/help", Hint: "List the commands"}, {Word: "/think", Hint: "Set the budget"}, {Word: "/thoughts", Hint: "Show reasoning"}, {Word: "@src/"}}
	return slices.DeleteFunc(all, func(c ui.Completion) bool { return !strings.HasPrefix(c.Word, lastWord(input)) })
}

// repl is the scripted REPL in a pseudo-terminal.
type repl struct {
	*termtest.Terminal
	t   *testing.T
	dir string
}

func launch(t *testing.T, cmd *exec.Cmd, columns int, environ ...string) repl {
	t.Helper()
	dir := t.TempDir()
	cmd.Env = append([]string{"SCRIPT=on", "GORACE=atexit_sleep_ms=0", "HISTORY=" + filepath.Join(dir, "history"), "CUE=" + filepath.Join(dir, "cue")}, environ...)
	return repl{termtest.Start(t, cmd, columns, 24), t, dir}
}

func start(t *testing.T, columns int, environ ...string) repl {
	t.Helper()
	r := launch(t, exec.Command(os.Args[0]), columns, environ...)
	r.WaitFor("context 12%")
	return r
}

func (r repl) cue() {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, "cue"), nil, 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// send types keys and Enter, and waits for the handler to get the line.
func (r repl) send(want string, keys ...string) {
	r.t.Helper()
	got := fmt.Sprintf("got %q", want)
	before := strings.Count(r.Text(), got)
	r.Type(append(keys, termtest.Enter)...)
	r.Until(got, func() bool { return strings.Count(r.Text(), got) > before })
}

// count checks how often each text is on the terminal.
func (r repl) count(want int, texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if got := strings.Count(r.Text(), text); got != want {
			r.t.Errorf("%q appears %d times, want %d, in:\n%s", text, got, want, r.Text())
		}
	}
}

func (r repl) exits(want int) {
	r.t.Helper()
	if got := r.Wait(); got != want || !r.Restored() {
		r.t.Errorf("exit status %d, want %d; terminal restored: %v\n%s", got, want, r.Restored(), r.Text())
	}
}
