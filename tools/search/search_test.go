package search_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"homecode/tools"
	"homecode/tools/search"
	"homecode/tools/walk/walktest"
)

func plan(t testing.TB, ws tools.Workspace, name, pattern, path string) (tools.Action, error) {
	all := search.Tools(ws, nil)
	tool := all[slices.IndexFunc(all, func(tool tools.Tool) bool { return tool.Name == name })]
	return tool.Plan(t.Context(), tools.Args{"pattern": pattern, "path": path})
}

func call(t testing.TB, ws tools.Workspace, name, pattern, path string) string {
	action, err := plan(t, ws, name, pattern, path)
	if err == nil {
		var outcome tools.Outcome
		if outcome, err = action.Run(t.Context()); err == nil {
			return outcome.Output
		}
	}
	return "error: " + err.Error()
}

func project(t *testing.T) tools.Workspace {
	ws := walktest.Project(t, map[string]string{
		".gitignore": "*.log\n.env\n", ".env": "needle", "logs/a.log": "needle\n", "keys/id": "needle", "image.bin": "needle\x00",
		"main.go": "package main\n\n\tfunc Run(a[0]) {} // needle\n", "src/util.go": "\uFEFFfirst\r\nneedle end\r\nx || y", "src/ui/[id].tsx": "View\x1b[2J", "src/ui/app.ts": "",
	})
	ws.Secret = []string{ws.Project + "/keys"}
	walktest.Must(t, os.Symlink("keys/id", ws.Project+"/link"))
	walktest.Must(t, syscall.Mkfifo(ws.Project+"/logs/pipe", 0o600))
	return ws
}

const (
	inMain = "main.go\n3:func Run(a[0]) {} // needle"
	inUtil = "src/util.go\n2:needle end"
	none   = "No matches, in any letter case."
)

func TestAnswers(t *testing.T) {
	ws := project(t)
	for _, test := range [][4]string{
		{"grep", "needle", "", inMain + "\n" + inUtil},
		{"grep", "needle", "src", inUtil},
		{"grep", "needle", "main.go", inMain},
		{"grep", "needle", "u*.go", inUtil},
		{"grep", "needle", "src/**/*.{go,ts}", inUtil},
		{"grep", "needle", "logs", "logs/a.log\n1:needle"},
		{"grep", "needle", "*.rs", "No file matches that path."},
		{"grep", "^first$|end$", "", "src/util.go\n1:first\n2:needle end"},
		{"grep", "View", "src/ui/[id].tsx", "src/ui/[id].tsx\n1:View\uFFFD[2J"},
		{"grep", "Run(", "", "[no valid regexp, so searched as plain text]\n" + inMain},
		{"grep", "Walk(|Run(", "", "[no valid regexp, so searched as plain text]\n" + inMain},
		{"grep", "Run(a[0])", "", "[no match as a regexp, so searched as plain text]\n" + inMain},
		{"grep", `Run\|end`, "", "[read \\| as \"or\"]\n" + inMain + "\n" + inUtil},
		{"grep", `func \(Run\|Walk\)(`, "", "[read \\| as \"or\"]\n" + inMain},
		{"grep", `x \|\| y`, "", "src/util.go\n3:x || y"},
		{"grep", "func run", "", "[no exact match; these differ in letter case]\n" + inMain},
		{"grep", "absent", "", none},
		{"grep", "first", "main.go", "[not in main.go; some matches in other files]\nsrc/util.go\n1:first"},
		{"grep", "util.go", "", none + "\nA file has that name; read it with read_file."},
		{"grep", "x", "util.go", "error: util.go does not exist; did you mean src/util.go?"},
		{"grep", "x", "image.bin", "error: cannot search image.bin: it is a binary file"},
		{"grep", "x", "logs/pipe", "error: logs/pipe is a pipe, socket or device, and cannot be searched"},
		{"grep", "a\nb", "", "error: grep matches within one line; give one line of at most 2000 bytes"},
		{"find", "*.go", "", "main.go\nsrc/util.go"},
		{"find", "UTIL", "", "src/util.go"},
		{"find", "ui/", "", "src/ui/"},
		{"find", "[id].tsx", "", "src/ui/[id].tsx"},
		{"find", "src/*", "", "src/ui/\nsrc/util.go"},
		{"find", "./*.go", "", "main.go"},
		{"find", "ui/app", "", "src/ui/app.ts"},
		{"find", "**/*.{ts,tsx}", "", "src/ui/[id].tsx\nsrc/ui/app.ts"},
		{"find", ws.Project + "/src/**/*.ts", "", "src/ui/app.ts"},
		{"find", ".env", "", ".env\n[these are ignored files]"},
		{"find", "mian.go", "", "No such file. Nearest: main.go"},
		{"find", "**/id", "", "No such file. Try part of the name, or grep to search contents."},
		{"list_dir", "", ".", "logs/\nsrc/\n.gitignore\nimage.bin\nlink -> keys/id\nmain.go\n.env (ignored)"},
		{"list_dir", "", "ui", "error: ui does not exist; did you mean src/ui?"},
		{"list_dir", "", ".env", "error: .env is a file of 6 bytes; use read_file"},
	} {
		if got := call(t, ws, test[0], test[1], test[2]); got != test[3] {
			t.Errorf("%q:\n got %q\nwant %q", test[:3], got, test[3])
		}
	}
	ws.Dir += "/src"
	for _, test := range [][3]string{{"grep", "needle", "util.go\n2:needle end"}, {"grep", "Run", "../" + inMain}, {"find", "main", "../main.go"}} {
		if got := call(t, ws, test[0], test[1], ""); got != test[2] {
			t.Errorf("from src, %q: got %q", test[:2], got)
		}
	}
}

