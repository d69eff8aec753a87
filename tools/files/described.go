package files

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
	"homecode/tools/code"
	"homecode/tools/words"
)

// A right guess saves the model a search and a read. A wrong one costs the
// reading of maxGuessed bytes, which is less than one of those steps.
const (
	maxGuessed = 2500
	maxGuesses = 3
	// maxDescribing is how much of a message counts; maxTerms must fit a bit mask.
	maxDescribing = 1 << 10
	maxTerms      = 64
	minTerm       = 3
	// likelyFiles is how many files are parsed.
	likelyFiles = 5
	// nameWeight is what a word counts in a name, against once in the code.
	nameWeight = 3
	// closeSecond is the share of the best score that earns a place too.
	closeSecond = 0.8
	// usualSize is the size in bytes beyond which a text holds words by chance.
	usualSize = 1500
)

var describing = sync.OnceValue(func() (p struct {
	test, piece *regexp.Regexp
	filler      []string
}) {
	p.test = regexp.MustCompile(`(^|[/_.])(tests?|specs?|testdata|examples?)[/_.]|Tests?\.\w+$`)
	p.piece = regexp.MustCompile(`\p{Lu}?\p{Ll}+|\p{Lu}+|\pN+`)
	p.filler = words.Stems("please fix make change add also want need use like would could get give say way " +
		"code file function method project test bug wrong instead actually")
	return p
})

// terms are the beginnings of a message's telling words. A bit of a mask stands for each.
type terms []string

func termsOf(message string) (found terms) {
	for _, stem := range words.Stems(tools.Head(message, maxDescribing)) {
		if term := strings.TrimSuffix(stem, "i"); len(term) >= minTerm && !slices.Contains(describing().filler, stem) { // "expiri" is of "expiry"
			found = append(found, term)
		}
	}
	return found[:min(len(found), maxTerms)]
}

// in returns the terms with which a word of text begins, or a part of an identifier.
func (t terms) in(text string) (mask uint64) {
	lower := strings.ToLower(text)
	if len(lower) != len(text) {
		text = lower
	}
	isSmall := func(b byte) bool { return 'a' <= b && b <= 'z' }
	for i, term := range t {
		for at := 0; ; at++ {
			offset := strings.Index(lower[at:], term)
			if offset < 0 {
				break
			}
			if at += offset; at == 0 || !isSmall(lower[at-1]) || isSmall(text[at-1]) && !isSmall(text[at]) {
				mask |= 1 << i
				break
			}
		}
	}
	return mask
}

// candidate is a file or a symbol, and how it fits a message.
type candidate struct {
	definition
	inName, inText uint64
	size           int
	score          float64
}

// rank puts the best fit first. A term counts for more the fewer candidates hold it.
func (t terms) rank(candidates []candidate) {
	for i := range t {
		holders := 0
		for _, c := range candidates {
			holders += int(c.inText >> i & 1)
		}
		rarity := math.Log(1 + float64(len(candidates))/float64(max(holders, 1)))
		for j, c := range candidates {
			chance := 1 + math.Log(max(1, float64(c.size)/usualSize))/4
			candidates[j].score += rarity * (nameWeight*float64(c.inName>>i&1)*t.share(c.symbol.Name) + float64(c.inText>>i&1)/chance)
		}
	}
	slices.SortFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.file.abs, b.file.abs), a.symbol.Start-b.symbol.Start)
	})
}

// share returns how much of a name's words the terms account for.
func (t terms) share(name string) float64 {
	pieces := describing().piece.FindAllString(code.OwnName(name), -1)
	matched := 0
	for _, piece := range pieces {
		if t.in(piece) != 0 {
			matched++
		}
	}
	return float64(1+matched) / float64(1+len(pieces))
}

// described returns the symbols that a message's words fit best: in the files
// that it names, or else anywhere, as long as the model has seen no code.
func (s *Set) described(ctx context.Context, message string, named []parsed, project func() []string) (guesses []definition) {
	t, files := termsOf(message), named
	for _, file := range named {
		t = slices.DeleteFunc(t, func(term string) bool { return terms{term}.in(s.name(file.abs)) != 0 })
	}
	if len(t) > 0 && len(named) == 0 && s.seenNothing() {
		files = s.likely(ctx, t, project())
	}
	for _, m := range mentions(message) { // in the likeliest files, a word with a capital is a name
		if m.weak && m.symbol != "" {
			guesses = append(guesses, definitions(ctx, files, m.symbol)...)
		}
	}
	if guesses == nil {
		guesses = t.fitting(files)
	}
	room := maxGuessed
	return slices.DeleteFunc(guesses[:min(len(guesses), maxGuesses)], func(d definition) bool {
		room -= d.symbol.End - d.symbol.Start
		return room < 0 || ctx.Err() != nil
	})
}

// fitting returns the best fit among the files' symbols and its close seconds,
// unless they may share the words by chance.
func (t terms) fitting(files []parsed) (best []definition) {
	var candidates []candidate
	var present uint64
	for _, file := range files {
		for _, symbol := range innermost(file.symbols()) {
			text := file.content[symbol.Start:symbol.End]
			c := candidate{definition: definition{file, symbol}, inName: t.in(code.OwnName(symbol.Name)), inText: t.in(text), size: len(text)}
			candidates, present = append(candidates, c), present|c.inText
		}
	}
	t.rank(candidates)
	for _, c := range candidates[:min(len(candidates), maxGuesses)] {
		shared, whollyNamed := bits.OnesCount64(c.inText), c.inName != 0 && t.share(c.symbol.Name) == 1
		telling := whollyNamed || shared >= 2 && (c.inName != 0 || 2*shared >= len(t))
		leads := 2*shared >= bits.OnesCount64(present) && c.score >= closeSecond*candidates[0].score
		if telling && leads || whollyNamed && c.size <= tinyFile/2 {
			best = append(best, c.definition)
		}
	}
	return best
}

// likely returns the source files that hold most of the terms, tests aside.
func (s *Set) likely(ctx context.Context, t terms, project []string) []parsed {
	var mu sync.Mutex
	var candidates []candidate
	sources := slices.DeleteFunc(slices.Clone(project), func(abs string) bool { return describing().test.MatchString(s.ws.FromRoot(abs)) })
	if !eachSource(ctx, sources, func(file version) {
		base := filepath.Base(file.abs)
		c := candidate{inName: t.in(strings.TrimSuffix(base, filepath.Ext(base))), inText: t.in(file.content), size: len(file.content)}
		c.file.abs = file.abs
		mu.Lock()
		defer mu.Unlock()
		candidates = append(candidates, c)
	}) {
		return nil
	}
	t.rank(candidates)
	var files []parsed
	for _, c := range candidates[:min(len(candidates), likelyFiles)] {
		if c.inText != 0 && s.attachable(c.file.abs) {
			if file, err := load(c.file.abs, maxAttachable); err == nil {
				files = append(files, parse(file))
			}
		}
	}
	return files
}

// innermost leaves out imports, and the symbols that hold others.
func innermost(symbols []code.Symbol) (inner []code.Symbol) {
	for i, symbol := range symbols {
		if symbol.Kind != "import" && (i+1 == len(symbols) || symbols[i+1].Depth <= symbol.Depth) {
			inner = append(inner, symbol)
		}
	}
	return inner
}

func (s *Set) seenNothing() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.seen) == 0
}
