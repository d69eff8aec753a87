package code

import (
	"bytes"
	"errors"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"unicode/utf8"
)

// goTree is a Go file. A parenthesised group is a symbol named after its
// keyword, with its specs as members.
type goTree struct {
	src    []byte
	file   *ast.File
	errors scanner.ErrorList
	names  map[int]bool // offsets of identifiers, filled on first use
}

func parseGo(src []byte) *goTree {
	tree := &goTree{src: src}
	var err error
	tree.file, err = parser.ParseFile(token.NewFileSet(), "", asUTF8(src), parser.ParseComments|parser.SkipObjectResolution)
	errors.As(err, &tree.errors)
	// The list comes ordered by line, which //line directives falsify.
	slices.SortStableFunc(tree.errors, func(a, b *scanner.Error) int { return a.Pos.Offset - b.Pos.Offset })
	return tree
}

// asUTF8 replaces each byte that is not UTF-8, at which the parser would give up.
func asUTF8(src []byte) []byte {
	if utf8.Valid(src) {
		return src
	}
	valid := bytes.Clone(src)
	for i := 0; i < len(src); {
		r, size := utf8.DecodeRune(src[i:])
		if r == utf8.RuneError && size == 1 {
			valid[i] = '_'
		}
		i += size
	}
	return valid
}

func (t *goTree) close() {}

func (t *goTree) offset(pos token.Pos) int {
	if !pos.IsValid() {
		return len(t.src)
	}
	return min(max(int(pos-t.file.FileStart), 0), len(t.src))
}

func (t *goTree) definitions() []definition {
	var all []definition
	for _, declaration := range t.file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			all = append(all, t.define(d, d.Doc, receiverPrefix(d)+d.Name.Name, kindFunc, 0))
		case *ast.GenDecl:
			all = append(all, t.general(d)...)
		}
	}
	return slices.DeleteFunc(all, func(d definition) bool { return d.End <= d.head })
}

func (t *goTree) general(d *ast.GenDecl) []definition {
	kind := d.Tok.String()
	all := []definition{t.define(d, d.Doc, kind, kind, 0)}
	for _, spec := range d.Specs {
		var name string
		var doc *ast.CommentGroup
		switch s := spec.(type) {
		case *ast.TypeSpec:
			name, doc = s.Name.Name, s.Doc
		case *ast.ValueSpec:
			name, doc = s.Names[0].Name, s.Doc
		default:
			continue
		}
		if d.Lparen.IsValid() {
			all = append(all, t.define(spec, doc, name, kind, 1))
		} else {
			all[0].Name = name
		}
		if value, ok := spec.(*ast.ValueSpec); ok {
			all[len(all)-1].shared = len(value.Names) > 1
		}
	}
	return all
}

func (t *goTree) define(node ast.Node, doc *ast.CommentGroup, name, kind string, depth int) definition {
	head := t.offset(node.Pos())
	end := len(trimEnd(t.src[:t.offset(node.End())]))
	d := definition{Symbol: Symbol{Name: name, Kind: kind, Start: head, End: end, Depth: depth}, head: head}
	header := lineEnd(t.src[:max(head, end)], head)
	if function, ok := node.(*ast.FuncDecl); ok {
		header = t.offset(function.Type.End())
	}
	d.Signature = signature(t.src[head:max(head, header)])
	d.broken = slices.ContainsFunc(t.errors, func(e *scanner.Error) bool { return head <= e.Pos.Offset && e.Pos.Offset <= end })
	if doc != nil {
		d.Start = t.offset(doc.Pos())
		for _, comment := range doc.List {
			d.preamble = append(d.preamble, note{t.offset(comment.Pos()), hasAnyPrefix(comment.Text, "//go:", "//export ")})
		}
	}
	return d
}

// receiverPrefix returns "T." for a method of T, *T or T[K], and "" for a function.
func receiverPrefix(function *ast.FuncDecl) string {
	if function.Recv.NumFields() > 0 {
		for node := range ast.Preorder(function.Recv.List[0].Type) {
			if name, ok := node.(*ast.Ident); ok {
				return name.Name + "."
			}
		}
	}
	return ""
}

// tokens finds the tokens of one kind, also where the file does not parse.
func (t *goTree) tokens(kind token.Token) []int {
	file := token.NewFileSet().AddFile("", -1, len(t.src))
	var s scanner.Scanner
	s.Init(file, t.src, nil, 0)
	var offsets []int
	for pos, tok, _ := s.Scan(); tok != token.EOF; pos, tok, _ = s.Scan() {
		if tok == kind {
			offsets = append(offsets, file.Offset(pos))
		}
	}
	return offsets
}

func (t *goTree) literals() []span {
	var raw []span
	for _, start := range t.tokens(token.STRING) {
		if t.src[start] == '`' {
			raw = append(raw, span{start, start + 2 + bytes.IndexByte(t.src[start+1:], '`')})
		}
	}
	return raw
}

func (t *goTree) isIdentifier(word span) bool {
	if t.names == nil {
		t.names = map[int]bool{}
		for _, start := range t.tokens(token.IDENT) {
			t.names[start] = true
		}
	}
	return t.names[word.start]
}

func (t *goTree) faults() []fault {
	if len(t.errors) == 0 {
		return nil
	}
	lines, last := indexLines(t.src), len(trimEnd(t.src))
	var faults []fault
	for _, e := range t.errors {
		faults = append(faults, fatalFault(lines.at(min(e.Pos.Offset, last)), e.Msg))
	}
	follows := func(d ast.Decl) bool { return t.offset(d.Pos()) > t.errors[0].Pos.Offset }
	if len(faults) == 1 && slices.ContainsFunc(t.file.Decls, follows) { // the parser found its feet again
		faults[0].through = faults[0].Line
	}
	return faults
}
