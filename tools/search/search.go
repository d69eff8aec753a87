// Package search finds files and text in a project, for the model and for the user.
package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"homecode/tools"
	"homecode/tools/walk"
)

const (
	maxPattern = 2000
	maxBraces  = 8
	// maxPaths bounds the memory of one search, and searchTime its time.
	maxPaths   = 300_000
	searchTime = 10 * time.Second
	// maxResult is far below tools.MaxOutput, since the model has to read all of it.
	maxResult = 4 << 10
)

// Definitions returns the text of the symbols that some lines declare, or "". It is given line numbers by absolute path.
type Definitions func(ctx context.Context, lines map[string][]int) string

// Tools returns grep, find and list_dir. A grep with few hits adds their definitions, unless that is nil.
func Tools(ws tools.Workspace, definitions Definitions) []tools.Tool {
	s := searcher{ws, definitions}
	return []tools.Tool{{
		Name: "grep", Summary: "Search file contents by regexp.", Reads: true, Plan: s.planGrep,
		Help: "Gives each file, then LINE:TEXT. Skips binary files, and ignored ones unless path names them.",
		Params: []tools.Param{
			{Name: "pattern", Help: "a regexp that matches within one line; start it with (?i) to ignore case"},
			{Name: "path", Optional: true, Help: "a file, a folder or a glob such as *.go"},
		},
	}, {
		Name: "find", Summary: "Find files by name or glob.", Reads: true, Plan: s.planFind,
		Help:   "Letter case does not count.",
		Params: []tools.Param{{Name: "pattern", Help: "part of a name, or a glob such as *.go or src/**/*.{ts,tsx}"}},
	}, {
		Name: "list_dir", Summary: "List a folder.", Reads: true, Plan: s.planList,
		Params: []tools.Param{{Name: "path", Help: "the folder; . is the working folder"}},
	}}
}

type searcher struct {
	ws          tools.Workspace
	definitions Definitions
}

// reading returns the action that reads at an absolute path.
func (s searcher) reading(abs string, read func(ctx context.Context) (string, error)) tools.Action {
	action := tools.Action{Need: s.ws.ReadNeed(abs), Target: s.ws.FromRoot(abs)}
	if action.Need == tools.Never {
		action.Warning = s.spell(abs) + " may not be read; stay in the project"
	}
	action.Run = func(ctx context.Context) (tools.Outcome, error) {
		limited, cancel := context.WithTimeout(ctx, searchTime)
		defer cancel()
		text, err := read(limited)
		if ctx.Err() != nil {
			return tools.Outcome{}, ctx.Err()
		}
		return tools.Outcome{Output: strings.TrimSuffix(text, "\n")}, err
	}
	return action
}

// tree returns the tree that holds a folder, and the folder's path in it.
func (s searcher) tree(dir string) (tree walk.Tree, sub string) {
	tree = walk.Project(s.ws)
	if !tools.Within(s.ws.Project, dir) || tools.WithinAny(s.ws.Secret, dir) {
		tree.Root = dir
	}
	return tree, below(tree.Root, dir)
}

// below returns the rest of a path that lies within dir.
func below(dir, path string) string { return strings.TrimPrefix(path[len(dir):], "/") }

func (s searcher) list(dir string) walk.Folder {
	tree, sub := s.tree(dir)
	return tree.List(sub)
}

func (s searcher) spell(abs string) string { return walk.Printable(s.ws.Rel(abs)) }

// stat is os.Stat with an error for the model.
func (s searcher) stat(ctx context.Context, abs string) (fs.FileInfo, error) {
	info, err := os.Stat(abs)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		if nearest := walk.Nearest(ctx, s.ws, abs); nearest != "" {
			return nil, fmt.Errorf("%s does not exist; did you mean %s?", s.spell(abs), walk.Printable(nearest))
		}
		return nil, fmt.Errorf("%s does not exist; use find to look for it", s.spell(abs))
	}
	return info, err
}

// scope is a folder to search, and which paths in it count.
type scope struct {
	dir string
	// glob is in lower case, and empty for all paths.
	glob string
	// implied means that no folder was named, so that the project is searched
	// if the working folder has nothing.
	implied bool
}

func isGlob(pattern string) bool { return strings.ContainsAny(pattern, "*?[{") }

// globScope splits a glob into the folder where it starts and the rest. One
// that starts in no folder that exists may match at any depth.
func (s searcher) globScope(glob string) (scope, error) {
	if len(glob) > maxPattern || strings.Count(glob, "{") > maxBraces {
		return scope{}, fmt.Errorf("the pattern is too long; use at most %d bytes and %d {} groups", maxPattern, maxBraces)
	} else if !doublestar.ValidatePattern(glob) {
		return scope{}, fmt.Errorf("%q is no valid glob; close each [ and {, as in src/**/*.{ts,tsx}", glob)
	}
	if base, rest := doublestar.SplitPattern(glob); base != "." || strings.HasPrefix(glob, "./") {
		dir := s.ws.Abs(base)
		// Whether a folder outside the project exists is not told before approval.
		if info, err := os.Stat(dir); err == nil && info.IsDir() || s.ws.ReadNeed(dir) != tools.Nothing || filepath.IsAbs(base) {
			return scope{dir: dir, glob: strings.ToLower(rest)}, nil
		}
	}
	return scope{dir: s.ws.Dir, glob: "**/" + strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "**/")), implied: true}, nil
}

// matches reports whether a path below the scope's folder counts.
func (sc scope) matches(path string) bool {
	glob := sc.glob
	if name, anyDepth := strings.CutPrefix(glob, "**/"); anyDepth && !strings.Contains(name, "/") {
		glob, path = name, filepath.Base(path)
	}
	return glob == "" || doublestar.MatchUnvalidated(glob, strings.ToLower(path))
}

// widened returns the scope to try when one has nothing, if there is another.
func (s searcher) widened(sc scope) (scope, bool) {
	wider := sc.implied && sc.dir != s.ws.Project
	return scope{dir: s.ws.Project, glob: sc.glob}, wider
}

var errTooMany = errors.New("too many paths")

// cutShort returns a notice if a walk ran into a limit, and else the walk's error.
func cutShort(err error) (notice string, _ error) {
	if errors.Is(err, errTooMany) || errors.Is(err, context.DeadlineExceeded) {
		return "[too much to search, so this is incomplete; name a smaller folder]\n", nil
	}
	return "", err
}

// firstLines returns as many lines as a result has room for, and the number left over.
func firstLines(lines []string, limit int) (text string, left int) {
	var out strings.Builder
	for i, line := range lines {
		if i == limit || i > 0 && out.Len()+len(line) > maxResult {
			return out.String(), len(lines) - i
		}
		out.WriteString(line + "\n")
	}
	return out.String(), 0
}
