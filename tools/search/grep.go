package search

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
)

const (
	maxHits = 50
	// maxFiles is the number of matching files at which a search stops.
	maxFiles     = 100
	maxNamed     = 15
	maxElsewhere = 5
	// maxDefining is the most matching files that are parsed for definitions.
	maxDefining = 8
)

func (s searcher) planGrep(_ context.Context, args tools.Args) (tools.Action, error) {
	q, err := newQuery(args.Text("pattern"))
	if err != nil {
		return tools.Action{}, err
	}
	path := args.Text("path")
	sc := scope{dir: s.ws.Abs(path), implied: path == ""}
	if _, missing := os.Lstat(sc.dir); missing != nil && isGlob(path) {
		if sc, err = s.globScope(path); err != nil {
			return tools.Action{}, err
		}
	}
	return s.reading(sc.dir, func(ctx context.Context) (string, error) { return s.grep(ctx, q, sc) }), nil
}

func (s searcher) grep(ctx context.Context, q *query, sc scope) (string, error) {
	info, err := s.stat(ctx, sc.dir)
	if err != nil {
		return "", err
	} else if !info.IsDir() && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is a pipe, socket or device, and cannot be searched", s.spell(sc.dir))
	}
	paths := []string{sc.dir}
	if info.IsDir() {
		paths, err = s.files(ctx, sc, false)
		if len(paths) == 0 && err == nil && !sc.implied && sc.dir != s.ws.Project {
			paths, err = s.files(ctx, sc, true)
		}
	}
	notice, err := cutShort(err)
	if err != nil {
		return "", err
	}
	result := q.search(ctx, paths)
	if !info.IsDir() && result.failure != nil {
		return "", fmt.Errorf("cannot search %s: %w", s.spell(sc.dir), result.failure)
	}
	if late, _ := cutShort(ctx.Err()); late != "" {
		notice = late
	}
	if wider, ok := s.widened(sc); ok && len(result.files) == 0 && notice == "" {
		return s.grep(ctx, q, wider)
	}
	if !info.IsDir() && len(result.files) == 0 && len(result.unfinished) == 0 && tools.Within(s.ws.Project, sc.dir) {
		if found := s.elsewhere(ctx, q); found != "" {
			return "[not in " + s.spell(sc.dir) + "; some matches in other files]\n" + found, nil
		}
	}
	if len(paths) == 0 && sc.glob != "" {
		return "No file matches that path.\n" + notice, nil
	}
	if len(result.files) == 0 && slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, "/"+q.pattern) }) {
		notice += "A file has that name; read it with read_file.\n"
	}
	return s.render(q, result) + notice + s.defined(ctx, result.files), nil
}

// elsewhere shows a few of the project's matches, for a model that searched the wrong file.
func (s searcher) elsewhere(ctx context.Context, q *query) string {
	brief, cancel := context.WithTimeout(ctx, instant)
	defer cancel()
	paths, _ := s.files(brief, scope{dir: s.ws.Project}, false) // a hint need not be complete
	found := q.search(brief, paths)
	if len(found.files) == 0 {
		return ""
	}
	files := found.files[:min(len(found.files), maxElsewhere)]
	for i := range files {
		files[i].hits = files[i].hits[:min(len(files[i].hits), maxElsewhere)]
	}
	return q.readings[found.reading].notice + s.renderHits(files) + s.defined(ctx, files)
}

// defined saves the read that would follow a search for a definition.
func (s searcher) defined(ctx context.Context, files []fileHits) string {
	if s.definitions == nil || len(files) > maxDefining {
		return ""
	}
	lines := map[string][]int{}
	for _, file := range files {
		for _, h := range file.hits {
			lines[file.path] = append(lines[file.path], h.line)
		}
	}
	return s.definitions(ctx, lines)
}

