// Package cache answers chat requests on the managed llama-server, and has the
// server read as little as possible while the user waits: it restores saved
// prompts from disk, and reads ahead while the user types or a tool runs.
package cache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"homecode/llama"
	"homecode/llama/chat"
)

// Backend is a model behind a prompt cache. It is safe for concurrent use.
type Backend struct {
	conn  *llama.Conn
	limit int64
	// tooLong is a number of tokens whose state has proved larger than limit.
	tooLong atomic.Int64

	mu sync.Mutex
	// What follows is known of one epoch of the server.
	epoch  int64
	slots  map[int]contents
	parked []contents
	fixed  map[string][]int32 // by topic
	bad    map[string]bool    // files that could not be used

	// autosave stores the latest conversation before the server unloads it.
	autosave *time.Timer

	idle idleWork
}

// New returns a backend that keeps up to limit bytes in the server's CacheDir.
// With a limit of zero it uses no files. Close it before conn.
func New(conn *llama.Conn, limit int64) *Backend {
	return &Backend{conn: conn, limit: limit}
}

// Close ends any prefill, and the saving of idle conversations.
func (b *Backend) Close() {
	b.idle.hold()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.autosave != nil {
		b.autosave.Stop()
	}
}

// begin takes a lease, and works out what its slot holds.
func (b *Backend) begin(ctx context.Context, request chat.Request, background bool) (*session, error) {
	lease, err := b.conn.Lease(ctx, llama.Want{Background: background, Topic: topic(request)})
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	if b.epoch != lease.Epoch {
		b.epoch, b.slots, b.parked, b.fixed, b.bad = lease.Epoch, map[int]contents{}, nil, map[string][]int32{}, map[string]bool{}
		b.tooLong.Store(0)
	}
	s := &session{
		Lease: lease, backend: b, held: b.slots[lease.Slot], used: lease.Last != llama.Unused,
		slot:  llama.Slot{Client: chat.New(lease.Status.Endpoint), ID: lease.Slot},
		store: store{dir: lease.Status.CacheDir, fingerprint: lease.Status.Fingerprint, limit: b.limit},
	}
	if b.limit == 0 {
		s.store.dir = ""
	}
	delete(b.slots, lease.Slot)
	unloaded := func(c contents) bool {
		return lease.Status.UnloadAfter > 0 && time.Since(c.worked) >= lease.Status.UnloadAfter
	}
	b.parked = slices.DeleteFunc(b.parked, unloaded)
	if unloaded(s.held) {
		s.held = contents{}
	}
	b.mu.Unlock()
	if lease.Last != llama.UsedByMe {
		if lease.Status.Parks {
			b.park(s.held) // the client that took the slot had the server keep it
		}
		s.held = contents{}
	}
	return s, nil
}

func (s *session) end() {
	b := s.backend
	if s.recalling { // it is still in the server's RAM
		b.park(s.held)
		s.held = contents{}
	}
	if s.worked {
		s.held.worked = time.Now()
	}
	b.mu.Lock()
	if b.epoch == s.Epoch {
		b.slots[s.Slot] = s.held
	}
	b.mu.Unlock()
	s.Release()
}

func (b *Backend) park(c contents) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(c.tokens) >= minParked {
		b.parked = append(b.parked[max(0, len(b.parked)-maxParked+1):], c)
	}
}

// takeParked removes and returns the latest parked conversation that is wanted.
func (b *Backend) takeParked(wanted func(contents) bool) (contents, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i, c := range slices.Backward(b.parked) {
		if wanted(c) {
			b.parked = slices.Delete(b.parked, i, i+1)
			return c, true
		}
	}
	return contents{}, false
}

// refuse keeps a file from being tried again, in case it cannot be removed.
func (b *Backend) refuse(name string, bad bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bad[name] = bad
}

func (b *Backend) refused(name string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bad[name]
}

func (b *Backend) fixedPrompt(s *session, request chat.Request) ([]int32, error) {
	key := topic(request)
	b.mu.Lock()
	tokens, known := b.fixed[key]
	b.mu.Unlock()
	if known {
		return tokens, nil
	}
	fixed, err := renderUnfinished(s.Context, s.slot.Client, fixedPart(request))
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fixed[key] = fixed.tokens
	return fixed.tokens, nil
}
