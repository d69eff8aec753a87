// Package chat speaks the OpenAI chat protocol to llama-server and to other
// local servers.
package chat

import (
	"encoding/json"
	"time"
)

// Role is the author of a message.
type Role string

// The authors of messages.
const (
	System     Role = "system"
	User       Role = "user"
	Assistant  Role = "assistant"
	ToolResult Role = "tool"
)

// Message is one entry of a conversation. Its JSON form is the stored one; the
// client has its own form for the wire.
type Message struct {
	Role      Role   `json:"role"`
	Content   string `json:"content"`
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"calls,omitempty"`
	// CallID names the call that a ToolResult answers.
	CallID string `json:"call_id,omitempty"`
}

// Call is a model's request to run a tool.
type Call struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is JSON text. It stays text because templates render keys in
	// the order given, and the prompt cache depends on that order.
	Arguments string `json:"arguments"`
}

// Tool declares a tool to the model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Choice constrains whether a reply calls a tool. The zero value leaves it to the model.
type Choice string

// The constraints on a reply. Neither changes the rendered prompt.
const (
	MustCall Choice = "required"
	NoCalls  Choice = "none"
)

// Request asks for one reply.
type Request struct {
	Messages  []Message
	Tools     []Tool
	Choice    Choice
	MaxTokens int
	// ThinkingBudget caps the reasoning in tokens. Zero turns thinking off.
	ThinkingBudget int
	// Temperature overrides the server's default when set.
	Temperature *float64
	// Schema, when set, is the JSON schema that the reply's text must follow.
	Schema json.RawMessage
	// Background requests give way to a user who waits for the same server.
	Background bool
}

// Reply is a finished answer.
type Reply struct {
	Message
	// CutOff means that the token cap or the window ended the reply.
	CutOff bool
	Usage  Usage
}

// Usage holds the server's own counts for one request. They are zero where it gives none.
type Usage struct {
	// PromptTokens includes CachedTokens.
	PromptTokens     int
	CachedTokens     int
	CompletionTokens int
	// FirstToken and Total run from the moment that the request was sent.
	FirstToken, Total time.Duration
}

// Delta is a piece of a reply on its way. One field is set.
type Delta struct {
	Text      string
	Reasoning string
	// Call is a piece of a tool call's name or arguments.
	Call     string
	Progress *Progress
}

// Progress says how much of the prompt the server has read, in tokens.
type Progress struct {
	Total     int `json:"total"`
	Cached    int `json:"cache"`
	Processed int `json:"processed"` // includes Cached
}
