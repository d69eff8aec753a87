package replay_test

import (
	"errors"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"homecode/cmd/bench/replay"
	"homecode/llama/chat"
	"homecode/llama/llamatest"
	"homecode/llama/tiny"
)

func TestServerPaysForScriptedReplies(t *testing.T) {
	template, err := os.ReadFile("testdata/thinking.jinja")
	if err != nil {
		t.Fatal(err)
	}
	model := tiny.Plain(1)
	model.Template = string(template)
	server := llamatest.Start(t, llamatest.Write(t, model), "--spec-type", "ngram-simple")
	proxy := replay.New("tcp", strings.TrimPrefix(server, "http://"))
	front := httptest.NewServer(proxy)
	defer front.Close()
	client := chat.New(chat.Endpoint{URL: front.URL, Kind: chat.LlamaServer})

	const copied = "a line of code in a file, long enough for a draft to be taken from it as it is copied out again"
	call := replay.Reply{Thought: "Edit it.", Tool: "edit", Arguments: `{"old":"` + copied + `"}`}
	answer := replay.Reply{Thought: "Done.", Answer: "It is <fixed> now."}
	request := chat.Request{Messages: []chat.Message{{Role: chat.User, Content: copied + " DROP"}}, ThinkingBudget: 100}
	// ask adds the reply to the request, and returns the proxy's record of it.
	ask := func(scripted replay.Reply, refusal error) (chat.Reply, replay.Exchange, error) {
		proxy.Begin(replay.Play{
			Rewrite: func(text string) string { return strings.TrimSuffix(text, " DROP") },
			Script: func(messages []replay.Message) (replay.Reply, error) {
				if messages[0].Text != copied {
					t.Errorf("the script saw %q", messages[0].Text)
				}
				return scripted, refusal
			},
		})
		reply, err := client.Stream(t.Context(), request, func(chat.Delta) {})
		for proxy.Idle() == 0 {
			time.Sleep(time.Millisecond)
		}
		exchanges, recorded := proxy.Record()
		if len(exchanges) != 1 || (err == nil) != (recorded == nil) {
			t.Fatalf("the agent got %v, and the record is %+v, %v", err, exchanges, recorded)
		}
		request.Messages = append(request.Messages, reply.Message)
		return reply, exchanges[0], recorded
	}

	reply, first, err := ask(call, nil)
	if err != nil || reply.Reasoning != call.Thought || len(reply.Calls) != 1 || reply.Calls[0].Arguments != call.Arguments {
		t.Fatalf("got %+v, %v", reply, err)
	}
	if first.Read < len(copied) || first.Generated < len(copied) || first.Accepted == 0 || reply.Usage.CompletionTokens != first.Generated {
		t.Errorf("the server did not read, generate and speculate: %+v", first.Timings)
	}

	request.Messages = append(request.Messages, chat.Message{Role: chat.ToolResult, Content: "ok", CallID: reply.Calls[0].ID})
	reply, second, err := ask(answer, nil)
	if err != nil || reply.Content != answer.Answer {
		t.Fatalf("got %+v, %v", reply, err)
	}
	if want := first.Read + first.Generated - 1; second.Cached < want {
		t.Errorf("%d tokens were cached, not %d: the forced tokens are not those that the template renders", second.Cached, want)
	}

	offScript := errors.New("off script")
	if _, _, err := ask(answer, offScript); !errors.Is(err, offScript) {
		t.Errorf("a script's error was recorded as %v", err)
	}
}
