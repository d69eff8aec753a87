package main

import (
	"strings"
	"testing"

	"homecode/cmd/internal/termtest"
	. "homecode/llama/chat/chattest" //nolint:revive // scripts read better without the prefix
)

// enter types a line, and waits for text that was not there as often before.
func enter(terminal *termtest.Terminal, line, want string) {
	before := strings.Count(terminal.Text(), want)
	terminal.Type(line, termtest.Enter)
	terminal.Until(want, func() bool { return strings.Count(terminal.Text(), want) > before })
}

func answer(terminal *termtest.Terminal, key, want string) {
	terminal.WaitForScreen("[y]es")
	enter(terminal, key, want)
}

func leave(t *testing.T, terminal *termtest.Terminal, keys ...string) {
	t.Helper()
	terminal.Type(keys...)
	equal(t, terminal.Wait(), 0)
	equal(t, terminal.Restored(), true)
}

func TestREPLEditsAsksAndUndoes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("add.go", addSource)
	reword := Call("edit_file", "path", "add.go", "old", "sums", "new", "adds")
	model := u.withModel(fixAdd(), Say("Understood."), fixAdd(), reword, Say("Both **edits** made."), Say("Noted."))
	terminal := u.terminal()
	enter(terminal, "fix it", "return a + b")
	answer(terminal, "not yet please", "Understood.")
	contains(t, model.Requests()[1].Last(), "not yet please")
	equal(t, u.read("add.go"), addSource)

	terminal.Type("now", termtest.Enter)
	answer(terminal, "a", "Both edits made.")
	enter(terminal, "/permissions", "1. edit_file")
	enter(terminal, "/permissions revoke 1", "Revoked edit_file")
	enter(terminal, "/diff", "// Add adds.")
	enter(terminal, "/undo", "restored")
	equal(t, u.read("add.go"), addSource)
	enter(terminal, "/redo", "restored")
	contains(t, u.read("add.go"), "a + b")
	enter(terminal, "!echo mine-$((6*7))", "mine-42")
	enter(terminal, "see?", "Noted.")
	contains(t, model.Requests()[5].Last(), "undid your changes to: add.go", "mine-42")
	leave(t, terminal, termtest.Ctrl('d'))
}

func TestREPLSettingsAreSaved(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("~/.config/homecode/config.toml", "# mine\ncommand_timeout = 5\n")
	model := u.withModel(Reply{Reasoning: "pondering deeply", Text: "One."}, Say("Two."))
	terminal := u.terminal()
	for _, step := range [][2]string{
		{"/help", "Draft an AGENT.md"}, {"/tools", "edit_symbol(path, symbol, code)"}, {"/hlep", "did you mean /help"},
		{"/think high", "8192 tokens"}, {"/think hard", "off, low"}, {"/max-tokens 20000", "max-tokens: 20000"},
		{"/thoughts on", "thoughts: on"}, {"/timings", "timings: on"}, {"/autocompact off", "autocompact: off"},
		{"/check make verify", "check: make verify"}, {"/model scripted", "model: scripted"}, {"/model other", "only: scripted"},
		{"hi", "pondering deeply"},
	} {
		enter(terminal, step[0], step[1])
	}
	terminal.WaitFor("first token")
	leave(t, terminal, "/exit", termtest.Enter)
	contains(t, u.read("~/.config/homecode/config.toml"), "# mine\ncommand_timeout = 5\n", "autocompact = false", "thoughts = true")
	u.pipe("/check\nhi\n").expect(0, "check: make verify")
	equal(t, model.Requests()[1].ThinkingBudget, 8192)
	equal(t, model.Requests()[1].MaxTokens, 20000)
}

func TestREPLConversations(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	model := u.withModel(Say(strings.Repeat("Long answer. ", 200)+"End."), Say("Second."), Say("the gist"), Say("Fresh."), Say("Back."),
		Call("write_file", "path", "AGENT.md", "content", "check: true\n"), Say("Drafted."))
	terminal := u.terminal("--allow", "write_file")
	enter(terminal, "first task", "End.")
	enter(terminal, "second task", "Second.")
	enter(terminal, "/compact", "Compacted")
	enter(terminal, "/new", "new conversation")
	enter(terminal, "unrelated", "Fresh.")
	enter(terminal, "/resume", "Esc backs out")
	enter(terminal, "", "Resumed")
	enter(terminal, "again", "Back.")
	equal(t, len(model.Requests()[3].Messages), 2)
	contains(t, model.Requests()[4].Body, "first task", "second task", "the gist")
	enter(terminal, "/init", "joins the prompt")
	enter(terminal, "/clear", "Using AGENT.md")
	leave(t, terminal, termtest.Ctrl('c'), termtest.Ctrl('c'))
}

func TestREPLPersonas(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	model := u.withModel(Say("Hello."), Say("Arr."))
	terminal := u.terminal()
	for _, step := range [][2]string{
		{"hi", "Hello."}, {"/personalities list", "default (active)"}, {"/persona show sweet", "kind and patient"},
		{"/persona add sweet You are sour.", "Saved"}, {"/persona diff sweet", "+You are sour."}, {"/persona copy sweet pirate", "Saved"},
		{"/persona remove sweet", "Removed sweet"}, {"/persona add ../x y", "cannot name"}, {"/persona load pirate", "persona: pirate"},
		{"/persona-evolve on", "evolve: on"}, {"talk", "Arr."},
	} {
		enter(terminal, step[0], step[1])
	}
	leave(t, terminal, termtest.Ctrl('d'))
	requests := model.Requests()
	equal(t, requests[1].Messages[0].Content, requests[0].Messages[0].Content)
	contains(t, requests[1].Last(), "You are sour.")
	u.pipe("/persona\n").expect(0, "pirate (active, evolving, yours)")
}

func TestREPLSteersCancelsAndCompletes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("harbour/tides.txt", "high at noon\n")
	release := make(chan struct{})
	looking := Call("list_dir", "path", ".")
	looking.Text, looking.Hold = "Looking around ", release
	model := u.withModel(looking, Reply{Text: "Rambling on ", Hold: make(chan struct{})}, Say("Noon."))
	terminal := u.terminal()
	enter(terminal, "explore", "Looking around")
	terminal.Type("only the harbour", termtest.Enter, "!")
	terminal.WaitForScreen("!")
	terminal.Type(termtest.Backspace)
	close(release)
	terminal.WaitFor("Rambling on")
	equal(t, model.Requests()[1].Last(), "only the harbour")
	terminal.Type(termtest.Esc)
	terminal.WaitFor("nterrupted")
	terminal.Type("see @tid", termtest.Tab)
	terminal.WaitForScreen("@harbour/tides.txt")
	enter(terminal, "", "Noon.")
	contains(t, model.Requests()[2].Last(), "high at noon")
	terminal.Type("/autoc", termtest.Tab, "of", termtest.Tab)
	enter(terminal, "", "autocompact: off")
	leave(t, terminal, termtest.Ctrl('d'))
}
