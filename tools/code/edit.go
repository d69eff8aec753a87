package code

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Replace puts code in the place of the named symbol; of several overloads, in
// the place of the one with its signature. The code is re-indented and gets the
// file's line endings; lines inside its strings, docstrings aside, keep their
// indentation. Every byte outside the symbol stays. The result's syntax is not
// checked: see Added.
//
// What stands before a declaration is easily forgotten and its loss is silent,
// so each of these is kept unless the code brings its own: the doc comment; the
// decorators (annotations, attributes, Go directives), as a set; and "export".
// Removing one takes a text edit. A Python docstring is part of the body.
func Replace(path string, src []byte, name, code string) ([]byte, error) {
	file, err := load(path, src)
	if err != nil {
		return nil, err
	}
	if code, err = cleanCode(code); err != nil {
		return nil, err
	}
	old, err := file.find(file.overloadOf(name, code))
	if err != nil {
		return nil, err
	}
	if err := file.checkBounds(old); err != nil {
		return nil, err
	}
	fresh, err := file.fit(code, old)
	if err != nil {
		return nil, err
	}
	if fresh.parses && len(fresh.definitions) == 0 && !old.shared {
		return nil, fmt.Errorf("the code defines nothing; give the whole new definition of %s, or call delete_symbol", old.Name)
	}
	if enclosesSymbol(fresh, old) {
		return nil, fmt.Errorf("the code holds more than %s; give only its own definition, or name the enclosing symbol", old.Name)
	}
	if old.shared && len(fresh.definitions) == 1 && !fresh.definitions[0].shared {
		return nil, fmt.Errorf("the declaration of %s also declares other names, which the code lacks: %s", old.Name, old.Signature)
	}
	if (file.language == clang || file.language == cpp) && !isFunction(old.Symbol) && src[old.End-1] == ';' && strings.HasSuffix(fresh.text, "}") {
		fresh.text += ";" // these languages only warn, so its loss would be saved
	}
	text := keepBytes(inherit(fresh, src, old), Text(src, old.Symbol), lineEnding(src, old.Start))
	return splice(src, old.Start, old.End, strings.TrimLeft(text, " \t")), nil
}

// Insert adds code after the named symbol, as its sibling, or at the end of the
// file when after is "". The code is fitted as by Replace.
func Insert(path string, src []byte, code, after string) ([]byte, error) {
	file, err := load(path, src)
	if err != nil {
		return nil, err
	}
	if code, err = cleanCode(code); err != nil {
		return nil, err
	}
	anchor, at := definition{}, lineEnd(src, len(trimEnd(src)))
	if after != "" {
		if anchor, err = file.insertionAnchor(after, code); err != nil {
			return nil, err
		}
		at = file.language.endWithComment(src, anchor.End)
	}
	fresh, err := file.fit(code, anchor)
	if err != nil {
		return nil, err
	}
	if anchor.listed {
		if end := endWithComma(src, anchor); end > anchor.End {
			at, fresh.text = file.language.endWithComment(src, end), fresh.text+","
		} else {
			src, at = splice(src, end, end, ","), at+1
		}
	}
	gap := "\n\n"
	switch {
	case isBlank(src[lineStart(src, at):at]): // an empty file
		at = lineStart(src, at)
		return splice(src, at, len(src), strings.ReplaceAll(fresh.text+"\n", "\n", lineEnding(src, at))), nil
	case isValue(anchor.Symbol) && !strings.Contains(code, "\n") && len(fresh.definitions) == 1 && isValue(fresh.definitions[0].Symbol):
		gap = "\n"
	case file.language == python && anchor.Depth == 0:
		gap = "\n\n\n"
	}
	return splice(src, at, at, strings.ReplaceAll(gap+fresh.text, "\n", lineEnding(src, at))), nil
}

var restOfLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[ \t;]*(//.*|/\*([^*]|\*[^/])*\*/\s*)?$`)
})

// endWithComment returns the end of offset's line if no code follows, else offset.
func (l language) endWithComment(src []byte, offset int) int {
	end := lineEnd(src, offset)
	rest := src[offset:end]
	if l == python {
		rest, _, _ = bytes.Cut(rest, []byte("#"))
	}
	if restOfLine().Match(rest) {
		return end
	}
	return offset
}

// endWithComma returns where a definition ends, with the comma that parts it from the next.
func endWithComma(src []byte, d definition) int {
	if rest := bytes.TrimLeft(src[d.End:], " \t\r\n"); d.listed && bytes.HasPrefix(rest, []byte(",")) {
		return len(src) - len(rest) + 1
	}
	return d.End
}

