package agent

import (
	"strings"
	"time"

	"homecode/llama/chat"
)

const (
	// A stream is looping when its last bytes, and loopRounds periods, repeat exactly.
	textLoopBytes = 1500
	callLoopBytes = 400
	loopRounds    = 4
	loopProbe     = 64
	watchEvery    = 256
	// bytesPerThought is generous, so that a server's own budget acts first.
	bytesPerThought = 6
	// An answer may repeat itself on purpose, so it is stopped only once it has kept the user waiting.
	answerPatience = 10 * time.Second
)

// rambling is why a reply was stopped, in words for the model.
type rambling string

func (r rambling) Error() string { return string(r) }

// rambleWatch stops thought that outruns its budget, and any stream that repeats itself.
type rambleWatch struct {
	text       strings.Builder
	calls      strings.Builder
	checked    int
	thoughtCap int
	started    time.Time
}

func newRambleWatch(budget int) *rambleWatch {
	return &rambleWatch{thoughtCap: max(budget, ThinkLow) * bytesPerThought} // some models think even when told not to
}

func (w *rambleWatch) add(delta chat.Delta) error {
	if w.thoughtCap -= len(delta.Reasoning); w.thoughtCap < 0 {
		return rambling("You thought for too long. Act now on what you know: make one tool call, or answer.")
	}
	// A file's text may repeat itself. What opens a call may not.
	if w.calls.WriteString(delta.Call); strings.Contains(delta.Call, "{") &&
		strings.Count(loop(w.calls.String(), callLoopBytes), `{"`) >= loopRounds {
		return rambling("You were making the same call over and over, so none ran. Make one tool call, or answer.")
	}
	if w.text.Len() == 0 {
		w.started = time.Now()
	}
	w.text.WriteString(delta.Reasoning + delta.Text)
	if w.text.Len()-w.checked < watchEvery || delta.Reasoning == "" && time.Since(w.started) < answerPatience {
		return nil
	}
	w.checked = w.text.Len()
	if loop(w.text.String(), textLoopBytes) != "" {
		return rambling("You were repeating yourself. Take the next step: make one tool call, or answer briefly.")
	}
	return nil
}

// loop returns the end of text if that is one passage repeated over and over, for at least so many bytes.
func loop(text string, least int) string {
	if len(text) < least {
		return ""
	}
	probeAt := len(text) - loopProbe
	earlier := strings.LastIndex(text[:len(text)-1], text[probeAt:])
	period := probeAt - earlier
	span := max(least, loopRounds*period)
	if earlier < 0 || span > len(text) {
		return ""
	}
	if tail := text[len(text)-span:]; tail[period:] == tail[:span-period] {
		return tail
	}
	return ""
}
