package undo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"homecode/tools/walk"
)

// scan builds a snapshot in two passes, so that limits are checked before
// anything is copied: a survey of names and stamps, then fill.
type scan struct {
	log     *Log
	cache   snapshot
	maxFile int64
	started time.Time

	mutex          sync.Mutex
	found          snapshot
	entries, bytes int64
}

func (l *Log) newScan(cache snapshot, maxFile int64) *scan {
	return &scan{log: l, cache: cache, maxFile: maxFile, started: time.Now(), found: snapshot{}}
}

// look returns the entry at a path relative to the open folder at, with its
// hash if that is known from cached.
func (s *scan) look(at int, path string, cached entry) entry {
	var stat unix.Stat_t
	if err := unix.Fstatat(at, path, &stat, unix.AT_SYMLINK_NOFOLLOW); errors.Is(err, unix.ENOENT) {
		return entry{Name: cached.Name}
	} else if err != nil {
		return entry{Name: cached.Name, Kind: hidden}
	}
	e := newEntry(cached.Name, &stat, s.maxFile)
	if e.saved() {
		e.Racy = !clearlyBefore(e.Stamp.Changed, s.started)
		if !cached.Racy && e.sameStamp(cached) {
			e.Hash = cached.Hash
		}
	}
	return e
}

// survey adds the folder sub and what is below it.
func (s *scan) survey(ctx context.Context, sub string, all bool) error {
	return walk.Tree{Root: s.log.project, Skip: s.log.skip, All: all}.Folders(ctx, sub, func(listing walk.Folder) error {
		if listing.Rel == ".git" {
			return fs.SkipDir
		} else if listing.Err != nil {
			return nil //nolint:nilerr // a folder without a listing is unknown
		}
		if err := s.count(len(listing.Entries), 0); err != nil {
			return err
		}
		entries := make([]entry, 0, len(listing.Entries)+len(listing.Ignored))
		at, cached := int(listing.File.Fd()), s.cache[listing.Rel]
		var bytes int64
		for _, item := range listing.Entries {
			e := s.look(at, item.Name(), find(cached, item.Name()))
			if e.saved() {
				bytes += e.Size
			}
			entries = append(entries, e)
		}
		for _, item := range listing.Ignored {
			entries = append(entries, entry{Name: item.Name(), Kind: hidden})
		}
		slices.SortFunc(entries, byName)
		s.mutex.Lock()
		s.found[listing.Rel] = entries
		s.mutex.Unlock()
		return s.count(0, bytes)
	})
}

func (s *scan) count(entries int, bytes int64) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.entries += int64(entries)
	s.bytes += bytes
	if limit := s.log.limits; s.entries > limit.entries || s.bytes > limit.bytes {
		return fmt.Errorf("%w: more than %d files or %d MiB", ErrTooLarge, limit.entries, limit.bytes>>20)
	}
	return nil
}

// add adds one path and the folders above it, following no symlink on the way.
func (s *scan) add(path string) (e entry) {
	dir := ""
	for name := range strings.SplitSeq(path, "/") {
		next, entries := walk.Join(dir, name), s.found[dir]
		at, present := slices.BinarySearchFunc(entries, entry{Name: name}, byName)
		if !present {
			e = s.look(unix.AT_FDCWD, filepath.Join(s.log.project, next), find(s.cache[dir], name))
			entries = slices.Insert(entries, at, e)
			s.found[dir] = entries
		}
		if e, dir = entries[at], next; e.Kind != folder {
			break
		}
	}
	if dir != path {
		return entry{}
	}
	return e
}

