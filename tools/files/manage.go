package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"homecode/tools"
)

const maxShownRemoval = 64 << 10

func (s *Set) planMkdir(_ context.Context, args tools.Args) (tools.Action, error) {
	abs, err := s.writePath(args.Text("path"))
	if err != nil {
		return tools.Action{}, err
	}
	if info, err := os.Lstat(abs); err == nil {
		if !info.IsDir() {
			return tools.Action{}, fmt.Errorf("%s exists and is not a folder", s.name(abs))
		}
		return tools.Answer(s.name(abs) + " exists already."), nil
	}
	return s.manage("make", "Made "+s.name(abs)+".", func(root *os.Root, rel ...string) error {
		return root.MkdirAll(rel[0], 0o777)
	}, abs), nil
}

func (s *Set) planMove(ctx context.Context, args tools.Args) (tools.Action, error) {
	from, err := s.entryPath(args.Text("source"))
	if err != nil {
		return tools.Action{}, err
	}
	if err := s.mayTakeAway(ctx, from); err != nil {
		return tools.Action{}, err
	}
	to, err := s.destination(from, args.Text("destination"))
	if err != nil {
		return tools.Action{}, err
	}
	action := s.manage("move", fmt.Sprintf("Moved %s to %s.", s.name(from), s.name(to)), func(root *os.Root, rel ...string) error {
		if occupied(from, to) {
			return errors.New("its destination appeared meanwhile")
		}
		if err := root.MkdirAll(filepath.Dir(rel[1]), 0o777); err != nil {
			return err
		}
		if err := root.Rename(rel[0], rel[1]); err != nil {
			return err
		}
		s.markMoved(from, to)
		return nil
	}, from, to)
	action.Target += " -> " + s.ws.FromRoot(to)
	return action, nil
}

// destination resolves where from moves to: the path, or into it if that is a folder.
func (s *Set) destination(from, path string) (string, error) {
	to, err := s.entryPath(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(to)
	intoFolder := err == nil && info.IsDir() && occupied(from, to)
	if intoFolder || strings.HasSuffix(path, "/") && err != nil && !isFolder(from) {
		to = filepath.Join(tools.Real(to), filepath.Base(from))
	}
	switch {
	case to == from:
		return "", fmt.Errorf("%s is there already", s.name(from))
	case occupied(from, to):
		return "", fmt.Errorf("%s exists, and mv never overwrites; choose another name or rm it first", s.name(to))
	case tools.Within(from, to):
		return "", fmt.Errorf("%s cannot move into itself", s.name(from))
	}
	if err := s.mayChange(to); err != nil {
		return "", err
	}
	return to, s.holdsOffLimits(to)
}

// occupied reports whether something is at to, other than from in another letter case.
func occupied(from, to string) bool {
	there, err := os.Lstat(to)
	if err != nil {
		return false
	}
	source, err := os.Lstat(from)
	return err != nil || !strings.EqualFold(from, to) || !os.SameFile(source, there)
}

func isFolder(abs string) bool {
	info, err := os.Lstat(abs)
	return err == nil && info.IsDir()
}

// mayTakeAway says why a path cannot be moved or removed.
func (s *Set) mayTakeAway(ctx context.Context, abs string) error {
	switch {
	case !tools.Exists(abs):
		return s.missing(ctx, s.writing(), abs)
	case withinFold(abs, s.writing().Dir):
		return fmt.Errorf("%s is or holds the working folder, which must stay", s.name(abs))
	}
	return s.holdsOffLimits(abs)
}

func (s *Set) holdsOffLimits(abs string) error {
	if slices.ContainsFunc(s.offLimits(), func(path string) bool { return withinFold(abs, path) }) {
		return fmt.Errorf("%s holds protected files", s.name(abs))
	}
	return nil
}

func (s *Set) planRemove(ctx context.Context, args tools.Args) (tools.Action, error) {
	abs, err := s.entryPath(args.Text("path"))
	if abs == s.ws.Project {
		return tools.Action{Need: tools.Never, Target: ".", Warning: "the project's root may not be removed"}, nil
	}
	if err != nil {
		return tools.Action{}, err
	}
	if err := s.mayTakeAway(ctx, abs); err != nil {
		return tools.Action{}, err
	}
	doomed, err := s.inventory(ctx, abs)
	if err != nil {
		return tools.Action{}, err
	}
	action := s.manage("remove", "Removed "+s.name(abs)+".", func(root *os.Root, rel ...string) error {
		if now, err := s.inventory(ctx, abs); err != nil || !slices.Equal(now, doomed) {
			return errors.New("it changed meanwhile, so it stays")
		}
		return root.RemoveAll(rel[0])
	}, abs)
	if file, err := load(abs, maxShownRemoval); err == nil {
		action.Diff = diff("a/"+s.ws.FromRoot(abs), os.DevNull, file.content, "")
	} else if isFolder(abs) {
		action.Warning = describeRemoval(doomed)
	}
	return action, nil
}

// item is a file as far as noticing a change takes.
type item struct {
	name           string
	size, modified int64
}

// inventory lists the files at and below a path. A repository among them is an error.
func (s *Set) inventory(ctx context.Context, abs string) (items []item, err error) {
	err = filepath.WalkDir(abs, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return s.failure("list", path, err)
		}
		if isGit(entry.Name()) {
			return fmt.Errorf("%s holds a git repository, which rm does not remove", s.name(abs))
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			items = append(items, item{strings.TrimPrefix(path[len(abs):], "/"), info.Size(), info.ModTime().UnixNano()})
		}
		return ctx.Err()
	})
	return items, err
}

func describeRemoval(doomed []item) string {
	if len(doomed) == 0 {
		return ""
	}
	names := make([]string, len(doomed))
	for i, item := range doomed {
		names[i] = item.name
	}
	return fmt.Sprintf("This removes the folder and its %s: %s", plural(len(doomed), "file"), listed(names))
}

// manage returns the action for a change to paths rather than to their content.
func (s *Set) manage(operation, done string, change func(root *os.Root, rel ...string) error, paths ...string) tools.Action {
	return tools.Action{Need: s.changeNeed(), Target: s.ws.FromRoot(paths[0]), Paths: paths, Run: func(context.Context) (tools.Outcome, error) {
		if err := s.confined(change, paths...); err != nil {
			return tools.Outcome{}, s.failure(operation, paths[0], err)
		}
		return tools.Outcome{Output: done}, nil
	}}
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
