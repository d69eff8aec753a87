package search

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	minLiteral  = 2
	maxLiterals = 8
	// commonBytes holds the commonest bytes of source code, the commonest first.
	commonBytes = " e\ttrnisaoldcu,p_f.m0()h/g\"=1b-y:v2x*{}wk;"
)

// needle finds a literal in any letter case by jumping to one spelling of its rarest byte.
type needle struct {
	text []byte
	rare byte
	at   int
}

// index returns where the needle's first occurrence at or after from starts, or len(data).
func (n needle) index(data []byte, from int) int {
	for ; from+len(n.text) <= len(data); from++ {
		skip := bytes.IndexByte(data[from+n.at:], n.rare)
		if from += skip; skip < 0 || from+len(n.text) > len(data) {
			break
		}
		if bytes.EqualFold(data[from:from+len(n.text)], n.text) {
			return from
		}
	}
	return len(data)
}

func needlesFor(tree *syntax.Regexp) []needle {
	literals := required(tree)
	slices.SortFunc(literals, func(a, b string) int { return len(a) - len(b) })
	var needles []needle
	for i, literal := range literals {
		if slices.ContainsFunc(literals[:i], func(shorter string) bool { return strings.Contains(literal, shorter) }) {
			continue
		}
		at := 0
		for j := range len(literal) {
			if rarity(literal[j]) > rarity(literal[at]) {
				at = j
			}
		}
		needles = append(needles, needle{[]byte(literal), literal[at], at})
		if rare := literal[at]; 'a' <= rare && rare <= 'z' {
			needles = append(needles, needle{[]byte(literal), rare - 'a' + 'A', at})
		}
	}
	if len(needles) > 2*maxLiterals {
		return nil
	}
	return needles
}

func rarity(b byte) int {
	if rank := strings.IndexByte(commonBytes, b); rank >= 0 {
		return rank
	}
	return len(commonBytes)
}

// required returns lower-case literals of which every match holds one, or nil if it finds none.
func required(tree *syntax.Regexp) (literals []string) {
	switch tree.Op {
	case syntax.OpLiteral:
		// Letters outside ASCII have other bytes in another case, so they split the literal.
		for run := range strings.FieldsFuncSeq(string(tree.Rune), func(r rune) bool {
			return r == utf8.RuneError || r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
		}) {
			if len(run) >= minLiteral && len(run) > shortest(literals) {
				literals = []string{strings.ToLower(run)}
			}
		}
	case syntax.OpCapture, syntax.OpPlus:
		return required(tree.Sub[0])
	case syntax.OpRepeat:
		if tree.Min > 0 {
			return required(tree.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range tree.Sub {
			if some := required(sub); shortest(some) > shortest(literals) {
				literals = some
			}
		}
	case syntax.OpAlternate:
		for _, sub := range tree.Sub {
			some := required(sub)
			if some == nil {
				return nil
			}
			literals = append(literals, some...)
		}
	}
	return literals
}

func shortest(literals []string) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b string) int { return len(a) - len(b) }))
}
