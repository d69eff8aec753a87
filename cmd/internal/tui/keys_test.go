package tui

import (
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	tt "homecode/cmd/internal/termtest"
)

func TestEditingKeys(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	for want, keys := range map[string][]string{
		"abc":           {"ac", tt.Left, "b", tt.Right},
		"xbcy":          {"bc", tt.Home, "x", tt.End, "y"},
		"1bc2":          {"bc", tt.Ctrl('a'), "1", tt.Ctrl('e'), "2"},
		"a-b+":          {"ab", tt.Ctrl('b'), "-", tt.Ctrl('f'), "+"},
		"c":             {"abcd", tt.Backspace, tt.Home, tt.Delete, tt.Ctrl('d')},
		"one":           {"one two/three", tt.Ctrl('w')},
		"two/":          {"two/three", "\x1b\x7f"},
		"a Xb cY":       {"a b c", "\x1bb\x1b[1;5D", "X", "\x1bf\x1b[1;5C", "Y"},
		"keep":          {"drop keep", tt.Home, "\x1bd"},
		"head":          {"head tail", "\x1bb", tt.Ctrl('k')},
		"new old":       {"old", tt.Ctrl('u'), "new ", tt.Ctrl('y')},
		"a\nb\nc\nd\n5": {"a", tt.AltEnter, "b", tt.Ctrl('j'), `c\`, tt.Enter, "d\x1b[13;2u5"},
		"up!\nlow?":     {"up", tt.AltEnter, "low", tt.Up, "!", tt.Down, "?"},
		"日本🎉":           {"日本👨‍👩‍👧🎉", tt.Left, tt.Backspace},
		"back":          {"back", tt.Ctrl('c'), tt.Ctrl('y')},
	} {
		r.send(want, keys...)
	}
	r.Type("日本🎉", tt.Ctrl('l'))
	r.Until("a cleared screen with the cursor after the text", func() bool {
		column, row := r.Cursor()
		return column == 8 && row <= 1 && strings.Contains(r.Screen(), "❯ 日本🎉")
	})
}

func TestHistory(t *testing.T) {
	t.Parallel()
	first := start(t, 80)
	first.send("apple pie", "apple pie")
	first.send("two\nlines", "two", tt.AltEnter, "lines")
	first.send("apple tart", "apple tart")

	r := start(t, 80, "HISTORY="+filepath.Join(first.dir, "history"))
	r.send("two\nlines", tt.Up, tt.Ctrl('p'))
	r.send("draft", "draft", tt.Up, tt.Ctrl('n'))
	r.send("apple pie", tt.Ctrl('r'), "APP", tt.Ctrl('r'), tt.Ctrl('r'), tt.Enter)
	r.Type("mine", tt.Ctrl('r'), "zzz")
	r.WaitForScreen("no match")
	r.Type(tt.Esc)
	r.WaitGone("no match")
	r.send("mine")
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	r.send("/help", "/h", tt.Tab)
	r.send("see @src/x", "see @s", tt.Tab, "x")
	r.Type("/t")
	r.WaitForScreen("/thoughts  Show reasoning")
	r.Type(tt.Tab)
	r.WaitForScreen("❯ /th\n")
	r.send("/thoughts on", tt.Tab, tt.Tab, tt.Enter, "on")
	r.send("/think", "/", tt.ShiftTab, tt.Up, tt.Enter)
	r.Type("/")
	r.WaitForScreen("List the commands")
	r.Type(tt.Esc)
	r.WaitGone("List the commands")
	r.send("/")
}

func TestPaste(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "\tline %d 日本 \ufffd \\\n", i)
	}
	r.Type("sum ")
	r.Paste(text.String())
	r.WaitForScreen("❯ sum [pasted 5000 lines]")
	r.Type(tt.Enter)
	r.WaitFor(fmt.Sprintf("sum %08x", crc32.ChecksumIEEE([]byte(text.String()))))

	r.Paste(text.String())
	r.send("gone", tt.Backspace, "gone")
	r.Paste("\tshort\n\x1b[2J\\")
	r.WaitForScreen(`^[[2J\`)
	r.send("\tshort\n\x1b[2J\\")
}

func TestTypingBeforeStart(t *testing.T) {
	t.Parallel()
	r := launch(t, exec.Command(os.Args[0]), 80, "SCRIPT=late")
	r.WaitFor("starting")
	r.Type("early", tt.Enter, "bird")
	r.WaitFor("bird")
	r.cue()
	r.WaitFor(`got "early"`)
	r.send("bird")
	r.count(1, "welcome to xterm-256color")
	if raw := r.Raw(); strings.Contains(raw, "\x1b]11;?") || strings.Contains(raw, "\x1b[6n") {
		t.Errorf("the terminal was asked a question: %q", raw)
	}
}

func TestTypingInMidTurn(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	r.Type("wait", tt.Enter, "also this", tt.Enter, "one", tt.Enter, "also late", tt.Enter, "unsent")
	r.WaitFor("steered also this")
	r.WaitForScreen("next: one\n  next: also late\n❯ unsent")
	r.cue()
	r.WaitFor("waited: <nil>, draft \"unsent\"\n\n❯ one\n\ngot \"one\"\n\n❯ also late\n\ngot \"also late\"")
}

func TestCancel(t *testing.T) {
	t.Parallel()
	for _, key := range []string{tt.Esc, tt.Ctrl('c')} {
		r := start(t, 80)
		r.Type("wait", tt.Enter, "queued", tt.Enter, key)
		r.WaitFor("waited: context canceled")
		r.send("queued!", "!")
		r.Type("fail", tt.Enter)
		r.WaitFor("it broke")
		r.count(1, "context canceled")
	}
}

func TestInterruptOnSubmit(t *testing.T) {
	t.Parallel()
	r := start(t, 80, "SCRIPT=interrupt")
	r.send("hello", "wait", tt.Enter, "hello")
	r.count(1, "waited: context canceled")
}

func TestHoldWhileTyping(t *testing.T) {
	t.Parallel()
	r := start(t, 80, "SCRIPT=hold")
	r.Type("wait", tt.Enter, "hel")
	r.WaitForScreen("Working")
	r.cue()
	r.WaitGone("Working")
	r.count(0, "waited")
	r.send("hello", "lo")
	r.count(1, "waited")
}

func TestExits(t *testing.T) {
	t.Parallel()
	keys := func(keys ...string) func(repl) { return func(r repl) { r.Type(keys...) } }
	signal := func(s os.Signal) func(repl) { return func(r repl) { r.Signal(s) } }
	for name, test := range map[string]struct {
		leave  func(repl)
		status int
		last   string
	}{
		"Ctrl+D":       {keys(tt.Ctrl('d')), 0, "ended: <nil>"},
		"Ctrl+C twice": {keys(tt.Ctrl('c'), tt.Ctrl('c')), 0, "ended: <nil>"},
		"command":      {keys(tt.Ctrl('c'), "/exit", tt.Enter), 0, "ended: <nil>"},
		"SIGTERM":      {signal(syscall.SIGTERM), 0, "ended: terminated: context canceled"},
		"SIGHUP":       {signal(syscall.SIGHUP), 0, "ended: hangup: context canceled"},
		"panic":        {keys(tt.Ctrl('c'), "panic", tt.Enter), 2, "panic: on purpose"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, 80)
			r.Type("wait", tt.Enter)
			r.WaitFor("❯ wait\n\n")
			if r.Restored() {
				t.Error("a running screen counts as restored")
			}
			test.leave(r)
			r.exits(test.status)
			r.count(1, "waited: context canceled", test.last)
			r.count(0, "context 12%")
		})
	}
}

func TestLeavingStuckWork(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	r.Type("stuck", tt.Enter, tt.Ctrl('d'))
	r.WaitForScreen("Ctrl+C leaves at once")
	r.Type(tt.Ctrl('c'))
	r.exits(0)
}

func TestLateSecondInterruptStays(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	r.Type(tt.Ctrl('c'))
	r.WaitForScreen("again to exit")
	r.WaitGone("again to exit")
	r.send("here", tt.Ctrl('c'), "here")
}

func TestSuspend(t *testing.T) {
	t.Parallel()
	shell := exec.Command("/bin/sh", "-mc", `"$0"; echo stopped; read line; fg`, os.Args[0])
	r := launch(t, shell, 80)
	r.WaitFor("context 12%")
	r.Type("kept", tt.Ctrl('z'))
	r.WaitFor("stopped")
	if !r.Restored() {
		t.Error("the shell got the terminal in raw mode")
	}
	r.Type(tt.Enter)
	r.WaitForScreen("❯ kept")
	r.send("kept")
	r.Type(tt.Ctrl('d'))
	r.exits(0)
}
