package code

import (
	"fmt"
	"strings"
)

// Outline lists symbols in few tokens, each with its lines:
//
//	var LIMIT, RETRIES 3-4
//	class Kiln 7-40
//	 fire 9-20
//	 soak#1(self) 22-24
//	 soak#2(self, minutes) 26-40
//
// Functions go without a kind, members without their type's name, and
// parameters show only where they tell duplicates apart. Neighbouring one-line
// values share an entry.
func Outline(symbols []Symbol) string {
	var out strings.Builder
	var owners []string // by depth, the prefix that members need not repeat
	for i := 0; i < len(symbols); {
		s := symbols[i]
		owners = owners[:min(len(owners), s.Depth)]
		prefix := ""
		if len(owners) > 0 {
			prefix = owners[len(owners)-1]
		}
		owners = append(owners, ownerName(s, prefix)+".")
		run := symbols[i : i+runLength(symbols[i:])]
		i += len(run)

		out.WriteString(strings.Repeat(" ", s.Depth))
		if kind, _, _ := strings.Cut(PlainName(s.Name), " "); !isFunction(s) && kind != s.Kind {
			out.WriteString(s.Kind + " ")
		}
		out.WriteString(listed(run, func(s Symbol) string { return strings.TrimPrefix(s.Name, prefix) + parameters(s) }))
		fmt.Fprintf(&out, " %d", s.StartLine)
		if end := run[len(run)-1].EndLine; end > s.StartLine {
			fmt.Fprintf(&out, "-%d", end)
		}
		out.WriteByte('\n')
	}
	return out.String()
}

// ownerName returns the name that a symbol's members begin with, given its own prefix.
func ownerName(s Symbol, prefix string) string {
	name := PlainName(s.Name)
	if s.Kind == "impl" {
		return prefix + name[strings.LastIndexByte(name, ' ')+1:]
	}
	return name
}

// runLength counts the leading symbols that share an entry.
func runLength(symbols []Symbol) int {
	first, n := symbols[0], 0
	for n < len(symbols) && isValue(symbols[n]) && symbols[n].Kind == first.Kind && symbols[n].Depth == first.Depth {
		hasMembers := n+1 < len(symbols) && symbols[n+1].Depth > first.Depth
		if hasMembers || symbols[n].EndLine-symbols[n].StartLine > maxValueLines {
			break
		}
		n++
	}
	return max(n, 1)
}

// maxValueLines leaves room for a short comment above a one-line value.
const maxValueLines = 5

func parameters(s Symbol) string {
	_, number := splitNumber(s.Name)
	_, afterName, _ := strings.Cut(s.Signature, OwnName(s.Name))
	open, end := strings.Index(afterName, "("), strings.LastIndex(afterName, ")")
	if number == "" || !isFunction(s) || open < 0 || end < open {
		return ""
	}
	return afterName[open : end+1]
}

func isFunction(s Symbol) bool { return s.Kind == kindFunc || s.Kind == kindPrototype }

func isValue(s Symbol) bool { return s.Kind == kindVar || s.Kind == kindConst || s.Kind == kindMacro }
