package search

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"homecode/tools"
)

const maxCompletions = 50

// Paths completes a path that the user has begun: first the names in its
// folder that start so, then, for a bare name, the project's paths whose name
// holds it. Folders end in a slash. Letter case does not count.
func Paths(ctx context.Context, ws tools.Workspace, prefix string) []string {
	s := searcher{ws: ws}
	typed, name := filepath.Split(prefix)
	dir := ws.Abs(typed)
	if ws.ReadNeed(dir) == tools.Never {
		return nil
	}
	folder := s.list(dir)
	entries := folder.Entries
	if name != "" || len(entries) == 0 {
		entries = append(entries, folder.Ignored...)
	}
	var paths []string
	for _, entry := range entries {
		if hasPrefixFold(entry.Name(), name) && (name != "" || entry.Name()[0] != '.') {
			paths = append(paths, typed+entry.Name()+slash(entry))
		}
	}
	slices.Sort(paths)
	if typed == "" && name != "" && !isGlob(name) && len(paths) < maxCompletions && !tools.Within(ws.Project, ws.Home) {
		ctx, cancel := context.WithTimeout(ctx, instant)
		defer cancel()
		// What was found when time ran out will do.
		found, _, _ := s.matchingPaths(ctx, scope{dir: ws.Project, glob: "**/*" + strings.ToLower(name) + "*"})
		for _, path := range s.ranked(ws.Project, found, name, maxCompletions) {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths[:min(len(paths), maxCompletions)]
}