// fill copies the content that the cache did not know into the store.
func (s *scan) fill(ctx context.Context) (snapshot, error) {
	type job struct {
		dir   string
		entry *entry
	}
	var jobs []job
	var bytes int64
	for dir, entries := range s.found {
		for i := range entries {
			if e := &entries[i]; e.saved() && e.Hash == "" {
				jobs = append(jobs, job{dir, e})
				bytes += e.Size
			}
		}
	}
	if err := s.log.needRoom(bytes); err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(len(jobs), runtime.GOMAXPROCS(0), 8) {
		group.Go(func() error {
			buffer := make([]byte, 64<<10)
			for i := taken.Add(1) - 1; i < int64(len(jobs)); i = taken.Add(1) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := s.save(filepath.Join(s.log.project, jobs[i].dir, jobs[i].entry.Name), jobs[i].entry, buffer); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return s.found, group.Wait()
}

// save copies one entry's content. What has gone or may not be read becomes hidden.
func (s *scan) save(path string, e *entry, buffer []byte) (err error) {
	var content io.ReadSeeker
	if e.Kind == symlink {
		var target string
		target, err = os.Readlink(path)
		content = strings.NewReader(target)
	} else {
		var fd int
		if fd, err = unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0); err == nil {
			file := os.NewFile(uintptr(fd), path)
			defer file.Close()
			content = io.NewSectionReader(file, 0, s.maxFile)
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		*e = entry{Name: e.Name, Kind: hidden}
		return nil
	} else if err == nil {
		e.Hash, err = s.log.objects.put(content, buffer)
	}
	if err != nil {
		return fmt.Errorf("copy %s: %w", path, err)
	}
	return nil
}

// needRoom fails unless the store's disk can take that much and still have its reserve.
func (l *Log) needRoom(bytes int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(l.dir, &disk); err != nil {
		return fmt.Errorf("measure %s: %w", l.dir, err)
	}
	if need := uint64(bytes + l.limits.reserve); disk.Blocks > 0 && disk.Bavail*uint64(disk.Bsize) < need {
		return fmt.Errorf("the undo log needs %d MiB free in %s: %w", need>>20+1, l.dir, unix.ENOSPC)
	}
	return nil
}

func (l *Log) surveyProject(ctx context.Context, cache snapshot) (*scan, error) {
	if l.tooLarge.Load() {
		return nil, fmt.Errorf("%s is %w", l.project, ErrTooLarge)
	}
	s := l.newScan(cache, l.limits.file)
	err := s.survey(ctx, "", false)
	if errors.Is(err, ErrTooLarge) {
		l.tooLarge.Store(true)
		err = fmt.Errorf("%s is %w", l.project, err)
	}
	return s, err
}

// snapshotProject saves all that is not ignored, and leaves the result in the index file.
func (l *Log) snapshotProject(ctx context.Context) (snapshot, error) {
	// Another process may have replaced the index, and swept what the old one named.
	path := l.path("index")
	if info, err := os.Stat(path); err != nil {
		l.index = nil
	} else if !os.SameFile(info, l.indexFile) || !info.ModTime().Equal(l.indexFile.ModTime()) {
		if l.index, l.indexFile = nil, info; readGob(path, &l.index) != nil {
			l.index = nil
		}
	}
	s, err := l.surveyProject(ctx, l.index)
	if err != nil {
		return nil, err
	}
	found, err := s.fill(ctx)
	if err != nil || l.index != nil && maps.EqualFunc(found, l.index, slices.Equal) {
		return found, err
	}
	if err := writeGob(path, found); err != nil {
		return nil, err
	}
	l.index = found
	l.indexFile, err = os.Stat(path)
	return found, err
}

// snapshotPaths saves the paths and all that is below them, ignored or not.
// With whole, it fails unless it can copy every file.
func (l *Log) snapshotPaths(ctx context.Context, paths []string, cache snapshot, whole bool) (snapshot, error) {
	s := l.newScan(cache, l.limits.namedFile)
	for _, path := range paths {
		if path == "" || s.add(path).Kind == folder {
			if err := s.survey(ctx, path, true); err != nil {
				return nil, fmt.Errorf("%s is %w", filepath.Join(l.project, path), err)
			}
		}
	}
	for dir, entries := range s.found {
		if i := slices.IndexFunc(entries, func(e entry) bool { return e.Kind == huge }); whole && i >= 0 {
			return nil, fmt.Errorf("%s is %w: more than %d MiB", filepath.Join(l.project, dir, entries[i].Name), ErrTooLarge, s.maxFile>>20)
		}
	}
	return s.fill(ctx)
}

// snapshotEach saves the paths alone, without what is below them.
func (l *Log) snapshotEach(ctx context.Context, paths []string, cache snapshot) (snapshot, error) {
	s := l.newScan(cache, l.limits.namedFile)
	for _, path := range paths {
		s.add(path)
	}
	return s.fill(ctx)
}
