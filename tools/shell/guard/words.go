package guard

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"homecode/tools"
)

const (
	// unknownText stands for text at which there is no guess.
	unknownText = "…"
	maxValue    = 4096
	// maxPattern is the length of the longest word whose braces and globs are followed.
	maxPattern = 1024
	// maxListed is the most folder entries that one glob is followed through.
	maxListed = 20_000
)

// arg is one argument after expansion.
type arg struct {
	// text is the value if sure, and else a guess that serves only the deny list.
	text string
	sure bool
	// spelling is how an argument that is not sure was written.
	spelling string
	// private means that it may tell of the environment, or of files outside the project.
	private bool
	// every means that it came from a glob for all the entries of its folder.
	every bool
}

func sure(text string) arg { return arg{text: text, sure: true} }

func (a arg) doubted() arg {
	a.sure = false
	return a
}

// word returns the argument as a Part gives it, never with a guess in it.
func (a arg) word() string {
	if a.sure {
		return a.text
	}
	return cmp.Or(a.spelling, unknownText)
}

func allSure(args []arg) bool { return !slices.ContainsFunc(args, func(a arg) bool { return !a.sure }) }

func mapArgs(args []arg, to func(arg) string) []string {
	list := make([]string, len(args))
	for i, a := range args {
		list[i] = to(a)
	}
	return list
}

func wordsOf(args []arg) []string { return mapArgs(args, arg.word) }
func textsOf(args []arg) []string { return mapArgs(args, func(a arg) string { return a.text }) }

func (g *guard) words(words []*syntax.Word) []arg {
	var args []arg
	for _, word := range words {
		args = append(args, g.word(word)...)
	}
	return args
}

// word judges what a word runs, and expands it into arguments.
func (g *guard) word(word *syntax.Word) []arg {
	base, expandable := g.inspect(word)
	fields, spelling := []string{unknownText}, source(word)
	if !expandable || len(spelling) > maxPattern && slices.ContainsFunc(word.Parts, multiplies) {
		base.sure = false
	} else if g.step(1) {
		config, listed := g.expansion(), 0
		config.ReadDir2 = func(dir string) ([]fs.DirEntry, error) {
			base.sure = base.sure && !g.lost && plainGlob(spelling)
			if g.workspace.ReadNeed(tools.Real(dir)) != tools.Nothing {
				base.private = true
			}
			if listed > maxListed {
				base.sure, base.private = false, true
				return nil, errors.ErrUnsupported
			}
			entries, err := os.ReadDir(dir)
			listed += 1 + len(entries)
			if err != nil && !errors.Is(err, syscall.ENOTDIR) { // As in bash, what cannot be listed matches nothing.
				return nil, nil
			}
			return entries, err
		}
		switch expanded, err := expand.Fields(config, word); {
		case err != nil:
			base.sure = false
		case len(expanded) > 0 || base.sure:
			fields = expanded
		default:
			fields = []string{""}
		}
		g.step(len(fields) + listed/10)
		last, _ := word.Parts[len(word.Parts)-1].(*syntax.Lit)
		base.every = last != nil && (last.Value == "*" && len(word.Parts) == 1 || strings.HasSuffix(last.Value, "/*"))
	}
	args := make([]arg, len(fields))
	for i, field := range fields {
		args[i] = base
		args[i].text = field
		if !base.sure || strings.HasPrefix(field, "~") {
			args[i].sure, args[i].spelling = false, spelling
		}
	}
	return args
}

func multiplies(part syntax.WordPart) bool {
	lit, unquoted := part.(*syntax.Lit)
	return unquoted && strings.ContainsAny(lit.Value, "{*?[")
}

