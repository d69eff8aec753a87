package check

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"homecode/tools"
)

// maxTally bounds the failures that a runner's count stands for.
const maxTally = 10_000

var (
	digits = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[0-9.]*[0-9]`) })
	// A compiler's complaint need not hold the word "error".
	position = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\s*\S+\.\w+:\d+(:\d+)?: `) })
	tally    = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(\d+) fail(?:ed|ing)\b|^(?:\S fail |FAILED \(failures=)(\d+)\)?\s*$`)
	})
)

// failures returns an output's lines of failure, without the times and line
// numbers that vary. A runner's count gives one entry for each test that
// failed, so that fewer failures, or more passes, are nothing new.
func failures(output string) map[string]bool {
	found := map[string]bool{}
	for line := range strings.Lines(output) {
		hasPosition := position().MatchString(line)
		if counted := tally().FindStringSubmatch(line); counted != nil && !hasPosition {
			count, _ := strconv.Atoi(cmp.Or(counted[1], counted[2])) // too many digits give the largest number
			for i := range min(count, maxTally) {
				found[strconv.Itoa(i)] = true
			}
		} else if hasPosition || tools.LooksLikeError(line) {
			found[steady(line)] = true
		}
	}
	return found
}

// steady blanks the numbers that differ between runs. Those in a test's name do not.
func steady(line string) string {
	words := strings.Fields(line)
	for i, word := range words {
		if !strings.Contains(word, "::") && (strings.ContainsAny(word, ".:") || strings.HasSuffix(word, "ms)")) {
			words[i] = digits().ReplaceAllString(word, "#")
		}
	}
	return strings.Join(words, " ")
}
