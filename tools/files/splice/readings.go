package splice

import (
	"strconv"
	"strings"
)

var lineNumber = lazy(`^ *L?(\d{1,9})(\t| ?[|│→:]|$)`)

// readings lists what a request may mean, the most literal first. The
// replacement is repaired only in the ways that old needs.
func readings(given request) []request {
	all := []request{given}
	if unescaped := unescape(given.old); unescaped != given.old {
		given = request{old: unescaped, replacement: unescape(given.replacement)}
		all = append(all, given)
	}
	if _, numbered := firstNumber(given.old); numbered {
		all = append(all, request{old: stripNumbers(given.old), replacement: stripNumbers(given.replacement), anchored: true})
	}
	return all
}

// unescape undoes a second round of JSON escaping. A real line break shows that
// there was none.
func unescape(text string) string {
	if strings.Contains(text, "\n") || !strings.Contains(text, `\`) {
		return text
	}
	return strings.NewReplacer(`\\`, `\`, `\r\n`, "\n", `\n`, "\n", `\t`, "\t", `\"`, `"`, `\'`, `'`).Replace(text)
}

// firstNumber reports whether text's lines are numbered in a row, and from where.
func firstNumber(text string) (first int, numbered bool) {
	for i, line := range strings.Split(strings.Trim(text, "\n"), "\n") {
		parts := lineNumber().FindStringSubmatch(line)
		if parts == nil {
			return 0, false
		}
		number, _ := strconv.Atoi(parts[1])
		if i == 0 {
			first = number
		}
		if number != first+i {
			return 0, false
		}
	}
	return first, !blank(stripNumbers(text))
}

func stripNumbers(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = line[len(lineNumber().FindString(line)):]
	}
	return strings.Join(lines, "\n")
}

// withoutStrayNumbers returns the replacement without line numbers that it alone
// carries. They count as such only if they are the real ones and its first line
// is otherwise old's.
func withoutStrayNumbers(req request, line int) string {
	first, numbered := firstNumber(req.replacement)
	if !numbered || first != line {
		return req.replacement
	}
	stripped := stripNumbers(req.replacement)
	if stripped == req.old || stripped[:lineEnd(stripped, 0)] != req.old[:lineEnd(req.old, 0)] {
		return req.replacement
	}
	return stripped
}
