package repair

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// errNoCall means that the text only resembled a call.
var errNoCall = errors.New("not a call")

// markerPattern matches the tokens with which model families open, part and close their calls.
const markerPattern = `</?(?:｜DSML｜|minimax:|seed:)?(?:tool_calls?|function_calls?|tools)>|<\|tool_call\|?>?|<tool_call\|>|\[TOOL_CALLS\]|` +
	`<\|(?:python_tag|eom_id|eot_id|call|im_end|tool_call_(?:start|begin|end)|tool_calls_section_(?:begin|end))\|>|` +
	`<｜tool▁calls?▁(?:begin|end)｜>|(?:<\|start\|>assistant)?<\|channel\|>`

const namePattern = `([A-Za-z_][\w.-]*)`

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		compiled := regexp.MustCompile(pattern)
		compiled.Longest()
		return compiled
	})
}

var (
	marker         = lazily(markerPattern)
	leadingMarker  = lazily(`^(?:` + markerPattern + `)`)
	trailingMarker = lazily(`(?:\s*(?:` + markerPattern + `))+\s*$`)
)

// trimMarkers drops the markers that a server left at the end of a text.
func trimMarkers(text string) string {
	if !strings.ContainsAny(text, "<[") {
		return text
	}
	return trailingMarker().ReplaceAllString(text, "")
}

// format is one way to write a call as text.
type format struct {
	// head matches the call's start. Its group, if it has one, is the tool's name.
	head *regexp.Regexp
	// body reads the rest.
	body func(r resolver, p *parser, name string) ([]attempt, error)
	// afterMarker formats look like prose unless a marker comes first.
	afterMarker bool
	// evident formats cannot be mistaken for prose or data.
	evident bool
}

