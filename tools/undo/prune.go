package undo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const sweepEvery = 24 * time.Hour

// steps returns every step that the history holds.
func (h *history) steps() []step {
	var all []step
	for _, t := range slices.Concat(h.Done, h.Undone) {
		all = append(append(all, t.Steps...), t.Undoing...)
	}
	return all
}

// stepsAfter returns the steps after a mark, in order.
func stepsAfter(mark Mark, steps []step) []step {
	steps = slices.DeleteFunc(steps, func(s step) bool { return s.Number <= mark })
	slices.SortFunc(steps, func(a, b step) int { return cmp.Compare(a.Number, b.Number) })
	return steps
}

// dropOldTurns forgets the turns past the limits, but never the latest.
func (l *Log) dropOldTurns(h *history) {
	var bytes int64
	for i, t := range slices.Backward(h.Done) {
		for _, s := range t.Steps {
			bytes += s.Bytes
		}
		count := len(h.Done) - i
		if count > 1 && (count > l.limits.turns || bytes > l.limits.historyBytes || time.Since(t.Time) > l.limits.age) {
			h.Done = h.Done[i+1:]
			return
		}
	}
}

// tidy removes the objects that nothing refers to, when that is due.
func (l *Log) tidy(h *history) error {
	if l.objects.written.Load() < l.limits.sweepBytes && time.Since(h.Swept) < sweepEvery {
		return nil
	}
	l.dropOldTurns(h)
	h.Swept = time.Now()
	if err := l.save(h); err != nil {
		return err
	}
	l.objects.written.Store(0)
	live, err := l.liveObjects(h)
	if err != nil {
		return fmt.Errorf("prune the undo log: %w", err)
	}
	return filepath.WalkDir(l.dir, func(path string, item fs.DirEntry, err error) error {
		if err != nil || item.IsDir() {
			return err
		}
		hash, isObject := strings.CutPrefix(path, l.objects.dir)
		leftover := strings.HasPrefix(item.Name(), ".")
		if leftover || isObject && !live[strings.ReplaceAll(hash, "/", "")] {
			return os.Remove(path)
		}
		return nil
	})
}

func (l *Log) liveObjects(h *history) (map[string]bool, error) {
	live := map[string]bool{}
	for _, s := range h.steps() {
		changes, err := l.objects.changes(s)
		if err != nil && !errors.Is(err, errDamaged) {
			return nil, err
		}
		live[s.Changes] = true
		for _, c := range changes {
			live[c.Before.Hash], live[c.After.Hash] = true, true
		}
	}
	var index snapshot
	if readGob(l.path("index"), &index) != nil {
		if err := os.RemoveAll(l.path("index")); err != nil {
			return nil, err
		}
	}
	snapshots := []snapshot{index}
	running, err := l.pendingFiles()
	for _, p := range running {
		err = errors.Join(err, p.read())
		snapshots = append(snapshots, p.Named, p.project)
	}
	for _, s := range snapshots {
		for _, entries := range s {
			for _, e := range entries {
				live[e.Hash] = true
			}
		}
	}
	return live, err
}
