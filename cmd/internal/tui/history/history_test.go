package history

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "history")
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func appendAll(t *testing.T, path string, entries ...string) []string {
	t.Helper()
	for _, entry := range entries {
		if err := Append(path, entry); err != nil {
			t.Error(err)
		}
	}
	loaded, err := Load(path)
	if err != nil {
		t.Error(err)
	}
	return loaded
}

func TestEntriesComeBackAndStayPrivate(t *testing.T) {
	path := fileWith(t, "\ufeff"+header+"\r\n\r\nold\r\n")
	link := path + ".link"
	if err := os.Symlink(path, link); err != nil {
		t.Fatal(err)
	}
	want := []string{"old", "two\r\nlines", `"quoted"`, "'a'", `back\n`, headerPrefix + "9", "\t日本"}
	if got := appendAll(t, link, want...); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the link's target: %v, %v", info, err)
	}
}

func TestWritersLoseNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	var writers sync.WaitGroup
	for i := range 4 {
		writers.Go(func() { appendAll(t, path, fmt.Sprint(i, "a"), fmt.Sprint(i, "b"), fmt.Sprint(i, "c")) })
	}
	writers.Wait()
	if got := appendAll(t, path); len(got) != 12 {
		t.Errorf("got %q, want 12 entries", got)
	}
}

func TestBounds(t *testing.T) {
	const entry = "an entry of some length"
	path := fileWith(t, strings.Repeat(entry+"\n", maxFile/len(entry)))
	got := appendAll(t, path, "new", strings.Repeat("x", maxEntry+1))
	if len(got)*len(entry) > maxFile/2 || got[0] != entry || got[len(got)-1] != "new" {
		t.Errorf("%d entries, from %q to %.20q", len(got), got[0], got[len(got)-1])
	}
}

func TestNewerFormatIsLeftAlone(t *testing.T) {
	const content = headerPrefix + "2\nx\n"
	path := fileWith(t, content)
	err := Append(path, "y")
	if data, _ := os.ReadFile(path); err == nil || string(data) != content {
		t.Errorf("error %v, file %q", err, data)
	}
}
