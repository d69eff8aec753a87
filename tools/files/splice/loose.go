package splice

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
)

// folded is a text without what models misquote: indentation, spacing, blank
// lines, the style of quotes and dashes, and bytes that are not UTF-8.
type folded struct {
	text string
	// source holds, for each byte of text, the offset of its character in the original.
	source []int32
}

func fold(text string) folded {
	out, source := make([]byte, 0, len(text)), make([]int32, 0, len(text))
	put := func(r rune, offset int) {
		for out = utf8.AppendRune(out, r); len(source) < len(out); {
			source = append(source, int32(offset))
		}
	}
	var last rune
	var spaced, broken bool
	for offset, r := range text {
		if unicode.IsSpace(r) {
			spaced, broken = true, broken || r == '\n'
			continue
		}
		switch {
		case broken && len(out) > 0:
			put('\n', offset)
		case spaced && isWord(last) && isWord(r):
			put(' ', offset)
		}
		put(straighten(r), offset)
		last, spaced, broken = r, false, false
	}
	return folded{string(out), source}
}

func straighten(r rune) rune {
	switch r {
	case '‘', '’', '‚':
		return '\''
	case '“', '”', '„':
		return '"'
	case '‐', '‑', '–', '—', '−':
		return '-'
	case '\u00a0', '\u202f':
		return ' '
	}
	return r
}

func isWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// looseMatches returns the places that fold like old, each from its first
// visible character to its last.
func looseMatches(text string, req request) []span {
	haystack, needle := fold(text), fold(req.old).text
	if needle == "" {
		return nil
	}
	above, _, below := trimBlankLines(req.old)
	fromStart := req.anchored || above > 0 || indentOf(req.old) != ""
	matches := occurrences(haystack.text, needle, func(match span) bool {
		return isEdge(haystack.text, match.start, match.start-1, fromStart) && isEdge(haystack.text, match.end, match.end, below > 0)
	})
	for i, match := range matches {
		last := int(haystack.source[match.end-1])
		_, size := utf8.DecodeRuneInString(text[last:])
		matches[i] = span{int(haystack.source[match.start]), last + size}
	}
	return matches
}

// joinedMatch finds the one block in braces that old quotes whole, but on a single line.
func joinedMatch(text, old string) (at span, found bool) {
	words := strings.Fields(old)
	if strings.Contains(strings.TrimSpace(old), "\n") || !slices.Contains(words, "{") || words[len(words)-1] != "}" || strings.Contains(old, "//") || strings.Contains(old, "#") {
		return at, false
	}
	for i, word := range words {
		words[i] = regexp.QuoteMeta(word)
	}
	block, err := regexp.Compile(`(?m)^[ \t]*(` + strings.Join(words, `\s+`) + `)[ \t]*$`)
	if err != nil { // too long, or not UTF-8
		return at, false
	}
	matches := block.FindAllStringSubmatchIndex(text, 2)
	if len(matches) != 1 {
		return at, false
	}
	return span{matches[0][2], matches[0][3]}, true
}

// isEdge reports whether a match may start or end at an offset, given the offset
// of the byte just outside it: never within a word, and with ofLine only at a line's edge.
func isEdge(text string, offset, outside int, ofLine bool) bool {
	if outside < 0 || outside == len(text) || text[outside] == '\n' {
		return true
	}
	before, _ := utf8.DecodeLastRuneInString(text[:offset])
	after, _ := utf8.DecodeRuneInString(text[offset:])
	return !ofLine && (!isWord(before) || !isWord(after))
}

// trimBlankLines parts text into its visible lines and the count of line breaks on each side.
func trimBlankLines(text string) (above int, lines string, below int) {
	end := len(strings.TrimRightFunc(text, unicode.IsSpace))
	if end == 0 {
		return 0, "", strings.Count(text, "\n")
	}
	start := lineStart(text, len(text)-len(strings.TrimLeftFunc(text, unicode.IsSpace)))
	return strings.Count(text[:start], "\n"), text[start:lineEnd(text, end)], strings.Count(text[end:], "\n")
}

