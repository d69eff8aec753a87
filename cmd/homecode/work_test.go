package main

import (
	"os"
	"strings"
	"testing"

	. "homecode/llama/chat/chattest" //nolint:revive // scripts read better without the prefix
)

func TestTheTaskOutlivesAStepThatFillsTheWindow(t *testing.T) {
	u := newUser(t)
	task := "Follow these: " + strings.Repeat("one more rule, ", 500) + "and the last."
	model := u.withModel(Say("Understood."))
	model.SetWindow(8192)
	u.run("-p", task).expect(0)
	model.Script(Call("write_file", "path", "long.txt", "content", strings.Repeat("some words here\n", 1400)), Say("Done."))
	u.run("-p", "go on", "--continue", "--allow", "write_file").expect(0, "Compacted")
	requests := model.Requests()
	contains(t, requests[len(requests)-1].Last(), task, "go on", "long.txt")
}

func TestATestThatBecameAJobIsStillChecked(t *testing.T) {
	u := newUser(t)
	u.write("~/.config/homecode/config.toml", "command_timeout = 1\n")
	u.write("add.go", addSource)
	u.write("AGENT.md", "check: sh verify.sh\n")
	u.write("verify.sh", "mkdir once || exit 0\nexec sleep 600\n")
	u.withModel(fixAdd(), Call("bash", "command", "sh verify.sh"), Say("Done."))
	u.run("-p", "fix it", "--bypass-permissions").expect(0, "Checking the changes")
}

func TestCommandsInTheHomeFolderLeaveOwnFilesAbsent(t *testing.T) {
	u := newUser(t)
	u.project = u.home
	u.withModel(Call("bash", "command", "touch made"), Say("Done."))
	u.run("-p", "make it", "--bypass-permissions").expect(0)
	equal(t, u.read("made"), "")
	for _, name := range []string{".homecode_history", ".config/homecode/config.toml", ".llama/llama.log", ".netrc", ".ssh"} {
		if _, err := os.Lstat(u.path(name)); err == nil {
			t.Errorf("%s was created", name)
		}
	}
}
