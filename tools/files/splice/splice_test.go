package splice

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const pump = "class Pump:\n    def run(self):\n        self.stop()\n        return self.level\n"

func TestApply(t *testing.T) {
	for _, c := range []struct{ name, before, old, replacement, want string }{
		{"BOM and CRLF", "\ufeffa = 1\r\nb = 2\r\n", "a = 1\n", "a = 0\nc = 3\n", "\ufeffa = 0\r\nc = 3\r\nb = 2\r\n"},
		{"BOM quoted", "\ufeffa\n", "\ufeffa", "\ufeffb", "\ufeffb\n"},
		{"new line in the last line of CRLF", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"mixed endings in the match", "a\r\nb\nc\r\n", "a\nb\nc\n", "a\nB\nc\n", "a\r\nB\nc\r\n"},
		{"Latin-1 context", "# caf\xe9\nx = 1\n", "# caf\ufffd\nx = 1", "# caf\ufffd\nx = 2", "# caf\xe9\nx = 2\n"},
		{"context keeps its blanks", "a = 1  \n\n\nb = 2 \nc\n", "a = 1\nb = 2\nc", "a = 1\nb = 2\nd", "a = 1  \n\n\nb = 2 \nd\n"},
		{"blank line invented", "a\nb\n", "a\n\nb", "a\n\nc", "a\nc\n"},
		{"spacing in a fragment", "x := f(a,b) + 1\n", "f(a, b)", "f(b, a)", "x := f(b, a) + 1\n"},
		{"curly quotes in new too", "s = \"a\"\n", "s = “a”", "s = “b”", "s = \"b\"\n"},
		{"exact, unindented", pump, "self.stop()", "self.stop()\nself.alarm()", strings.Replace(pump, "stop()\n", "stop()\n        self.alarm()\n", 1)},
		{"exact, half indented", pump, "    self.stop()\n", "    if dry:\n        self.stop()\n", strings.Replace(pump, "self.stop()", "if dry:\n            self.stop()", 1)},
		{"exact, block in a shallow place", "def f():\n    g()\n", "g()", "if a:\n    g()", "def f():\n    if a:\n        g()\n"},
		{"exact, later lines as in the file", pump, "self.stop()", "if dry:\n            self.stop()", strings.Replace(pump, "self.stop()", "if dry:\n            self.stop()", 1)},
		{"exact, new alone is indented", pump, "self.stop()", "        self.halt()", strings.Replace(pump, "stop", "halt", 1)},
		{"exact, indenting on purpose", "if a:\n    if b:\n    c()\n", "c()", "    c()", "if a:\n    if b:\n        c()\n"},
		{"exact, deleting a line", pump, "self.stop()\n", "", strings.Replace(pump, "        self.stop()\n", "", 1)},
		{"exact, line put above", pump, "self.stop()", "log()\nself.stop()", strings.Replace(pump, "self.stop()", "log()\n        self.stop()", 1)},
		{"exact, method added", pump, "return self.level", "return self.level\n\n    def dry(self):\n        pass", pump + "\n    def dry(self):\n        pass\n"},
		{"exact, function added", pump, "return self.level", "return self.level\n\n\ndef main():\n    pass", pump + "\n\ndef main():\n    pass\n"},
		{"exact, block closed", "func a() {\n\tb()\n}\n", "b()", "b()\n}\n\nfunc c() {\n\td()", "func a() {\n\tb()\n}\n\nfunc c() {\n\td()\n}\n"},
		{"exact, comment with a colon", "def f():\n    a()\n", "a()", "# Steps:\n    a()", "def f():\n    # Steps:\n    a()\n"},
		{"exact, cases beside their switch", "func a() {\n\tb()\n}\n", "b()", "switch {\n\tcase c:\n\t}", "func a() {\n\tswitch {\n\tcase c:\n\t}\n}\n"},
		{"exact, statement after a function", "def f():\n    a()\n", "a()", "a()\n\nLIMIT = 2", "def f():\n    a()\n\nLIMIT = 2\n"},
		{"exact, paragraph within a function", "def f():\n    a()\n    c()\n", "a()", "a()\n\nb()", "def f():\n    a()\n\n    b()\n    c()\n"},
		{"exact, tabs", "func a() {\n\tb()\n}\n", "b()", "if c {\n    b()\n}", "func a() {\n\tif c {\n\t\tb()\n\t}\n}\n"},
		{"exact, long string", "def f():\n    s = 1\n", "s = 1", "s = \"\"\"\na\n\"\"\"", "def f():\n    s = \"\"\"\na\n\"\"\"\n"},
		{"two spaces for four", pump, "  def run(self):\n    self.stop()", "  def run(self):\n    if a:\n      self.stop()", strings.Replace(pump, "self.stop()", "if a:\n            self.stop()", 1)},
		{"tabs for two spaces", "f {\n  a\n}\n", "\ta", "\tb {\n\t\ta\n\t}", "f {\n  b {\n    a\n  }\n}\n"},
		{"spaces in a Makefile", "all:\n\tcc a.c\n", "all:\n    cc a.c", "all:\n    cc a.c\n    strip a", "all:\n\tcc a.c\n\tstrip a\n"},
		{"flattened", "if a {\n\tb\n}\n", "if a {\nb\n}", "if a {\nc\n}", "if a {\n\tc\n}\n"},
		{"first line alone unindented", "f:\n  a  \n  b\n", "a\n  b", "z\n  b\n  c", "f:\n  z\n  b\n  c\n"},
		{"a block on one line", "a\r\n\tf() {\r\n\t\tb;\r\n\t}\r\nc\r\n", "f() { b; }", "g() { b; }", "a\r\n\tg() { b; }\r\nc\r\n"},
		{"loose deletion", "a\n\tb\nc\n", "    b\n", "", "a\nc\n"},
		{"numbers with a colon", pump, "3:         self.stop()", "3:         self.halt()", strings.Replace(pump, "stop", "halt", 1)},
		{"numbers on a blank line", "a\n\nb\n", "1→a\n2→\n3→b", "1→a\n2→\n3→c", "a\n\nc\n"},
		{"numbers in new alone", "a\nb\n", "a\nb", "1\ta\n2\tc", "a\nc\n"},
		{"numbering a list", "a\n", "a", "1|a", "1|a\n"},
		{"escaped quotes", "s = \"a\"\n", `s = \"a\"`, `s = \"b\\n\"`, "s = \"b\\n\"\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := Apply(c.before, c.old, c.replacement); err != nil || got.Content != c.want {
				t.Errorf("got %q, %v\nwant %q", got.Content, err, c.want)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ name, before, old, replacement, want string }{
		{"the places are quoted", "a = 1\r\nb = a\r\n", "a", "2", "start in:\na = 1\nb = a"},
		{"overlapping", "aaa", "aa", "b", "more than one place"},
		{"loosely twice", "\ta = 1\nb\n\t\ta = 1\n", "a=1", "a=2", "line 1, 3"},
		{"a name in several places", "f(f(1))", "f", "g", `"rename", "arguments": {"old": "f", "new": "g"}`},
		{"two blocks on one line", "f {\n a\n}\nf {\n a\n}\n", "f { a }", "g { a }", "not in the file"},
		{"part of a word", "n = 250\n", "n=25", "n=30", "not in the file"},
		{"part of a line", "\treturn x + 1\n", "    return x\n", "    return y\n", "return x + 1"},
		{"another key", "2: shop\n", "5: shop", "5: cafe", "2: shop"},
		{"other nesting", "if a:\n    b()\nc()\n", "if a:\n    b()\n    c()", "if a:\n    b()\n    c()\n    d()", "indented differently"},
		{"made before", "limit = 20 * rate\n", "limit = 10", "limit = 20 * rate", "new already is, at line 1"},
		{"near miss", pump, "def run(self):\n    self.halt()", "x", "lines 2-3 read\n    def run(self):\n        self.stop()"},
		{"nothing like it", pump, "import zlib", "x", "nor is anything like it"},
		{"only blanks", pump, " \t \n", "x", "not in the file"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, err := Apply(c.before, c.old, c.replacement); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %q, %v; want an error with %q", got.Content, err, c.want)
			}
		})
	}
}