// files returns the absolute paths of a scope's regular files, sorted. With all, it takes ignored ones too.
func (s searcher) files(ctx context.Context, sc scope, all bool) (paths []string, err error) {
	tree, sub := s.tree(sc.dir)
	tree.All = all
	var mutex sync.Mutex
	err = tree.Files(ctx, sub, func(rel string, entry fs.DirEntry) error {
		if !entry.Type().IsRegular() || !sc.matches(below(sub, rel)) {
			return nil
		}
		path := strings.TrimSuffix(tree.Root, "/") + "/" + rel
		mutex.Lock()
		defer mutex.Unlock()
		if paths = append(paths, path); len(paths) > maxPaths {
			return errTooMany
		}
		return nil
	})
	slices.Sort(paths)
	return paths, err
}

// result is what a search has found so far.
type result struct {
	// reading is the best that has matched, and files holds its matches.
	reading int
	files   []fileHits
	// unfinished holds the files that took too long.
	unfinished []fileHits
	denied     int
	failure    error
}

// search hands out the paths in order, so that its first maxFiles matches are always the same.
func (q *query) search(ctx context.Context, paths []string) result {
	r := result{reading: len(q.readings) - 1}
	var mutex sync.Mutex
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(paths), 8) {
		workers.Go(func() {
			scanner := newScanner(q)
			mutex.Lock()
			defer mutex.Unlock()
			for len(paths) > 0 && ctx.Err() == nil {
				path, worst := paths[0], r.reading
				if len(r.files) > maxFiles {
					worst-- // only a better reading is still of use
				}
				if worst < 0 {
					return
				}
				paths = paths[1:]
				mutex.Unlock()
				found, err := scanner.scan(ctx, path, worst)
				mutex.Lock()
				r.add(found, err)
			}
		})
	}
	workers.Wait()
	for _, files := range [][]fileHits{r.files, r.unfinished} {
		slices.SortFunc(files, func(a, b fileHits) int { return strings.Compare(a.path, b.path) })
	}
	r.files = r.files[:min(len(r.files), maxFiles+1)]
	return r
}

func (r *result) add(found fileHits, err error) {
	if err != nil {
		r.failure = err
		if !errors.Is(err, errBinary) && !errors.Is(err, fs.ErrNotExist) {
			r.denied++
		}
	}
	if found.stopped > 0 {
		r.unfinished = append(r.unfinished, found)
	}
	if len(found.hits) == 0 || found.reading > r.reading {
		return
	} else if found.reading < r.reading {
		r.reading, r.files = found.reading, nil
	}
	r.files = append(r.files, found)
}

func (s searcher) render(q *query, r result) string {
	text := q.readings[0].notice + "No matches, in any letter case.\n"
	if len(r.files) > 0 {
		text = q.readings[r.reading].notice + s.renderHits(r.files)
	}
	for _, file := range r.unfinished {
		text += fmt.Sprintf("[%s was searched only up to line %d; plain text is faster]\n", s.spell(file.path), file.stopped)
	}
	if r.denied > 0 {
		text += fmt.Sprintf("[%d files could not be read]\n", r.denied)
	}
	return text
}

// renderHits shares the lines fairly among the files, and names the files that get none.
func (s searcher) renderHits(files []fileHits) string {
	share := maxHits
	for ; share > 2; share-- {
		total := 0
		for _, file := range files {
			total += min(len(file.hits), share)
		}
		if total <= maxHits {
			break
		}
	}
	var out strings.Builder
	var others []string
	lines, partial := 0, false
	for _, file := range files {
		if lines >= maxHits || out.Len() >= maxResult {
			others = append(others, s.spell(file.path))
			continue
		}
		out.WriteString(s.spell(file.path) + "\n")
		for i, h := range file.hits {
			if i == share || i > 0 && out.Len() >= maxResult {
				fmt.Fprintf(&out, "[more from line %d]\n", h.line)
				partial = true
				break
			}
			fmt.Fprintf(&out, "%d:%s\n", h.line, h.text)
			lines++
		}
	}
	if len(others) > 0 {
		named, left := firstLines(others, maxNamed)
		out.WriteString("[also in]\n" + named)
		if len(files) > maxFiles {
			out.WriteString("[and many more files]\n")
		} else if left > 0 {
			fmt.Fprintf(&out, "[and %d more files]\n", left)
		}
	}
	if partial || len(others) > 0 {
		out.WriteString("[for the rest, narrow the pattern or path]\n")
	}
	return out.String()
}