func TestNeeds(t *testing.T) {
	ws := project(t)
	for path, want := range map[string]tools.Need{"src": tools.Nothing, "keys": tools.Never, "link": tools.Never, "..": tools.Approval} {
		for _, args := range [][3]string{{"grep", "x", path}, {"grep", "x", path + "/*"}, {"list_dir", "", path}, {"find", path + "/*", ""}} {
			if action, err := plan(t, ws, args[0], args[1], args[2]); err != nil || action.Need != want {
				t.Errorf("%q needs %v, want %v (%v)", args, action.Need, want, err)
			}
		}
	}
	if got := call(t, ws, "grep", "needle", ".."); strings.Contains(got, "keys") || !strings.Contains(got, "main.go") {
		t.Errorf("from outside: %s", got)
	}
}

func TestLongLinesAndFiles(t *testing.T) {
	const buffer = 256 << 10
	ws := walktest.Project(t, map[string]string{
		"line": "start" + strings.Repeat("x", buffer-8) + "needle" + strings.Repeat("x", 3*buffer) + "end\nneedle",
		"log":  strings.Repeat("0123456789\n", 100_000) + "needle",
	})
	for pattern, want := range map[string]string{
		"needle": `^line\n1:…x+needlex+…\n2:needle\nlog\n100001:needle$`,
		"^x|x$":  "^" + none, "end$": `^line\n1:…x+end$`, "^start": `^line\n1:startx+…$`,
	} {
		if got := call(t, ws, "grep", pattern, ""); !regexp.MustCompile(want).MatchString(got) || len(got) > 300 {
			t.Errorf("%s: got %q", pattern, got)
		}
	}
}

func TestBoundedAndRepeatable(t *testing.T) {
	ws := walktest.Large(t, 400)
	for i := range 200 {
		walktest.Write(t, ws.Project, map[string]string{fmt.Sprint("f", i): ""})
	}
	for _, test := range [][4]string{{"grep", "err", "", "many more files"}, {"grep", "ERR", "", "letter case"}, {"grep", "err", "area0/part0/file0.go", "more from line"}, {"find", "*.go", "", "340 more"}, {"list_dir", "", ".", "52 more"}} {
		got := call(t, ws, test[0], test[1], test[2])
		if len(got) > 5000 || !strings.Contains(got, test[3]) || got != call(t, ws, test[0], test[1], test[2]) {
			t.Errorf("%q: %d bytes:\n%s", test, len(got), got)
		}
	}
}

