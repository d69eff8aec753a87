package plain

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"homecode/agent"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
	"homecode/tools"
)

func written(t *testing.T, options Options, use func(*Screen)) (string, string) {
	t.Helper()
	var out, errs strings.Builder
	options.Out, options.Err = &out, &errs
	s := New(options)
	use(s)
	if err := s.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String(), errs.String()
}

func turn(s *Screen) {
	s.Status(ui.Status{Timings: true})
	for _, event := range []agent.Event{
		agent.Delta{Delta: chat.Delta{Text: "void"}},
		agent.ToolCall{Name: "bash", Arguments: tools.Args{"command": "a && b"}, Subject: "a && b"},
		agent.ToolResult{Name: "bash", Result: tools.Result{Status: tools.Failed, Output: "no\u009b"}},
		agent.Nudge{Text: "again"},
		agent.Notice{Text: "compacted"},
		agent.Usage{Usage: chat.Usage{PromptTokens: 10, CompletionTokens: 3, FirstToken: time.Second, Total: 2 * time.Second}},
		agent.Text{Text: "\x1b[1mhi"},
		agent.Done{Reason: agent.Loop, Detail: "It looped."},
	} {
		s.Show(event)
	}
	s.Stream(ui.Plain, "日"[:1])
	s.Stream(ui.Plain, "日"[1:]+"\nend")
}

const turnNotes = "compacted\n2.0 tokens/s · 0% of 10 cached · first token in 1.00s\nIt looped.\n"

func TestText(t *testing.T) {
	out, errs := written(t, Options{}, turn)
	if out != "hi\n日\nend\n" || errs != "✗ bash a && b\n  no\n↻ again\n"+turnNotes {
		t.Errorf("out %q, err %q", out, errs)
	}
}

func TestJSON(t *testing.T) {
	const want = `{"type":"tool_call","name":"bash","arguments":{"command":"a && b"}}
{"type":"tool_result","name":"bash","status":"failed","output":"no\u009b"}
{"type":"nudge","text":"again"}
{"type":"usage","prompt_tokens":10,"cached_tokens":0,"completion_tokens":3,"first_token_ms":1000,"total_ms":2000}
{"type":"text","text":"\u001b[1mhi"}
{"type":"done","reason":"loop","detail":"It looped."}
`
	if out, errs := written(t, Options{JSON: true}, turn); out != want || errs != turnNotes+"日\nend\n" {
		t.Errorf("out %s, err %q", out, errs)
	}
}

func TestProgress(t *testing.T) {
	download := func(s *Screen) {
		for done := range int64(1001) {
			s.Progress(ui.Progress{Label: "Downloading", Done: done * 1e6, Total: 1e9})
		}
		s.Progress(ui.Progress{})
	}
	if _, errs := written(t, Options{}, download); !strings.HasPrefix(errs, "Downloading\n  0 B of 1.0 GB\n  1.0 GB of 1.0 GB") || strings.Count(errs, "\n") != 3 {
		t.Errorf("a log got %q", errs)
	}
	if _, errs := written(t, Options{ErrIsTerminal: true}, download); !strings.Contains(errs, "\r   0% |") || !strings.HasSuffix(errs, "\r  1.0 GB of 1.0 GB\n") {
		t.Errorf("a terminal got %q", errs)
	}
}

func TestQuestions(t *testing.T) {
	ctx := t.Context()
	if _, err := New(Options{}).Approve(ctx, tools.Question{}); !errors.Is(err, ui.ErrNoTerminal) {
		t.Errorf("without a person: %v", err)
	}
	written(t, Options{In: strings.NewReader("7\n2\r\ny\n")}, func(s *Screen) {
		if n, err := s.Choose(ctx, "Which?", []string{"a", "b"}); n != 1 || err != nil {
			t.Errorf("chose %d, %v", n, err)
		}
		if verdict, err := s.Approve(ctx, tools.Question{}); verdict.Choice != tools.Yes || err != nil {
			t.Errorf("verdict %v, %v", verdict, err)
		}
		if verdict, err := s.Approve(ctx, tools.Question{}); verdict.Choice != tools.No || !errors.Is(err, context.Canceled) {
			t.Errorf("at the end of the input: %v, %v", verdict, err)
		}
	})
}

type recorder struct {
	ui.Handler
	lines []string
}

func (r *recorder) Submit(_ context.Context, line string) error {
	r.lines = append(r.lines, line)
	return map[string]error{"/exit": ui.ErrExit, "bad": io.ErrNoProgress}[line]
}

func TestRun(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	_, errs := written(t, Options{}, func(s *Screen) {
		var r recorder
		err := s.Run(t.Context(), strings.NewReader("\ufeffone\r\n\r\nbad\n"+long+"\n/exit\nnever"), &r)
		if !slices.Equal(r.lines, []string{"one", "bad", long, "/exit"}) || !errors.Is(err, io.ErrNoProgress) {
			t.Errorf("submitted %.10q, then %v", r.lines, err)
		}
		if err := s.Run(t.Context(), strings.NewReader(strings.Repeat(long, 17)), &r); err == nil || !strings.Contains(err.Error(), "16 MiB") {
			t.Errorf("a huge line gave %v", err)
		}
		silent, writer := io.Pipe()
		defer writer.Close()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if err := s.Run(ctx, silent, &r); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("waiting for input gave %v", err)
		}
	})
	if errs != io.ErrNoProgress.Error()+"\n" {
		t.Errorf("err %q", errs)
	}
}
