package code

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// editCase wants the file want, or, where that begins with "!", an error that holds the rest.
type editCase struct{ name, path, src, symbol, code, want string }

func runEdits(t *testing.T, cases []editCase, edit func(c editCase, src []byte) ([]byte, error)) {
	savedAs := map[string]func(string) string{
		"clean":        func(text string) string { return text },
		"BOM and CRLF": func(text string) string { return byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n") },
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			needSymbols(t, c.path)
			for variant, save := range savedAs {
				if variant != "clean" && (!strings.Contains(c.src, "\n") || strings.Contains(c.src, "\r")) {
					continue
				}
				got, err := edit(c, []byte(save(c.src)))
				if message, fails := strings.CutPrefix(c.want, "!"); fails {
					if err == nil || !strings.Contains(err.Error(), message) {
						t.Errorf("%s: got %q, %v; want an error with %q", variant, got, err, message)
					}
				} else if err != nil || string(got) != save(c.want) {
					t.Errorf("%s: %v\ngot  %q\nwant %q", variant, err, got, save(c.want))
				}
			}
		})
	}
}

func TestReplace(t *testing.T) {
	const (
		method     = "class A:\n    def f(self):\n        return 1\n"
		newMethod  = "class A:\n    def f(self):\n        return 2\n"
		decorated  = "# Doc.\n@a\n@b\ndef f():\n    return 1\n"
		overloaded = "class A {\n  void f(int a) {}\n  void f(long a) {}\n}\n"
	)
	runEdits(t, []editCase{
		{"dedented", "a.py", method, "f", "def f(self):\n    return 2", newMethod},
		{"too deep, with blank lines", "a.py", method, "f", "\n\n        def f(self):\r\n            return 2\r\n\n", newMethod},
		{"first line trimmed", "a.py", method, "f", "def f(self):\n        return 2", newMethod},
		{"tabs for spaces", "a.py", method, "f", "def f(self):\n\treturn 2", newMethod},
		{"two spaces for four", "a.py", method, "f", "def f(self):\n  return 2", newMethod},
		{"spaces for tabs", "a.go", "package p\n\nfunc f() {}", "f", "func f() {\n    g(`\n    x`)\n}", "package p\n\nfunc f() {\n\tg(`\n    x`)\n}"},
		{"first line trimmed, in braces", "A.java", "class A {\n  void f() {}\n}\n", "f", "void f() {\n    g();\n  }", "class A {\n  void f() {\n    g();\n  }\n}\n"},
		{"strings stay, docstrings move", "a.py", method, "f", "def f(self):\n    '''a\n    b'''\n    return '''\n  x\n'''",
			"class A:\n    def f(self):\n        '''a\n        b'''\n        return '''\n  x\n'''\n"},
		{"template literal", "a.js", "class A {\n  f() {}\n}\n", "f", "f() {\n  return `\nx`\n}", "class A {\n  f() {\n    return `\nx`\n  }\n}\n"},
		{"text block", "A.java", "class A {\n  A() {}\n}\n", "A.A", "A() {\n  g(\"\"\"\nx\"\"\");\n}", "class A {\n  A() {\n    g(\"\"\"\nx\"\"\");\n  }\n}\n"},
		{"raw string", "a.cpp", "struct A {\n  void f() {}\n};\n", "f", "void f() {\n#if X\n  g(R\"(\nx)\");\n#endif\n}", "struct A {\n  void f() {\n#if X\n    g(R\"(\nx)\");\n#endif\n  }\n};\n"},
		{"preamble kept", "a.py", decorated, "f", "def f():\n    return 2", "# Doc.\n@a\n@b\ndef f():\n    return 2\n"},
		{"decorators replaced", "a.py", decorated, "f", "@c\ndef f(): pass", "# Doc.\n@c\ndef f(): pass\n"},
		{"doc replaced", "a.py", decorated, "f", "# New.\ndef g(): pass", "# New.\n@a\n@b\ndef g(): pass\n"},
		{"preamble stays with its name", "a.py", decorated, "f", "def g(): pass\n\ndef f(): pass", "def g(): pass\n\n# Doc.\n@a\n@b\ndef f(): pass\n"},
		{"Go directive kept", "a.go", "package p\n\n// Old.\n//go:embed x\nvar s string\n", "s", "// New.\nvar s []byte", "package p\n\n// New.\n//go:embed x\nvar s []byte\n"},
		{"export kept", "a.ts", "/** Doc. */\nexport default function f() {}\n", "f", "function f(a) {}", "/** Doc. */\nexport default function f(a) {}\n"},
		{"attribute kept", "a.rs", "mod m {\n    /// Old.\n    #[test]\n    fn f() {}\n}\n", "f", "/// New.\nfn f() {}", "mod m {\n    /// New.\n    #[test]\n    fn f() {}\n}\n"},
		{"Kotlin annotation not doubled", "a.kt", "@A(1)\nfun f() {}\n", "f", "@A(2)\nfun f() {}", "@A(2)\nfun f() {}\n"},
		{"Kotlin annotations kept", "a.kt", "@Preview(\n  a = 1,\n)\n@Composable\nprivate fun f() {\n  g {}\n}\n", "f", "/** New. */\nfun f() {}", "/** New. */\n@Preview(\n  a = 1,\n)\n@Composable\nfun f() {}\n"},
		{"keyword in a group", "a.go", "package p\n\nconst (\n\tA = 1 // one\n)\n", "A", "const A = 2", "package p\n\nconst (\n\tA = 2 // one\n)\n"},
		{"object member", "a.js", "const o = {\n  f() {},\n}\n", "f", "f(a) {},", "const o = {\n  f(a) {},\n}\n"},
		{"struct without its semicolon", "a.c", "struct s { int a; };\n", "s", "struct s { int b; }", "struct s { int b; };\n"},
		{"overload by signature", "A.java", overloaded, "f", "void f(long a) { g(); }", "class A {\n  void f(int a) {}\n  void f(long a) { g(); }\n}\n"},
		{"overload unclear", "A.java", overloaded, "f", "void f(char a) {}", "!A.f#2"},
		{"prototype by signature", "a.c", "int f(void);\nint f(void) { return 1; }\n", "f", "int f(void); // one", "int f(void); // one\nint f(void) { return 1; }\n"},
		{"bytes that are not UTF-8", "a.go", "package p\n\n// \xe9t\xe9\nfunc f() {\n\t// \xd6\xd0\n}\n", "f", "func f() {\n\t// \uFFFD\uFFFD\n\tg()\n}", "package p\n\n// \xe9t\xe9\nfunc f() {\n\t// \xd6\xd0\n\tg()\n}\n"},
		{"mixed endings", "a.go", "package p\nfunc f() {\r\n\ta()\n}\n", "f", "func f() {\n\ta()\n\tb()\n}", "package p\nfunc f() {\r\n\ta()\n\tb()\r\n}\n"},
		{"method inside its class", "a.py", method, "f", newMethod, "!holds more than A.f"},
		{"method inside its class, in braces", "A.java", overloaded, "f#1", "class A {\n  void f(int a) {}\n}", "!holds more than A.f#1"},
		{"empty", "a.py", method, "f", " \n", "!empty"},
		{"unclosed function", "a.go", "package p\n\nfunc f() {\n\n// Doc.\nfunc g() {}\n", "f", "func f() {}", "!hides where f ends"},
		{"unclosed function without a gap", "a.go", "package p\nfunc f() {\nfunc g() {}\n", "f", "func f() {}", "!hides where f ends"},
		{"broken inside", "a.go", "package p\n\nfunc f() {\n\tx := := 1\n}\n", "f", "func f() {}", "package p\n\nfunc f() {}\n"},
	}, func(c editCase, src []byte) ([]byte, error) { return Replace(c.path, src, c.symbol, c.code) })
}

