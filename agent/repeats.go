package agent

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"homecode/agent/repair"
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
