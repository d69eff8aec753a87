package code

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// fragment is new code, parsed apart from the file that it is meant for.
type fragment struct {
	text        string
	literals    []span
	definitions []definition // its outermost ones
	members     []definition // the others, where the fragment needed no wrapper
	wrapped     bool         // parses only inside a class or group
	parses      bool
}

// cleanCode gives code "\n" endings and drops blank lines around it.
func cleanCode(code string) (string, error) {
	if len(code) > MaxSize {
		return "", fmt.Errorf("the code is over %d MiB", MaxSize>>20)
	}
	text := trimEnd([]byte(strings.ReplaceAll(strings.TrimPrefix(code, byteOrderMark), "\r\n", "\n")))
	if len(text) == 0 {
		return "", errors.New("the code is empty; to remove a symbol, delete it")
	}
	for isBlank(text[:nextLine(text, 0)]) {
		text = text[nextLine(text, 0):]
	}
	return string(text), nil
}

// wrapper is text that makes a fragment a whole file, and the depth that puts it at.
type wrapper struct {
	before, after string
	depth         int
}

func (l language) wrappers() []wrapper {
	switch l {
	case golang:
		const clause = "package p\n"
		return []wrapper{{clause, "\n", 0}, {clause + "const (\n", "\n)\n", 1}, {clause + "type (\n", "\n)\n", 1}}
	case python, rust, clang:
		return []wrapper{{"", "\n", 0}}
	}
	wrappers := []wrapper{{"", "\n", 0}, {"class W {\n", "\n};\n", 1}}
	if l == tsx || l == typescript {
		wrappers = append(wrappers, wrapper{"interface W {\n", "\n}\n", 1}, wrapper{"const w = {\n", "\n}\n", 1})
	}
	return wrappers
}

// parseFragment takes the first wrapper in which text is a valid definition,
// or else the likeliest for a member or for a top-level definition.
func parseFragment(l language, text string, member bool) (fragment, error) {
	wrappers := l.wrappers()
	if member && l != golang && len(wrappers) > 1 {
		wrappers[0], wrappers[1] = wrappers[1], wrappers[0]
	}
	var likeliest fragment
	for i, w := range wrappers {
		tree, err := l.parse(context.Background(), []byte(w.before+text+w.after))
		if err != nil {
			return fragment{}, fmt.Errorf("parse the new code: %w", err)
		}
		f := unwrap(tree, w, text)
		f.parses = len(tree.faults()) == 0
		tree.close()
		if f.parses && len(f.definitions) > 0 {
			return f, nil
		}
		if i == 0 {
			likeliest = f
		}
	}
	return likeliest, nil
}

func unwrap(tree syntaxTree, w wrapper, text string) fragment {
	f, shift := fragment{text: text, wrapped: w.depth > 0}, len(w.before)
	for _, literal := range tree.literals() {
		f.literals = append(f.literals, span{literal.start - shift, literal.end - shift})
	}
	for _, d := range tree.definitions() {
		d.Start, d.End, d.head = d.Start-shift, d.End-shift, d.head-shift
		if d.Start < 0 || d.head >= len(text) {
			continue
		}
		for i := range d.preamble {
			d.preamble[i].start -= shift
		}
		if d.Depth <= w.depth {
			f.definitions = append(f.definitions, d)
		} else {
			f.members = append(f.members, d)
		}
	}
	return f
}
