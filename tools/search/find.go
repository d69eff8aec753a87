package search

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
	"homecode/tools/walk"
)

const (
	maxFound  = 60
	maxListed = 150
)

func (s searcher) planFind(_ context.Context, args tools.Args) (tools.Action, error) {
	pattern := strings.TrimSpace(args.Text("pattern"))
	glob := strings.TrimSuffix(pattern, "/")
	// Brackets alone are more often a name, as in [id].tsx, than a class.
	if !strings.ContainsAny(glob, "*?{") {
		dir, name := filepath.Split(strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "}", `\}`).Replace(glob))
		if glob = dir + "*" + name + "*"; name == "" || name == "." {
			glob = dir + "**/*"
		}
	}
	sc, err := s.globScope(glob)
	if err != nil {
		return tools.Action{}, err
	}
	return s.reading(sc.dir, func(ctx context.Context) (string, error) { return s.find(ctx, sc, pattern) }), nil
}

func (s searcher) find(ctx context.Context, sc scope, pattern string) (string, error) {
	if _, err := s.stat(ctx, sc.dir); err != nil {
		return "", err
	}
	found, ignored, err := s.matchingPaths(ctx, sc)
	notice, err := cutShort(err)
	if err != nil {
		return "", err
	}
	if len(found) == 0 && len(ignored) > 0 {
		found, notice = ignored, notice+"[these are ignored files]\n"
	}
	if len(found) == 0 {
		if wider, ok := s.widened(sc); ok && notice == "" {
			return s.find(ctx, wider, pattern)
		}
		if nearest := walk.Nearest(ctx, s.ws, strings.Trim(pattern, "*")); nearest != "" && !isGlob(strings.Trim(pattern, "*")) {
			return "No such file. Nearest: " + walk.Printable(nearest) + "\n" + notice, nil
		}
		return "No such file. Try part of the name, or grep to search contents.\n" + notice, nil
	}
	text, left := firstLines(s.ranked(sc.dir, found, filepath.Base(pattern), maxFound), maxFound)
	if left += max(len(found)-maxFound, 0); left > 0 {
		text += fmt.Sprintf("[%d more; narrow the pattern, as in FOLDER/**/NAME]\n", left)
	}
	return text + notice, nil
}

// matchingPaths returns the paths in a scope, from its folder. Those of folders end in a slash.
func (s searcher) matchingPaths(ctx context.Context, sc scope) (found, ignored []string, err error) {
	tree, sub := s.tree(sc.dir)
	var mutex sync.Mutex
	err = tree.Folders(ctx, sub, func(folder walk.Folder) error {
		dir := below(sub, folder.Rel)
		if dir == "" && folder.Err != nil {
			return folder.Err
		}
		matching := func(entries []fs.DirEntry) (paths []string) {
			for _, entry := range entries {
				if path := walk.Join(dir, entry.Name()); sc.matches(path) {
					paths = append(paths, path+slash(entry))
				}
			}
			return paths
		}
		some, someIgnored := matching(folder.Entries), matching(folder.Ignored)
		mutex.Lock()
		defer mutex.Unlock()
		if found, ignored = append(found, some...), append(ignored, someIgnored...); len(found)+len(ignored) > maxPaths {
			return errTooMany
		}
		if !strings.Contains(sc.glob, "/") && !strings.Contains(sc.glob, "**") {
			return fs.SkipDir
		}
		return nil
	})
	return found, ignored, err
}

func slash(entry fs.DirEntry) string {
	if entry.IsDir() {
		return "/"
	}
	return ""
}

// ranked spells the best of the paths below dir: those that start with name, then the shallowest.
func (s searcher) ranked(dir string, paths []string, name string, limit int) []string {
	type candidate struct {
		rank int
		path string
	}
	candidates := make([]candidate, len(paths))
	for i, path := range paths {
		candidates[i] = candidate{strings.Count(strings.TrimSuffix(path, "/"), "/"), path}
		if !hasPrefixFold(filepath.Base(path), name) {
			candidates[i].rank += 1000
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		if a.rank != b.rank {
			return a.rank - b.rank
		}
		return cmp.Compare(a.path, b.path)
	})
	var spelled []string
	for _, c := range candidates[:min(len(candidates), limit)] {
		spelled = append(spelled, s.spell(filepath.Join(dir, c.path))+c.path[len(strings.TrimSuffix(c.path, "/")):])
	}
	return spelled
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

func (s searcher) planList(_ context.Context, args tools.Args) (tools.Action, error) {
	dir := s.ws.Abs(args.Text("path"))
	return s.reading(dir, func(ctx context.Context) (string, error) { return s.listDir(ctx, dir) }), nil
}

func (s searcher) listDir(ctx context.Context, dir string) (string, error) {
	if info, err := s.stat(ctx, dir); err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", fmt.Errorf("%s is a file of %d bytes; use read_file", s.spell(dir), info.Size())
	}
	folder := s.list(dir)
	if folder.Err != nil {
		return "", folder.Err
	}
	var lines []string
	for i, entries := range [][]fs.DirEntry{folder.Entries, folder.Ignored} {
		slices.SortFunc(entries, foldersFirst)
		for _, entry := range entries {
			line := walk.Printable(entry.Name()) + slash(entry)
			if entry.Type() == fs.ModeSymlink {
				target, _ := os.Readlink(filepath.Join(dir, entry.Name()))
				line += " -> " + walk.Printable(target)
			}
			if entry.Name() != ".git" {
				lines = append(lines, line+[]string{"", " (ignored)"}[i])
			}
		}
	}
	if len(lines) == 0 {
		return "The folder is empty.", nil
	}
	text, left := firstLines(lines, maxListed)
	if left > 0 {
		text += fmt.Sprintf("[%d more; use find with %s/PREFIX*]", left, s.spell(dir))
	}
	return text, nil
}

func foldersFirst(a, b fs.DirEntry) int {
	return cmp.Or(cmp.Compare(slash(b), slash(a)), cmp.Compare(a.Name(), b.Name()))
}
