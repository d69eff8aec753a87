package lisa

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"homecode/llama/chat/chattest"
	"homecode/tools"
	"homecode/tools/memory"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// subject is a Lisa under test, on a scripted model.
type subject struct {
	*Lisa
	t      *testing.T
	model  *chattest.Server
	mutex  sync.Mutex
	output strings.Builder
}

func start(t *testing.T, options Options) *subject {
	t.Helper()
	s := &subject{t: t, model: chattest.Start(t)}
	if options.Mind == "" {
		options.Mind = t.TempDir()
	}
	options.Backend = s.model.Backend()
	s.Lisa = must(Open(options, func(event Event) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if s.output.WriteString(event.Text); !event.More {
			s.output.WriteString("\n")
		}
	}))
	t.Cleanup(func() { s.check(s.Close()) })
	return s
}

func (s *subject) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *subject) shown() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.output.String()
}

// script makes the model give these texts in turn.
func (s *subject) script(texts ...string) {
	var replies []chattest.Reply
	for _, text := range texts {
		replies = append(replies, chattest.Say(text))
	}
	s.model.Script(replies...)
}

// steps lets her do so many things.
func (s *subject) steps(count int) {
	s.t.Helper()
	for range count {
		if s.step(s.t.Context()); s.trouble != "" {
			s.t.Fatal(s.trouble)
		}
	}
}

func (s *subject) lastRequest() chattest.Request {
	requests := s.model.Requests()
	return requests[len(requests)-1]
}

func (l *Lisa) file(name string) string {
	data, _ := os.ReadFile(l.path(name))
	return string(data)
}

func (s *subject) put(name, text string) { s.check(os.WriteFile(s.path(name), []byte(text), 0o600)) }

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == negated {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}

func lookup(output string, err error) []tools.Tool {
	return []tools.Tool{{
		Name: "wikipedia", Reads: true, Params: []tools.Param{{Name: "query"}},
		Plan: memory.Unasked(func(tools.Args) (string, error) { return output, err }),
	}}
}

func live(ctx context.Context, l *Lisa) <-chan error {
	done := make(chan error, 1)
	go func() { done <- l.Live(ctx) }()
	return done
}
