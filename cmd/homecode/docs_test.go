package main

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// manualPage is one Markdown file, by its path from the checkout.
type manualPage struct{ path, text string }

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	inlineCode = regexp.MustCompile("`` .*? ``|`[^`\n]+`")
)

func readPage(t *testing.T, name string) manualPage {
	t.Helper()
	text, err := os.ReadFile(path.Join(checkout, name))
	check(t, err)
	return manualPage{name, string(text)}
}

func readManual(t *testing.T) []manualPage {
	t.Helper()
	names, err := fs.Glob(os.DirFS(checkout), "docs/*.md")
	check(t, err)
	var pages []manualPage
	for _, name := range append(names, "README.md", "CHANGELOG.md") {
		pages = append(pages, readPage(t, name))
	}
	return pages
}

func (p manualPage) prose() string { return fencedCode.ReplaceAllString(p.text, "") }

func codeSpans(text string) []string {
	var spans []string
	for _, span := range inlineCode.FindAllString(text, -1) {
		spans = append(spans, strings.ReplaceAll(strings.Trim(span, "` "), `\|`, "|"))
	}
	return spans
}

// code returns the page's code spans and the lines of its code blocks.
func (p manualPage) code() []string {
	code := codeSpans(p.prose())
	for _, block := range fencedCode.FindAllStringSubmatch(p.text, -1) {
		code = append(code, strings.Split(block[2], "\n")...)
	}
	return code
}

// column returns the code spans of every table column that has one of the headings.
func (p manualPage) column(headings ...string) []string {
	var spans []string
	for _, table := range regexp.MustCompile(`(?m)(^\|.*\n)+`).FindAllString(p.prose(), -1) {
		rows := strings.Split(strings.TrimSpace(strings.ReplaceAll(table, `\|`, "/")), "\n")
		for i, heading := range strings.Split(rows[0], "|") {
			for _, row := range rows[1:] {
				if cells := strings.Split(row, "|"); slices.Contains(headings, strings.TrimSpace(heading)) && i < len(cells) {
					spans = append(spans, codeSpans(cells[i])...)
				}
			}
		}
	}
	return spans
}

// captured returns what the pattern's group matches in the texts.
func captured(pattern string, texts ...string) []string {
	var found []string
	compiled := regexp.MustCompile(pattern)
	for _, text := range texts {
		for _, match := range compiled.FindAllStringSubmatch(text, -1) {
			found = append(found, match[1])
		}
	}
	return found
}

// literals returns the string literals of the program's source below a folder.
func literals(t *testing.T, folder string) []string {
	t.Helper()
	var found []string
	source := os.DirFS(checkout)
	check(t, fs.WalkDir(source, folder, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(source, name)
		var tokens scanner.Scanner
		tokens.Init(token.NewFileSet().AddFile(entry.Name(), -1, len(text)), text, nil, 0)
		for _, kind, quoted := tokens.Scan(); kind != token.EOF; _, kind, quoted = tokens.Scan() {
			if value, err := strconv.Unquote(quoted); kind == token.STRING && err == nil {
				found = append(found, value)
			}
		}
		return err
	}))
	return found
}

func allLiterals(t *testing.T) []string {
	t.Helper()
	var found []string
	for _, folder := range strings.Fields("cmd agent personas tools install catalog llama hardware") {
		found = append(found, literals(t, folder)...)
	}
	return found
}

// among reports each name that is not a known one.
func among(t *testing.T, names, known []string, complaint string) {
	t.Helper()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(known, name) {
			t.Errorf("%s: %s", complaint, name)
		}
	}
}

// documented reports each name that the pattern finds in no page's code.
func documented(t *testing.T, names []string, pattern string, pages ...manualPage) {
	t.Helper()
	if len(names) == 0 {
		t.Fatal("the test finds no names in the program")
	}
	var mentioned []string
	for _, page := range pages {
		mentioned = append(mentioned, captured(pattern, page.code()...)...)
	}
	among(t, names, mentioned, "the manual lacks")
}

const flagPattern = `(?:^|[\s\[])(--?[a-z][\w-]*)`

func wholeRoot() *cobra.Command {
	root := newRoot(&app{})
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpFlag()
	root.InitDefaultVersionFlag()
	return root
}

// commandsBelow returns a command and those below it. The shells of completion count as its argument.
func commandsBelow(parent *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{parent}
	for _, command := range parent.Commands() {
		if !command.Hidden && parent.Name() != "completion" {
			commands = append(commands, commandsBelow(command)...)
		}
	}
	return commands
}

