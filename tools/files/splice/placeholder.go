package splice

import (
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

const (
	maxPlaceholder = 120
	// minElided is how many lines must vanish before a mere hint, such as a bare
	// "...", is taken to stand for them.
	minElided = 2

	ellipsis = `(?:\.\.\.|…)`
	things   = `(code|file|class(es)?|functions?|methods?|implementation|logic|contents?|imports|body|lines|tests|fields|cases|routes|component|module|config(uration)?|script|document|sections?|styles|handlers|helpers)`
	kept     = `(unchanged|untouched|unmodified|omitted|as (before|is|above)|(remains?|stays?|is|are) (the same|unchanged|as (before|is))|(goes )?here)`
)

var (
	remark        = lazy(`(?:^|\s)(?://+|#+|\{?/\*+|<!--|--|;+)\s*(.*?)\s*(?:\*/\}?|-->)?$|^[\[(<]([\w.…]* [\w.… ]*|` + ellipsis + `)[\])>]$|^(` + ellipsis + `(?:\s.*)?)$`)
	statesElision = lazy(`(?i)^[\s.…(\[]*(` +
		`(the )?(rest|remainder) of (the |your )?(\w+ )?` + things + `( ` + kept + `)?` +
		`|(keep |all |the |your )*(existing|remaining|previous|original|other|unchanged) (\w+ )?` + things + ` ` + kept +
		`|(the )?(rest|remainder|everything else)( of [\w ]+)? ` + kept +
		`|.*\b(omitted|truncated) for brevity` +
		`)[\s.…)\]]*$` +
		`|^` + ellipsis + `[\s(\[]*(the |keep )?(existing|rest|remaining|previous|original|other|unchanged|same)\b` +
		`|^(existing|rest of|remaining|previous|unchanged)\b[\w ]*` + ellipsis + `$`)
	hintsElision = lazy(`(?i)^` + ellipsis + `|^[(\[]?(` +
		`(keep |the )*(existing|remaining|previous|original|other|unchanged) (\w+ )?` + things +
		`|(\w+ ){0,4}` + kept + `|same as (before|above)|no changes?( \w+)?|snip)[.)\]]*$`)
)

// Placeholder returns a line that the change from before to after adds in place
// of real text, such as "// ... existing code ...", or "". It also says whether
// the change drops any line.
func Placeholder(before, after string) (placeholder string, drops bool) {
	before, after = Plain(before), Plain(after)
	for _, edit := range udiff.Lines(before, after) {
		removed := before[edit.Start:edit.End]
		drops = drops || !blank(removed) && !strings.HasPrefix(edit.New, removed)
		elides := strings.Count(removed, "\n")-strings.Count(edit.New, "\n") >= minElided
		for line := range strings.Lines(edit.New) {
			line = strings.TrimSpace(line)
			if placeholder == "" && isPlaceholder(line, elides) && !strings.Contains(removed, line) && (len(line) <= len("// ...") || !strings.Contains(before, line)) {
				placeholder = line
			}
		}
	}
	return placeholder, drops
}

func isPlaceholder(line string, elides bool) bool {
	if len(line) > maxPlaceholder {
		return false
	}
	parts := remark().FindStringSubmatch(line)
	if parts == nil {
		return false
	}
	words := parts[1] + parts[2] + parts[3]
	return statesElision().MatchString(words) || elides && hintsElision().MatchString(words)
}
