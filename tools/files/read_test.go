package files

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"homecode/tools"
)

func TestRead(t *testing.T) {
	b := newBench(t, "a.go", "\ufeff"+strings.ReplaceAll(fare, "\n", "\r\n"), "long.go", longGo(60), "empty", "", "sub/a.bin", "a\x00b")
	for want, args := range map[string][]any{
		fare:                   {"a.go"},
		"\treturn km * 2\n":    {"a.go", "", 4, 4},
		"\treturn km * 2\n}\n": {"a.go", "", -2},
		"[empty file]":         {"empty"},
		"// stepNo7 adds.\nfunc stepNo7(n int) int {\n\treturn (n + 7) * 2\n}\n": {"long.go", "stepNo7"},
	} {
		if got := b.does("", "read_file", args...); got != want {
			t.Errorf("%v: got %q, want %q", args, got, want)
		}
	}
	if got := b.does("stepNo59 298-301", "read_file", "long.go"); strings.Contains(got, "return") {
		t.Errorf("the outline holds code: %q", got)
	}
	b.does("* 2\n}\n\n// stepNo9", "read_file", "long.go", "stepNo1, stepNo9")
	b.refuses("only 5 lines", "read_file", "a.go", "", 6)
	b.refuses("nearest: stepNo7", "read_file", "long.go", "stepno7")
	b.does("this is the file]\n"+fare, "read_file", "a.go", "a.go")
	b.refuses("did you mean long.go", "read_file", "lnog.go")
	b.refuses("list_dir", "read_file", "sub")
	b.refuses("binary", "read_file", "sub/a.bin")
	b.must(syscall.Mkfifo(b.path("pipe"), 0o600))
	b.refuses("pipe", "read_file", "pipe")
	b.refuses("pipe", "write_file", "pipe", "x")
}

func TestPagesAddUpToTheFile(t *testing.T) {
	var log strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&log, "entry %d é\n", i)
	}
	b := newBench(t, "a.log", log.String())
	note := regexp.MustCompile(`\[lines \d+-\d+ of 5000; go on with start_line=(\d+)\]$`)
	var read strings.Builder
	for start := 0; ; {
		page := b.does("", "read_file", "a.log", "", start)
		read.WriteString(note.ReplaceAllString(page, ""))
		next := note.FindStringSubmatch(page)
		if next == nil {
			break
		}
		start, _ = strconv.Atoi(next[1])
	}
	if read.String() != log.String() {
		t.Errorf("the pages hold %d bytes of %d", read.Len(), log.Len())
	}
	b.does("Wrote", "write_file", "a.log", "")
}

func TestReadKeepsToASmallWindow(t *testing.T) {
	const limit = 1000
	b := newBench(t, "a.go", longGo(30), "a.txt", strings.Repeat("some words\n", 150), "wide.txt", strings.Repeat("x", 2000), "long.go", longGo(400))
	for _, path := range []string{"a.go", "a.txt", "wide.txt", "long.go"} {
		action, err := b.plan("read_file", path)
		b.must(err)
		if outcome, err := action.Run(tools.WithLimit(t.Context(), limit)); err != nil || len(outcome.Output) > limit {
			t.Errorf("%s gave %d bytes, %v", path, len(outcome.Output), err)
		}
		b.refuses("not read all", "write_file", path, "package a\n")
	}
}

func TestHugeFiles(t *testing.T) {
	b := newBench(t,
		"a.log", "first\n"+strings.Repeat("123456789\n", 1<<20)+"last\n",
		"line.js", strings.Repeat("é", 5<<20)+"\nnext\n",
		"wide.txt", strings.Repeat("x", 20<<10))
	if got := b.does("10 MB in all", "read_file", "a.log"); !strings.HasPrefix(got, "first\n") || !strings.HasSuffix(got, "\nlast") || len(got) > 5000 {
		t.Errorf("got %q", got)
	}
	b.does("last", "read_file", "a.log", "", 1<<20+2)
	b.does("123456789\nlast", "read_file", "a.log", "", -2)
	b.does("in all", "read_file", "line.js")
	b.does("the line has 10485761 bytes]\nnext", "read_file", "line.js", "", 1)
	b.refuses("too large", "edit_file", "a.log", "first", "x")
	b.does("cut", "read_file", "wide.txt")
	b.refuses("not read all", "write_file", "wide.txt", "x")
}

func BenchmarkReadHuge(b *testing.B) {
	project := newBench(b, "line.js", strings.Repeat("x", 10<<20), "a.bin", "")
	project.must(os.Truncate(project.path("a.bin"), 1<<30))
	log, err := os.Create(project.path("a.log"))
	project.must(err)
	defer log.Close()
	chunk := strings.Repeat(strings.Repeat("x", 127)+"\n", 8<<10)
	for range 1 << 10 {
		_, err := log.WriteString(chunk)
		project.must(err)
	}
	for name, args := range map[string][]any{
		"1GB log": {"a.log"}, "1GB log, line 8M": {"a.log", "", 8_000_000}, "10MB line": {"line.js", "", 1}, "1GB binary": {"a.bin"},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				project.call("read_file", args...)
			}
		})
	}
}
