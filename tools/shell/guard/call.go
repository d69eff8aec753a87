package guard

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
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

// wrapper describes a program that runs the command in its arguments.
type wrapper struct {
	// valued lists the options that take the next argument, and plain those that take none.
	valued, plain string
	// operands counts the arguments between the options and the command.
	operands int
	// acts means that the wrapper needs approval of its own.
	acts bool
}

var wrappers = sync.OnceValue(func() map[string]wrapper {
	return map[string]wrapper{
		"command":    {},
		"builtin":    {},
		"exec":       {valued: "-a"},
		"nohup":      {},
		"env":        {valued: "-u --unset -C --chdir"},
		"nice":       {valued: "-n --adjustment"},
		"time":       {plain: "-p -v -l", valued: "-f --format -o --output"},
		"timeout":    {plain: "--foreground --preserve-status -v", valued: "-s --signal -k --kill-after", operands: 1},
		"stdbuf":     {plain: "-oL -eL -o0 -e0", valued: "-i -o -e"},
		"xargs":      {plain: "-0 -r -t --null --no-run-if-empty", valued: "-n -P -I -L -d -s -E -a --arg-file --max-args --max-procs --delimiter"},
		"ionice":     {valued: "-c -n", acts: true},
		"setsid":     {acts: true},
		"busybox":    {acts: true},
		"caffeinate": {valued: "-t -w", acts: true},
		"watch":      {valued: "-n --interval", acts: true},
		"strace":     {valued: "-o -e -s -p", acts: true},
		"flock":      {valued: "-w -E", operands: 1, acts: true},
		"taskset":    {operands: 1, acts: true},
		"chrt":       {operands: 1, acts: true},
		"chroot":     {operands: 1, acts: true},
		"unshare":    {acts: true},
	}
})

// unwrap judges what a wrapper or a shell would run, and reports whether the command was one.
func (g *guard) unwrap(name string, args []arg, ends []uint) bool {
	if oneOf(name, "sh bash dash zsh ksh ash fish") {
		g.subshell(func() { g.shell(name, args) })
		return true
	}
	w, wraps := wrappers()[name]
	if !wraps || name == "command" && len(args) > 1 && oneOf(args[1].text, "-v -V") {
		return false
	}
	follow := g.subshell
	if name == "command" || name == "builtin" { // These run builtins in the same shell.
		follow = g.maybe
	}
	follow(func() {
		rest, understood := g.skipOptions(name, w, args[1:])
		if w.acts || !understood || len(rest) == 0 && name != "xargs" {
			g.opaque(wordsOf(args)...)
		}
		switch {
		case name == "xargs":
			g.call(g.withInput(args, rest), nil)
		case name == "watch" && len(rest) > 0:
			g.script(strings.Join(textsOf(rest), " "))
		case name == "flock" && len(rest) > 1 && rest[0].text == "-c":
			g.script(rest[1].text)
		default:
			g.call(rest, ends)
		}
	})
	return true
}

// skipOptions returns the command that follows a wrapper's options, and whether those are all harmless.
func (g *guard) skipOptions(name string, w wrapper, args []arg) (rest []arg, understood bool) {
	rest, understood = args, true
	for len(rest) > 0 {
		option, taken := rest[0].text, 1
		variable, value, assigns := strings.Cut(option, "=")
		switch {
		case name == "env" && assigns && option[0] != '-':
			g.assign(variable, arg{text: value, sure: rest[0].sure, private: rest[0].private}, true)
			understood = understood && syntax.ValidName(variable)
		case !strings.HasPrefix(option, "-"):
			taken = min(w.operands, len(rest))
			return rest[taken:], understood && allSure(args[:len(args)-len(rest)+taken])
		case name == "env" && oneOf(option, "-S --split-string") && len(rest) > 1:
			g.script("env " + strings.Join(textsOf(rest[1:]), " "))
			return nil, false
		case option == "--" || oneOf(option, w.plain):
		case oneOf(option, w.valued) && len(rest) > 1:
			taken = 2
			if name == "env" && oneOf(option, "-C --chdir") {
				g.dir = g.resolve(rest[1].text)
			}
			understood = understood && name != "env" && !oneOf(option, "-a --arg-file --output") && (name != "time" || option != "-o")
		default: // A value may be joined to its option.
			understood = understood && name == "xargs" && len(option) > 2 && oneOf(option[:2], "-n -P -I -L -d")
		}
		rest = rest[taken:]
	}
	return nil, understood
}

// withInput returns the command that xargs would run.
func (g *guard) withInput(args, command []arg) []arg {
	if len(command) == 0 {
		return nil
	}
	for i, a := range args[:len(args)-len(command)] {
		if marker, replaces := strings.CutPrefix(a.text, "-I"); replaces {
			if marker == "" {
				marker = args[i+1].text
			}
			return substitute(command, marker, strings.TrimSpace(g.input))
		}
	}
	command = append(slices.Clone(command), arg{text: unknownText})
	for field := range strings.FieldsSeq(g.input) {
		command = append(command, arg{text: field})
	}
	return command
}

// substitute puts a guess in the place of each marker.
func substitute(command []arg, marker, guess string) []arg {
	command = slices.Clone(command)
	if guess == "" || len(guess) > maxValue {
		guess = unknownText
	}
	for i, a := range command {
		if strings.Contains(a.text, marker) {
			command[i] = arg{text: strings.Replace(a.text, marker, guess, maxDepth), spelling: a.word(), private: a.private}
		}
	}
	return command
}

// shell judges the script that a shell is given as an argument or on its input.
func (g *guard) shell(name string, args []arg) {
	rest, inline, understood := args[1:], false, oneOf(name, "sh bash dash") && !g.exported
	for len(rest) > 0 && (strings.HasPrefix(rest[0].text, "-") || strings.HasPrefix(rest[0].text, "+")) {
		option := rest[0].text
		inline = inline || !strings.HasPrefix(option, "--") && strings.Contains(option, "c")
		understood = understood && strings.Trim(option, "-ceux") == ""
		if rest = rest[1:]; len(rest) > 0 && (oneOf(option, "--rcfile --init-file") || !strings.HasPrefix(option, "--") && strings.ContainsAny(option, "oO")) {
			rest = rest[1:]
		}
	}
	g.vars["@"] = arg{text: strings.Join(textsOf(rest[min(2, len(rest)):]), " "), private: true}
	for variable, value := range g.vars { // The new shell gets only those that were exported.
		g.vars[variable] = value.doubted()
	}
	switch {
	case inline && len(rest) > 0:
		// Other shells read some of bash's syntax differently.
		if !understood || !allSure(args) || name != "bash" && !onlyChains(rest[0].text) {
			g.opaque(wordsOf(args)...)
		}
		for i, value := range rest[1:] {
			g.vars[strconv.Itoa(i)] = value.doubted()
		}
		g.script(rest[0].text)
	case len(rest) == 0 || slices.Contains(textsOf(args), "-s"):
		g.opaque(wordsOf(args)...)
		input := g.input
		g.input = ""
		g.script(input)
	default:
		g.run(args)
	}
}

// onlyChains reports whether a script is free of the syntax on which shells differ.
func onlyChains(script string) bool {
	return !strings.ContainsAny(strings.NewReplacer("&&", "", ">&", "").Replace(script), `$&[{`)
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
			return a.sure && (oneOf(a.text, "pipefail errexit nounset xtrace") || len(a.text) > 1 && strings.Trim(a.text[1:], "euxo") == "" && strings.Contains("-+", a.text[:1]))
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
