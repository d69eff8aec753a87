package memory

import (
	"cmp"
	"slices"

	"homecode/tools/words"
)

// best returns the memories with the highest scores above zero, the newer first among equals.
func (s *Store) best(text string, count int, score func(r *record, shared int) float64) []Memory {
	type hit struct {
		*record
		score float64
	}
	var hits []hit
	stems := words.Stems(text)
	for _, r := range s.known {
		if r.stems == nil {
			r.stems = words.Stems(r.Text)
		}
		if h := (hit{r, score(r, words.Shared(stems, r.stems))}); h.score > 0 {
			place, _ := slices.BinarySearchFunc(hits, h, func(a, b hit) int { return cmp.Or(cmp.Compare(b.score, a.score), b.ID-a.ID) })
			hits = slices.Insert(hits, place, h)
			hits = hits[:min(count, len(hits))]
		}
	}
	found := make([]Memory, len(hits))
	for i, h := range hits {
		found[i] = h.Memory
	}
	return found
}

// Recall returns the memories that score highest by shared stems times weight,
// and strengthens them. It passes over those for which skip, if set, is true.
func (s *Store) Recall(query string, count int, skip func(Memory) bool) (found []Memory, err error) {
	err = s.use(func() error {
		found = s.best(query, count, func(r *record, shared int) float64 {
			if shared == 0 || skip != nil && skip(r.Memory) {
				return 0
			}
			return float64(shared * max(r.Weight, 1))
		})
		if !slices.ContainsFunc(found, func(m Memory) bool { return m.Weight < maxWeight }) {
			return nil
		}
		return s.reweigh(func(m Memory) int {
			if holds(found, m.ID) {
				return min(m.Weight+recallGain, maxWeight)
			}
			return m.Weight
		})
	})
	return found, err
}

// Closest returns the mergeable memories whose words are most like those of one.
func (s *Store) Closest(to Memory, count int) (found []Memory, err error) {
	size := len(words.Stems(to.Text))
	err = s.use(func() error {
		found = s.best(to.Text, count, func(r *record, shared int) float64 {
			if shared == 0 || r.ID == to.ID || !s.Mergeable(r.Memory) {
				return 0
			}
			return float64(shared) / float64(size+len(r.stems)-shared)
		})
		return nil
	})
	return found, err
}

// Order is a way to list memories.
type Order string

// The orders of List.
const (
	Recent Order = "recent"
	Oldest Order = "oldest"
	Random Order = "random"
)

// List returns the first memories in an order, passing over those for which skip, if set, is true.
func (s *Store) List(order Order, count int, skip func(Memory) bool) ([]Memory, error) {
	all, err := s.All()
	if skip != nil {
		all = slices.DeleteFunc(all, skip)
	}
	if order == Random {
		s.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	} else {
		slices.SortFunc(all, func(a, b Memory) int { return cmp.Or(a.Time.Compare(b.Time), a.ID-b.ID) })
	}
	if order == Recent {
		slices.Reverse(all)
	}
	return slices.Clone(all[:min(count, len(all))]), err
}

func holds(memories []Memory, id int) bool {
	return slices.ContainsFunc(memories, func(m Memory) bool { return m.ID == id })
}
