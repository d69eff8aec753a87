package tiny

import (
	_ "embed"
	"slices"
	"strings"
)

//go:embed chat.jinja
var defaultTemplate string

const (
	endOfText    = "<|endoftext|>"
	endOfTurn    = "<|im_end|>"
	resultMarker = "<tool_response>"
)

func controlTokens() []string { return []string{endOfText, "<|im_start|>", endOfTurn} }

func markerTokens() []string {
	return []string{"<think>", "</think>", "<tool_call>", "</tool_call>", resultMarker, "</tool_response>"}
}

// merges are few, but enough that appending text can change the last token,
// as it does in real vocabularies.
func merges() []string {
	return []string{"t h", "th e", spell("\n") + " " + spell("\n")}
}

// baseVocabulary starts with one token for each byte, whose id is that byte.
func baseVocabulary() []string {
	var tokens []string
	for b := range 256 {
		tokens = append(tokens, spell(string([]byte{byte(b)})))
	}
	for _, merge := range merges() {
		tokens = append(tokens, strings.ReplaceAll(merge, " ", ""))
	}
	return slices.Concat(tokens, controlTokens(), markerTokens())
}

func tokenTypes(vocabulary []string) []int32 {
	const normal, control, userDefined = 1, 3, 4
	types := slices.Repeat([]int32{normal}, len(vocabulary))
	for _, token := range controlTokens() {
		types[slices.Index(vocabulary, token)] = control
	}
	for _, token := range markerTokens() {
		types[slices.Index(vocabulary, token)] = userDefined
	}
	return types
}

// spell writes text in GPT-2's alphabet, which moves the 68 bytes that have no
// visible Latin-1 letter to U+0100 onwards.
func spell(text string) string {
	var letters []rune
	for _, b := range []byte(text) {
		letter := rune(b)
		switch {
		case b <= ' ':
			letter += 0x100
		case b >= 0x7f && b <= 0xa0:
			letter += 0x121 - 0x7f
		case b == 0xad:
			letter = 0x143
		}
		letters = append(letters, letter)
	}
	return string(letters)
}
