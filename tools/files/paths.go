package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"homecode/tools"
	"homecode/tools/walk"
)

const maxPath = 4096

func checkPath(path string) error {
	switch {
	case strings.TrimSpace(path) == "":
		return errors.New("path is empty")
	case len(path) > maxPath || strings.ContainsAny(path, "\x00\n\r"):
		return fmt.Errorf("%q is not a path", tools.Head(path, 80))
	}
	return nil
}

// ownFolder reports whether writes go to a role's folder instead of the project.
func (s *Set) ownFolder() bool { return s.ws.Writable != s.ws.Project }

// writing is the workspace as paths that are written see it. They start in a
// role's own folder, unless that is part of the project.
func (s *Set) writing() tools.Workspace {
	ws := s.ws
	if s.ownFolder() && !tools.Within(ws.Project, ws.Writable) {
		ws.Project, ws.Dir = ws.Writable, ws.Writable
	}
	return ws
}

// readPath resolves a path to read: in the project, else in the role's own folder.
func (s *Set) readPath(path string) (string, error) {
	if err := checkPath(path); err != nil {
		return "", err
	}
	abs := s.ws.Abs(path)
	if s.ownFolder() && s.ws.Writable != "" && !tools.Exists(abs) {
		if own := s.writing().Abs(path); tools.Exists(own) {
			return own, nil
		}
	}
	return abs, nil
}

// writePath resolves a path whose content may change, following every link.
func (s *Set) writePath(path string) (string, error) {
	if err := checkPath(path); err != nil {
		return "", err
	}
	abs := s.writing().Abs(path)
	return abs, s.mayChange(abs)
}

// entryPath resolves a path that may be moved or removed. A link stands for itself.
func (s *Set) entryPath(path string) (string, error) {
	if err := checkPath(path); err != nil {
		return "", err
	}
	abs := s.writing().Abs(path)
	if dir, name := filepath.Split(strings.TrimRight(path, "/")); name != "" && name != "." && name != ".." && dir+name != "~" {
		abs = filepath.Join(s.writing().Abs(dir), name)
	}
	return abs, s.mayChange(abs)
}

// mayChange says why a resolved path must not change. Letter case does not
// count, because it does not on most Macs.
func (s *Set) mayChange(abs string) error {
	switch {
	case !tools.Within(s.ws.Writable, abs) && s.ownFolder():
		return fmt.Errorf("%s is outside your folder, and only that may be changed", s.name(abs))
	case !tools.Within(s.ws.Writable, abs):
		return fmt.Errorf("%s is outside the project, and only that may be changed", abs)
	case slices.ContainsFunc(strings.Split(abs[len(s.ws.Writable):], "/"), isGit):
		return fmt.Errorf("%s is git's own; use git commands to change it", s.name(abs))
	case slices.ContainsFunc(s.offLimits(), func(dir string) bool { return withinFold(dir, abs) }):
		return fmt.Errorf("%s is protected and may not be changed", s.name(abs))
	}
	return nil
}

// offLimits lists what may not change, less what holds the writable folder itself.
func (s *Set) offLimits() []string {
	return slices.DeleteFunc(slices.Concat(s.ws.Protected, s.ws.Secret), func(dir string) bool {
		return s.ownFolder() && tools.Within(dir, s.ws.Writable)
	})
}

func isGit(name string) bool { return strings.EqualFold(name, ".git") }

func withinFold(dir, path string) bool {
	return tools.Within(strings.ToLower(dir), strings.ToLower(path))
}

// name spells a path for the model, so that reading it gives that file.
func (s *Set) name(abs string) string {
	if rel := s.writing().Rel(abs); s.ownFolder() && tools.Within(s.ws.Writable, abs) && !tools.Exists(s.ws.Abs(rel)) {
		return rel
	}
	return s.ws.Rel(abs)
}

// changeNeed is what a change takes. A role's own notes are not the user's work.
func (s *Set) changeNeed() tools.Need {
	if s.ownFolder() && !tools.Within(s.ws.Project, s.ws.Writable) {
		return tools.Nothing
	}
	return tools.Approval
}

// missing says that a path does not exist, and which one was probably meant.
func (s *Set) missing(ctx context.Context, ws tools.Workspace, abs string) error {
	if nearest := walk.Nearest(ctx, ws, ws.Rel(abs)); nearest != "" {
		return fmt.Errorf("%s does not exist; did you mean %s?", s.name(abs), nearest)
	}
	return fmt.Errorf("%s does not exist", s.name(abs))
}

// failure words a system error without the absolute path that it carries.
func (s *Set) failure(operation, abs string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("%s %s: %w", operation, s.name(abs), err)
}
