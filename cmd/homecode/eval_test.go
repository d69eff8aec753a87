package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"homecode/agent/eval"
	"homecode/llama/chat"
	"homecode/llama/chat/chattest"
)

const colourTask = "prompt = 'Make it blue in colour.conf'\ncommand = 'grep blue colour.conf'\nreply = 'the hidden words'\n-- colour.conf --\nred\n"

func newEvaluator(t *testing.T) *user {
	u := newUser(t)
	u.write("tasks/colour.txtar", colourTask)
	u.write("~/tmp/.keep", "")
	u.setenv("TMPDIR", u.path("~/tmp"))
	return u
}

// evaluate runs the user's tasks, and returns the summary and the first result.
func (u *user) evaluate(args ...string) (summary eval.Summary, first eval.Result) {
	u.t.Helper()
	lines := strings.Split(strings.TrimSpace(u.run(append([]string{"eval", "--json", "--tasks", "tasks"}, args...)...).expect(0).stdout), "\n")
	equal(u.t, json.Unmarshal([]byte(lines[0]), &first), nil)
	equal(u.t, json.Unmarshal([]byte(lines[len(lines)-1]), &summary), nil)
	return summary, first
}

func paintBlue() chattest.Reply {
	return chattest.Call("edit_file", "path", "colour.conf", "old", "red", "new", "blue")
}

func TestEvalReportsResumesAndLeavesNothing(t *testing.T) {
	u := newEvaluator(t)
	u.write("~/.config/homecode/config.toml", "persona = 'tsundere'\n[mcp.private]\ncommand = 'false'\n")
	model := u.withModel(paintBlue(), chattest.Say("Done."))
	summary, result := u.evaluate()
	equal(t, fmt.Sprint(summary.Passed, summary.Total, summary.Fired), "1 1 map[attachments:1 map:1]")
	equal(t, summary.PromptTokens, model.Requests()[0].Tokens()+model.Requests()[1].Tokens())
	transcript, _ := os.ReadFile(result.Transcript)
	contains(t, string(transcript), "Make it blue", "edit_file", "Solved: true")
	equal(t, strings.Contains(model.Requests()[0].Body, "private"), false)

	model.Script(chattest.Say("No."))
	u.run("eval", "--tasks", "tasks", "--repeat", "2").expect(0, "from an earlier run", "nothing changed", "Solved 1 of 2")
	model.Script(chattest.Say("No."))
	u.run("eval", "--tasks", "tasks", "--fresh").expect(0, "Solved 0 of 1")
	for _, pattern := range []string{"~/tmp/[^.]*", "~/.local/state/homecode/[^e]*"} {
		left, _ := filepath.Glob(u.path(pattern))
		equal(t, fmt.Sprint(left), "[]")
	}
}

func TestEvalHidesTheTasks(t *testing.T) {
	u := newEvaluator(t)
	file := u.path("tasks/colour.txtar")
	model := u.withModel(chattest.Call("read_file", "path", file), chattest.Call("bash", "command", "echo '"+file+"' | xargs cat"), chattest.Say("No."))
	u.evaluate()
	equal(t, strings.Contains(model.Requests()[2].Body, "the hidden words"), false)
	_, result := u.evaluate("--agent", "sh -c 'cat "+file+"; echo tried' {prompt}")
	transcript, _ := os.ReadFile(result.Transcript)
	contains(t, string(transcript), "tried")
	equal(t, strings.Contains(string(transcript), "the hidden words"), false)
}

func TestEvalWithout(t *testing.T) {
	asText := chattest.Say(`{"name": "edit_file", "arguments": {"path": "colour.conf", "old": "red", "new": "blue"}}`)
	botched, done := chattest.Call("edit_file", "path", "colour.conf"), chattest.Say("Done.")
	says := func(text string) func([]chattest.Request) bool {
		return func(requests []chattest.Request) bool { return strings.Contains(requests[len(requests)-1].Body, text) }
	}
	for name, c := range map[string]struct {
		script []chattest.Reply
		acted  func([]chattest.Request) bool
	}{
		"repair":      {[]chattest.Reply{asText, done}, says(`"role":"tool"`)},
		"nudges":      {[]chattest.Reply{botched, paintBlue(), done}, func(r []chattest.Request) bool { return len(r) == 3 }},
		"constraints": {[]chattest.Reply{botched, paintBlue(), done}, func(r []chattest.Request) bool { return r[1].Choice == chat.MustCall }},
		"check":       {[]chattest.Reply{chattest.Call("bash", "command", "echo x > colour.conf"), done, chattest.Call("bash", "command", "echo blue > colour.conf"), done}, says("Fix the cause")},
		"attachments": {[]chattest.Reply{done}, says(`red\n`)},
		"map":         {[]chattest.Reply{done}, says("Files here")},
		"symbols":     {[]chattest.Reply{chattest.Call("delete_symbol", "path", "colour.conf", "symbol", "x"), done}, says("insert_symbol")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, args := range [][]string{nil, {"--without", name}} {
				u := newEvaluator(t)
				u.write("tasks/colour.txtar", colourTask+"more\n-- AGENT.md --\ncheck: grep blue colour.conf\n")
				model := u.withModel(c.script...)
				summary, _ := u.evaluate(args...)
				equal(t, c.acted(model.Requests()), args == nil)
				equal(t, summary.Fired[name] > 0, args == nil)
			}
		})
	}
}

func TestEvalStoresNothingWhenTheServerFails(t *testing.T) {
	u := newEvaluator(t)
	model := u.withModel()
	model.Answer(func(chattest.Request) chattest.Reply { return chattest.Reply{Status: 401, Text: "no key"} })
	u.run("eval", "--tasks", "tasks").expect(1, "stopped answering")
	model.Answer(func(chattest.Request) chattest.Reply { return chattest.Say("No.") })
	_, result := u.evaluate()
	equal(t, result.Resumed, false)
}

func TestEvalRunsAnotherAgent(t *testing.T) {
	u := newEvaluator(t)
	u.write("tasks/quote.txtar", "prompt = '''it's $(echo a) \"b\"; *'''\nanswer = '''^2 --say=it's \\$\\(echo a\\) \"b\"; \\*$'''\n")
	u.write("agent", "#!/bin/sh\necho blue > colour.conf\necho noise >&2\ntouch \"$HOME/made\"\nprintf '%s %s' $# \"$1\"\nsleep $2\n")
	equal(t, os.Chmod(u.path("agent"), 0o755), nil)
	summary, _ := u.evaluate("--agent", "./agent --say={prompt} 0")
	equal(t, summary.Passed, 2)
	equal(t, u.read("~/made"), "(missing)")
	_, result := u.evaluate("--agent", "./agent {prompt} 600", "--time-limit", "1s", "colour")
	equal(t, result.Ending, "out of time")
}

func TestEvalUsage(t *testing.T) {
	u := newUser(t)
	for args, want := range map[string]string{
		"--without luck": "try repair", "--half all": "tune and report", "--repeat 0": "above zero", "nothing": "no task is named",
		"--tasks .": "neither", "--tasks gone": "no such file", "--agent true": "{prompt}",
	} {
		u.run(append([]string{"eval"}, strings.Fields(args)...)...).expect(exitUsage, want)
	}
	equal(t, strings.Count(u.run("eval", "--list", "--half", "report", "--limit", "3", "go-*").expect(0).stdout, "report  "), 3)
}
