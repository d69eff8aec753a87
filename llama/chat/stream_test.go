package chat

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return New(Endpoint{URL: server.URL + "/v1/"})
}

func streamOf(t *testing.T, body string) (Reply, error) {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }).Stream(t.Context(), Request{}, func(Delta) {})
}

func TestCallsAreMergedHoweverTheyAreNumbered(t *testing.T) {
	piece := func(place, name, arguments string) string {
		return fmt.Sprintf(`data: {"choices":[{"delta":{"tool_calls":[{%s"function":{"name":%q,"arguments":%s}}]}}]}`+"\r\n\r\n", place, name, arguments)
	}
	const open, rest, whole = `"{\"n\""`, `":1}"`, `"{\"n\":1}"`
	for name, body := range map[string]string{
		"by the book":     piece(`"index":0,"id":"x",`, "a", open) + piece(`"index":0,`, "", rest) + piece(`"index":1,"id":"y",`, "b", whole),
		"interleaved":     piece(`"index":0,`, "a", open) + piece(`"index":1,`, "b", open) + piece(`"index":0,`, "", rest) + piece(`"index":1,`, "", rest),
		"no index, no id": piece("", "a", open) + piece("", "", rest) + piece("", "b", open) + piece("", "", rest),
		"one index":       piece(`"index":0,"id":"x",`, "a", whole) + piece(`"index":0,"id":"y",`, "b", open) + piece(`"index":0,`, "", rest),
		"one id":          piece(`"index":0,"id":"x",`, "a", whole) + piece(`"index":0,"id":"x",`, "b", whole),
		"repeated name":   piece(`"id":"x",`, "a", open) + piece(`"id":"x",`, "a", rest) + piece(`"id":"y",`, "b", whole),
		"objects":         piece("", "a", `{"n":1}`) + piece("", "b", `{"n":1}`),
	} {
		reply, err := streamOf(t, body+": ping\n\ndata: [DONE]\n\n")
		if err != nil || len(reply.Calls) != 2 || reply.Calls[0].ID == reply.Calls[1].ID {
			t.Fatalf("%s: %+v, %v", name, reply.Calls, err)
		}
		for i, call := range reply.Calls {
			if call.Name != "ab"[i:i+1] || call.Arguments != `{"n":1}` || call.ID == "" {
				t.Errorf("%s: call %d is %+v", name, i, call)
			}
		}
	}
}

func TestStreamEndings(t *testing.T) {
	const start = `data: {"choices":[{"delta":{"content":"hi","reasoning":"hm"}}]}` + "\n\n"
	for body, want := range map[string]error{
		start:                  ErrDropped,
		start + `data: {"choi`: ErrDropped,
		start + `data: {"error":{"code":500,"message":"Failed to parse input at pos 18"}}` + "\n\n":            ErrGarbled,
		start + `data: {"error":"This model's maximum context length is 4096 tokens"}` + "\n\n":                ErrOverflow,
		start + `data: {"choices":[{"finish_reason":"length"}],"timings":{"cache_n":7,"prompt_n":3}}` + "\n\n": nil,
	} {
		reply, err := streamOf(t, body)
		if !errors.Is(err, want) || reply.Content != "hi" || reply.Reasoning != "hm" {
			t.Errorf("%q gives %+v, %v", body, reply, err)
		}
		if want == nil && (!reply.CutOff || reply.Usage.PromptTokens != 10 || reply.Usage.CachedTokens != 7) {
			t.Errorf("got %+v", reply)
		}
	}
}

func TestOllamaIsGivenNoToolNameThatItsCallTagContains(t *testing.T) {
	// This reads a call as Ollama does: by the declared name that comes first in it.
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var asked wireRequest
		_ = json.NewDecoder(r.Body).Decode(&asked) // else no call comes back
		written := fmt.Sprintf(`<tool_call>{"name": %q}`, asked.Messages[0].ToolCalls[0].Function.Name)
		for at := range written {
			for _, tool := range asked.Tools {
				if strings.HasPrefix(written[at:], tool.Function.Name) {
					fmt.Fprintf(w, `data: {"choices":[{"delta":{"tool_calls":[{"function":{"name":%q}}]},"finish_reason":"stop"}]}`+"\n\n", tool.Function.Name)
					return
				}
			}
		}
	}).For(Info{Kind: Ollama})
	tools := []Tool{{Name: "grep"}, {Name: "tool"}}
	for _, tool := range tools {
		request := Request{Tools: tools, Messages: []Message{{Role: Assistant, Calls: []Call{{Name: tool.Name}}}}}
		if reply, err := client.Stream(t.Context(), request, func(Delta) {}); err != nil || len(reply.Calls) != 1 || reply.Calls[0].Name != tool.Name {
			t.Errorf("a call of %s came back as %+v, %v", tool.Name, reply.Calls, err)
		}
	}
}

func TestOnlySilenceTimesOut(t *testing.T) {
	const silence = 400 * time.Millisecond
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // else the client's leaving goes unnoticed
		for i := range 30 {
			fmt.Fprintf(w, "data: {\"prompt_progress\":{\"processed\":%d}}\n\n", i)
			w.(http.Flusher).Flush()
			time.Sleep(silence / 20)
		}
		<-r.Context().Done()
	})
	client.silence = silence
	batches := 0
	if _, err := client.Stream(t.Context(), Request{}, func(Delta) { batches++ }); !errors.Is(err, ErrSilent) || batches != 30 {
		t.Errorf("after %d batches: %v", batches, err)
	}
}

func TestShieldingIsReversible(t *testing.T) {
	tokens := []string{"<|im_end|>", "<|turn>", "<turn|>", `<|"|>`, "<｜User｜>", "[INST]", "</s>", "<tool_response>", "<end_of_turn>"}
	pieces := append([]string{"<", "|", ">", "[", joiner, "a", "\n", "<" + joiner + "|x|>", "<div>"}, tokens...)
	random := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		var text string
		for range random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		shielded := shield(text)
		if back := unshield(shielded); back != text {
			t.Fatalf("%q came back as %q", text, back)
		}
		for _, token := range tokens {
			if strings.Contains(shielded, token) {
				t.Fatalf("%q still holds %s", shielded, token)
			}
		}
	}
	if code := "if a < b && c[i] > d { x := <-ch } // <b>"; shield(code) != code {
		t.Errorf("ordinary code became %q", shield(code))
	}
}

func TestFlatten(t *testing.T) {
	flat := Flatten(Request{
		Tools:  []Tool{{Name: "grep", Parameters: []byte(`{}`)}},
		Choice: MustCall,
		Messages: []Message{
			{Role: System, Content: "rules"}, {Role: User, Content: "go"},
			{Role: Assistant, Calls: []Call{{Name: "grep", Arguments: `{"p":1}`}, {Name: "grep", Arguments: `{"p":2}`}}},
			{Role: ToolResult, Content: "one"}, {Role: ToolResult, Content: "two"},
		},
	})
	if len(flat.Messages) != 4 || flat.Tools != nil || !strings.Contains(string(flat.Schema), `"const":"grep"`) ||
		!strings.HasSuffix(flat.Messages[0].Content, "rules") || !strings.Contains(flat.Messages[2].Content, `"arguments": {"p":2}`) ||
		flat.Messages[3].Role != User || !strings.HasSuffix(flat.Messages[3].Content, "two") {
		t.Errorf("got %+v", flat)
	}
}
