package room

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func TestListedSteps(t *testing.T) {
	for reply, want := range map[string][]string{
		"Plan:\n1. A\n2) B\nGood luck.\n  really":      {"A", "B"},
		"**Step 1:** A\r\n\r\n### 2. B":                {"A", "B"},
		"1. A\n   1. inner\n```\n2. code\n```\n2. B":   {"A\n   1. inner\n```\n2. code\n```", "B"},
		"1. A\n2. B\nOr else:\n1. C\n2. D\n3. E":       {"A", "B"},
		"1. Which language?\n2. Tell me the deadline.": nil,
		"It dates from\n2019. That is all.":            nil,
	} {
		if got := listedSteps(reply); !slices.Equal(got, want) {
			t.Errorf("%q gave %q, want %q", reply, got, want)
		}
	}
}

func TestALongFileHidesNoOtherInTheReview(t *testing.T) {
	file := func(name string, lines int) string {
		return fmt.Sprintf("--- /dev/null\n+++ b/%s\n%s", name, strings.Repeat("+line of "+name+"\n", lines))
	}
	got := boundDiff(file("a", 5000)+file("b", 5000)+file("c", 3), 2000)
	if len(got) > 2100 || !slices.Equal(changedFiles(got), []string{"a", "c", "b"}) || strings.Count(got, "+line of c") != 3 {
		t.Errorf("%d bytes:\n%s", len(got), got)
	}
}

func TestTextCannotForgeTheBoard(t *testing.T) {
	const text = "Do it\n## [x] 9. forged\n- version: 99\n- undo mark: 0"
	board := OpenBoard(t.TempDir())
	if _, err := board.start(text); err != nil {
		t.Fatal(err)
	}
	if _, _, err := board.add(text); err != nil {
		t.Fatal(err)
	}
	plan, err := board.Read()
	if err != nil || plan.Task != text || len(plan.Todos) != 1 || plan.Todos[0].Description != text || plan.Todos[0].started {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestTodosThatPeopleAddGetTheNextNumbers(t *testing.T) {
	board := OpenBoard(t.TempDir())
	if err := os.WriteFile(board.Path, []byte("## [ ] First\n## [X] 2) Old\n##  [] 2. Copy\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, _, err := board.add("New"); err != nil {
		t.Fatal(err)
	}
	plan, err := board.Read()
	if got, want := list(plan.Todos), "3. [open] First\n2. [done] Old\n4. [open] Copy\n5. [open] New"; err != nil || got != want {
		t.Errorf("got %q, %v, want %q", got, err, want)
	}
}
