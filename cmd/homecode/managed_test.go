package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v3/process"

	"homecode/cmd/internal/termtest"
	"homecode/llama"
	"homecode/llama/chat"
	"homecode/llama/llamatest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// decoded reads what a command printed under --json.
func decoded[T any](o outcome) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &value); err != nil {
		o.t.Fatalf("stdout holds %q: %v\nstderr: %s", o.stdout, err, o.stderr)
	}
	return value
}

// noteReader writes a model, under a name of its own, that reads note.txt and then says that it is done.
func noteReader(t testing.TB, name string) string {
	t.Helper()
	written := llamatest.ScriptedModel(t, "read_file", `{"path": "note.txt"}`)
	path := filepath.Join(filepath.Dir(written), name+".gguf")
	must(t, os.Rename(written, path))
	return path
}

// runsServers keeps the user's servers to one thread, and stops them when the test ends.
func (u *user) runsServers() *user {
	u.setenv("HOMECODE_MODEL_PARAMS", "--threads 1")
	u.t.Cleanup(func() {
		u.run("server", "stop")
		u.awaitNoProcess()
	})
	return u
}

// withOwnServer gives the user the real llama-server and, if one is named, a model for it.
func (u *user) withOwnServer(model string) *user {
	u.setenv("HOMECODE_LLAMA_SERVER", llamatest.Binary(u.t))
	u.setenv("HOMECODE_MODEL_ID", model)
	return u.runsServers()
}

// newReader is a user with a note and a model that reads it.
func newReader(t *testing.T) *user {
	t.Helper()
	t.Parallel()
	u := newUser(t).withOwnServer(noteReader(t, "reader"))
	u.write("note.txt", "the owl is out\n")
	return u
}

// wrapServer puts some lines of shell in front of the real llama-server.
func (u *user) wrapServer(lines string) {
	u.write("~/bin/llama-server", serverScript(u.t, lines))
	must(u.t, os.Chmod(u.path("~/bin/llama-server"), 0o755))
	u.setenv("HOMECODE_LLAMA_SERVER", u.path("~/bin/llama-server"))
}

func serverScript(t testing.TB, lines string) string {
	return fmt.Sprintf("#!/bin/sh\n%s\nexec '%s' \"$@\"\n", lines, llamatest.Binary(t))
}

// processes returns those that the user has started.
func (u *user) processes() []*process.Process {
	all, err := process.Processes()
	must(u.t, err)
	return slices.DeleteFunc(all, func(p *process.Process) bool {
		environ, _ := p.Environ() // macOS does not tell, but a server's arguments name the home folder
		arguments, _ := p.Cmdline()
		return !slices.Contains(environ, "HOME="+u.home) && !strings.Contains(arguments, u.home+"/")
	})
}

func (u *user) awaitNoProcess() {
	u.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		left := u.processes()
		if len(left) == 0 {
			return
		}
		if time.Now().After(deadline) {
			arguments, _ := left[0].Cmdline()
			u.t.Fatalf("%d processes are left, such as %s", len(left), arguments)
		}
	}
}

func (u *user) server() serverStatus {
	u.t.Helper()
	return decoded[serverStatus](u.run("server", "status", "--json"))
}

// readNote has the model do its one task.
func (u *user) readNote(flags ...string) outcome {
	u.t.Helper()
	return u.run(append(flags, "--json", "-p", "Read the note")...).expect(0, "the owl is out", llamatest.Answer)
}

// openREPL returns a REPL whose server is up.
func (u *user) openREPL(model string, flags ...string) *termtest.Terminal {
	u.t.Helper()
	terminal := u.terminal(flags...)
	terminal.WaitForScreen(model + " · ")
	return terminal
}

func TestThePromptCacheOutlivesTheServer(t *testing.T) {
	u := newReader(t)
	fixed := u.readNote().events("usage")[0]
	u.awaitNoProcess()
	if again := u.readNote().events("usage")[0]; fixed.Cached != 0 || again.Cached < fixed.Prompt*8/10 {
		t.Errorf("the first launch had %d of %d tokens cached, and the second %d", fixed.Cached, fixed.Prompt, again.Cached)
	}
	u.awaitNoProcess()
	usage := u.run("--json", "-p", "Read the note. "+strings.Repeat("Take care. ", 150)).expect(0).events("usage")
	u.awaitNoProcess()
	resumed := u.run("--json", "--continue", "-p", "Thanks").expect(0).events("usage")[0]
	if before := usage[len(usage)-1].Prompt; resumed.Cached < before-50 {
		t.Errorf("--continue had %d tokens cached of the conversation's %d", resumed.Cached, before)
	}
}

