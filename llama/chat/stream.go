package chat

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tmaxmax/go-sse"
)

// slowestToken is what a token may take on a server that reports no progress.
const slowestToken = 200 * time.Millisecond

// Stream sends a request and passes the reply's pieces to emit as they arrive.
// With an error it still returns what had arrived. It gives up on silence,
// never on the time that a moving reply takes.
func (c *Client) Stream(ctx context.Context, request Request, emit func(Delta)) (Reply, error) {
	body, err := encode(c.wire(request))
	if err != nil {
		return Reply{}, err
	}
	patience := c.silence
	if c.endpoint.Kind != LlamaServer {
		// Other servers say nothing while they read, or while a call is being written.
		patience += time.Duration(len(body)/4+request.MaxTokens) * slowestToken
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("%w for %s", ErrSilent, patience.Round(time.Second))) })
	defer watchdog.Stop()

	reply := assembly{emit: emit, sent: time.Now(), names: map[string]string{}}
	for _, tool := range request.Tools {
		reply.names[c.wireName(tool.Name)] = tool.Name
	}
	response, err := c.send(ctx, http.MethodPost, "/v1/chat/completions", body)
	if c.endpoint.Kind == Generic && lacksAPI(err) {
		return Reply{}, c.explain(err)
	}
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	for data, err := range events(response) {
		if err != nil {
			return reply.finish(), dropped(ctx, err)
		}
		watchdog.Reset(patience)
		if data == "[DONE]" {
			return reply.finish(), nil
		}
		if err := reply.add(data); err != nil {
			return reply.finish(), err
		}
	}
	if reply.finishReason == "" {
		return reply.finish(), dropped(ctx, io.ErrUnexpectedEOF)
	}
	return reply.finish(), nil
}

// events yields the data of each event, or the whole body of a server that does not stream.
func events(response *http.Response) func(yield func(string, error) bool) {
	return func(yield func(string, error) bool) {
		if strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
			body, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
			yield(string(body), err)
			return
		}
		for event, err := range sse.Read(response.Body, &sse.ReadConfig{MaxEventSize: maxBody}) {
			if (event.Data != "" || err != nil) && !yield(event.Data, err) {
				return
			}
		}
	}
}

type chunk struct {
	Choices []struct {
		Delta        wireMessage
		Message      *wireMessage
		FinishReason string `json:"finish_reason"`
	}
	Progress *Progress `json:"prompt_progress"`
	Usage    *struct {
		Prompt     int `json:"prompt_tokens"`
		Completion int `json:"completion_tokens"`
		Details    struct {
			Cached int `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	}
	Timings *struct {
		Cached    int `json:"cache_n"`
		Read      int `json:"prompt_n"`
		Predicted int `json:"predicted_n"`
	}
	Error json.RawMessage
}

// assembly builds a reply out of chunks.
type assembly struct {
	emit            func(Delta)
	sent            time.Time
	text, reasoning strings.Builder
	calls           []*partialCall
	finishReason    string
	usage           Usage
	// names leads from the server's name for a tool to its own.
	names map[string]string
}

type partialCall struct {
	index     *int
	id, name  string
	arguments strings.Builder
}

func (a *assembly) add(data string) error {
	var chunk chunk
	if err := json.Unmarshal([]byte(data), &chunk); err != nil {
		return errors.Join(ErrDropped, fmt.Errorf("read the server's reply: %w", err))
	}
	if chunk.Error != nil && string(chunk.Error) != "null" {
		return serverError(http.StatusInternalServerError, chunk.Error)
	}
	if chunk.Progress != nil {
		a.emit(Delta{Progress: chunk.Progress})
	}
	if t := chunk.Timings; t != nil {
		a.usage.PromptTokens, a.usage.CachedTokens, a.usage.CompletionTokens = t.Cached+t.Read, t.Cached, t.Predicted
	}
	if u := chunk.Usage; u != nil {
		a.usage.PromptTokens, a.usage.CompletionTokens = u.Prompt, u.Completion
		a.usage.CachedTokens = cmp.Or(u.Details.Cached, a.usage.CachedTokens)
	}
	for _, choice := range chunk.Choices {
		a.addMessage(*cmp.Or(choice.Message, &choice.Delta))
		a.finishReason = cmp.Or(choice.FinishReason, a.finishReason)
	}
	return nil
}

func (a *assembly) addMessage(piece wireMessage) {
	if reasoning := cmp.Or(piece.ReasoningContent, piece.Reasoning); reasoning != "" {
		a.reasoning.WriteString(reasoning)
		a.generated(Delta{Reasoning: reasoning})
	}
	if piece.Content != "" {
		a.text.WriteString(piece.Content)
		a.generated(Delta{Text: piece.Content})
	}
	for _, piece := range piece.ToolCalls {
		call := a.callFor(piece)
		call.id = cmp.Or(call.id, piece.ID)
		if piece.Function.Name != call.name {
			call.name += piece.Function.Name
		}
		call.arguments.WriteString(string(piece.Function.Arguments))
		a.generated(Delta{Call: piece.Function.Name + string(piece.Function.Arguments)})
	}
}

func (a *assembly) generated(delta Delta) {
	if a.usage.FirstToken == 0 {
		a.usage.FirstToken = time.Since(a.sent)
	}
	a.emit(delta)
}

// callFor finds the call that a piece continues, or starts one. Servers omit
// ids, omit indexes, or give every call the same of either.
func (a *assembly) callFor(piece wireCall) *partialCall {
	for i := len(a.calls) - 1; i >= 0; i-- {
		call := a.calls[i]
		if piece.Index != nil && call.index != nil && *piece.Index != *call.index {
			continue
		}
		named := piece.Function.Name != ""
		if named && piece.ID != "" && call.id != "" && piece.ID != call.id {
			continue
		}
		if named && call.name != "" && json.Valid([]byte(call.arguments.String())) && (piece.Function.Arguments != "" || piece.ID == "") {
			break
		}
		return call
	}
	a.calls = append(a.calls, &partialCall{index: piece.Index})
	return a.calls[len(a.calls)-1]
}

func (a *assembly) finish() Reply {
	reply := Reply{CutOff: a.finishReason == "length", Usage: a.usage}
	reply.Usage.Total = time.Since(a.sent)
	reply.Message = Message{Role: Assistant, Content: unshield(a.text.String()), Reasoning: unshield(a.reasoning.String())}
	used := map[string]bool{"": true}
	for _, call := range a.calls {
		id := call.id
		if used[id] {
			id = NewCallID()
		}
		used[id] = true
		reply.Calls = append(reply.Calls, Call{ID: id, Name: cmp.Or(a.names[call.name], call.name), Arguments: unshield(plainJSON(call.arguments.String()))})
	}
	return reply
}

// NewCallID returns a fresh id. Mistral's templates take only nine letters and digits.
func NewCallID() string { return rand.Text()[:9] }
