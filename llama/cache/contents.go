package cache

import (
	"slices"
	"time"

	"homecode/llama"
)

// The server takes checkpoints this many tokens before the end of each prompt.
const (
	nearCheckpoint = 4
	farCheckpoint  = 516
)

// contents is what homecode believes that a slot holds. The server compares
// tokens itself, so a wrong belief costs time and never changes an answer.
type contents struct {
	// tokens were sent last. After a cancelled request only their start may have been read.
	tokens []int32
	// generated is how many tokens of a reply may follow them.
	generated int
	// replied means that at least one surely does.
	replied bool
	// checkpoints are the lengths to which a cache that does not rewind freely can go back.
	checkpoints []int
	// floor is the length below which the slot must not be rewound. A restored
	// full window lacks its older tokens, and the server does not notice.
	floor int
	// worked is when the server last worked on the slot.
	worked time.Time
}

// reusable returns how many of prompt's tokens the server will not have to read.
func (c contents) reusable(prompt []int32, rewindsFreely bool) int {
	shared := commonPrefix(c.tokens, prompt)
	if shared < c.floor {
		return 0
	}
	if rewindsFreely || shared == len(c.tokens) {
		return shared
	}
	for _, checkpoint := range slices.Backward(c.checkpoints) {
		if checkpoint <= shared {
			return checkpoint
		}
	}
	return 0
}

// after returns the contents once the server has read prompt.
func (c contents) after(prompt []int32, rewindsFreely bool) contents {
	reused := c.reusable(prompt, rewindsFreely)
	checkpoints := slices.DeleteFunc(slices.Clone(c.checkpoints), func(length int) bool { return length > reused })
	checkpoints = append(checkpoints, max(reused, len(prompt)-farCheckpoint), max(reused, len(prompt)-nearCheckpoint))
	// The server takes one more at the start of a user's message.
	return contents{tokens: prompt, floor: c.floor, checkpoints: checkpoints[max(0, len(checkpoints)-llama.Checkpoints+1):]}
}

func commonPrefix(a, b []int32) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

func hasPrefix(tokens, prefix []int32) bool { return commonPrefix(tokens, prefix) == len(prefix) }