// fit indents code like its neighbour, which is the zero definition at the end of a file.
func (f *sourceFile) fit(code string, neighbour definition) (fragment, error) {
	member := neighbour.Depth > 0
	if neighbour.listed {
		code = strings.TrimSuffix(code, ",")
	}
	fresh, err := parseFragment(f.language, code, member)
	if err != nil {
		return fragment{}, err
	}
	if f.language == golang && member && !fresh.wrapped && len(fresh.definitions) == 1 && len(fresh.members) == 0 {
		// Inside a group, a spec goes without its keyword.
		head := fresh.definitions[0].head
		code = code[:head] + strings.TrimPrefix(code[head:], neighbour.Kind+" ")
		if fresh, err = parseFragment(f.language, code, member); err != nil {
			return fragment{}, err
		}
	}
	text := reindent(f.language, fresh, place{indentAt(f.src, neighbour.head), f.stepNear(neighbour)})
	if text == code {
		return fresh, nil
	}
	return parseFragment(f.language, text, member)
}

// stepNear returns the indentation step of a definition, or else of the file.
func (f *sourceFile) stepNear(near definition) string {
	for _, d := range slices.Concat([]definition{near}, f.definitions) {
		if d.EndLine == d.StartLine {
			continue
		}
		text := strings.ReplaceAll(Text(f.src, d.Symbol), "\r\n", "\n")
		step := stepOf(splitCode(text, nil))
		if step != "" && strings.ContainsAny(text, "`\"'") { // what looked like a block may be in a string
			if own, err := parseFragment(f.language, text, d.Depth > 0); err == nil {
				step = stepOf(splitCode(text, own.literals))
			}
		}
		if step != "" {
			return step
		}
	}
	if f.language == golang {
		return "\t"
	}
	return ""
}

// insertionAnchor finds a symbol, or its Go group if code cannot stand in that.
func (f *sourceFile) insertionAnchor(name, code string) (definition, error) {
	anchor, err := f.find(name)
	if err != nil {
		return anchor, err
	}
	if f.language == golang && anchor.Depth > 0 {
		fresh, err := parseFragment(golang, code, true)
		if err != nil || fresh.wrapped {
			return anchor, err
		}
		anchor = filter(f.definitions, func(d definition) bool { return d.Start <= anchor.Start && anchor.Start < d.End })[0]
	}
	return anchor, f.checkBounds(anchor)
}

// overloadOf narrows a name that fits several symbols to the one whose
// signature code repeats. Any other name comes back as it is.
func (f *sourceFile) overloadOf(name, code string) string {
	all := f.symbols()
	found := candidates(all, name)
	if len(found) == 0 || PlainName(name) != name || PlainName(found[0].Name) == found[0].Name && len(found) == 1 {
		return name
	}
	fresh, err := parseFragment(f.language, code, found[0].Depth > 0)
	if err != nil || len(fresh.definitions) != 1 {
		return name
	}
	if len(found) == 1 { // its prototypes were passed over
		found = named(all, PlainName(found[0].Name))
	}
	d := fresh.definitions[0]
	same := filter(found, func(s Symbol) bool {
		return PlainName(s.Name) == PlainName(found[0].Name) && s.Kind == d.Kind && unspaced(s.Signature) == unspaced(d.Signature)
	})
	if len(same) != 1 || slices.ContainsFunc(found, func(s Symbol) bool { return PlainName(s.Name) != PlainName(same[0].Name) }) {
		return name
	}
	return same[0].Name
}

// checkBounds refuses a definition that a syntax error has made swallow its
// neighbours, which shows as a paragraph that is indented no deeper than it.
func (f *sourceFile) checkBounds(d definition) error {
	if !d.broken {
		return nil
	}
	depth, afterBlank := len(indentAt(f.src, d.head)), false
	if d.Kind == "namespace" { // whose members often are not indented
		return nil
	}
	for i, line := range strings.Split(string(f.src[d.head:d.End]), "\n") {
		text := strings.TrimSpace(line)
		label := strings.HasSuffix(text, ":") && f.language != python
		if (afterBlank || f.language == golang && i > 0) && text != "" && len(indentOf(line)) <= depth && !label && !hasAnyPrefix(text, "}", ")", "{", "#", "/") {
			return fmt.Errorf("a syntax error hides where %s ends; edit its text instead", d.Name)
		}
		afterBlank = text == "" || afterBlank && hasAnyPrefix(text, "#", "/") || strings.HasPrefix(text, "*") && afterBlank
	}
	return nil
}

// enclosesSymbol recognises a method that was sent inside its class.
func enclosesSymbol(fresh fragment, old definition) bool {
	same := func(d definition) bool { return OwnName(d.Name) == OwnName(old.Name) }
	return old.Depth > 0 && isFunction(old.Symbol) &&
		slices.ContainsFunc(fresh.members, same) && !slices.ContainsFunc(fresh.definitions, same)
}
