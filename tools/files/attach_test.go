package files

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"homecode/tools/code"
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
		"Why does Gate.Open call stepNo3()?":                 "deck/gate.go; long.go: stepNo3",
		"Make `Fare` and ferry.Fare() round up":              "ferry/fare.go",
		"twice_here is like sharedName in same.go":           "a/same.go; b/same.go",
		"see b/same.go":                                      "b/same.go",
		"Is it late, e.g. for lunch?":                        "",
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

func TestAttachFindsWhatIsDescribed(t *testing.T) {
	const expiry = "\n// ticketExpiry is when a ticket stops being valid.\nfunc ticketExpiry(bought int) int {\n\treturn bought + 90\n}\n"
	const refund = "\nfunc Settle(paid int) int {\n\tif paid < 0 {\n\t\tpanic(\"negative refund\")\n\t}\n\treturn paid\n}\n"
	b := newBench(t, "long.go", longGo(60)+expiry+refund, "long_test.go", "package long\n\nfunc ticketsExpireTooSoon() {}\n",
		".gitignore", "gen/\n", "gen/out.go", "package gen\n\nfunc harbourLight() {}\n", "secrets.go", "package long\n")
	for message, want := range map[string]string{
		"tickets expire too soon":                           "long.go: ticketExpiry",
		"in long.go, a negative refund should give zero":    "long.go: Settle",
		"why does Settle panic?":                            "long.go: Settle",
		"tidy long.go":                                      "long.go",
		"what is a valid reason to write tests before code": "",
		"dim the harbour light":                             "",
	} {
		if got := strings.Join(b.Attach(t.Context(), message, 8000).Names, "; "); got != want {
			t.Errorf("%q: got %q, want %q", message, got, want)
		}
	}
	b.does("Settle", "read_file", "long.go", "Settle")
	if got := b.Attach(t.Context(), "tickets expire too soon", 8000); got.Text != "" {
		t.Errorf("guessed in mid-conversation: %q", got.Text)
	}
}

func TestDeclaredShowsAFewDefinitionsOnce(t *testing.T) {
	b := attachBench(t)
	declared := func(lines ...int) string { return b.Declared(t.Context(), map[string][]int{b.path("long.go"): lines}) }
	for _, lines := range [][]int{{1}, {3, 5}, {4, 9, 14}} { // the package, a comment and a body, three functions
		if got := declared(lines...); got != "" {
			t.Errorf("lines %v gave %q", lines, got)
		}
	}
	if got := declared(5, 9); !strings.HasPrefix(got, "--- long.go: stepNo1\n") || !strings.Contains(got, "(n + 1) * 2") || strings.Contains(got, "stepNo0") {
		t.Errorf("got %q", got)
	}
	if got := declared(9); got != "" {
		t.Errorf("shown again: %q", got)
	}
}

func TestPrivateMethodIsDeclaredOnlyByItsFirstLine(t *testing.T) {
	symbol := code.Symbol{Name: "Cart.#total", Signature: "#total()", StartLine: 2, EndLine: 4}
	if !declares(symbol, 2, "  #total() {") || declares(symbol, 3, "    return 0;") {
		t.Error("the # of a private name was taken for an overload's number")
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
	for name, message := range map[string]string{"path": "fix ferry/fare.go", "base name": "fix fare.go", "symbol": "fix Gate.Open", "words": "the gate never opens"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if len(project.Attach(b.Context(), message, 8000).Names) != 1 {
					b.Error("nothing was attached")
				}
			}
		})
	}
}
