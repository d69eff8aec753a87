package plain

import (
	"encoding/json"
	"fmt"
	"strings"
	"unicode"

	"homecode/agent"
	"homecode/tools"
)

// Encode writes a value as one line of JSON, and returns what Flush would.
func (s *Screen) Encode(value any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.encode(value)
	return s.failure
}

func (s *Screen) encode(value any) {
	var line strings.Builder
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		s.failure = fmt.Errorf("encode the output: %w", err)
		return
	}
	// JSON allows DEL and the C1 controls unescaped, but a terminal obeys them.
	var escaped strings.Builder
	for _, r := range line.String() {
		if r > '~' && unicode.IsControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	s.result(escaped.String())
}

// public returns an event's form in the stream, or nil if it has none.
func public(event agent.Event) any {
	type text struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	switch event := event.(type) {
	case agent.Text:
		return text{"text", event.Text}
	case agent.Nudge:
		return text{"nudge", event.Text}
	case agent.ToolCall:
		if event.Arguments == nil {
			event.Arguments = tools.Args{}
		}
		return struct {
			Type      string     `json:"type"`
			Name      string     `json:"name"`
			Arguments tools.Args `json:"arguments"`
		}{"tool_call", event.Name, event.Arguments}
	case agent.ToolResult:
		return struct {
			Type   string       `json:"type"`
			Name   string       `json:"name"`
			Status tools.Status `json:"status"`
			Output string       `json:"output"`
		}{"tool_result", event.Name, event.Status, event.Output}
	case agent.Usage:
		return struct {
			Type       string `json:"type"`
			Prompt     int    `json:"prompt_tokens"`
			Cached     int    `json:"cached_tokens"`
			Completion int    `json:"completion_tokens"`
			FirstToken int64  `json:"first_token_ms"`
			Total      int64  `json:"total_ms"`
		}{"usage", event.PromptTokens, event.CachedTokens, event.CompletionTokens, event.FirstToken.Milliseconds(), event.Total.Milliseconds()}
	case agent.Done:
		return struct {
			Type   string       `json:"type"`
			Reason agent.Reason `json:"reason"`
			Detail string       `json:"detail,omitempty"`
		}{"done", event.Reason, event.Detail}
	}
	return nil
}
