package code

import (
	"bytes"
	"slices"
	"strings"
)

const byteOrderMark = "\uFEFF"

func isUTF16(src []byte) bool {
	return bytes.HasPrefix(src, []byte("\xff\xfe")) || bytes.HasPrefix(src, []byte("\xfe\xff"))
}

// lineIndex holds the offset of each newline.
type lineIndex []int

func indexLines(src []byte) lineIndex {
	var index lineIndex
	for i, b := range src {
		if b == '\n' {
			index = append(index, i)
		}
	}
	return index
}

// at returns the number of the line that holds offset, counting from 1.
func (index lineIndex) at(offset int) int {
	before, _ := slices.BinarySearch(index, offset)
	return before + 1
}

// lineStart returns where the line that holds offset begins, after any byte-order mark.
func lineStart(src []byte, offset int) int {
	start := bytes.LastIndexByte(src[:offset], '\n') + 1
	if start == 0 && bytes.HasPrefix(src[:offset], []byte(byteOrderMark)) {
		return len(byteOrderMark)
	}
	return start
}

// lineEnd returns where the text of the line that holds offset ends.
func lineEnd(src []byte, offset int) int {
	line, _, _ := bytes.Cut(src[offset:], []byte("\n"))
	return offset + len(bytes.TrimSuffix(line, []byte("\r")))
}

// nextLine returns where the line after the one that holds offset begins.
func nextLine(src []byte, offset int) int {
	_, rest, _ := bytes.Cut(src[offset:], []byte("\n"))
	return len(src) - len(rest)
}

// beginsLine tells whether only white space precedes offset on its line.
func beginsLine(src []byte, offset int) bool {
	before := bytes.TrimRight(src[:offset], " \t")
	return len(before) == 0 || before[len(before)-1] == '\n' || string(before) == byteOrderMark
}

// lineEnding returns the ending of the line that holds offset, or else of the one before.
func lineEnding(src []byte, offset int) string {
	upTo := src[:nextLine(src, offset)]
	if i := bytes.LastIndexByte(upTo, '\n'); i > 0 && upTo[i-1] == '\r' {
		return "\r\n"
	}
	return "\n"
}

func indentAt(src []byte, offset int) string {
	before := src[lineStart(src, offset):offset]
	return string(before[:len(before)-len(bytes.TrimLeft(before, " \t"))])
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func isBlank(text []byte) bool { return len(trimEnd(text)) == 0 }

func trimEnd(text []byte) []byte { return bytes.TrimRight(text, " \t\r\n") }

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func splice(src []byte, start, end int, text string) []byte {
	return slices.Concat(src[:start], []byte(text), src[end:])
}
