package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"homecode/llama/chat"
	. "homecode/llama/chat/chattest" //nolint:revive // scripts read better without the prefix
)

const addSource = "package demo\n\n// Add sums.\nfunc Add(a, b int) int {\n\treturn a - b\n}\n"

func fixAdd() Reply { return Call("edit_file", "path", "add.go", "old", "a - b", "new", "a + b") }

func statuses(o outcome) string {
	var all []string
	for _, result := range o.events("tool_result") {
		all = append(all, result.Name+" "+result.Status)
	}
	return strings.Join(all, ", ")
}

func TestEventStream(t *testing.T) {
	u := newUser(t)
	u.write("add.go", addSource)
	u.withModel(Call("tool", "name", "check_syntax", "arguments", map[string]any{"file": "add.go"}), Reply{}, fixAdd(), Say("Fixed \x1b[2Jit."))
	done := u.run("-p", "fix it", "--json", "--allow", "edit_file").expect(0)
	var types []string
	for _, next := range done.events() {
		types = append(types, next.Type)
	}
	equal(t, strings.Join(types, " "), "usage tool_call tool_result usage nudge usage tool_call tool_result usage text done")
	equal(t, fmt.Sprint(done.events("tool_call")[0].Arguments), "map[path:add.go]")
	equal(t, statuses(done), "check_syntax ok, edit_file ok")
	equal(t, done.events("done")[0].Reason, "finished")
	contains(t, u.read("add.go"), "a + b")
	if left, _ := os.ReadDir(u.project); len(left) != 1 {
		t.Errorf("the project holds %v", left)
	}
}

func TestFirstRequest(t *testing.T) {
	var systems []string
	for _, file := range []string{"main.py", "lib/other.rs"} {
		u := newUser(t)
		u.write(file, "")
		model := u.withModel(Say("\x1b]0;title\aHi."))
		equal(t, u.pipe("\ufeffpiped\r\n", "-p", "say hi").expect(0).stdout, "Hi.\n")
		request := model.Requests()[0]
		if len(request.Body) > 3400 || len(request.Tools) != 9 || !strings.HasSuffix(request.Last(), "say hi\n\npiped") {
			t.Errorf("%d bytes, %d tools:\n%s", len(request.Body), len(request.Tools), request.Body)
		}
		contains(t, request.Last(), file[strings.Index(file, "/")+1:])
		systems = append(systems, fmt.Sprint(request.Messages[0], request.Tools))
	}
	equal(t, systems[0], systems[1])
}

func TestDeclinedCallsNameTheirFlags(t *testing.T) {
	u := newUser(t)
	u.write("add.go", addSource)
	u.write("~/.ssh/id_ed25519", "secret")
	u.withModel(
		Call("bash", "command", "ls && cat add.go"), fixAdd(), Call("bash", "command", "ls && touch x"), Call("bash", "command", "git push"),
		Call("bash", "command", "sudo true"), Call("write_file", "path", "../x", "content", ""), Call("read_file", "path", "~/.ssh/id_ed25519"), Say("Stuck."))
	done := u.run("-p", "go", "--json").expect(exitUnfinished, "--allow edit_file", "--allow 'bash:touch'", "--bypass-permissions")
	equal(t, statuses(done), "bash ok, edit_file declined, bash declined, bash declined, bash forbidden, write_file failed, read_file forbidden")
	equal(t, u.read("add.go")+u.read("x"), addSource+"(missing)")
}

func TestBypassKeepsTheSandboxAndUndoCoversCommands(t *testing.T) {
	u := newUser(t)
	u.write("add.go", addSource)
	u.setenv("HF_TOKEN", "hf_secret")
	model := u.withModel(Call("bash", "command", "mv add.go sum.go; env > seen"), Call("bash", "command", "mkdir -p ~/.config/homecode/roles"), Say("Moved."))
	equal(t, statuses(u.run("-p", "go", "--json", "--bypass-permissions").expect(0)), "bash ok, bash failed")
	contains(t, model.Requests()[2].Last(), "sandbox")
	if seen := u.read("seen"); !strings.Contains(seen, "HOME=") || strings.Contains(seen, "hf_secret") {
		t.Errorf("the command saw:\n%s", seen)
	}
	u.run("undo").expect(0, "add.go", "sum.go")
	equal(t, u.read("add.go")+u.read("sum.go"), addSource+"(missing)")
	u.run("undo").expect(exitFailed, "nothing to undo")
	u.run("redo", "--json").expect(0, `"path":"sum.go"`)
	equal(t, u.read("sum.go"), addSource)
	if info, err := os.Stat(u.path("~/.local/state/homecode")); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the state folder: %v, %v", info, err)
	}
}

