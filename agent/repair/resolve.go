package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"homecode/llama/chat"
	"homecode/tools"
)

// A name of at least typoLength letters may be typoDistance edits off.
const typoLength, typoDistance = 6, 2

// resolver matches what a model wrote to the tools that it has.
type resolver struct {
	ctx context.Context
	box *tools.Box
}

// dispatcher stands for the declared tool that runs the others.
func dispatcher() tools.Tool {
	return tools.Tool{Name: tools.Dispatcher, Params: []tools.Param{{Name: "name"}, {Name: "arguments", Optional: true}}}
}

// lookup finds the tool that a name certainly means.
func (r resolver) lookup(name string) (tools.Tool, bool) {
	name = strings.TrimSpace(name)
	if end := strings.IndexAny(name, "<(\n"); end >= 0 {
		name = name[:end]
	}
	if tool, ok := r.box.Lookup(r.ctx, name); ok {
		return tool, true
	}
	name = name[strings.LastIndexAny(name, ".:/")+1:]
	if plainName(name) == tools.Dispatcher {
		return dispatcher(), true
	}
	return r.box.Lookup(r.ctx, match(name, r.box.Names(), toolAliases[:]))
}

// match returns the one of names that a word certainly means, or "".
func match(word string, names []string, aliases []alias) string {
	word = plainName(word)
	if i := slices.IndexFunc(names, func(name string) bool { return plainName(name) == word }); i >= 0 {
		return names[i]
	}
	for _, alias := range aliases {
		if alias.has(word) && slices.Contains(names, alias.name) {
			return alias.name
		}
	}
	near := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		name = plainName(name)
		return len(word) < typoLength || len(word) > len(name)+typoDistance || word[0] != name[0] ||
			levenshtein.ComputeDistance(word, name) > typoDistance
	})
	if len(near) == 1 {
		return near[0]
	}
	return ""
}

func (r resolver) knows(name string) bool {
	_, ok := r.lookup(name)
	return ok
}

// fits reports whether arguments are exactly what a tool takes.
func (r resolver) fits(name string, arguments value) bool {
	tool, _ := r.lookup(name)
	args, _, err := bind(tool, arguments)
	return arguments.kind == object && err == nil && len(args) == len(arguments.keys)
}

// fitsAny reports whether a value is the arguments of a declared tool, spelled as declared.
func (r resolver) fitsAny(arguments value) bool {
	return slices.ContainsFunc(r.box.Tools(), func(tool tools.Tool) bool {
		if len(tool.Params) == 0 || !r.box.Declares(tool.Name) {
			return false
		}
		_, hasFirst := arguments.get(tool.Params[0].Name)
		return hasFirst && r.fits(tool.Name, arguments)
	})
}

// resolve turns an attempt into calls: several if it bundles edits.
func (r resolver) resolve(a attempt) []Call {
	tool, known := r.lookup(a.name)
	arguments := unwrap(tool, a.arguments)
	name, dispatched := a.name, false
	for known && tool.Name == tools.Dispatcher {
		name, arguments = dispatch(arguments)
		tool, known = r.lookup(name)
		arguments, dispatched = unwrap(tool, arguments), true
	}
	if !known {
		return []Call{{Call: failedCall(a), Problem: r.unknown(name)}}
	}
	var calls []Call
	for _, arguments := range unbundle(tool, arguments) {
		args, order, err := bind(tool, arguments)
		if err != nil {
			return []Call{{Call: failedCall(a), Problem: fmt.Sprintf("%s did not run: %v. Usage:\n%s", tool.Name, err, tool.Usage())}}
		}
		call := Call{Call: chat.Call{ID: chat.NewCallID(), Name: tool.Name, Arguments: encodeObject(order, args)}, Tool: tool, Args: args}
		if !r.box.Declares(tool.Name) && r.box.Declares(tools.Dispatcher) {
			call.Name, call.Arguments = tools.Dispatcher, fmt.Sprintf(`{"name":%s,"arguments":%s}`, encode(tool.Name), call.Arguments)
		}
		if len(calls) == 0 {
			call.ID = cmp.Or(a.id, call.ID)
		}
		// What needed no repair stays as it was generated, and so stays cached.
		if call.Name == a.name && json.Valid([]byte(a.sent)) && a.arguments.kind == object && (dispatched || slices.Equal(order, a.arguments.keys)) {
			call.Arguments = a.sent
		}
		calls = append(calls, call)
	}
	return calls
}

