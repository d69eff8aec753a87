package chat

import (
	"encoding/json"
	"fmt"
	"strings"
)

const callFormat = `To use a tool, reply with only this JSON, then wait for its result:
{"name": "TOOL", "arguments": {"ARGUMENT": "VALUE"}}
When the work is done, answer in plain words. The tools:`

// Flatten rewrites a request for a model whose chat template knows no tools:
// the system message lists them, and calls and results become ordinary text.
// The reply's calls then arrive as text too. It keeps a conversation append-only.
func Flatten(request Request) Request {
	if len(request.Tools) == 0 {
		return request
	}
	flat := request
	flat.Tools, flat.Messages = nil, nil
	if request.Choice == MustCall {
		flat.Schema = callSchema(request.Tools)
	}
	for _, message := range request.Messages {
		next := Message{Role: message.Role, Content: message.Content, Reasoning: message.Reasoning}
		switch message.Role {
		case System:
			next.Content = toolList(request.Tools) + "\n\n" + message.Content
		case ToolResult:
			next = Message{Role: User, Content: "Result:\n" + message.Content}
		}
		for _, call := range message.Calls {
			next.Content = strings.TrimSpace(fmt.Sprintf("%s\n{\"name\": %q, \"arguments\": %s}", next.Content, call.Name, call.Arguments))
		}
		if last := len(flat.Messages) - 1; last >= 0 && flat.Messages[last].Role == next.Role {
			flat.Messages[last].Content += "\n\n" + next.Content
		} else {
			flat.Messages = append(flat.Messages, next)
		}
	}
	return flat
}

func toolList(tools []Tool) string {
	list := callFormat
	for _, tool := range tools {
		list += fmt.Sprintf("\n{\"name\": %q, \"description\": %q, \"parameters\": %s}", tool.Name, tool.Description, tool.Parameters)
	}
	return list
}

// callSchema admits exactly one call of one of the tools.
func callSchema(tools []Tool) json.RawMessage {
	calls := make([]string, len(tools))
	for i, tool := range tools {
		calls[i] = fmt.Sprintf(`{"type":"object","properties":{"name":{"const":%q},"arguments":%s},"required":["name","arguments"]}`,
			tool.Name, tool.Parameters)
	}
	return json.RawMessage(`{"anyOf":[` + strings.Join(calls, ",") + `]}`)
}
