package repair

import (
	"errors"
	"slices"
	"strings"
)

// maxCandidates bounds the places in one reply at which a call is looked for.
const maxCandidates = 500

var (
	wholeFence = lazily("(?s)^```+[\\w-]*[ \t]*\r?\n(.*)\n\\s*```+$")
	fenceLine  = lazily("^\\s*(?:```+|~~~+)")
	// exampleCue, in the sentence before a call, shows that it is only being shown.
	exampleCue = lazily(`(?i)\b(?:example|e\.g|for instance|such as|like (?:this|so)|looks? like|format|layout|syntax|would|could|you can|you'd|never|don't|do not|says|reads|contains)\b[^.!?\n]*\s*$`)
	// intentCue, before a fenced call, shows that the model thinks it is making it.
	intentCue = lazily(`(?i)\b(?:I'll|I will|let me|let's|I need to|I'm going to)\b[^\n]*\s*$`)
)

// extract finds the calls that end a text, unquoted, and returns the text before them.
func (r resolver) extract(reply string, cutOff bool) (string, []attempt, error) {
	whole := strings.TrimSpace(reply)
	if fenced := wholeFence().FindStringSubmatch(whole); fenced != nil && !strings.Contains(fenced[1], "\n```") {
		whole = fenced[1]
		if run := r.readRun(whole, cutOff); run.rest == "" && run.isCall() {
			return "", run.attempts, run.err
		}
	}
	if values, err := parseAll(whole); err == nil && len(values) == 1 && r.fitsAny(values[0]) {
		return reply, nil, errors.New("it has arguments but names no tool")
	}
	var misplaced error
	places := candidates{text: reply}
	for range maxCandidates {
		at, place := places.next()
		if at < 0 {
			break
		}
		before, run := reply[:at], r.readRun(reply[at:], cutOff)
		switch {
		case !run.isCall():
		case place == inFence:
			if strings.Trim(run.rest, space+"`~") == "" && intentCue().MatchString(before[:strings.LastIndex(before, places.fence)]) {
				misplaced = errors.New("it stood in a code block, where it is only text")
			}
		case exampleCue().MatchString(before[max(len(before)-200, 0):]):
			places.at = len(reply) - len(run.rest)
		case run.err != nil && place == inLine && !errors.Is(run.err, errCut):
			return reply, nil, nil
		case run.err != nil || run.rest == "":
			if misplaced != nil { // running only the later calls would be half of what was meant
				return reply, nil, misplaced
			}
			return strings.TrimSpace(before), run.attempts, run.err
		default:
			if places.at = len(reply) - len(run.rest); run.evident && place == atLineStart {
				misplaced = errors.New("it stood in the middle of your text")
			}
		}
	}
	return reply, nil, misplaced
}

// run is a series of calls and markers, and the text after it.
type run struct {
	attempts []attempt
	err      error
	evident  bool
	// rest is empty after an error, since nothing inside a broken call may run.
	rest string
}

func (r run) isCall() bool { return len(r.attempts) > 0 || r.err != nil }

func (r resolver) readRun(source string, cutOff bool) run {
	var result run
	p := parser{rest: source}
	for marked := false; result.err == nil; {
		if p.rest = strings.TrimLeft(p.rest, space+";"); p.rest == "" {
			break
		}
		if found := leadingMarker().FindString(p.rest); found != "" {
			p.rest, marked, result.evident = p.rest[len(found):], true, true
			continue
		}
		start := p.rest
		attempts, evident, err := r.readCall(&p, marked)
		if errors.Is(err, errNoCall) {
			p.rest = start
			if marked && len(result.attempts) == 0 && strings.HasPrefix(start, "{") {
				result.err = errors.New(`it needs a "name" and "arguments"`)
			}
			break
		}
		if p.open && cutOff {
			err = errCut
		}
		if result.evident, result.err = result.evident || evident, err; err == nil {
			result.attempts = append(result.attempts, attempts...)
		}
	}
	if result.err == nil {
		result.rest = p.rest
	}
	return result
}

func (r resolver) readCall(p *parser, marked bool) (attempts []attempt, evident bool, err error) {
	for _, format := range formats() {
		if head := format.head.FindStringSubmatch(p.rest); head != nil && (marked || !format.afterMarker) {
			attempts, err = format.body(r, p, head[len(head)-1])
			return attempts, format.evident, err
		}
	}
	return nil, false, errNoCall
}

type place int

const (
	atLineStart place = iota
	inLine
	inFence
)

var evidentStart = lazily(markerPattern + `|<function=`)

// candidates walks the places where a call could start: each line's start, and
// each marker that is not in a quotation or in inline code.
type candidates struct {
	text string
	at   int
	// fence is what opened the code block that at is in.
	fence string
}

// next returns the next place, or -1 at the end.
func (c *candidates) next() (int, place) {
	for c.at < len(c.text) {
		start := strings.LastIndexByte(c.text[:c.at], '\n') + 1
		line, _, _ := strings.Cut(c.text[start:], "\n")
		at, end := c.at, start+len(line)+1
		c.at = end
		indented := start > 0 && slices.ContainsFunc([]string{"    ", "\t"}, func(indent string) bool { return strings.HasPrefix(line, indent) })
		switch fence := strings.TrimSpace(fenceLine().FindString(line)); {
		case fence != "" && c.fence == "":
			c.fence = fence
		case fence != "" && strings.HasPrefix(fence, c.fence):
			c.fence = ""
		case c.fence != "":
			if strings.HasPrefix(line, "{") {
				return at, inFence
			}
		case line == "", indented, strings.HasPrefix(strings.TrimSpace(line), ">"):
		case at == start:
			c.at = at + 1
			return at, atLineStart
		default:
			if found := evidentStart().FindStringIndex(c.text[at : end-1]); found != nil {
				c.at = at + found[1]
				if strings.Count(c.text[start:at+found[0]], "`")%2 == 0 {
					return at + found[0], inLine
				}
			}
		}
	}
	return -1, atLineStart
}