// placeLoose says what replaces what for a loose match. It fails when old's
// indentation gives no way to tell where the new lines belong.
func placeLoose(text string, match span, req request) (at span, replacement string, ok bool) {
	oldAbove, old, oldBelow := trimBlankLines(req.old)
	newAbove, replacement, newBelow := trimBlankLines(req.replacement)
	whole := span{lineStart(text, match.start), lineEnd(text, match.end)}
	at = match
	startsLine, endsLine := blank(text[whole.start:match.start]), blank(text[match.end:whole.end])
	if startsLine {
		at.start = whole.start
	}
	if endsLine {
		at.end = whole.end
	}
	if replacement == "" {
		if startsLine && endsLine && newBelow == 0 {
			at = overBlankLines(text, at, oldAbove-1, oldBelow-1)
			at.end = min(at.end+1, len(text))
		}
		return at, "", true
	}
	actual := text[at.start:at.end]
	if !startsLine {
		actual = indentOf(text[whole.start:]) + actual
	}
	if replacement, ok = translate(text, actual, old, straightenLike(actual, old, replacement)); !ok {
		return at, "", false
	}
	if !startsLine {
		replacement = strings.TrimLeft(replacement, " \t")
	}
	at = overBlankLines(text, at, oldAbove-max(newAbove, 1), oldBelow-max(newBelow, 1))
	return at, breaks(newAbove-oldAbove) + replacement + breaks(newBelow-oldBelow), true
}

func breaks(count int) string { return strings.Repeat("\n", max(count, 0)) }

// overBlankLines widens a span of whole lines over at most so many blank ones.
func overBlankLines(text string, at span, above, below int) span {
	for ; above > 0 && at.start > 0 && blank(text[lineStart(text, at.start-1):at.start]); above-- {
		at.start = lineStart(text, at.start-1)
	}
	for ; below > 0 && at.end+1 < len(text) && blank(text[at.end:lineEnd(text, at.end+1)]); below-- {
		at.end = lineEnd(text, at.end+1)
	}
	return at
}

// straightenLike straightens those marks of the replacement that old has and the file has not.
func straightenLike(actual, old, replacement string) string {
	for _, r := range "‘’‚“”„‐‑–—−\u00a0\u202f" {
		if strings.ContainsRune(old, r) && !strings.ContainsRune(actual, r) {
			replacement = strings.ReplaceAll(replacement, string(r), string(straighten(r)))
		}
	}
	return replacement
}

// translate makes in actual the change that leads from old to replacement. Lines
// that the model only repeated stay as the file has them.
func translate(text, actual, old, replacement string) (string, bool) {
	oldLines, newLines := strings.Split(old, "\n"), strings.Split(replacement, "\n")
	actualLines := strings.Split(actual, "\n")
	indented, ok := reindent(text, visible(actualLines), visible(oldLines), newLines)
	if !ok {
		return "", false
	}
	own := ownLines(actualLines, oldLines)
	var out []string
	offset, oldAt, newAt := 0, 0, 0
	old = straightenLike(actual, old, old) + "\n"
	keepUpTo := func(end int) {
		count := strings.Count(old[offset:end], "\n")
		for _, lines := range own[oldAt : oldAt+count] {
			out = append(out, lines...)
		}
		oldAt, newAt = oldAt+count, newAt+count
	}
	for _, edit := range udiff.Lines(old, replacement+"\n") {
		keepUpTo(edit.Start)
		added := strings.Count(edit.New, "\n")
		out = append(out, indented[newAt:newAt+added]...)
		offset, oldAt, newAt = edit.End, oldAt+strings.Count(old[edit.Start:edit.End], "\n"), newAt+added
	}
	keepUpTo(len(old))
	return strings.Join(out, "\n"), true
}

// ownLines gives each line of old the file's lines that it stands for. A blank
// line that old left out goes with the line after it.
func ownLines(actual, old []string) [][]string {
	own := make([][]string, len(old))
	for i, line := range old {
		count := 0
		switch {
		case !blank(line):
			for count = 1; blank(actual[count-1]); {
				count++
			}
		case blank(actual[0]):
			count = 1
		}
		own[i], actual = actual[:count], actual[count:]
	}
	return own
}

func visible(lines []string) []string {
	var kept []string
	for _, line := range lines {
		if !blank(line) {
			kept = append(kept, line)
		}
	}
	return kept
}