func TestInsert(t *testing.T) {
	const group = "package p\n\nconst (\n\tA = 1 // one\n)\n"
	runEdits(t, []editCase{
		{"method", "a.py", "class A:\n    def f(self): pass  # x\n", "f", "def g(self):\n    pass", "class A:\n    def f(self): pass  # x\n\n    def g(self):\n        pass\n"},
		{"end", "a.py", "x = 1\n", "", "    def g(): pass", "x = 1\n\n\ndef g(): pass\n"},
		{"no final newline", "a.go", "package p\n\nvar a int", "", "func f() {}", "package p\n\nvar a int\n\nfunc f() {}"},
		{"empty file", "a.py", "", "", "x = 1", "x = 1\n"},
		{"into a group", "a.go", group, "A", "B = 2", "package p\n\nconst (\n\tA = 1 // one\n\tB = 2\n)\n"},
		{"after a group", "a.go", group, "A", "func f() {}", group + "\nfunc f() {}\n"},
		{"object member", "a.js", "const o = {\n  f() {},\n}\n", "f", "g() {}", "const o = {\n  f() {},\n\n  g() {},\n}\n"},
		{"last object member", "a.js", "const o = {\n  f() {}\n}\n", "f", "g() {}", "const o = {\n  f() {},\n\n  g() {}\n}\n"},
		{"unknown", "a.go", group, "Z", "func f() {}", "!no symbol"},
	}, func(c editCase, src []byte) ([]byte, error) { return Insert(c.path, src, c.code, c.symbol) })
}

