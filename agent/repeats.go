package agent

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homecode/agent/repair"
	"homecode/llama/chat"
	"homecode/tools"
)

const (
	// recentCalls is how far back a repeat counts, which catches cycles of up to seven calls.
	recentCalls  = 30
	firstNudgeAt = 3
	stuckAt      = firstNudgeAt + maxNudges
)

var duration = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+(\.\d+)? ?(m?s|seconds)\b|\(cached\)`) })

// repeats notices the same call giving the same result.
type repeats struct {
	recent []seenCall
	stuck  bool
}

type seenCall struct {
	digest  [sha256.Size]byte
	changed bool
}

// note records a call and returns a nudge if it is a repeat.
func (r *repeats) note(call repair.Call, result tools.Result) string {
	output := duration().ReplaceAllString(result.Output, "")
	seen := seenCall{sha256.Sum256(fmt.Appendf(nil, "%s %v %s", call.Tool.Name, call.Args, output)), len(result.Changed) > 0}
	if seen.changed { // testing again after an edit is progress, even with the same outcome
		r.recent = slices.DeleteFunc(r.recent, func(earlier seenCall) bool { return !earlier.changed })
	}
	r.recent = append(r.recent[max(len(r.recent)-recentCalls+1, 0):], seen)
	times := 0
	for _, earlier := range r.recent {
		if earlier.digest == seen.digest {
			times++
		}
	}
	r.stuck = r.stuck || times >= stuckAt
	if times < firstNudgeAt || r.stuck {
		return ""
	}
	return fmt.Sprintf("You have made this %s call %d times with the same result. Do something else, or give your answer.", call.Tool.Name, times)
}

const (
	// A stream is looping when its last loopBytes, and loopRounds periods, repeat exactly.
	loopBytes  = 1500
	loopRounds = 4
	loopProbe  = 64
	watchEvery = 256
	// bytesPerThought is generous, so that a server's own budget acts first.
	bytesPerThought = 6
)

// rambling is why a reply was stopped, in words for the model.
type rambling string

func (r rambling) Error() string { return string(r) }

// rambleWatch stops thought that outruns its budget, and any stream that repeats itself.
type rambleWatch struct {
	text       strings.Builder
	checked    int
	thoughtCap int
}

func newRambleWatch(budget int) *rambleWatch {
	return &rambleWatch{thoughtCap: max(budget, ThinkLow) * bytesPerThought} // some models think even when told not to
}

func (w *rambleWatch) add(delta chat.Delta) error {
	if w.thoughtCap -= len(delta.Reasoning); w.thoughtCap < 0 {
		return rambling("You thought for too long. Act now on what you know: make one tool call, or answer.")
	}
	w.text.WriteString(delta.Reasoning + delta.Text)
	if w.text.Len()-w.checked < watchEvery {
		return nil
	}
	w.checked = w.text.Len()
	if loops(w.text.String()) {
		return rambling("You were repeating yourself. Take the next step: make one tool call, or answer briefly.")
	}
	return nil
}

// loops reports whether text ends in one passage repeated over and over.
func loops(text string) bool {
	if len(text) < loopBytes {
		return false
	}
	probeAt := len(text) - loopProbe
	earlier := strings.LastIndex(text[:len(text)-1], text[probeAt:])
	period := probeAt - earlier
	span := max(loopBytes, loopRounds*period)
	if earlier < 0 || span > len(text) {
		return false
	}
	tail := text[len(text)-span:]
	return tail[period:] == tail[:span-period]
}