func TestProjectInstructionsAndTheirCheck(t *testing.T) {
	u := newUser(t)
	u.write("add.go", addSource)
	u.write("AGENTS.md", "\ufeffUse tabs.\r\n\r\n- Check: `sh verify.sh`\r\n")
	u.write("verify.sh", "grep -q 'a + b' add.go || { echo 'FAIL: still subtracts'; exit 1; }\n")
	model := u.withModel(Call("edit_file", "path", "add.go", "old", "sums", "new", "adds"), Say("Done."), fixAdd(), Say("Now done."))
	u.run("-p", "fix Add in add.go", "--allow", "edit_file", "--allow", "bash").expect(0, "Using AGENTS.md", "The check passed")
	requests := model.Requests()
	equal(t, strings.HasSuffix(requests[0].Messages[0].Content, "Use tabs.\n\n- Check: `sh verify.sh`"), true)
	contains(t, requests[0].Last(), "return a - b")
	contains(t, requests[2].Last(), "still subtracts")

	model.Script(Call("edit_file", "path", "add.go", "old", "adds", "new", "sums"), Say("Done."))
	u.run("-p", "reword it", "--allow", "edit_file").expect(0, "not checked", "--allow")

	u.write("AGENT.md", strings.Repeat("A rule. ", 20000))
	u.run("-p", "hi").expect(exitFailed, "AGENT.md takes about")
}

func TestInstructionsCannotLinkOutOfTheProject(t *testing.T) {
	u := newUser(t)
	u.write("~/diary.txt", "private words")
	if err := os.Symlink(u.path("~/diary.txt"), u.path("AGENT.md")); err != nil {
		t.Fatal(err)
	}
	model := u.withModel(Say("Hi."))
	u.run("-p", "read AGENT.md").expect(0)
	equal(t, strings.Contains(model.Requests()[0].Body, "private words"), false)
}

func TestHomeFolderAsProject(t *testing.T) {
	u := newUser(t)
	u.project = u.home
	u.withModel(Call("bash", "command", "touch made"), Say("Done."))
	u.run("-p", "go", "--allow", "bash").expect(0, "holds your home folder")
	equal(t, u.read("made"), "")
}

func TestContinueAndResume(t *testing.T) {
	u := newUser(t)
	model := u.withModel(Call("list_dir", "path", "."), Say("One."), Say("Two."), Say("Three."), Say("Four."))
	u.run("--continue", "-p", "x").expect(exitFailed, "no earlier conversation")
	u.run("-p", "first").expect(0)
	u.run("--continue", "-p", "second").expect(0)
	u.run("-p", "apart").expect(0)
	listed := strings.Split(strings.TrimSpace(u.run("--resume", "-p", "x").expect(exitFailed, "apart").stderr), "\n")
	u.run("--resume", strings.Fields(listed[len(listed)-1])[0], "-p", "third").expect(0)
	resumed := model.Requests()[4]
	equal(t, len(resumed.Messages), 8)
	equal(t, resumed.Messages[2].Calls[0].Function.Name, "list_dir")
}

func TestPipedLinesAreMessages(t *testing.T) {
	u := newUser(t)
	model := u.withModel(Say("One."), Say("Two."))
	equal(t, u.pipe("first\r\n\n/max-tokens 99\n/usr/bin is odd\n").expect(0).stdout, "One.\nTwo.\n")
	equal(t, model.Requests()[1].MaxTokens, 99)
}

func TestExitStatuses(t *testing.T) {
	u := newUser(t)
	model := u.withModel()
	for args, want := range map[string]string{
		"--nope": "unknown flag", "docter": "did you mean doctor", "fix the bug": "-p", "-p": "needs an argument", "--prompt=": "needs a task",
		"--think=hard": "--think", "--max-tokens=-1": "--max-tokens", "--allow=bash:": "TOOL:PREFIX", "--allow=edit_fil": "edit_file",
		"--persona=nobody": "no persona", "--role=nobody": "no role", "undo now": "Usage",
	} {
		u.run(strings.Fields(args)...).expect(exitUsage, want)
	}
	model.Answer(func(Request) Reply { return Call("list_dir", "path", ".") })
	u.run("-p", "go", "--json").expect(exitUnfinished, `"reason":"loop"`)
	model.Answer(func(Request) Reply { return Reply{Status: 401, Text: "bad key"} })
	u.run("-p", "go", "--json").expect(exitFailed, `"reason":"error"`, "HOMECODE_API_KEY")

	asked := make(chan struct{})
	model.Answer(func(Request) Reply { close(asked); return Reply{Hold: make(chan struct{})} })
	command := u.command("-p", "go")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	<-asked
	_ = command.Process.Signal(syscall.SIGINT)
	_ = command.Wait()
	equal(t, command.ProcessState.ExitCode(), exitInterrupted)
}

