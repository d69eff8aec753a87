// Package termtest runs a command in a pseudo-terminal and lets a test type at
// it and read what a person would see.
package termtest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"
)

// What keys send. Type takes them among text.
const (
	Enter     = "\r"
	AltEnter  = "\x1b\r"
	Tab       = "\t"
	ShiftTab  = "\x1b[Z"
	Esc       = "\x1b" // send it alone and wait for its effect, or it reads as Alt with the next key
	Backspace = "\x7f"
	Delete    = "\x1b[3~"
	Up        = "\x1b[A"
	Down      = "\x1b[B"
	Right     = "\x1b[C"
	Left      = "\x1b[D"
	Home      = "\x1b[H"
	End       = "\x1b[F"
)

// Ctrl returns what Ctrl with a letter sends.
func Ctrl(letter rune) string { return string(letter & 0x1f) }

// Terminal is a running command and its screen. It answers no query, like the
// least helpful terminals, and keeps lines as they are on resize, like xterm.
type Terminal struct {
	// Timeout bounds each wait. It starts at 30 seconds.
	Timeout time.Duration

	t       testing.TB
	cmd     *exec.Cmd
	pty     *os.File
	initial *term.State
	exited  chan struct{}
	drained chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      strings.Builder
	modes    map[ansi.Mode]bool
}

// Start runs cmd at a size, with TERM set. The test's end kills it.
func Start(t testing.TB, cmd *exec.Cmd, columns, rows int) *Terminal {
	t.Helper()
	master, slave, err := pty.Open()
	if err != nil {
		t.Fatalf("open a pseudo-terminal: %v", err)
	}
	defer slave.Close()
	v := &Terminal{
		Timeout: 30 * time.Second, t: t, cmd: cmd, pty: master,
		exited: make(chan struct{}), drained: make(chan struct{}),
		emulator: vt.NewEmulator(columns, rows), modes: map[ansi.Mode]bool{},
	}
	v.emulator.SetScrollbackSize(50_000)
	v.emulator.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { v.modes[mode] = true },
		DisableMode: func(mode ansi.Mode) { v.modes[mode] = false },
	})
	v.Resize(columns, rows)
	v.initial = v.state()

	cmd.Env = append(cmd.Environ(), "TERM=xterm-256color", "XTERM_VERSION=termtest", "CI=")
	cmd.Stdout, cmd.Stderr = slave, slave
	if cmd.Stdin == nil {
		cmd.Stdin = slave
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	v.check("start the command", cmd.Start())
	go func() { _, _ = io.Copy(io.Discard, v.emulator) }()
	go v.read()
	go func() {
		_ = cmd.Wait() // Wait reports the status
		close(v.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-v.exited
		master.Close()
		v.emulator.InputPipe().(io.Closer).Close()
	})
	return v
}

func (v *Terminal) read() {
	defer close(v.drained)
	buffer := make([]byte, 64<<10)
	for {
		n, err := v.pty.Read(buffer)
		if err != nil {
			return
		}
		v.mu.Lock()
		v.raw.Write(buffer[:n])
		_, _ = v.emulator.Write(buffer[:n])
		v.mu.Unlock()
	}
}

func (v *Terminal) check(doing string, err error) {
	v.t.Helper()
	if err != nil {
		v.t.Fatalf("%s: %v", doing, err)
	}
}

func (v *Terminal) state() *term.State {
	v.t.Helper()
	state, err := term.GetState(int(v.pty.Fd()))
	v.check("read the terminal's settings", err)
	return state
}

// Type sends keys.
func (v *Terminal) Type(keys ...string) {
	v.t.Helper()
	_, err := v.pty.WriteString(strings.Join(keys, ""))
	v.check("type", err)
}

// Paste sends text as terminals do: bracketed, with a carriage return for each newline.
func (v *Terminal) Paste(text string) {
	v.t.Helper()
	v.Until("bracketed paste to be on", func() bool { return v.Mode(ansi.ModeBracketedPaste) })
	v.Type(ansi.BracketedPasteStart, strings.ReplaceAll(text, "\n", "\r"), ansi.BracketedPasteEnd)
}

// Resize changes the size of the window.
func (v *Terminal) Resize(columns, rows int) {
	v.t.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.emulator.Resize(columns, rows)
	v.check("resize", pty.Setsize(v.pty, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}))
}

// Signal sends a signal to the command.
func (v *Terminal) Signal(signal os.Signal) {
	v.t.Helper()
	v.check("send a signal", v.cmd.Process.Signal(signal))
}

// Screen returns the text in view.
func (v *Terminal) Screen() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return strings.TrimRight(v.emulator.String(), "\n")
}

// Text returns the scrollback and then the text in view.
func (v *Terminal) Text() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	var text strings.Builder
	for _, line := range v.emulator.Scrollback().Lines() {
		text.WriteString(strings.TrimRight(line.String(), " ") + "\n")
	}
	return strings.TrimRight(text.String()+v.emulator.String(), "\n")
}

// Raw returns every byte that the command has written.
func (v *Terminal) Raw() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.raw.String()
}

// Cursor returns the cursor's column and row, from zero.
func (v *Terminal) Cursor() (column, row int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	at := v.emulator.CursorPosition()
	return at.X, at.Y
}

// Mode reports whether the command has left a terminal mode switched on.
func (v *Terminal) Mode(mode ansi.Mode) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.modes[mode]
}

// Until waits for a condition. On timeout it fails the test, showing the terminal.
func (v *Terminal) Until(what string, holds func() bool) {
	v.t.Helper()
	for deadline := time.Now().Add(v.Timeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			text := v.Text()
			v.t.Fatalf("waited %v for %s; the terminal shows:\n%s", v.Timeout, what, text[max(0, len(text)-6000):])
		}
	}
}

// WaitFor waits until text is in view or in the scrollback.
func (v *Terminal) WaitFor(text string) {
	v.t.Helper()
	v.Until(fmt.Sprintf("%q", text), func() bool { return strings.Contains(v.Text(), text) })
}

// WaitForScreen waits until text is in view.
func (v *Terminal) WaitForScreen(text string) {
	v.t.Helper()
	v.Until(fmt.Sprintf("%q in view", text), func() bool { return strings.Contains(v.Screen(), text) })
}

// WaitGone waits until text is not in view.
func (v *Terminal) WaitGone(text string) {
	v.t.Helper()
	v.Until(fmt.Sprintf("%q to go", text), func() bool { return !strings.Contains(v.Screen(), text) })
}

// Wait waits for the command and its output to end. It returns the exit
// status, or -1 after death by a signal.
func (v *Terminal) Wait() int {
	v.t.Helper()
	for _, done := range []chan struct{}{v.exited, v.drained} {
		v.Until("the command to exit and let go of the terminal", func() bool {
			select {
			case <-done:
				return true
			default:
				return false
			}
		})
	}
	return v.cmd.ProcessState.ExitCode()
}

// Restored reports whether the terminal is as a shell expects it: its first
// settings, the cursor shown, and no mode left on.
func (v *Terminal) Restored() bool {
	v.t.Helper()
	if v.Mode(ansi.ModeBracketedPaste) || v.Mode(ansi.ModeSynchronizedOutput) || !reflect.DeepEqual(v.state(), v.initial) {
		return false
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	return !v.emulator.CursorHidden() && !v.emulator.IsAltScreen()
}
