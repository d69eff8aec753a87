package undo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"homecode/tools"
	"homecode/tools/walk"
)

// heartbeat is how often a running change notes that its process lives.
const heartbeat = time.Second

// pending is a change under way. It is on disk while the change runs, in a
// file that its process holds locked, so that another can log it after a kill.
type pending struct {
	Turn  turn
	Since Mark
	Start time.Time
	Paths []string
	Named snapshot
	// Anywhere means that project is set, and linked beside the file.
	Anywhere bool
	project  snapshot
	file     string
}

// Record implements tools.Journal. Paths outside the project or in its .git
// are not covered. Without anywhere, named paths past the limits give ErrTooLarge.
func (l *Log) Record(ctx context.Context, paths []string, anywhere bool, change func()) (changed []string, err error) {
	l.turnMutex.Lock()
	p := &pending{Turn: l.turn, Paths: l.covered(paths), Anywhere: anywhere, file: l.path("pending/" + rand.Text())}
	l.turnMutex.Unlock()
	if len(p.Paths) == 0 && !anywhere {
		change()
		return nil, nil
	}
	alive := flock.New(p.file)
	defer alive.Close()
	err = l.locked(ctx, func(h *history) error {
		if err := l.prepare(ctx, h, p); err != nil {
			return errors.Join(err, p.remove())
		}
		return alive.Lock()
	})
	if err != nil {
		return nil, fmt.Errorf("save the files for undo: %w", err)
	}
	p.run(change)
	// An interrupted change has to be logged like any other.
	ctx = context.WithoutCancel(ctx)
	err = l.locked(ctx, func(h *history) error {
		if changed, err = l.finish(ctx, h, p, time.Time{}); err != nil {
			return err
		}
		return l.tidy(h)
	})
	if err != nil {
		return changed, fmt.Errorf("log the change for undo: %w", err)
	}
	return changed, nil
}

// covered returns the paths that the log may read and write, from the project's root.
func (l *Log) covered(paths []string) []string {
	var covered []string
	for _, path := range paths {
		if rel, inside := l.relative(path); inside && !tools.WithinAny(l.skip, filepath.Join(l.project, rel)) && !tools.Within("/.git", "/"+rel) {
			covered = append(covered, rel)
		}
	}
	return covered
}

func (l *Log) relative(path string) (rel string, inside bool) {
	path = filepath.Join(tools.Real(filepath.Dir(filepath.Clean(path))), filepath.Base(path))
	return strings.TrimPrefix(strings.TrimPrefix(path, l.project), "/"), tools.Within(l.project, path)
}

// prepare saves the state before a change.
func (l *Log) prepare(ctx context.Context, h *history, p *pending) (err error) {
	p.Since, p.Start = h.Last, time.Now()
	p.Named, err = l.snapshotPaths(ctx, p.Paths, nil, !p.Anywhere)
	if errors.Is(err, ErrTooLarge) && p.Anywhere {
		p.Paths = nil
	} else if err != nil {
		return err
	}
	if p.Anywhere {
		if p.project, err = l.snapshotProject(ctx); errors.Is(err, ErrTooLarge) {
			p.Anywhere = false
		} else if err != nil {
			return err
		}
	}
	if err := writeGob(p.file, p); err != nil || !p.Anywhere {
		return err
	}
	return os.Link(l.path("index"), p.indexLink())
}

func (p *pending) indexLink() string { return p.file + ".index" }

func (p *pending) remove() error {
	return errors.Join(os.RemoveAll(p.file), os.RemoveAll(p.indexLink()))
}

// run runs the change while keeping the pending file's time current.
func (p *pending) run(change func()) {
	done := make(chan struct{})
	defer close(done)
	go func() {
		for ticks := time.Tick(heartbeat); ; {
			select {
			case now := <-ticks:
				_ = os.Chtimes(p.file, now, now) // a missed beat only makes undo more careful
			case <-done:
				return
			}
		}
	}()
	change()
}