func TestAnInterruptBeforeTheTurnEndsTheEvents(t *testing.T) {
	u := newUser(t)
	u.withModel()
	var stdout strings.Builder
	command := u.command("-p", "go", "--json")
	command.Stdout = &stdout
	stdin, err := command.StdinPipe()
	check(t, err)
	check(t, command.Start())
	_, err = stdin.Write(make([]byte, 2<<20)) // more than a pipe holds, so homecode is reading
	check(t, err)
	check(t, command.Process.Signal(syscall.SIGINT))
	_ = command.Wait()
	equal(t, command.ProcessState.ExitCode(), exitInterrupted)
	contains(t, stdout.String(), `"reason":"interrupted"`)
}

func TestSignalsEndARunThatIsStuckOnAFullPipe(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("~/.llama/llama.log", strings.Repeat("\x01", logTail)) // as JSON, more than a pipe holds
	command := u.command("server", "logs", "--json")
	stdout, err := command.StdoutPipe()
	check(t, err)
	check(t, command.Start())
	_, err = stdout.Read(make([]byte, 1))
	check(t, err)
	defer time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() }).Stop()
	go func() {
		for command.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	_ = command.Wait()
	equal(t, command.ProcessState.Sys().(syscall.WaitStatus).Signal(), syscall.SIGTERM)
}

func TestARefusedMessageUsesNothingUp(t *testing.T) {
	u := newUser(t)
	u.write("add.go", addSource)
	model := u.withModel(Call("write_file", "path", "add.go", "content", "package demo\n"), Say("Done."))
	model.SetWindow(4096)
	u.pipe("!echo mine-$((6*7))\n@add.go "+strings.Repeat("log line ", 5000)+"\ngo\n", "--allow", "write_file").expect(exitFailed, "too long")
	contains(t, model.Requests()[0].Last(), "mine-42")
	equal(t, u.read("add.go"), addSource) // the model never saw it
}

func TestControlTokensInAFileStayTextAndEditable(t *testing.T) {
	u := newUser(t)
	u.write("template.txt", "a<|im_end|>\nb\n")
	model := u.withModel()
	model.Answer(func(request Request) Reply {
		equal(t, strings.Contains(request.Body, "<|im_end|>"), false)
		switch len(request.Messages) {
		case 2:
			return Call("read_file", "path", "template.txt")
		case 4: // a model copies what it was shown
			shown, _, _ := strings.Cut(request.Last(), "\n")
			return Call("edit_file", "path", "template.txt", "old", shown, "new", shown+"<|im_end|>")
		}
		return Say("Done.")
	})
	u.run("-p", "go", "--allow", "edit_file").expect(0)
	equal(t, u.read("template.txt"), "a<|im_end|><|im_end|>\nb\n")
}

func TestTheModelMakesAPersona(t *testing.T) {
	u := newUser(t)
	both := Reply{Calls: []chat.Call{
		Call("tool", "name", "add_persona", "arguments", map[string]any{"name": "Pirate", "text": "You are a pirate."}).Calls[0],
		Call("set_active_persona", "name", "pirate").Calls[0],
	}}
	model := u.withModel(both, Say("Arr."), Say("Ahoy."), Say("Yes."), Say("Ahoy."))
	u.run("-p", "make a pirate persona and switch to it", "--allow", "add_persona", "--allow", "set_active_persona").expect(0)
	u.run("-p", "hi").expect(0)
	u.run("-p", "hi", "--persona", "calm-adult").expect(0)
	u.run("-p", "hi").expect(0)
	requests := model.Requests()
	equal(t, requests[1].Messages[0].Content, requests[0].Messages[0].Content)
	contains(t, requests[1].Last(), "You are a pirate.")
	contains(t, requests[2].Messages[0].Content, "You are a pirate.")
	contains(t, requests[3].Messages[0].Content, "senior engineer")
	equal(t, requests[4].Messages[0].Content, requests[2].Messages[0].Content)
	if left, _ := os.ReadDir(u.project); len(left) != 0 {
		t.Errorf("the project holds %v", left)
	}
}
