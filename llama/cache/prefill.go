package cache

import (
	"context"
	"slices"
	"sync"
	"time"

	"homecode/llama/chat"
)

const (
	// typingPause is the time between two prefills, in which keystrokes add up.
	typingPause = 150 * time.Millisecond
	// minDraft is the fewest new tokens of a draft that are worth a pass through the model.
	minDraft = 8
	// Where a cache does not rewind freely, a draft is read in larger pieces, and
	// its end, which is the likeliest to be retyped, not at all.
	minRigidDraft = 48
	unsettledEnd  = 24
	// anchorEvery is how far such a conversation may grow beyond its saved state.
	anchorEvery = 256
)

// Prefill has the server read ahead, and returns at once. The last message of
// request is unfinished: a draft that may be empty, or a tool result still to
// come. All before the end of its text is read. A later call replaces this one,
// a real request ends it, and while one runs Prefill does nothing. Failures are
// left for the real request to report.
func (b *Backend) Prefill(request chat.Request) {
	if len(request.Messages) == 0 {
		return
	}
	request.Messages = slices.Clone(request.Messages)
	b.idle.submit(func(ctx context.Context, wanted func() bool) {
		if s, err := b.begin(ctx, request, true); err == nil {
			defer s.end()
			_ = s.prefill(request, wanted)
		}
	})
}

func (s *session) prefill(request chat.Request, wanted func() bool) error {
	history, draft, err := s.renderDraft(request)
	if err != nil || len(history) == 0 || len(draft) >= s.Status.Window {
		return err
	}
	step := fullStep
	if len(s.Status.Settings.Devices) == 0 {
		step = cpuIdleStep
	}
	if err := s.warm(draft); err != nil {
		return err
	}
	if err := s.saveFixed(request, draft, step, wanted); err != nil || s.tokensRead > 0 && !wanted() {
		return err
	}
	if err := s.read(history, step, wanted); err != nil || !hasPrefix(s.held.tokens, history) {
		return err
	}
	unread := len(draft) - commonPrefix(s.held.tokens, draft)
	if s.rewindsFreely() {
		if unread < minDraft {
			return nil
		}
		return s.read(draft, step, wanted)
	}
	if last(request).Role != chat.User {
		return nil
	}
	// Checkpoints are few and soon overwritten. A file is what lets this slot
	// come back to the start of the message: when the draft is rewritten, and
	// when the template drops this turn's reasoning at the next.
	if _, saved := s.bestFile(history); unread >= minRigidDraft || len(history)-len(history)/restoreSpeedup-saved >= anchorEvery {
		if err := s.save(conversation, history); err != nil {
			return err
		}
	}
	if unread < minRigidDraft || len(history) >= minSaved && !s.store.has(history) {
		return nil
	}
	return s.read(draft, step, wanted)
}

// renderDraft returns the tokens before the last message's text, and those worth reading with it.
func (s *session) renderDraft(request chat.Request) (history, draft []int32, err error) {
	before, err := renderUnfinished(s.Context, s.slot.Client, withLastText(request, ""))
	if err != nil || last(request).Content == "" {
		return before.tokens, before.tokens, err
	}
	with, err := renderUnfinished(s.Context, s.slot.Client, request)
	draft = with.tokens
	if !s.rewindsFreely() {
		draft = draft[:max(0, len(draft)-unsettledEnd)]
	}
	if !hasPrefix(draft, before.tokens) {
		draft = before.tokens
	}
	return before.tokens, draft, err
}

// job is idle work. It should stop at a good moment once wanted is false, and at once when ctx ends.
type job func(ctx context.Context, wanted func() bool)

// idleWork runs the latest job, one at a time, while nothing holds it off.
type idleWork struct {
	mu      sync.Mutex
	next    job
	holds   int
	cancel  context.CancelFunc // nil unless a worker runs
	stopped chan struct{}
}

func (w *idleWork) submit(next job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.holds > 0 {
		return
	}
	w.next = next
	if w.cancel == nil {
		w.start()
	}
}

func (w *idleWork) start() {
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel, w.stopped = cancel, make(chan struct{})
	go func() {
		for run := w.take(ctx); run != nil; run = w.take(ctx) {
			pause := time.After(typingPause)
			run(ctx, w.nothingNewer)
			select {
			case <-pause:
			case <-ctx.Done():
			}
		}
	}()
}

// take returns the next job, or ends the worker.
func (w *idleWork) take(ctx context.Context) job {
	w.mu.Lock()
	defer w.mu.Unlock()
	if next := w.next; next != nil && ctx.Err() == nil {
		w.next = nil
		return next
	}
	w.cancel()
	w.cancel = nil
	close(w.stopped)
	if w.next != nil {
		w.start()
	}
	return nil
}

func (w *idleWork) nothingNewer() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.next == nil
}

// hold cancels all work and refuses more until resume. Its channel is closed when none runs.
func (w *idleWork) hold() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds++
	w.next = nil
	if w.cancel != nil {
		w.cancel()
	} else {
		w.stopped = make(chan struct{})
		close(w.stopped)
	}
	return w.stopped
}

func (w *idleWork) resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.holds--
}
