package tools

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// MaxOutput is the most bytes that a tool's result holds.
const MaxOutput = 16 << 10

type limitKey struct{}

// WithLimit lowers the size of results for calls made under the returned context.
func WithLimit(ctx context.Context, limit int) context.Context {
	return context.WithValue(ctx, limitKey{}, min(limit, MaxOutput))
}

// Limit returns the most bytes that this call's result may hold. A tool that
// can say how to get the rest should keep to it; the gate cuts what is longer.
func Limit(ctx context.Context) int {
	if limit, ok := ctx.Value(limitKey{}).(int); ok {
		return limit
	}
	return MaxOutput
}

const (
	maxErrorLine = 300
	noticeRoom   = 120
)

var errorWords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)\b(error|fail(ed|ure)?|panic|fatal|exception|traceback|undefined)\b|(Error|Exception)\b`)
})

// LooksLikeError reports whether a line of a program's output tells of a failure.
func LooksLikeError(line string) bool { return MayHoldError(line) && errorWords().MatchString(line) }

// MayHoldError is a quick first test: where it is false, no line of text looks like an error.
func MayHoldError(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc([]string{"error", "fail", "panic", "fatal", "exception", "traceback", "undefined"},
		func(word string) bool { return strings.Contains(text, word) })
}

// Bound cuts text to at most limit bytes. It keeps the head, the tail and the
// lines between them that look like errors, and says how much is missing.
func Bound(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	room := max(limit-noticeRoom, 0)
	head, tail := Head(text, room*2/5), Tail(text, room*2/5)
	middle := text[len(head) : len(text)-len(tail)]
	var errors strings.Builder
	for line := range strings.Lines(middle) {
		line = Head(strings.TrimSuffix(line, "\n"), maxErrorLine)
		if !LooksLikeError(line) {
			continue
		}
		if len(head)+errors.Len()+len(line)+1+len(tail) > room {
			break
		}
		errors.WriteString(line + "\n")
	}
	notice := fmt.Sprintf("[%d lines (%d bytes) left out; ask for a narrower part to see them]\n", strings.Count(middle, "\n"), len(middle))
	if errors.Len() > 0 {
		notice += "[errors among them]\n" + errors.String() + "[...]\n"
	}
	return strings.TrimSuffix(head, "\n") + "\n" + notice + tail
}

// Head returns the start of text within limit bytes. It ends at a line's end if
// that loses less than half, and never inside a character.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	if end := strings.LastIndexByte(text[:limit], '\n'); end >= limit/2 {
		return text[:end+1]
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// Tail is Head for the end of text.
func Tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = text[len(text)-limit:]
	if start := strings.IndexByte(text, '\n'); start >= 0 && start < limit/2 {
		return text[start+1:]
	}
	for text != "" && !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return text
}