// dispatch returns the inner name and arguments of a call of the dispatcher.
func dispatch(outer value) (name string, arguments value) {
	arguments = value{kind: object}
	for i, key := range outer.keys {
		switch param := match(key, []string{"name", "arguments"}, paramAliases[:]); {
		case param == "name" && name == "":
			name = outer.items[i].text
		case param == "arguments":
			if !outer.items[i].isNull() {
				arguments = outer.items[i]
			}
		case arguments.source == "":
			arguments.set(key, outer.items[i])
		}
	}
	return name, arguments
}

// unwrap takes arguments out of a string, or out of an object whose only key names them.
func unwrap(tool tools.Tool, arguments value) value {
	if inner, ok := arguments.get("arguments", "args", "parameters", "input", "kwargs"); ok && len(arguments.keys) == 1 &&
		inner.kind == object && !slices.Contains(paramNames(tool), arguments.keys[0]) {
		return inner
	}
	if arguments.isNull() || arguments.kind == text && strings.TrimSpace(arguments.text) == "" {
		return value{kind: object}
	}
	return structured(arguments)
}

// structured returns the list or object that a string spells, else the value itself.
func structured(v value) value {
	if v.kind == text {
		if inner, err := parseAll(v.text); err == nil && len(inner) == 1 && inner[0].kind >= list {
			return inner[0]
		}
	}
	return v
}

// unbundle splits a call that carries a list of edits into one call for each.
func unbundle(tool tools.Tool, arguments value) []value {
	edits, bundled := arguments.get("edits")
	if edits = structured(edits); !bundled || slices.Contains(paramNames(tool), "edits") || len(edits.items) == 0 {
		return []value{arguments}
	}
	if edits.kind == object {
		edits.items = []value{edits}
	}
	calls := make([]value, len(edits.items))
	for i, edit := range edits.items {
		calls[i] = arguments.without("edits")
		for j, key := range edit.keys {
			calls[i].set(key, edit.items[j])
		}
	}
	return calls
}

func (r resolver) unknown(name string) string {
	if name == "" {
		return "The call names no tool. The tools: " + strings.Join(r.box.Names(), ", ")
	}
	problem := fmt.Sprintf("There is no tool %q.", tools.Head(name, 60))
	if tool, ok := r.box.Lookup(r.ctx, tools.Nearest(name, r.box.Names())); ok {
		return problem + " Did you mean " + tool.Signature() + "?"
	}
	return problem + " The tools: " + strings.Join(r.box.Names(), ", ")
}

var unsafeInName = lazily(`[^\w.-].*`)

// failedCall returns an attempt in a form that every template can render.
func failedCall(a attempt) chat.Call {
	arguments := "{}"
	if fields, ok := a.arguments.plain().(map[string]any); ok {
		arguments = encodeObject(a.arguments.keys, fields)
	}
	name := tools.Head(unsafeInName().ReplaceAllString(strings.TrimSpace(a.name), ""), 60)
	return chat.Call{ID: cmp.Or(a.id, chat.NewCallID()), Name: cmp.Or(name, tools.Dispatcher), Arguments: arguments}
}

// encodeObject keeps the keys in the model's order, as the prompt cache has them.
func encodeObject(keys []string, fields map[string]any) string {
	var members []string
	for i, key := range keys {
		if slices.Index(keys, key) == i {
			members = append(members, encode(key)+":"+encode(fields[key]))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func encode(item any) string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(item) // plain values always encode
	return strings.TrimSuffix(encoded.String(), "\n")
}
