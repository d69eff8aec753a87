package code

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Rename replaces the identifier from with to, and counts the places. It skips
// strings and comments, but not the code that is interpolated into a string. It
// knows neither types nor scopes: every identifier so spelt is replaced.
func Rename(path string, src []byte, from, to string) (out []byte, count int, err error) {
	l := languageOf(path)
	for _, name := range []string{from, to} {
		first, _ := utf8.DecodeRuneInString(name)
		if name == "" || unicode.IsDigit(first) || strings.ContainsFunc(name, func(r rune) bool { return !l.inWord(r) }) {
			return nil, 0, fmt.Errorf("%q is not an identifier; give a bare name", name)
		}
	}
	if HasSymbols(path) && !bytes.Contains(src, []byte(from)) {
		return src, 0, nil
	}
	tree, err := parseFile(path, src)
	if err != nil {
		return nil, 0, err
	}
	defer tree.close()
	copied := 0
	for end := 0; ; {
		i := bytes.Index(src[end:], []byte(from))
		if i < 0 {
			return append(out, src[copied:]...), count, nil
		}
		start := end + i
		end = start + len(from)
		before, _ := utf8.DecodeLastRune(src[:start])
		after, _ := utf8.DecodeRune(src[end:])
		if !l.inWord(before) && !l.inWord(after) && tree.isIdentifier(span{start, end}) {
			out = append(append(out, src[copied:start]...), to...)
			copied = end
			count++
		}
	}
}

func (l language) inWord(r rune) bool {
	if r == '$' {
		return l == tsx || l == typescript || l == java
	}
	return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}
