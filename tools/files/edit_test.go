package files

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"homecode/tools"

	"homecode/tools/code"
)

const fare = "package ferry\n\nfunc Fare(km int) int {\n\treturn km * 2\n}\n"

func TestEditCases(t *testing.T) {
	cases, err := os.ReadFile("testdata/edits.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(cases)) {
		var c struct {
			Kind, Path, Before, Old, New string
			Want                         *string
		}
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			t.Fatal(err)
		}
		t.Run(c.Kind, func(t *testing.T) {
			b := newBench(t, c.Path, c.Before)
			if c.Want == nil {
				b.refuses("", "edit_file", c.Path, c.Old, c.New)
				b.holds(c.Path, c.Before)
				return
			}
			b.does("Edited", "edit_file", c.Path, c.Old, c.New)
			b.holds(c.Path, *c.Want)
		})
	}
}

func TestPlanShowsAndChangesNothing(t *testing.T) {
	b := newBench(t, "ferry/fare.go", fare)
	b.ws.Dir = b.path("ferry")
	action, err := b.plan("edit_file", "fare.go", "* 2", "* 3")
	b.must(err)
	if action.Need != tools.Approval || action.Target != "ferry/fare.go" || !slices.Equal(action.Paths, []string{b.path("ferry/fare.go")}) ||
		!strings.Contains(action.Diff, "-\treturn km * 2\n+\treturn km * 3\n") {
		t.Errorf("got %+v", action)
	}
	b.holds("ferry/fare.go", fare)
}

func TestChangeWhileAskingIsKept(t *testing.T) {
	for _, call := range [][]any{
		{"edit_file", "a.go", "* 2", "* 3"}, {"append_file", "a.go", "// end\n"}, {"rename", "km", "miles"},
		{"write_file", "new.go", "package ferry\n"}, {"rm", "a.go"}, {"mv", "a.go", "new.go"},
	} {
		b := newBench(t, "a.go", fare)
		action, err := b.plan(call[0].(string), call[1:]...)
		b.must(err)
		b.put("a.go", fare+"// mine\n")
		b.put("new.go", "mine")
		if _, err := action.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "meanwhile") {
			t.Errorf("%v: got %v", call, err)
		}
		b.holds("a.go", fare+"// mine\n")
		b.holds("new.go", "mine")
	}
}

func TestOverwritingTakesAWholeRead(t *testing.T) {
	b := newBench(t, "long.go", longGo(60), "a.txt", "\ufeffone\r\n")
	b.refuses("not read it", "write_file", "long.go", "package long\n")
	b.does("outline", "read_file", "long.go")
	b.does("", "read_file", "long.go", "", 150, 400)
	b.refuses("lines 1-301", "write_file", "long.go", "package long\n")
	b.does("", "read_file", "long.go", "", 1, 149)
	b.does("Wrote", "write_file", "long.go", "package long\n")

	b.does("one\n", "read_file", "a.txt")
	b.does("Edited", "edit_file", "a.txt", "one", "two")
	b.does("Moved", "mv", "a.txt", "b.txt")
	b.does("Wrote", "write_file", "b.txt", "three\nfour\n")
	b.holds("b.txt", "\ufeffthree\r\nfour\r\n")
	b.put("b.txt", "the user's\nfour\n")
	b.does("Edited", "edit_file", "b.txt", "four", "five")
	b.refuses("changed since", "write_file", "b.txt", "six\n")
	b.Forget()
	b.refuses("not read it", "write_file", "long.go", "package short\n")
}

func TestSaveAnyway(t *testing.T) {
	b := newBench(t, "a.go", fare)
	b.refuses("no refused edit", "save_anyway")
	b.refuses("line 4", "edit_file", "a.go", "km * 2", "km * )")
	b.refuses("placeholder", "edit_file", "a.go", "return km * 2", "// ... existing code ...")
	b.refuses("no refused edit", "save_anyway")
	b.refuses("save_anyway", "edit_file", "a.go", "km * 2", "km * )")
	b.holds("a.go", fare)
	b.does("Edited", "save_anyway", "a.go")
	b.holds("a.go", strings.Replace(fare, "2", ")", 1))
	b.refuses("no refused edit", "save_anyway")
	b.refuses("line 4", "check_syntax", "a.go")

	b.refuses("syntax error", "write_file", "b.json", "{")
	b.put("b.json", "[]")
	b.refuses("changed meanwhile", "save_anyway")
	b.does("No syntax errors", "check_syntax", "b.json")
}

func TestFileInPieces(t *testing.T) {
	first, second, third := "package ferry\n\nfunc Fare(km int) int {", "\treturn km * 2\n", "}\n"
	for name, start := range map[string]func(b bench){
		"append":        func(b bench) { b.does("not parse yet", "append_file", "a.go", first) },
		"refused write": func(b bench) { b.refuses("first piece", "write_file", "a.go", first) },
		"saved anyway": func(b bench) {
			b.refuses("first piece", "write_file", "a.go", first)
			b.does("Wrote", "save_anyway")
		},
		"started over": func(b bench) {
			b.refuses("first piece", "write_file", "a.go", first)
			b.does("not parse yet", "append_file", "a.go", first)
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			start(b)
			b.does("not parse yet", "append_file", "a.go", second)
			if got := b.does("", "append_file", "a.go", third); got != "a.go now has 5 lines." {
				t.Errorf("got %q", got)
			}
			b.holds("a.go", fare)
		})
	}
	b := newBench(t, "theirs.go", fare, "log.txt", "a\r\nb")
	b.refuses("syntax error", "append_file", "theirs.go", "func open() {\n")
	b.does("", "append_file", "log.txt", "c\n")
	b.holds("log.txt", "a\r\nb\r\nc\r\n")
	b.does("", "append_file", "cut.json", `{"na`)
	b.does("", "append_file", "cut.json", `me": 1}`)
	b.holds("cut.json", `{"name": 1}`)
}

