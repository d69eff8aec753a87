// Package tools declares tools and stands between the model and their effects:
// every call passes one gate, and every change reaches one undo log.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"homecode/llama/chat"
)

// Tool is the one declaration from which a tool's schema, help, usage nudge
// and permission class all follow.
type Tool struct {
	Name string
	// Summary is what the prompt says of a declared tool, so every word costs time.
	Summary string
	// Help adds what help(name) says beyond the summary.
	Help   string
	Params []Param
	// Reads marks a tool that never changes anything, so that its calls may run side by side.
	Reads bool
	// Ends marks a tool whose success ends the turn.
	Ends bool
	// Plan checks a call and says what it would do, without doing it. The
	// arguments have the declared types, and the required ones are present. An
	// error is a message to the model, and says what to do next.
	Plan func(ctx context.Context, args Args) (Action, error)
	// Members is set instead of Plan on a group of tools that is loaded on
	// first use. Each member is named GROUP.NAME.
	Members func(ctx context.Context) ([]Tool, error)
}

// Param is one argument of a tool.
type Param struct {
	Name     string
	Type     Type
	Optional bool
	// Help appears in help and nudges, not in the prompt.
	Help string
}

// Type is the JSON type of an argument.
type Type string

// The types of arguments. The zero Type is Text.
const (
	Text    Type = ""
	Integer Type = "integer" // int
	Number  Type = "number"  // float64
	Boolean Type = "boolean" // bool
	List    Type = "array"   // []any
	Object  Type = "object"  // map[string]any
)

func (t Type) String() string {
	if t == Text {
		return "string"
	}
	return string(t)
}

// Args holds a call's arguments by name. Its accessors give the zero value for an absent one.
type Args map[string]any

// Text returns a Text argument.
func (a Args) Text(name string) string {
	text, _ := a[name].(string)
	return text
}

// Int returns an Integer argument.
func (a Args) Int(name string) int {
	number, _ := a[name].(int)
	return number
}

// Bool returns a Boolean argument.
func (a Args) Bool(name string) bool {
	truth, _ := a[name].(bool)
	return truth
}

// Texts returns the items of a List argument as text.
func (a Args) Texts(name string) []string {
	items, _ := a[name].([]any)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = fmt.Sprint(item)
	}
	return texts
}

// Signature returns the tool's name and parameters, as in "grep(pattern, path?)".
func (t Tool) Signature() string {
	names := make([]string, len(t.Params))
	for i, param := range t.Params {
		names[i] = param.Name
		if param.Optional {
			names[i] += "?"
		}
	}
	return t.Name + "(" + strings.Join(names, ", ") + ")"
}

// Usage returns the tool's whole help.
func (t Tool) Usage() string {
	lines := []string{t.Signature() + ": " + strings.TrimSpace(t.Summary+" "+t.Help)}
	for _, param := range t.Params {
		if param.Help != "" {
			lines = append(lines, fmt.Sprintf("  %s (%s): %s", param.Name, param.Type, param.Help))
		}
	}
	return strings.Join(lines, "\n")
}

// Schema returns the tool as the model sees it. Parameters keep their declared
// order, so the prompt is the same bytes every time.
func (t Tool) Schema() chat.Tool {
	var properties, required []string
	for _, param := range t.Params {
		properties = append(properties, fmt.Sprintf(`%q:{"type":%q}`, param.Name, param.Type))
		if !param.Optional {
			required = append(required, fmt.Sprintf("%q", param.Name))
		}
	}
	parameters := fmt.Sprintf(`{"type":"object","properties":{%s},"required":[%s]}`,
		strings.Join(properties, ","), strings.Join(required, ","))
	return chat.Tool{Name: t.Name, Description: t.Summary, Parameters: json.RawMessage(parameters)}
}
