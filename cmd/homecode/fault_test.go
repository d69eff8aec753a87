package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"homecode/llama/chat/chattest"
	"homecode/llama/llamatest"
)

var (
	faultRounds = flag.Int("fault.rounds", 4, "how many times the fault test kills homecode or llama-server")
	faultSeed   = flag.Uint64("fault.seed", 1, "the seed of the fault test's victims and moments")
)

// ledger is a file large enough that a write of it takes time and room.
func ledger(state string) string {
	return "state: " + state + "\n" + strings.Repeat("a line that must survive\n", 16_000)
}

// newLedgerUser has a model that closes the ledger and then says that it is done.
func newLedgerUser(t *testing.T) *user {
	t.Helper()
	return newUser(t).withOwnServer(llamatest.ScriptedModel(t, "edit_file", `{"path": "ledger.txt", "old": "state: open", "new": "state: closed"}`))
}

func ledgerTask(task string) []string { return []string{"-p", task, "--json", "--allow", "edit_file"} }

// checkLedger fails unless the project holds one whole ledger, and returns whether it is closed.
func (u *user) checkLedger() (closed bool) {
	u.t.Helper()
	content := u.read("ledger.txt")
	if closed = content == ledger("closed"); !closed && content != ledger("open") {
		u.t.Fatalf("the ledger is half written: %d bytes", len(content))
	}
	return closed
}

// checkRemembered resumes the last conversation on a strict model, which must be shown all that the user saw finish.
func (u *user) checkRemembered(task string, seen outcome) {
	u.t.Helper()
	var wanted []string
	for _, happened := range seen.events("tool_result", "done") {
		wanted = append(wanted, task)
		if happened.Type == "tool_result" {
			wanted = append(wanted, happened.Output)
		} else if happened.Reason == "finished" {
			wanted = append(wanted, llamatest.Answer)
		}
	}
	if wanted == nil {
		return
	}
	model := chattest.Start(u.t, chattest.Say("I remember."))
	u.run("--api", model.URL, "--continue", "-p", "Go on").expect(0)
	var sent strings.Builder
	for _, message := range model.Requests()[0].Messages {
		sent.WriteString(message.Content)
	}
	contains(u.t, sent.String(), wanted...)
}

