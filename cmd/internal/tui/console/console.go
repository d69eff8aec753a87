// Package console owns the terminal: its modes, its input and the rows at its
// bottom that are redrawn. It stands in for bubbletea's renderer, which wakes
// sixty times a second when idle, hides the cursor from input methods and
// leaves debris when the window narrows.
package console

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Console is a terminal in use.
type Console struct {
	Painter
	in, out *os.File
	saved   *term.State
}

// New returns a console that has not touched the terminal yet.
func New(in, out *os.File) *Console {
	return &Console{Painter: Painter{Out: out}, in: in, out: out}
}

// Size returns the window's size, or a usual one if the terminal has none.
func (c *Console) Size() (width, height int) {
	width, height, err := term.GetSize(int(c.out.Fd()))
	if err != nil || width == 0 || height == 0 {
		return 80, 24
	}
	return width, height
}

// Acquire takes keys as they are typed, and pastes as pastes.
func (c *Console) Acquire() error {
	saved, err := term.MakeRaw(int(c.in.Fd()))
	if err != nil {
		return fmt.Errorf("set up the terminal: %w", err)
	}
	if c.saved == nil {
		c.saved = saved
	}
	_, err = io.WriteString(c.out, ansi.SetModeBracketedPaste)
	return err
}

// Release removes the live rows and undoes Acquire. It fails only where the terminal is gone.
func (c *Console) Release() {
	if c.saved == nil {
		return
	}
	width, _ := c.Size()
	c.Paint(Frame{Width: width})
	_, _ = io.WriteString(c.out, ansi.ResetModeBracketedPaste)
	_ = term.Restore(int(c.in.Fd()), c.saved)
	c.saved = nil
}

// Suspend hands the terminal to the shell until the user comes back.
func (c *Console) Suspend() error {
	c.Release()
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if err := syscall.Kill(0, syscall.SIGTSTP); err == nil {
		select {
		case <-continued:
		case <-time.After(200 * time.Millisecond): // without a shell above it, a process is not stopped
		}
	}
	return c.Acquire()
}
