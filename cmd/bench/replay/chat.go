package replay

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"
)

// Message is the role and text of one message of a request.
type Message struct{ Role, Text string }

// Reply is a thought, and then an answer or one call. It is ASCII: the server
// aborts when a grammar forces a token that is part of a character.
type Reply struct {
	// Step names the reply in the record.
	Step            string
	Thought, Answer string
	// Arguments is JSON text.
	Tool, Arguments string
}

// Script returns the reply to a conversation.
type Script func(messages []Message) (Reply, error)

type fields = map[string]any

func (r Reply) calls(id string) []fields {
	if r.Tool == "" {
		return []fields{}
	}
	return []fields{{"index": 0, "id": id, "type": "function", "function": fields{"name": r.Tool, "arguments": r.Arguments}}}
}

// messages returns a request's messages, after applying rewrite, which may be nil, to the user's.
func (o object) messages(rewrite func(string) string) ([]Message, error) {
	var sent []object
	if err := json.Unmarshal(o["messages"], &sent); err != nil {
		return nil, fmt.Errorf("read the request's messages: %w", err)
	}
	messages := make([]Message, len(sent))
	for i, raw := range sent {
		m := &messages[i]
		if err := json.Unmarshal(raw["role"], &m.Role); err != nil {
			return nil, fmt.Errorf("read a message's role: %w", err)
		}
		var parts []struct{ Text string }
		if json.Unmarshal(raw["content"], &m.Text) != nil && json.Unmarshal(raw["content"], &parts) == nil {
			for _, part := range parts {
				m.Text += part.Text
			}
		}
		if rewrite != nil && m.Role == "user" {
			m.Text = rewrite(m.Text)
			raw["content"] = encode(m.Text)
		}
	}
	o["messages"] = encode(sent)
	return messages, nil
}

func (u upstream) chat(w http.ResponseWriter, play Play, request object, record *Exchange) error {
	messages, err := request.messages(play.Rewrite)
	if err != nil {
		return err
	}
	reply, err := play.Script(messages)
	if err != nil {
		return err
	}
	record.Step = reply.Step
	w.Header().Set("Content-Type", "text/event-stream")
	out := stream{w: w, record: record, unsent: reply.Thought}
	if !play.Free {
		if err := u.generate(request, reply, &out); err != nil {
			return err
		}
	}
	out.finish(reply)
	return nil
}

func (u upstream) render(request object) (string, error) {
	var rendered struct{ Prompt string }
	err := u.call("/apply-template", request, &rendered)
	return rendered.Prompt, err
}

// spell returns what the template puts between prompt and the end of the turn, when reply follows it.
func (u upstream) spell(request object, prompt string, reply Reply) (string, error) {
	var props struct {
		End string `json:"eos_token"`
	}
	var messages []json.RawMessage
	if err := errors.Join(u.call("/props", nil, &props), json.Unmarshal(request["messages"], &messages)); err != nil {
		return "", err
	}
	// The server leaves a last message of the assistant open, and one of the user would drop the thought.
	const id = "replay000"
	longer := maps.Clone(request)
	longer["messages"] = encode(append(messages,
		encode(fields{"role": "assistant", "content": reply.Answer, "reasoning_content": reply.Thought, "tool_calls": reply.calls(id)}),
		encode(fields{"role": "tool", "content": "", "tool_call_id": id})))
	whole, err := u.render(longer)
	if err != nil {
		return "", err
	}
	rest, follows := strings.CutPrefix(whole, prompt)
	text, _, ends := strings.Cut(rest, props.End)
	if !follows || !ends || !strings.Contains(text, reply.Thought) || !strings.Contains(text, reply.Tool) {
		return "", fmt.Errorf("the chat template does not render a thought and a call between the prompt and %s; give one that does, such as Qwen3.5's", props.End)
	}
	return text, nil
}

// grammar allows only these tokens, and then the end of the turn.
func grammar(tokens []int) string {
	rule := []byte("root ::=")
	for _, token := range tokens {
		rule = fmt.Appendf(rule, " <[%d]>", token)
	}
	return string(rule)
}

