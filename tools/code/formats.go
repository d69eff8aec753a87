package code

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"mvdan.cc/sh/v3/syntax"
)

func checkJSON(src []byte) []fault {
	var syntaxError *json.SyntaxError
	if isBlank(src) || json.Valid(src) || !errors.As(json.Unmarshal(src, new(any)), &syntaxError) {
		return nil
	}
	return []fault{fatalFault(indexLines(src).at(int(syntaxError.Offset)-1), syntaxError.Error())}
}

func checkJSONLines(src []byte) []fault {
	const limit = 1000
	var faults []fault
	for i, line := range bytes.Split(src, []byte("\n")) {
		for _, f := range checkJSON(line) {
			faults = append(faults, fault{Problem{Line: i + 1, Message: f.Message}, i + 1})
		}
		if len(faults) == limit {
			return []fault{fatalFault(faults[0].Line, faults[0].Message)}
		}
	}
	return faults
}

var jsonExtras = sync.OnceValue(func() []*regexp.Regexp {
	const text = `"(?:\\.|[^"\\\n])*"`
	return []*regexp.Regexp{regexp.MustCompile(text + `|(//.*|(?s:/\*.*?\*/))`), regexp.MustCompile(text + `|(,)\s*[\]}]`)}
})

// withoutComments blanks out comments and trailing commas, keeping the lines.
func withoutComments(src []byte) []byte {
	src = bytes.Clone(src)
	for _, pattern := range jsonExtras() {
		for _, match := range pattern.FindAllSubmatchIndex(src, -1) {
			for i := match[2]; i < match[3]; i++ {
				if src[i] != '\n' {
					src[i] = ' '
				}
			}
		}
	}
	return src
}

var yamlPatterns = sync.OnceValue(func() (p struct{ control, value, version, message *regexp.Regexp }) {
	p.control = regexp.MustCompile(`(?m)^[ \t]*(\{\{|\{%|\{#|<%|%\{)|\{\{-|\{\{.*\b(toYaml|nindent)\b`)
	p.value = regexp.MustCompile(`\{\{.*?\}\}|\{%.*?%\}|<%.*?%>|\$\{.*?\}|\B@[\w.-]+@`)
	p.version = regexp.MustCompile(`(?m)^%YAML 1\.2`)
	p.message = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?((?s).*)`)
	return p
})

// checkYAML checks a template with its values filled in, and not at all if it
// generates whole lines, as Helm's and Jinja's can.
func checkYAML(src []byte) []fault {
	if parseYAML(src) == nil {
		return nil
	}
	patterns := yamlPatterns()
	if patterns.control.Match(src) {
		return nil
	}
	filled := 0
	src = patterns.value.ReplaceAllFunc(src, func([]byte) []byte {
		filled++
		return fmt.Appendf(nil, "value%d", filled)
	})
	err := parseYAML(patterns.version.ReplaceAllLiteral(src, []byte("%YAML 1.1")))
	if err == nil {
		return nil
	}
	parts := patterns.message.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1]) // absent for the first line
	return []fault{fatalFault(line, parts[2])}
}

// parseYAML reads every document as nodes, which expands no aliases and accepts any tag.
func parseYAML(src []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(src))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := duplicateKey(&document); err != nil {
			return err
		}
	}
}

func duplicateKey(node *yaml.Node) error {
	seen := map[[2]string]int{}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			key := [2]string{child.Tag, child.Value}
			if line, ok := seen[key]; ok {
				return fmt.Errorf("line %d: key %q is already set on line %d", child.Line, child.Value, line)
			}
			seen[key] = child.Line
		}
		if err := duplicateKey(child); err != nil {
			return err
		}
	}
	return nil
}

func checkTOML(src []byte) []fault {
	if nestsTooDeeply(src) {
		return unchecked(tooDeep)
	}
	err := toml.Unmarshal(src, new(map[string]any))
	if err == nil {
		return nil
	}
	line := 1
	if decodeError, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ = decodeError.Position()
	}
	return []fault{fatalFault(line, strings.TrimPrefix(err.Error(), "toml: "))}
}

// maxScriptSize bounds the shell parser's stack, since keywords nest as brackets do.
const maxScriptSize = 256 << 10

func checkShell(src []byte) []fault {
	if len(src) > maxScriptSize {
		return unchecked(fmt.Sprintf("the script is over %d KiB", maxScriptSize>>10))
	}
	if nestsTooDeeply(src) {
		return unchecked(tooDeep)
	}
	// The shell takes any bytes; the parser takes only UTF-8.
	_, err := syntax.NewParser().Parse(bytes.NewReader(bytes.ToValidUTF8(src, []byte("_"))), "")
	if parseError, ok := errors.AsType[syntax.ParseError](err); ok {
		f := fatalFault(int(parseError.Pos.Line()), parseError.Text)
		f.Warning = strings.Contains(f.Message, "arithmetic") // which the shell parses only after expanding it
		return []fault{f}
	}
	if dialectError, ok := errors.AsType[syntax.LangError](err); ok {
		// Portable scripts keep such code in a branch that bash never expands.
		return asWarnings([]fault{fatalFault(int(dialectError.Pos.Line()), "not bash syntax: "+dialectError.Feature)})
	}
	return nil
}

const (
	maxNesting = 10000
	tooDeep    = "brackets nest too deeply"
)

// nestsTooDeeply guards the parsers that recurse without a limit of their own.
func nestsTooDeeply(src []byte) bool {
	depth := 0
	for _, b := range src {
		switch b {
		case '(', '[', '{':
			if depth++; depth > maxNesting {
				return true
			}
		case ')', ']', '}':
			depth = max(depth-1, 0)
		}
	}
	return false
}
