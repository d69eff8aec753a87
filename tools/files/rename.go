package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
	"homecode/tools/code"
	"homecode/tools/walk"
)

const (
	maxRenamedFiles = 500
	maxListedFiles  = 12
)

func (s *Set) planRename(ctx context.Context, args tools.Args) (tools.Action, error) {
	from, to := strings.TrimSpace(args.Text("old")), strings.TrimSpace(args.Text("new"))
	if from == "" || from == to {
		return tools.Action{}, errors.New("old and new must be two different identifiers")
	}
	scope, err := s.writePath(cmp.Or(args.Text("path"), s.ws.Writable))
	if err != nil {
		return tools.Action{}, err
	}
	if !tools.Exists(scope) {
		return tools.Action{}, s.missing(ctx, s.writing(), scope)
	}
	paths, err := s.mentioning(ctx, scope, from)
	if err != nil {
		return tools.Action{}, err
	}
	var changes []change
	var names []string
	total, taken := 0, false
	for _, abs := range paths {
		c, count, err := s.renamed(abs, from, to)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return tools.Action{}, err
		}
		if count > 0 {
			changes, names, total = append(changes, c), append(names, s.name(abs)), total+count
			_, uses, _ := code.Rename(abs, []byte(c.content), to, from)
			taken = taken || uses > 0
		}
	}
	if total == 0 {
		return tools.Action{}, fmt.Errorf("no source file in %s has the identifier %s; look for it with grep", s.name(scope), from)
	}
	if err := s.checkRename(ctx, changes); err != nil {
		return tools.Action{}, err
	}
	changes[0].done = fmt.Sprintf("Renamed %s in %s: %s. Strings, comments and other kinds of file were left.", plural(total, "use"), plural(len(names), "file"), listed(names))
	if taken {
		changes[0].warning = fmt.Sprintf("The name %s was already in use there, so check for a clash.", to)
	}
	action := s.save(changes...)
	action.Target = s.ws.FromRoot(scope)
	action.Warning = strings.TrimSpace(fmt.Sprintf("rename knows no types or scopes: every identifier spelt %s changes. %s", from, action.Warning))
	return action, nil
}

// renamed returns one file's part of a rename, and how many places it changes.
func (s *Set) renamed(abs, from, to string) (c change, count int, err error) {
	file, unwritable := s.current(abs)
	after, count, err := code.Rename(abs, []byte(file.content), from, to)
	switch {
	case err != nil:
		return c, 0, fmt.Errorf("rename in %s: %w", s.name(abs), err)
	case count == 0:
		return c, 0, nil
	case unwritable != nil:
		return c, 0, unwritable
	}
	return change{version: file, after: string(after)}, count, nil
}

// checkRename checks one file of each language, since only a reserved word can
// make a rename break the syntax.
func (s *Set) checkRename(ctx context.Context, changes []change) error {
	checked := map[string]bool{}
	for _, c := range changes {
		if kind := filepath.Ext(c.abs); !checked[kind] {
			checked[kind] = true
			if problems, fatal := c.check(ctx, ""); fatal {
				return fmt.Errorf("nothing was renamed, since %s would get a syntax error:\n%s", s.name(c.abs), problems)
			}
		}
	}
	return nil
}

// mentioning lists in order the source files, at or below scope, that hold a word.
func (s *Set) mentioning(ctx context.Context, scope, word string) ([]string, error) {
	if !isFolder(scope) {
		return []string{scope}, nil
	}
	var (
		mu    sync.Mutex
		paths []string
	)
	tree := walk.Tree{Root: s.ws.Writable, Skip: s.offLimits(), Excludes: s.ws.Excludes}
	err := tree.Files(ctx, strings.TrimPrefix(scope[len(tree.Root):], "/"), func(rel string, entry fs.DirEntry) error {
		abs := filepath.Join(tree.Root, rel)
		if !entry.Type().IsRegular() || !code.HasSymbols(rel) || s.mayChange(abs) != nil {
			return nil
		}
		// A file that cannot be read would keep the old name unnoticed.
		file, err := load(abs, maxEditable)
		if errors.Is(err, fs.ErrPermission) {
			return s.failure("read", abs, err)
		}
		mu.Lock()
		defer mu.Unlock()
		if err == nil && strings.Contains(file.content, word) {
			paths = append(paths, abs)
		}
		if len(paths) > maxRenamedFiles {
			return fmt.Errorf("%s is in more than %d files; give a narrower path", word, maxRenamedFiles)
		}
		return nil
	})
	slices.Sort(paths)
	return paths, err
}

func listed(names []string) string {
	if len(names) > maxListedFiles {
		return strings.Join(names[:maxListedFiles], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
