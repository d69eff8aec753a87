package splice

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// tabWidth is the columns that a tab counts for when indentation is compared.
const tabWidth = 4

var (
	opensBlock     = lazy(`([:{(\[]|=>?|\bdo|\bthen)(\s+(#|//).*|\s*)$`)
	closesBlock    = lazy(`^\s*([})\]]|</|(else|elif|except|finally|end|fi|done|esac)\b\s*([^\s=.(]|$))`)
	continues      = lazy(`[,|&+\\]\n|\n\s*[.?:|&+]`)
	startsComment  = lazy(`^(#|//|/?\*)`)
	startsLabel    = lazy(`^\s*(case\b|default:)`)
	startsTopLevel = lazy(`^(@|(async )?def |class |if __name__|#+ |[\w.-]+:( |$))`)
	insideBlock    = lazy(`\((self|m?cls)\b|^(try:|(return|yield|await|raise|self)\b|@(property|staticmethod|classmethod))`)
)

// lazy compiles a pattern on first use.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func width(line string) int {
	indent := indentOf(line)
	return len(indent) + (tabWidth-1)*strings.Count(indent, "\t")
}

func sameIndent(a, b string) bool { return indentOf(a) == indentOf(b) }

// placeExact says what replaces what for an exact match. That is the match and
// the replacement as given, unless the match starts inside a line's indentation:
// the model may then have written its lines for a shallower place than the real one.
func placeExact(text string, match span, req request) (at span, replacement string, ok bool) {
	whole := span{lineStart(text, match.start), match.end}
	skipped, first := text[whole.start:match.start], req.old[:lineEnd(req.old, 0)]
	if skipped == "" || indentOf(skipped) != skipped || blank(first) {
		return match, req.replacement, true
	}
	lines := strings.Split(req.replacement, "\n")
	shown := visible(lines)
	switch {
	case req.replacement == "" && strings.HasSuffix(req.old, "\n"):
		return whole, "", true
	case len(shown) == 0:
		return match, req.replacement, true
	case indentedForFile(skipped+first, visible(strings.Split(req.old, "\n")), shown):
		return whole, req.replacement, true
	case !blank(req.old[len(first):]) || !indentedForQuote(skipped+first, first, lines, endsTopLevel(text[lineEnd(text, match.start):])):
		return match, req.replacement, true
	}
	last := lines[len(lines)-1]
	lines, _ = reindent(text, []string{skipped + first}, []string{first}, lines)
	if blank(last) && !strings.HasSuffix(req.old, "\n") && match.end < lineEnd(text, match.end) {
		lines[len(lines)-1] = skipped + last // The rest of the matched line follows.
	}
	return whole, strings.Join(lines, "\n"), true
}

// indentedForFile reports whether the replacement starts with the file's
// indentation although old did not. A change of indentation alone is meant.
func indentedForFile(actualFirst string, old, replacement []string) bool {
	sameText := func(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }
	return sameIndent(replacement[0], actualFirst) && !sameIndent(old[0], actualFirst) && !slices.EqualFunc(old, replacement, sameText)
}

// indentedForQuote judges, by its second visible line, whether a replacement for
// one line is indented relative to the quoted line rather than to the file's.
// With atEnd, what follows in the file is at the top level.
func indentedForQuote(actual, quoted string, lines []string, atEnd bool) bool {
	shown := visible(lines)
	if len(shown) == 1 {
		return len(lines) > 1 && sameIndent(shown[0], quoted)
	}
	first, second := strings.TrimSpace(shown[0]), shown[1]
	if opensString(first) {
		return false
	}
	// Of the two readings, the one that puts the second line where it belongs wins.
	fromQuote, fromFile := width(second)-width(quoted), width(second)-width(actual)
	opens := opensBlock().MatchString(first) && !startsComment().MatchString(first)
	switch {
	case closesBlock().MatchString(second):
		return opens && fromQuote == 0
	case opens && (!startsLabel().MatchString(second) || strings.HasPrefix(first, "match ")):
		return fromQuote > 0 && fromQuote <= tabWidth && fromFile <= 0
	case blank(lines[1]) && width(second) == 0 && (atEnd || startsTopLevel().MatchString(second)):
		return fromQuote == 0 && !blank(lines[2]) && insideBlock().MatchString(second)
	case continues().MatchString(first + "\n" + second):
		return fromQuote >= 0 && fromQuote <= tabWidth && fromFile < 0
	}
	return fromQuote == 0
}

