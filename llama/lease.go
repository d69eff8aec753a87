package llama

import (
	"context"
	"errors"
)

// The causes with which a lease's context ends early.
var (
	ErrPreempted  = errors.New("a waiting user needs the model server")
	ErrServerLost = errors.New("the model server stopped")
)

// Want says what a slot is wanted for.
type Want struct {
	// Background work waits behind users, and yields to one who waits.
	Background bool `json:"background,omitempty"`
	// Topic is any short label. A client gets back the slot that it last used
	// for the same topic, if that is free.
	Topic string `json:"topic,omitempty"`
}

// Use says who had a slot last.
type Use string

// Who had a slot last.
const (
	Unused      Use = "unused" // nobody, since the model was loaded
	UsedByMe    Use = "me"
	UsedByOther Use = "other"     // a client that is still attached
	Abandoned   Use = "abandoned" // what it holds is of use to nobody
)

// Grant says which slot is leased and what it may hold.
type Grant struct {
	Slot int `json:"slot"`
	Last Use `json:"last"`
	// Epoch changes whenever the server is started again.
	Epoch int64 `json:"epoch"`
}

// Lease is the sole use of one slot.
type Lease struct {
	Grant
	Status Status
	// Context ends with the one that Lease was given, or with the cause
	// ErrPreempted or ErrServerLost.
	Context context.Context

	held *call
}

// Lease waits, as Ready does, for the server and then for a slot. The caller must Release it.
func (c *Conn) Lease(ctx context.Context, want Want) (*Lease, error) {
	held, err := c.ask(ctx, request{Op: opLease, Want: want})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		if held.later.Decode(new(response)) == nil {
			cancel(ErrPreempted)
		}
		cancel(ErrServerLost)
	}()
	return &Lease{Grant: held.Grant, Status: held.Status, Context: ctx, held: held}, nil
}

// Release gives the slot back.
func (l *Lease) Release() { l.held.Close() }
