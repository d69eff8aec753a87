package search

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
)

// reading is one way to understand a pattern.
type reading struct {
	// notice tells the model that its pattern was read this way.
	notice string
	tree   *syntax.Regexp
	// regexps holds the expression for a line, by which of its ends are cut off.
	regexps [cutStart | cutEnd + 1]func() *regexp.Regexp
}

// cut says which ends are missing from a piece of a very long line.
type cut int

const (
	cutStart cut = 1 << iota
	cutEnd
)

// query is a pattern's readings, the best first. One pass tries them all, and
// the first that matches anywhere gives the answer.
type query struct {
	pattern  string
	readings []reading
	// Every line that a reading matches holds one of the needles, if there are
	// any, and passes a sieve of the program.
	needles []needle
	program *syntax.Prog
}

func newQuery(pattern string) (*query, error) {
	if pattern = strings.Trim(pattern, "\r\n"); pattern == "" {
		return nil, errors.New("the pattern is empty; give text to search for, or use find to list files")
	} else if len(pattern) > maxPattern || strings.Contains(pattern, "\n") {
		return nil, fmt.Errorf("grep matches within one line; give one line of at most %d bytes", maxPattern)
	}
	q := &query{pattern: pattern}
	invalid := q.add("", pattern)
	if strings.Contains(pattern, `\|`) && !strings.Contains(pattern, `\|\|`) {
		const notice = `[read \| as "or"]` + "\n"
		basic := strings.NewReplacer(`\\`, `\\`, `\|`, "|", `\(`, "(", `\)`, ")", "(", `\(`, ")", `\)`)
		if q.add(notice, basic.Replace(pattern)) != nil {
			_ = q.add(notice, strings.ReplaceAll(pattern, `\|`, "|")) // a reading that is invalid is left out
		}
	}
	const notRegexp = "[no valid regexp, so searched as plain text]\n"
	if quoted := regexp.QuoteMeta(pattern); invalid != nil {
		_ = q.add(notRegexp, quoted)
		if choices := strings.Split(quoted, `\|`); len(choices) > 1 && !slices.Contains(choices, "") {
			_ = q.add(notRegexp, strings.Join(choices, "|"))
		}
	} else if quoted != pattern {
		_ = q.add("[no match as a regexp, so searched as plain text]\n", quoted)
	}
	if len(q.readings) == 0 {
		return nil, fmt.Errorf("the pattern cannot be searched for: %w", invalid)
	}
	// Only literals are folded: that way the last reading matches all that the others do.
	caseless := rewrite(q.union(), func(node *syntax.Regexp) {
		if node.Op == syntax.OpLiteral {
			node.Flags |= syntax.FoldCase
		}
	})
	program, err := syntax.Compile(caseless.Simplify())
	if err != nil || len(program.Inst) > maxProgram || q.add("[no exact match; these differ in letter case]\n", caseless.String()) != nil {
		return nil, errors.New("the pattern is too complex; use a simpler one")
	}
	q.needles, q.program = needlesFor(caseless), program
	return q, nil
}

func (q *query) add(notice, expression string) error {
	tree, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return err
	}
	whole, err := regexp.Compile(expression)
	if err != nil {
		return err
	}
	r := reading{notice: notice, tree: tree}
	for ends := range cut(len(r.regexps)) {
		r.regexps[ends] = sync.OnceValue(func() *regexp.Regexp {
			if ends != 0 {
				if piece, err := regexp.Compile(withoutAnchors(tree, ends).String()); err == nil {
					return piece
				}
			}
			return whole
		})
	}
	q.readings = append(q.readings, r)
	return nil
}

func (q *query) union() *syntax.Regexp {
	union := &syntax.Regexp{Op: syntax.OpAlternate}
	for _, r := range q.readings {
		union.Sub = append(union.Sub, r.tree)
	}
	return union
}

// withoutAnchors keeps ^ and $ from matching where a line was cut.
func withoutAnchors(tree *syntax.Regexp, ends cut) *syntax.Regexp {
	return rewrite(tree, func(node *syntax.Regexp) {
		if ends&cutStart != 0 && (node.Op == syntax.OpBeginText || node.Op == syntax.OpBeginLine) ||
			ends&cutEnd != 0 && (node.Op == syntax.OpEndText || node.Op == syntax.OpEndLine) {
			node.Op = syntax.OpNoMatch
		}
	})
}

// rewrite returns a copy of a tree with change applied to each node.
func rewrite(tree *syntax.Regexp, change func(*syntax.Regexp)) *syntax.Regexp {
	node := *tree
	node.Name, node.Sub = "", make([]*syntax.Regexp, len(tree.Sub))
	for i, sub := range tree.Sub {
		node.Sub[i] = rewrite(sub, change)
	}
	change(&node)
	return &node
}
