package files

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func attachBench(t testing.TB) bench {
	const shared = "package p\n\nfunc sharedName() {}\n"
	b := newBench(t,
		"ferry/fare.go", fare, "long.go", longGo(60), "my notes.md", "notes\n", "Makefile", "all:\n",
		"deck/gate.go", "package deck\n\ntype Gate struct{}\n\nfunc (g Gate) Open() { stepNo3(1) }\n",
		"a/same.go", shared+"\nfunc twice_here() {}\n", "b/same.go", shared+"\nfunc twice_here() {}\n", "c/other.go", shared,
		".gitignore", "gen/\n", "gen/out.go", "package gen\n\nfunc madeUp() {}\n",
		".env", "KEY=1", "prod.env", "KEY=1", "deploy/credentials.json", "{}", ".git/config", "x", "vault/keys/k.txt", "k", "../home/x.txt", "x", "a.png", "\x00")
	b.must(os.Symlink(".env", b.path("settings.txt")))
	b.must(os.Symlink("../home/x.txt", b.path("out.txt")))
	return b
}

func TestAttachFindsWhatIsNamed(t *testing.T) {
	b := attachBench(t)
	for message, want := range map[string]string{
		"Look at ferry/fare.go, then (long.go).":             "ferry/fare.go; long.go",
		"fare.go: see @Makefile and `my notes.md`":           "ferry/fare.go; Makefile; my notes.md",
		"Fix stepNo7 and stepNo2 in long.go":                 "long.go: stepNo7, stepNo2",
		"panic at ./long.go:10:2":                            "long.go: stepNo1",
		"Why does Gate.Open call stepNo3()?":                 "deck/gate.go: Gate.Open; long.go: stepNo3",
		"Make `Fare` and ferry.Fare() round up":              "ferry/fare.go: Fare",
		"twice_here is like sharedName in same.go":           "a/same.go: twice_here; b/same.go: twice_here",
		"see b/same.go":                                      "b/same.go",
		"Open the Gate, e.g. for a fare":                     "",
		"```\nstepNo7(1)\n```":                               "",
		"@gen/out.go madeUp() @a.png @ferry @ `@` @\"..\" :": "",
		"@.env prod.env credentials.json settings.txt @.git/config vault/keys/k.txt k.txt ~/x.txt ../home/x.txt out.txt": "",
	} {
		got := b.Attach(t.Context(), message, 8000)
		if names := strings.Join(got.Names, "; "); names != want || (got.Text == "") != (want == "") {
			t.Errorf("%q: got %q, want %q", message, names, want)
		}
	}
}

func TestAttachKeepsToItsBudget(t *testing.T) {
	b := attachBench(t)
	for budget := 0; budget < 1500; budget += 37 {
		if got := b.Attach(t.Context(), "long.go fare.go gate.go", budget); len(got.Text) > budget {
			t.Errorf("got %d bytes for a budget of %d", len(got.Text), budget)
		}
	}
	if got := b.Attach(t.Context(), "long.go and fare.go", 200); got.Text != attachHeading+"--- ferry/fare.go\n"+fare {
		t.Errorf("got %q", got.Text)
	}
}

func TestAttachCountsAsReadOnlyWhenSent(t *testing.T) {
	b := attachBench(t)
	const message = "rewrite fare.go and stepNo1"
	draft := b.Attach(t.Context(), message, 8000)
	b.refuses("not read", "write_file", "ferry/fare.go", "package ferry\n")
	sent := b.Attach(t.Context(), message, 8000)
	if sent.Text != draft.Text {
		t.Errorf("the draft gave %q, the message %q", draft.Text, sent.Text)
	}
	sent.Sent()
	if again := b.Attach(t.Context(), message, 8000); again.Text != "" {
		t.Errorf("attached again: %q", again.Text)
	}
	b.does("Wrote", "write_file", "ferry/fare.go", "package ferry\n")
	b.refuses("not read all", "write_file", "long.go", "package long\n")
}

func BenchmarkAttach(b *testing.B) {
	project := attachBench(b)
	for i := range 1000 {
		project.put(fmt.Sprintf("pkg%d/file%d.go", i%50, i), longGo(100))
	}
	for name, message := range map[string]string{"path": "fix ferry/fare.go", "base name": "fix fare.go", "symbol": "fix Gate.Open"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if len(project.Attach(b.Context(), message, 8000).Names) != 1 {
					b.Error("nothing was attached")
				}
			}
		})
	}
}
