package code

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// checkCase wants the first refusal on line, or none where that is 0.
type checkCase struct {
	path, src string
	line      int
}

var checkCases = []checkCase{
	{"a.go", "package p\n\nfunc f() {\n", 3},
	{"a.go", "package p\n//line x.y:90\nvar = 1\n", 3},
	{"a.go", "", 0},
	{"a.py", "def f():\nreturn 1\n", 2},
	{"a.py", "def f():\n    a = 1\n      b = 2\n", 3},
	{"a.py", "def f():\n    a = 1\nreturn a\n", 3},
	{"a.py", "def f(:\n    pass\n", 1},
	{"a.py", "type A[T] = list[T]\ndef f[T](a: T): return f'{a['k']}'\n", 0},
	{"a.py", "class A[T = int]: pass\n", 0},
	{"a.py", "try:\n    x = t'{y}'\nexcept A, B:\n    pass\n", 0},
	{"a.py", "try:\n    pass\nexcept A, B, C:\n    pass\n", 0},
	{"a.py", "x = f'{\n  a\n}'\n", 0},
	{"a.py", "x = f'{a'\n", 1},
	{"a.py", "type A = int\ndef f():\nreturn 1\n", 3},
	{"a.py", "# coding: latin-1\nx = '\xe9'\n", 0},
	{"a.js", "const a = <a href=\"?a=1&b=2\">R&D & more</a>\n", 0},
	{"a.js", "export { a } from './a.json' with { type: 'json' }\nawait using x = f()\n", 0},
	{"a.js", "function f() {\n  g(\n}\n", 2},
	{"a.js", "// @flow\ntype A = {| a: ?string |}\n", 0},
	{"a.ts", "interface A<in T, out U> {\n  <K>(k: K): T\n  /** Doc. */\n  <K extends T>(k: K): U\n}\nexport type * from 'a'\n", 0},
	{"a.ts", "let a: import('a').B<C>[] = f<typeof import('b')>()\nconst b = <T>a satisfies T\n", 0},
	{"a.ts", "class A {\n  f() {\n}\n", 3},
	{"a.rs", "unsafe extern \"C\" {\n  pub safe fn f();\n}\n#[unsafe(no_mangle)]\nfn g() -> impl A + use<> { if let A(a) = b && a { &raw const a } }\n", 0},
	{"a.rs", "fn f() {\n  let a = 1\n  let b = 2;\n}\n", 2},
	{"A.java", "import module java.base;\nclass A { A() { f(); super(); switch (a) { case B.C(int x) -> f(); case D _, E _ -> f(); } } }\n", 0},
	{"A.java", "class A {\n  int a = 1\n}\n", 2},
	{"a.kt", "class A\ninternal constructor(val a: Int) { fun f() {} }\nfun g() {\n  final = true\n  when (a) {\n    is B if a.c -> $$\"$x\"\n  }\n}", 0},
	{"a.kt", "val b: Int\n  get() = g()\nfun f() {\n  val a = 1\n  get(a)\n}\n", 0},
	{"a.kt", "fun f() {\n  g(1\n}\n", 2},
	{"a.c", "int f( {", 0},
	{"a.json", "{\n\"a\": 1,\n}", 3},
	{"a.json", "{\n// no\n}", 2},
	{"a.json", "[1e999]", 0},
	{"tsconfig.app.json", "{\n// yes\n\"a\": \"http://b\", /* c */\n} // end", 0},
	{"p/.vscode/settings.json", "{\n/* yes\n*/\n\"a\" 1}", 4},
	{"a.JSONC", "[1,]", 0},
	{"a.jsonl", "{}\n\n[]\n{\n", 4},
	{"a.yaml", "%YAML 1.2\n---\na: !Ref b\n---\na: 2\n", 0},
	{"a.yaml", "a: 1\n---\nb: 1\n c: 2\n", 4},
	{"a.yaml", "a: 1\nb: 2\na: 3\n", 3},
	{"a.yaml", "{{- if .Values.a }}\na: {{ .Values.a | quote }}\n{{- end }}\n", 0},
	{"a.yaml", "a: {{ .A }}-b\nc: @project.version@\n", 0},
	{"a.yml", "a: ${{ b }}\n c: d\n", 2},
	{"a.toml", "[a]\nb = \n", 2},
	{"a.toml", "[a]\nb = 1\nb = 2\n", 3},
	{"a.sh", "echo\nif true; then\n  echo\n", 2},
	{"a.sh", "a=(1 2)\n[[ $a ]] && echo $(( 1 $op 2 )) # \xe9\n", 0},
	{"a.sh", "#!/usr/bin/env zsh\nfor a (b c) echo $a\n", 0},
	{"a.zsh", "for a (b c) echo $a\n", 0},
	{"run", "#!/usr/bin/env bash\nexec echo \"\n", 2},
	{"run", "#!/bin/sh\n# \\\nexec tclsh \"$0\" \"$@\"\nproc f {} { (\n", 0},
	{"a.txt", "{", 0},
}

func firstRefusal(problems []Problem) int {
	if refused := refusals(problems); len(refused) > 0 {
		return refused[0].Line
	}
	return 0
}

