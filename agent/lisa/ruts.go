package lisa

import (
	"slices"
	"strings"

	"homecode/tools/words"
)

// leastDream is the fewest telling words that make a story.
const leastDream = 3

var (
	sentence = pattern(`(?s)\S.*?(?:[.?!]\s+|$)`)
	// serviceTalk is what a small model falls back on. Once remembered it is recalled, said again, and soon all that she says.
	serviceTalk = pattern(`(?i)\b(i am|i['’]m|as|you are|you['’]re) an? (\w+ )?(assistant|ai|computer program|language model)\b|\b(help|assist) you\b|` +
		`\bhave (any )?personal (desires|experiences|feelings|opinions)\b|\bthe (following )?tools i have\b|\bfunction signatures\b`)
)

// worthKeeping drops from a text its service talk, and the sentences that it has said before or that earlier texts hold.
func worthKeeping(text string, earlier ...string) string {
	var kept []string
	for _, next := range sentence().FindAllString(text, -1) {
		next = strings.TrimSpace(next)
		if !serviceTalk().MatchString(next) && !slices.Contains(kept, next) && !slices.ContainsFunc(earlier, func(said string) bool { return strings.Contains(said, next) }) {
			kept = append(kept, next)
		}
	}
	return strings.Join(kept, " ")
}

// isStory reports whether a dream has words of its own, beyond those that asked for it.
func isStory(dream, instruction string) bool {
	stems := words.Stems(dream)
	return len(stems)-words.Shared(stems, words.Stems(instruction)) >= leastDream
}
