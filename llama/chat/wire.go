package chat

import (
	"encoding/json"
	"strings"
)

// Ollama samples at 1.0 unless told otherwise, which is too hot for code.
const (
	ollamaTemperature = 0.6
	ollamaTopP        = 0.95
)

type wireRequest struct {
	Model          string         `json:"model,omitempty"`
	Messages       []wireMessage  `json:"messages"`
	Tools          []wireTool     `json:"tools,omitempty"`
	ToolChoice     Choice         `json:"tool_choice,omitempty"`
	MaxTokens      int            `json:"max_tokens,omitempty"`
	Temperature    *float64       `json:"temperature,omitempty"`
	TopP           float64        `json:"top_p,omitempty"`
	ResponseFormat any            `json:"response_format,omitempty"`
	Stream         bool           `json:"stream"`
	StreamOptions  map[string]any `json:"stream_options"`

	TemplateArgs    map[string]any `json:"chat_template_kwargs,omitempty"`
	ReasoningEffort string         `json:"reasoning_effort,omitempty"`
	ThinkingBudget  int            `json:"thinking_budget_tokens,omitempty"`
	ReturnProgress  bool           `json:"return_progress,omitempty"`
	ParallelCalls   bool           `json:"parallel_tool_calls,omitempty"`
	Slot            *int           `json:"id_slot,omitempty"`
}

type wireMessage struct {
	Role    Role   `json:"role"`
	Content string `json:"content"`
	// Servers differ in which of these two they use.
	ReasoningContent string     `json:"reasoning_content,omitempty"`
	Reasoning        string     `json:"reasoning,omitempty"`
	ToolCalls        []wireCall `json:"tool_calls,omitempty"`
	ToolCallID       string     `json:"tool_call_id,omitempty"`
}

type wireCall struct {
	Index    *int   `json:"index,omitempty"`
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string        `json:"name"`
		Arguments argumentsText `json:"arguments"`
	} `json:"function"`
}

// argumentsText is JSON text in a string. Some servers send the object itself.
type argumentsText string

func (a *argumentsText) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || string(data) == "null" {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = argumentsText(data)
	return nil
}

type wireTool struct {
	Type     string `json:"type"`
	Function Tool   `json:"function"`
}

func (c *Client) wire(request Request) wireRequest {
	wire := wireRequest{
		Model:         c.endpoint.Model,
		MaxTokens:     request.MaxTokens,
		Temperature:   request.Temperature,
		Stream:        true,
		StreamOptions: map[string]any{"include_usage": true},
	}
	for _, message := range request.Messages {
		wire.Messages = append(wire.Messages, c.wireMessage(message))
	}
	for _, tool := range request.Tools {
		tool.Name = c.wireName(tool.Name)
		wire.Tools = append(wire.Tools, wireTool{Type: "function", Function: tool})
		wire.ToolChoice = request.Choice
	}
	if request.Schema != nil {
		wire.ResponseFormat = map[string]any{
			"type":        "json_schema",
			"json_schema": map[string]any{"name": "answer", "schema": request.Schema},
		}
	}
	c.addDialect(&wire, request)
	return wire
}

// wireName returns the name by which the server knows a tool. Ollama takes the
// first declared name in a call's text, opening tag included, so that a tool
// named "tool" would get every call.
func (c *Client) wireName(name string) string {
	const callOpenings = `<tool_calls> <function_call> "name"`
	if c.endpoint.Kind == Ollama && strings.Contains(callOpenings, name) {
		return "use_" + name
	}
	return name
}

// addDialect sets the fields that only one kind of server understands.
func (c *Client) addDialect(wire *wireRequest, request Request) {
	thinks := request.ThinkingBudget > 0
	templateArgs := map[string]any{"enable_thinking": thinks, "preserve_thinking": true}
	switch c.endpoint.Kind {
	case LlamaServer:
		wire.TemplateArgs = templateArgs
		wire.ThinkingBudget = request.ThinkingBudget
		wire.ReturnProgress = true
		wire.ParallelCalls = len(request.Tools) > 0 && request.Choice != MustCall
		wire.Slot = c.slot
	case VLLM:
		wire.TemplateArgs = templateArgs
	case Ollama:
		wire.TopP = ollamaTopP
		if wire.Temperature == nil {
			wire.Temperature = new(ollamaTemperature)
		}
		if !thinks {
			wire.ReasoningEffort = "none"
		}
	}
}

func (c *Client) wireMessage(message Message) wireMessage {
	wire := wireMessage{Role: message.Role, Content: shield(message.Content), ToolCallID: message.CallID}
	if c.endpoint.Kind == Ollama || c.endpoint.Kind == VLLM {
		wire.Reasoning = shield(message.Reasoning)
	} else {
		wire.ReasoningContent = shield(message.Reasoning)
	}
	for _, call := range message.Calls {
		sent := wireCall{ID: call.ID, Type: "function"}
		sent.Function.Name = c.wireName(call.Name)
		sent.Function.Arguments = argumentsText(shield(plainJSON(call.Arguments)))
		wire.ToolCalls = append(wire.ToolCalls, sent)
	}
	return wire
}
