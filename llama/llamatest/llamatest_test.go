package llamatest_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"homecode/llama"
	"homecode/llama/llamatest"
)

type message struct {
	Content string
	Calls   []struct {
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func ask(t *testing.T, url, body string) message {
	t.Helper()
	response, err := http.Post(url+"/v1/chat/completions", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var reply struct{ Choices []struct{ Message message } }
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || len(reply.Choices) != 1 {
		t.Fatalf("status %s, reply %+v, error %v", response.Status, reply, err)
	}
	return reply.Choices[0].Message
}

func TestRandomModelsGenerate(t *testing.T) {
	for _, class := range llama.Classes() {
		t.Run(string(class), func(t *testing.T) {
			url := llamatest.Start(t, llamatest.Model(t, class))
			got := ask(t, url, `{"messages":[{"role":"user","content":"hi"}],"max_tokens":12,"temperature":0}`)
			if len(got.Content) < 8 {
				t.Errorf("reply = %q, want about 12 letters", got.Content)
			}
		})
	}
}

func TestScriptedModelCallsThenAnswers(t *testing.T) {
	const (
		arguments = `{"path": "é.txt"}`
		start     = `{"max_tokens":20,"tools":[{"type":"function","function":{"name":"read_file","description":"Read",
			"parameters":{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}}}],
			"messages":[{"role":"user","content":"hi"}`
		result = `,{"role":"assistant","tool_calls":[{"id":"1","type":"function","function":{"name":"read_file","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"1","content":"text"}`
	)
	url := llamatest.Start(t, llamatest.ScriptedModel(t, "read_file", arguments))
	got := ask(t, url, start+"]}")
	if len(got.Calls) != 1 || got.Calls[0].Function.Name != "read_file" || got.Calls[0].Function.Arguments != arguments {
		t.Errorf("first reply = %+v, want a call of read_file", got)
	}
	if got := ask(t, url, start+result+"]}"); got.Content != llamatest.Answer {
		t.Errorf("second reply = %+v, want %q", got, llamatest.Answer)
	}
}
