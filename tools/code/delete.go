package code

import (
	"bytes"
	"fmt"
	"strings"
)

// Delete removes the named symbol with its doc comment, its decorators, a
// comment that ends its last line, and the blank lines that would be left over.
// The only member of a Python class leaves "pass" behind.
func Delete(path string, src []byte, name string) ([]byte, error) {
	file, err := load(path, src)
	if err != nil {
		return nil, err
	}
	old, err := file.find(name)
	if err != nil {
		return nil, err
	}
	if err := file.checkBounds(old); err != nil {
		return nil, err
	}
	if old.shared {
		return nil, fmt.Errorf("the declaration of %s also declares other names; edit its text instead", old.Name)
	}
	old.End = endWithComma(src, old)
	end := file.language.endWithComment(src, old.End)
	if file.language == python && isWholeBlock(src, old.Start, end) {
		return splice(src, old.Start, end, "pass"), nil
	}
	if !beginsLine(src, old.Start) || end != lineEnd(src, end) {
		rest := src[old.End:]
		if file.language == python || file.language == golang {
			rest = bytes.TrimPrefix(rest, []byte(";"))
		}
		return splice(src, old.Start, len(src)-len(bytes.TrimLeft(rest, " \t")), ""), nil
	}
	cut := withSpareLines(src, span{lineStart(src, old.Start), nextLine(src, end)})
	return splice(src, cut.start, cut.end, ""), nil
}

// withSpareLines widens whole lines by the narrower of the gaps above and below
// them; at the edge of a file or block, by the inner gap.
func withSpareLines(src []byte, lines span) span {
	before, after := trimEnd(src[:lines.start]), bytes.TrimLeft(src[lines.end:], " \t\r\n")
	above := min(nextLine(src, len(before)), lines.start)
	below := max(lineStart(src, len(src)-len(after)), lines.end)
	first := len(bytes.TrimPrefix(before, []byte(byteOrderMark))) == 0
	switch {
	case first:
		return span{lines.start, below}
	case len(after) == 0 && !bytes.HasSuffix(src[:lines.end], []byte("\n")):
		return span{lineEnd(src, len(before)), lines.end}
	case len(after) == 0 || after[0] == '}' || after[0] == ')':
		return span{above, lines.end}
	case strings.IndexByte("{(:", before[len(before)-1]) >= 0 || below-lines.end <= lines.start-above:
		return span{lines.start, below}
	}
	return span{above, lines.end}
}

// isWholeBlock tells whether the Python statement from start to end is all that its block holds.
func isWholeBlock(src []byte, start, end int) bool {
	depth := len(indentAt(src, start))
	isCode := func(line string) bool {
		text := strings.TrimSpace(line)
		return text != "" && text[0] != '#'
	}
	before := filter(strings.Split(string(src[:start]), "\n"), isCode)
	after := filter(strings.Split(string(src[end:]), "\n"), isCode)
	if len(before) == 0 || end != lineEnd(src, end) {
		return false
	}
	opener, _, _ := strings.Cut(before[len(before)-1], "#")
	if !beginsLine(src, start) {
		return strings.HasSuffix(strings.TrimSpace(opener), ":")
	}
	return strings.HasSuffix(strings.TrimSpace(opener), ":") && (len(after) == 0 || len(indentOf(after[0])) < depth)
}