func flagNames(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, "--"+flag.Name)
		}
		if flag.Shorthand != "" {
			names = append(names, "-"+flag.Shorthand)
		}
	})
	return names
}

func TestDocsListEveryCommandAndFlag(t *testing.T) {
	root, reference, pages := wholeRoot(), readPage(t, "docs/commands.md"), readManual(t)
	listed := strings.Join(reference.column("Command"), " \n") + " "
	among(t, flagNames(root.LocalFlags()), captured(flagPattern, reference.column("Flag")...), "docs/commands.md lacks")
	for _, command := range commandsBelow(root)[1:] {
		if !strings.Contains(listed, strings.TrimPrefix(command.CommandPath(), "homecode ")+" ") {
			t.Errorf("docs/commands.md lacks: %s", command.CommandPath())
		}
		var flags []string
		for _, page := range pages {
			if strings.Contains(page.text, command.CommandPath()) {
				flags = append(flags, captured(flagPattern, page.code()...)...)
			}
		}
		among(t, flagNames(command.LocalFlags()), flags, "no page on "+command.CommandPath()+" has its flag")
	}
}

func TestDocsNameOnlyRealCommandsAndFlags(t *testing.T) {
	root := wholeRoot()
	// The manual also names the flags that homecode gives to other programs.
	own, passedOn := []string(nil), captured(flagPattern, allLiterals(t)...)
	for _, command := range commandsBelow(root) {
		own = append(own, flagNames(command.LocalFlags())...)
	}
	among(t, captured(flagPattern, readPage(t, "docs/commands.md").column("Flag")...), flagNames(root.LocalFlags()), "docs/commands.md lists an unknown flag")
	quoted := regexp.MustCompile(`'[^']*'|"[^"]*"`)
	for _, page := range readManual(t) {
		if page.path != "docs/servers.md" { // its subject is other programs and their flags
			among(t, captured(`^(--[a-z][\w-]*)`, codeSpans(page.prose())...), slices.Concat(own, passedOn), page.path+" has an unknown flag")
		}
		for _, line := range page.code() {
			for _, arguments := range captured(`(?:^|[|(] ?|&& |^(?:\w+=\S* )+)homecode ([^|&>#)]*)`, quoted.ReplaceAllString(line, "TEXT")) {
				command, rest, _ := root.Find(strings.Fields(arguments))
				if len(rest) > 0 && command.HasSubCommands() && regexp.MustCompile(`^[a-z]+$`).MatchString(rest[0]) {
					t.Errorf("%s has an unknown command: %s", page.path, line)
				}
				among(t, captured(flagPattern, arguments), slices.Concat(flagNames(command.LocalFlags()), flagNames(command.InheritedFlags()), []string{"--help"}),
					page.path+" gives "+command.CommandPath()+" an unknown flag")
			}
		}
	}
}

// askEveryRole returns what the REPL answers to a /command in each bundled role.
func askEveryRole(t *testing.T, line string) []string {
	t.Helper()
	u := newUser(t)
	u.setenv("SEARXNG_URL", u.withModel().URL) // never called, but web_search exists only with a service
	files, err := os.ReadDir(path.Join(checkout, "personas/roles"))
	check(t, err)
	var answers []string
	for _, file := range files {
		answers = append(answers, u.pipe(line+"\n", "--role", strings.TrimSuffix(file.Name(), ".md")).expect(0).stdout)
	}
	return answers
}

// listAfter returns the right names that an error offers for a wrong one.
func (o outcome) listAfter(lead string) []string {
	o.t.Helper()
	contains(o.t, o.stderr, lead)
	_, list, _ := strings.Cut(o.stderr, lead)
	list, _, _ = strings.Cut(list, "\n")
	return captured(`(\w+)`, list)
}

func TestDocsAndSlashCommands(t *testing.T) {
	const pattern = `(?:^|, )(/[a-zA-Z-]+)(?:$| |\b)`
	pages := readManual(t)
	commands := slices.Concat(
		captured(pattern, codeSpans(strings.Join(askEveryRole(t, "/help"), "\n"))...),
		captured(`^(/[a-zA-Z-]+)$`, slices.Concat(literals(t, "cmd/internal/lisaview"), literals(t, "cmd/internal/roomview"))...))
	documented(t, commands, pattern, pages...)
	// What else starts with a slash is a folder or a server's route.
	paths := captured(`(?:^|\s)(/[a-zA-Z-]+)(?:$|[/?])`, allLiterals(t)...)
	for _, page := range pages {
		among(t, captured(pattern, page.column("Command")...), commands, page.path+" lists an unknown command")
		among(t, captured(`^(/[a-zA-Z-]+)(?:$| )`, codeSpans(page.prose())...), slices.Concat(commands, paths), page.path+" has an unknown command")
	}
}