// finish logs what has changed since prepare, and returns the files among that.
func (l *Log) finish(ctx context.Context, h *history, p *pending, killed time.Time) (changed []string, err error) {
	byPath := map[string]change{}
	collect := func(before, after snapshot, err error) error {
		// Of what has outgrown the limits, the paths that were there before can still be compared.
		if err != nil && !errors.Is(err, ErrTooLarge) {
			return err
		}
		return l.compare(ctx, before, after, byPath)
	}
	if p.Anywhere {
		after, err := l.snapshotProject(ctx)
		if err := collect(p.project, after, err); err != nil {
			return nil, err
		}
	}
	after, err := l.snapshotPaths(ctx, p.Paths, p.Named, false)
	if err := collect(p.Named, after, err); err != nil {
		return nil, err
	}
	if err := l.withoutOthers(h, p.Since, byPath); err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	}
	changes := slices.SortedFunc(maps.Values(byPath), func(a, b change) int { return cmp.Compare(a.Path, b.Path) })
	l.protect(changes, p.Start, killed)
	for _, c := range changes {
		if c.Before.saved() || c.After.saved() || c.Before.Kind == huge || c.After.Kind == huge {
			changed = append(changed, filepath.Join(l.project, c.Path))
		}
	}
	if len(changes) > 0 {
		if err := l.commit(h, p.Turn, changes); err != nil {
			return changed, err
		}
	}
	return changed, p.remove()
}

// commit adds a step to a turn, which becomes the latest.
func (l *Log) commit(h *history, t turn, changes []change) error {
	stored, err := l.objects.putStep(h, changes)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(h.Done, func(done turn) bool { return done.ID == t.ID }); i >= 0 {
		t = h.Done[i]
		h.Done = slices.Delete(h.Done, i, i+1)
	}
	t.Time, t.Steps = time.Now(), append(t.Steps, stored)
	h.Done, h.Undone = append(h.Done, t), nil
	l.dropOldTurns(h)
	return l.save(h)
}

// pendingFiles returns the changes under way, without their contents.
func (l *Log) pendingFiles() ([]*pending, error) {
	items, err := os.ReadDir(l.path("pending"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []*pending
	for _, item := range items {
		if !strings.Contains(item.Name(), ".") {
			all = append(all, &pending{file: l.path("pending/" + item.Name())})
		}
	}
	return all, nil
}

func (p *pending) read() error {
	if err := readGob(p.file, p); err != nil || !p.Anywhere {
		return err
	}
	return readGob(p.indexLink(), &p.project)
}

// finishAbandoned logs the changes whose process has died.
func (l *Log) finishAbandoned(ctx context.Context, h *history) error {
	all, err := l.pendingFiles()
	if err != nil {
		return err
	}
	for _, p := range all {
		alive := flock.New(p.file)
		abandoned, err := alive.TryLock()
		if err = errors.Join(err, alive.Close()); err != nil {
			return err
		} else if !abandoned {
			continue
		}
		if lastBeat, statErr := os.Stat(p.file); statErr != nil || p.read() != nil {
			err = p.remove() // it died while preparing, before the change ran
		} else {
			l.removeUnsaved(p)
			_, err = l.finish(ctx, h, p, lastBeat.ModTime().Add(3*heartbeat))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeUnsaved removes the files that a killed change was about to rename over
// its paths. renameio calls them ".NAME", with a long random number after it.
func (l *Log) removeUnsaved(p *pending) {
	for _, path := range p.Paths {
		dir, name := filepath.Split(filepath.Join(l.project, path))
		items, _ := os.ReadDir(dir)
		for _, item := range items {
			number, beside := strings.CutPrefix(item.Name(), "."+name)
			if !beside || len(number) < 10 || strings.Trim(number, "0123456789") != "" {
				continue
			}
			if born, err := birthTime(dir + item.Name()); err == nil && !clearlyBefore(born, p.Start) {
				_ = os.Remove(dir + item.Name()) // one that stays is only clutter
			}
		}
	}
}

// Uncovered implements tools.Journal. A folder is uncovered if anything in it
// is. Paths that do not exist, or lie outside the project, are left out.
func (l *Log) Uncovered(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		rel, inside := l.relative(path)
		info, err := os.Lstat(path)
		switch {
		case !inside || err != nil:
			return true
		case l.tooLarge.Load() || tools.WithinAny(l.skip, path) || (walk.Tree{Root: l.project}).Ignores(rel):
			return false
		case !info.IsDir():
			return info.Size() <= l.limits.file
		}
		s := l.newScan(nil, l.limits.file)
		if s.survey(context.Background(), rel, false) != nil {
			return false
		}
		for _, entries := range s.found {
			if slices.ContainsFunc(entries, entry.uncovered) {
				return false
			}
		}
		return true
	})
}
