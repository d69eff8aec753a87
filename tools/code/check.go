package code

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const maxProblems = 3 // later ones mostly follow from the first

// Problem is a syntax error. A Warning is one that the parser may be wrong
// about, or a note that the file went unchecked; it must not stop an edit.
type Problem struct {
	Line    int // counts from 1
	Message string
	Warning bool
}

// fault is a problem with the last of the lines that it kept the parser from judging.
type fault struct {
	Problem
	through int
}

// fatalFault is an error after which the parser's word is worth nothing.
func fatalFault(line int, message string) fault {
	return fault{Problem{Line: max(line, 1), Message: message}, math.MaxInt}
}

func unchecked(reason string) []fault {
	f := fatalFault(1, "syntax not checked: "+reason)
	f.Warning = true
	return []fault{f}
}

func asWarnings(faults []fault) []fault {
	for i := range faults {
		faults[i].Warning = true
	}
	return faults
}

// Checkable tells whether a file's name shows a syntax that Check knows. A
// script without an extension is checked too, by its "#!" line.
func Checkable(path string) bool {
	l := languageOf(path)
	return l.hasParser() || l >= strictJSON || l == python && systemPython() != ""
}

// Check returns a file's first syntax errors. C and C++ give only warnings,
// since macros make valid code unparsable.
func Check(ctx context.Context, path string, src []byte) []Problem {
	return problems(check(ctx, checkedAs(path, src), src))
}

// Added returns the syntax errors that an edit adds; before is nil for a new
// file. A file that was broken stays editable: an error does not count where
// the parser had already lost its way, nor when a repair uncovers it.
func Added(ctx context.Context, path string, before, after []byte) []Problem {
	l := checkedAs(path, after)
	faults := check(ctx, l, after)
	if len(faults) == 0 || isBlank(before) {
		return problems(faults)
	}
	old := check(ctx, l, before)
	if l == strictJSON && len(old) > 0 {
		// What the file got away with before, its reader evidently accepts.
		for _, dialect := range []language{commentedJSON, jsonLines} {
			if len(check(ctx, dialect, before)) == 0 {
				return problems(check(ctx, dialect, after))
			}
		}
	}
	return problems(newFaults(old, faults, changedLines(before, after)))
}

// change says that an edit replaced the lines first to last, and moved later ones down by shift.
type change struct{ first, last, shift int }

func changedLines(before, after []byte) change {
	old, now := bytes.Split(before, []byte("\n")), bytes.Split(after, []byte("\n"))
	shorter, head, tail := min(len(old), len(now)), 0, 0
	for head < shorter && bytes.Equal(old[head], now[head]) {
		head++
	}
	for head+tail < shorter && bytes.Equal(old[len(old)-1-tail], now[len(now)-1-tail]) {
		tail++
	}
	return change{head + 1, len(old) - tail, len(now) - len(old)}
}

func newFaults(old, now []fault, c change) []fault {
	for _, f := range old {
		if f.Line <= c.last && f.through >= c.first {
			return nil
		}
	}
	known, uncoveredFrom := map[int]bool{}, math.MaxInt
	for _, f := range old {
		line := f.Line
		if line > c.last {
			line += c.shift
		}
		known[line] = true
		if !slices.ContainsFunc(now, func(n fault) bool { return n.Line == line }) {
			uncoveredFrom = min(uncoveredFrom, line)
		}
	}
	return filter(now, func(f fault) bool { return !known[f.Line] && f.Line < uncoveredFrom })
}

func problems(faults []fault) []Problem {
	var all []Problem
	for _, f := range faults[:min(len(faults), maxProblems)] {
		all = append(all, f.Problem)
	}
	return all
}

// handsOver finds the line by which a script has another interpreter run it.
var handsOver = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\bexec\b.*[ "]\$0[ "]`) })

// checkedAs lets a script's "#!" line name its language, since a .sh file may be for zsh.
func checkedAs(path string, src []byte) language {
	l := languageOf(path)
	if l != shell && filepath.Ext(path) != "" || !bytes.HasPrefix(src, []byte("#!")) {
		return l
	}
	for word := range strings.FieldsSeq(string(src[2:lineEnd(src, 0)])) {
		switch strings.TrimRight(filepath.Base(word), "0123456789.") {
		case "sh", "bash", "dash", "ash":
			if !handsOver().Match(src[:min(len(src), 1024)]) {
				return shell
			}
		case "python":
			return python
		}
	}
	return 0
}

func check(ctx context.Context, l language, src []byte) []fault {
	src = bytes.TrimPrefix(src, []byte(byteOrderMark))
	switch {
	case l == 0 || isBlank(src):
		return nil
	case len(src) > MaxSize:
		return unchecked(fmt.Sprintf("the file is over %d MiB", MaxSize>>20))
	case isUTF16(src):
		return unchecked("the file is UTF-16")
	}
	switch l {
	case strictJSON:
		return checkJSON(src)
	case commentedJSON:
		return checkJSON(withoutComments(src))
	case jsonLines:
		return checkJSONLines(src)
	case yamlData:
		return checkYAML(src)
	case tomlData:
		return checkTOML(src)
	case shell:
		return checkShell(src)
	case python:
		return checkPython(ctx, src)
	}
	return checkTree(ctx, l, src)
}

func checkTree(ctx context.Context, l language, src []byte) []fault {
	// Qt keeps its translations as XML in .ts files.
	if !l.hasParser() || bytes.HasPrefix(src, []byte("<?xml")) {
		return nil
	}
	tree, err := l.parse(ctx, src)
	if err != nil {
		return unchecked(err.Error())
	}
	defer tree.close()
	if l == clang || l == cpp || l == tsx && bytes.Contains(src, []byte("@flow")) {
		return asWarnings(tree.faults())
	}
	return tree.faults()
}
