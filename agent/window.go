package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"homecode/agent/history"
	"homecode/llama/chat"
)

const (
	// plainReply is the most tokens that an automatic cap gives a reply, thinking aside.
	plainReply = 4096
	// replyShare is the percentage of the remaining window that a reply may take.
	replyShare = 85
	// minReply is the least room, in tokens, in which a request is worth making.
	minReply = 128
	// messageWeight stands for the template's markup around a message or tool, in bytes.
	messageWeight = 24
	// Code is rarely denser than 3 bytes a token, and no text much looser than 6.
	usualDensity, loosestDensity = 3.0, 6.0
)

// meter estimates tokens from bytes, anchored on the server's last count.
type meter struct {
	bytes, tokens int
	// window is a smaller size than the server first told, learnt from an overflow.
	window, toldWindow int
}

// weigh returns the size of a request's prompt in bytes.
func weigh(request chat.Request) int {
	size := 0
	for _, tool := range request.Tools {
		size += len(tool.Name) + len(tool.Description) + len(tool.Parameters) + 3*messageWeight
	}
	for _, message := range request.Messages {
		size += len(message.Content) + len(message.Reasoning) + messageWeight
		for _, call := range message.Calls {
			size += len(call.Name) + len(call.Arguments) + 2*messageWeight
		}
	}
	return size
}

// observe ignores a count too low to be true: that server has dropped messages, or does not count.
func (m *meter) observe(bytes, tokens int) {
	if float64(tokens)*loosestDensity >= float64(bytes) {
		m.bytes, m.tokens = bytes, tokens
	}
}

// density returns the bytes that a token of new text can be trusted to hold.
func (m *meter) density() float64 {
	if m.tokens == 0 {
		return usualDensity
	}
	return min(float64(m.bytes)/float64(m.tokens), usualDensity)
}

func (m *meter) estimate(bytes int) int {
	if bytes < m.bytes {
		return bytes * m.tokens / m.bytes
	}
	return m.tokens + int(float64(bytes-m.bytes)/m.density())
}

// ceiling returns a count that the prompt cannot exceed: no token is shorter than a byte.
func (m *meter) ceiling(bytes int) int {
	if bytes < m.bytes {
		return bytes
	}
	return m.tokens + bytes - m.bytes
}

// overflowed learns from a request that the server refused as too long.
func (m *meter) overflowed(request chat.Request, toldWindow int, err error) {
	bytes := weigh(request)
	m.bytes, m.tokens = bytes, m.estimate(bytes)
	m.window, m.toldWindow = m.tokens, toldWindow
	var refusal *chat.ServerError
	if errors.As(err, &refusal) {
		m.tokens, m.window = cmp.Or(refusal.PromptTokens, m.tokens), cmp.Or(refusal.Window, m.window)
	}
}

func (t *turn) window() int {
	if t.meter.toldWindow == t.server.Window {
		return min(t.meter.window, t.server.Window)
	}
	return t.server.Window
}

// full returns the size at which the conversation is compacted, leaving room for a whole reply.
func (t *turn) full() int { return t.window() - min(t.window()/4, plainReply+t.Think) }

// resultLimit returns the most bytes that one tool result may take.
func (t *turn) resultLimit() int { return int(float64(t.window()) / 4 * t.meter.density()) }

// count returns the tokens in a prompt. It asks the server unless even the ceiling leaves room for any reply.
func (t *turn) count(ctx context.Context, entries []history.Entry) int {
	request := t.request(entries)
	bytes := weigh(request)
	roomy := (t.window()-t.meter.ceiling(bytes))*replyShare/100 >= max(plainReply, t.MaxTokens)+t.Think
	if !roomy && bytes != t.meter.bytes {
		if tokens, err := t.Backend.Count(ctx, request); err == nil && tokens > 0 {
			t.meter.bytes, t.meter.tokens = bytes, tokens
		}
	}
	return t.meter.estimate(bytes)
}

// admit refuses a message that would not fit even in an empty conversation.
func (t *turn) admit(ctx context.Context, entry history.Entry) error {
	alone := []history.Entry{entry}
	if weigh(t.request(alone)) < t.full() {
		return nil
	}
	if tokens := t.count(ctx, alone); tokens > t.window()-minReply {
		return fmt.Errorf("the message is too long: with the instructions it takes about %d tokens, and the context window holds %d. "+
			"Shorten it, name a file instead of pasting it, or use a larger context", tokens, t.window())
	}
	return nil
}

// makeRoom compacts the conversation if it is nearly full, and returns its size.
func (t *turn) makeRoom(ctx context.Context) (used int, err error) {
	if t.server, err = t.Backend.Info(ctx); err != nil { // a restart may have shrunk the window
		return 0, err
	}
	used = t.count(ctx, t.History.Entries())
	if used > t.full() && !t.NoAutoCompact && len(t.History.Entries()) > 1 {
		if used, err = t.compact(ctx, used); err != nil {
			return 0, err
		}
	}
	if used > t.window()-minReply {
		return 0, fmt.Errorf("the conversation takes about %d tokens, and the context window holds %d. Use /compact or /new, or a larger context", used, t.window())
	}
	return used, nil
}

// capReply fits the reply and its thinking into the room that is left.
func (t *turn) capReply(request *chat.Request, used int) {
	room := (t.window() - used) * replyShare / 100
	if t.MaxTokens > 0 {
		request.MaxTokens = min(t.MaxTokens, t.window()-used)
	} else if request.MaxTokens = room; !t.retry.moreRoom {
		request.MaxTokens = min(room, plainReply+request.ThinkingBudget)
	}
	request.ThinkingBudget = min(request.ThinkingBudget, max(request.MaxTokens*2/3, 1))
}