func TestCheck(t *testing.T) {
	for _, c := range checkCases {
		if hasSyntaxTree := languageOf(c.path) < strictJSON; hasSyntaxTree && !HasSymbols(c.path) && !hasGrammar(python) {
			continue
		}
		variants := []string{c.src}
		if !strings.HasPrefix(c.src, "#!") { // which neither a BOM nor CRLF leaves working
			variants = append(variants, byteOrderMark+strings.ReplaceAll(c.src, "\n", "\r\n"))
		}
		for _, src := range variants {
			if got := Check(t.Context(), c.path, []byte(src)); firstRefusal(got) != c.line {
				t.Errorf("%s %q: got %+v, want line %d", c.path, src, got, c.line)
			}
		}
	}
}

func TestWarnings(t *testing.T) {
	needSymbols(t, "a.c")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, got := range map[string][]Problem{
		"C":                Check(t.Context(), "a.c", []byte("int f( {")),
		"too large":        Check(t.Context(), "a.json", []byte(strings.Repeat("1", MaxSize+1))),
		"too deep":         Check(t.Context(), "a.sh", []byte(strings.Repeat("(", maxScriptSize))),
		"deep in keywords": Check(t.Context(), "a.sh", []byte(strings.Repeat("if ", MaxSize/3))),
		"cancelled":        Check(cancelled, "a.py", []byte("x = 1")),
	} {
		if len(got) == 0 || firstRefusal(got) != 0 {
			t.Errorf("%s: got %+v, want warnings", name, got)
		}
	}
}

func TestAdded(t *testing.T) {
	for _, c := range []struct {
		name, path, before, after string
		line                      int
	}{
		{"new file", "a.json", "", "{", 1},
		{"breaks", "a.go", "package p\nfunc f() {}\n", "package p\nfunc f() {\n", 2},
		{"old error moves", "a.go", "package p\nvar = 1\n", "package p\nvar a int\nvar = 1\n", 0},
		{"second error", "a.go", "package p\nvar a = 1 1\n\nvar b = 2\n", "package p\nvar a = 1 1\n\nvar b = 2 2\n", 4},
		{"after an unclosed brace", "a.go", "package p\nfunc f() {\nfunc g() {}\n", "package p\nfunc f() {\nfunc g() {}\nfunc h() {}\n", 0},
		{"partial repair", "a.py", "def f()\n  pass\ndef g()\n  pass\n", "def f():\n  pass\ndef g()\n  pass\n", 0},
		{"repair above the report", "a.json", "[\n1\n\n2,\n3\n4]", "[\n1,\n\n2,\n3\n4]", 0},
		{"error before an old one", "a.json", "[\n1,\n2\n3]", "[\nx,\n2\n3]", 2},
		{"had comments", "a.json", "// a\n{}", "// a\n{\n// b\n}", 0},
		{"had comments, breaks", "a.json", "// a\n{}", "// a\n{", 2},
		{"gains comments", "a.json", "{}", "// a\n{}", 1},
		{"was JSON Lines", "a.json", "{}\n{}\n", "{}\n{}\n{\n", 3},
		{"beside an old error", "a.ts", "let a = = 1\n\nf()\n", "let a = = 1\n\nf(]\n", 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !Checkable(c.path) {
				needSymbols(t, c.path)
			}
			if got := Added(t.Context(), c.path, []byte(c.before), []byte(c.after)); firstRefusal(got) != c.line {
				t.Errorf("got %+v, want line %d", got, c.line)
			}
		})
	}
}

func TestIndentationWithoutPython(t *testing.T) {
	for src, line := range map[string]int{
		string(fixture(t, "kiln.py")):               0,
		"a = {\n  1:\n2} + \\\n   3  # x:\n # y\nb": 0,
		"if a:\n\tb\n        c\n":                   3,
		"if a:\n    b\n  c\n":                       3,
		"if a:\n    # b\n":                          1,
		"a\n b\n":                                   2,
	} {
		if got := problems(checkIndentation([]byte(src))); firstRefusal(got) != line {
			t.Errorf("%q: got %+v, want line %d", src, got, line)
		}
	}
}

func TestPythonRunsNothing(t *testing.T) {
	project := t.TempDir()
	marker := filepath.Join(project, "ran")
	touch := "open('" + marker + "', 'w')\n"
	for name, text := range map[string]string{"sitecustomize.py": touch, "python3": "#!/bin/sh\n: >" + marker + "\n"} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(project)
	t.Setenv("PATH", project)
	t.Setenv("PYTHONPATH", project)
	if got := Check(t.Context(), "a.py", []byte(touch)); got != nil {
		t.Errorf("got %+v", got)
	}
	if _, err := os.Stat(marker); err == nil {
		t.Error("the project's code ran")
	}
}

// FuzzCheck checks that nothing panics, and that leaving a file as it is adds no error.
func FuzzCheck(f *testing.F) {
	for _, c := range checkCases {
		f.Add(c.path, []byte(c.src))
	}
	f.Fuzz(func(t *testing.T, path string, src []byte) {
		checkIndentation(src)
		if checkedAs(path, src) == python {
			return // too slow to start
		}
		if got := Added(t.Context(), path, src, src); len(refusals(got)) > 0 {
			t.Errorf("got %+v", got)
		}
	})
}
