// Package guard decides from a command line's syntax tree whether it runs
// unasked, asks, or is forbidden.
package guard

import "homecode/tools"

// Verdict is the judgement of a command line.
type Verdict struct {
	Need    tools.Need
	Parts   []tools.Part
	Warning string
	Reads   bool
	Named   []string
	GitDirs []string
	source  string
}

// Script returns the command line to run.
func (v Verdict) Script([]string) string { return v.source }

// Judge asks about every command.
func Judge(command string, _ tools.Workspace, _ []string) (Verdict, error) {
	return Verdict{Parts: []tools.Part{{Words: []string{command}}}, source: command}, nil
}
