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

func TestTheGlobalIgnoreFileAndGrantsFromASubfolder(t *testing.T) {
	u := newUser(t)
	u.write(".git/HEAD", "")
	u.write("~/.config/git/ignore", "private.*\n")
	u.write("src/private.txt", "needle hush")
	u.write("src/a.txt", "needle")
	u.project = u.path("src")
	model := u.withModel(Call("grep", "pattern", "needle"), Call("edit_file", "path", "a.txt", "old", "needle", "new", "pin"), Say("Done."))
	u.run("-p", "see private.txt", "--allow", "edit_file:a.txt").expect(0)
	equal(t, u.read("a.txt"), "pin")
	equal(t, strings.Contains(model.Requests()[2].Body, "hush"), false)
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

func TestAFailedEditIsNotPassedOffAsMade(t *testing.T) {
	u := newUser(t)
	u.write("a.txt", "port 80\n")
	wrong := Call("edit_file", "path", "a.txt", "old", "PORT = 8000", "new", "port 90")
	u.withModel(wrong, Say("Done."), wrong, Call("edit_file", "path", "a.txt", "old", "80", "new", "90"), Say("Done."))
	u.run("-p", "change it", "--allow", "edit_file").expect(0, "The last change to a.txt was not made.")
	equal(t, strings.Contains(u.run("-p", "try again", "--allow", "edit_file").expect(0).stderr, "not made"), false)
}

func TestSettingsOfANewerHomecodeDoNotStopAnUpdate(t *testing.T) {
	u := newUser(t)
	u.write("~/.config/homecode/config.toml", "version = 99\n")
	u.run("doctor").expect(1, "newer homecode")
	equal(t, strings.Contains(u.run("--update").stderr, "newer homecode"), false)
}