// plainGlob reports whether every bash matches a pattern as the library does.
// Ranges follow the locale, and the bash of macOS lets .* match "..".
func plainGlob(pattern string) bool {
	return !strings.Contains(pattern, "[") && !slices.ContainsFunc(strings.FieldsFunc(pattern, func(r rune) bool { return strings.ContainsRune("/{,", r) }),
		func(name string) bool {
			name = strings.TrimLeft(name, `"'\`)
			return strings.HasPrefix(name, ".") && name != "." && strings.Trim(name, `.*?"'\}`) == ""
		})
}

// literal is word for the places where bash neither splits nor globs.
func (g *guard) literal(word *syntax.Word) arg { return g.single(word, expand.Literal) }

func (g *guard) document(word *syntax.Word) arg { return g.single(word, expand.Document) }

func (g *guard) single(word *syntax.Word, expander func(*expand.Config, *syntax.Word) (string, error)) arg {
	a, expandable := g.inspect(word)
	a.spelling = tools.Head(source(word), maxValue)
	if expandable {
		if text, err := expander(g.expansion(), word); err == nil {
			// The library leaves backslashes in, and a ~ after a colon alone.
			a.text, a.sure = text, a.sure && !strings.ContainsAny(text, `\~`)
			return a
		}
	}
	a.text, a.sure = unknownText, false
	return a
}

// shown asks if a value that may be printed is private, and returns its text.
func (g *guard) shown(a arg) string {
	if a.private {
		g.ask("", a.word())
	}
	return a.text
}

// inspect judges the commands in a word. It returns what holds for all of the
// word's values, and whether the library can be trusted to expand it.
func (g *guard) inspect(word *syntax.Word) (base arg, expandable bool) {
	base.sure, expandable = true, len(word.Parts) > 0
	syntax.Walk(word, func(node syntax.Node) bool {
		switch part := node.(type) {
		case *syntax.CmdSubst:
			g.subshell(func() { g.stmts(part.Stmts) })
			base.sure = false
			return false
		case *syntax.ProcSubst:
			g.subshell(func() { g.stmts(part.Stmts) })
			return false
		case *syntax.ArithmExp:
			if strings.Trim(source(part), "$()0123456789+-*/% ") != "" {
				g.unknown(part)
			}
			base.sure, expandable = false, false
			return false
		case *syntax.ExtGlob:
			g.unknown(part)
			base.sure, expandable = false, false
		case *syntax.Lit: // Of the tildes, only the home folder's is followed.
			base.sure = base.sure && (!strings.HasPrefix(part.Value, "~") || part.Value == "~" || part.Value[1] == '/')
		case *syntax.SglQuoted:
			base.sure = base.sure && (!part.Dollar || !strings.Contains(strings.NewReplacer(`\n`, "", `\t`, "").Replace(part.Value), `\`))
		case *syntax.DblQuoted:
			base.sure = base.sure && !part.Dollar
		case *syntax.ParamExp:
			if part.Param == nil || canRunCode(part) {
				g.unknown(part)
				base.sure, expandable = false, false
				return false
			}
			value := g.lookup(part.Param.Value)
			// Unquoted, a value is split and globbed again.
			base.sure = base.sure && value.sure && part.Exp == nil && part.Repl == nil && !strings.ContainsAny(value.text, `*?[\`)
			base.private = base.private || value.private
			expandable = expandable && part.Repl == nil && g.step(len(value.text)/100)
		}
		return true
	})
	return base, expandable
}

// canRunCode reports whether an expansion assigns, or evaluates text as code.
func canRunCode(p *syntax.ParamExp) bool {
	return p.Excl || p.Index != nil || p.Slice != nil ||
		p.Exp != nil && slices.Contains([]syntax.ParExpOperator{syntax.AssignUnset, syntax.AssignUnsetOrNull, syntax.OtherParamOps}, p.Exp.Op)
}

func (g *guard) expansion() *expand.Config {
	return &expand.Config{
		Env: expand.FuncEnviron(func(name string) string {
			if name == "IFS" {
				return ""
			}
			return g.lookup(name).text
		}),
		CmdSubst: func(w io.Writer, subst *syntax.CmdSubst) error {
			text := unknownText
			if len(subst.Stmts) == 1 {
				text = g.printed(subst.Stmts[0])
			}
			_, err := io.WriteString(w, text)
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return "/dev/stdin", nil },
	}
}

// lookup returns a variable's value.
func (g *guard) lookup(name string) arg {
	if value, set := g.vars[name]; set {
		return value
	}
	value, inherited := g.environ[name]
	switch {
	case name == "PWD":
		return arg{text: g.dir, sure: !g.lost}
	case name == "HOME":
		return sure(cmp.Or(value, g.workspace.Home))
	case strings.HasPrefix(name, "HOME "): // The library's way to ask for ~user.
		if name[len("HOME "):] == cmp.Or(g.environ["USER"], filepath.Base(g.workspace.Home)) {
			return arg{text: g.workspace.Home}
		}
		return arg{text: "~" + name[len("HOME "):]}
	case !syntax.ValidName(name) || oneOf(name, "_ RANDOM SECONDS UID EUID PPID OLDPWD REPLY HOSTNAME OSTYPE BASHPID BASH_VERSION"):
		return arg{text: unknownText}
	case !inherited && g.sourced:
		value = unknownText
	}
	return arg{text: value, private: !oneOf(name, "PATH USER LOGNAME SHELL LANG TERM TMPDIR GOPATH VIRTUAL_ENV")}
}

// printed guesses at a command's output. It knows the commands with which a
// line can spell out a path or another command.
func (g *guard) printed(stmt *syntax.Stmt) string {
	call, isCall := stmt.Cmd.(*syntax.CallExpr)
	if !isCall || len(call.Args) == 0 || !g.step(10*len(call.Args)) {
		return unknownText
	}
	if !oneOf(call.Args[0].Lit(), "pwd git printf echo which command realpath") {
		return unknownText
	}
	fields := textsOf(g.words(call.Args))
	operands := slices.DeleteFunc(slices.Clone(fields[1:]), func(field string) bool { return oneOf(field, "-n -e -v --") })
	switch name := fields[0]; {
	case name == "pwd":
		return g.dir
	case slices.Equal(fields, []string{"git", "rev-parse", "--show-toplevel"}):
		return g.workspace.Project
	case name == "printf" && len(operands) > 0 && !strings.ContainsAny(operands[0], "123456789"): // A width could be huge.
		if text, _, err := expand.Format(g.expansion(), operands[0], operands[1:]); err == nil {
			return text
		}
	case oneOf(name, "echo which command realpath"):
		return strings.Join(operands, " ")
	}
	return unknownText
}
