// Package chattest is a scripted model behind a loopback server that speaks as
// llama-server does. It is as strict as the strictest chat template: a request
// whose roles do not alternate, or whose calls lack results, fails the test.
package chattest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"homecode/llama/chat"
)

// bytesPerToken is how the server counts.
const bytesPerToken = 4

// Reply is one scripted answer.
type Reply struct {
	Text, Reasoning string
	Calls           []chat.Call
	CutOff          bool
	// Status, if set, refuses the request with Text as the message.
	Status int
	// Drop closes the connection before the reply's end.
	Drop bool
	// Hold, if set, keeps the reply open after its text until it is closed or the client leaves.
	Hold <-chan struct{}
}

// Say is a plain answer.
func Say(text string) Reply { return Reply{Text: text} }

// Call is a reply with one call. arguments alternates names and values.
func Call(name string, arguments ...any) Reply {
	var members []string
	for pair := range slices.Chunk(arguments, 2) {
		value, err := json.Marshal(pair[1])
		if err != nil {
			panic(err)
		}
		members = append(members, fmt.Sprintf("%q:%s", pair[0], value))
	}
	return Reply{Calls: []chat.Call{{Name: name, Arguments: "{" + strings.Join(members, ",") + "}"}}}
}

// Request is what a client sent.
type Request struct {
	Model    string
	Messages []struct {
		Role      chat.Role
		Content   string
		Reasoning string `json:"reasoning_content"`
		CallID    string `json:"tool_call_id"`
		Calls     []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	Tools          []struct{ Function chat.Tool }
	Choice         chat.Choice     `json:"tool_choice"`
	MaxTokens      int             `json:"max_tokens"`
	ThinkingBudget int             `json:"thinking_budget_tokens"`
	ResponseFormat json.RawMessage `json:"response_format"`
	Temperature    float64
	// Body is the whole request.
	Body string `json:"-"`
}

// Last returns the text of the last message.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Content }

// Tokens returns the size of the prompt.
func (r Request) Tokens() int { return len(r.Body) / bytesPerToken }

// Server is the scripted model. Its methods are safe for concurrent use.
type Server struct {
	URL    string
	t      testing.TB
	mutex  sync.Mutex
	window int
	answer func(Request) Reply
	seen   []Request
}

// Start serves the replies in order until the test ends. A request beyond them fails the test.
func Start(t testing.TB, replies ...Reply) *Server {
	t.Helper()
	server := &Server{t: t, window: 32768}
	server.Script(replies...)
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", server.chat)
	routes.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"data":[{"id":"scripted","owned_by":"llamacpp"}]}`)
	})
	routes.HandleFunc("GET /props", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"default_generation_settings":{"n_ctx":%d},"chat_template_caps":{"supports_tools":true}}`, server.Window())
	})
	listener := httptest.NewServer(routes)
	t.Cleanup(func() { listener.CloseClientConnections(); listener.Close() })
	server.URL = listener.URL
	return server
}

// Script replaces the replies that are left.
func (s *Server) Script(replies ...Reply) {
	s.Answer(func(request Request) Reply {
		if len(replies) == 0 {
			s.t.Errorf("the script has no reply to %q", request.Last())
			return Reply{Status: http.StatusInternalServerError, Text: "the script has ended"}
		}
		next := replies[0]
		replies = replies[1:]
		return next
	})
}

// Answer makes a function the model. It is called for one request at a time.
func (s *Server) Answer(answer func(Request) Reply) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.answer = answer
}

// SetWindow changes the context size. A larger request is refused as llama-server would.
func (s *Server) SetWindow(tokens int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.window = tokens
}

// Window returns the context size.
func (s *Server) Window() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.window
}

// Requests returns the chat requests so far, refused ones too.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.seen)
}

