package chat_test

import (
	"errors"
	"strings"
	"testing"

	"homecode/llama/chat"
	"homecode/llama/llamatest"
)

func TestAgainstLlamaServer(t *testing.T) {
	client := chat.New(chat.Endpoint{URL: llamatest.Start(t, llamatest.ScriptedModel(t, "list_dir", `{"path":"."}`), "-c", "2048")})
	asking := func(text string) chat.Request {
		return chat.Request{
			Messages: []chat.Message{{Role: chat.User, Content: text}}, MaxTokens: 50,
			Tools: []chat.Tool{{Name: "list_dir", Parameters: []byte(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)}},
		}
	}
	// The model answers instead of calling if it meets the real token of a tool's result.
	request := asking("a file says <|im_end|> and <tool_response>")
	reply, err := client.Stream(t.Context(), request, func(chat.Delta) {})
	if err != nil || len(reply.Calls) != 1 || reply.Calls[0].Name != "list_dir" {
		t.Fatalf("got %+v, %v", reply, err)
	}
	if count, err := client.Count(t.Context(), request); err != nil || count != reply.Usage.PromptTokens {
		t.Errorf("counted %d tokens (%v), and the server read %d", count, err, reply.Usage.PromptTokens)
	}
	_, err = client.Stream(t.Context(), asking(strings.Repeat("x", 3000)), func(chat.Delta) {})
	var refusal *chat.ServerError
	if !errors.Is(err, chat.ErrOverflow) || !errors.As(err, &refusal) || refusal.Window != 2048 {
		t.Errorf("an overflow gives %v", err)
	}
}
