//go:build cgo

package code

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	sitter "github.com/tree-sitter/go-tree-sitter"
)

// maxDepth bounds how deep in the tree definitions are looked for.
const maxDepth = 200

// description is what a grammar makes of a node. With a name it is a symbol.
// Without one, its members count as standing in its place, as those of an #if do.
type description struct {
	name, kind string
	body       *sitter.Node // where the signature ends
	members    *sitter.Node
}

// scope is where members stand.
type scope struct {
	prefix         string
	depth, nesting int
}

func (t *sitterTree) definitions() []definition { return t.collect(nil, t.root, scope{}) }

func (t *sitterTree) collect(all []definition, container *sitter.Node, in scope) []definition {
	if in.nesting++; in.nesting > maxDepth {
		return all
	}
	for _, node := range children(container) {
		found, inner := description{members: &node}, in
		if !node.IsError() {
			found = t.grammar.describe(t, &node)
		}
		if found.name != "" {
			d := t.define(&node, found, in)
			d.listed = container.Kind() == "object"
			all = append(all, d)
			inner.prefix, inner.depth = ownerName(d.Symbol, in.prefix)+".", in.depth+1
		}
		all = t.collect(all, found.members, inner)
	}
	return all
}

func (t *sitterTree) define(node *sitter.Node, found description, in scope) definition {
	whole := t.span(node)
	d := definition{broken: node.HasError(), shared: declaresSeveral(node)}
	d.Name, d.Kind, d.Depth = strings.Join(strings.Fields(found.name), " "), found.kind, in.depth
	if found.kind != "impl" { // which is named after the type that its members belong to
		d.Name = in.prefix + d.Name
	}
	d.End = len(trimEnd(t.src[:whole.end]))
	if rest := bytes.TrimLeft(t.src[d.End:], " \t"); t.language != python && bytes.HasPrefix(rest, []byte(";")) {
		d.End = len(t.src) - len(rest) + 1
	}
	d.head = min(t.headOf(node), d.End)
	d.preamble = t.preambleBefore(d.head, whole.start)
	d.Start = whole.start
	if len(d.preamble) > 0 {
		d.Start = min(d.Start, d.preamble[0].start)
	}
	header := d.head + min(d.End-d.head, 1000)
	if found.body != nil {
		header = t.span(found.body).start
	} else if !isFunction(d.Symbol) {
		header = lineEnd(t.src[:header], d.head)
	}
	d.Signature = signature(t.src[d.head:max(d.head, header)])
	return d
}

// declaresSeveral tells whether commas part several declarators.
func declaresSeveral(node *sitter.Node) bool {
	node = cmp.Or(field(node, "declaration"), node)
	for i := range node.ChildCount() {
		if node.Child(i).Kind() == "," {
			return true
		}
	}
	return false
}

func isComment(kind string) bool { return strings.HasSuffix(kind, "comment") }

func (t *sitterTree) isDecorator(n *sitter.Node) bool {
	switch n.Kind() {
	case "block_comment": // see hideAnnotations
		return t.src[n.StartByte()] == '@'
	case "annotated_expression": // Kotlin's grammar may take an annotation's arguments for an expression
		arguments := lastChild(n)
		return arguments.Kind() == "parenthesized_expression" && n.NamedChild(0).EndByte() == arguments.StartByte()
	case "decorator", "annotation", "marker_annotation", "attribute_item", "attribute_declaration":
		return true
	}
	return false
}

// headOf finds the first token of a node that is in no comment or decorator.
func (t *sitterTree) headOf(node *sitter.Node) int {
	cursor := node.Walk()
	defer cursor.Close()
	for {
		n := cursor.Node()
		if !isComment(n.Kind()) && !t.isDecorator(n) {
			if !cursor.GotoFirstChild() {
				return t.span(n).start
			}
			continue
		}
		for !cursor.GotoNextSibling() {
			if !cursor.GotoParent() {
				return t.span(node).start
			}
		}
	}
}

// preambleBefore goes back from head by position, since grammars hang comments
// and decorators in all sorts of places. A blank line detaches a comment that
// lies before start, where the definition's own node begins.
func (t *sitterTree) preambleBefore(head, start int) []note {
	var notes []note
	attached := 0
	for at, detached := head, false; ; {
		end := len(trimEnd(t.src[:at]))
		n := t.noteEndingAt(end)
		if n == nil {
			break
		}
		begin, decorator := t.span(n).start, t.isDecorator(n)
		text := t.text(n)
		if !decorator && (isFileComment(text) || !t.standsApart(begin)) {
			break
		}
		detached = detached || bytes.Count(t.src[end:at], []byte("\n")) > 1
		notes, at = append(notes, note{begin, decorator}), begin
		if !detached || decorator || begin >= start || t.language == rust && strings.HasPrefix(text, "/// ") {
			attached, detached = len(notes), false
		}
	}
	notes = notes[:attached]
	slices.Reverse(notes)
	return notes
}

// standsApart tells a comment from one that trails the code on its line.
func (t *sitterTree) standsApart(comment int) bool {
	return beginsLine(t.src, comment) || t.noteEndingAt(len(trimEnd(t.src[:comment]))) != nil
}

func isFileComment(text string) bool {
	return hasAnyPrefix(text, "#!", "# -*-", "# coding", "//!", "/*!", "/// <reference", "// @ts-check", "// @ts-nocheck", "// @flow", "// SPDX-", "# SPDX-")
}

// noteEndingAt returns the comment or decorator whose last byte precedes end, or nil.
func (t *sitterTree) noteEndingAt(end int) *sitter.Node {
	if end == 0 {
		return nil
	}
	var found *sitter.Node
	for n := t.nodeAt(end - 1); n != nil && found == nil && isBlank(t.src[end:max(end, min(t.span(n).end, end+80))]); n = n.Parent() {
		if kind := n.Kind(); t.isDecorator(n) || isComment(kind) && kind != "doc_comment" {
			found = n
		}
	}
	return found
}

// declared describes a node with "name" and "body" fields.
func (t *sitterTree) declared(n *sitter.Node, kind string) description {
	d := description{name: t.text(field(n, "name")), kind: kind, body: field(n, "body")}
	if kind == kindFunc && d.body == nil {
		d.kind = kindPrototype
	}
	return d
}

// container describes a declaration whose body holds members. It is named unnamed if it has no name.
func (t *sitterTree) container(n *sitter.Node, kind, unnamed string) description {
	d := t.declared(n, kind)
	d.name, d.members = cmp.Or(d.name, unnamed), d.body
	return d
}

// firstWord returns the "class" of the node kind "class_declaration".
func firstWord(kind string) string {
	word, _, _ := strings.Cut(kind, "_")
	return word
}
