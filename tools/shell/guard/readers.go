package guard

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
)

// reader describes a program that only reads, unless it is given certain options.
type reader struct {
	// short and long are the options that write, run a program, follow symlinks
	// while descending, or take the names of files from elsewhere.
	short, long string
	// valued holds the short options that take a value.
	valued string
	// text holds the options whose value is a pattern and never a file, as they are written.
	text string
	// script means that the first operand is a pattern or program, unless -e or -f gives one.
	script bool
	// harmless checks such a program.
	harmless func(script string) bool
	// most is the number of operands beyond which the next one is written to.
	most int
	// lists means that it reads the working folder by default, not its input.
	lists bool
	// descends means that it can read all below a folder, the working folder by default.
	descends bool
	// descendShort and descendLong are the options that make it do so.
	descendShort, descendLong string
}

func (r reader) recurses(args []string) bool {
	return r.descends || hasOption(args, r.descendShort, r.descendLong)
}

var readers = sync.OnceValue(func() map[string]reader {
	grep := reader{short: "RS", long: "dereference-recursive", valued: "ABCmefdD", text: "-e --regexp --include --exclude --exclude-dir", script: true,
		descendShort: "rd", descendLong: "recursive directories"}
	sum := reader{short: "c", long: "check", valued: "a"}
	list := map[string]reader{
		"ls":   {short: "L", long: "dereference", text: "--ignore --hide", lists: true, descendShort: "R", descendLong: "recursive"},
		"tree": {short: "olR", long: "fromfile", valued: "LPI", text: "-I -P", descends: true},
		"du":   {short: "L", long: "dereference files0-from", valued: "d", text: "--exclude", descends: true},
		"grep": grep, "egrep": grep, "fgrep": grep,
		"rg": {short: "Lz", long: "follow pre hostname-bin search-zip", valued: "ABCmefgtTMjrdE",
			text: "-e --regexp -g --glob --iglob -r --replace", script: true, descends: true},
		"head": {valued: "nc"}, "tail": {valued: "nc"},
		"wc":     {long: "files0-from"},
		"sort":   {short: "oT", long: "output compress-program files0-from temporary-directory", valued: "kt", text: "-t"},
		"uniq":   {valued: "fsw", most: 1},
		"cut":    {valued: "dfcb", text: "-d --delimiter"},
		"file":   {short: "CfmzZ", long: "compile files-from magic-file uncompress uncompress-noreport"},
		"xxd":    {short: "r", most: 1},
		"df":     {long: "sync"},
		"diff":   {short: "l", long: "paginate from-file to-file", text: "-x --exclude"},
		"md5sum": sum, "sha1sum": sum, "sha256sum": sum, "sha512sum": sum, "shasum": sum, "cksum": sum,
		"sed": {short: "iIfl", long: "in-place file", valued: "e", text: "-e --expression", script: true, harmless: harmlessSed},
		"awk": {short: "fEeilodpDW", long: "file exec source include load profile pretty-print dump-variables debug",
			valued: "Fv", text: "-F -v", script: true, harmless: harmlessAwk},
		"jq": {short: "fL", long: "from-file library-path run-tests arg argjson rawfile slurpfile indent", script: true, harmless: harmlessJq},
	}
	for name := range strings.FieldsSeq("cat tac nl rev stat cmp comm paste column fold expand od hexdump realpath readlink") {
		list[name] = reader{}
	}
	return list
})

var (
	// printingSed matches scripts that select, substitute and print.
	printingSed = sync.OnceValue(func() *regexp.Regexp {
		// Some seds let a slash in brackets pass for the end of a pattern, and some do not.
		const text = `(?:[^/\\\n\[]|\\.|\[\^?[^/\\\n\[\]^][^/\\\n\[\]]*\]|\[\[:[a-z]+:\]\])*`
		const address = `(?:[+~]?\d+|\$|/` + text + `/)`
		const command = `(?:` + address + `(?:,` + address + `)?)? *!? *(?:[pdq=]|s/` + text + `/` + text + `/[gpiI\d]*)`
		return regexp.MustCompile(`^ *` + command + `(?: *; *` + command + `)* *;? *$`)
	})
	actingAwk = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)system|getline|ENVIRON|ARG[VC]|SYMTAB|[@|]|\\\n|print.*>`)
	})
	pryingJq = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(^|[^.\w])(env|ENV|import|include|modulemeta)\b`) })
)

func harmlessSed(script string) bool { return printingSed().MatchString(script) }
func harmlessAwk(script string) bool {
	return !actingAwk().MatchString(strings.ReplaceAll(script, "||", " "))
}
func harmlessJq(script string) bool { return !pryingJq().MatchString(script) }

