package guard

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxRounds is the most values for which a loop's body is followed one by one.
const maxRounds = 500

func (g *guard) stmts(list []*syntax.Stmt) {
	for _, stmt := range list {
		g.stmt(stmt)
	}
}

func (g *guard) stmt(stmt *syntax.Stmt) {
	g.depth++
	defer func(input string) { g.depth, g.input = g.depth-1, input }(g.input)
	if !g.step(1 + len(g.vars)) {
		return
	}
	for _, redirect := range stmt.Redirs {
		g.redirect(redirect)
	}
	run := func() { g.command(stmt.Cmd) }
	switch {
	case stmt.Background:
		g.subshell(run)
	case stmt.Negated || len(stmt.Redirs) > 0: // A redirect that fails keeps the command from running.
		g.maybe(run)
	default:
		run()
	}
}

// subshell follows code whose changes to the state do not last.
func (g *guard) subshell(run func()) {
	before := g.clone()
	run()
	g.state = before
}

// maybe follows code that may or may not run, so that what it changes is only a guess afterwards.
func (g *guard) maybe(run func()) {
	before := g.clone()
	run()
	g.lost = g.lost || before.lost || g.dir != before.dir
	for name, value := range g.vars {
		if before.vars[name] != value {
			g.vars[name] = value.doubted()
		}
	}
}

// repeatedly follows code that may run any number of times, and so may meet its own changes.
func (g *guard) repeatedly(run func()) {
	for name, value := range g.vars {
		g.vars[name] = value.doubted()
	}
	before := g.state
	g.maybe(run)
	if g.dir != before.dir {
		g.ask("cd", "cd")
	}
	if g.exported != before.exported {
		g.opaque("export")
	}
}

func (g *guard) command(command syntax.Command) {
	switch c := command.(type) {
	case nil:
	case *syntax.CallExpr:
		g.callExpr(c)
	case *syntax.BinaryCmd:
		g.binary(c)
	case *syntax.Block:
		g.stmts(c.Stmts)
	case *syntax.Subshell:
		g.subshell(func() { g.stmts(c.Stmts) })
	case *syntax.IfClause:
		for clause := c; clause != nil; clause = clause.Else {
			g.maybe(func() { g.stmts(clause.Cond) })
			g.maybe(func() { g.stmts(clause.Then) })
		}
	case *syntax.WhileClause:
		g.repeatedly(func() { g.stmts(c.Cond); g.stmts(c.Do) })
	case *syntax.ForClause:
		g.forLoop(c)
	case *syntax.CaseClause:
		g.shown(g.literal(c.Word))
		for _, item := range c.Items {
			for _, pattern := range item.Patterns {
				g.shown(g.literal(pattern))
			}
			g.maybe(func() { g.stmts(item.Stmts) })
		}
	case *syntax.TimeClause:
		if c.Stmt != nil {
			g.stmt(c.Stmt)
		}
	case *syntax.DeclClause:
		g.declare(c)
	case *syntax.TestClause:
		g.condition(c.X)
	case *syntax.FuncDecl:
		g.function(c)
	default:
		g.unknown(c)
	}
}

// unknown asks about syntax that is not followed, and still judges the commands in it.
func (g *guard) unknown(node syntax.Node) {
	g.opaque(source(node))
	syntax.Walk(node, func(inner syntax.Node) bool {
		stmt, found := inner.(*syntax.Stmt)
		if found {
			g.subshell(func() { g.stmt(stmt) })
		}
		return !found
	})
}

func (g *guard) binary(c *syntax.BinaryCmd) {
	if c.Op == syntax.Pipe || c.Op == syntax.PipeAll {
		g.subshell(func() { g.stmt(c.X) })
		g.input = g.printed(c.X)
		g.subshell(func() { g.stmt(c.Y) })
		return
	}
	// In a chain of && each command runs only if all before it did.
	first, rest := c.X, []*syntax.Stmt{c.Y}
	for {
		left, chained := first.Cmd.(*syntax.BinaryCmd)
		if !chained || left.Op != syntax.AndStmt || c.Op != syntax.AndStmt || first.Negated || len(first.Redirs) > 0 {
			break
		}
		first, rest = left.X, append(rest, left.Y)
	}
	slices.Reverse(rest)
	g.stmt(first)
	g.maybe(func() { g.stmts(rest) })
}