// strike runs a task, and calls kill once it has printed some events and a delay has passed.
func (u *user) strike(task string, events int, delay time.Duration, kill func(homecode *os.Process)) outcome {
	u.t.Helper()
	var stdout, stderr strings.Builder
	command := u.command(ledgerTask(task)...)
	command.Stderr = &stderr
	pipe, err := command.StdoutPipe()
	must(u.t, err)
	must(u.t, command.Start())
	defer time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() }).Stop()
	lines := bufio.NewScanner(pipe)
	for ; events > 0 && lines.Scan(); events-- {
		stdout.WriteString(lines.Text() + "\n")
	}
	time.Sleep(delay)
	kill(command.Process)
	for lines.Scan() {
		stdout.WriteString(lines.Text() + "\n")
	}
	_ = command.Wait() // the outcome has the status
	return outcome{u.t, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func TestKillsAtRandomMoments(t *testing.T) {
	t.Parallel()
	u := newLedgerUser(t)
	// cleanRun is the next launch, which must work.
	cleanRun := func() (events int, took time.Duration) {
		u.write("ledger.txt", ledger("open"))
		start := time.Now()
		printed := u.run(ledgerTask("Close the ledger")...).expect(0, llamatest.Answer).events()
		took = time.Since(start)
		equal(t, u.checkLedger(), true)
		if entries, _ := os.ReadDir(u.project); len(entries) != 1 {
			t.Fatalf("the project holds %v", entries)
		}
		u.awaitNoProcess()
		return len(printed), took
	}
	events, took := cleanRun()
	random := rand.New(rand.NewPCG(*faultSeed, 0))
	struck := map[string]int{}
	for round := range *faultRounds {
		// Start-up takes most of a run, so half of the moments are tied to the turn's events.
		after, share, victim := 0, random.Float64(), []string{"homecode", "llama-server"}[round%2]
		delay := time.Duration(share * float64(took))
		if round%4 >= 2 {
			after, delay = 1+random.IntN(events-1), time.Duration(share*share*float64(20*time.Millisecond))
		}
		u.write("ledger.txt", ledger("open"))
		task := fmt.Sprintf("Close ledger number %d.", round)
		t.Logf("round %d: kill %s %v after event %d", round, victim, delay, after)
		seen := u.strike(task, after, delay, func(homecode *os.Process) {
			if victim == "homecode" {
				_ = homecode.Kill() // it may have finished
			} else if u.killServer() {
				struck[victim]++
			}
		})
		if seen.status == -1 {
			struck["homecode"]++
		}
		u.awaitNoProcess()
		if closed := u.checkLedger(); victim == "llama-server" {
			seen.expect(0, llamatest.Answer)
			equal(t, closed, true)
		}
		u.checkRemembered(task, seen)
		if _, took = cleanRun(); t.Failed() {
			return
		}
	}
	t.Logf("kills that found their victim running: %v", struck)
}

// killServer kills the user's llama-server, if one runs.
func (u *user) killServer() (killed bool) {
	for _, p := range u.processes() {
		if arguments, _ := p.CmdlineSlice(); slices.Contains(arguments, "--host") {
			killed = p.Kill() == nil
		}
	}
	return killed
}

// smallDisk moves the user to a small file system, and reports false where none may be mounted.
func (u *user) smallDisk() bool {
	root := filepath.Dir(u.home)
	if exec.Command("mount", "-t", "tmpfs", "-o", "size=48m", "tmpfs", root).Run() != nil {
		return false
	}
	u.t.Cleanup(func() { must(u.t, exec.Command("umount", "--lazy", root).Run()) })
	must(u.t, errors.Join(os.Mkdir(u.home, 0o700), os.Mkdir(u.project, 0o755)))
	return true
}

// runWithLittleRoom runs homecode with room for small files only.
func (u *user) runWithLittleRoom(mounted bool, room int64, args ...string) outcome {
	u.t.Helper()
	if mounted {
		filler := u.path("~/filler")
		defer os.Remove(filler)
		if err := os.WriteFile(filler, make([]byte, 48<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			u.t.Fatalf("fill the disk: %v", err)
		}
		filled, err := os.Stat(filler)
		must(u.t, err)
		must(u.t, os.Truncate(filler, filled.Size()-room))
		defer u.awaitNoProcess()
		return u.run(args...)
	}
	command := exec.Command("sh", append([]string{"-c", fmt.Sprintf(`trap '' XFSZ; ulimit -f %d; exec "$@"`, room/1024), "sh"}, u.command(args...).Args...)...)
	var stdout, stderr strings.Builder
	command.Dir, command.Env, command.Stdout, command.Stderr = u.project, u.environ, &stdout, &stderr
	_ = command.Run() // the outcome has the status
	u.awaitNoProcess()
	return outcome{u.t, stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	u := newLedgerUser(t)
	mounted := u.smallDisk()
	t.Logf("on a tmpfs: %v", mounted)
	u.write("ledger.txt", ledger("open"))
	first := u.run(ledgerTask("The first task.")...).expect(0)
	u.awaitNoProcess()
	for _, room := range []int64{0, 200 << 10} {
		u.write("ledger.txt", ledger("open"))
		full := u.runWithLittleRoom(mounted, room, ledgerTask("Close the ledger")...)
		if said := strings.ToLower(full.stdout + full.stderr); !strings.Contains(said, "no space left") && !strings.Contains(said, "file too large") {
			t.Errorf("with %d bytes free the cause is not named:\n%s", room, said)
		}
		equal(t, u.checkLedger(), false)
	}
	model := chattest.Start(t, chattest.Say("I remember."))
	conversations, _ := filepath.Glob(u.path("~/.local/state/homecode/projects/*/conversations/chat/*"))
	var earliest string
	for _, path := range conversations {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), "The first task.") {
			earliest = filepath.Base(path)
		}
	}
	u.run("--api", model.URL, "--resume="+strings.TrimSuffix(earliest, filepath.Ext(earliest)), "-p", "Go on").expect(0)
	contains(t, model.Requests()[0].Body, "The first task.", first.events("text")[0].Text)
	last := u.run(ledgerTask("The last task.")...).expect(0)
	equal(t, u.checkLedger(), true)
	u.checkRemembered("The last task.", last)
}

func TestDroppedStream(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("ledger.txt", ledger("open"))
	torn := chattest.Call("edit_file", "path", "ledger.txt", "old", "state: open", "new", "state: cl")
	torn.Drop = true
	u.withModel(torn, chattest.Call("edit_file", "path", "ledger.txt", "old", "state: open", "new", "state: closed"),
		chattest.Reply{Text: "All d", Drop: true}, chattest.Say(llamatest.Answer))
	seen := u.run(ledgerTask("Close the ledger")...).expect(0)
	equal(t, len(seen.events("tool_call")), 1)
	equal(t, u.checkLedger(), true)
	u.checkRemembered("Close the ledger", seen)
}