// reader judges a command that is known to only read or print, and reports whether it was one.
func (g *guard) reader(name string, args []arg) bool {
	rest := textsOf(args[1:])
	switch {
	case oneOf(name, "echo true false : pwd exit break continue sleep seq tr basename dirname which type command whoami id uname nproc"),
		name == "hostname" && len(args) == 1,
		name == "wait" && allSure(args) && !hasOption(rest, "p", ""),
		name == "printf" && len(args) > 1 && args[1].sure && !strings.HasPrefix(rest[0], "-") && !regexp.MustCompile(`%[^a-zA-Z%]*[hjlLtz]*n`).MatchString(rest[0]),
		name == "date" && allSure(args) && !slices.ContainsFunc(rest, func(text string) bool { return text != "-u" && !strings.HasPrefix(text, "+") }):
		g.reads(args, nil, false)
		return true
	case name == "printf":
		g.opaque(wordsOf(args)...)
		return true
	case name == "test" || name == "[":
		if !allSure(args) || slices.Contains(rest, "-v") || slices.Contains(rest, "-R") {
			return false
		}
		g.reads(args, args[1:], false)
		return true
	}
	r, known := readers()[name]
	if !known || !allSure(args) {
		return false
	}
	paths, harmless := g.operands(r, args[1:])
	// diff follows the symlinks in folders, and to tree a value is never joined to its option.
	if name == "diff" && slices.ContainsFunc(paths, g.isDir) || name == "tree" && hasOption(rest, r.short, "") {
		harmless = false
	}
	if harmless {
		g.reads(args, paths, r.recurses(rest))
	}
	return harmless
}

func (g *guard) isDir(a arg) bool {
	info, err := os.Stat(g.resolve(a.text))
	return err == nil && info.IsDir()
}

// operands returns the arguments that may be files which the program reads, and
// whether reading is all that it does. Programs differ in how they take their
// options apart, so an option's value counts as a file too if it names one.
func (g *guard) operands(r reader, args []arg) (paths []arg, harmless bool) {
	var operands, scripts []arg
	scriptGiven := false
	for i := 0; i < len(args); i++ {
		text := args[i].text
		if text == "--" {
			operands = append(operands, args[i+1:]...)
			break
		}
		if len(text) < 2 || text[0] != '-' {
			operands = append(operands, args[i])
			continue
		}
		flags, option, value, takesNext := r.split(text)
		if hasOption([]string{flags}, r.short, r.long) {
			return nil, false
		}
		if takesNext && i+1 < len(args) {
			i++
			value = args[i].text
			if len(value) > 1 && value[0] == '-' && hasOption([]string{value}, r.short, r.long) && !oneOf(option, r.text) {
				return nil, false
			}
		}
		if r.script && (oneOf(option, "-e -f --files") || len(option) > 2 && hasOption([]string{option}, "", "regexp expression file")) {
			scriptGiven, scripts = true, append(scripts, sure(value))
		}
		if !oneOf(option, r.text) {
			paths = append(paths, g.existing(value)...)
			if g.lost && value != "" && !isNumber(value) { // What exists there is not known.
				paths = append(paths, sure(value))
			}
			paths = append(paths, g.joinedValues(flags)...)
		}
	}
	if r.script && !scriptGiven && len(operands) > 0 {
		scripts, operands = operands[:1], operands[1:]
		if r.harmless == nil && scripts[0].text != ".git" {
			paths = append(paths, g.existing(scripts[0].text)...)
		}
	}
	if r.most > 0 && len(operands) > r.most || r.harmless != nil && slices.ContainsFunc(scripts, func(a arg) bool { return !r.harmless(a.text) }) {
		return nil, false
	}
	if len(operands) == 0 && (r.lists || r.recurses(textsOf(args))) {
		operands = []arg{sure(".")}
	}
	return append(paths, operands...), true
}

// split takes an argument apart into its flags, the last of them, and the value joined to that.
func (r reader) split(text string) (flags, option, value string, takesNext bool) {
	if strings.HasPrefix(text, "--") {
		option, value, joined := strings.Cut(text, "=")
		return option, option, value, !joined && oneOf(option, r.text)
	}
	for i := 1; i < len(text); i++ {
		if option := "-" + text[i:i+1]; strings.Contains(r.valued, option[1:]) || oneOf(option, r.text) {
			return text[:i+1], option, text[i+1:], i+1 == len(text)
		}
	}
	return text, "", "", false
}

// existing returns the text as a path if it names something.
func (g *guard) existing(text string) []arg {
	if text != "" && tools.Exists(g.resolve(text)) {
		return []arg{sure(text)}
	}
	return nil
}

// joinedValues returns the files that the end of a run of short options could name.
func (g *guard) joinedValues(flags string) (paths []arg) {
	const longestRun = 16
	for i := 2; i < min(len(flags), longestRun) && flags[1] != '-'; i++ {
		paths = append(paths, g.existing(flags[i:])...)
	}
	return paths
}
