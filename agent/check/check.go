// Package check finds and runs a project's own check on what a turn changed,
// and tells new failures from those that were there before.
package check

import (
	"context"
	"maps"
	"slices"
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
	test, isTest := c.readTest(command)
	if !isTest || !test.alone { // what a test itself writes is no work of the model's
		for _, path := range result.Changed {
			if !isProse(path) {
				c.untested[path], c.changed = true, true
			}
		}
	}
	if isTest {
		c.tested(result, test.covers)
	}
}

// tested notes the result of a test, which speaks for the files that it covers.
func (c *Checker) tested(result tools.Result, covers func(path string) bool) {
	switch {
	case result.Running:
	case result.Status == tools.OK:
		maps.DeleteFunc(c.untested, func(path string, _ bool) bool { return covers(path) })
		if c.latest = nil; !c.changed {
			c.before = nil
		}
	case result.Status == tools.Failed:
		if c.latest = failures(result.Output); !c.changed {
			maps.Copy(c.latest, c.before)
			c.before = c.latest
		}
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
	c.tested(report.Result, everything)
	report.Old = report.Status == tools.Failed && len(c.latest) > 0
	for failure := range c.latest {
		report.Old = report.Old && c.before[failure]
	}
	return report
}
