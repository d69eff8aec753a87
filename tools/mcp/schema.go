package mcp

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"homecode/tools"
)

const (
	maxParamHelp = 300
	maxShape     = 600
	maxDepth     = 4
	// maxSteps bounds the walk of one parameter's schema, which references can make endless.
	maxSteps = 500
)

// schema is a JSON Schema, read leniently: whatever is not understood is left for the server to check.
type schema map[string]any

func readSchema(value any) schema {
	object, _ := value.(map[string]any)
	return object
}

func (s schema) list(key string) []any {
	items, _ := s[key].([]any)
	return items
}

func (s schema) text(key string) string {
	text, _ := s[key].(string)
	return text
}

func (s schema) requires(name string) bool { return slices.Contains(s.list("required"), any(name)) }

func (s schema) property(name string) schema { return readSchema(readSchema(s["properties"])[name]) }

// names lists the required properties as the schema does, and then the others by name.
func (s schema) names() []string {
	var names []string
	for _, item := range s.list("required") {
		if name, ok := item.(string); ok && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return append(names, slices.DeleteFunc(slices.Sorted(maps.Keys(readSchema(s["properties"]))), s.requires)...)
}

// walk reads the parts of one tool's schema.
type walk struct {
	root  schema
	steps int
}

// choices returns the plain schemas that a value may match, with references and unions undone.
func (w *walk) choices(s schema) []schema {
	if w.steps++; w.steps > maxSteps {
		return []schema{nil}
	}
	if path, ok := strings.CutPrefix(s.text("$ref"), "#"); ok {
		target := w.root
		for _, key := range strings.Split(path, "/")[1:] {
			target = readSchema(target[key])
		}
		return w.choices(target)
	}
	var choices []schema
	for _, kind := range s.list("type") {
		choice := maps.Clone(s)
		choice["type"] = kind
		choices = append(choices, choice)
	}
	if s["type"] == nil {
		for _, branch := range slices.Concat(s.list("anyOf"), s.list("oneOf"), s.list("allOf")) {
			choices = append(choices, w.choices(readSchema(branch))...)
		}
	}
	if choices == nil {
		return []schema{s}
	}
	return choices
}

// shape sketches a schema, as in [{path: string, mode?: "a"|"b"}].
func (w *walk) shape(s schema, depth int) string {
	var shapes []string
	for _, choice := range w.choices(s) {
		values, names := choice.list("enum"), choice.names()
		if value, ok := choice["const"]; ok {
			values = []any{value}
		}
		switch {
		case len(values) > 0:
			for _, value := range values {
				shapes = append(shapes, show(value))
			}
		case depth > 0 && choice["items"] != nil:
			shapes = append(shapes, "["+w.shape(readSchema(choice["items"]), depth-1)+"]")
		case depth > 0 && len(names) > 0:
			for i, name := range names {
				if !choice.requires(name) {
					names[i] += "?"
				}
				names[i] += ": " + w.shape(choice.property(name), depth-1)
			}
			shapes = append(shapes, "{"+strings.Join(names, ", ")+"}")
		default:
			shapes = append(shapes, cmp.Or(choice.text("type"), "any"))
		}
	}
	return strings.Join(shapes, "|")
}

// kinds returns the JSON types other than null that a property takes, "" standing for any.
func (s schema) kinds(name string) (kinds []string, nullable bool) {
	for _, choice := range (&walk{root: s}).choices(s.property(name)) {
		if kind := choice.text("type"); kind == "null" {
			nullable = true
		} else if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds, nullable
}

// isOpen reports whether no one type fits. Such a parameter is declared as text, which may hold JSON.
func isOpen(kinds []string) bool { return len(kinds) != 1 || kinds[0] == "" }

func (s schema) params() []tools.Param {
	var params []tools.Param
	for _, name := range s.names() {
		kinds, nullable := s.kinds(name)
		param, property := tools.Param{Name: name, Optional: nullable || !s.requires(name)}, s.property(name)
		if !isOpen(kinds) && kinds[0] != "string" {
			param.Type = tools.Type(kinds[0])
		}
		help := []string{clip(property.text("description"), maxParamHelp)}
		if shape := (&walk{root: s}).shape(property, maxDepth); shape != param.Type.String() || help[0] == "" && param.Type != tools.Text {
			help = append(help, clip(shape, maxShape))
		}
		if isOpen(kinds) {
			help = append(help, "(write a list or object as JSON inside a string)")
		}
		if value := property["default"]; value != nil {
			help = append(help, "(default "+clip(show(value), maxSummary)+")")
		}
		param.Help = strings.TrimSpace(strings.Join(help, " "))
		params = append(params, param)
	}
	return params
}

// arguments restores what flat parameters cannot say: a required null, and JSON given for an open type.
func (s schema) arguments(args tools.Args) map[string]any {
	arguments := map[string]any{}
	maps.Copy(arguments, args)
	for _, name := range s.names() {
		kinds, nullable := s.kinds(name)
		if args[name] == nil && nullable && s.requires(name) {
			arguments[name] = nil
		}
		if text := args.Text(name); isOpen(kinds) && holdsJSON(text, kinds) {
			arguments[name] = json.RawMessage(text)
		}
	}
	return arguments
}

// holdsJSON reports whether text is a value of one of the kinds, strings aside.
func holdsJSON(text string, kinds []string) bool {
	var value any
	if json.Unmarshal([]byte(text), &value) != nil {
		return false
	}
	var fitting []string
	switch value.(type) {
	case map[string]any:
		fitting = []string{"", "object"}
	case []any:
		fitting = []string{"", "array"}
	case float64:
		fitting = []string{"", "number", "integer"}
	case bool:
		fitting = []string{"", "boolean"}
	}
	return slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(fitting, kind) })
}
