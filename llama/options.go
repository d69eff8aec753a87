package llama

import (
	"slices"
	"strings"
)

// options maps each spelling of each flag that a build offers to its description.
type options map[string]option

type option struct {
	// Name is the spelling that stands for all of them, negations included.
	Name string `json:"name"`
	// Value is the placeholder of the flag's value, such as "N" or a list of choices.
	Value string `json:"value,omitempty"`
}

// parseHelp reads lines like "-c,    --ctx-size N      size of the context".
func parseHelp(help string) options {
	offered := options{}
	for line := range strings.Lines(help) {
		if !strings.HasPrefix(line, "-") || strings.HasPrefix(line, "---") {
			continue
		}
		var names []string
		rest := strings.TrimSpace(line)
		for more := true; more; {
			var word string
			word, rest, _ = strings.Cut(strings.TrimLeft(rest, " "), " ")
			word, more = strings.CutSuffix(word, ",")
			names = append(names, word)
		}
		value, _, _ := strings.Cut(rest, " ") // empty where the description's padding follows
		for _, name := range names {
			offered[name] = option{Name: names[0], Value: value}
		}
	}
	return offered
}

func (o options) has(flag string) bool { return o[flag].Name != "" }

// hasChoice reports whether a flag's list of values includes choice.
func (o options) hasChoice(flag, choice string) bool {
	return slices.Contains(strings.Split(o[flag].Value, ","), choice)
}

// describe finds a flag as the user wrote it. llama.cpp reads "_" as "-".
func (o options) describe(arg string) option { return o[strings.ReplaceAll(arg, "_", "-")] }

// index returns where args last give flag, in any spelling, or -1.
func (o options) index(args []string, flag string) int {
	for i, arg := range slices.Backward(args) {
		if o.has(flag) && o.describe(arg).Name == o[flag].Name {
			return i
		}
	}
	return -1
}

// value returns the value that args give flag, or "".
func (o options) value(args []string, flag string) string {
	if i := o.index(args, flag); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

// withAbsolutePaths returns args as they must read in another working folder.
func (o options) withAbsolutePaths(args []string) []string {
	args = slices.Clone(args)
	for i := 1; i < len(args); i++ {
		value := o.describe(args[i-1]).Value
		if strings.HasPrefix(value, "FNAME") || value == "PATH" || strings.HasSuffix(value, "FILE") {
			args[i] = absolute(args[i])
		}
	}
	return args
}