func TestNewTextTakesTheFilesEncoding(t *testing.T) {
	const cyrillic = "\xef\xf0\xe8\xe2\xe5\xf2 = 1\n"
	b := newBench(t, "a.txt", "caf\xe9 = 1\r\n", "a.go", "package a\n\n// caf\xe9\n\nfunc f() {}\n", "a.py", "# caf\xe9\n\n\ndef f():\n    pass\n",
		"ru.txt", cyrillic, "stray.txt", "é \xff ü = 1\n")
	b.does("", "edit_file", "a.txt", "café = 1", "café = 1 €")
	b.does("", "append_file", "a.txt", "Größe\n")
	b.holds("a.txt", "caf\xe9 = 1 \x80\r\nGr\xf6\xdfe\r\n")
	b.refuses("garbled", "edit_file", "a.txt", "1", "→")
	b.does("", "read_file", "a.txt")
	b.does("", "write_file", "a.txt", "thé\n")
	b.holds("a.txt", "th\xe9\r\n")
	b.does("", "edit_symbol", "a.go", "f", "func f() { print(\"é\") }")
	b.holds("a.go", "package a\n\n// caf\xe9\n\nfunc f() { print(\"\xe9\") }\n")
	if code.HasSymbols("a.py") {
		b.does("", "insert_symbol", "a.py", "def g():\n    return 'ö'")
		b.holds("a.py", "# caf\xe9\n\n\ndef f():\n    pass\n\n\ndef g():\n    return '\xf6'\n")
	}
	b.refuses("garbled", "edit_file", "ru.txt", "1", "é")
	b.holds("ru.txt", cyrillic)
	b.does("", "save_anyway")
	b.does("", "edit_file", "stray.txt", "1", "ö")
	b.holds("stray.txt", "é \xff ü = ö\n")
}

func TestOtherEncodingsSurvive(t *testing.T) {
	b := newBench(t, "a.txt", "caf\xe9 = 1\n")
	b.does("caf\ufffd = 1", "read_file", "a.txt")
	b.refuses("not UTF-8", "write_file", "a.txt", "caf\ufffd = 2\n")
	b.refuses("not UTF-8", "edit_file", "a.txt", "caf\ufffd = 1", "caf\ufffd = 2")
	b.does("", "edit_file", "a.txt", "= 1", "= 2")
	b.holds("a.txt", "caf\xe9 = 2\n")
}

func TestSymbolEdits(t *testing.T) {
	b := newBench(t, "a.go", fare, "a.txt", "text")
	b.refuses("nearest: Fare", "edit_symbol", "a.go", "Fair", "func Fair() {}")
	b.refuses("use edit_file", "edit_symbol", "a.txt", "Fare", "x")
	b.refuses("did you mean a.go", "edit_symbol", "src/a.go", "Fare", "x")
	b.refuses("", "edit_symbol", "a.go", "Fare", "func Fare() {")
	b.does("Added", "insert_symbol", "a.go", "func Toll() {}", "Fare")
	b.does("Replaced", "edit_symbol", "a.go", "Toll", "func Toll() { Fare(1) }")
	b.holds("a.go", fare+"\nfunc Toll() { Fare(1) }\n")

	b.put("a.go", fare+"\nfunc Toll() { Fare(9) }\n")
	b.refuses("changed since", "edit_symbol", "a.go", "Toll", "func Toll() { Fare(2) }")
	b.does("Fare(9)", "read_file", "a.go", "Toll")
	b.does("Deleted", "delete_symbol", "a.go", "Toll")
	b.holds("a.go", fare)
}

func TestRename(t *testing.T) {
	const user = "package ferry\n\n// Fare is due.\nvar due, label = Fare(1), \"Fare\"\n"
	b := newBench(t, "a.go", fare, "sub/b.go", user, ".gitignore", "gen/\n", "gen/c.go", user, "conf/homecode/d.go", user)
	action, err := b.plan("rename", "Fare", "Price")
	b.must(err)
	if len(action.Paths) != 2 || !strings.Contains(action.Warning, "no types") || !strings.Contains(action.Diff, "+++ b/sub/b.go") {
		t.Errorf("got %+v", action)
	}
	b.refuses("syntax error", "rename", "Fare", "func")
	b.refuses("no source file", "rename", "Toll", "Price")
	b.must(os.Chmod(b.path("sub/b.go"), 0o444))
	b.refuses("read-only", "rename", "Fare", "Price")
	b.holds("a.go", fare)
	b.must(os.Chmod(b.path("sub/b.go"), 0o644))
	b.does("2 uses in 2 files", "rename", "Fare", "Price")
	b.holds("sub/b.go", strings.Replace(user, "Fare(", "Price(", 1))
	b.holds("gen/c.go", user)
	b.does("already in use", "rename", "due", "label", "sub")
}

func BenchmarkEditWithCheck(b *testing.B) {
	for name, call := range map[string][]any{
		"exact":  {"edit_file", "long.go", "(n + 300) * 2", "(n + 300) * 3"},
		"loose":  {"edit_file", "long.go", "    return (n+300)*2", "    return (n + 300) * 3"},
		"symbol": {"edit_symbol", "long.go", "stepNo300", "func stepNo300(n int) int {\n\treturn 3\n}"},
	} {
		b.Run(name, func(b *testing.B) {
			source := longGo(400)
			project := newBench(b)
			for b.Loop() {
				b.StopTimer()
				project.Forget()
				project.put("long.go", source)
				b.StartTimer()
				project.does("long.go", call[0].(string), call[1:]...)
			}
		})
	}
}
