package repair

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode/utf16"
)

const (
	maxDepth   = 64
	gemmaQuote = `<|"|>`
	space      = " \t\r\n"
)

// errCut means that the text ends in the middle of a call.
var errCut = errors.New("it stops in the middle")

type kind int

const (
	text kind = iota
	// word is an unquoted scalar: a number, true, null, or a slip.
	word
	list
	object
)

// value is JSON as models write it, with Python's and Gemma's spellings too.
// It keeps its keys in order, and its own source.
type value struct {
	kind   kind
	text   string
	source string
	keys   []string
	items  []value
}

func (v value) get(keys ...string) (value, bool) {
	for _, wanted := range keys {
		for i, key := range v.keys {
			if key == wanted {
				return v.items[i], true
			}
		}
	}
	return value{}, false
}

func (v *value) set(key string, item value) {
	v.keys, v.items = append(v.keys, key), append(v.items, item)
}

func (v value) isNull() bool { return v.kind == word && (v.text == "null" || v.text == "None") }

// plain returns the value as encoding/json would have decoded it.
func (v value) plain() any {
	switch v.kind {
	case list:
		items := make([]any, len(v.items))
		for i, item := range v.items {
			items[i] = item.plain()
		}
		return items
	case object:
		fields := map[string]any{}
		for i, key := range v.keys {
			fields[key] = v.items[i].plain()
		}
		return fields
	case word:
		if number, ok := toNumber(v.text); ok {
			return number
		}
		if truth, err := strconv.ParseBool(v.text); err == nil {
			return truth
		}
		if v.isNull() {
			return nil
		}
	}
	return v.text
}

// parser reads values off the front of rest.
type parser struct {
	rest  string
	depth int
	// open is set once the text has ended without an object's closing brace.
	open bool
}

// parseAll reads the values that make up a whole text.
func parseAll(source string) ([]value, error) {
	p := parser{rest: source}
	var values []value
	for {
		// Spare closing braces and a template's markers carry no meaning.
		if p.rest = strings.TrimLeft(p.rest, space+",}"); trimMarkers(p.rest) == "" {
			return values, nil
		}
		next, err := p.value(0)
		if err == nil && len(values) > 0 && next.kind != object {
			err = errors.New("there is text after the JSON")
		}
		if err != nil {
			return nil, err
		}
		values = append(values, next)
	}
}

func (p *parser) skipSpace() { p.rest = strings.TrimLeft(p.rest, space) }

func (p *parser) eat(prefix string) (found bool) {
	p.skipSpace()
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// value reads one value. closer ends the container that it stands in.
func (p *parser) value(closer byte) (result value, err error) {
	p.skipSpace()
	start := p.rest
	switch {
	case p.rest == "":
		return value{}, errCut
	case p.eat("{"):
		result, err = p.container(object, '}')
	case p.eat("["):
		result, err = p.container(list, ']')
	case stringStart().MatchString(p.rest):
		result.text, err = p.string(closer)
	default:
		end := strings.IndexAny(p.rest, ",}])\n")
		if end < 0 && closer != 0 {
			return value{}, errCut
		}
		if end < 0 {
			end = len(p.rest)
		}
		if result = (value{kind: word, text: strings.TrimSpace(p.rest[:end])}); result.text == "" {
			return value{}, fmt.Errorf("a value is missing before %q", p.rest[:1])
		}
		p.rest = p.rest[end:]
	}
	result.source = start[:len(start)-len(p.rest)]
	return result, err
}

// container reads what follows an opening bracket. In a Python call, which
// closes with ')', values may stand without keys.
func (p *parser) container(of kind, closer byte) (value, error) {
	if p.depth++; p.depth > maxDepth {
		return value{}, fmt.Errorf("it nests more than %d levels deep", maxDepth)
	}
	defer func() { p.depth-- }()
	result := value{kind: of}
	for {
		comma := p.eat(",")
		if p.eat(string(closer)) {
			return result, nil
		}
		if p.rest == "" || strings.HasPrefix(p.rest, "</") {
			// An object that lacks only its brace has lost nothing. A list may have lost items.
			if closer == '}' && !comma && len(result.items) > 0 {
				p.open = true
				return result, nil
			}
			return value{}, errCut
		}
		key, err := p.key(closer)
		if err != nil {
			return value{}, err
		}
		item, err := p.value(closer)
		if err != nil {
			return value{}, err
		}
		result.set(key, item)
	}
}

var (
	keyPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|<\|"\|>([^<]*)<\|"\|>|([\w$-]+))\s*[:=]`)
	})
	stringStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:r?["']|<\|"\|>)`) })
	// memberEnd is what may follow a string in an object: the object's end, or another key.
	memberEnd = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\s*(?:,?\s*\}\s*(?:$|[,\]}){<\[\n` + "`" + `])|,?\s*"(?:[^"\\\n]|\\.)*"\s*:|,\s*(?:'[^'\n]*'|[\w$-]+)\s*:|,\s*"?[\w-]*"?\s*$|</tool_call>)`)
	})
)

func (p *parser) key(closer byte) (string, error) {
	if closer == ']' {
		return "", nil
	}
	match := keyPattern().FindStringSubmatch(p.rest)
	switch {
	case match != nil:
		p.rest = p.rest[len(match[0]):]
		return strings.Join(match[1:], ""), nil
	case closer == ')':
		return "", nil
	case !strings.ContainsAny(p.rest, ":}"):
		return "", errCut
	}
	return "", fmt.Errorf("it is not valid JSON at %q", p.rest[:min(len(p.rest), 20)])
}

// string reads a quoted string. Raw line breaks and unknown escapes stay as
// they are, and so does a quote inside an object's value if what follows it
// shows that the value goes on.
func (p *parser) string(closer byte) (string, error) {
	rest, raw := strings.CutPrefix(p.rest, "r")
	quote := rest[:1]
	for _, long := range []string{gemmaQuote, `"""`, `'''`} {
		if strings.HasPrefix(rest, long) && (long == gemmaQuote || closer == ')') {
			quote, raw = long, raw || long == gemmaQuote
		}
	}
	rest = rest[len(quote):]
	var content strings.Builder
	innerQuotes := false
	for rest != "" {
		after, isQuote := strings.CutPrefix(rest, quote)
		if isQuote {
			atEnd := strings.TrimLeft(after, space) == "" && !innerQuotes
			if closer != '}' || len(quote) > 1 || atEnd || memberEnd().MatchString(after) {
				p.rest = after
				return content.String(), nil
			}
			innerQuotes = true
		}
		piece, size := rest[:1], 1
		if piece == `\` && !raw {
			piece, size = unescape(rest)
		}
		content.WriteString(piece)
		rest = rest[size:]
	}
	return "", errCut
}

// unescape returns the meaning and the length of the escape that starts s.
func unescape(s string) (string, int) {
	const escapes, meanings = `"'\/ntrbf`, "\"'\\/\n\t\r\b\f"
	if len(s) > 1 {
		if i := strings.IndexByte(escapes, s[1]); i >= 0 {
			return meanings[i : i+1], 2
		}
	}
	var units []uint16
	for rest := s; len(rest) >= 6 && rest[:2] == `\u`; rest = rest[6:] {
		unit, err := strconv.ParseUint(rest[2:6], 16, 16)
		if err != nil {
			break
		}
		units = append(units, uint16(unit))
	}
	if units == nil {
		return `\`, 1
	}
	return string(utf16.Decode(units)), 6 * len(units)
}