// The needles and the sieve must never lose a line that package regexp matches.
func TestAgreesWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 3))
	join := func(most int, from ...string) (text string) {
		for range random.IntN(most) {
			text += from[random.IntN(len(from))]
		}
		return text
	}
	lines := make([]string, 40)
	for i := range lines {
		lines[i] = join(7, "a", "b", "ab", "B", "é", "É", "日", " ", "1", "\xa9", "\xff")
	}
	lines = append(lines, "ab")
	ws := walktest.Project(t, map[string]string{"lf": strings.Join(lines, "\n"), "crlf": strings.Join(lines, "\r\n") + "\r\n"})
	numbers, compared := regexp.MustCompile(`(?m)^\d+:`), 0
	for range 1500 {
		pattern := join(6, "a", "ab", "bB", "é", "日", ".", "*", "+", "?", "{2}", "|", "^", "$", `\b`, `\B`, `\d`, `\s`, `\W`, "[^a]", "[à-ü]", "(ab|ba)", "(?i)")
		expression, err := regexp.Compile(pattern)
		if err != nil || pattern == "" {
			continue
		}
		var want []string
		for i, line := range lines {
			if expression.MatchString(line) {
				want = append(want, fmt.Sprint(i+1, ":"))
			}
		}
		for _, file := range []string{"lf", "crlf"} {
			out := call(t, ws, "grep", pattern, file)
			if got := numbers.FindAllString(out, -1); !slices.Equal(got, want) && (want != nil || out[0] != '[') {
				t.Fatalf("%q in %s: got %v, want %v", pattern, file, got, want)
			}
		}
		compared += min(len(want), 1)
	}
	if compared < 300 {
		t.Errorf("only %d patterns matched anything", compared)
	}
}

func TestMap(t *testing.T) {
	ws := project(t)
	walktest.Write(t, ws.Project, map[string]string{"java/com/acme/App.java": ""})
	if got, want := search.Map(t.Context(), ws), "logs/ image.bin link main.go\njava/com/acme/: App.java\nsrc/: util.go\nsrc/ui/: [id].tsx app.ts"; got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := search.Map(t.Context(), walktest.Large(t, 400)); len(got) > 550 || !strings.Contains(got, "part0/") || !strings.Contains(got, "+") {
		t.Errorf("large project: %d bytes:\n%s", len(got), got)
	}
	if got := search.Map(t.Context(), walktest.Project(t, nil)); got != "" {
		t.Errorf("empty project: %q", got)
	}
}

func TestPaths(t *testing.T) {
	ws := project(t)
	for prefix, want := range map[string]string{
		"": "image.bin link logs/ main.go src/", "src/U": "src/ui/ src/util.go", "app": "src/ui/app.ts", "ma": "main.go image.bin", ".e": ".env", "keys/": "", "key": "",
	} {
		if got := strings.Join(search.Paths(t.Context(), ws, prefix), " "); got != want {
			t.Errorf("%q: got %q, want %q", prefix, got, want)
		}
	}
}

func BenchmarkAgainstRipgrep(b *testing.B) {
	ws := walktest.Large(b, 50_000)
	compare := func(tool, pattern string, ripgrep ...string) {
		b.Run(tool+"/"+pattern, func(b *testing.B) { walktest.Measure(b, func() { call(b, ws, tool, pattern, "") }) })
		b.Run("rg/"+pattern, func(b *testing.B) {
			walktest.Measure(b, func() {
				_, err := exec.Command("rg", append(ripgrep, pattern, "--hidden", "--no-require-git", ws.Project)...).Output()
				walktest.Must(b, err)
			})
		})
	}
	for _, pattern := range []string{"Handle49999", `func \w+4999\(`, "(?i)handle4999|missing", `[A-Z]\w+[4-5]9{3}\d`} {
		compare("grep", pattern, "-n")
	}
	compare("find", "*4999.go", "--files", "-g")
	b.Run("map", func(b *testing.B) { walktest.Measure(b, func() { search.Map(b.Context(), ws) }) })
}
