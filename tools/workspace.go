package tools

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Workspace says where tools may act. Its paths are absolute and free of symlinks.
type Workspace struct {
	// Project is the project's root. Reading in it needs no approval.
	Project string
	// Dir is the working folder, where relative paths start.
	Dir string
	// Writable is the one folder that tools may change: the project, or a role's own folder.
	Writable string
	// Sealed refuses reading outside Project and Writable, where others would ask.
	Sealed bool
	// Home is the user's home folder.
	Home string
	// Secret lists files and folders that no tool may read, Writable excepted:
	// credentials and homecode's state.
	Secret []string
	// Protected lists folders that no tool may change, even inside the project:
	// homecode's own configuration and engine. The sandbox may create a missing one.
	Protected []string
	// Excludes is the text of the user's global ignore file.
	Excludes string
}

// Abs returns the absolute form of a path that a model or user gave, following
// the symlinks in as much of it as exists.
func (w Workspace) Abs(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		path = w.Home + path[1:]
	}
	if !filepath.IsAbs(path) {
		path = w.Dir + "/" + path
	}
	return Real(Real(path)) // dropping "missing/.." can uncover another link
}

// Rel returns an absolute path as the model should spell it: from the working
// folder if it is in the project, else unchanged.
func (w Workspace) Rel(abs string) string {
	if rel, err := filepath.Rel(w.Dir, abs); err == nil && Within(w.Project, abs) {
		return rel
	}
	return abs
}

// FromRoot is Rel as the user and grants see a path: from the project's root.
func (w Workspace) FromRoot(abs string) string {
	w.Dir = w.Project
	return w.Rel(abs)
}

// ReadNeed says what reading an absolute path takes.
func (w Workspace) ReadNeed(abs string) Need {
	switch {
	case w.IsSecret(abs):
		return Never
	case Within(w.Project, abs), Within(w.Writable, abs):
		return Nothing
	case w.Sealed:
		return Never
	}
	return Approval
}

// IsSecret reports whether no tool may read an absolute path. Letter case does
// not hide a secret, since some file systems ignore it.
func (w Workspace) IsSecret(abs string) bool {
	return slices.ContainsFunc(w.Secret, func(secret string) bool {
		return Within(strings.ToLower(secret), strings.ToLower(abs)) && !w.ownsPart(secret, abs)
	})
}

// ownsPart reports whether abs is in a role's own folder, which lies within a secret one.
func (w Workspace) ownsPart(secret, abs string) bool {
	return w.Writable != w.Project && Within(secret, w.Writable) && Within(w.Writable, abs) ||
		w.Sealed && Within(secret, w.Project) && Within(w.Project, abs)
}

// Real follows the symlinks in as much of an absolute path as exists.
func Real(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir == "" {
		return path
	}
	return filepath.Join(Real(dir), name)
}

// Exists reports whether anything is at a path, be it only a broken symlink.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Within reports whether path is dir or lies below it. Both are clean and absolute.
func Within(dir, path string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// WithinAny reports whether path is within one of dirs.
func WithinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(dir, path) })
}