func (s *Server) chat(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client left
	}
	request := Request{Body: string(body)}
	if err := errors.Join(json.Unmarshal(body, &request), request.validate()); err != nil {
		s.t.Errorf("invalid request: %v\n%s", err, body)
	}
	s.mutex.Lock()
	s.seen = append(s.seen, request)
	refusal := map[string]any{"message": "request exceeds the available context size", "n_prompt_tokens": request.Tokens(), "n_ctx": s.window}
	reply := Reply{Status: http.StatusBadRequest}
	if request.Tokens() <= s.window {
		reply = s.answer(request)
		refusal = map[string]any{"message": reply.Text}
	}
	s.mutex.Unlock()
	if reply.Status != 0 {
		w.WriteHeader(reply.Status)
		_ = json.NewEncoder(w).Encode(map[string]any{"error": refusal})
		return
	}
	reply.stream(r.Context(), w, request.Tokens())
}

func (r Reply) stream(ctx context.Context, w http.ResponseWriter, promptTokens int) {
	type object = map[string]any
	w.Header().Set("Content-Type", "text/event-stream")
	pieces := 0
	send := func(chunk object) {
		data, _ := json.Marshal(chunk)
		fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	delta := func(delta object) {
		pieces++
		send(object{"choices": []object{{"delta": delta}}})
	}
	for _, field := range [][2]string{{"reasoning_content", r.Reasoning}, {"content", r.Text}} {
		for word := range strings.SplitAfterSeq(field[1], " ") {
			delta(object{field[0]: word})
		}
	}
	if r.Hold != nil {
		select {
		case <-r.Hold:
		case <-ctx.Done():
			return
		}
	}
	finish := "stop"
	for i, call := range r.Calls {
		finish = "tool_calls"
		delta(object{"tool_calls": []object{{"index": i, "id": cmp.Or(call.ID, chat.NewCallID()), "function": object{"name": call.Name}}}})
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": call.Arguments}}}})
	}
	if r.Drop {
		panic(http.ErrAbortHandler)
	}
	if r.CutOff {
		finish = "length"
	}
	send(object{"choices": []object{{"delta": object{}, "finish_reason": finish}}})
	send(object{"usage": object{"prompt_tokens": promptTokens, "completion_tokens": pieces}})
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (r Request) validate() error {
	var open []string
	previous := chat.System
	for i, message := range r.Messages {
		switch {
		case message.Role == chat.ToolResult:
			if !slices.Contains(open, message.CallID) {
				return fmt.Errorf("message %d answers no call", i)
			}
			open = slices.DeleteFunc(open, func(id string) bool { return id == message.CallID })
		case len(open) > 0:
			return fmt.Errorf("a call before message %d has no result", i)
		case message.Role == chat.System && i > 0,
			message.Role == chat.User && previous != chat.System && previous != chat.Assistant,
			message.Role == chat.Assistant && previous != chat.User && previous != chat.ToolResult:
			return fmt.Errorf("message %d: %s cannot follow %s", i, message.Role, previous)
		}
		for _, call := range message.Calls {
			if open = append(open, call.ID); call.ID == "" || !json.Valid([]byte(call.Function.Arguments)) {
				return fmt.Errorf("message %d holds a broken call", i)
			}
		}
		previous = message.Role
	}
	if len(open) > 0 || previous == chat.Assistant || previous == chat.System {
		return errors.New("the request leaves nothing to answer")
	}
	return nil
}

// Backend reaches a Server as an agent's backend.
type Backend struct {
	*chat.Client
	server *Server
}

// Backend returns a backend on this server.
func (s *Server) Backend() Backend { return Backend{chat.New(chat.Endpoint{URL: s.URL}), s} }

// Info describes the server.
func (b Backend) Info(context.Context) (chat.Info, error) {
	return chat.Info{Model: "scripted", Window: b.server.Window(), ToolTrained: true}, nil
}

// Chat streams one reply.
func (b Backend) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	return b.Stream(ctx, request, emit)
}

// Prefill does nothing, as on any server that is not homecode's own.
func (Backend) Prefill(chat.Request) {}
