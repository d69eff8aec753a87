//go:build cgo

package code

import (
	"bytes"
	"regexp"
	"strings"
	"sync"
)

// gap is valid syntax that a grammar lacks. Filling the pattern's first group
// with one character turns it into syntax that the grammar has.
type gap struct {
	pattern *regexp.Regexp
	fill    byte
}

func gapOf(pattern string, fill byte) gap { return gap{regexp.MustCompile(pattern), fill} }

var scriptGaps = sync.OnceValue(func() []gap {
	return []gap{
		// A generic call signature that follows another without a semicolon.
		gapOf(`[\w\])>}'"]\r?\n(?:\s*(?://.*|/\*(?:[^*]|\*+[^*/])*\*+/))*\s*([ \t])<\s*\w+(?:>\(| extends\s| = |,\s)`, ';'),
		gapOf(`\bexport (type) \*`, ' '),
		gapOf(`\bimport (defer|source) [\w*]+ (?:as|from)\b`, ' '),
		gapOf(`\bfrom ['"][^'"\n]*['"] ((?:with|assert) \{[^}]*\})`, ' '),
		gapOf(`[<,]\s*(in out|in|out) [A-Z]`, ' '), // variance
		gapOf(`\b(import\(['"][^'"\n]*['"]\))\.[A-Z]`, '_'),
		gapOf(`\btypeof (import\(['"][^'"\n]*['"]\))`, '_'),
		gapOf(`[^&](&)[^&]`, '|'), // in the text or an attribute of JSX
	}
})

var kotlinGaps = sync.OnceValue(func() []gap {
	return []gap{
		gapOf(`\bclass \w+(?:<.*>)?(\s*\n)\s*(?:@?\w+(?:\(.*\))?\s+)*constructor\b`, ' '),
		gapOf(`(?m)^\s*(get|set)\([^()]+\)\s*$`, '_'), // a call, not an accessor
		// Modifiers used as names.
		gapOf(`\b(final|open|data|inner|sealed|value|actual|expect|external|internal|operator|annotation|const|suspend|inline)\s*[-+=.,:)\[]`, '_'),
		gapOf(`(?m)^\s*(context\(.*\))\s*$`, ' '),
		gapOf(`(?m)^\s*(?:!?is [\w.]+|else) (if .*)->`, ' '), // a guard
		gapOf(`(\$\$+)"`, ' '),
	}
})

var rustGaps = sync.OnceValue(func() []gap {
	return []gap{
		gapOf(`\b(unsafe) extern "\w+" \{`, ' '),
		gapOf(`\b(safe|unsafe) static\b`, ' '),
		gapOf(`\b(safe) fn\b`, ' '),
		gapOf(`#!?\[(unsafe)\(`, '_'),
	}
})

var javaGaps = sync.OnceValue(func() []gap {
	return []gap{
		gapOf(`\bimport (module) `, ' '),
		gapOf(`\b(?:case|instanceof) ((?:\w+\.)+)[A-Z]\w*\(`, ' '), // a qualified record pattern
		gapOf(`\bcase (final) `, ' '),
		gapOf(`\bcase \w+ _((?:,\s*\w+ _)+)`, ' '),
		gapOf(`\b(this|super)\(`, '_'), // after other statements
	}
})

// bridgeGaps rewrites what the grammar would wrongly reject. No byte moves.
func bridgeGaps(l language, src []byte) []byte {
	var gaps []gap
	switch l {
	case tsx, typescript:
		gaps = scriptGaps()
	case kotlin:
		gaps = kotlinGaps()
	case rust:
		gaps = rustGaps()
	case java:
		gaps = javaGaps()
	}
	src = bytes.Clone(src)
	for _, g := range gaps {
		for _, match := range g.pattern.FindAllSubmatchIndex(src, -1) {
			copy(src[match[2]:], bytes.Repeat([]byte{g.fill}, match[3]-match[2]))
		}
	}
	return src
}

var topLevelAnnotation = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(@[\w.]{3,}(?:\((?:[^()]|\([^()]*\))*\))?)[ \t]*(?://.*)?\r?$`)
})

// hideAnnotations turns Kotlin's top-level annotations into comments. The grammar
// often takes them for the start of an expression, which swallows the declaration.
func hideAnnotations(src []byte) []byte {
	src = bytes.Clone(src)
	for _, match := range topLevelAnnotation().FindAllSubmatchIndex(src, -1) {
		copy(src[match[2]:], "/*"+strings.Repeat(" ", match[3]-match[2]-4)+"*/")
	}
	return src
}
