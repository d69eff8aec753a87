package ui

import (
	"strings"

	"homecode/tools"
)

// Answers lists the answers on offer, each starting with its key in brackets.
func Answers(question tools.Question) []string {
	answers := []string{"[y]es", "[n]o"}
	if question.Always != "" {
		answers = append(answers, "[a]lways for "+OneLine(question.Always))
	}
	if question.Exact {
		answers = append(answers, "[p]ath: always for this exact target")
	}
	return answers
}

// ParseVerdict reads a typed answer. Anything but an answer on offer is a no,
// and words beyond "no" are its reason.
func ParseVerdict(question tools.Question, answer string) tools.Verdict {
	answer = strings.TrimSpace(answer)
	switch strings.ToLower(answer) {
	case "y", "yes":
		return tools.Verdict{Choice: tools.Yes}
	case "a", "always":
		if question.Always != "" {
			return tools.Verdict{Choice: tools.AlwaysTool}
		}
	case "p", "path":
		if question.Exact {
			return tools.Verdict{Choice: tools.AlwaysTarget}
		}
	case "n", "no":
	default:
		// A bare "no" stays, since it may belong to the sentence: "no tabs".
		for _, prefix := range []string{"n ", "n,", "n:", "no,", "no:"} {
			if len(answer) >= len(prefix) && strings.EqualFold(answer[:len(prefix)], prefix) {
				return tools.Verdict{Reason: strings.TrimSpace(answer[len(prefix):])}
			}
		}
		return tools.Verdict{Reason: answer}
	}
	return tools.Verdict{}
}
