//go:build cgo

package code

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

// sitterTree is a file parsed by tree-sitter.
type sitterTree struct {
	language language
	grammar  grammar
	src      []byte
	parsed   []byte // src with the grammar's gaps bridged
	tree     *sitter.Tree
	root     *sitter.Node
}

func hasGrammar(l language) bool { return grammarOf(l).load != nil }

// parseWithGrammar gives a file with errors a second try, with the grammar's gaps bridged.
func parseWithGrammar(ctx context.Context, l language, src []byte) (syntaxTree, error) {
	ctx, cancel := context.WithTimeout(ctx, parseTimeout)
	defer cancel()
	text := src
	if l == kotlin {
		text = hideAnnotations(src)
	}
	tree, err := parseText(ctx, l, src, text)
	if err != nil {
		return nil, err
	}
	if !tree.root.HasError() {
		return tree, nil
	}
	if bridged := bridgeGaps(l, text); !bytes.Equal(bridged, text) {
		if second, err := parseText(ctx, l, src, bridged); err == nil {
			if second.damage() < tree.damage() {
				tree, second = second, tree
			}
			second.close()
		}
	}
	return tree, nil
}

// parseText parses text, which stands in for src byte by byte.
func parseText(ctx context.Context, l language, src, text []byte) (*sitterTree, error) {
	g := grammarOf(l)
	parser := sitter.NewParser()
	defer parser.Close()
	if err := parser.SetLanguage(sitter.NewLanguage(g.load())); err != nil {
		return nil, fmt.Errorf("load the grammar: %w", err)
	}
	text = append(slices.Clip(text), '\n') // some grammars need the last line ended
	// The binding keeps a copy of every chunk, so chunks are small. It never
	// frees a progress callback, so time is up when the input seems to end.
	const chunk = 1 << 10
	var stopped error
	tree := parser.ParseWithOptions(func(offset int, _ sitter.Point) []byte {
		if stopped = ctx.Err(); stopped != nil || offset >= len(text) {
			return nil
		}
		return text[offset:min(offset+chunk, len(text))]
	}, nil, nil)
	if stopped != nil {
		tree.Close()
		return nil, fmt.Errorf("the parser was stopped: %w", stopped)
	}
	return &sitterTree{l, g, src, text, tree, tree.RootNode()}, nil
}

// damage counts the lines that did not parse.
func (t *sitterTree) damage() (lines int) {
	for _, f := range t.faults() {
		lines += f.through - f.Line + 1
	}
	return lines
}

func (t *sitterTree) close() { t.tree.Close() }

func (t *sitterTree) span(n *sitter.Node) span {
	return span{min(int(n.StartByte()), len(t.src)), min(int(n.EndByte()), len(t.src))}
}

// text returns a node's source, or "" for no node.
func (t *sitterTree) text(n *sitter.Node) string {
	if n == nil {
		return ""
	}
	s := t.span(n)
	return string(t.src[s.start:s.end])
}

// nodeAt returns the smallest node that holds the byte at offset.
func (t *sitterTree) nodeAt(offset int) *sitter.Node {
	return t.root.DescendantForByteRange(uint(offset), uint(offset+1))
}

// walk visits nodes in source order, and the children of those for which visit returns true.
func (t *sitterTree) walk(visit func(*sitter.Node) bool) {
	cursor := t.root.Walk()
	defer cursor.Close()
	for {
		if visit(cursor.Node()) && cursor.GotoFirstChild() {
			continue
		}
		for !cursor.GotoNextSibling() {
			if !cursor.GotoParent() {
				return
			}
		}
	}
}

func (t *sitterTree) literals() []span {
	var all []span
	t.walk(func(n *sitter.Node) bool {
		if n.StartPosition().Row == n.EndPosition().Row {
			return false
		}
		if !isString(n.Kind()) {
			return true
		}
		if t.language != python || !isDocstring(n) {
			all = append(all, t.span(n))
		}
		return false
	})
	return all
}

func isString(kind string) bool {
	return kind == "string" || kind == "template_string" || kind == "template_literal_type" || strings.HasSuffix(kind, "string_literal")
}

func isDocstring(n *sitter.Node) bool {
	statement := n.Parent()
	return kindOf(statement) == "expression_statement" && statement.NamedChildCount() == 1 && statement.PrevSibling() == nil
}

