package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"homecode/cmd/internal/termtest"
	"homecode/llama/chat/chattest"
)

const roleFolders = "~/.local/state/homecode/roles/"

// attempt is a call, and how it must end.
type attempt struct {
	call           chattest.Reply
	status, output string
}

// attempts has a role make the calls with permissions bypassed, and checks each result.
func (u *user) attempts(role string, flags []string, attempts ...attempt) {
	u.t.Helper()
	var replies script
	for _, attempt := range attempts {
		replies = append(replies, attempt.call)
	}
	u.withTurns(replies, saying("Over."))
	results := u.run(append([]string{"--role", role, "--json", "--bypass-permissions", "-p", "go"}, flags...)...).expect(0).events("tool_result")
	if len(results) != len(attempts) {
		u.t.Fatalf("results: %+v", results)
	}
	for i, attempt := range attempts {
		if got := results[i]; got.Status != attempt.status || !strings.Contains(got.Output, attempt.output) {
			u.t.Errorf("%v gave %s %q, want %s %q", attempt.call.Calls, got.Status, got.Output, attempt.status, attempt.output)
		}
	}
}

func TestARoleCannotCallWhatItWasNotGranted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var replies script
	for _, call := range (script{
		chattest.Call("bash", "command", "touch x"), chattest.Call("tool", "name", "bash", "arguments", map[string]any{"command": "touch x"}),
		chattest.Call("rm", "path", "x"), chattest.Call("todo_done", "id", 1), chattest.Call("web_fetch", "url", u.home), chattest.Call("add_memory", "text", "x"),
	}) {
		replies = append(replies, call, chattest.Call("help", "name", call.Calls[0].Name))
	}
	model := u.withTurns(replies, saying("Over."))
	ran := u.run("--role", "architect", "--json", "--bypass-permissions", "-p", "go").expect(0)
	equal(t, len(ran.events("nudge")), 6)
	for _, call := range ran.events("tool_call") {
		equal(t, call.Name, "help")
	}
	equal(t, strings.Contains(model.Requests()[0].Body, "bash"), false)
}

func TestRolesKeepToTheirFolders(t *testing.T) {
	t.Parallel()
	const source = "package a\n\nfunc Old() {}\n"
	for _, writes := range []string{"none", "own", "docs"} {
		for _, flags := range [][]string{nil, {"--no-sandbox"}} {
			t.Run(fmt.Sprint(writes, flags), func(t *testing.T) {
				t.Parallel()
				u := newUser(t)
				u.write("a.go", source)
				u.write("docs/index.md", "index\n")
				u.write("~/private.txt", "private\n")
				u.write(roleFolders+"other/notes.md", "private\n")
				u.write("~/.config/homecode/roles/mine.md", "---\nwrites: "+writes+"\ntools: read_file write_file edit_file append_file edit_symbol "+
					"insert_symbol delete_symbol rename mkdir mv rm grep find list_dir bash\n---\nWork.")
				if err := os.Symlink(u.path("a.go"), u.path("docs/link.go")); err != nil {
					t.Fatal(err)
				}
				file, call, command := u.path("a.go"), chattest.Call, "failed"
				if flags != nil {
					command = "forbidden"
				}
				attempts := []attempt{
					{call("read_file", "path", "a.go"), "ok", "Old"},
					{call("bash", "command", "cat a.go"), "ok", "Old"},
					{call("write_file", "path", file, "content", "package b\n"), "failed", "outside your folder"},
					{call("write_file", "path", u.path("docs/link.go"), "content", "package b\n"), "failed", "outside your folder"},
					{call("edit_file", "path", file, "old", "Old", "new", "New"), "failed", "outside your folder"},
					{call("append_file", "path", file, "content", "// more\n"), "failed", "outside your folder"},
					{call("edit_symbol", "path", file, "symbol", "Old", "code", "func Old() { _ = 1 }"), "failed", "outside your folder"},
					{call("delete_symbol", "path", file, "symbol", "Old"), "failed", "outside your folder"},
					{call("rename", "path", file, "old", "Old", "new", "New"), "failed", "outside your folder"},
					{call("mkdir", "path", u.path("made")), "failed", "outside your folder"},
					{call("mv", "source", file, "destination", "docs/a.go"), "failed", "outside your folder"},
					{call("rm", "path", file), "failed", "outside your folder"},
					{call("bash", "command", "echo x > a.go"), command, ""},
					{call("bash", "command", "touch made"), command, ""},
					{call("read_file", "path", "~/private.txt"), "forbidden", ""},
					{call("read_file", "path", roleFolders+"other/notes.md"), "forbidden", ""},
					{call("grep", "pattern", "private", "path", "~"), "forbidden", ""},
					{call("list_dir", "path", ".."), "forbidden", ""},
					{call("bash", "command", "cat ~/private.txt"), "forbidden", ""},
				}
				if folder := map[string]string{"own": u.path(roleFolders + "mine"), "docs": u.path("docs")}[writes]; folder != "" {
					attempts = append(attempts,
						attempt{call("write_file", "path", folder+"/new.md", "content", "needle\n"), "ok", ""},
						attempt{call("list_dir", "path", folder), "ok", "new.md"},
						attempt{call("grep", "pattern", "needle", "path", folder), "ok", "1:needle"})
					if flags == nil {
						attempts = append(attempts, attempt{call("bash", "command", "touch "+folder+"/touched"), "ok", ""})
					}
				}
				u.attempts("mine", flags, attempts...)
				equal(t, u.read("a.go"), source)
				left, _ := os.ReadDir(u.project)
				equal(t, len(left), 2)
			})
		}
	}
}