var formats = sync.OnceValue(func() []format {
	head := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(?:` + pattern + `)`) }
	return []format{
		// Qwen3-Coder and Qwen3.5; Llama 3.1 puts JSON between the same tags.
		{head: head(`<function=` + namePattern + `>`), evident: true,
			body: tagged(`<parameter=([\w-]+)>`, `</parameter>`, `</function>`)},
		// DeepSeek V4 and MiniMax.
		{head: head(`<(?:｜DSML｜)?invoke name="` + namePattern + `">`), evident: true,
			body: tagged(`<(?:｜DSML｜)?parameter name="([\w-]+)"[^>]*>`, `</(?:｜DSML｜)?parameter>`, `</(?:｜DSML｜)?invoke>`)},
		// Gemma 4.
		{head: head(`call:` + namePattern + `\s*\{`), body: braced, evident: true},
		// gpt-oss.
		{head: head(`(?:assistant)?(?:commentary|analysis)? ?to=(?:functions\.)?` + namePattern + `[^{\n]{0,80}\{`), body: braced, evident: true},
		// Mistral, DeepSeek V3 and Kimi.
		{head: head(`(?:functions\.)?` + namePattern + `(?::\d+)?(?:\[CALL_ID\]\w*)?(?:\[ARGS\]|<｜tool▁sep｜>|<\|tool_call_argument_begin\|>)?\s*\{`),
			body: braced, afterMarker: true},
		// GLM.
		{head: head(namePattern + `\s*(?:</?arg_key>|</tool_call>)`), body: glm, afterMarker: true},
		// Gemma 3, Llama 3 and LFM.
		{head: head(`\[?\s*` + namePattern + `\(`), body: pythonic},
		// Qwen2.5, Qwen3, Hermes, Llama 3 and Mistral.
		{head: head(`(?:\[\s*)?\{`), body: jsonCalls},
	}
})

// A body starts at the head's beginning, and knows where its own head ends.

func braced(_ resolver, p *parser, name string) ([]attempt, error) {
	p.rest = p.rest[strings.IndexByte(p.rest, '{'):]
	arguments, err := p.value(0)
	return []attempt{{name: name, arguments: arguments}}, err
}

// tagged reads arguments that each stand between two tags. A value may hold
// any text, so a closing tag counts only if another argument or the call's end follows it.
func tagged(opener, closer, end string) func(resolver, *parser, string) ([]attempt, error) {
	opening, ending := lazily(`^\s*`+opener), lazily(`^\s*(?:`+end+`|</tool_call>)`)
	closing := lazily(closer + `\s*(?:` + opener + `|` + end + `|</tool_call>)`)
	closed, unclosed := lazily(`^`+closer), lazily(opener+`|`+end)
	return func(_ resolver, p *parser, name string) ([]attempt, error) {
		p.rest = p.rest[strings.IndexByte(p.rest, '>')+1:]
		arguments := value{kind: object}
		if strings.HasPrefix(strings.TrimLeft(p.rest, space), "{") {
			var err error
			if arguments, err = p.value(0); err != nil {
				return nil, err
			}
		}
		for !ending().MatchString(p.rest) {
			open := opening().FindStringSubmatch(p.rest)
			if open == nil {
				return nil, errCut
			}
			p.rest = p.rest[len(open[0]):]
			stop := closing().FindStringIndex(p.rest)
			// Without its closing tag, a value ends where a line starts with the next tag.
			if next := unclosed().FindStringIndex(p.rest); next != nil && strings.HasSuffix(p.rest[:next[0]], "\n") &&
				!strings.Contains(p.rest[:next[0]], "<function=") && (stop == nil || next[0] < stop[0]) {
				stop = next
			}
			if stop == nil {
				return nil, errCut
			}
			arguments.set(open[1], taggedValue(p.rest[:stop[0]]))
			p.rest = closed().ReplaceAllString(p.rest[stop[0]:], "")
		}
		p.rest = ending().ReplaceAllString(p.rest, "")
		return []attempt{{name: name, arguments: arguments}}, nil
	}
}

// taggedValue drops one line break on each side, and no indentation.
func taggedValue(content string) value {
	return value{text: strings.TrimSuffix(strings.TrimPrefix(content, "\n"), "\n")}
}

func glm(r resolver, p *parser, name string) ([]attempt, error) {
	p.rest = p.rest[len(name):]
	if strings.HasPrefix(p.rest, "</arg_key>") { // the first key has run into the name
		names := r.box.Names()
		if i := slices.IndexFunc(names, func(known string) bool { return strings.HasPrefix(name, known) }); i >= 0 {
			name, p.rest = names[i], "<arg_key>"+name[len(names[i]):]+p.rest
		}
	}
	arguments := value{kind: object}
	for !p.eat("</tool_call>") {
		key, rest, hasKey := strings.Cut(p.rest, "</arg_key>")
		content, rest, hasValue := strings.Cut(rest, "</arg_value>")
		if !hasKey || !hasValue {
			return nil, errCut
		}
		arguments.set(strings.TrimPrefix(key, "<arg_key>"), value{text: strings.TrimPrefix(strings.TrimLeft(content, space), "<arg_value>")})
		p.rest = rest
	}
	return []attempt{{name: name, arguments: arguments}}, nil
}

var callStart = lazily(`^` + namePattern + `\(`)

// pythonic reads name(key=value), alone or in a list. Source code looks the
// same, so the name must be a tool's own and each value a literal.
func pythonic(r resolver, p *parser, _ string) ([]attempt, error) {
	listed := p.eat("[")
	var attempts []attempt
	for {
		p.skipSpace()
		start := callStart().FindStringSubmatch(p.rest)
		if start == nil || !listed && !r.box.Declares(start[1]) || listed && !r.knows(start[1]) {
			return nil, errNoCall
		}
		p.rest = p.rest[len(start[0]):]
		arguments, err := p.container(object, ')')
		if errors.Is(err, errCut) && listed {
			return nil, err
		}
		isVariable := func(item value) bool { _, isText := item.plain().(string); return item.kind == word && isText }
		if err != nil || slices.ContainsFunc(arguments.items, isVariable) || !listed && slices.Contains(arguments.keys, "") {
			return nil, errNoCall
		}
		attempts = append(attempts, attempt{name: start[1], arguments: arguments})
		if p.eat(","); !listed || p.eat("]") {
			return attempts, nil
		}
	}
}

var callShape = lazily(`^\[?\s*\{[^{}]*["'](?:name|function|tool)["']\s*:[\s\S]*["'](?:arguments|parameters)["']`)

// jsonCalls reads an object that names a tool and its arguments, or a list of them.
func jsonCalls(r resolver, p *parser, _ string) ([]attempt, error) {
	start := p.rest
	parsed, err := p.value(0)
	if err != nil {
		if callShape().MatchString(start) {
			return nil, err
		}
		return nil, errNoCall
	}
	items := []value{parsed}
	if listed, ok := parsed.get("tool_calls"); ok {
		items = listed.items
	} else if parsed.kind == list {
		items = parsed.items
	}
	var attempts []attempt
	for _, item := range items {
		call, ok := r.jsonCall(item)
		if !ok {
			return nil, errNoCall
		}
		attempts = append(attempts, call)
	}
	return attempts, nil
}

func (r resolver) jsonCall(item value) (attempt, bool) {
	if inner, ok := item.get("function", "tool_call"); ok && inner.kind == object {
		item = inner
	}
	name, named := item.get("name", "tool", "tool_name", "function", "action")
	arguments, hasArguments := item.get("arguments", "parameters", "args", "input", "action_input")
	_, described := item.get("description")
	_, isSchema := arguments.get("properties")
	if !named || name.kind != text || described || isSchema {
		return attempt{}, false
	}
	if !hasArguments { // they may stand beside the name
		return attempt{name: name.text, arguments: item.without("name", "tool")}, r.box.Declares(name.text) && r.fits(name.text, item.without("name", "tool"))
	}
	_, spelledOut := item.get("arguments")
	return attempt{name: name.text, arguments: arguments}, r.knows(name.text) || spelledOut && arguments.kind == object
}

func (v value) without(keys ...string) value {
	rest := value{kind: object}
	for i, key := range v.keys {
		if !slices.Contains(keys, key) {
			rest.set(key, v.items[i])
		}
	}
	return rest
}
