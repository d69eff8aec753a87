package check

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"homecode/tools"
)

// test is a command line of the model's that runs tests and exits with their status.
type test struct {
	// alone means that the line does nothing else, but for cd.
	alone  bool
	covers func(path string) bool
}

func everything(string) bool { return true }

// runners holds, by manifest, how a command that runs tests starts. Those under "" may test any language.
var runners = sync.OnceValue(func() map[string]*regexp.Regexp {
	starts := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`^(` + pattern + `)( |$)`) }
	return map[string]*regexp.Regexp{
		"go.mod":         starts(`go test`),
		"pyproject.toml": starts(`((uv|poetry) run )?(\S*python[\d.]* -m )?(\S*/)?(pytest|unittest( discover)?)`),
		"Cargo.toml":     starts(`cargo test`),
		"package.json":   starts(`(npm|pnpm|yarn|bun)( run)? test|(npx )?(\S*/)?(jest|vitest( run)?)|node --test`),
		"":               starts(`(make|mvn|gradle|\./gradlew) (test|check)`),
	}
})

// readTest reports whether a command line ends in a test. A pipe, an & or a
// following command would hide its status.
func (c *Checker) readTest(command string) (test, bool) {
	calls := sequence(command)
	if named := sequence(c.Command); c.Command != "" {
		if strings.TrimSpace(command) == c.Command {
			return test{alone: true, covers: everything}, true
		}
		start := len(calls) - len(named)
		if len(named) == 0 || start < 0 || slices.ContainsFunc(named, isOther) || !slices.EqualFunc(calls[start:], named, slices.Equal) {
			return test{}, false
		}
		_, alone := c.leadUp(calls[:start])
		return test{alone: alone, covers: everything}, true
	}
	if len(calls) == 0 {
		return test{}, false
	}
	dir, alone := c.leadUp(calls[:len(calls)-1])
	last := calls[len(calls)-1]
	for manifest, runner := range runners() {
		if start := runner.FindString(strings.Join(last, " ")); start != "" {
			operands := slices.DeleteFunc(last[min(len(strings.Fields(start)), len(last)):], func(word string) bool { return strings.HasPrefix(word, "-") })
			return test{alone: alone, covers: func(path string) bool { return tests(manifest, dir, operands, path) }}, true
		}
	}
	return test{}, false
}

// leadUp returns the folder in which some calls end, and whether they do nothing but go there.
func (c *Checker) leadUp(calls [][]string) (dir string, onlyMoves bool) {
	workspace, onlyMoves := c.Workspace, true
	for _, words := range calls {
		if len(words) == 2 && words[0] == "cd" {
			workspace.Dir = workspace.Abs(words[1])
		} else {
			onlyMoves = false
		}
	}
	return workspace.Dir, onlyMoves
}

// tests reports whether a manifest's runner, started in dir with these operands, tests a file.
func tests(manifest, dir string, operands []string, path string) bool {
	if manifest != "" && !slices.ContainsFunc(toolchains(), func(chain toolchain) bool {
		return chain.manifests[0] == manifest && slices.Contains(chain.extensions, filepath.Ext(path))
	}) {
		return false
	}
	if len(operands) == 0 {
		operands = []string{"."}
	}
	covered := false
	for _, operand := range operands {
		operand, descends := strings.CutSuffix(operand, "/...")
		target := tools.Workspace{Dir: dir}.Abs(operand)
		switch info, err := os.Stat(target); {
		case err != nil: // it picks some tests by name
			return false
		case manifest == "go.mod":
			covered = covered || target == filepath.Dir(path) || descends && tools.Within(target, path)
		case info.IsDir():
			covered = covered || tools.Within(target, path) || strings.HasPrefix(info.Name(), "test") && tools.Within(filepath.Dir(target), path)
		default:
			covered = covered || strings.Contains(info.Name(), strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
		}
	}
	return covered
}

// sequence returns the words of the commands that a line runs one after
// another. Anything but a simple command in the foreground has none.
func sequence(command string) (calls [][]string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil
	}
	var follow func(stmts ...*syntax.Stmt)
	follow = func(stmts ...*syntax.Stmt) {
		for _, stmt := range stmts {
			var words []string
			switch cmd := stmt.Cmd.(type) {
			case *syntax.BinaryCmd:
				if cmd.Op == syntax.AndStmt && !stmt.Background {
					follow(cmd.X, cmd.Y)
					continue
				}
			case *syntax.CallExpr:
				if !stmt.Background && !stmt.Negated {
					words = literals(cmd.Args)
				}
			}
			calls = append(calls, words)
		}
	}
	follow(file.Stmts...)
	return calls
}

func isOther(words []string) bool { return words == nil }

// literals returns words without their outer quotes. Nothing in them is expanded.
func literals(words []*syntax.Word) (texts []string) {
	for _, word := range words {
		var text strings.Builder
		_ = syntax.NewPrinter().Print(&text, word) // a Builder does not fail
		texts = append(texts, strings.Trim(text.String(), `"'`))
	}
	return texts
}
