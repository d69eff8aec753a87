package undo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"homecode/tools"
	"homecode/tools/walk"
)

const (
	maxListed    = 50
	maxClashDiff = 2 << 10
	maxDiff      = 8 << 20
)

// Report says what an undo or redo of one turn did. Paths start at the project's root.
type Report struct {
	Redo         bool      `json:"redo"`
	Label        string    `json:"label"`
	Conversation string    `json:"conversation"`
	Time         time.Time `json:"time"`
	Changes      []Change  `json:"changes,omitempty"`
	Clashes      []Clash   `json:"clashes,omitempty"`
}

// Change is a path that was put right. A folder's path ends in a slash.
type Change struct {
	Path string `json:"path"`
	// Action is "restored" or "removed".
	Action string `json:"action"`
}

// Clash is a path that was left as it is.
type Clash struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Diff is the change that was not made, bounded.
	Diff string `json:"diff,omitempty"`
	// Copy is a file in the store with the content that was not restored, if there is one.
	Copy string `json:"copy,omitempty"`
}

// String returns the report for a person to read. Diffs hold the files' own bytes.
func (r Report) String() string {
	verb := "Undid"
	if r.Redo {
		verb = "Redid"
	}
	name := "the last turn"
	if label, _, _ := strings.Cut(strings.TrimSpace(r.Label), "\n"); label != "" {
		name = fmt.Sprintf("%.70q", label)
	}
	lines := []string{verb + " " + name}
	if len(r.Clashes) > 0 {
		lines[0] += fmt.Sprintf(", but for %d of its paths", len(r.Clashes))
	} else if len(r.Changes) == 0 {
		lines = append(lines, "  no file needed changing")
	}
	for _, c := range r.Changes[:min(len(r.Changes), maxListed)] {
		lines = append(lines, fmt.Sprintf("  %-8s %s", c.Action, walk.Printable(c.Path)))
	}
	for _, c := range r.Clashes[:min(len(r.Clashes), maxListed)] {
		lines = append(lines, fmt.Sprintf("  left     %s: %s", walk.Printable(c.Path), c.Reason))
		if c.Copy != "" {
			lines = append(lines, "           the other version is in "+c.Copy)
		}
		if c.Diff != "" {
			lines = append(lines, strings.TrimSuffix(c.Diff, "\n"))
		}
	}
	if more := max(len(r.Changes)-maxListed, 0) + max(len(r.Clashes)-maxListed, 0); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more", more))
	}
	return strings.Join(lines, "\n")
}

func describeChange(c change) Change {
	described, subject := Change{Path: c.Path, Action: "restored"}, c.After
	if c.After.Kind == absent {
		described.Action, subject = "removed", c.Before
	}
	if subject.Kind == folder {
		described.Path += "/"
	}
	return described
}

func (l *Log) describeClash(chain []change, reason error) Clash {
	first, last := chain[0], chain[len(chain)-1]
	described := Clash{Path: first.Path, Reason: reason.Error()}
	if first.Before.Kind == regular && !errors.Is(reason, errDamaged) {
		described.Copy = l.objects.path(first.Before.Hash)
		described.Diff = tools.Head(l.diffEntries(first.Path, last.After, first.Before), maxClashDiff)
	}
	return described
}

// Diff returns all that a conversation has changed and not undone, in unified
// format, without what others did to the same files.
func (l *Log) Diff(ctx context.Context, conversation string) (string, error) {
	return l.DiffSince(ctx, conversation, 0)
}

// DiffSince is Diff for the changes after a mark. The conversation "" stands for all.
func (l *Log) DiffSince(ctx context.Context, conversation string, mark Mark) (string, error) {
	var diff strings.Builder
	err := l.locked(ctx, func(h *history) error {
		var steps []step
		for _, t := range h.Done {
			if t.in(conversation) {
				steps = append(steps, t.Steps...)
			}
		}
		changes, err := l.objects.changes(stepsAfter(mark, steps)...)
		if err != nil {
			return err
		}
		byPath := chains(changes)
		for i, path := range slices.Sorted(maps.Keys(byPath)) {
			if diff.Len() > maxDiff || ctx.Err() != nil {
				fmt.Fprintf(&diff, "[%d more paths left out]\n", len(byPath)-i)
				break
			}
			chain := byPath[path]
			after := chain[len(chain)-1].After
			before, err := l.revert(after, chain)
			if err != nil {
				before = chain[0].Before
			}
			diff.WriteString(l.diffEntries(path, before, after))
		}
		return ctx.Err()
	})
	return diff.String(), err
}

func (l *Log) diffEntries(path string, before, after entry) string {
	name := walk.Printable(path)
	oldText, oldErr := l.text(before)
	newText, newErr := l.text(after)
	var diff string
	if before.Kind == after.Kind && before.Mode != after.Mode {
		diff = fmt.Sprintf("Mode of %s changed from %o to %o\n", name, before.Mode, after.Mode)
	}
	verb := "changed"
	if before.Kind == absent {
		verb = "created"
	} else if after.Kind == absent {
		verb = "removed"
	}
	switch err := errors.Join(oldErr, newErr); {
	case before.sameContent(after):
		return diff
	case err != nil:
		return diff + fmt.Sprintf("File %s %s (not shown)\n", name, verb)
	case before.Kind == symlink || after.Kind == symlink:
		diff += fmt.Sprintf("Symlink %s %s\n", name, verb)
	case before.Kind == folder || after.Kind == folder:
		diff += fmt.Sprintf("Folder %s %s\n", name, verb)
	case oldText == newText:
		diff += fmt.Sprintf("Empty file %s %s\n", name, verb)
	}
	label := func(side string, e entry) string {
		if !e.saved() {
			return "/dev/null"
		}
		return walk.Printable(side + path)
	}
	return diff + udiff.Unified(label("a/", before), label("b/", after), oldText, newText)
}
