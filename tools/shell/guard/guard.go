// Package guard decides from a command line's syntax tree whether it runs
// unasked, asks, or is forbidden. It follows the line as bash would, as far as
// that can be known beforehand, and asks about whatever it cannot know.
package guard

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"

	"homecode/tools"
)

const (
	// maxLength stays below the longest argument that Linux passes to a program.
	maxLength = 120 << 10
	maxDepth  = 64
	// maxSteps bounds the commands, arguments and folder entries that are looked at.
	maxSteps = 200_000
	maxNamed = 1000
)

// Verdict is the judgement of a command line.
type Verdict struct {
	Need tools.Need
	// Parts lists the simple commands that need approval.
	Parts   []tools.Part
	Warning string
	// Reads means that the line changes nothing, though it may ask for what it reads.
	Reads bool
	// Named lists the project's existing paths that its changing commands name.
	Named []string
	// GitDirs lists the folders in which it runs git unasked.
	GitDirs []string

	source string
	gits   map[uint]gitCall
}

// Judge decides on a command line that would run in the workspace with this
// environment. A line that cannot be judged is an error and must not run.
func Judge(command string, workspace tools.Workspace, environ []string) (Verdict, error) {
	switch {
	case strings.TrimSpace(command) == "":
		return Verdict{}, errors.New("the command is empty; give one to run")
	case len(command) > maxLength:
		return Verdict{}, fmt.Errorf("the command is longer than %d KB; write its text to a file first", maxLength>>10)
	case !utf8.ValidString(command) || strings.ContainsRune(command, 0):
		return Verdict{}, errors.New("the command holds bytes that are not text; write them as escapes, with printf")
	}
	command = strings.ReplaceAll(command, "\r\n", "\n")
	g := &guard{
		workspace: workspace,
		environ:   map[string]string{},
		verdict:   Verdict{Need: tools.Nothing, Reads: true, source: command, gits: map[uint]gitCall{}},
		state:     state{dir: workspace.Dir, vars: map[string]arg{}},
	}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		g.environ[name] = value
	}
	g.script(command)
	if g.err != nil && g.verdict.Need != tools.Never {
		return Verdict{}, g.err
	}
	return g.verdict, nil
}

// guard follows one command line.
type guard struct {
	workspace tools.Workspace
	environ   map[string]string
	verdict   Verdict
	err       error
	state
	// input is a guess at what the current command's standard input holds.
	input string
	// scripts counts the scripts being followed: the line, and those in its arguments.
	scripts      int
	depth, steps int
}

// state is what one command leaves to the next in the same shell.
type state struct {
	dir string
	// lost means that dir is only a guess.
	lost bool
	vars map[string]arg
	// exported means that later programs get variables that could change what they do.
	exported bool
	// sourced means that any variable may have been set.
	sourced bool
}

func (s state) clone() state {
	s.vars = maps.Clone(s.vars)
	return s
}

func (g *guard) script(source string) {
	// The parser and bash disagree on some of these, and they can hide text from the user.
	if strings.ContainsFunc(source, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
		g.opaque("control characters")
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(source), "")
	if err != nil {
		g.fail(fmt.Errorf("nothing was run, as the command has a syntax error at %w; check its quotes and brackets", err))
		return
	}
	g.scripts++
	g.stmts(file.Stmts)
	g.scripts--
}

func (g *guard) fail(err error) {
	if g.err == nil {
		g.err = err
	}
}

// step counts work, and reports whether to go on.
func (g *guard) step(count int) bool {
	g.steps += count
	if g.steps > maxSteps || g.depth > maxDepth {
		g.fail(errors.New("the command is too large or too deeply nested to check; split it up, or name folders instead of globs"))
	}
	return g.err == nil && g.verdict.Need != tools.Never
}

// ask adds a part that needs approval.
func (g *guard) ask(key string, words ...string) {
	if g.verdict.Need == tools.Nothing {
		g.verdict.Need = tools.Approval
	}
	const lookBack = 100 // Loops repeat their parts.
	recent := g.verdict.Parts[max(len(g.verdict.Parts)-lookBack, 0):]
	if !slices.ContainsFunc(recent, func(part tools.Part) bool { return part.Key == key && slices.Equal(part.Words, words) }) {
		g.verdict.Parts = append(g.verdict.Parts, tools.Part{Words: words, Key: key})
	}
}

// change adds a part that may change something.
func (g *guard) change(key string, words ...string) {
	g.verdict.Reads = false
	g.ask(key, words...)
}

// opaque adds a part that no prefix can grant.
func (g *guard) opaque(words ...string) { g.change("", words...) }

func (g *guard) warn(warning string) {
	if g.verdict.Need != tools.Never && !strings.Contains(g.verdict.Warning, warning) {
		g.verdict.Warning = strings.TrimSpace(g.verdict.Warning + " " + warning)
	}
}

// insist makes the line ask whatever was granted.
func (g *guard) insist(warning string) {
	g.warn(warning)
	if g.verdict.Need != tools.Never {
		g.verdict.Need = tools.FreshApproval
	}
}

func (g *guard) forbid(reason string) {
	if g.verdict.Need != tools.Never {
		g.verdict.Need, g.verdict.Reads = tools.Never, false
		g.verdict.Warning = reason + " is never allowed. Do without it, or ask the user to do it."
	}
}

func anyOf(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return oneOf(word, list) })
}

// oneOf reports whether word is among the words of list.
func oneOf(word, list string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == word {
			return true
		}
	}
	return false
}
