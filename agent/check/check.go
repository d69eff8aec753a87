// Package check finds and runs a project's own check on what a turn changed,
// and tells new failures from those that were there before.
package check

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"homecode/tools"
)

// TimeLimit is how long a check may run.
const TimeLimit = 60 * time.Second

// Off is the Command that turns checking off.
const Off = "off"

// Checker follows a conversation's calls, so that it knows what is untested.
type Checker struct {
	Workspace tools.Workspace
	// Command is the project's check, which runs in Dir. When it is empty, one is detected.
	Command, Dir string
	// Run passes a command through the gate and stops it at TimeLimit.
	Run func(ctx context.Context, command string) tools.Result
	// Installed reports whether a program is on PATH.
	Installed func(program string) bool

	untested map[string]bool
	changed  bool
	// before holds the failures known to predate this turn, and latest those of the last test.
	before, latest map[string]bool
}

// Report is the outcome of a check.
type Report struct {
	Command string
	tools.Result
	// Old means that every failure was there before the turn.
	Old bool
}

// Begin starts a turn.
func (c *Checker) Begin() {
	c.untested, c.changed, c.before = map[string]bool{}, false, c.latest
}

// Observe notes a call's result. command is its shell command, if it is one.
func (c *Checker) Observe(command string, result tools.Result) {
	if c.isTest(command) {
		c.tested(result)
		return
	}
	for _, path := range result.Changed {
		if !isProse(path) {
			c.untested[path], c.changed = true, true
		}
	}
}

func (c *Checker) tested(result tools.Result) {
	if result.Status != tools.OK && result.Status != tools.Failed {
		return
	}
	c.latest = nil
	if result.Status == tools.Failed {
		c.latest = failures(result.Output)
	} else {
		clear(c.untested)
	}
	if !c.changed {
		c.before = c.latest
	}
}

// Due returns the command that would check the untested changes, or "" if there are none or no check.
func (c *Checker) Due() string {
	if len(c.untested) == 0 || c.Command == Off {
		return ""
	}
	if c.Command != "" {
		return c.fromDir(c.Dir, c.Command)
	}
	return c.detect(slices.Sorted(maps.Keys(c.untested)))
}

// Check runs a command that Due gave.
func (c *Checker) Check(ctx context.Context, command string) Report {
	report := Report{Command: command, Result: c.Run(ctx, command)}
	c.tested(report.Result)
	report.Old = report.Status == tools.Failed && len(c.latest) > 0
	for failure := range c.latest {
		report.Old = report.Old && c.before[failure]
	}
	return report
}

var (
	testCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(^|&&)\s*(\w+=\S*\s+)*((go|cargo|npm|pnpm|yarn|bun|make|mvn|gradle|\./gradlew)( run)? (test|check)\b|` +
			`(uv run |\S*python3? -m |npx )?(\S*/)?(pytest|unittest|jest|vitest)\b|node --test)`)
	})
	digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9.]*[0-9]`) })
	// A compiler's complaint need not hold the word "error".
	position = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*\S+\.\w+:\d+(:\d+)?: `) })
)

// isTest reports whether a command runs tests and exits with their status,
// which a pipe or a following command would hide.
func (c *Checker) isTest(command string) bool {
	if c.Command != "" && strings.HasSuffix(strings.TrimSpace(command), c.Command) {
		return true
	}
	return c.Command == "" && !strings.ContainsAny(command, "|;\n") && testCommand().MatchString(command)
}

// failures returns an output's lines of failure, without the times and line numbers that vary.
func failures(output string) map[string]bool {
	found := map[string]bool{}
	for line := range strings.Lines(output) {
		if tools.LooksLikeError(line) || position().MatchString(line) {
			words := strings.Fields(line)
			for i, word := range words {
				if strings.ContainsAny(word, ".:") || strings.HasSuffix(word, "ms)") {
					words[i] = digits().ReplaceAllString(word, "#")
				}
			}
			found[strings.Join(words, " ")] = true
		}
	}
	return found
}
