package ui

import (
	"strings"
	"unicode"
)

// CutWord parts a text's first word from the rest.
func CutWord(text string) (word, rest string) {
	if end := strings.IndexFunc(text, unicode.IsSpace); end >= 0 {
		return text[:end], strings.TrimSpace(text[end:])
	}
	return text, ""
}

// SplitCommand tells a /command from a message that starts with a path. The name is in lower case, without its slash.
func SplitCommand(line string) (name, argument string, isCommand bool) {
	word, argument := CutWord(line)
	name, isCommand = strings.CutPrefix(strings.ToLower(word), "/")
	return name, argument, isCommand && !strings.ContainsAny(name, "/.*")
}
