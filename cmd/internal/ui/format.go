package ui

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"homecode/agent"
	"homecode/llama/chat"
	"homecode/tools"
)

// Size writes a number of bytes in decimal units, as download pages do.
func Size(bytes int64) string {
	switch n := float64(bytes); {
	case n >= 999.5e6:
		return fmt.Sprintf("%.1f GB", n/1e9)
	case n >= 999.5e3:
		return fmt.Sprintf("%.0f MB", n/1e6)
	case n >= 1e3:
		return fmt.Sprintf("%.0f kB", n/1e3)
	}
	return fmt.Sprintf("%d B", bytes)
}

// Duration writes a time to the second, or to the minute from an hour up.
func Duration(d time.Duration) string {
	switch s := int(d.Seconds()); {
	case s >= 3600:
		return fmt.Sprintf("%dh %02dm", s/3600, s/60%60)
	case s >= 60:
		return fmt.Sprintf("%dm %02ds", s/60, s%60)
	default:
		return fmt.Sprintf("%ds", s)
	}
}

// Timings describes a request's speed, leaving out what the server did not count.
func Timings(usage chat.Usage) string {
	var parts []string
	// The first token's time is the prompt's.
	if writing := usage.Total - usage.FirstToken; writing > 0 && usage.CompletionTokens > 1 {
		parts = append(parts, fmt.Sprintf("%.1f tokens/s", float64(usage.CompletionTokens-1)/writing.Seconds()))
	}
	if usage.PromptTokens > 0 {
		parts = append(parts, fmt.Sprintf("%d%% of %d cached", 100*usage.CachedTokens/usage.PromptTokens, usage.PromptTokens))
	}
	return strings.Join(append(parts, fmt.Sprintf("first token in %.2fs", usage.FirstToken.Seconds())), " · ")
}

// Mark is the sign for how a call ended.
func Mark(status tools.Status) Line {
	if status == tools.OK {
		return Line{Success, "✓"}
	}
	return Line{Failure, "✗"}
}

// Refusal is what follows a call's line if the gate stopped it.
func Refusal(status tools.Status) string {
	if status == tools.Declined || status == tools.Forbidden {
		return " (" + string(status) + ")"
	}
	return ""
}

// Excerpt returns the few lines of a result that a person wants to see: a
// failure's or a command's. Long output keeps its start and its end.
func Excerpt(result agent.ToolResult) []string {
	const head, tail = 2, 4
	command := result.Name == "bash" || result.Name == "job" || result.Name == "pkg_install"
	if result.Status == tools.OK && !command {
		return nil
	}
	var lines []string
	for line := range strings.Lines(Clean(result.Output)) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimRight(line, " \t\n"))
		}
	}
	if hidden := len(lines) - head - tail; hidden > 1 {
		return append(append(lines[:head:head], fmt.Sprintf("… %d more lines", hidden)), lines[head+hidden:]...)
	}
	return lines
}

// Ending says why a turn stopped. It has no text if the turn finished.
func Ending(done agent.Done) Line {
	switch done.Reason {
	case agent.Finished:
		return Line{}
	case agent.Interrupted:
		return Line{Notice, cmp.Or(done.Detail, "Interrupted.")}
	case agent.Error:
		return Line{Failure, cmp.Or(done.Detail, "The turn failed.")}
	}
	return Line{Warning, cmp.Or(done.Detail, fmt.Sprintf("The turn stopped early (%s).", done.Reason))}
}

// Meter follows a download and works out its rate from the last few seconds,
// so that bytes of an earlier attempt do not count.
type Meter struct {
	Progress
	samples []sample
}

type sample struct {
	at   time.Time
	done int64
}

// Set records the state of a wait and reports whether it is a new one.
func (m *Meter) Set(progress Progress, now time.Time) (fresh bool) {
	const every, keep = 500 * time.Millisecond, 20
	fresh = progress.Label != m.Label || progress.Total != m.Total || progress.Done < m.Done
	// A download reports zero before it learns how much is already on disk.
	if fresh || m.Done == 0 {
		m.samples = nil
	}
	m.Progress = progress
	if n := len(m.samples); n == 0 || now.Sub(m.samples[n-1].at) >= every {
		m.samples = append(m.samples[max(0, n-keep):], sample{now, progress.Done})
	}
	return fresh
}

// Figures gives the sizes and, once they are known, the rate and time left.
func (m *Meter) Figures(now time.Time) string {
	text := Size(m.Done) + " of " + Size(m.Total)
	first := m.samples[0]
	if elapsed := now.Sub(first.at).Seconds(); elapsed >= 0.5 && m.Done > first.done && m.Done < m.Total {
		rate := float64(m.Done-first.done) / elapsed
		left := time.Duration(min(float64(m.Total-m.Done)/rate+1, 1e6)) * time.Second
		text += fmt.Sprintf(" · %s/s · %s left", Size(int64(rate)), Duration(left))
	}
	return text
}
