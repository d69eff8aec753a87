package memory

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homecode/tools/memory/entries"
)

// ErrEdited means that someone changed a memory while it was being merged, so the merge was called off.
var ErrEdited = errors.New("a memory was edited meanwhile")

// Mergeable reports whether Merge would take a memory.
func (s *Store) Mergeable(m Memory) bool { return !s.IsPast(m) && m.Tag != Diary }

// Merge replaces memories with one that has their highest weight. The originals
// reach merged.md first, so a kill at any point loses none of them.
func (s *Store) Merge(originals []Memory, text string) (merged Memory, err error) {
	if len(originals) < 2 || slices.ContainsFunc(originals, func(m Memory) bool { return !s.Mergeable(m) }) {
		return Memory{}, errors.New("a merge takes two or more memories, and none from the diary or the past")
	}
	err = s.use(func() error {
		if countSame(s.known, originals) != len(originals) {
			return ErrEdited
		}
		heaviest := slices.MaxFunc(originals, func(a, b Memory) int { return a.Weight - b.Weight })
		if merged, err = s.draft(strings.TrimSpace(text), Consolidated, heaviest.Weight); err != nil {
			return err
		}
		entry := entries.New(merged.heading(), merged.Text)
		logged := entry
		for _, m := range originals {
			logged.Add("from", fmt.Sprintf("%s: %s", m.heading(), m.Text))
		}
		if err := entries.Append(filepath.Join(s.dir, "merged.md"), "Merged memories", logged); err != nil {
			return err
		}
		return s.change(func(document *entries.Document, known []*record) error {
			if countSame(known, originals) != len(originals) {
				return ErrEdited
			}
			document.Entries = append(without(known, originals), entry)
			return nil
		})
	})
	return merged, err
}

// among reports whether a record is one of the memories, and still says the same.
func (r *record) among(memories []Memory) bool {
	return slices.ContainsFunc(memories, func(m Memory) bool { return m.ID == r.ID && m.Text == r.Text && m.Tag == r.Tag })
}

func countSame(known []*record, memories []Memory) int {
	return len(known) - len(without(known, memories))
}

func without(known []*record, memories []Memory) []entries.Entry {
	kept := make([]entries.Entry, 0, len(known))
	for _, r := range known {
		if !r.among(memories) {
			kept = append(kept, r.entry)
		}
	}
	return kept
}

// Fade takes a night's toll of every weight, and moves the lightest memories
// beyond Capacity to archive.md. It returns how many faded, and those that moved.
func (s *Store) Fade() (faded int, archived []Memory, err error) {
	err = s.use(func() error {
		lighter := func(m Memory) int {
			_, floor := weights(m.Tag)
			loss := max(1, (m.Weight*nightlyLoss+50)/100) // whole numbers would otherwise stop fading at 25
			return max(m.Weight-loss, min(floor, m.Weight))
		}
		for _, r := range s.known {
			if lighter(r.Memory) < r.Weight {
				faded++
			}
		}
		if err := errors.Join(s.reweigh(lighter), s.load()); err != nil {
			return err
		}
		archived, err = s.archive()
		return err
	})
	return faded, archived, err
}

func (s *Store) archive() ([]Memory, error) {
	if len(s.known) <= Capacity {
		return nil, nil
	}
	light := slices.DeleteFunc(slices.Clone(s.known), func(r *record) bool { return !s.Mergeable(r.Memory) || r.Tag == Lesson })
	slices.SortFunc(light, func(a, b *record) int { return cmp.Or(a.Weight-b.Weight, a.ID-b.ID) })
	var moved []Memory
	var logged []entries.Entry
	for _, r := range light[:min(len(s.known)-Capacity, len(light))] {
		moved, logged = append(moved, r.Memory), append(logged, r.entry)
	}
	if err := entries.Append(filepath.Join(s.dir, "archive.md"), "Archived memories", logged...); err != nil {
		return nil, err
	}
	return moved, s.change(func(document *entries.Document, known []*record) error {
		document.Entries = without(known, moved)
		return nil
	})
}