func TestDocsAndTools(t *testing.T) {
	const pattern = `^(\w+)(?:$|\()`
	signatures := map[string]string{}
	for _, signature := range captured("(?m)^- `(.+?)`", askEveryRole(t, "/tools")...) {
		name, _, _ := strings.Cut(signature, "(")
		signatures[name] = signature
	}
	if len(signatures) == 0 {
		t.Fatal("/tools lists no signatures")
	}
	u := newUser(t)
	u.withModel()
	u.write("~/.config/homecode/roles/probe.md", "---\ntools: [nothing_like_a_tool]\n---\nYou probe.\n")
	pages, names := readManual(t), u.run("--role", "probe").listAfter("there are")
	documented(t, names, pattern, pages...)
	lisas := literals(t, "agent/lisa") // no role can be granted her own tools
	for _, page := range pages {
		listed := page.column("Tool", "Behind `tool`")
		among(t, captured(pattern, listed...), slices.Concat(names, lisas), page.path+" lists an unknown tool")
		for _, span := range listed {
			if name, _, called := strings.Cut(span, "("); called && signatures[name] != "" && signatures[name] != span {
				t.Errorf("%s has %s, but the tool is %s", page.path, span, signatures[name])
			}
		}
	}
}

func TestDocsAndVariables(t *testing.T) {
	const pattern = `\b([A-Z]+(?:_[A-Z]+)+)\b`
	pages, everywhere := readManual(t), allLiterals(t)
	documented(t, slices.Concat(
		captured(`^([A-Z]+(?:_[A-Z]+)+)$`, slices.Concat(literals(t, "cmd/internal/config"), literals(t, "cmd/internal/launch"))...),
		captured(`^(HOMECODE_\w+)=?$`, everywhere...)), pattern, pages...)
	known := captured(`^([A-Z_]+)=?$`, everywhere...)
	for _, page := range pages {
		named := slices.Concat(captured(pattern, page.column("Variable", "Moved by")...), captured(`\b(HOMECODE_\w+)`, page.text))
		among(t, named, known, page.path+" has an unknown variable")
	}
}

func TestDocsAndSettings(t *testing.T) {
	u, page := newUser(t), readPage(t, "docs/configuration.md")
	u.write("~/.config/homecode/config.toml", "nothing_like_a_key = 1\n")
	keys := u.run("--scan").listAfter("the keys here are")
	among(t, keys, page.column("Key"), page.path+" lacks")
	among(t, page.column("Key"), keys, page.path+" has an unknown key")

	for _, block := range fencedCode.FindAllStringSubmatch(page.text, -1) {
		if block[1] == "toml" {
			u.write("~/.config/homecode/config.toml", block[2])
			u.run("--scan").expect(0)
		}
	}
}

// anchors returns the fragments by which GitHub links to a page's headings.
func (p manualPage) anchors() []string {
	var anchors []string
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range captured(`(?m)^#+ (.+)`, p.prose()) {
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-"))
	}
	return anchors
}

func TestDocsLinksResolve(t *testing.T) {
	index := readPage(t, "README.md")
	for _, page := range readManual(t) {
		if path.Dir(page.path) == "docs" && !strings.Contains(index.text, "("+page.path+")") {
			t.Errorf("README.md does not link to %s", page.path)
		}
		for _, link := range captured(`\]\(([^:)]+)\)`, inlineCode.ReplaceAllString(page.prose(), "")) {
			file, anchor, _ := strings.Cut(link, "#")
			target := page.path
			if file != "" {
				target = path.Join(path.Dir(page.path), file)
			}
			if _, err := os.Stat(path.Join(checkout, target)); err != nil {
				t.Errorf("%s links to a missing file: %s", page.path, link)
			} else if anchor != "" && !slices.Contains(readPage(t, target).anchors(), anchor) {
				t.Errorf("%s links to a missing heading: %s", page.path, link)
			}
		}
	}
}
