package files

import (
	"strings"
	"testing"
)

func TestUsesOfALostDefinitionAreReported(t *testing.T) {
	const source = "package a\n\nfunc up() {}\n\nfunc greet() { up() }\n\nfunc unused() {}\n\nfunc moved() {}\n"
	for _, c := range []struct{ old, replacement, want string }{
		{"func up", "func shout", "up is no longer defined, but is still used in a.go, b.go. If you renamed it, call rename with old=up and new=shout."},
		{"func up() {}", "", "up is no longer defined, but is still used in a.go, b.go."},
		{"func unused() {}", "", ""},
		{"func moved() {}", "", ""},
		{"{ up() }", "{}", ""},
	} {
		b := newBench(t, "a.go", source, "b.go", "package a\n\n// unused is only mentioned.\nfunc moved() { up() }\n")
		action, err := b.plan("edit_file", "a.go", c.old, c.replacement)
		b.must(err)
		outcome, err := action.Run(t.Context())
		b.must(err)
		if _, note, _ := strings.Cut(outcome.Output, "\n"); note != c.want {
			t.Errorf("replacing %q gave %q, want %q", c.old, note, c.want)
		}
	}
}
