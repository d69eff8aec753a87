package splice

import (
	"errors"
	"fmt"
	"strings"

	"homecode/tools"
)

const (
	maxExcerpt = 1500
	// minApplied is the shortest replacement whose presence suggests that the edit was made before.
	minApplied = 12
)

// miss explains that old is not in text, with the lines that were probably meant.
func miss(text string, req request) error {
	if len(strings.TrimSpace(req.replacement)) >= minApplied && strings.Count(text, req.replacement) == 1 && !strings.Contains(req.old, strings.TrimSpace(req.replacement)) {
		return fmt.Errorf("old is not in the file, but new already is, at line %d", lineAt(text, strings.Index(text, req.replacement)))
	}
	_, old, _ := trimBlankLines(unescape(req.old))
	first, last := nearestLines(text, old)
	if first == 0 {
		return errors.New("old is not in the file, nor is anything like it; read the file and quote it exactly")
	}
	return fmt.Errorf("old is not in the file; quote it exactly. Nearest: %s", excerpt(text, first, last))
}

func excerpt(text string, first, last int) string {
	lines := strings.SplitN(text, "\n", last+1)[first-1 : last]
	return fmt.Sprintf("lines %d-%d read\n%s", first, last, tools.Head(strings.Join(lines, "\n"), maxExcerpt))
}

// nearestLines returns the run of lines, as long as old, whose words are most
// like old's, or zeros if less than a third of them agree.
func nearestLines(text, old string) (first, last int) {
	words := func(line string) []string {
		return strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return !isWord(r) })
	}
	wanted := words(old)
	lacking := map[string]int{}
	for _, word := range wanted {
		lacking[word]++
	}
	shared, held := 0, 0
	// count takes a line into the window (+1) or out of it (-1).
	count := func(line string, sign int) {
		for _, word := range words(line) {
			held += sign
			if before, known := lacking[word]; known {
				lacking[word] -= sign
				shared += max(before, 0) - max(before-sign, 0)
			}
		}
	}
	lines, height := strings.Split(strings.TrimSuffix(text, "\n"), "\n"), strings.Count(old, "\n")+1
	best := 1.0 / 3
	for i, line := range lines {
		count(line, 1)
		if i >= height {
			count(lines[i-height], -1)
		}
		full := i+1 >= min(height, len(lines))
		if score := 2 * float64(shared) / float64(len(wanted)+held+1); full && score >= best && (score > best || first == 0) {
			best, first, last = score, max(i+2-height, 1), i+1
		}
	}
	return first, last
}
