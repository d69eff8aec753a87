package shell

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"homecode/tools/shell/sandbox"
)

// The helper's two jobs, as its first argument.
const (
	confineMode = "confine"
	watchMode   = "watch"
)

// stopGrace is how long processes get to end by themselves.
const stopGrace = 500 * time.Millisecond

// RunHelper is the body of the hidden sub-command that Options.Helper names.
// Call it first thing, with the arguments that follow, unparsed, and the
// process's environment and standard input. Exit when it returns.
func RunHelper(args, environ []string, stdin io.Reader) error {
	switch {
	case len(args) > 1 && args[0] == confineMode:
		return sandbox.Enter(args[1:], environ)
	case len(args) == 2 && args[0] == watchMode && len(args[1]) > len("HOMECODE_JOB="):
		watch(args[1], stdin)
		return nil
	}
	return errors.New("this sub-command is for homecode's own use")
}

// family identifies the processes that commands started. A process group would
// not do, since timeout and many test runners make their own.
type family struct {
	// mark is the start of an entry in their environment, which finds those that left their session.
	mark     string
	sessions []int
}

func (f family) members() []int {
	return slices.DeleteFunc(processes(), func(pid int) bool {
		session, err := unix.Getsid(pid)
		member := err == nil && (slices.Contains(f.sessions, session) || bytes.Contains(environOf(pid), []byte(f.mark)))
		return !member || isZombie(pid)
	})
}

// signal reports whether there was no member left to signal.
func (f family) signal(signal syscall.Signal) bool {
	members := f.members()
	for _, pid := range members {
		_ = syscall.Kill(pid, signal) // It may have ended meanwhile.
	}
	return len(members) == 0
}

func (f family) stop() {
	ctx := context.Background()
	if f.signal(syscall.SIGTERM) || await(ctx, stopGrace, func() bool { return f.signal(0) }) {
		return
	}
	await(ctx, 4*stopGrace, func() bool { return f.signal(syscall.SIGKILL) })
}

// watchdog is a process that stops the commands if homecode dies, which it
// learns from the closing of a pipe.
type watchdog struct {
	cmd  *exec.Cmd
	pipe io.WriteCloser
}

func startWatchdog(helper []string, mark string) (*watchdog, error) {
	if len(helper) == 0 {
		return nil, errors.New("start the watchdog: no helper is configured")
	}
	cmd := exec.Command(helper[0], append(slices.Clone(helper[1:]), watchMode, mark)...)
	cmd.Dir, cmd.Env = "/", []string{"TERM=dumb"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	pipe, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start the watchdog: %w", err)
	}
	return &watchdog{cmd, pipe}, nil
}

// tell replaces the watchdog's list of sessions. If somebody has killed the
// watchdog, commands still run, and Close still stops them.
func (w *watchdog) tell(sessions []int) {
	fmt.Fprintln(w.pipe, strings.Trim(fmt.Sprint(sessions), "[]"))
}

func (w *watchdog) dismiss() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
}

func watch(mark string, pipe io.Reader) {
	watched := family{mark: mark}
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		watched.sessions = numbers(strings.Fields(lines.Text()))
	}
	time.Sleep(2 * pollTime) // A command that was just starting bears its mark by then.
	watched.stop()
}

// numbers returns the words that are the id of another process.
func numbers(words []string) []int {
	var ids []int
	for _, word := range words {
		if id, err := strconv.Atoi(word); err == nil && id > 1 && id != os.Getpid() {
			ids = append(ids, id)
		}
	}
	return ids
}