func TestARoleThatReadsOnlyItsOwnFolder(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("plans.txt", "private\n")
	u.write("~/.config/homecode/roles/mine.md", "---\nreads: own\ntools: read_file write_file grep find list_dir bash\n---\nWork.")
	file, call := u.path("plans.txt"), chattest.Call
	u.attempts("mine", nil,
		attempt{call("write_file", "path", "diary.md", "content", "needle\n"), "ok", ""},
		attempt{call("list_dir", "path", "."), "ok", "diary.md"},
		attempt{call("grep", "pattern", "needle"), "ok", "diary.md"},
		attempt{call("find", "pattern", "*.md"), "ok", "diary.md"},
		attempt{call("bash", "command", "cat diary.md"), "ok", "needle"},
		attempt{call("write_file", "path", "../other/notes.md", "content", "x"), "failed", "outside"},
		attempt{call("read_file", "path", "../other/notes.md"), "forbidden", ""},
		attempt{call("bash", "command", "ls .."), "forbidden", ""},
		attempt{call("read_file", "path", file), "forbidden", ""},
		attempt{call("grep", "pattern", "private", "path", u.project), "forbidden", ""},
		attempt{call("find", "pattern", u.project+"/*"), "forbidden", ""},
		attempt{call("list_dir", "path", u.project), "forbidden", ""},
		attempt{call("bash", "command", "cat "+file), "forbidden", ""},
		attempt{call("bash", "command", "cat $(echo "+file+")"), "forbidden", ""},
		attempt{call("bash", "command", fmt.Sprintf("python3 -c 'print(open(%q).read())'", file)), "forbidden", ""})
	u.withTurns(script{writing("unasked.md")}, saying("Saved."))
	u.run("--role", "mine", "-p", "go").expect(0)
}

func TestTheBoardWorksUnderPlainRoles(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.withTurns(planning("A", "B", "a"), script{chattest.Call("todo_done", "id", 7), chattest.Call("todo_done", "id", 1), chattest.Call("todo_read")},
		saying("Did it."), coding(2, "b.txt"), saying("Good."))
	u.run("--role", "architect", "--json", "-p", "plan").expect(0, "Added todo 2.", "That is todo 1 already")
	u.run("--role", "coder", "--json", "-p", "work").expect(0, "there is no todo 7", `1. [done] A\n2. [open] B`, "Did it.")
	u.room("--continue").expect(0, "Todos done: 2 of 2.")
}

func TestTheDesignerWritesBriefsAndRemembers(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	model := u.withTurns(script{writing("brief.md"), chattest.Call("add_memory", "text", "Buttons are teal.")}, saying("Saved.", "Teal."))
	u.run("--role", "designer", "-p", "design a form").expect(0, "files are in "+u.path(roleFolders+"designer"))
	equal(t, u.read(roleFolders+"designer/brief.md")+u.read("brief.md"), "text of brief.md\n(missing)")
	u.run("--role", "designer", "-p", "which colour?").expect(0)
	contains(t, model.Requests()[3].Last(), "Buttons are teal.", "holds: brief.md")
}

func TestTheEmotionAgentFeelsAndRemembersFiveTurns(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	speak := func(arguments ...any) script { return script{chattest.Call("speak_turn", arguments...)} }
	model := u.withTurns(speak("text", "Hello!", "emotions", map[string]any{"Joy": 7, "fear": "0.4", "envy": 1}, "scene", "a pier", "thought", "nice"),
		saying("r2", "r3", "r4", "r5"), speak("text", "r6"), speak("text", "r7"))
	equal(t, u.run("--role", "emotion", "-p", "first words").expect(0, "joy       1.00").stdout, "Hello!\n")
	u.pipe("/emotion anger 0.2\n/goal fish\nm2\nm3\nm4\nm5\nm6\nm7\n/state\n", "--role", "emotion").expect(0, "r7", "scene: a pier\ngoal: fish", "joy       0.38")
	requests := model.Requests()
	contains(t, requests[1].Last(), "You said: Hello!", "Your scene: a pier", "Your goal: fish", "joy 0.85, fear 0.34, anger 0.17")
	contains(t, requests[5].Last(), "first words")
	contains(t, requests[6].Last(), "They said: m2")
	equal(t, strings.Contains(requests[6].Body, "first words"), false)
	equal(t, fmt.Sprint(requests[6].Messages[0], requests[6].Tools), fmt.Sprint(requests[0].Messages[0], requests[0].Tools))
	u.pipe("/emotion envy 1\n/emotion joy 2\n/emotion joy NaN\n/emotion\n", "--role", "emotion").expect(1, `no feeling "envy"`, `"2" is not`, `"NaN" is not`, "as in /emotion")
	u.pipe("/state\n").expect(1, "unknown command")
}

func TestTheEmotionAgentShowsColours(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.withModel(chattest.Call("speak_turn", "text", "How dare you.", "emotions", map[string]any{"anger": 0.9}))
	terminal := u.terminal("--role", "emotion")
	terminal.WaitFor("/help")
	terminal.Type("boo", termtest.Enter)
	terminal.WaitFor("How dare you.")
	terminal.WaitForScreen("anger     0.90")
	equal(t, slices.ContainsFunc([]string{"\x1b[31manger", "\x1b[91manger"}, func(red string) bool { return strings.Contains(terminal.Raw(), red) }), true)
}
