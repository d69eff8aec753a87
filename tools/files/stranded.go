package files

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"homecode/tools/code"
)

// maxStranded is the most lost definitions whose uses are sought.
const maxStranded = 3

// stranded tells the model of names that a change leaves in use with no
// definition. That is how half a rename looks, and no syntax check sees it.
func (s *Set) stranded(ctx context.Context, c change) (note string) {
	after := version{abs: c.abs, content: c.after}
	had, has := definedNames(symbolsOf(c.version)), definedNames(symbolsOf(after))
	lost, gained := without(had, has), without(has, had)
	if len(lost) == 0 {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	others := without(s.projectFiles(ctx), []string{c.abs})
	for _, name := range lost[:min(len(lost), maxStranded)] {
		users := s.usersOf(ctx, name, after, others)
		if users == nil {
			continue
		}
		note += fmt.Sprintf("\n%s is no longer defined, but is still used in %s.", name, listed(users))
		if len(lost) == 1 && len(gained) == 1 {
			note += fmt.Sprintf(" If you renamed it, call rename with old=%s and new=%s.", name, gained[0])
		}
	}
	return note
}

// usersOf names the files that use an identifier, unless one of them defines it. It looks in changed and the others.
func (s *Set) usersOf(ctx context.Context, name string, changed version, others []string) (users []string) {
	var mu sync.Mutex
	var defined bool
	visit := func(file version) {
		if _, uses, _ := code.Rename(file.abs, []byte(file.content), name, name); uses > 0 {
			defines := slices.Contains(definedNames(symbolsOf(file)), name)
			mu.Lock()
			defer mu.Unlock()
			users, defined = append(users, s.name(file.abs)), defined || defines
		}
	}
	visit(changed)
	if !eachSource(ctx, others, visit) || defined {
		return nil
	}
	slices.Sort(users)
	return users
}

// definedNames leaves out members, since any type may have one of the same name.
func definedNames(symbols []code.Symbol) (names []string) {
	for _, symbol := range symbols {
		if name := code.PlainName(symbol.Name); symbol.Kind != "import" && !strings.Contains(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// without returns the items that are not among the sorted others.
func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool {
		_, found := slices.BinarySearch(others, item)
		return found
	})
}
