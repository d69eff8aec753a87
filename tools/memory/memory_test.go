package memory

import (
	"bufio"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"homecode/tools"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stored(t testing.TB, text string) *Store {
	t.Helper()
	s := Open(t.TempDir())
	s.Now = func() time.Time { return time.Date(2030, 1, 2, 3, 4, 5, 0, time.Local) }
	s.put(t, "memories.md", text)
	return s
}

func (s *Store) put(t testing.TB, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (s *Store) get(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(data)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestToolsRunUnaskedAndLazily(t *testing.T) {
	s := Open(filepath.Join(t.TempDir(), "new"))
	call := func(i int, args tools.Args) tools.Result { return (&tools.Gate{}).Run(t.Context(), s.Tools()[i], args) }
	equal(t, call(0, tools.Args{"query": "x"}).Output, "No memory has those words.")
	if _, err := os.Stat(s.dir); err == nil {
		t.Error("a search made the folder")
	}
	equal(t, call(2, tools.Args{"text": "Buttons are rounded", "tag": "#Diary"}).Output, "Remembered as [1].")
	equal(t, call(0, tools.Args{"query": "rounding a button"}).Output, "[1] "+time.Now().Format(time.DateOnly)+" #note: Buttons are rounded")
	equal(t, call(1, tools.Args{"order": "Oldest"}).Status, tools.OK)
	equal(t, call(1, tools.Args{"order": "sideways"}).Status, tools.Failed)
	equal(t, call(2, tools.Args{"text": " "}).Status, tools.Failed)
	equal(t, call(2, tools.Args{"text": strings.Repeat("x", MaxText+1)}).Status, tools.Failed)
}

func TestHandTypedEntriesAreCompleted(t *testing.T) {
	s := stored(t, "stray\r\n## [4] (Weight 61) 2029-05-06 #Lesson\r\nfour\r\n## I like tea #person\r\n## [4]\r\na copy\r\n")
	equal(t, len(must(s.All())), 3)
	equal(t, s.get("memories.md"), `stray

## [4] (Weight 61) 2029-05-06 #Lesson
four

## [5] (weight 100) 2030-01-02 03:04:05 #person I like tea

## [6] (weight 50) 2030-01-02 03:04:05 #note
a copy
`)
	s.put(t, "memories.md", "")
	equal(t, must(s.Add("new", "")).ID, 7)
}

func TestRecallScoresByStemsTimesWeight(t *testing.T) {
	s := stored(t, "## [1] (weight 30)\nbees dance\n## [2] (weight 50)\na bee\n## [3] (weight 98)\ndancing\n## [4]\nthe sea 蜜蜂\n")
	found := must(s.Recall("the dancing bees", 2, nil))
	equal(t, fmt.Sprint(found[0].ID, found[1].ID, len(found)), "3 1 2")
	all := must(Open(s.dir).All())
	equal(t, fmt.Sprint(all[0].Weight, all[1].Weight, all[2].Weight), "34 50 100")
	equal(t, must(s.Recall("蜂", 2, nil))[0].ID, 4)
}

func TestNightsFadeToTheFloorAndArchiveTheLightest(t *testing.T) {
	s := stored(t, "## [1] (weight 100) #person\na\n## [2] (weight 3) #said\nb\n")
	for range 40 {
		if _, _, err := s.Fade(); err != nil {
			t.Fatal(err)
		}
	}
	all := must(s.All())
	equal(t, fmt.Sprint(all[0].Weight, all[1].Weight), "60 0")

	s = stored(t, "## [9001] (weight 1) #diary\nd\n## [9002] (weight 1) #lesson\nl\n## [9003] (weight 2)\nlight\n"+many(Capacity-2))
	_, archived, err := s.Fade()
	if err != nil || len(archived) != 1 || !strings.Contains(s.get("archive.md"), "\nlight\n") || len(must(s.All())) != Capacity {
		t.Errorf("archived %v, %v", archived, err)
	}
}

func TestMerge(t *testing.T) {
	s := stored(t, "")
	if err := s.Found([]string{"born"}); err != nil {
		t.Fatal(err)
	}
	a, b, diary := must(s.Add("one", Lesson)), must(s.Add("uno", Said)), must(s.Add("day", Diary))
	for _, kept := range []Memory{diary, must(s.All())[0]} {
		if _, err := s.Merge([]Memory{a, kept}, "x"); err == nil {
			t.Errorf("merged %v", kept)
		}
	}
	before := s.get("memories.md")
	s.put(t, "memories.md", strings.Replace(before, "uno", "edited", 1))
	if _, err := s.Merge([]Memory{a, b}, "x"); !errors.Is(err, ErrEdited) {
		t.Errorf("merging over an edit gave %v", err)
	}
	s.put(t, "memories.md", before)
	merged := must(s.Merge([]Memory{a, b}, "both"))
	equal(t, merged.heading(), "[5] (weight 90) 2030-01-02 03:04:05 #consolidated")
	equal(t, len(must(s.All())), 3)
	equal(t, strings.Count(s.get("merged.md"), "- from: "), 2)
}

func TestAMergeThatCannotBeLoggedTakesNothing(t *testing.T) {
	s := stored(t, "## a\n## b\n")
	if err := os.Mkdir(filepath.Join(s.dir, "merged.md"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Merge(must(s.All()), "c"); err == nil || len(must(s.All())) != 2 {
		t.Errorf("got %v and %v", err, must(s.All()))
	}
}

func TestALaterFormatIsRefusedUntouched(t *testing.T) {
	s := stored(t, "## typed\n")
	s.put(t, "state.md", "- format: 2\n")
	if _, err := s.Add("x", ""); err == nil || !strings.Contains(err.Error(), "--update") {
		t.Errorf("got %v", err)
	}
	equal(t, s.get("memories.md")+s.get("state.md"), "## typed\n- format: 2\n")
}

func TestAKillInMidMergeLosesNothing(t *testing.T) {
	if dir := os.Getenv("MERGE_IN"); dir != "" {
		s := Open(dir)
		for fmt.Println("merging"); ; {
			must(s.Merge(must(s.All())[:2], "merged"))
		}
	}
	s, random := stored(t, many(1000)), rand.New(rand.NewPCG(1, 2))
	originals := must(s.All())
	for range 12 {
		child := exec.Command(os.Args[0], "-test.run=KillInMidMerge")
		child.Env = append(os.Environ(), "MERGE_IN="+s.dir)
		out, logged := bufio.NewScanner(must(child.StdoutPipe())), len(s.get("merged.md"))
		if err := child.Start(); err != nil || !out.Scan() {
			t.Fatal("the child did not start: ", err)
		}
		for deadline := time.Now().Add(30 * time.Second); len(s.get("merged.md")) == logged; {
			if time.Now().After(deadline) {
				t.Fatal("the child merged nothing")
			}
		}
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		_ = child.Process.Kill()
		_ = child.Wait()
		left, log := must(Open(s.dir).All()), s.get("merged.md")
		for _, m := range originals {
			if !slices.Contains(left, m) && !strings.Contains(log, m.heading()+": "+m.Text) {
				t.Fatalf("lost %v", m)
			}
		}
	}
}

// many returns a file of memories of twenty words each, some of them common and most rare.
func many(count int) string {
	words := rand.NewZipf(rand.New(rand.NewPCG(3, 4)), 1.1, 5, 8000)
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "## [%d] (weight 50) 2029-01-01 00:00:00 #note\nfact", i+1)
		for range 19 {
			fmt.Fprintf(&text, " word%d", words.Uint64())
		}
		text.WriteString("\n\n")
	}
	return text.String()
}

// BenchmarkRecall measures the search, and the search with the write that strengthens what it found.
func BenchmarkRecall(b *testing.B) {
	for _, size := range []int{2000, 20000} {
		s, n := stored(b, many(size)), 0
		query := func() string {
			n++
			return fmt.Sprintf("word%d word%d word%d word%d", n%50, 50+n%300, 400+n%999, 999+n%5000)
		}
		must(s.Recall(query(), 3, nil))
		b.Run(fmt.Sprint("search/", size), func(b *testing.B) {
			for b.Loop() {
				must(s.Closest(Memory{Text: query()}, 3))
			}
		})
		b.Run(fmt.Sprint("strengthen/", size), func(b *testing.B) {
			for b.Loop() {
				must(s.Recall(query(), 3, func(m Memory) bool { return m.Weight == maxWeight }))
			}
		})
		b.Run(fmt.Sprint("first/", size), func(b *testing.B) {
			for b.Loop() {
				must(Open(s.dir).Recall(query(), 3, nil))
			}
		})
	}
}
