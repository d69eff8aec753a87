// Package code outlines source files, edits them by symbol and checks their
// syntax. It takes and returns bytes; a path only names the language.
//
// Go is parsed by go/parser. Python, JavaScript, TypeScript, Rust, Java, C,
// C++ and Kotlin are parsed by tree-sitter, and have no symbols in a build
// without cgo.
package code

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// MaxSize is the size in bytes of the largest file that is parsed. A larger
// one has no symbols, and its syntax is not checked. Shell scripts are checked
// up to 256 KiB, and an outside parser gets five seconds.
const MaxSize = 4 << 20

// Symbol is a named definition in a source file.
type Symbol struct {
	// Name is unique in its file: "f", "Type.method", and "f#1", "f#2" for
	// overloads and other duplicates.
	Name string
	// Kind is "func", "prototype" (a function without a body), "var", or the
	// language's own word, such as "class", "impl" or "const".
	Kind string
	// Signature is the declaration without its body, on one line.
	Signature string
	// Start and End are byte offsets, End exclusive. The range includes the
	// doc comment, decorators, attributes and "export".
	Start, End int
	// StartLine and EndLine count from 1 and are inclusive.
	StartLine, EndLine int
	// Depth is the number of symbols that enclose this one.
	Depth int
}

const (
	kindFunc      = "func"
	kindPrototype = "prototype"
	kindVar       = "var"
	kindConst     = "const"
	kindMacro     = "macro"
)

// definition is a symbol with what editing it needs to know.
type definition struct {
	Symbol
	preamble []note // from Start to head
	head     int    // where the declaration itself begins
	listed   bool   // is parted from its siblings by commas, as in a JavaScript object
	shared   bool   // declares further names, as "var a, b" does
	broken   bool   // holds a syntax error, so End may be wrong
}

// note is a comment or a decorator above a declaration. It runs to the next
// note, or to the declaration.
type note struct {
	start     int
	decorator bool
}

// span is a range of bytes, end exclusive.
type span struct{ start, end int }

// syntaxTree is a parsed file. Its lists are in source order.
type syntaxTree interface {
	definitions() []definition
	// literals lists the strings whose lines must not be re-indented.
	literals() []span
	// isIdentifier tells whether a word is code, not part of a string or comment.
	isIdentifier(word span) bool
	faults() []fault
	close()
}

// HasSymbols tells whether this build can outline and edit such a file by symbol.
func HasSymbols(path string) bool { return languageOf(path).hasParser() }

// Symbols lists a file's definitions in source order, each before its members.
// Definitions inside functions are left out. A file with syntax errors gives
// those that can still be made out.
func Symbols(path string, src []byte) ([]Symbol, error) {
	file, err := load(path, src)
	if err != nil {
		return nil, err
	}
	return file.symbols(), nil
}

// Text returns a symbol's source, with the indentation of its first line.
func Text(src []byte, s Symbol) string {
	return indentAt(src, s.Start) + string(src[s.Start:s.End])
}

// sourceFile is a file with its definitions.
type sourceFile struct {
	language    language
	src         []byte
	definitions []definition
}

func load(path string, src []byte) (*sourceFile, error) {
	tree, err := parseFile(path, src)
	if err != nil {
		return nil, err
	}
	defer tree.close()
	definitions, lines := tree.definitions(), indexLines(src)
	total, seen := map[string]int{}, map[string]int{}
	for _, d := range definitions {
		total[d.Name]++
	}
	for i := range definitions {
		d := &definitions[i]
		d.StartLine, d.EndLine = lines.at(d.Start), lines.at(d.End-1)
		if total[d.Name] > 1 {
			seen[d.Name]++
			d.Name = fmt.Sprintf("%s#%d", d.Name, seen[d.Name])
		}
	}
	return &sourceFile{languageOf(path), src, definitions}, nil
}

func parseFile(path string, src []byte) (syntaxTree, error) {
	name := filepath.Base(path)
	switch {
	case !HasSymbols(path):
		return nil, fmt.Errorf("%s has no symbols that homecode can read; use its text", name)
	case len(src) > MaxSize:
		return nil, fmt.Errorf("%s is over %d MiB, too large to parse; use its text", name, MaxSize>>20)
	case isUTF16(src):
		return nil, fmt.Errorf("%s is UTF-16, which cannot be parsed", name)
	}
	tree, err := languageOf(path).parse(context.Background(), src)
	if err != nil {
		return nil, fmt.Errorf("parse %s: %w", name, err)
	}
	return tree, nil
}

func (f *sourceFile) symbols() []Symbol {
	symbols := make([]Symbol, len(f.definitions))
	for i, d := range f.definitions {
		symbols[i] = d.Symbol
	}
	return symbols
}

func (f *sourceFile) find(name string) (definition, error) {
	symbols := f.symbols()
	symbol, err := Find(symbols, name)
	if err != nil {
		return definition{}, err
	}
	return f.definitions[slices.Index(symbols, symbol)], nil
}

// signature puts the start of a declaration on one short line.
func signature(declaration []byte) string {
	const limit = 200
	words := bytes.Fields(declaration[:min(len(declaration), 4*limit)])
	text := strings.TrimRight(string(bytes.Join(words, []byte(" "))), " {:;=")
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// covers tells whether one of the ordered spans has offset strictly inside it.
func covers(spans []span, offset int) bool {
	i, _ := slices.BinarySearchFunc(spans, offset, func(s span, offset int) int { return cmp.Compare(s.start, offset) })
	return i > 0 && offset < spans[i-1].end
}
