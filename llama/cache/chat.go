package cache

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"homecode/llama"
	"homecode/llama/chat"
)

const (
	maxRetries = 3
	// retryPause gives the keeper time to notice a crash.
	retryPause = 50 * time.Millisecond
	// unseenTokens is how far a server may generate past a reply that was cut off.
	unseenTokens = 64
)

// Chat answers a request as chat.Client.Stream does. It waits for the server
// to load and for a slot. The reply's Usage includes what was read and the
// time spent in filling the cache for it.
//
// If the server is lost before any of the reply was emitted, Chat tries again;
// after that it returns an error that matches chat.ErrDropped. A Background
// request that has to yield starts again, and emits no text a second time.
func (b *Backend) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	if len(request.Messages) == 0 {
		return chat.Reply{}, errors.New("a chat request needs a message")
	}
	if !request.Background {
		defer b.idle.resume()
		select {
		case <-b.idle.hold():
		case <-ctx.Done():
			return chat.Reply{}, ctx.Err()
		}
	}
	emitted, muted := false, false
	watch := func(delta chat.Delta) {
		if delta.Progress != nil || !muted {
			emitted = emitted || delta.Progress == nil
			emit(delta)
		}
	}
	for retries := 0; ; {
		reply, err := b.attempt(ctx, request, watch)
		switch {
		case errors.Is(err, llama.ErrPreempted):
			muted = emitted
		case errors.Is(err, chat.ErrDropped) && !emitted && retries < maxRetries:
			retries++
			time.Sleep(retryPause)
		default:
			return reply, err
		}
	}
}

func (b *Backend) attempt(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	s, err := b.begin(ctx, request, request.Background)
	if err != nil {
		return chat.Reply{}, err
	}
	defer s.end()
	reply, err := s.chat(request, emit)
	switch cause := context.Cause(s.Context); {
	case err == nil:
		request.Messages = slices.Concat(request.Messages, []chat.Message{reply.Message})
		b.saveWhenIdle(request, s.Status.UnloadAfter/3)
		return reply, nil
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case errors.Is(cause, llama.ErrPreempted):
		return reply, cause
	case errors.Is(cause, llama.ErrServerLost):
		err = fmt.Errorf("%w: %w", chat.ErrDropped, cause)
	}
	if errors.Is(err, chat.ErrDropped) && s.restored != nil && reply.Usage.FirstToken == 0 {
		s.discard(*s.restored) // it may be what brought the server down
	}
	return reply, err
}

func (s *session) chat(request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	began := time.Now()
	prompt, err := s.prepare(request, emit)
	if errors.Is(err, chat.ErrDropped) || s.Context.Err() != nil {
		return chat.Reply{}, errors.Join(err, s.Context.Err())
	}
	if err != nil { // go on without the cache; the request will show whether the failure matters
		prompt = nil
		if s.held.floor > 0 || len(s.held.tokens) == 0 {
			if err := s.clear(); err != nil {
				return chat.Reply{}, err
			}
		}
	}
	client := s.slot.Client
	if !s.recalling {
		client = client.Slot(s.Slot)
	}
	preparation := time.Since(began)
	reply, err := client.Stream(s.Context, request, emit)
	if refusal, ok := errors.AsType[*chat.ServerError](err); ok && refusal.Status < http.StatusInternalServerError {
		return reply, err // the slot was not touched
	}
	s.held, s.recalling, s.worked = s.held.after(prompt, s.rewindsFreely()), false, true
	s.held.generated, s.held.replied = generatedBy(reply, err)

	reply.Usage.CachedTokens = max(0, reply.Usage.CachedTokens-s.tokensRead)
	reply.Usage.Total += preparation
	if reply.Usage.FirstToken > 0 {
		reply.Usage.FirstToken += preparation
	}
	return reply, err
}

// generatedBy bounds how many tokens a reply left in the slot, and reports whether it surely left one.
func generatedBy(reply chat.Reply, err error) (int, bool) {
	if err == nil {
		return reply.Usage.CompletionTokens, reply.Usage.CompletionTokens > 1 // the last one is not kept
	}
	size := len(reply.Content) + len(reply.Reasoning)
	for _, call := range reply.Calls {
		size += len(call.Name) + len(call.Arguments)
	}
	return size + unseenTokens, false
}

// prepare fills the slot with as much of request as is cached anywhere, and returns its tokens.
func (s *session) prepare(request chat.Request, emit func(chat.Delta)) ([]int32, error) {
	rendered, err := render(s.Context, s.slot.Client, request)
	prompt := rendered.tokens
	if err != nil || len(prompt) == 0 || len(prompt) >= s.Status.Window {
		return prompt, err
	}
	if err := s.warm(prompt); err != nil {
		return nil, err
	}
	cached := s.reusable(s.held, prompt)
	report := func() bool {
		emit(chat.Delta{Progress: &chat.Progress{Total: len(prompt), Cached: cached, Processed: len(s.held.tokens)}})
		return true
	}
	if err := s.saveFixed(request, prompt, fullStep, report); err != nil {
		return nil, err
	}
	return prompt, s.avoidRepeat(prompt)
}

// avoidRepeat changes the last token of a hybrid slot that may hold just
// prompt, as it does when a request was cancelled and is sent again. Some
// builds abort when such a slot has nothing left to read.
func (s *session) avoidRepeat(prompt []int32) error {
	repeats := hasPrefix(s.held.tokens, prompt) && (!s.held.replied || len(s.held.tokens) > len(prompt))
	if s.Status.Settings.Class != llama.Hybrid || !repeats {
		return nil
	}
	altered := slices.Clone(prompt)
	altered[len(altered)-1] = 1 - min(altered[len(altered)-1], 1)
	return s.send(altered)
}
