package search

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"homecode/tools"
	"homecode/tools/walk"
)

const (
	maxMapBytes  = 550
	maxMapTokens = 200
	// instant is how long the user may be kept waiting by a slow disk or a huge folder.
	instant = 100 * time.Millisecond
)

// mapFolder is a folder of the map. Its line shows the first of its entries.
type mapFolder struct {
	path    string
	entries []fs.DirEntry
	shown   []string
	// cost grows with depth and with each name shown. The cheapest folder shows the next one.
	cost float64
}

// Map sketches the working folder in at most 200 tokens: a line for each
// folder, its likeliest names first, and +N for those left out. It reads only
// the folders that it shows, and is empty for an empty project.
func Map(ctx context.Context, ws tools.Workspace) string {
	ctx, cancel := context.WithTimeout(ctx, instant)
	defer cancel()
	var latest atomic.Value
	latest.Store("")
	go func() {
		defer cancel()
		searcher{ws: ws}.sketch(ctx, func(text string) { latest.Store(text) })
	}()
	<-ctx.Done()
	return latest.Load().(string)
}

// sketch adds one name after another, and shows each map that still fits.
func (s searcher) sketch(ctx context.Context, show func(string)) {
	if s.ws.ReadNeed(s.ws.Dir) != tools.Nothing {
		return
	}
	heading := ""
	if s.ws.Dir != s.ws.Project {
		heading = "(project root: " + s.spell(s.ws.Project) + ")\n"
	}
	folders := []*mapFolder{{path: ".", entries: s.mapEntries(".")}}
	for ctx.Err() == nil {
		var next *mapFolder
		for _, folder := range folders {
			if len(folder.shown) < len(folder.entries) && (next == nil || folder.nextCost() < next.nextCost()) {
				next = folder
			}
		}
		if next == nil {
			return
		}
		entry := next.entries[len(next.shown)]
		name := entry.Name()
		next.cost = next.nextCost()
		// On macOS, opening the folders of a home folder would ask for the user's consent.
		if entry.IsDir() && !tools.Within(s.ws.Dir, s.ws.Home) {
			child := &mapFolder{path: filepath.Join(next.path, name)}
			// A folder that only holds another, as Java's do, is part of its name.
			for child.entries = s.mapEntries(child.path); len(child.entries) == 1 && child.entries[0].IsDir(); child.entries = s.mapEntries(child.path) {
				name += "/" + child.entries[0].Name()
				child.path = filepath.Join(next.path, name)
			}
			child.cost = startCost(child)
			folders = append(folders, child)
		}
		next.shown = append(next.shown, walk.Printable(name)+slash(entry))
		text := heading + renderMap(folders)
		if len(text) > maxMapBytes || estimateTokens(text) > maxMapTokens {
			return
		}
		show(text)
	}
}

// startCost favours shallow folders, well-filled ones, and the usual homes of source code.
func startCost(f *mapFolder) float64 {
	cost := 4*float64(1+strings.Count(f.path, "/")) - min(math.Log2(float64(1+len(f.entries))), 5)/2
	if isAside(f.path) {
		return cost + 8
	} else if top, _, _ := strings.Cut(f.path, "/"); top == "src" || top == "lib" || top == "packages" {
		return cost / 3
	}
	return cost
}

func (f *mapFolder) nextCost() float64 {
	cost := 1.0
	if entry := f.entries[len(f.shown)]; entry.IsDir() {
		cost = 0.3
		if f.path == "." {
			cost = 0.1
		}
	} else if isAside(entry.Name()) {
		cost = 4
	}
	if f.path == "." {
		cost /= 3
	}
	return f.cost + cost
}

// mapEntries lists a folder without its dot-files: the files that say what it is, folders, then the rest.
func (s searcher) mapEntries(path string) []fs.DirEntry {
	var groups [5][]fs.DirEntry
	for _, entry := range s.list(filepath.Join(s.ws.Dir, path)).Entries {
		group := 3
		switch name := entry.Name(); {
		case strings.HasPrefix(name, "."):
			continue
		case entry.IsDir() && isAside(name):
			group = 2
		case entry.IsDir():
			group = 1
		case path == "." && slices.Contains([]string{"README.md", "Makefile", "go.mod", "package.json", "pyproject.toml", "Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt"}, name):
			group = 0
		case isAside(name):
			group = 4
		}
		groups[group] = append(groups[group], entry)
	}
	for _, group := range groups {
		slices.SortFunc(group, foldersFirst)
	}
	return slices.Concat(groups[:]...)
}

// isAside guesses from a name that a task seldom starts there.
func isAside(name string) bool {
	return slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) }), func(word string) bool {
		switch word {
		case "test", "tests", "testdata", "spec", "fixtures", "docs", "examples", "vendor", "assets", "init",
			"license", "changelog", "lock", "sum", "png", "jpg", "svg", "ico":
			return true
		}
		return false
	})
}

// renderMap gives a line to each folder that shows names. Such a folder is not named again in its parent's line.
func renderMap(folders []*mapFolder) string {
	folders = slices.DeleteFunc(slices.Clone(folders), func(f *mapFolder) bool { return len(f.shown) == 0 })
	slices.SortFunc(folders[1:], func(a, b *mapFolder) int { return cmp.Compare(a.path+"/", b.path+"/") })
	var lines []string
	for _, folder := range folders {
		names := slices.DeleteFunc(slices.Clone(folder.shown), func(name string) bool {
			path := filepath.Join(folder.path, name)
			return slices.ContainsFunc(folders, func(f *mapFolder) bool { return f.path == path })
		})
		if left := len(folder.entries) - len(folder.shown); left > 0 {
			names = append(names, fmt.Sprintf("+%d", left))
		}
		if len(names) > 0 {
			if folder.path != "." { // small models take a "./" for a file's path
				names = slices.Insert(names, 0, walk.Printable(folder.path)+"/:")
			}
			lines = append(lines, strings.Join(names, " "))
		}
	}
	return strings.Join(lines, "\n")
}

// estimateTokens errs high for file names: a token for each three letters of a
// word, for each capital, and for each byte of anything else but spaces.
func estimateTokens(text string) (tokens int) {
	letters := 0
	for _, b := range []byte(text) {
		if 'a' <= b && b <= 'z' {
			if letters++; letters%3 == 1 {
				tokens++
			}
		} else if letters = 0; b != ' ' {
			tokens++
		}
	}
	return tokens
}