func TestPlaceholder(t *testing.T) {
	const body = "a()\nb()\nc()\nd()\n"
	for line, want := range map[string]bool{
		"// ... existing code ...": true, "# rest of the file unchanged": true, "/* ... */": true, "...": true,
		"<!-- Rest of the document remains the same -->": true, "{/* ... other routes */}": true, "// (unchanged)": true,
		"# Other methods remain the same": true, "[... rest of code ...]": true, "// same as before": true, "-- existing code here": true,
		"f() { // ... rest of function": true, "// imports omitted for brevity": true, "// … previous code": true,
		"// The rest of the bytes are padding.": false, "...rest,": false, "f(args...)": false, `print("loading...")`: false,
		"// Keep existing entries when merging": false, "# Returns the list unchanged if it is sorted": false, "[...rest, a]": false,
	} {
		if got, _ := Placeholder("f\n"+body, "f\n"+line+"\n"); (got != "") != want {
			t.Errorf("%q: got %q", line, got)
		}
	}
	if got, drops := Placeholder(body, body+"// ...\n"); got != "" || drops {
		t.Errorf("an added ellipsis gave %q, %v", got, drops)
	}
}

// Whatever slip the quote has, only the line that the model changed differs.
func TestEditChangesOnlyItsMatch(t *testing.T) {
	slips := []func(string) string{
		func(s string) string { return s },
		func(s string) string { return strings.ReplaceAll(s, "\t", "  ") },
		func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		func(s string) string { return "\t" + strings.ReplaceAll(s, "\n", "\n\t") },
		func(s string) string { return strings.ReplaceAll(s, "\n", `\n`) },
		func(s string) string { return strings.ReplaceAll(s, " = ", "=") },
		func(s string) string { return strings.TrimLeft(s, "\t") },
	}
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 5000 {
		var raw, quoted []string
		for i := range 12 {
			line := fmt.Sprintf("%sv%d = %s;", pick("", "\t", "\t\t"), i, pick("1", "'é'", "'\xe9'"))
			raw, quoted = append(raw, line+pick("", " ")+pick("\n", "\r\n")), append(quoted, string([]rune(line)))
		}
		first := random.IntN(8)
		last := first + random.IntN(4)
		added := first + random.IntN(last-first+1)
		indent, mark := indentOf(raw[added]), pick("", bom)
		slip := slips[random.IntN(len(slips))]
		old := slip(strings.Join(quoted[first:last+1], "\n"))
		quoted[added] = indent + "fresh;"
		replacement := slip(strings.Join(quoted[first:last+1], "\n"))
		head, tail := mark+strings.Join(raw[:added], ""), strings.Join(raw[added+1:], "")

		got, err := Apply(head+raw[added]+tail, old, replacement)
		middle := strings.TrimSuffix(strings.TrimPrefix(got.Content, head), tail)
		if err != nil || strings.TrimRight(middle, " \r\n") != indent+"fresh;" || strings.HasSuffix(middle, "\r\n") != strings.HasSuffix(raw[added], "\r\n") {
			t.Fatalf("%q\nold %q\nnew %q\ngot %q, %v", head+raw[added]+tail, old, replacement, got.Content, err)
		}
	}
}

func TestRewriteKeepsStyle(t *testing.T) {
	if got, want := Rewrite("\ufeffa\r\nb\nc\r\n", "z\na\nb\nc\nd\n"), "\ufeffz\r\na\r\nb\nc\r\nd\r\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzApply(f *testing.F) {
	f.Add(pump, "self.stop()", "if a:\n  b")
	f.Add("\ufeffa\r\n\tb “c”\n\n d\xff", "  b \"c\"\nd\ufffd\n", "\n e\n")
	f.Add("a\nb\n", "1|a\n2|b", `a\nc`)
	f.Fuzz(func(t *testing.T, content, old, replacement string) {
		if same := Rewrite(content, content); same != content {
			t.Fatalf("rewriting %q as itself gave %q", content, same)
		}
		got, err := Apply(content, old, replacement)
		if err != nil {
			return
		}
		Placeholder(content, got.Content)
		lines := strings.SplitAfter(content, "\n")
		if head := strings.TrimSpace(strings.Join(lines[:got.Line-1], "")); got.Content == content || !strings.Contains(got.Content, head) {
			t.Fatalf("got %q, which is unchanged or lacks the lines above the match", got.Content)
		}
	})
}
