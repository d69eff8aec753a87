package undo

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"homecode/tools/walk"
)

// change is what one step did to one path.
type change struct {
	Path          string
	Before, After entry
	// Keep is the reason why the change must not be taken back, if there is one.
	Keep string
}

// compare adds the differences between two snapshots to changes. What could not
// be seen before is no change, so a file that only stopped being ignored is
// never taken for a new one; what can no longer be seen is looked up directly.
func (l *Log) compare(ctx context.Context, before, after snapshot, changes map[string]change) error {
	var unseen []string
	note := func(path string, now entry) {
		was, known := before.at(path)
		if known && !was.same(now) && (was.Kind != hidden || now.Kind == absent) {
			changes[path] = change{Path: path, Before: was, After: now}
		}
	}
	for dir, entries := range before {
		if slices.Equal(entries, after[dir]) {
			continue
		}
		for _, was := range entries {
			path := walk.Join(dir, was.Name)
			if now, known := after.at(path); known && now.Kind != hidden {
				note(path, now)
			} else if was.Kind != hidden && was.Kind != absent {
				unseen = append(unseen, path)
			}
		}
	}
	for dir, entries := range after {
		if slices.Equal(entries, before[dir]) {
			continue
		}
		for _, now := range entries {
			if now.Kind != hidden && find(before[dir], now.Name).Kind == absent {
				note(walk.Join(dir, now.Name), now)
			}
		}
	}
	slices.Sort(unseen)
	found, err := l.snapshotEach(ctx, unseen, before)
	for _, path := range unseen {
		now, known := found.at(path)
		if was, _ := before.at(path); known && (was.Kind != huge || !was.sameStamp(now)) {
			note(path, now)
		}
	}
	return err
}

// withoutOthers takes out of changes what other turns and undos have logged since a mark.
func (l *Log) withoutOthers(h *history, since Mark, changes map[string]change) error {
	others, err := l.objects.changes(stepsAfter(since, h.steps())...)
	for _, other := range others {
		if mine, shared := changes[other.Path]; shared {
			mine.Before = other.After
			changes[other.Path] = mine
		}
	}
	maps.DeleteFunc(changes, func(_ string, c change) bool { return c.Before.same(c.After) })
	return err
}

// protect marks the changes that could not be taken back without losing
// something. The step ran from start, until end if its process was killed.
func (l *Log) protect(changes []change, start, end time.Time) {
	copied := map[uint64]bool{}
	for _, c := range changes {
		if c.Before.saved() {
			copied[c.Before.Stamp.Inode] = true
		}
	}
	movedIn := func(c change) bool {
		born, err := birthTime(filepath.Join(l.project, c.Path))
		return err == nil && clearlyBefore(born, start)
	}
	for i := range changes {
		switch c := &changes[i]; {
		case c.Before.Kind == hidden:
			c.Keep = "it was ignored, so there is no copy to bring back"
		case c.Before.uncovered() || c.After.uncovered():
			c.Keep = "it is too large to copy, or unreadable"
		case !c.After.saved():
		case !end.IsZero() && c.After.Stamp.Changed > end.UnixNano():
			c.Keep = "it was changed after the turn was cut off"
		case !copied[c.After.Stamp.Inode] && movedIn(*c):
			c.Keep = "it was moved here from a place that undo does not cover"
		}
	}
}
