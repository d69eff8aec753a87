package splice

import (
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const bom = "\ufeff"

// Plain returns text without a byte-order mark and with "\n" line endings.
func Plain(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, bom), "\r\n", "\n")
}

// Rewrite returns text with the byte-order mark and line endings of the content
// that it replaces. Where that has no line yet, text is as given.
func Rewrite(content, text string) string {
	if content == "" {
		return text
	}
	doc := newDocument(content)
	return doc.replace(span{0, len(doc.text)}, Plain(text))
}

// Append returns content followed by text, in content's line endings.
func Append(content, text string) string {
	if content == "" {
		return text
	}
	doc := newDocument(content)
	return doc.replace(span{len(doc.text), len(doc.text)}, Plain(text))
}

// document pairs a file's bytes with the plain text in which matching happens.
type document struct {
	raw, text string
	// crlf holds the offsets in text of the line breaks that are "\r\n" in raw.
	crlf []int
}

func newDocument(raw string) document {
	doc := document{raw: raw, text: Plain(raw)}
	offset := 0
	for piece := range strings.SplitSeq(strings.TrimPrefix(raw, bom), "\r\n") {
		if offset += len(piece); offset < len(doc.text) {
			doc.crlf = append(doc.crlf, offset)
		}
		offset++
	}
	return doc
}

func (d document) rawOffset(offset int) int {
	returns, _ := slices.BinarySearch(d.crlf, offset)
	mark := len(d.raw) - len(d.text) - len(d.crlf)
	return mark + offset + returns
}

// ending returns the line ending at an offset: its line's, or the last one.
func (d document) ending(offset int) string {
	end := lineEnd(d.text, offset)
	if end == len(d.text) {
		end = strings.LastIndexByte(d.text, '\n')
	}
	if _, found := slices.BinarySearch(d.crlf, end); found {
		return "\r\n"
	}
	return "\n"
}

// replace returns the file's bytes with text in place of a span. Lines that stay
// keep their own endings, and a new line takes that of the line it displaces.
func (d document) replace(at span, text string) string {
	edits := []udiff.Edit{{End: at.end - at.start, New: text}}
	if len(d.crlf) > 0 {
		edits = udiff.Lines(d.text[at.start:at.end], text)
	}
	var out strings.Builder
	out.Grow(len(d.raw) + len(text))
	done := 0
	for _, edit := range edits {
		start := at.start + edit.Start
		out.WriteString(d.raw[done:d.rawOffset(start)])
		out.WriteString(strings.ReplaceAll(edit.New, "\n", d.ending(start)))
		done = d.rawOffset(at.start + edit.End)
	}
	out.WriteString(d.raw[done:])
	return out.String()
}