func TestASlidingWindowModelGetsItsSavedCacheBack(t *testing.T) {
	t.Parallel()
	u := newUser(t).withOwnServer(llamatest.Model(t, llama.SlidingWindow))
	launch := func() event {
		defer u.awaitNoProcess()
		return u.run("--json", "--max-tokens", "4", "--context", "8192", "-p", "Babble").events("usage")[0]
	}
	if first, again := launch(), launch(); again.Cached < first.Prompt*8/10 {
		t.Errorf("the second launch had %d of %d tokens cached", again.Cached, first.Prompt)
	}
	contains(t, u.read("~/.llama/llama.log"), "--swa-full", "--cache-ram 0")
}

func TestTheServerReadsWhileTheUserTypes(t *testing.T) {
	u := newReader(t)
	terminal := u.openREPL("reader")
	// held is the size of the last prompt that the server has finished reading.
	held := func() (tokens int) {
		const marker = "stop processing: n_tokens = "
		log := u.read("~/.llama/llama.log")
		_, _ = fmt.Sscanf(log[max(0, strings.LastIndex(log, marker)):], marker+"%d", &tokens) // zero until there is one
		return tokens
	}
	terminal.Until("the fixed prompt to be read", func() bool { return held() > 1000 })
	fixed := u.readNote().events("usage")[0].Prompt
	terminal.Type(strings.Repeat("Read it well. ", 60))
	terminal.Until("the unsent draft to be read", func() bool { return held() > fixed+600 })
	terminal.Type(termtest.Enter)
	terminal.WaitFor(llamatest.Answer)
	leave(t, terminal, termtest.Ctrl('d'))
}

func TestAKeptServer(t *testing.T) {
	u := newReader(t)
	u.run("server", "status").expect(1, "No server is running")
	u.run("server", "logs").expect(1, "has not run yet")
	u.readNote("--keep")
	kept := u.server()
	equal(t, kept.Kept, true)
	if _, err := chat.New(chat.Endpoint{URL: kept.URL, Socket: kept.Socket, Key: kept.Key}).Describe(t.Context()); err != nil {
		t.Errorf("the status does not say how to reach the server: %v", err)
	}
	u.readNote()
	equal(t, u.server().PID, kept.PID)
	u.run("server", "logs").expect(0, "reader.gguf")

	u.readNote("--model", noteReader(t, "guest"), "--context", "8192")
	u.run("server", "start").expect(0, "reader.gguf", "kept until")
	equal(t, u.server().Context, kept.Context)
	u.run("server", "stop").expect(0, "Stopped")
	u.awaitNoProcess()
	u.run("server", "stop").expect(0, "No server was running")
	u.run("server", "start", "--api", fmt.Sprint("127.0.0.1:", llamatest.FreePort(t))).expect(2, "takes no --api")
}

func TestTwoHomecodesShareAServerAndLeaveNoOrphan(t *testing.T) {
	u := newReader(t)
	first := u.openREPL("reader")
	pid := u.server().PID
	second := u.openREPL("reader", "--context", "8192")
	second.WaitFor("Another homecode is using the server")
	equal(t, len(u.server().Clients), 2)
	u.run("--model", noteReader(t, "guest"), "-p", "hello").expect(1, "close that homecode first", "homecode in "+u.project)
	leave(t, first, termtest.Ctrl('d'))
	second.Type("Read the note", termtest.Enter)
	second.WaitFor(llamatest.Answer)
	equal(t, u.server().PID, pid)
	second.Signal(syscall.SIGKILL)
	u.awaitNoProcess()
}

func TestACrashInMidTurn(t *testing.T) {
	t.Parallel()
	u := newUser(t).withOwnServer(llamatest.Model(t, llama.Plain))
	terminal := u.openREPL("tiny", "--max-tokens", "3000")
	pid := u.server().PID
	terminal.Type("Babble", termtest.Enter)
	drawn := len(terminal.Text())
	terminal.Until("the reply to be under way", func() bool { return len(terminal.Text()) > drawn+200 })
	equal(t, u.killServer(), true)
	terminal.WaitFor("Trying again")
	drawn = len(terminal.Text())
	terminal.Until("the reply to go on", func() bool { return len(terminal.Text()) > drawn+300 })
	if u.server().PID == pid {
		t.Error("the server was not restarted")
	}
	terminal.Signal(syscall.SIGTERM)
	terminal.Wait()
}

// outOfMemoryAbove makes a server fail as llama.cpp does while ~/limit holds less than the context asked for.
const outOfMemoryAbove = `for argument; do
	case $flag in -c|--ctx-size) [ "$argument" -le "$(cat ~/limit)" ] || { echo 'ggml_aligned_malloc: insufficient memory' >&2; exit 1; };; esac
	flag=$argument
done`

