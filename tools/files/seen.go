package files

import (
	"cmp"
	"slices"
	"strings"

	"homecode/tools"
)

// lines is a range of lines, from 1, with both ends.
type lines struct{ first, last int }

// sighting is what the model knows of a file.
type sighting struct {
	// content is the whole file when the model last read or changed it.
	content string
	// parts lists the lines of content that it was shown, unless it knows the whole.
	parts []lines
	whole bool
	// authored means that the model wrote all of it.
	authored bool
}

// view is what a read shows of a file.
type view struct {
	text  string
	file  version
	parts []lines
}

func countLines(content string) int {
	if content == "" {
		return 0
	}
	return strings.Count(strings.TrimSuffix(content, "\n"), "\n") + 1
}

func (s *Set) sighting(abs string) (seen sighting, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, found = s.seen[abs]
	return seen, found
}

// markSeen notes that the model was shown a view. Parts add up to the whole.
func (s *Set) markSeen(shown view) {
	if shown.file.info == nil || !tools.Within(s.ws.Writable, shown.file.abs) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := s.seen[shown.file.abs]
	if seen.content != shown.file.content {
		seen = sighting{content: shown.file.content}
	}
	seen.parts = slices.Concat(seen.parts, shown.parts)
	slices.SortFunc(seen.parts, func(a, b lines) int { return cmp.Compare(a.first, b.first) })
	through := 0
	for _, part := range seen.parts {
		if part.first <= through+1 {
			through = max(through, part.last)
		}
	}
	if seen.whole = seen.whole || through >= countLines(seen.content); seen.whole {
		seen.parts = nil
	}
	s.seen[shown.file.abs] = seen
}

// markSaved notes a change that the model made.
func (s *Set) markSaved(c change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropRefused(c.abs)
	seen, found := s.seen[c.abs]
	switch {
	case c.overwrites || c.content == "":
		s.seen[c.abs] = sighting{content: c.after, whole: true, authored: true}
	case !found || seen.content == c.content:
		s.seen[c.abs] = sighting{content: c.after, whole: seen.whole, authored: seen.authored}
	}
	// Otherwise the file holds someone else's change, which the model has yet to see.
}

// markMoved carries what is known of a file, or of a folder's files, to a new path.
func (s *Set) markMoved(from, to string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for abs, seen := range s.seen {
		if tools.Within(from, abs) {
			delete(s.seen, abs)
			s.seen[to+abs[len(from):]] = seen
		}
	}
}

// hold keeps a refused change for save_anyway. A final one is kept too, so that an
// earlier edit is not applied in its place.
func (s *Set) hold(c change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dropRefused(c.abs)
	s.refused = append(s.refused, c)
}

// held returns the refused change to a file, or with "" the last one.
func (s *Set) held(abs string) (change, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range slices.Backward(s.refused) {
		if abs == "" || c.abs == abs {
			return c, !c.final
		}
	}
	return change{}, false
}

func (s *Set) dropRefused(abs string) {
	s.refused = slices.DeleteFunc(s.refused, func(c change) bool { return c.abs == abs })
}

// knows reports whether the model has been shown all that a view shows.
func (s *Set) knows(shown view) bool {
	seen, found := s.sighting(shown.file.abs)
	unseen := func(part lines) bool { return !slices.Contains(seen.parts, part) }
	return found && seen.content == shown.file.content && (seen.whole || !slices.ContainsFunc(shown.parts, unseen))
}
