// Package walk lists a project's files as git would, in parallel, whether or
// not the project is a repository.
package walk

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"homecode/tools"
)

// Tree is a folder to walk. Paths within it are relative to Root, and "" is Root itself.
type Tree struct {
	Root string
	// Skip lists absolute paths that a walk passes over as if they were absent.
	Skip []string
	// Excludes holds patterns for every repository, which its own overrule. See GlobalExcludes.
	Excludes string
	// All turns off every reason to ignore a path but Skip.
	All bool
}

// Project returns a workspace's project as the model may see it.
func Project(ws tools.Workspace) Tree {
	return Tree{Root: ws.Project, Skip: ws.Secret, Excludes: ws.Excludes}
}

// Folder is one folder's listing, in no particular order.
type Folder struct {
	Rel string
	// File is the open folder. It is closed when the visit returns.
	File *os.File
	// Entries holds the files, symlinks and folders that are not ignored.
	Entries []fs.DirEntry
	// Ignored holds the rest, with pipes, sockets and devices.
	Ignored []fs.DirEntry
	// Err says why the folder could not be listed; only Rel is set with it.
	Err error
}

// Files calls visit for every file and symlink below the folder sub that is not
// ignored, though sub itself may be. It follows no link and passes over folders
// that it cannot read. The calls are concurrent; fs.SkipAll from one ends the
// walk without an error.
func (t Tree) Files(ctx context.Context, sub string, visit func(rel string, entry fs.DirEntry) error) error {
	sub = clean(sub)
	return t.Folders(ctx, sub, func(folder Folder) error {
		if folder.Rel == sub && folder.Err != nil {
			return folder.Err
		}
		for _, entry := range folder.Entries {
			if entry.IsDir() {
				continue
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := visit(Join(folder.Rel, entry.Name()), entry); err != nil {
				return err
			}
		}
		return nil
	})
}

// Folders calls visit concurrently for sub and every folder below it that is
// not ignored, parents first. fs.SkipDir leaves out what is below a folder,
// and fs.SkipAll ends the walk.
func (t Tree) Folders(ctx context.Context, sub string, visit func(Folder) error) error {
	group, ctx := errgroup.WithContext(ctx)
	sub = clean(sub)
	type job struct {
		rel   string
		above *rules
	}
	// A worker that finds more folders than it can take at once shares them.
	var work func(jobs []job) error
	work = func(jobs []job) error {
		for len(jobs) > 0 {
			if err := ctx.Err(); err != nil {
				return err
			}
			if half := len(jobs) / 2; half > 0 {
				if shared := jobs[:half:half]; group.TryGo(func() error { return work(shared) }) {
					jobs = jobs[half:]
				}
			}
			next := jobs[len(jobs)-1]
			jobs = jobs[:len(jobs)-1]
			folder, within := t.open(next.rel, next.above)
			err := visit(folder)
			folder.File.Close()
			if errors.Is(err, fs.SkipDir) {
				continue
			} else if err != nil {
				return err
			}
			for _, entry := range folder.Entries {
				if entry.IsDir() {
					jobs = append(jobs, job{Join(next.rel, entry.Name()), within})
				}
			}
		}
		return nil
	}
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxWorkers))
	above, _ := t.descend(sub)
	group.Go(func() error { return work([]job{{sub, above}}) })
	if err := group.Wait(); !errors.Is(err, fs.SkipAll) {
		return err
	}
	return nil
}

// maxWorkers is where more threads only contend for the file system's locks.
const maxWorkers = 8

// List returns one folder's listing, without File.
func (t Tree) List(rel string) Folder {
	rel = clean(rel)
	above, _ := t.descend(rel)
	folder, _ := t.open(rel, above)
	folder.File.Close()
	folder.File = nil
	return folder
}

// open lists a folder, and returns the rules that hold in it.
func (t Tree) open(rel string, above *rules) (Folder, *rules) {
	dir := filepath.Join(t.Root, rel)
	// os.Open would spend four more system calls on trying to poll the folder.
	fd, err := syscall.Open(dir, syscall.O_RDONLY|syscall.O_DIRECTORY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return Folder{Rel: rel, Err: &fs.PathError{Op: "open", Path: dir, Err: err}}, nil
	}
	file := os.NewFile(uintptr(fd), dir)
	entries, err := file.ReadDir(-1)
	if err != nil {
		file.Close()
		return Folder{Rel: rel, Err: err}, nil
	}
	within := above
	if !t.All && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == ".gitignore" || entry.Name() == ".git" }) {
		within = above.enter(t, rel)
	}
	for _, skipped := range t.Skip {
		if parent, name := filepath.Split(skipped); strings.TrimSuffix(parent, "/") == strings.TrimSuffix(dir, "/") {
			entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == name })
		}
	}
	folder := Folder{Rel: rel, File: file, Entries: entries[:0]}
	for _, entry := range entries {
		special := entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		if special || !t.All && within.ignore(t.Root, rel, entry.Name(), entry.IsDir()) {
			folder.Ignored = append(folder.Ignored, entry)
		} else {
			folder.Entries = append(folder.Entries, entry)
		}
	}
	return folder, within
}

// Ignores reports whether the ignore rules leave out rel, which need not exist.
func (t Tree) Ignores(rel string) bool {
	_, ignored := t.descend(clean(rel))
	return ignored
}

// descend returns the rules of the folder that holds rel, and whether rel or a
// folder on the way to it is ignored.
func (t Tree) descend(rel string) (above *rules, ignored bool) {
	if rel == "" || t.All {
		return nil, false
	}
	dir := ""
	for name := range strings.SplitSeq(rel, "/") {
		above = above.enter(t, dir)
		next := Join(dir, name)
		isDir := next != rel
		if !isDir {
			info, err := os.Lstat(filepath.Join(t.Root, rel))
			isDir = err == nil && info.IsDir()
		}
		ignored = ignored || above.ignore(t.Root, dir, name, isDir)
		dir = next
	}
	return above, ignored
}

// Join returns the path of a name in the folder dir of a Tree.
func Join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

func clean(rel string) string {
	if rel = filepath.Clean(rel); rel != "." {
		return rel
	}
	return ""
}

// Printable returns a path as it is, or quoted if it would not show as one line of text.
func Printable(path string) string {
	if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
		return strconv.Quote(path)
	}
	return path
}
