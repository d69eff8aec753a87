package llama

import (
	"context"
	"fmt"

	"homecode/llama/chat"
)

// AnySlot leaves the choice to the server, which only then swaps conversations
// between a slot and its RAM.
const AnySlot = -1

// Slot works on the cache of one of the server's slots.
type Slot struct {
	Client *chat.Client
	ID     int
}

// Read makes the slot hold exactly prompt. Some builds abort if a hybrid
// model's slot holds all of prompt already.
func (s Slot) Read(ctx context.Context, prompt []int32) error { return s.complete(ctx, prompt, true) }

// Clear empties the slot of all but one token. Unlike the server's own erase
// and restore it drops the slot's checkpoints, into which a later request could
// otherwise rewind and go on from another conversation's state.
func (s Slot) Clear(ctx context.Context) error { return s.complete(ctx, []int32{'#'}, false) }

func (s Slot) complete(ctx context.Context, prompt []int32, reuse bool) error {
	request := map[string]any{
		"prompt": prompt, "n_predict": 0, "cache_prompt": reuse, "id_slot": s.ID,
		"response_fields": []string{"id_slot"}, // by default the whole prompt comes back
	}
	if err := s.Client.Post(ctx, "/completion", request, nil); err != nil {
		return fmt.Errorf("prefill: %w", err)
	}
	return nil
}

// Save writes the slot to a file in the server's CacheDir, and returns how many tokens it holds.
func (s Slot) Save(ctx context.Context, file string) (int, error) {
	return s.transfer(ctx, "save", file)
}

// Restore loads a saved slot, and returns how many tokens it holds. Unless the
// model is Plain or the slot unused, Clear it first.
func (s Slot) Restore(ctx context.Context, file string) (int, error) {
	return s.transfer(ctx, "restore", file)
}

func (s Slot) transfer(ctx context.Context, action, file string) (int, error) {
	var reply struct {
		Saved    int `json:"n_saved"`
		Restored int `json:"n_restored"`
	}
	path := fmt.Sprintf("/slots/%d?action=%s", s.ID, action)
	if err := s.Client.Post(ctx, path, map[string]string{"filename": file}, &reply); err != nil {
		return 0, fmt.Errorf("%s the prompt cache: %w", action, err)
	}
	return reply.Saved + reply.Restored, nil
}