func (t *sitterTree) isIdentifier(word span) bool {
	n := t.nodeAt(word.start)
	kind, whole := n.Kind(), t.span(n)
	switch {
	case kind == "preproc_arg" || isComment(kind) && t.isDecorator(n): // left unparsed
		return t.isCodeIn(whole, word)
	case t.parsed[word.start] != t.src[word.start] && !isComment(kind) && !strings.HasPrefix(kind, "string_") && kind != "jsx_text":
		return t.isCodeIn(span{lineStart(t.src, word.start), lineEnd(t.src, word.start)}, word)
	case kind == "string_content" && t.language == kotlin:
		return t.src[word.start-1] == '$' && t.nodeAt(word.start-1).Kind() != "escape_sequence"
	case kind == "string_content" && t.language == rust:
		return t.isFormatArgument(n, word)
	}
	// A private name in JavaScript includes its "#".
	return whole.end == word.end && (strings.Contains(kind, "identifier") || kind == "primitive_type" || kind == "predefined_type" || kind == "metavariable") &&
		(whole.start == word.start || whole.start == word.start-1 && strings.IndexByte("#$", t.src[whole.start]) >= 0)
}

// isCodeIn judges a word in a stretch that the grammar did not take apart.
func (t *sitterTree) isCodeIn(stretch, word span) bool {
	offset := word.start - stretch.start
	return !slices.ContainsFunc(stringsAndComments().FindAllIndex(t.src[stretch.start:stretch.end], -1), func(match []int) bool {
		return match[0] <= offset && offset < match[1]
	})
}

var stringsAndComments = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//.*|(?s:/\*.*?\*/)`)
})

var formatCall = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:(?:e?print(?:ln)?|format(?:_args)?|panic|todo|unreachable|unimplemented|trace|debug|info|warn|error|anyhow|bail)!\s*\(` +
		`|(?:write(?:ln)?|(?:debug_)?assert|ensure)!\s*\([^;]*,|(?:debug_)?assert_(?:eq|ne)!\s*\([^;]*,[^;]*,)\s*r?#*$`)
})

// isFormatArgument recognises the x of Rust's println!("{x}") and "{x:?}", but not of "{{x}}".
func (t *sitterTree) isFormatArgument(content *sitter.Node, word span) bool {
	braces := word.start - len(bytes.TrimRight(t.src[:word.start], "{"))
	if braces%2 == 0 || word.end == len(t.src) || strings.IndexByte("}:", t.src[word.end]) < 0 {
		return false
	}
	literal := content.Parent()
	const longestName = len("debug_assert_eq! ")
	call := max(t.span(literal.Parent()).start-longestName, 0)
	quote := t.span(literal).start
	return formatCall().Match(t.src[call:quote])
}

func (t *sitterTree) faults() []fault {
	const limit = 1000
	var faults []fault
	var lines lineIndex
	if t.root.HasError() {
		lines = indexLines(t.src)
	}
	t.walk(func(n *sitter.Node) bool {
		if len(faults) == limit || !n.HasError() {
			return false
		}
		if !n.IsError() && !n.IsMissing() {
			return true
		}
		s := t.span(n)
		f := fault{Problem{Line: lines.at(s.start), Message: fmt.Sprintf("missing %q", n.Kind())}, lines.at(s.end)}
		if n.IsError() {
			f.Message = fmt.Sprintf("cannot parse %q", signature(t.src[s.start:min(s.start+60, s.end, lineEnd(t.src, s.start))]))
			if f.through > f.Line {
				f.Message += fmt.Sprintf(" and what follows, to line %d; check brackets and quotes", f.through)
			}
		}
		faults = append(faults, f)
		return false
	})
	return faults
}

func kindOf(n *sitter.Node) string {
	if n == nil {
		return ""
	}
	return n.Kind()
}

// field follows a path of field names, giving nil where it breaks off.
func field(n *sitter.Node, path ...string) *sitter.Node {
	for _, name := range path {
		if n != nil {
			n = n.ChildByFieldName(name)
		}
	}
	return n
}

func children(n *sitter.Node) []sitter.Node {
	if n == nil {
		return nil
	}
	cursor := n.Walk()
	defer cursor.Close()
	return n.NamedChildren(cursor)
}

// childOfKind returns the first child of one of the kinds, or nil.
func childOfKind(n *sitter.Node, kinds ...string) *sitter.Node {
	for _, child := range children(n) {
		if slices.Contains(kinds, child.Kind()) {
			return &child
		}
	}
	return nil
}

// lastChild returns the last named child, or nil.
func lastChild(n *sitter.Node) *sitter.Node {
	if n == nil || n.NamedChildCount() == 0 {
		return nil
	}
	return n.NamedChild(n.NamedChildCount() - 1)
}
