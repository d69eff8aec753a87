package walk

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agnivade/levenshtein"

	"homecode/tools"
)

const (
	nearestTime = 250 * time.Millisecond
	maxPath     = 1024
)

// Nearest returns the file or folder of the project that a missing path
// probably means, spelled by ws.Rel, or "" if none is close. In a huge tree it
// gives the best that it finds in a quarter of a second.
func Nearest(ctx context.Context, ws tools.Workspace, missingPath string) string {
	if len(missingPath) > maxPath {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, nearestTime)
	defer cancel()
	missing := ws.Abs(missingPath)
	wanted, wantedName := strings.ToLower(missing), strings.ToLower(filepath.Base(missing))
	var (
		mutex    sync.Mutex
		best     string
		bestRank []int
	)
	consider := func(folder Folder) error {
		for _, entry := range folder.Entries {
			distance, near := nameDistance(wantedName, strings.ToLower(entry.Name()))
			if !near {
				continue
			}
			path := filepath.Join(ws.Project, folder.Rel, entry.Name())
			if path == missing || ws.ReadNeed(path) != tools.Nothing {
				continue
			}
			lower := strings.ToLower(path)
			rank := []int{distance, -sharedTail(wanted, lower), levenshtein.ComputeDistance(wanted, lower)}
			mutex.Lock()
			if order := slices.Compare(rank, bestRank); best == "" || order < 0 || order == 0 && path < best {
				best, bestRank = path, rank
			}
			mutex.Unlock()
		}
		return nil
	}
	tree := Project(ws)
	// The named folder comes first, since it may be ignored or time may run out.
	if parent := filepath.Dir(missing); tools.Within(ws.Project, parent) && ws.ReadNeed(parent) == tools.Nothing {
		_ = consider(tree.List("./" + parent[len(ws.Project):]))
	}
	_ = tree.Folders(ctx, "", consider) // running out of time leaves the best so far
	if best == "" {
		return ""
	}
	return ws.Rel(best)
}

// nameDistance counts the slips between two names. Another extension is one slip.
func nameDistance(wanted, name string) (distance int, near bool) {
	if wanted == name {
		return 0, true
	}
	stem := strings.TrimSuffix(wanted, filepath.Ext(wanted))
	if stem != "" && stem == strings.TrimSuffix(name, filepath.Ext(name)) {
		return 1, true
	}
	limit := min(len(stem)/2, 2+len(stem)/12)
	if max(len(name)-len(wanted), len(wanted)-len(name)) > limit {
		return 0, false
	}
	distance = levenshtein.ComputeDistance(wanted, name)
	return distance, distance <= limit
}

// sharedTail counts the folders just above the name that two paths have in common.
func sharedTail(a, b string) int {
	count := 0
	for a, b = filepath.Dir(a), filepath.Dir(b); a != "/" && filepath.Base(a) == filepath.Base(b); a, b = filepath.Dir(a), filepath.Dir(b) {
		count++
	}
	return count
}
