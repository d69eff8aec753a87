package chat

import (
	"regexp"
	"strings"
	"sync"
)

// A server turns the spelling of a control token into the token itself,
// wherever it stands, so a file could end the user's turn and start another.
// On the way out an invisible joiner goes after the first character of each
// such spelling, and on the way back one is taken away, so that the model can
// still quote and edit the text.
const joiner = "\u2060"

var controlToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<\x{2060}*(?:` +
		`\|[^\s<>]{1,40}>|[a-z_]{1,30}\|>|/?｜[^<>\n]{1,60}>|` +
		`/?(?:s|bos|eos|pad|unk|mask|sop|think|tool_calls?|tool_responses?|arg_key|arg_value|(?:start|end)_of_[a-z]+|SPECIAL_\d+|[a-z]+:[a-z_]+(?:os|think|call))>)` +
		`|\[\x{2060}*/?(?:INST|SYSTEM_PROMPT|AVAILABLE_TOOLS|TOOL_CALLS|TOOL_RESULTS|TOOL_CONTENT|CALL_ID|ARGS|THINK|gMASK)\]`)
})

func shield(text string) string {
	if !strings.ContainsAny(text, "<[") {
		return text
	}
	return controlToken().ReplaceAllStringFunc(text, func(token string) string {
		return token[:1] + joiner + token[1:]
	})
}

func unshield(text string) string {
	if !strings.Contains(text, joiner) {
		return text
	}
	return controlToken().ReplaceAllStringFunc(text, func(token string) string {
		return token[:1] + strings.TrimPrefix(token[1:], joiner)
	})
}

var jsonEscapes = sync.OnceValue(func() *strings.Replacer {
	return strings.NewReplacer(`\\`, `\\`, `\u003c`, "<", `\u003C`, "<", `\u003e`, ">", `\u003E`, ">", `\u2060`, joiner)
})

// plainJSON undoes the needless escapes that would hide a control token in JSON text.
func plainJSON(text string) string { return jsonEscapes().Replace(text) }