func TestOutOfMemoryStepsDown(t *testing.T) {
	u := newReader(t)
	u.wrapServer(outOfMemoryAbove)
	planned := func() int { return decoded[checkup](u.run("doctor", "--json")).Plan.Settings.Context }
	u.write("~/limit", "16384")
	u.readNote().expect(0, "ran out of memory while loading")
	worked := planned()
	if again := u.readNote(); worked > 16384 || strings.Contains(again.stdout+again.stderr, "out of memory") {
		t.Errorf("the plan that worked was not saved: context %d\n%s", worked, again.stderr)
	}
	u.awaitNoProcess()
	u.write("~/limit", "8192")
	u.readNote().expect(0, "a context of 8k tokens")
	equal(t, planned(), worked)
	u.awaitNoProcess()
	u.write("~/limit", "1")
	u.run("-p", "hello").expect(1, "not enough memory", "Close other programs")
}

// fakeGPU lists a card with as many MiB free as ~/free holds, notes each start, and computes on the CPU.
const fakeGPU = `case " $* " in *" --list-devices "*)
	[ -e ~/free ] && printf 'Available devices:\n  CUDA0: NVIDIA GeForce RTX 4090 (24000 MiB, %s MiB free)\n' "$(cat ~/free)"; exit 0;; esac
case " $* " in *" CUDA0 "*) [ -e ~/free ] || { echo 'error while handling argument "--device": invalid device: CUDA0' >&2; exit 1; };; esac
for argument; do shift; [ "$argument" = CUDA0 ] && argument=none; set -- "$@" "$argument"; done`

func TestABusyOrMissingGPUChangesOneRun(t *testing.T) {
	u := newReader(t)
	u.wrapServer(fakeGPU)
	plan := func() string { return fmt.Sprint(decoded[checkup](u.run("doctor", "--json")).Plan.Settings) }
	u.write("~/free", "23000")
	u.readNote()
	usual := plan()
	contains(t, usual, "CUDA0")
	u.awaitNoProcess()
	u.write("~/free", "1")
	u.readNote().expect(0, "of GPU memory is free", "This run uses")
	u.awaitNoProcess()
	must(t, os.Remove(u.path("~/free")))
	u.readNote().expect(0, "does not see the GPU CUDA0", "This run uses the CPU")
	equal(t, plan(), usual)
}

func TestAFailedStartNamesCauseAndFix(t *testing.T) {
	u := newReader(t)
	u.write("junk.gguf", "not a model")
	u.run("--model", "junk.gguf", "-p", "hello").expect(1, "junk.gguf")
	u.run("--model", "gone.gguf", "-p", "hello").expect(1, "no such file", "--model")
	u.setenv("HOMECODE_MODEL_PARAMS", "--no-such-flag")
	u.run("-p", "hello").expect(1, "has no flag --no-such-flag", "Correct HOMECODE_MODEL_PARAMS")
	u.wrapServer(`echo 'llama-server: error while loading shared libraries: libgomp.so.1: cannot open shared object file' >&2; exit 127`)
	failed := u.run("--json", "-p", "hello").expect(1, "libgomp is missing", "apt install libgomp1")
	equal(t, failed.events("done")[0].Reason, "error")
	contains(t, strings.Join(decoded[checkup](u.run("doctor", "--json").expect(1)).Problems, "\n"), "libgomp is missing")
}

func TestSwitchingModels(t *testing.T) {
	u := newReader(t)
	u.wrapServer(`case "$*" in *broken.gguf*) echo "unknown model architecture: 'next'" >&2; exit 1;; esac`)
	u.setenv("HOMECODE_MODEL_ID", "")
	terminal := u.openREPL("first", "--model", noteReader(t, "first"))
	terminal.Type("/model "+noteReader(t, "broken"), termtest.Enter)
	terminal.WaitFor("the model is newer than this llama.cpp")
	terminal.Type("Read the note", termtest.Enter)
	terminal.WaitFor(llamatest.Answer)
	contains(t, u.server().Model, "first.gguf")
	equal(t, u.read("~/.local/state/homecode/plan.json"), "(missing)")

	terminal.Type("/model "+noteReader(t, "second"), termtest.Enter)
	terminal.WaitFor("model: second")
	leave(t, terminal, termtest.Ctrl('d'))
	u.awaitNoProcess()
	u.readNote("--model", noteReader(t, "guest"), "--context", "8192")
	found := decoded[checkup](u.run("doctor", "--json").expect(0))
	equal(t, found.Plan.Name, "second")
	equal(t, found.PlanSaved && found.Plan.Settings.Context > 8192, true)
}
