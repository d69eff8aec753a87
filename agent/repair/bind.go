package repair

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"homecode/tools"
)

// bind gives each argument its parameter and that parameter's type, and drops
// unknown ones. order lists the names as the model gave them.
func bind(tool tools.Tool, arguments value) (args tools.Args, order []string, err error) {
	if arguments.kind != object {
		if len(tool.Params) == 0 || slices.ContainsFunc(tool.Params[1:], isRequired) {
			return nil, nil, errors.New("its arguments must be a JSON object")
		}
		arguments = value{kind: object, keys: []string{""}, items: []value{arguments}}
	}
	args = tools.Args{}
	for i, key := range arguments.keys {
		param, known := paramFor(tool, arguments, i)
		item := arguments.items[i]
		if !known {
			if err := checkExtra(tool.Name, key, item); err != nil {
				return nil, nil, err
			}
		}
		if !known || item.isNull() || param.Optional && param.Type != tools.Text && item.kind == text && item.text == "" {
			continue
		}
		converted, ok := convert(param, item)
		if !ok {
			return nil, nil, fmt.Errorf("%s must be of type %s", param.Name, param.Type)
		}
		if earlier, twice := args[param.Name]; twice && encode(earlier) != encode(converted) {
			return nil, nil, fmt.Errorf("%s is given twice, with different values", param.Name)
		}
		args[param.Name], order = converted, append(order, param.Name)
	}
	if count, ok := lineCount(arguments); ok && args["end_line"] == nil && slices.Contains(paramNames(tool), "end_line") {
		args["end_line"], order = max(args.Int("start_line"), 1)+count-1, append(order, "end_line")
	}
	for _, param := range tool.Params {
		if isRequired(param) && args[param.Name] == nil {
			return nil, nil, fmt.Errorf("%s is missing", param.Name)
		}
	}
	return args, order, nil
}

func isRequired(param tools.Param) bool { return !param.Optional }

func paramNames(tool tools.Tool) []string {
	names := make([]string, len(tool.Params))
	for i, param := range tool.Params {
		names[i] = param.Name
	}
	return names
}

// paramFor finds the parameter of the i-th argument: by its key, or by its
// position if it has none. An alias never takes a parameter that is also given by name.
func paramFor(tool tools.Tool, arguments value, i int) (tools.Param, bool) {
	names, key := paramNames(tool), arguments.keys[i]
	if key != "" {
		if i = slices.Index(names, key); i < 0 {
			free := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(arguments.keys, name) })
			i = slices.Index(names, match(key, free, paramAliases[:]))
		}
	}
	if i < 0 || i >= len(names) {
		return tools.Param{}, false
	}
	return tool.Params[i], true
}

func checkExtra(tool, key string, item value) error {
	for _, extra := range weightyExtras {
		harmless := item.isNull() || item.text == "" || slices.Contains(strings.Fields(extra.harmless), strings.ToLower(item.text))
		if extra.tool == tool && slices.Contains(strings.Fields(extra.keys), plainName(key)) && !harmless {
			return fmt.Errorf("it has no argument %q; %s", key, extra.advice)
		}
	}
	return nil
}

// lineCount reads the "limit" with which other agents' tools end a range of lines.
func lineCount(arguments value) (int, bool) {
	limit, _ := arguments.get("limit")
	count, err := strconv.Atoi(limit.text)
	return count, err == nil && count > 0
}

func convert(param tools.Param, item value) (any, bool) {
	scalar := strings.TrimSpace(item.text)
	switch param.Type {
	case tools.Integer:
		number, ok := toNumber(scalar)
		return int(number), ok && number == math.Trunc(number) && math.Abs(number) < 1<<53
	case tools.Number:
		return toNumber(scalar)
	case tools.Boolean:
		scalar = strings.ToLower(scalar)
		truth := slices.Contains([]string{"true", "yes", "on", "1"}, scalar)
		return truth, truth || slices.Contains([]string{"false", "no", "off", "0"}, scalar)
	case tools.Object:
		item = structured(item)
		return item.plain(), item.kind == object
	case tools.List:
		if item = structured(item); item.kind >= list {
			return item.plain(), item.kind == list
		}
		words := []any{}
		for word := range strings.FieldsSeq(scalar) {
			words = append(words, strings.TrimSuffix(word, ","))
		}
		return words, true
	}
	return toText(param.Name, item)
}

func toNumber(scalar string) (float64, bool) {
	number, err := strconv.ParseFloat(scalar, 64)
	return number, err == nil && !math.IsInf(number, 0) && !math.IsNaN(number)
}

// toText takes a list for a command as its words, and a structure for a file's text as its own source.
func toText(param string, item value) (string, bool) {
	switch {
	case item.kind < list:
		return item.text, true
	case param == "command":
		return commandLine(item)
	case slices.Contains([]string{"content", "old", "new"}, param):
		// A list of strings could as well be the file's lines.
		return item.source, item.kind == object || len(item.items) == 0 || slices.ContainsFunc(item.items, func(v value) bool { return v.kind != text })
	case item.kind == list && len(item.items) == 1:
		return toText(param, item.items[0])
	}
	return "", false
}

func commandLine(argv value) (string, bool) {
	var words []string
	for _, item := range argv.items {
		if argv.kind != list || item.kind >= list {
			return "", false
		}
		words = append(words, item.text)
	}
	isShell := len(words) == 3 && slices.Contains([]string{"bash", "sh"}, path.Base(words[0])) && (words[1] == "-c" || words[1] == "-lc")
	if isShell || len(words) == 1 {
		return words[len(words)-1], true
	}
	for i, word := range words {
		quoted, err := syntax.Quote(word, syntax.LangBash)
		if err != nil || i == 0 && quoted != word { // a list of whole commands, perhaps
			return "", false
		}
		words[i] = quoted
	}
	return strings.Join(words, " "), len(words) > 0
}
