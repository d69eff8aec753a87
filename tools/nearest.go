package tools

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that a mistyped word most probably means, or
// "" when none is close. Letter case does not count.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(word)
	best, bestDistance := "", len(word)/3+2
	for _, candidate := range candidates {
		if max(len(candidate)-len(word), len(word)-len(candidate)) >= bestDistance {
			continue
		}
		if distance := levenshtein.ComputeDistance(word, strings.ToLower(candidate)); distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}
