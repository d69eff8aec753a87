package cache

import (
	"context"
	"strings"
	"time"

	"homecode/llama/chat"
)

const (
	// saveWait leaves the rest of a second for exiting.
	saveWait = 900 * time.Millisecond
	// turnMarkers is about how many tokens a template puts between two messages.
	turnMarkers = 16
)

// Save stores the cache of a conversation, so that resuming it reads only what
// is new. It stores what the server has read so far, never a draft, and returns
// within a second: the server finishes a longer write by itself.
func (b *Backend) Save(ctx context.Context, request chat.Request) error {
	if len(request.Messages) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, saveWait)
	defer cancel()
	saved := make(chan error, 1)
	go func() {
		defer b.idle.resume()
		<-b.idle.hold()
		saved <- b.save(ctx, request, false)
	}()
	select {
	case err := <-saved:
		if ctx.Err() == nil {
			return err
		}
	case <-ctx.Done():
	}
	return nil
}

// saveWhenIdle saves request after a pause in which no other is answered.
func (b *Backend) saveWhenIdle(request chat.Request, pause time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.autosave != nil {
		b.autosave.Stop()
	}
	if pause > 0 {
		b.autosave = time.AfterFunc(pause, func() {
			b.idle.submit(func(ctx context.Context, _ func() bool) { _ = b.save(ctx, request, true) })
		})
	}
}

func (b *Backend) save(ctx context.Context, request chat.Request, background bool) error {
	if !b.conn.Serving(ctx) {
		return nil
	}
	s, err := b.begin(ctx, request, background)
	if err != nil {
		return err
	}
	defer s.end()
	if s.store.dir == "" || len(s.held.tokens) == 0 {
		return nil
	}
	if last(request).Role != chat.User {
		request = awaitingUser(request, len(request.Messages))
	}
	history, err := renderUnfinished(s.Context, s.slot.Client, request)
	if err != nil {
		return err
	}
	prompt := s.withinReach(request, history)
	if _, saved := s.bestFile(prompt); len(prompt)-len(prompt)/restoreSpeedup-saved < minGain {
		return nil
	}
	// Even one token can take a slow machine the whole second, so at exit read none if that will do.
	if s.canSave(prompt) && s.held.generated == 0 || !background && s.plain() && s.held.generated > 0 {
		return s.save(conversation, s.held.tokens)
	}
	if hasPrefix(s.held.tokens, prompt) && !s.rewindsFreely() {
		return nil
	}
	if err := s.send(prompt); err != nil {
		return err
	}
	return s.save(conversation, prompt)
}

// withinReach returns the longest start of history that the slot can be made
// to hold by reading only a few tokens.
func (s *session) withinReach(request chat.Request, history prompt) []int32 {
	tokens := history.tokens
	shared, reusable := commonPrefix(s.held.tokens, tokens), s.reusable(s.held, tokens)
	switch {
	case shared-reusable > turnMarkers:
		return tokens[:reusable+1]
	case shared == len(s.held.tokens) && s.held.generated == 0:
		return tokens[:shared]
	case shared == len(s.held.tokens) && s.held.replied && keepsReasoning(request, history):
		return tokens[:min(shared+s.held.generated+turnMarkers, len(tokens))]
	default:
		return tokens[:min(shared+1, len(tokens))]
	}
}

// keepsReasoning reports whether the template still shows the last reply's reasoning.
func keepsReasoning(request chat.Request, history prompt) bool {
	for i := len(request.Messages) - 1; i >= 0; i-- {
		if message := request.Messages[i]; message.Role == chat.Assistant {
			return strings.Contains(history.text, strings.TrimSpace(message.Reasoning))
		}
	}
	return true
}
