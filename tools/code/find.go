package code

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
)

const maxSuggestions = 8

// Find returns the symbol that name means. Besides a Symbol's own Name it takes
// any spelling that fits just one: a bare method name, "(*T).m", "T::m", "T#m",
// "func f", "f()", or an overload's signature. A definition wins over its
// prototypes. The error names the candidates, or the nearest symbols.
func Find(symbols []Symbol, name string) (Symbol, error) {
	found := candidates(symbols, name)
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return Symbol{}, fmt.Errorf("%q fits several symbols; name one of: %s", name, listed(found, func(s Symbol) string {
			return fmt.Sprintf("%s (line %d: %s)", s.Name, s.StartLine, s.Signature)
		}))
	case len(symbols) == 0:
		return Symbol{}, errors.New("the file has no symbols; use its text")
	}
	lead, near := "nearest", nearest(symbols, name)
	if len(near) == 0 {
		lead, near = "the file has", symbols
	}
	return Symbol{}, fmt.Errorf("no symbol %q; %s: %s", name, lead, listed(near, func(s Symbol) string { return s.Name }))
}

func candidates(symbols []Symbol, name string) []Symbol {
	name = strings.Trim(name, " \t\r\n`'\"")
	if exact := filter(symbols, func(s Symbol) bool { return s.Name == name }); len(exact) > 0 {
		return exact
	}
	plain, number := splitNumber(name)
	if head, _, _ := strings.Cut(name, "("); PlainName(head) != head { // as the outline shows an overload
		plain, number = splitNumber(head)
	}
	_, afterKind, _ := strings.Cut(plain, " ")
	var found []Symbol
	for _, spelling := range []string{plain, strings.TrimRight(withoutTypeArguments(plain), " {"), canonical(plain), afterKind} {
		if len(found) == 0 {
			found = named(symbols, spelling)
		}
	}
	if number != "" {
		return filter(found, func(s Symbol) bool {
			_, own := splitNumber(s.Name)
			return own == number || own == "" && number == "#1"
		})
	}
	if open := strings.Index(name, "("); open > 0 {
		for _, parameters := range []string{strings.TrimRight(name[open:], ") {:"), name[open:]} {
			found = prefer(found, func(s Symbol) bool { return strings.Contains(unspaced(s.Signature), unspaced(parameters)) })
		}
	}
	// A prototype yields only to its own definition, not to another type's method.
	return filter(found, func(s Symbol) bool {
		return s.Kind != kindPrototype || !slices.ContainsFunc(found, func(other Symbol) bool {
			return other.Kind == kindFunc && PlainName(other.Name) == PlainName(s.Name)
		})
	})
}

// named returns the symbols with that full name, or else those whose name ends in it.
func named(symbols []Symbol, name string) []Symbol {
	found := filter(symbols, func(s Symbol) bool {
		// Kotlin calls the members of a companion object on its class.
		own := "." + PlainName(s.Name)
		return strings.HasSuffix(own, "."+name) || strings.HasSuffix(strings.Replace(own, ".Companion.", ".", 1), "."+name)
	})
	return prefer(found, func(s Symbol) bool { return PlainName(s.Name) == name })
}

var spellings = sync.OnceValue(func() (s struct{ receiver, arguments, separator *regexp.Regexp }) {
	s.receiver = regexp.MustCompile(`^(?:func\s*)?\(\s*(?:[\pL\w]+\s+)?\*?\s*([\pL\w]+)\s*\)\s*\.?\s*`)
	s.arguments = regexp.MustCompile(`<[^<>]*>|\[[^\[\]]*\]`)
	s.separator = regexp.MustCompile(`::|\.prototype\.|\b#|->|/`)
	return s
})

// canonical reduces a reference or declaration, as a language would spell it, to "Type.method".
func canonical(name string) string {
	patterns := spellings()
	name = withoutTypeArguments(name)
	name = patterns.receiver.ReplaceAllString(name, "$1.")
	name, _, _ = strings.Cut(name, "(")
	words := strings.Fields(strings.TrimRight(name, " :{;="))
	if len(words) == 0 {
		return name
	}
	if len(words) > 2 && words[0] == "type" {
		words = words[:2]
	}
	return patterns.separator.ReplaceAllString(strings.TrimLeft(words[len(words)-1], "*&"), ".")
}

func withoutTypeArguments(name string) string {
	for strings.ContainsAny(name, "<[") {
		shorter := spellings().arguments.ReplaceAllString(name, "")
		if shorter == name {
			break
		}
		name = shorter
	}
	return name
}

// nearest returns the symbols whose own name is a slip away from name, or holds it.
func nearest(symbols []Symbol, name string) []Symbol {
	word := OwnName(canonical(PlainName(name)))
	names := make([]string, len(symbols))
	for i, s := range symbols {
		names[i] = OwnName(s.Name)
	}
	if best := tools.Nearest(word, names); best != "" {
		return filter(symbols, func(s Symbol) bool { return OwnName(s.Name) == best })
	}
	return filter(symbols, func(s Symbol) bool { return strings.Contains(strings.ToLower(s.Name), strings.ToLower(word)) })
}

func listed(symbols []Symbol, describe func(Symbol) string) string {
	var parts []string
	for _, s := range symbols[:min(len(symbols), maxSuggestions)] {
		parts = append(parts, describe(s))
	}
	if more := len(symbols) - len(parts); more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}

// splitNumber splits "f#2" into "f" and "#2".
func splitNumber(name string) (plain, number string) {
	rest := strings.TrimRight(name, "0123456789")
	if plain, ok := strings.CutSuffix(rest, "#"); ok && rest != name {
		return plain, name[len(plain):]
	}
	return name, ""
}

// PlainName returns the "T.m" of "T.m#2".
func PlainName(name string) string {
	plain, _ := splitNumber(name)
	return plain
}

// OwnName returns the "m" of "T.m#2".
func OwnName(name string) string {
	name = PlainName(name)
	return name[strings.LastIndexByte(name, '.')+1:]
}

func unspaced(text string) string { return strings.Join(strings.Fields(text), "") }

func filter[T any](all []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range all {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// prefer filters, unless that would leave nothing.
func prefer[T any](all []T, keep func(T) bool) []T {
	if kept := filter(all, keep); len(kept) > 0 {
		return kept
	}
	return all
}
