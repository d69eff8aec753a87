package ui

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// sequences matches whole escape sequences. None spans lines, so one that is
// never closed cannot swallow the text after it.
var sequences = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|[\]P_^X][^\a\x1b\n]*(\a|\x1b\\)|[()][0-B])`)
})

// Clean removes escape sequences and control characters, except tab and newline.
// A carriage return ends a line.
func Clean(text string) string {
	if strings.Contains(text, "\x1b") {
		text = sequences().ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case controls(r):
			return -1
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// Reveal spells out control characters, except tab and newline. It suits text
// that the user is to judge, of which nothing may be hidden.
func Reveal(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case !controls(r):
			out.WriteRune(r)
		case r < ' ':
			out.WriteString("^" + string('@'+r))
		default:
			fmt.Fprintf(&out, "<U+%04X>", r)
		}
	}
	return out.String()
}

// controls reports whether r commands the terminal or reorders the text around it.
func controls(r rune) bool {
	return r != '\n' && r != '\t' && unicode.IsControl(r) ||
		r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// OneLine cleans text and joins its lines.
func OneLine(text string) string {
	return strings.Join(strings.Fields(Clean(text)), " ")
}

// Shorten returns text on one line, cut after a number of characters.
func Shorten(text string, most int) string {
	text = OneLine(text)
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most]) + "…"
	}
	return text
}
