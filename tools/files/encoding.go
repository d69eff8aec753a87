package files

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// maxAccents is the longest run of accented letters in a Western word. Other scripts fill whole words.
const maxAccents = 3

// census counts what a text holds beyond ASCII.
type census struct {
	// characters are in UTF-8, and strays are the bytes that are not.
	characters, strays, longestRun int
}

func takeCensus(text string) (c census) {
	run := 0
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if text = text[size:]; size > 1 {
			c.characters++
		}
		if run++; r != utf8.RuneError || size > 1 {
			run = 0
		} else {
			c.strays++
		}
		c.longestRun = max(c.longestRun, run)
	}
	return c
}

// isLatin1 reports whether content looks like Latin-1, or like Windows-1252, which extends it.
func isLatin1(content string) bool {
	if utf8.ValidString(content) {
		return false
	}
	c := takeCensus(content)
	return c.characters == 0 && c.longestRun <= maxAccents
}

// encodedLike returns text with its characters in Latin-1, as far as that has them, if content is Latin-1.
func encodedLike(content, text string) string {
	if !isLatin1(content) {
		return text
	}
	var encoded strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if b, known := charmap.Windows1252.EncodeRune(r); known && r != utf8.RuneError {
			encoded.WriteByte(b)
		} else {
			encoded.WriteString(text[:size])
		}
		text = text[size:]
	}
	return encoded.String()
}

// mixesEncodings reports whether a change puts UTF-8 into a file that is in another encoding.
func mixesEncodings(before, after string) bool {
	if utf8.ValidString(before) {
		return false
	}
	was := takeCensus(before)
	return was.strays > was.characters && takeCensus(after).characters > was.characters
}