func TestDelete(t *testing.T) {
	const three = "@d\ndef a(): pass\n\n\n# Doc.\ndef b(): pass\n\n\ndef c(): pass\n"
	runEdits(t, []editCase{
		{"first", "a.py", three, "a", "", "# Doc.\ndef b(): pass\n\n\ndef c(): pass\n"},
		{"middle", "a.py", three, "b", "", "@d\ndef a(): pass\n\n\ndef c(): pass\n"},
		{"last", "a.py", three, "c", "", "@d\ndef a(): pass\n\n\n# Doc.\ndef b(): pass\n"},
		{"only member", "a.py", "class A:\n    def f(self): pass\n\nx = 1\n", "f", "", "class A:\n    pass\n\nx = 1\n"},
		{"no final newline", "a.go", "package p\n\nfunc f() {}", "f", "", "package p"},
		{"trailing comments", "a.c", "int a; // a\nint b; // b\nint c;\n", "b", "", "int a; // a\nint c;\n"},
		{"detached comment", "a.rs", "// Section.\n\n#[test]\nfn f() {}\n\nfn g() {}\n", "f", "", "// Section.\n\nfn g() {}\n"},
		{"shebang", "a.py", "#!/bin/python\ndef f(): pass\n", "f", "", "#!/bin/python\n"},
		{"last in a block", "A.java", "class A {\n  int a;\n\n  void f() {}\n}\n", "f", "", "class A {\n  int a;\n}\n"},
		{"shared line", "a.js", "const o = { f() {}, g() {} }\n", "f", "", "const o = { g() {} }\n"},
		{"private member on the same line", "a.js", "class A {\n  f() {} #g() {}\n}\n", "f", "", "class A {\n  #g() {}\n}\n"},
		{"one of several names", "a.go", "package p\n\nvar a, b = 1, 2\n", "a", "", "!also declares"},
		{"one of several declarators", "a.js", "let a = 1, b = 2\n", "a", "", "!also declares"},
	}, func(c editCase, src []byte) ([]byte, error) { return Delete(c.path, src, c.symbol) })
}

func TestRename(t *testing.T) {
	// A capital X marks each x that is to become y.
	for path, marked := range map[string]string{
		"a.go":   "package p\n// x\nfunc X() { X(\"x\", `x`, 'x', a.X, xx, x2) }",
		"a.py":   "def X(X=1):  # x\n    '''x'''\n    return f'x {X!r:{X}} {{x}}' + 'x' + a.X",
		"a.tsx":  "class A { #X = 1 } // x\nconst X = {X: `x ${X}`, b: /x/, c: 'x', $x}; <X X='x'>x {X}</X>",
		"a.rs":   "/// x\nfn X() { println!(\"x {X} {X:?} {{x}} {}\", X); g(\"{x}\"); assert_eq!(\"{x}\", a, \"{X}\"); a.X }",
		"A.java": "class X { /* x */ X X(X X) { return X(\"x\", 'x'); } }",
		"a.c":    "#define M(X) (X + \"x\") // x\n#include <x.h>\nint X(void) { return s.X; }",
		"a.cpp":  "namespace X { int X() { return X::X(R\"(x)\"); } }",
		"b.kt":   "@Named(X, \"x\")\nfun f() = when (a) {\n  is B if X(\"x\") -> X\n}",
		"a.kt":   "fun X() = \"x $X ${X} \\$x\" + \"\"\"x $X\"\"\" // x\n",
	} {
		t.Run(path, func(t *testing.T) {
			needSymbols(t, path)
			got, count, err := Rename(path, []byte(strings.ReplaceAll(marked, "X", "x")), "x", "y")
			if want := strings.ReplaceAll(marked, "X", "y"); err != nil || string(got) != want || count != strings.Count(marked, "X") {
				t.Errorf("%d, %v\ngot  %q\nwant %q", count, err, got, want)
			}
		})
	}
	for _, bad := range []string{"", "a.b", "1a", "a b"} {
		if _, _, err := Rename("a.go", []byte(goSource), "Fire", bad); err == nil {
			t.Errorf("renamed to %q", bad)
		}
	}
}

