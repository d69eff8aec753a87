package ui

import (
	"slices"
	"testing"
	"time"

	"homecode/agent"
	"homecode/tools"
)

func TestCleanAndReveal(t *testing.T) {
	for _, test := range [][3]string{
		{"a\tb\n日本 👨‍👩‍👧", "a\tb\n日本 👨‍👩‍👧", "a\tb\n日本 👨‍👩‍👧"},
		{"\x1b[1;31mred\x1b(B\x1b[m", "red", "^[[1;31mred^[(B^[[m"},
		{"\x1b]0;title\aa\r\nb\rc", "a\nb\nc", "^[]0;title^Ga^M\nb^Mc"},
		{"\x1b]open\nkept", "]open\nkept", "^[]open\nkept"},
		{"\u009b\u202e\x7f\x9b", "\ufffd", "<U+009B><U+202E><U+007F>\ufffd"},
	} {
		if clean, revealed := Clean(test[0]), Reveal(test[0]); clean != test[1] || revealed != test[2] {
			t.Errorf("%q: got %q and %q, want %q", test[0], clean, revealed, test[1:])
		}
	}
}

func TestParseVerdict(t *testing.T) {
	for answer, want := range map[string]tools.Verdict{
		" YES ": {Choice: tools.Yes}, "a": {Choice: tools.AlwaysTool}, "p": {}, "": {}, "No": {},
		"yes but later": {Reason: "yes but later"}, "no, use tabs": {Reason: "use tabs"}, "no tabs": {Reason: "no tabs"},
	} {
		if got := ParseVerdict(tools.Question{Always: "go test"}, answer); got != want {
			t.Errorf("%q gives %+v, want %+v", answer, got, want)
		}
	}
}

func TestResumedBytesAreNotSpeed(t *testing.T) {
	var meter Meter
	now := time.Now()
	for _, done := range []int64{0, 2e9, 2.01e9, 2.02e9} {
		now = now.Add(time.Second)
		meter.Set(Progress{Label: "model", Done: done, Total: 3e9}, now)
	}
	if got, want := meter.Figures(now), "2.0 GB of 3.0 GB · 10 MB/s · 1m 39s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestExcerpt(t *testing.T) {
	result := agent.ToolResult{Name: "bash", Result: tools.Result{Status: tools.OK, Output: "1\n2\n\n3\n4\n5\n6\n7\n8\n9\n"}}
	if got, want := Excerpt(result), []string{"1", "2", "… 3 more lines", "6", "7", "8", "9"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if result.Name = "read_file"; Excerpt(result) != nil {
		t.Error("a file that was read is shown")
	}
}