func (g *guard) forLoop(c *syntax.ForClause) {
	iter, listed := c.Loop.(*syntax.WordIter)
	if !listed || c.Select {
		g.unknown(c)
		return
	}
	values := g.words(iter.Items)
	round := func(value arg) {
		g.assign(iter.Name.Value, value, false)
		g.stmts(c.Do)
	}
	if len(values) == 0 || len(values) > maxRounds || !allSure(values) {
		g.repeatedly(func() {
			round(arg{text: unknownText, private: slices.ContainsFunc(values, func(a arg) bool { return a.private })})
		})
		return
	}
	for _, value := range values {
		g.maybe(func() { round(value) })
	}
}

func (g *guard) function(c *syntax.FuncDecl) {
	if c.Name == nil {
		g.unknown(c)
		return
	}
	g.opaque(c.Name.Value + "()")
	callsItself := func(root syntax.Node) (found bool) {
		syntax.Walk(root, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == c.Name.Value {
				found = true
			}
			return g.step(1) && !found
		})
		return found
	}
	syntax.Walk(c.Body, func(node syntax.Node) bool {
		stmt, isStmt := node.(*syntax.Stmt)
		pipe, isBinary := node.(*syntax.BinaryCmd)
		if isStmt && stmt.Background && callsItself(stmt) || isBinary && pipe.Op == syntax.Pipe && callsItself(pipe.X) && callsItself(pipe.Y) {
			g.forbid("A fork bomb")
		}
		return g.step(1)
	})
	g.maybe(func() { g.stmt(c.Body) })
}

// condition judges [[ ]]. Its comparisons of numbers evaluate their operands, which can run commands.
func (g *guard) condition(expr syntax.TestExpr) {
	switch e := expr.(type) {
	case *syntax.Word:
		g.shown(g.literal(e))
	case *syntax.ParenTest:
		g.condition(e.X)
	case *syntax.UnaryTest:
		word, isWord := e.X.(*syntax.Word)
		switch {
		case !isWord || e.Op == syntax.TsNot || e.Op == syntax.TsEmpStr || e.Op == syntax.TsNempStr:
			g.condition(e.X)
		case e.Op == syntax.TsVarSet || e.Op == syntax.TsRefVar:
			g.unknown(word)
		default:
			path := g.literal(word)
			g.reads([]arg{sure("test"), sure(e.Op.String()), path}, []arg{path}, false)
		}
	case *syntax.BinaryTest:
		if e.Op.String()[0] == '-' {
			g.opaque("[[", e.Op.String())
		}
		g.condition(e.X)
		g.condition(e.Y)
	}
}

func (g *guard) redirect(r *syntax.Redirect) {
	if r.N != nil && !isNumber(r.N.Value) { // {name}> assigns a variable.
		g.opaque(r.N.Value)
	}
	switch r.Op {
	case syntax.Hdoc, syntax.DashHdoc:
		g.input = ""
		if r.Hdoc != nil {
			g.input = g.shown(g.document(r.Hdoc))
		}
		return
	case syntax.WordHdoc:
		g.input = g.shown(g.literal(r.Word))
		return
	}
	for _, target := range g.word(r.Word) {
		operator := r.Op.String()
		switch {
		case target.sure && isStream(target.text):
		case target.sure && strings.HasSuffix(operator, "&") && (target.text == "-" || isNumber(target.text)):
		case r.Op == syntax.RdrIn:
			if g.check([]arg{target}, false) != inside {
				g.ask("", operator, target.word())
			}
		default:
			g.denyDevice(target.text)
			g.names([]arg{target})
			g.opaque(operator, target.word())
		}
	}
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func isStream(path string) bool {
	return oneOf(path, "/dev/null /dev/stdin /dev/stdout /dev/stderr /dev/fd/0 /dev/fd/1 /dev/fd/2")
}

func source(node syntax.Node) string {
	var text strings.Builder
	_ = syntax.NewPrinter().Print(&text, node) // The text only labels a part.
	return text.String()
}
