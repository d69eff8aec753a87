// Package splice replaces one quoted piece of a text and keeps every other
// byte. It forgives the slips that models make when they quote.
package splice

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const maxListedMatches = 6

// Result is a text after an edit.
type Result struct {
	Content string
	// Line is where the match starts, from 1.
	Line int
	// Loose means that the quote was not in the text as given.
	Loose bool
	// Literal is set when an exact match's replacement was re-indented: it is
	// the text with the replacement as given, for when Content does not parse.
	Literal string
}

// request is one reading of what a model sent, with "\n" line endings.
type request struct {
	old, replacement string
	// anchored means that old starts where a line does.
	anchored bool
}

// span is a range of bytes in a text.
type span struct{ start, end int }

// Apply replaces the one place in content that old quotes. An error is a
// message to the model.
func Apply(content, old, replacement string) (Result, error) {
	given := request{old: Plain(old), replacement: Plain(replacement)}
	switch given.old {
	case "":
		return Result{}, errors.New("old is empty; quote the text to replace, or add text with append_file or write_file")
	case given.replacement:
		return Result{}, errors.New("old and new are the same, so nothing would change")
	}
	doc := newDocument(content)
	for i, req := range readings(given) {
		result, found, err := doc.apply(req)
		switch {
		case err != nil:
			return Result{}, err
		case found && result.Content == content:
			return Result{}, errors.New("the file already reads like new, so nothing would change")
		case found:
			result.Loose = result.Loose || i > 0
			return result, nil
		}
	}
	if at, found := joinedMatch(doc.text, given.old); found {
		return Result{Content: doc.replace(at, strings.TrimSpace(given.replacement)), Line: lineAt(doc.text, at.start), Loose: true}, nil
	}
	return Result{}, miss(doc.text, given)
}

func (d document) apply(req request) (result Result, found bool, err error) {
	var matches []span
	if !req.anchored {
		matches = occurrences(d.text, req.old, func(span) bool { return true })
	}
	if result.Loose = len(matches) == 0; result.Loose {
		matches = looseMatches(d.text, req)
	}
	if len(matches) == 0 {
		return result, false, nil
	}
	if len(matches) > 1 {
		return result, true, ambiguous(d.text, matches, req)
	}
	match := matches[0]
	result.Line = lineAt(d.text, match.start)
	req.replacement = withoutStrayNumbers(req, result.Line)
	place := placeExact
	if result.Loose {
		place = placeLoose
	}
	at, text, ok := place(d.text, match, req)
	if !ok {
		return result, true, fmt.Errorf("old is indented differently from the file; quote it again. %s", excerpt(d.text, result.Line, lineAt(d.text, match.end)))
	}
	result.Content = d.replace(at, text)
	if !result.Loose && (at != match || text != req.replacement) {
		result.Literal = d.replace(match, req.replacement)
	}
	return result, true, nil
}

// occurrences finds the accepted places of part, overlapping ones too. It stops
// when there are more than a message would list.
func occurrences(text, part string, accept func(span) bool) []span {
	var found []span
	for from := 0; from < len(text) && len(found) <= maxListedMatches; from++ {
		offset := strings.Index(text[from:], part)
		if offset < 0 {
			break
		}
		from += offset
		if match := (span{from, from + len(part)}); accept(match) {
			found = append(found, match)
		}
	}
	return found
}

var identifier = lazy(`^[\pL_]\w*$`)

func ambiguous(text string, matches []span, req request) error {
	var lines, quoted []string
	for _, match := range matches {
		lines = append(lines, strconv.Itoa(lineAt(text, match.start)))
		// Reads show no line numbers, so the model needs the text to tell the places apart.
		quoted = append(quoted, fmt.Sprintf("%.160s", strings.TrimSuffix(text[lineStart(text, match.start):lineEnd(text, match.start)], "\r")))
	}
	if len(lines) > maxListedMatches {
		lines[maxListedMatches] = "..."
	}
	advice := "add neighbouring lines to old and new so that it matches one"
	if identifier().MatchString(req.old) && identifier().MatchString(req.replacement) {
		advice += `. To change the name everywhere, call tool with {"name": "rename", "arguments": ` + fmt.Sprintf(`{"old": %q, "new": %q}}`, req.old, req.replacement)
	}
	return fmt.Errorf("old matches more than one place (line %s); %s. The places start in:\n%s",
		strings.Join(slices.Compact(lines), ", "), advice, strings.ToValidUTF8(strings.Join(slices.Compact(quoted), "\n"), "\uFFFD"))
}

func lineAt(text string, offset int) int { return strings.Count(text[:offset], "\n") + 1 }

func lineStart(text string, offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }

func lineEnd(text string, offset int) int {
	if length := strings.IndexByte(text[offset:], '\n'); length >= 0 {
		return offset + length
	}
	return len(text)
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
