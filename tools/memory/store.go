package memory

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"homecode/tools/memory/entries"
)

// format is the version of the folder's layout.
const format = 1

const lastNumberKey = "last memory"

// Store is the memories of one folder. Its methods are safe for concurrent use.
type Store struct {
	// Now and Shuffle may be replaced before first use.
	Now     func() time.Time
	Shuffle func(n int, swap func(i, j int))

	dir         string
	file, state *entries.File

	mutex    sync.Mutex
	founding int
	document *entries.Document
	// known holds what was read from the document, entry by entry.
	known []*record
}

// record spares reading an entry again while it stays the same.
type record struct {
	entry entries.Entry
	Memory
	stems []string // nil until first needed
}

// Open returns the store in dir. It touches nothing before its first use.
func Open(dir string) *Store {
	return &Store{
		Now: time.Now, Shuffle: rand.Shuffle, dir: dir,
		file:  entries.Open(filepath.Join(dir, "memories.md"), "Memories"),
		state: entries.Open(filepath.Join(dir, "state.md"), "State"),
	}
}

// State returns state.md, whose top holds the format version and counters. Others may add their own.
func (s *Store) State() *entries.File { return s.state }

// Check refuses a folder that a later release wrote.
func (s *Store) Check() error {
	state, err := s.state.Read()
	if err != nil {
		return err
	}
	written := state.Top.Field("format")
	if version, err := strconv.Atoi(written); written != "" && (err != nil || version > format) {
		return fmt.Errorf("%s has format %q, and this homecode knows only %d: run homecode --update", filepath.Join(s.dir, "state.md"), written, format)
	}
	return nil
}

// Found makes the first memories a past that is never merged or archived. A
// new store gets the texts as those memories; later edits to them stand.
func (s *Store) Found(texts []string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.founding = len(texts)
	state, err := s.state.Read()
	if err = errors.Join(err, s.Check()); err != nil || state.Top.Int(lastNumberKey) > 0 {
		return err
	}
	err = s.change(func(document *entries.Document, known []*record) error {
		var past []entries.Entry
		for i, text := range texts {
			if !slices.ContainsFunc(known, func(r *record) bool { return r.ID == i+1 }) {
				past = append(past, entries.New(Memory{ID: i + 1, Weight: maxWeight, Time: s.Now(), Tag: Past}.heading(), text))
			}
		}
		document.Entries = append(past, document.Entries...)
		return nil
	})
	if err == nil {
		_, err = s.reserve(0)
	}
	return err
}

// IsPast reports whether a memory is one of the founding ones.
func (s *Store) IsPast(m Memory) bool { return m.ID <= s.founding || m.Tag == Past }

// records reads a document's entries, reusing what is known.
func (s *Store) records(document *entries.Document) []*record {
	records := make([]*record, len(document.Entries))
	var byBody map[string]*record
	for i, entry := range document.Entries {
		if i < len(s.known) && s.known[i].entry == entry {
			records[i] = s.known[i]
			continue
		}
		if byBody == nil {
			byBody = make(map[string]*record, len(s.known))
			for _, old := range s.known {
				byBody[old.entry.Body] = old
			}
		}
		old := byBody[entry.Body]
		if old != nil && old.entry == entry {
			records[i] = old
			continue
		}
		// Copies, or each record would keep a whole version of the file alive.
		entry = entries.Entry{Heading: strings.Clone(entry.Heading), Body: strings.Clone(entry.Body)}
		records[i] = &record{entry: entry, Memory: read(entry)}
		if old != nil && old.Text == records[i].Text {
			records[i].stems = old.stems
		}
	}
	return records
}

func (s *Store) refresh() (changed bool, err error) {
	document, err := s.file.Read()
	if err != nil || document == s.document {
		return false, err
	}
	s.document, s.known = document, s.records(document)
	return true, nil
}

