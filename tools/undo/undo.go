package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The errors for an empty history.
var (
	ErrNothingToUndo = errors.New("nothing to undo")
	ErrNothingToRedo = errors.New("nothing to redo")
)

// Undo takes back the project's latest turn, whichever conversation made it.
// A clash is no error: that path stays as it is, and the report says why.
func (l *Log) Undo(ctx context.Context) (report Report, err error) {
	err = l.locked(ctx, func(h *history) error {
		if len(h.Done) == 0 {
			return ErrNothingToUndo
		}
		report, err = l.undo(ctx, h, len(h.Done)-1)
		return err
	})
	return report, err
}

// UndoTo takes back a conversation's turns after a mark, the latest first, and
// reports on each. The conversation "" stands for all.
func (l *Log) UndoTo(ctx context.Context, conversation string, mark Mark) (reports []Report, err error) {
	err = l.locked(ctx, func(h *history) error {
		for i := len(h.Done) - 1; i >= 0; i-- {
			if t := h.Done[i]; t.in(conversation) && t.Steps[0].Number > mark {
				report, err := l.undo(ctx, h, i)
				if err != nil {
					return err
				}
				reports = append(reports, report)
			}
		}
		return nil
	})
	return reports, err
}

func (t turn) in(conversation string) bool {
	return conversation == "" || t.Conversation == conversation
}

func (l *Log) undo(ctx context.Context, h *history, at int) (Report, error) {
	t := &h.Done[at]
	report := Report{Label: t.Label, Conversation: t.Conversation, Time: t.Time}
	plan, err := l.plan(ctx, t.Steps, &report)
	if err != nil {
		return report, err
	}
	// The plan is logged first: if this process dies, the next undo finishes
	// the work, and redo still knows all of it.
	undoing, err := l.objects.putStep(h, plan)
	if err != nil {
		return report, fmt.Errorf("log the undo: %w", err)
	}
	t.Undoing = append(t.Undoing, undoing)
	if err := l.save(h); err != nil {
		return report, err
	}
	if err := l.apply(plan, &report); err != nil {
		return report, err
	}
	h.Undone = append(h.Undone, *t)
	h.Done = slices.Delete(h.Done, at, at+1)
	return report, l.save(h)
}

// Redo puts back what the latest Undo took, until a new turn changes something.
func (l *Log) Redo(ctx context.Context) (report Report, err error) {
	err = l.locked(ctx, func(h *history) error {
		if len(h.Undone) == 0 {
			return ErrNothingToRedo
		}
		t := h.Undone[len(h.Undone)-1]
		report = Report{Redo: true, Label: t.Label, Conversation: t.Conversation, Time: t.Time}
		plan, err := l.plan(ctx, t.Undoing, &report)
		if err != nil {
			return err
		}
		if err := l.apply(plan, &report); err != nil {
			return err
		}
		t.Undoing = nil
		h.Done, h.Undone = append(h.Done, t), h.Undone[:len(h.Undone)-1]
		return l.save(h)
	})
	return report, err
}

// plan returns the changes, sorted by path, that take the steps back. All that
// they replace is in the store by then. Clashes go to the report.
func (l *Log) plan(ctx context.Context, steps []step, report *Report) ([]change, error) {
	var changes []change
	for _, s := range steps {
		some, err := l.objects.changes(s)
		if errors.Is(err, errDamaged) {
			report.Clashes = append(report.Clashes, Clash{Path: ".", Reason: err.Error()})
		} else if err != nil {
			return nil, err
		}
		changes = append(changes, some...)
	}
	byPath := chains(changes)
	paths := slices.Sorted(maps.Keys(byPath))
	present, err := l.snapshotEach(ctx, l.withoutAliases(paths), nil)
	if err != nil {
		return nil, fmt.Errorf("save the files for redo: %w", err)
	}
	var plan []change
	for _, path := range paths {
		now, _ := present.at(path)
		want, err := l.revert(now, byPath[path])
		switch {
		case errors.As(err, new(clash)) || errors.Is(err, errDamaged):
			report.Clashes = append(report.Clashes, l.describeClash(byPath[path], err))
		case err != nil:
			return nil, fmt.Errorf("merge %s: %w", path, err)
		case !want.same(now):
			plan = append(plan, change{Path: path, Before: now, After: want})
		}
	}
	return plan, nil
}

// withoutAliases leaves out paths that seem to exist only because the file
// system ignores letter case, as after renaming readme to README.
func (l *Log) withoutAliases(paths []string) []string {
	spellings := map[string]int{}
	for _, path := range paths {
		spellings[strings.ToLower(path)]++
	}
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		for ; spellings[strings.ToLower(path)] > 1; path = filepath.Dir(path) {
			items, _ := os.ReadDir(filepath.Join(l.project, filepath.Dir(path)))
			if !slices.ContainsFunc(items, func(item os.DirEntry) bool { return item.Name() == filepath.Base(path) }) {
				return true
			}
		}
		return false
	})
}
