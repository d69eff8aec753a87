package markdown

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func rendered(document string, layout Layout) string {
	var stream Stream
	var rows []string
	for line := range strings.SplitSeq(document, "\n") {
		rows = append(rows, stream.Line(line, layout)...)
	}
	return strings.Join(append(rows, stream.End(layout)...), "\n")
}

func TestLayout(t *testing.T) {
	for _, test := range [][2]string{
		{"# Title\ntext\n\n\nmore", "Title\ntext\n\nmore"},
		{"**bold** and *soft* `a*b`", "bold and soft a*b"},
		{"run it with the --dry-run flag", "run it with the\n--dry-run flag"},
		{"日本語の文章は空白なしで折り返す", "日本語の文章は空白なしで\n折り返す"},
		{"- one two three four five six\n  - inner\n-", "• one two three four\n  five six\n  • inner\n• "},
		{"9. a\n10. b\n\n    more", "9. a\n10. b\n\n    more"},
		{"text\n\n    # code", "text\n\n  # code"},
		{"````md\n```\n# kept\n\n````\nafter", "  ```\n  # kept\n  \n\nafter"},
		{"List<T> <div>\n\n[0]: first", "List<T> <div>\n\n[0]: first"},
		{"__init__.py 2*3*4 ~/a~", "__init__.py 2*3*4 ~/a~"},
		{`a\*b &amp; ?x&copy=1`, "a*b & ?x&copy=1"},
		{"[docs](http://a.b)", "docs (http://a.b)"},
		{"> quoted\n> twice", "│ quoted\n│ twice"},
		{"|a|b|\n|-|-|\n|x|one two three four five|", "a │ b\n──┼─────────────────────\nx │ one two three four\n  │ five"},
	} {
		if got := ansi.Strip(rendered(test[0], Layout{Width: 24})); got != test[1] {
			t.Errorf("%q gives %q, want %q", test[0], got, test[1])
		}
	}
	if got, want := ansi.Strip(rendered("## A `b`", Layout{Width: 24, Bare: true})), "## A `b`"; got != want {
		t.Errorf("without styles got %q, want %q", got, want)
	}
}

func TestStyleSurvivesWrapping(t *testing.T) {
	if got, want := rendered("**aaaa bbbb cccc**", Layout{Width: 10}), "\x1b[1maaaa bbbb\x1b[m\n\x1b[1mcccc\x1b[m"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHighlighting(t *testing.T) {
	names := strings.NewReplacer("\x1b[35m", "<key ", "\x1b[32m", "<str ", "\x1b[2m", "<note ", "\x1b[36m", "<num ", "\x1b[34m", "<name ", "\x1b[m", ">", "\n  ", "\n")
	for _, test := range [][3]string{
		{"go", `return f("a\"//", 1) // why`, `<key return> <name f>(<str "a\"//">, <num 1>) <note // why>`},
		{"C", "/* a\nb */ x", "<note /* a>\n<note b */> x"},
		{"python", "'''a\nif''' if", "<str '''a>\n<str if'''> <key if>"},
		{"rust", "&'a T, &'b U, 'c'", "&'a T, &'b U, <str 'c'>"},
		{"sh", "echo $# # n", "<key echo> $# <note # n>"},
		{"sql", "SELECT é", "<key SELECT> é"},
		{"yaml", "a: b", "<name a>: b"},
		{"unknown", "if 1", "if 1"},
	} {
		got := names.Replace(strings.TrimPrefix(rendered("```"+test[0]+"\n"+test[1], Layout{Width: 80}), "  "))
		if got != test[2] {
			t.Errorf("%s: got %q, want %q", test[0], got, test[2])
		}
	}
}
