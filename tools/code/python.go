package code

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// parseTimeout bounds one run of an outside parser.
const parseTimeout = 5 * time.Second

// compileScript compiles its input, allowing top-level await, and runs none of it.
const compileScript = `import sys
try:
    compile(sys.stdin.buffer.read(), "<edit>", "exec", 0x2000, True)
except SyntaxError as error:
    print(sys.version_info[1], error.lineno or 1, ascii(error.msg)[1:-1].replace("\\'", "'"))
`

// checkPython accepts what any Python accepts, and else takes the newest one's
// verdict. If there is none, or the code may be newer still, the grammar
// judges, with a check of indentation.
func checkPython(ctx context.Context, src []byte) []fault {
	var faults []fault
	newest := 0
	for interpreter := range pythons(ctx) {
		switch found, minor, err := compilePython(ctx, interpreter, src); {
		case err != nil:
		case len(found) == 0:
			return nil
		case minor > newest:
			faults, newest = found, minor
		}
	}
	if len(faults) > 0 && !mayBeNewer(src, faults[0], newest) {
		return faults
	}
	if !python.hasParser() {
		return asWarnings(faults)
	}
	return checkPythonByGrammar(ctx, src)
}

// compilePython also returns Python's minor version when it finds a fault.
func compilePython(ctx context.Context, interpreter string, src []byte) (faults []fault, minor int, err error) {
	ctx, cancel := context.WithTimeout(ctx, parseTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, interpreter, "-I", "-S", "-c", compileScript)
	command.Dir, command.Env, command.Stdin = "/", []string{}, bytes.NewReader(bytes.ToValidUTF8(src, []byte("_")))
	output, err := command.Output()
	if err != nil || len(output) == 0 {
		return nil, 0, err
	}
	var line int
	rest := bytes.NewBuffer(output)
	if _, err := fmt.Fscan(rest, &minor, &line); err != nil {
		return nil, 0, fmt.Errorf("read Python's verdict: %w", err)
	}
	return []fault{fatalFault(line, strings.TrimSpace(rest.String()))}, minor, nil
}

// newerSyntax holds, by the minor version that brought it, what a line with new syntax looks like.
var newerSyntax = sync.OnceValue(func() map[int]*regexp.Regexp {
	return map[int]*regexp.Regexp{
		8:  regexp.MustCompile(`:=|,\s*/\s*[,)]|^\s*/,`),
		9:  regexp.MustCompile(`^\s*@|\bas \w+\s*[,)]|\bas \w+\s*$|\bfor\b.*\bin\b.*\*\w`),
		10: regexp.MustCompile(`^\s*match\b.*[:(\[]\s*(#.*)?$|[\[{].*:=`),
		11: regexp.MustCompile(`\bexcept\s*\*|\[.*\*\w|:\s*\*\w`),
		12: regexp.MustCompile(`^\s*type\s+\w+\s*[=\[]|\b(def|class)\s+\w+\s*\[|(?i:\b(f|fr|rf))["'].*\{`),
		14: regexp.MustCompile(`(?i:\b(t|tr|rt))["']|\bexcept\b[^(]*,`),
		15: regexp.MustCompile(`^\s*lazy\s+(import|from)\b|[\[({]\s*\*.*\bfor\b`),
	}
})

func mayBeNewer(src []byte, f fault, minor int) bool {
	if minor < 12 && strings.HasPrefix(f.Message, "f-string") || minor < 11 && strings.HasPrefix(f.Message, "asynchronous comprehension") {
		return true
	}
	lines := bytes.Split(src, []byte("\n"))
	if f.Line > len(lines) || strings.Contains(f.Message, "indent") {
		return false
	}
	for since, pattern := range newerSyntax() {
		if minor < since && pattern.Match(lines[f.Line-1]) {
			return true
		}
	}
	return false
}

// beyondGrammar finds lines with syntax that the grammar does not know either:
// defaults of type parameters, lazy imports and unpacking in comprehensions.
var beyondGrammar = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^\s*((async\s+)?def|class|type)\s+\w+\s*\[[^\]]*=|^\s*lazy\s+(import|from)\b|[\[({]\s*\*.*\bfor\b`)
})

func checkPythonByGrammar(ctx context.Context, src []byte) []fault {
	faults := checkTree(ctx, python, src)
	if len(faults) == 0 {
		return checkIndentation(src)
	}
	if beyondGrammar().Match(src) {
		return append(checkIndentation(src), asWarnings(faults)...)
	}
	return faults
}

var pythonNoise = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`#.*|(?s:"""(?:\\.|[^\\])*?"""|'''(?:\\.|[^\\])*?'''|"(?:\\\r?.|[^"\\\n])*"|'(?:\\\r?.|[^'\\\n])*')`)
})

// statement is a logical line of Python.
type statement struct {
	line       int
	indent     string
	opensBlock bool
}

func pythonStatements(src []byte) []statement {
	// Comments go, and a string becomes brackets around its line breaks.
	bare := pythonNoise().ReplaceAllStringFunc(string(src), func(noise string) string {
		if noise[0] == '#' {
			return ""
		}
		return "(" + strings.Repeat("\n", strings.Count(noise, "\n")) + ")"
	})
	var statements []statement
	depth, continued := 0, false
	for i, line := range strings.Split(bare, "\n") {
		text := strings.TrimSpace(line)
		if text == "" {
			continued = false
			continue
		}
		if depth <= 0 && !continued {
			statements = append(statements, statement{line: i + 1, indent: indentOf(strings.TrimLeft(line, "\f"))})
		}
		for _, pair := range []string{"()", "[]", "{}"} {
			depth += strings.Count(text, pair[:1]) - strings.Count(text, pair[1:])
		}
		continued = strings.HasSuffix(text, `\`)
		statements[len(statements)-1].opensBlock = strings.HasSuffix(text, ":")
	}
	return statements
}

// checkIndentation finds the errors that the grammar lets pass.
func checkIndentation(src []byte) []fault {
	const missingBlock = "expected an indented block"
	levels := []string{""}
	var previous statement
	for _, s := range pythonStatements(src) {
		current := levels[len(levels)-1]
		deeper := len(s.indent) > len(current) && strings.HasPrefix(s.indent, current)
		level := slices.Index(levels, s.indent)
		switch {
		case previous.opensBlock && deeper:
			levels = append(levels, s.indent)
		case previous.opensBlock:
			return []fault{fatalFault(s.line, missingBlock)}
		case deeper:
			return []fault{fatalFault(s.line, "unexpected indent")}
		case level < 0:
			return []fault{fatalFault(s.line, "unindent does not match any outer indentation level")}
		default:
			levels = levels[:level+1]
		}
		previous = s
	}
	if previous.opensBlock {
		return []fault{fatalFault(previous.line, missingBlock)}
	}
	return nil
}
