package files

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"homecode/tools/code"
	"homecode/tools/walk"
)

// A look-up that passes one of these limits finds nothing: half a search cannot
// tell that a name is unique, and would differ from call to call.
const (
	lookupTime     = 300 * time.Millisecond
	maxListed      = 20_000
	maxSearched    = 4_000
	maxCandidates  = 24
	maxDefinitions = 2
	lookupWorkers  = 4
)

// projectFiles lists in order the project's files that are not ignored, or none if there are too many.
func (s *Set) projectFiles(ctx context.Context) []string {
	var (
		mu  sync.Mutex
		all []string
	)
	err := walk.Project(s.ws).Files(ctx, "", func(rel string, entry fs.DirEntry) error {
		mu.Lock()
		defer mu.Unlock()
		if entry.Type().IsRegular() {
			all = append(all, filepath.Join(s.ws.Project, rel))
		}
		if len(all) > maxListed {
			return errors.New("too many files")
		}
		return nil
	})
	if err != nil {
		return nil
	}
	slices.Sort(all)
	return all
}

// parsed is a source file with its symbols, which are found on first use.
type parsed struct {
	version
	symbols func() []code.Symbol
}

func parse(file version) parsed {
	return parsed{file, sync.OnceValue(func() []code.Symbol { return symbolsOf(file) })}
}

// definition is a symbol in a file.
type definition struct {
	file   parsed
	symbol code.Symbol
}

// eachSource shows visit the source files among all, several at a time. It
// reports false if they are too many, or time ran out.
func eachSource(ctx context.Context, all []string, visit func(version)) bool {
	sources := slices.DeleteFunc(slices.Clone(all), func(abs string) bool { return !code.HasSymbols(abs) })
	if len(sources) > maxSearched {
		return false
	}
	var group errgroup.Group
	group.SetLimit(lookupWorkers)
	for _, abs := range sources {
		group.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if file, err := load(abs, maxAttachable); err == nil {
				visit(file)
			}
			return nil
		})
	}
	return group.Wait() == nil
}

// defining returns, for each name, the source files among all that may define it.
func defining(ctx context.Context, all, names []string) map[string][]parsed {
	var mu sync.Mutex
	found := map[string][]parsed{}
	if !eachSource(ctx, all, func(file version) {
		source := parse(file)
		for _, name := range names {
			if mayDefine(file.content, code.OwnName(name)) {
				mu.Lock()
				if len(found[name]) <= maxCandidates {
					found[name] = append(found[name], source)
				}
				mu.Unlock()
			}
		}
	}) {
		return nil
	}
	for name, files := range found {
		slices.SortFunc(files, func(a, b parsed) int { return strings.Compare(a.abs, b.abs) })
		if len(files) > maxCandidates {
			delete(found, name)
		}
	}
	return found
}

// mayDefine reports whether a word stands anywhere in content that no language keeps for uses.
func mayDefine(content, word string) bool {
	for rest := 0; ; {
		offset := strings.Index(content[rest:], word)
		if offset < 0 {
			return false
		}
		before := content[:rest+offset]
		rest += offset + len(word)
		if before != "" && isWordByte(before[len(before)-1]) || rest < len(content) && isWordByte(content[rest]) {
			continue
		}
		lead := strings.TrimRight(before, " \t")
		isUse := slices.ContainsFunc([]string{"(", "=", "!", "[", "+", `"`, "'", "->", "return", "await", "new", "import", "assert", "if"}, func(mark string) bool {
			return strings.HasSuffix(lead, mark)
		})
		isMember := strings.HasSuffix(before, ".") && !strings.Contains(before[strings.LastIndexByte(before, '\n')+1:], "fun ") &&
			!strings.HasPrefix(strings.TrimLeft(content[rest:], " "), "=")
		if !isUse && !isMember {
			return true
		}
	}
}

func isWordByte(b byte) bool {
	return b == '_' || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

// definitions returns the one or two definitions of a name in files, else none.
// Of "shop.total", where shop is no type, the last word alone counts.
func definitions(ctx context.Context, files []parsed, name string) []definition {
	var found []definition
	for _, file := range files {
		if ctx.Err() != nil {
			return nil
		}
		if !strings.Contains(file.content, code.OwnName(name)) {
			continue
		}
		for _, symbol := range file.symbols() {
			if strings.HasSuffix("."+code.PlainName(symbol.Name), "."+name) && symbol.Kind != "prototype" && symbol.Kind != "impl" {
				found = append(found, definition{file, symbol})
			}
		}
	}
	switch {
	case len(found) == 0 && name != code.OwnName(name):
		return definitions(ctx, files, code.OwnName(name))
	case len(found) > maxDefinitions:
		return nil
	}
	return found
}