// load brings known up to date, and numbers and dates what was typed by hand.
func (s *Store) load() error {
	if err := s.Check(); err != nil {
		return err
	}
	if changed, err := s.refresh(); !changed {
		return err
	}
	missing := len(incomplete(s.known))
	if missing == 0 {
		return nil
	}
	first, err := s.reserve(missing)
	if err != nil {
		s.document = nil // so that the next use tries again
		return err
	}
	err = s.change(func(document *entries.Document, known []*record) error {
		gaps := incomplete(known)
		for n, i := range gaps[:min(missing, len(gaps))] {
			m := known[i].Memory
			if m.ID == 0 || slices.ContainsFunc(known[:i], func(r *record) bool { return r.ID == m.ID }) {
				m.ID = first + n
			}
			if m.Time.IsZero() {
				m.Time = s.Now()
			}
			document.Entries[i].Heading = m.heading()
		}
		return nil
	})
	s.document = nil
	if err != nil {
		return err
	}
	return s.load()
}

// incomplete returns the places of the entries that lack a date, or a number of their own.
func incomplete(known []*record) []int {
	var places []int
	taken := make(map[int]bool, len(known))
	for i, r := range known {
		if r.ID == 0 || taken[r.ID] || r.Time.IsZero() {
			places = append(places, i)
		}
		taken[r.ID] = true
	}
	return places
}

// reserve takes numbers that no memory ever had, and returns the first.
func (s *Store) reserve(count int) (first int, err error) {
	highest := s.founding
	for _, r := range s.known {
		highest = max(highest, r.ID)
	}
	err = s.state.Update(func(state *entries.Document) error {
		first = max(highest, state.Top.Int(lastNumberKey)) + 1
		state.Top.SetInt("format", format)
		state.Top.SetInt(lastNumberKey, first+count-1)
		return nil
	})
	return first, err
}

// change edits memories.md. known matches the document's entries as they were.
func (s *Store) change(edit func(document *entries.Document, known []*record) error) error {
	return s.file.Update(func(document *entries.Document) error { return edit(document, s.records(document)) })
}

// use runs work with the store locked and up to date.
func (s *Store) use(work func() error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := s.load(); err != nil {
		return err
	}
	return work()
}

// All returns the memories in the order of the file.
func (s *Store) All() (all []Memory, err error) {
	err = s.use(func() error {
		all = make([]Memory, 0, len(s.known))
		for _, r := range s.known {
			if r.Text != "" {
				all = append(all, r.Memory)
			}
		}
		return nil
	})
	return all, err
}

// Add stores a memory. If one with the same text and tag is there, it returns that one.
func (s *Store) Add(text, tag string) (added Memory, err error) {
	text, tag = entries.New("", text).Text(), cleanTag(tag)
	err = s.use(func() error {
		if i := slices.IndexFunc(s.known, func(r *record) bool { return r.Tag == tag && r.Text == text }); i >= 0 && text != "" {
			added = s.known[i].Memory
			return nil
		}
		weight, _ := weights(tag)
		if added, err = s.draft(text, tag, weight); err != nil {
			return err
		}
		return s.file.Update(func(document *entries.Document) error {
			document.Entries = append(document.Entries, entries.New(added.heading(), text))
			return nil
		})
	})
	return added, err
}

// draft checks, numbers and dates a new memory.
func (s *Store) draft(text, tag string, weight int) (Memory, error) {
	switch {
	case text == "":
		return Memory{}, errors.New("a memory needs some text")
	case len(text) > MaxText:
		return Memory{}, fmt.Errorf("a memory holds %d KiB at most: keep only the gist", MaxText>>10)
	}
	id, err := s.reserve(1)
	return Memory{ID: id, Weight: weight, Time: s.Now().Truncate(time.Second), Tag: tag, Text: text}, err
}

// reweigh gives each memory the weight that a function returns.
func (s *Store) reweigh(weight func(Memory) int) error {
	return s.change(func(document *entries.Document, known []*record) error {
		for i, r := range known {
			if m := r.Memory; m.ID != 0 && !m.Time.IsZero() {
				if m.Weight = weight(m); m.Weight != r.Weight {
					document.Entries[i].Heading = m.heading()
				}
			}
		}
		return nil
	})
}
