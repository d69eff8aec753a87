package code

import (
	"cmp"
	"strings"
)

// preamble is what stands before a declaration, with the white space that follows each part.
type preamble struct{ all, comments, decorators, export string }

func preambleOf(src string, d definition) preamble {
	p := preamble{all: src[d.Start:d.head]}
	for i, n := range d.preamble {
		end := d.head
		if i+1 < len(d.preamble) {
			end = d.preamble[i+1].start
		}
		if n.decorator {
			p.decorators += src[n.start:end]
		} else {
			p.comments += src[n.start:end]
		}
	}
	for _, export := range []string{"export ", "export default "} {
		if strings.HasPrefix(src[d.head:], export) {
			p.export = export
		}
	}
	return p
}

// inherit returns the new code with the parts of old's preamble that it lacks.
// They go to the definition with old's name, or else to the first.
func inherit(fresh fragment, src []byte, old definition) string {
	start := len(indentOf(fresh.text))
	heir := definition{Symbol: Symbol{Start: start}, head: start}
	if heirs := prefer(fresh.definitions, func(d definition) bool { return OwnName(d.Name) == OwnName(old.Name) }); len(heirs) > 0 {
		heir = heirs[0]
	} else if hasAnyPrefix(fresh.text[start:], "/", "#", "@", "[[") {
		return fresh.text // the parser made nothing of it, but it has a preamble
	}
	had, has := preambleOf(string(src), old), preambleOf(fresh.text, heir)
	lead := has.all
	switch {
	case has.all == "":
		lead = had.all
	case has.comments == "" && had.comments != "", has.decorators == "" && had.decorators != "":
		lead = cmp.Or(has.comments, had.comments) + cmp.Or(has.decorators, had.decorators)
	}
	if has.export == "" && !strings.Contains("\n"+fresh.text, "\nexport ") {
		lead += had.export
	}
	return fresh.text[:heir.Start] + strings.ReplaceAll(lead, "\r\n", "\n") + fresh.text[heir.head:]
}
