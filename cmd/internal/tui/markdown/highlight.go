package markdown

import (
	"strings"

	"homecode/cmd/internal/tui/style"
)

// highlighter colours comments, strings, numbers, keywords and calls. Full lexer
// libraries cost more at start-up than all the rest of homecode.
type highlighter struct {
	language *language
	// closer ends the comment or string that an earlier line opened, and open is its style.
	closer string
	open   style.Style
}

func newHighlighter(info string) highlighter {
	name, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(info)), " ")
	for _, language := range languages() {
		if hasWord(language.names, name) {
			return highlighter{language: &language}
		}
	}
	return highlighter{}
}

func hasWord(list, word string) bool {
	return word != "" && strings.Contains(" "+list+" ", " "+word+" ")
}

func (h *highlighter) paint(line string) string {
	if h.language == nil {
		return line
	}
	if h.language.diff {
		return style.DiffLine(line).Paint(line)
	}
	var out strings.Builder
	for at := 0; at < len(line); {
		size, look := h.token(line[at:], at == 0 || line[at-1] == ' ')
		out.WriteString(look.Paint(line[at : at+size]))
		at += size
	}
	return out.String()
}

// token returns the length and style of what rest starts with.
func (h *highlighter) token(rest string, afterSpace bool) (int, style.Style) {
	if h.closer != "" {
		return h.untilCloser(rest, 0)
	}
	l := h.language
	if l.blockOpen != "" && strings.HasPrefix(rest, l.blockOpen) {
		h.closer, h.open = l.blockClose, style.Grey
		return h.untilCloser(rest, len(l.blockOpen))
	}
	if l.comment != "" && strings.HasPrefix(rest, l.comment) && (afterSpace || l.comment != "#") {
		return len(rest), style.Grey
	}
	for quote := range strings.FieldsSeq(l.longQuotes) {
		if strings.HasPrefix(rest, quote) {
			h.closer, h.open = quote, style.Green
			return h.untilCloser(rest, len(quote))
		}
	}
	if size := l.quoted(rest); size > 0 {
		return size, style.Green
	}
	size := 0
	for size < len(rest) && isWordByte(rest[size]) {
		size++
	}
	switch word := rest[:size]; {
	case size == 0:
		return 1, style.None
	case word[0] >= '0' && word[0] <= '9', hasWord("true false nil null None True False NULL undefined", word):
		return size, style.Cyan
	case hasWord(l.keywords, word), l.anyCase && hasWord(l.keywords, strings.ToLower(word)):
		return size, style.Magenta
	case strings.HasPrefix(rest[size:], "("), l.assign != "" && strings.HasPrefix(strings.TrimLeft(rest[size:], " ")+" ", l.assign):
		return size, style.Blue
	}
	return size, style.None
}

func (h *highlighter) untilCloser(rest string, from int) (int, style.Style) {
	end := strings.Index(rest[from:], h.closer)
	if end < 0 {
		return len(rest), h.open
	}
	end += from + len(h.closer)
	h.closer = ""
	return end, h.open
}

// quoted returns the length of the string literal that rest starts with, or zero.
func (l *language) quoted(rest string) int {
	quote := rest[0]
	if quote != '"' && quote != '\'' {
		return 0
	}
	for i := 1; i < len(rest); i++ {
		switch {
		case rest[i] == quote:
			return i + 1
		case rest[i] == '\\':
			i++
		case quote == '\'' && l.lifetimes && i > 1 && rest[1] != '\\' && rest[1] < 0x80:
			return 0
		}
	}
	return 0
}

func isWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}
