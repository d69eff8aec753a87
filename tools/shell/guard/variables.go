package guard

import (
	"regexp"
	"strings"
	"sync"

	"mvdan.cc/sh/v3/syntax"
)

// steering matches the variables that choose which code a shell or a common tool runs.
var steering = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(PATH|HOME|PWD|IFS|ENV|SHELL|CDPATH|SHELLOPTS|GLOBIGNORE|EXECIGNORE|POSIXLY_CORRECT|PS4|PROMPT_COMMAND|` +
		`RANDOM|SRANDOM|SECONDS|OPTIND|HISTCMD|LINENO|_|ZDOTDIR|GCONV_PATH|VISUAL|BROWSER|CC|CXX|LD|AR|MAKE|MAKEFLAGS|MAKEFILES|` +
		`GOFLAGS|GOROOT|GOENV|GOTOOLCHAIN|GOCACHEPROG|NODE_OPTIONS|NODE_PATH|PYTHONHOME|PYTHONSTARTUP|PERL5OPT|PERL5LIB|RUBYOPT|RUBYLIB|` +
		`RUSTC|RUSTFLAGS|CARGO_HOME|RUSTUP_HOME|` +
		`(BASH|LD_|DYLD_|GIT_|XDG_|LESS|SSH_|HOMECODE_|RIPGREP_|CARGO_BUILD_|(?i:npm_config_)).*|` +
		`.*(PAGER|EDITOR|ASKPASS|_WRAPPER|_RUNNER|_LINKER|JAVA_OPTIONS|JAVA_TOOL_OPTIONS))$`)
})

// cosmetic reports whether a variable only changes how output looks.
func cosmetic(name string) bool {
	return strings.HasPrefix(name, "LC_") || oneOf(name, "LANG TZ NO_COLOR COLUMNS CI")
}

// assign follows the setting of a variable.
func (g *guard) assign(name string, value arg, export bool) {
	harmless := oneOf(name, "PAGER GIT_PAGER GIT_EDITOR") && value.sure && oneOf(value.text, "cat true")
	if steering().MatchString(name) && !harmless {
		g.opaque(name + "=" + value.word())
	}
	_, inherited := g.environ[name]
	if (export || inherited) && !cosmetic(name) && !harmless {
		g.exported = true
	}
	if len(value.text) > maxValue {
		value.text, value.sure = unknownText, false
	}
	value.every = false
	g.vars[name] = value
}

func (g *guard) assignNode(a *syntax.Assign, export bool) {
	switch {
	case a.Name == nil || a.Index != nil || a.Array != nil:
		g.unknown(a)
		if a.Name != nil {
			g.assign(a.Name.Value, arg{text: unknownText}, export)
		}
	case a.Naked:
		g.assign(a.Name.Value, g.lookup(a.Name.Value), export)
	default:
		value := sure("")
		if a.Value != nil {
			value = g.literal(a.Value)
		}
		if old := g.lookup(a.Name.Value); a.Append {
			value = arg{text: old.text + value.text, private: old.private || value.private}
		}
		g.assign(a.Name.Value, value, export)
	}
}

// declare follows export, local and their kin. Their options can make a later assignment run code.
func (g *guard) declare(c *syntax.DeclClause) {
	if len(c.Args) == 0 || c.Variant.Value != "export" {
		g.opaque(c.Variant.Value)
	}
	for _, a := range c.Args {
		g.assignNode(a, true)
	}
}

// read follows the builtin of that name.
func (g *guard) read(args []arg) {
	for _, a := range args[1:] {
		switch {
		case a.sure && a.text == "-r":
		case a.sure && syntax.ValidName(a.text):
			g.assign(a.text, arg{text: unknownText}, false)
		default:
			g.opaque(wordsOf(args)...)
		}
	}
}
