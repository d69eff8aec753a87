package files

import (
	"context"
	"maps"
	"slices"
	"strings"

	"homecode/tools/code"
)

// maxDeclared bounds, in bytes, what a search makes the server read beyond its hits.
const maxDeclared = 3000

// Declared shows the symbols that some lines declare, given by absolute path,
// if they are few, short and new to the model. They then count as read.
func (s *Set) Declared(ctx context.Context, lines map[string][]int) string {
	var found []definition
	for _, abs := range slices.Sorted(maps.Keys(lines)) {
		if !code.HasSymbols(abs) {
			continue
		}
		if file, err := load(abs, maxAttachable); err == nil {
			source, texts := parse(file), strings.Split(file.content, "\n")
			for _, symbol := range innermost(source.symbols()) {
				if slices.ContainsFunc(lines[abs], func(line int) bool { return line <= len(texts) && declares(symbol, line, texts[line-1]) }) {
					found = append(found, definition{source, symbol})
				}
			}
		}
	}
	if len(found) > maxDefinitions {
		return ""
	}
	var text string
	for _, d := range found {
		shown, err := viewSymbols(ctx, d.file.version, d.file.symbols(), []code.Symbol{d.symbol})
		next := choice{shown, s.name(d.file.abs) + ": " + d.symbol.Name}.headed()
		if err == nil && !s.knows(shown) && len(text)+len(next) <= min(maxDeclared, pageRoom(ctx)/2) {
			text += next
			s.markSeen(shown)
		}
	}
	return text
}

// declares reports whether a line is the one that names a symbol of several lines.
func declares(symbol code.Symbol, line int, text string) bool {
	name := code.OwnName(symbol.Name)
	lead, _, _ := strings.Cut(symbol.Signature, name)
	return symbol.StartLine <= line && line <= symbol.EndLine && symbol.StartLine < symbol.EndLine &&
		strings.HasPrefix(strings.TrimPrefix(strings.Join(strings.Fields(text), " "), "export "), strings.TrimPrefix(lead, "export ")+name)
}
