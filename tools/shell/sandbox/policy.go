// Package sandbox confines what a command may read and write, with Landlock
// and bubblewrap on Linux and with Seatbelt on macOS.
package sandbox

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"homecode/tools"
)

// Access is what a command may do with a path. Each level includes those before it.
type Access int

// The levels of access.
const (
	None Access = iota
	Read
	Write
)

// Rule gives access to a path and to all below it.
type Rule struct {
	// Path is absolute and free of symlinks.
	Path   string
	Access Access
	// Optional rules are left out under Landlock alone, which can close a path
	// only by also refusing new files in every folder above it.
	Optional bool
}

// Policy is a set of rules. The deepest rule over a path decides, and of two
// for one path the stricter. A path under no rule can be read.
type Policy []Rule

// Access returns what the policy allows at an absolute path.
func (p Policy) Access(path string) Access {
	access, depth := Read, -1
	for _, rule := range p {
		if tools.Within(rule.Path, path) && (len(rule.Path) > depth || len(rule.Path) == depth && rule.Access < access) {
			access, depth = rule.Access, len(rule.Path)
		}
	}
	return access
}

// effective returns the rules that change anything, outermost first.
func (p Policy) effective() Policy {
	sorted := slices.SortedStableFunc(slices.Values(p), func(a, b Rule) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Access, b.Access))
	})
	var kept Policy
	for _, rule := range slices.CompactFunc(sorted, func(a, b Rule) bool { return a.Path == b.Path }) {
		if kept.Access(rule.Path) != rule.Access {
			kept = append(kept, rule)
		}
	}
	return kept
}

// existing returns the rules whose paths exist, as only those can be mounted or opened.
func (p Policy) existing() Policy {
	return slices.DeleteFunc(slices.Clone(p), func(rule Rule) bool {
		_, err := os.Lstat(rule.Path)
		return err != nil
	})
}

// pinned returns the writable folders above closed paths. Renaming one would
// carry what is closed out from under its rule.
func (p Policy) pinned() []string {
	var folders []string
	for _, rule := range p {
		if rule.Access == Write {
			continue
		}
		for dir := filepath.Dir(rule.Path); dir != "/"; dir = filepath.Dir(dir) {
			if p.Access(dir) == Write {
				folders = append(folders, dir)
			}
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}

// holes reports whether a rule at or below dir allows less than access.
func (p Policy) holes(dir string, access Access) bool {
	return slices.ContainsFunc(p, func(rule Rule) bool { return rule.Access < access && tools.Within(dir, rule.Path) })
}

// Options says what a sandbox may use.
type Options struct {
	// Helper is the start of a command line that calls Enter with the remaining arguments.
	Helper []string
	// Bubblewrap is the path of bwrap, or "" to do without.
	Bubblewrap string
}

// Command is a command that will start confined. Call Release once it has started.
type Command struct {
	*exec.Cmd
	files []*os.File
}

// Release closes what the command needed in order to start.
func (c Command) Release() {
	for _, file := range c.files {
		file.Close()
	}
}
