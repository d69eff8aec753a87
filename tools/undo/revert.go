package undo

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// maxText is the largest file that is merged or shown in a diff.
const maxText = 4 << 20

// clash is why a path is left as it is.
type clash string

func (c clash) Error() string { return string(c) }

// chains groups changes by path, joining those with nothing else between them.
func chains(changes []change) map[string][]change {
	byPath := map[string][]change{}
	for _, c := range changes {
		chain := byPath[c.Path]
		if last := len(chain) - 1; last >= 0 && chain[last].After.same(c.Before) && chain[last].Keep == "" && c.Keep == "" {
			chain[last].After = c.After
		} else {
			byPath[c.Path] = append(chain, c)
		}
	}
	return byPath
}

// revert returns what a path would be without a chain of changes, keeping
// whatever else was done to it. The error is a clash if that cannot be told.
func (l *Log) revert(now entry, chain []change) (_ entry, err error) {
	for _, c := range slices.Backward(chain) {
		want := c.Before
		if c.Before.Kind == c.After.Kind && now.Kind == want.Kind && now.Mode != c.After.Mode {
			want.Mode = now.Mode
		}
		switch {
		case now.same(c.Before) || c.Before.same(c.After):
			continue
		case c.Keep != "":
			return now, clash(c.Keep)
		case now.sameContent(c.After) || now.sameContent(c.Before):
		case now.Kind == absent:
			return now, clash("it has since been removed")
		case now.Kind != regular || c.Before.Kind != regular || c.After.Kind != regular:
			return now, clash("it has since been changed")
		case c.Before.sameContent(c.After):
			want.Hash, want.Size = now.Hash, now.Size
		default:
			if want.Hash, want.Size, err = l.mergeFiles(c.After, c.Before, now); err != nil {
				return now, err
			}
		}
		now = want
	}
	return now, nil
}

var errNotText = errors.New("binary or large")

// text returns an entry's content, which is empty for all but files and symlinks.
func (l *Log) text(e entry) (string, error) {
	if e.uncovered() || e.Size > maxText {
		return "", errNotText
	} else if !e.saved() {
		return "", nil
	}
	content, err := l.objects.read(e.Hash)
	if err == nil && bytes.IndexByte(content, 0) >= 0 {
		return "", errNotText
	}
	return string(content), err
}

func (l *Log) mergeFiles(base, ours, theirs entry) (hash string, size int64, err error) {
	var texts [3]string
	for i, e := range []entry{base, ours, theirs} {
		if texts[i], err = l.text(e); errors.Is(err, errNotText) {
			return "", 0, clash("it has since been changed, and is binary or too large to merge")
		} else if err != nil {
			return "", 0, err
		}
	}
	merged, err := merge(texts[0], texts[1], texts[2])
	if err != nil {
		return "", 0, err
	}
	hash, err = l.objects.put(strings.NewReader(merged), nil)
	return hash, int64(len(merged)), err
}

// merge applies to base what each side did to it. udiff.Merge would not do:
// it joins rival insertions, and splits edits that overlap.
func merge(base, ours, theirs string) (string, error) {
	edits := append(udiff.Lines(base, ours), udiff.Lines(base, theirs)...)
	udiff.SortEdits(edits)
	edits = slices.Compact(edits)
	for i := 1; i < len(edits); i++ {
		previous, next := edits[i-1], edits[i]
		unended := previous.New != "" && !strings.HasSuffix(previous.New, "\n")
		if previous.End > next.Start || previous.Start == next.End || unended {
			return "", clash("the same lines have since been changed")
		}
	}
	return udiff.Apply(base, edits)
}
