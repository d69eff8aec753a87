package guard

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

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
