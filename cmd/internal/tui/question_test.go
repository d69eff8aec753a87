package tui

import (
	"strings"
	"testing"
	"time"

	tt "homecode/cmd/internal/termtest"
)

func TestApprovalAnswers(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ command, keys, want string }{
		{"edit", "y", `verdict 1 "" <nil>`},
		{"edit", "Yes\r", `verdict 1 "" <nil>`},
		{"edit", "a", `verdict 2 "" <nil>`},
		{"edit", "p", `verdict 3 "" <nil>`},
		{"edit", "\r", `verdict 0 "" <nil>`},
		{"edit", "n use tabs\r", `verdict 0 "use tabs" <nil>`},
		{"edit", "ask me first\r", `verdict 0 "ask me first" <nil>`},
		{"edit", tt.Esc, `verdict 0 "" context canceled`},
		{"edit", tt.Ctrl('c'), `verdict 0 "" context canceled`},
		{"run", "a\r", `verdict 0 "" <nil>`},
	} {
		t.Run(test.keys, func(t *testing.T) {
			t.Parallel()
			r := start(t, 80)
			r.Type(test.command, tt.Enter)
			r.WaitForScreen("[y]es")
			r.Type(test.keys)
			r.WaitFor(test.want)
		})
	}
}

func TestRefusalWithReason(t *testing.T) {
	t.Parallel()
	r := start(t, 60)
	r.Type("run", tt.Enter)
	r.WaitForScreen("[y]es  [n]o\n")
	r.count(1, "^[]0;hidden^G", "last", "This pushes.")
	r.Type("n")
	r.WaitForScreen("Why not?")
	r.Type("y", tt.Enter)
	r.WaitFor(`verdict 0 "y"`)
	r.count(1, "✗ bash", "(declined)")
}

func TestTypingNeverAnswers(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	r.Type("later edit", tt.Enter, "sa")
	r.WaitForScreen("❯ sa")
	r.cue()
	r.WaitForScreen("Press Tab to answer")
	time.Sleep(2 * focusDelay)
	r.Type("y")
	r.WaitForScreen("❯ say")
	r.Type(tt.Tab)
	r.WaitForScreen("[y]es")
	r.Paste("y")
	r.WaitForScreen("❯ sayy")
	time.Sleep(2 * aloneDelay)
	r.count(0, "verdict")
	r.Type(tt.Tab, "p")
	r.WaitFor("verdict 3")
	r.send("sayy")
}

func TestDiffAppearsOnce(t *testing.T) {
	t.Parallel()
	for command, last := range map[string]string{"edit": `println("new")`, "tall": "+added 99."} {
		r := start(t, 60)
		r.Type(command, tt.Enter)
		r.WaitForScreen("[y]es")
		r.count(1, `println("old")`, last)
		r.Type("y", tt.Enter)
		r.WaitFor("verdict 1")
		r.count(1, `println("old")`, last, "✓ edit_file main.go")
		if !strings.Contains(r.Raw(), "\x1b[32m+   println") {
			t.Errorf("no green line in %q", r.Raw())
		}
	}
}

func TestChooseAndInput(t *testing.T) {
	t.Parallel()
	r := start(t, 80)
	for _, test := range []struct{ command, keys, want string }{
		{"choose", tt.Down + tt.Down + tt.Up + tt.Enter, "chose 1 <nil>"},
		{"choose", "11" + tt.Enter, "chose 10 <nil>"},
		{"choose", tt.Esc, "chose 0 context canceled"},
		{"input", "a note" + tt.Enter, `input "a note" <nil>`},
		{"input", tt.Enter, `input "" <nil>`},
		{"input", "x" + tt.Ctrl('c'), `input "" context canceled`},
	} {
		r.Type(test.command, tt.Enter)
		r.WaitForScreen("Esc backs out")
		r.Type(test.keys)
		r.WaitFor(test.want)
		r.WaitGone("Esc backs out")
	}
}