// endsTopLevel reports whether the first visible line of rest, if any, starts
// something new at the top level.
func endsTopLevel(rest string) bool {
	_, lines, _ := trimBlankLines(rest)
	next := lines[:lineEnd(lines, 0)]
	return width(next) == 0 && !closesBlock().MatchString(next)
}

// opensString reports whether a line starts a long string, whose indentation is
// part of its value. A docstring's is not.
func opensString(line string) bool {
	line = strings.ReplaceAll(line, "\\`", "")
	isOpen := func(quote string) bool { return strings.Count(line, quote)%2 == 1 }
	isDocstring := strings.HasPrefix(line, `"""`) || strings.HasPrefix(line, "'''")
	return !isDocstring && !startsComment().MatchString(line) && (isOpen("`") || isOpen(`"""`) || isOpen("'''"))
}

// level pairs an indentation that the model wrote with the file's for the same line.
type level struct {
	quoted int
	actual string
}

// reindent moves lines, which are indented like old, to the indentation of
// actual. Those two hold the same visible lines.
func reindent(text string, actual, old, lines []string) (moved []string, ok bool) {
	shown := visible(lines)
	var indent func(i int) string
	switch {
	case slices.EqualFunc(old, actual, sameIndent) || indentedForFile(actual[0], old, shown):
		return lines, true
	case slices.EqualFunc(old, shown, sameIndent):
		indent = func(i int) string { return indentOf(actual[i]) }
	case len(old) > 1 && width(old[0]) == 0 && slices.EqualFunc(old[1:], actual[1:], sameIndent):
		// Only the quote's first line lost its indentation.
		return append([]string{indentOf(actual[0]) + lines[0]}, lines[1:]...), true
	default:
		levels, ok := pairLevels(actual, old)
		if !ok {
			return nil, false
		}
		convert := converter(text, levels, shown)
		indent = func(i int) string { return convert(width(shown[i])) }
	}
	moved, next := make([]string, len(lines)), 0
	for i, line := range lines {
		if !blank(line) {
			moved[i] = indent(next) + strings.TrimLeft(line, " \t")
			next++
		}
	}
	return moved, true
}

// pairLevels returns the distinct levels, shallowest first. It fails if old nests
// its lines otherwise than the file does.
func pairLevels(actual, old []string) (levels []level, ok bool) {
	for i := range old {
		levels = append(levels, level{width(old[i]), indentOf(actual[i])})
	}
	slices.SortStableFunc(levels, func(a, b level) int { return cmp.Compare(a.quoted, b.quoted) })
	levels = slices.Compact(levels)
	for i := 1; i < len(levels); i++ {
		if levels[i].quoted == levels[i-1].quoted || width(levels[i].actual) <= width(levels[i-1].actual) {
			return nil, false
		}
	}
	return levels, true
}

// converter returns the function from the model's columns to the file's indentation.
func converter(text string, levels []level, shown []string) func(columns int) string {
	shallowest, deepest := levels[0], levels[len(levels)-1]
	fileStep, tabs := style(slices.Collect(strings.Lines(text)))
	if deepest.actual != "" {
		tabs = deepest.actual[0] == '\t'
	}
	if tabs {
		fileStep = tabWidth
	}
	modelStep, _ := style(shown)
	if len(levels) > 1 {
		modelStep, fileStep = deepest.quoted-shallowest.quoted, width(deepest.actual)-width(shallowest.actual)
	}
	return func(columns int) string {
		base := shallowest
		for _, level := range levels {
			if level.quoted <= columns {
				base = level
			}
		}
		if base.quoted == columns {
			return base.actual
		}
		extra := columns - base.quoted
		if scaled := extra * fileStep; scaled%modelStep == 0 && extra != 1 {
			extra = scaled / modelStep
		}
		columns = max(width(base.actual)+extra, 0)
		if tabs {
			return strings.Repeat("\t", columns/tabWidth) + strings.Repeat(" ", columns%tabWidth)
		}
		return strings.Repeat(" ", columns)
	}
}

// style returns the commonest step by which lines are indented, and whether by tabs.
func style(lines []string) (step int, tabs bool) {
	var counts [2*tabWidth + 1]int
	step = tabWidth
	previous, tabLead := -1, 0
	for _, line := range visible(lines) {
		if rise := width(line) - previous; previous >= 0 && rise > 1 && rise < len(counts) {
			if counts[rise]++; counts[rise] > counts[step] {
				step = rise
			}
		}
		previous = width(line)
		switch {
		case line[0] == '\t':
			tabLead++
		case previous > 1:
			tabLead--
		}
	}
	return step, tabLead > 0
}
