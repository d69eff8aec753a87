package code

import (
	"strings"
	"unicode/utf8"
)

// place is where new code goes.
type place struct {
	indent string // of its outermost lines
	step   string // one level of indentation there; "" when unknown
}

// codeLine is a line of new code. A fixed one is blank or begins inside a string.
type codeLine struct {
	indent, text string
	fixed        bool
}

func splitCode(text string, literals []span) []codeLine {
	var lines []codeLine
	offset := 0
	for line := range strings.SplitSeq(text, "\n") {
		indent := indentOf(line)
		lines = append(lines, codeLine{indent, line[len(indent):], indent == line || covers(literals, offset)})
		offset += len(line) + 1
	}
	return lines
}

// reindent moves code to its place, and converts its indentation step to the
// one used there. Lines inside strings stay as they are.
func reindent(l language, code fragment, to place) string {
	lines := splitCode(code.text, code.literals)
	if lostFirstIndent(l, lines, to) {
		lines[0].indent = to.indent
	}
	base, step := lines[0].indent, stepOf(lines)
	if len(code.definitions) > 0 && code.definitions[0].Start == len(indentOf(code.text)) {
		// A doc comment may be indented differently from its declaration.
		base = lines[strings.Count(code.text[:code.definitions[0].head], "\n")].indent
	}
	convert := step != "" && to.step != "" && step != to.step && (to.step == "\t" || isRegular(lines, base, step))
	out := make([]string, len(lines))
	for i, line := range lines {
		rest, within := strings.CutPrefix(line.indent, base)
		directive := (l == clang || l == cpp) && i > 0 && line.indent == "" && strings.HasPrefix(line.text, "#")
		if within && !line.fixed && !directive {
			if convert {
				rest = strings.ReplaceAll(rest, step, to.step)
			}
			line.indent = to.indent + rest
		}
		out[i] = line.indent + line.text
	}
	return strings.Join(out, "\n")
}

// lostFirstIndent recognises code that is indented for its place, except that
// its first line was trimmed.
func lostFirstIndent(l language, lines []codeLine, to place) bool {
	rest := filter(lines[1:], func(line codeLine) bool { return !line.fixed })
	if lines[0].indent != "" || len(rest) == 0 {
		return false
	}
	least := rest[0]
	for _, line := range rest {
		if len(line.indent) < len(least.indent) {
			least = line
		}
	}
	if least.indent != to.indent {
		return least.indent == to.indent+to.step
	}
	if hasAnyPrefix(lines[0].text, "@", "#", "/") {
		return true
	}
	if l == python {
		return strings.HasPrefix(least.text, ")")
	}
	last := rest[len(rest)-1]
	return last.indent == to.indent && strings.HasPrefix(last.text, "}")
}

// stepOf returns the indentation that the first block adds, or "" if there is none.
func stepOf(lines []codeLine) string {
	outer, opened := "", false
	for i, line := range filter(lines, func(line codeLine) bool { return !line.fixed && !hasAnyPrefix(line.text, "*", "/", "#") }) {
		if step, within := strings.CutPrefix(line.indent, outer); opened && within && step != "" {
			return step
		}
		// The last line of a wrapped header says nothing about its block's depth.
		if i == 0 || len(line.indent) < len(outer) {
			outer = line.indent
		}
		opened = strings.HasSuffix(line.text, "{") || strings.HasSuffix(line.text, ":")
	}
	return ""
}

// isRegular tells whether all indentation is in whole steps, so that a change
// of step can neither merge two levels nor undo an alignment.
func isRegular(lines []codeLine, base, step string) bool {
	for _, line := range lines {
		rest := strings.ReplaceAll(strings.TrimPrefix(line.indent, base), step, "")
		if !line.fixed && rest != "" && !strings.HasPrefix(line.text, "*") {
			return false
		}
	}
	return true
}

// keepBytes gives text the line ending eol, except that a line which old holds
// too keeps its bytes: its own ending, and bytes that are not UTF-8, for which
// a model can only write U+FFFD.
func keepBytes(text, old, eol string) string {
	key := func(line string) string {
		return strings.Map(func(r rune) rune {
			if r == utf8.RuneError || r == '\r' || r == '\n' {
				return -1
			}
			return r
		}, line)
	}
	originals := map[string][]string{}
	for line := range strings.Lines(old + eol) {
		originals[key(line)] = append(originals[key(line)], line)
	}
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		same := originals[key(line)]
		if len(same) == 0 || strings.ContainsRune(same[0], utf8.RuneError) != strings.ContainsRune(line, utf8.RuneError) {
			out.WriteString(line + eol)
			continue
		}
		out.WriteString(same[0])
		originals[key(line)] = same[1:]
	}
	return strings.TrimRight(out.String(), "\r\n")
}