// completion returns the request that makes the server generate reply, and the tokens that it should give.
func (u upstream) completion(request object, reply Reply, record *Exchange) (fields, []int, error) {
	prompt, err := u.render(request)
	if err != nil {
		return nil, nil, err
	}
	defer func(began time.Time) { record.Overhead = time.Since(began) }(time.Now())
	text, err := u.spell(request, prompt, reply)
	if err != nil {
		return nil, nil, err
	}
	var tokenized struct{ Tokens []int }
	err = u.call("/tokenize", fields{"content": text}, &tokenized)
	completion := fields{"prompt": prompt, "grammar": grammar(tokenized.Tokens), "stream": true, "return_tokens": true}
	for _, name := range []string{"id_slot", "cache_prompt", "return_progress", "temperature", "top_p"} {
		if value, given := request[name]; given {
			completion[name] = value
		}
	}
	return completion, tokenized.Tokens, err
}

func (u upstream) generate(request object, reply Reply, out *stream) error {
	completion, want, err := u.completion(request, reply, out.record)
	if err != nil {
		return err
	}
	body, err := u.send("/completion", completion)
	if err != nil {
		return err
	}
	defer body.Close()
	var got []int
	for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: 16 << 20}) {
		var piece struct {
			Content  string
			Tokens   []int
			Stop     bool
			Progress json.RawMessage `json:"prompt_progress"`
			Error    json.RawMessage
			Timings  Timings
		}
		if err := errors.Join(err, json.Unmarshal([]byte(event.Data), &piece)); err != nil {
			return fmt.Errorf("read the server's reply: %w", err)
		}
		switch {
		case piece.Error != nil:
			return fmt.Errorf("generate: %s", piece.Error)
		case piece.Progress != nil:
			out.send(fields{}, nil, fields{"prompt_progress": piece.Progress})
		case piece.Stop:
			out.record.Timings = piece.Timings
			if len(got) < len(want) || !slices.Equal(got[:len(want)], want) {
				return fmt.Errorf("the server generated the tokens %v, not %v", got, want)
			}
			return nil
		default:
			got = append(got, piece.Tokens...)
			out.think(len(piece.Content))
		}
	}
	return errors.New("the server's reply broke off")
}

// stream writes a reply as chat deltas: the thought as it is generated, and the rest at the end.
type stream struct {
	w      http.ResponseWriter
	record *Exchange
	unsent string
}

// send ignores an agent that has gone, since its context ends too.
func (s *stream) send(delta fields, finishReason any, extra fields) {
	chunk := fields{"object": "chat.completion.chunk", "choices": []fields{{"index": 0, "delta": delta, "finish_reason": finishReason}}}
	maps.Copy(chunk, extra)
	fmt.Fprintf(s.w, "data: %s\n\n", encode(chunk))
	_ = http.NewResponseController(s.w).Flush()
}

// think sends the next bytes of the thought, which is ASCII.
func (s *stream) think(size int) {
	if size = min(size, len(s.unsent)); size == 0 {
		return
	}
	if s.record.FirstToken.IsZero() {
		s.record.FirstToken = time.Now()
	}
	s.send(fields{"role": "assistant", "reasoning_content": s.unsent[:size]}, nil, nil)
	s.unsent = s.unsent[size:]
}

func (s *stream) finish(reply Reply) {
	s.think(len(s.unsent))
	delta, reason := fields{"content": reply.Answer}, "stop"
	if reply.Tool != "" {
		delta, reason = fields{"tool_calls": reply.calls(rand.Text())}, "tool_calls"
	}
	t := s.record.Timings
	s.send(delta, nil, nil)
	s.send(fields{}, reason, fields{"timings": t, "usage": fields{
		"prompt_tokens": t.Read + t.Cached, "completion_tokens": t.Generated, "total_tokens": t.Read + t.Cached + t.Generated,
		"prompt_tokens_details": fields{"cached_tokens": t.Cached},
	}})
	fmt.Fprint(s.w, "data: [DONE]\n\n")
}
