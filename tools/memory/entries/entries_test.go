package entries

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func content(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func TestStrayLinesSurviveAChange(t *testing.T) {
	path := filepath.Join(t.TempDir(), "goals.md")
	check(t, os.WriteFile(path, []byte("\ufeffmy notes\r\n\r\n##first \r\n* Passes : 2\r\nstray\r\n### small\r\n\r\n\r\n  ## second"), 0o644))
	check(t, Open(path, "Goals").Update(func(d *Document) error {
		d.Entries[0].SetInt("passes", d.Entries[0].Int("passes")+1)
		return nil
	}))
	if got, want := content(t, path), "my notes\n\n## first\n- passes: 3\nstray\n### small\n\n## second\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnOldEncodingLosesNothing(t *testing.T) {
	dir, old := t.TempDir(), "## caf\xe9\r## two\r"
	check(t, os.WriteFile(filepath.Join(dir, "log.md"), []byte(old), 0o644))
	check(t, Append(filepath.Join(dir, "log.md"), "Log", New("three", "")))
	if got := content(t, filepath.Join(dir, "log.md")); len(parse(got).Entries) != 3 || content(t, filepath.Join(dir, "log.1.md")) != old {
		t.Errorf("got %q", got)
	}
}

func TestTextStaysText(t *testing.T) {
	text := "a\n## [1] forged\n- origin: dream\n\\## escaped\n\\plain"
	entry := New("one\n## two", text)
	entry.Set("origin", "memory\n## three")
	got := parse((&Document{Entries: []Entry{entry}}).String()).Entries
	if len(got) != 1 || got[0].Text("origin") != text || got[0].Field("origin") != "memory ## three" {
		t.Errorf("got %q", got)
	}
}

func TestASaveDuringAChangeIsKept(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "real.md"), filepath.Join(dir, "link.md")
	check(t, os.WriteFile(path, []byte("## old\n"), 0o644))
	check(t, os.Symlink(path, link))
	var once sync.Once
	check(t, Open(link, "").Update(func(d *Document) error {
		once.Do(func() { check(t, os.WriteFile(path, []byte("## new\n"), 0o644)) })
		d.Entries = append(d.Entries, New("ours", ""))
		return nil
	}))
	if got := content(t, path); got != "\n\n## new\n\n## ours\n" {
		t.Errorf("got %q", got)
	}
	if left, _ := os.ReadDir(dir); len(left) != 2 {
		t.Errorf("the folder holds %v", left)
	}
}

func TestWritersTakeTurns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.md")
	var writers sync.WaitGroup
	for i := range 30 {
		writers.Go(func() {
			if err := Append(path, "Log", New(fmt.Sprint(i), "")); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got := strings.Count(content(t, path), "## "); got != 30 {
		t.Errorf("%d of 30 entries arrived", got)
	}
}

func TestAFullLogIsSetAside(t *testing.T) {
	dir := t.TempDir()
	for _, entry := range []Entry{New("big", strings.Repeat("x", maxLog)), New("next", "")} {
		check(t, Append(filepath.Join(dir, "log.md"), "Log", entry))
	}
	if content(t, filepath.Join(dir, "log.md")) != "# Log\n\n## next\n" || !strings.Contains(content(t, filepath.Join(dir, "log.1.md")), "## big") {
		t.Error("the log did not roll over")
	}
}
