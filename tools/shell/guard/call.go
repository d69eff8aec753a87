package guard

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"

	"homecode/tools"
)

func (g *guard) callExpr(c *syntax.CallExpr) {
	if len(c.Args) == 0 {
		for _, a := range c.Assigns {
			g.assignNode(a, false)
		}
		return
	}
	var args []arg
	// ends holds where each argument's word ends in the line, if it is the word's only argument.
	var ends []uint
	for _, word := range c.Args {
		expanded := g.word(word)
		for range expanded {
			ends = append(ends, 0)
		}
		if args = append(args, expanded...); len(expanded) == 1 && g.scripts == 1 {
			ends[len(ends)-1] = word.End().Offset()
		}
	}
	if len(c.Assigns) == 0 {
		g.call(args, ends)
		return
	}
	before := g.clone()
	for _, a := range c.Assigns {
		g.assignNode(a, true)
	}
	g.call(args, ends)
	g.vars, g.exported = before.vars, before.exported
}

// call judges a simple command. ends is nil, or lines up with the end of args.
func (g *guard) call(args []arg, ends []uint) {
	g.depth++
	defer func() { g.depth-- }()
	for len(args) > 0 && !args[0].sure && args[0].text == "" {
		g.opaque(wordsOf(args)...)
		args = args[1:]
	}
	if len(args) == 0 || !g.step(len(args)) {
		return
	}
	name := filepath.Base(args[0].text)
	g.deny(strings.ToLower(name), args[1:]) // macOS finds a program in any letter case.
	// A program elsewhere may be anything, whatever it is called.
	genuine := args[0].sure && (args[0].text == name || oneOf(filepath.Dir(args[0].text), "/bin /usr/bin") && !isBuiltin(name))
	if !genuine {
		g.run(args)
	}
	if g.unwrap(name, args, ends) || g.builtin(name, args) {
		return
	}
	switch {
	case name == "git":
		g.git(args, ends)
	case name == "find":
		g.find(args)
	case !genuine:
	case !g.reader(name, args):
		g.run(args)
	}
}

// run adds a command that may do anything.
func (g *guard) run(args []arg) {
	if strings.Contains(args[0].text, "/") {
		g.names(args[:1])
	}
	secret := g.names(args[1:])
	key := grantKey(args)
	if secret {
		key = ""
	}
	g.change(key, wordsOf(args)...)
}

const withSubcommands = `git go cargo rustup npm npx pnpm pnpx yarn bun bunx deno pip pip3 pipx uv uvx poetry pdm hatch conda mamba
	bundle gem rake rails composer mvn mvnw gradle gradlew dotnet swift zig mix stack cabal bazel make just task
	docker podman kubectl helm terraform gh glab aws gcloud az brew apt apt-get dnf systemctl hg svn jj ruff golangci-lint homecode`

var interpreter = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(python[0-9.]*|node|tsx|ts-node|ruby|perl|php|lua|java|Rscript|source|\.|(ba|da|z|k|fi)?sh)$`)
})

// grantKey returns the program and its subcommand or script, with the options
// between them, so that the key is a prefix of the command.
func grantKey(args []arg) string {
	name, length := filepath.Base(args[0].text), 1
	if oneOf(name, withSubcommands) || interpreter().MatchString(name) {
		for length < len(args) {
			word := args[length].text
			length++
			if interpreter().MatchString(name) && oneOf(word, "-c -e -p -r -") || !strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "+") &&
				!oneOf(args[length-2].text, "-C -c -f --prefix --filter --cwd") {
				break
			}
		}
	}
	key := textsOf(args[:length])
	if !allSure(args[:length]) || !slices.Equal(strings.Fields(strings.Join(key, " ")), key) {
		return ""
	}
	return strings.Join(key, " ")
}

func isBuiltin(name string) bool {
	return oneOf(name, "cd pushd popd read set eval source command builtin exec")
}

// builtin judges the commands that change the shell itself, and reports whether the command was one.
func (g *guard) builtin(name string, args []arg) bool {
	switch {
	case name == "cd" || name == "pushd":
		g.cd(args)
	case name == "popd":
		g.lost = true
	case name == "read":
		g.read(args)
	case name == "set":
		harmless := func(a arg) bool {
			return a.sure && (oneOf(a.text, "pipefail errexit nounset xtrace") || len(a.text) > 1 && strings.Trim(a.text[1:], "euxo") == "" && oneOf(a.text[:1], "- +"))
		}
		if len(args) == 1 || slices.ContainsFunc(args[1:], func(a arg) bool { return !harmless(a) }) {
			g.opaque(wordsOf(args)...)
		}
	case name == "eval":
		g.opaque(wordsOf(args)...)
		g.maybe(func() { g.script(strings.Join(textsOf(args[1:]), " ")) })
	case name == "trap" && len(args) > 2:
		g.opaque(wordsOf(args)...)
		g.subshell(func() { g.script(args[1].text) })
	case name == "source" || name == ".":
		g.run(args)
		g.sourced = true
	case oneOf(name, "alias shopt hash enable unset let mapfile readarray getopts export declare typeset local readonly trap"):
		g.opaque(wordsOf(args)...)
		g.sourced = true
	default:
		return false
	}
	return true
}

func (g *guard) cd(args []arg) {
	target := g.lookup("HOME")
	if len(args) > 1 {
		target = args[len(args)-1]
	}
	dir := g.resolve(target.text)
	logical := filepath.Join(g.dir, target.text)
	if filepath.IsAbs(target.text) {
		logical, g.lost = filepath.Clean(target.text), false
	}
	mayLeave := !target.sure || strings.HasPrefix(target.text, "-") || g.lost && !filepath.IsLocal(target.text)
	// After a symlink, bash takes ".." from the path as written.
	g.lost = g.lost || !target.sure || len(args) > 2 || strings.IndexAny(target.text, "-+") == 0 || dir != logical || !g.isDir(sure(dir))
	if g.dir = dir; mayLeave || g.workspace.ReadNeed(dir) != tools.Nothing {
		g.ask(args[0].word(), wordsOf(args)...)
	}
	g.noteGit(dir)
}