// FuzzEdit checks that nothing panics, and that a replacement changes only its symbol.
func FuzzEdit(f *testing.F) {
	paths := filter(slices.Sorted(maps.Keys(outlines)), HasSymbols)
	for i, path := range paths {
		for pick := range 10 {
			f.Add(uint8(i), uint8(pick), fixture(f, path), "// Doc.\nf() {\n  x\n}")
		}
	}
	f.Fuzz(func(t *testing.T, kind, pick uint8, src []byte, code string) {
		path := paths[int(kind)%len(paths)]
		symbols, err := Symbols(path, src)
		if err != nil || len(symbols) == 0 {
			return
		}
		Outline(symbols)
		s := symbols[int(pick)%len(symbols)]
		if out, err := Replace(path, src, s.Name, code); err == nil && (!bytes.HasPrefix(out, src[:s.Start]) || !bytes.HasSuffix(out, src[s.End:])) {
			t.Errorf("replacing %s changed bytes outside it: %q", s.Name, out)
		}
		_, _ = Find(symbols, code)
		_, _ = Insert(path, src, code, s.Name)
		_, _ = Insert(path, src, code, "")
		_, _ = Delete(path, src, s.Name)
		_, _, _ = Rename(path, src, OwnName(s.Name), "y")
	})
}

// BenchmarkEdit replaces one function of a 2,000-line file, and checks the result.
func BenchmarkEdit(b *testing.B) {
	const braces = "(a, b) {\n\tif (a > b) {\n\t\treturn g(a, \"text\", b + 1);\n\t}\n\treturn h(a * 2, b);\n}\n\n"
	typed := func(parameters string) string { return strings.Replace(braces, "(a, b)", parameters, 1) }
	for _, c := range []struct{ path, header, function, footer string }{
		{"a.go", "package p\n", "// Doc.\nfunc f%d" + typed("(a, b int) int"), ""},
		{"a.py", "", "# Doc.\ndef f%d(a, b):\n    if a > b:\n        return g(a, 'text', b + 1)\n    c = a * 2\n    return h(c, b)\n\n\n", ""},
		{"a.ts", "", "// Doc.\nfunction f%d" + typed("(a: number, b: number)"), ""},
		{"a.rs", "", "// Doc.\nfn f%d" + typed("(a: u8, b: u8) -> u8"), ""},
		{"a.java", "class A {\n", "// Doc.\nint f%d" + typed("(int a, int b)"), "}\n"},
		{"a.cpp", "", "// Doc.\nint f%d" + typed("(int a, int b)"), ""},
		{"a.kt", "", "// Doc.\nfun f%d" + typed("(a: Int, b: Int): Int"), ""},
	} {
		b.Run(c.path, func(b *testing.B) {
			needSymbols(b, c.path)
			src := []byte(c.header)
			for i := range 250 {
				src = fmt.Appendf(src, c.function, i)
			}
			src = append(src, c.footer...)
			code := strings.Replace(fmt.Sprintf(c.function, 125), "text", "other", 1)
			for b.Loop() {
				out, err := Replace(c.path, src, "f125", code)
				if problems := Added(b.Context(), c.path, src, out); err != nil || len(problems) > 0 {
					b.Fatal(err, problems)
				}
			}
		})
	}
}

func TestReplaceRefusesCodeThatDefinesNothing(t *testing.T) {
	_, err := Replace("a.go", []byte("package a\n\nfunc F() {}\n"), "F", "// F does nothing.")
	if err == nil || !strings.Contains(err.Error(), "defines nothing") {
		t.Errorf("got %v", err)
	}
}
