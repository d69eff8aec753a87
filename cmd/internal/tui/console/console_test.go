package console

import (
	"bufio"
	"slices"
	"strings"
	"testing"
)

func TestPastesAreTakenOutInOrder(t *testing.T) {
	const start, end = "\x1b[200~", "\x1b[201~"
	typed := "日\x1b[A" + start + "a\rb" + end + "\x1bb" + start + "c\r\n" + end + start + strings.Repeat("x", MaxPaste+1) + end + "z"
	var got []string
	in := &Input{reader: bufio.NewReader(strings.NewReader(typed)), OnEnd: func() { got = append(got, "end") }}
	in.OnPaste = func(text string, tooLong bool) {
		if tooLong {
			text = "too long"
		}
		got = append(got, "paste "+text)
	}
	for buffer := make([]byte, 256); ; {
		n, err := in.Read(buffer)
		if err != nil {
			break
		}
		got = append(got, string(buffer[:n]))
	}
	if want := []string{"日", "\x1b[A", "paste a\nb", "\x1bb", "paste c\r\n", "paste too long", "z", "end"}; !slices.Equal(got, want) {
		t.Errorf("got %.40q, want %q", got, want)
	}
}

func TestOnlyChangesAreSent(t *testing.T) {
	var out strings.Builder
	p := Painter{Out: &out}
	for _, last := range []string{"one", "two", "two"} {
		p.Paint(Frame{Live: []string{"same", last}, Width: 80})
	}
	if sent := out.String(); strings.Count(sent, "same") != 1 || strings.Count(sent, "two") != 1 {
		t.Errorf("sent %q", sent)
	}
}

func TestNarrowingCountsRewrappedRows(t *testing.T) {
	frame := Frame{Live: []string{strings.Repeat("x", 70), "", strings.Repeat("y", 45)}, Row: 2, Column: 45, Width: 80}
	for reflows, want := range map[bool]int{true: 5, false: 2} {
		p := Painter{Reflows: reflows, last: frame}
		if got := p.rowsAboveCursor(30); got != want {
			t.Errorf("reflows %v: %d rows, want %d", reflows, got, want)
		}
	}
}
