package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"homecode/tools/walk/walktest"
)

type files = map[string]string

// fixture is a project with its log.
type fixture struct {
	*Log
	t testing.TB
}

func setUp(t testing.TB, content files) fixture {
	return fixture{Open(walktest.Project(t, content).Project, t.TempDir()+"/undo", nil), t}
}

// reopened is the log as another process sees it.
func (f fixture) reopened() fixture { return fixture{Open(f.project, f.dir, f.skip), f.t} }

// shell runs a script without the log's knowledge, as the user would.
func (f fixture) shell(script string) {
	f.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = f.project
	if out, err := command.CombinedOutput(); err != nil {
		f.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// record runs a script as a file tool if paths are named, and else as a command.
func (f fixture) record(script string, paths ...string) []string {
	f.t.Helper()
	var named []string
	for _, path := range paths {
		named = append(named, filepath.Join(f.project, path))
	}
	changed, err := f.Record(f.t.Context(), named, len(paths) == 0, func() { f.shell(script) })
	walktest.Must(f.t, err)
	return changed
}

func (f fixture) undo() Report {
	f.t.Helper()
	report, err := f.Undo(f.t.Context())
	walktest.Must(f.t, err)
	return report
}

func (f fixture) redo() Report {
	f.t.Helper()
	report, err := f.Redo(f.t.Context())
	walktest.Must(f.t, err)
	return report
}

// tree describes every path's mode and content.
func (f fixture) tree() files {
	tree := files{}
	walktest.Must(f.t, filepath.Walk(f.project, func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == f.project {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			data, _ := os.ReadFile(path)
			content = string(data)
		}
		tree[path[len(f.project)+1:]] = fmt.Sprint(info.Mode(), " ", content)
		return nil
	}))
	return tree
}

func (f fixture) expect(when string, want files) {
	f.t.Helper()
	if got := f.tree(); !maps.Equal(got, want) {
		f.t.Fatalf("%s:\n got %q\nwant %q", when, got, want)
	}
}

func (f fixture) holds(want files) {
	f.t.Helper()
	for name, content := range want {
		if got, err := os.ReadFile(filepath.Join(f.project, name)); string(got) != content || (content == "") != (err != nil) {
			f.t.Errorf("%s holds %q (%v), want %q", name, got, err, content)
		}
	}
}

func sample() files {
	return files{".gitignore": "*.env\nbuild/\n", "a": "1\n2\n3\n4\n5\n", "b": "b\n", "bin": "\x00\x01", "d/e/f": "f\n", "my.env": "key", "build/out": "out"}
}

func TestRoundTrip(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		paths  []string
	}{
		"edit, create, remove":  {script: "echo x >> a; echo n > new; : > empty; rm b; printf '\\0\\2' > bin"},
		"modes":                 {script: "chmod 4755 a; chmod 700 d"},
		"folders":               {script: "rm -r d; mkdir -p x/y/z"},
		"read-only folder":      {script: "mkdir r; echo x > r/x; chmod 555 r"},
		"swaps":                 {script: "rm -r d a; echo d > d; mkdir a; echo in > a/in"},
		"symlinks":              {script: "rm -r d b; ln -s /nowhere d; ln -s a b"},
		"moves":                 {script: "mv d moved; mv a A; mv b bin"},
		"odd names":             {script: "echo x > 'new\nline'; echo y > ' -é'"},
		"ignored file, named":   {"echo leak > my.env", []string{"my.env"}},
		"ignored folder, named": {"rm -r build", []string{"build"}},
		"new parents, named":    {"mkdir -p p/q; echo r > p/q/r", []string{"p/q/r"}},
		"move, named":           {"mv build d/e/build", []string{"build", "d/e/build"}},
		"files become visible":  {script: "rm .gitignore"},
		"files become ignored":  {script: "printf 'a\\nd/\\n' >> .gitignore; echo x > a; rm d/e/f"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, sample())
			time.Sleep(30 * time.Millisecond)
			before := f.tree()
			f.record(test.script, test.paths...)
			after := f.tree()
			for range 2 {
				if report := f.reopened().undo(); len(report.Clashes) > 0 || len(report.Changes) == 0 {
					t.Error(report)
				}
				f.expect("after undo", before)
				f.reopened().redo()
				f.expect("after redo", after)
			}
			f.undo() // a read-only folder would outlast the test
		})
	}
}

func TestWhatIsKept(t *testing.T) {
	for name, test := range map[string]struct {
		agent, user string
		want        files // "" is no file
		clashes     string
	}{
		"other file":         {"echo x > a", "echo mine > b; echo c > c", files{"a": sample()["a"], "b": "mine\n", "c": "c\n"}, ""},
		"other lines":        {"printf 'X\\n2\\n3\\n4\\n5\\n' > a", "echo 6 >> a", files{"a": "1\n2\n3\n4\n5\n6\n"}, ""},
		"same lines":         {"echo x > a; echo x > b", "echo y > a", files{"a": "y\n", "b": "b\n"}, "a"},
		"same gap":           {"printf '1\\n5\\n' > a", "printf '1\\nU\\n5\\n' > a", files{"a": "1\nU\n5\n"}, "a"},
		"no final newline":   {"echo key2 > my.txt; printf 'b\\n' > tail", "echo more >> tail", files{"tail": "b\nmore\n", "my.txt": ""}, "tail"},
		"binary":             {"printf '\\0A' > bin", "printf '\\0B' > bin", files{"bin": "\x00B"}, "bin"},
		"new file, edited":   {"echo n > n", "echo mine >> n", files{"n": "n\nmine\n"}, "n"},
		"new folder, used":   {"mkdir n; echo n > n/n", "echo mine > n/mine", files{"n/mine": "mine\n", "n/n": ""}, "n"},
		"removed since":      {"echo x > a", "rm a", files{"a": ""}, "a"},
		"made again":         {"rm a", "echo mine > a", files{"a": "mine\n"}, "a"},
		"mode only":          {"chmod +x b", "echo mine > b", files{"b": "mine\n"}, ""},
		"parent gone":        {"rm d/e/f", "rm -r d", files{"d/e/f": "f\n"}, ""},
		"parent now a link":  {"rm d/e/f", "rm -r d/e; mkdir ../out; ln -s ../../out d/e", files{"../out/f": ""}, "d/e/f"},
		"ignored, moved":     {"mv my.env seen; mv build/out out", "", files{"seen": "key", "out": "out"}, "my.env out seen"},
		"huge, moved":        {"mv big big2", "", files{"big2": strings.Repeat("x", 200)}, "big big2"},
		"new ignored output": {"echo x > a; echo o > build/new", "", files{"build/new": "o\n"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			content := sample()
			content["big"], content["tail"] = strings.Repeat("x", 200), "b"
			f := setUp(t, content)
			f.limits.file = 100
			time.Sleep(30 * time.Millisecond)
			f.record(test.agent)
			f.shell(test.user)
			before := f.tree()
			var clashes []string
			for _, clash := range f.undo().Clashes {
				clashes = append(clashes, clash.Path)
			}
			if got := strings.Join(clashes, " "); got != test.clashes {
				t.Errorf("clashes: got %q, want %q", got, test.clashes)
			}
			f.holds(test.want)
			if f.redo(); name != "parent gone" {
				f.expect("after redo", before)
			}
		})
	}
}

func TestUserEditWithinATurn(t *testing.T) {
	f := setUp(t, sample())
	f.Begin("c", "task")
	f.record("printf 'A\\n2\\n3\\n4\\n5\\n' > a", "a")
	f.shell("printf 'A\\n2\\nUSER\\n4\\n5\\n' > a; echo mine > b")
	if changed := f.record("echo 6 >> a"); !slices.Equal(changed, []string{f.project + "/a"}) {
		t.Errorf("changed: %v", changed)
	}
	want := "--- a/a\n+++ b/a\n@@ -1,5 +1,6 @@\n-1\n+A\n 2\n USER\n 4\n 5\n+6\n"
	if diff, err := f.Diff(t.Context(), "c"); diff != want || err != nil {
		t.Errorf("diff: %v\n%s", err, diff)
	}
	if got := f.undo().String(); got != "Undid \"task\"\n  restored a" {
		t.Errorf("report: %s", got)
	}
	f.holds(files{"a": "1\n2\nUSER\n4\n5\n", "b": "mine\n"})
}

func TestClashShowsTheOtherVersion(t *testing.T) {
	f := setUp(t, sample())
	f.record("echo agent > b")
	f.shell("echo user > b")
	report := f.undo()
	if saved, _ := os.ReadFile(report.Clashes[0].Copy); string(saved) != "b\n" || !strings.Contains(report.String(), "-agent\n+b") {
		t.Errorf("copy %q in report:\n%s", saved, report)
	}
}

func TestTurnsAndMarks(t *testing.T) {
	f := setUp(t, nil)
	turn := func(conversation, script string) { f.Begin(conversation, script); f.record(script) }
	turn("room", "echo 1 > one")
	mark, err := f.Mark(t.Context())
	walktest.Must(t, err)
	f.record("echo 2 > two")
	turn("chat", "echo c > chat")
	turn("room", "echo 3 > three")
	turn("room", "true")
	if diff, _ := f.DiffSince(t.Context(), "room", mark); strings.Count(diff, "+++") != 2 || !strings.Contains(diff, "b/two") || !strings.Contains(diff, "b/three") {
		t.Errorf("diff since the mark:\n%s", diff)
	}
	if reports, err := f.UndoTo(t.Context(), "room", mark); len(reports) != 2 || err != nil {
		t.Fatal(reports, err)
	}
	f.holds(files{"one": "1\n", "two": "", "three": "", "chat": "c\n"})
	turn("room", "true")
	f.redo()
	f.holds(files{"two": "2\n", "three": ""})
	turn("room", "echo 4 > four")
	if _, err := f.Redo(t.Context()); !errors.Is(err, ErrNothingToRedo) {
		t.Errorf("redo after a new turn: %v", err)
	}
}

// mutate changes a path at random.
func mutate(random *rand.Rand, path string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	info, err := os.Lstat(path)
	switch choice := random.IntN(8); {
	case choice < 2 && err == nil && info.Mode().IsRegular():
		// The same size at once: only the content tells.
		_ = os.WriteFile(path, fmt.Appendf(nil, "%d\n", random.IntN(10)), 0)
	case choice == 2 && err == nil && info.Mode().Type() != fs.ModeSymlink:
		_ = os.Chmod(path, 0o700|fs.FileMode(random.IntN(64)))
	default:
		_ = os.RemoveAll(path)
		switch choice {
		case 3:
			_ = os.Mkdir(path, 0o750)
		case 4:
			_ = os.Symlink(fmt.Sprint("nowhere", random.IntN(3)), path)
		case 5:
		default:
			_ = os.WriteFile(path, fmt.Appendf(nil, "%c\n", random.IntN(128)), 0o644)
		}
	}
}

func TestRandomTurns(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 2))
		f := setUp(t, nil)
		f.limits.sweepBytes = int64(1 + random.IntN(5000))
		somewhere := func() string {
			path := f.project
			for range 1 + random.IntN(3) {
				path += "/" + []string{"a", "b", "a.b"}[random.IntN(3)]
			}
			return path
		}
		for range 15 {
			mutate(random, somewhere())
		}
		trees := []files{f.tree()}
		for range 8 {
			f.Begin("c", "")
			var last files
			for range 1 + random.IntN(3) {
				paths, anywhere := []string{somewhere(), somewhere(), somewhere()}, random.IntN(2) == 0
				named, before := paths, f.tree()
				if anywhere {
					named = paths[:random.IntN(2)]
				}
				_, err := f.Record(t.Context(), named, anywhere, func() {
					for _, path := range paths {
						mutate(random, path)
					}
					if random.IntN(3) == 0 {
						_ = os.Rename(paths[0], paths[1])
					}
				})
				walktest.Must(t, err)
				if after := f.tree(); !maps.Equal(before, after) {
					last = after
				}
			}
			if last != nil {
				trees = append(trees, last)
			}
		}
		for i := len(trees) - 2; i >= 0; i-- {
			f.expect(fmt.Sprintf("seed %d: %s", seed, f.undo()), trees[i])
		}
		if _, err := f.Undo(t.Context()); !errors.Is(err, ErrNothingToUndo) {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, want := range trees[1:] {
			f.expect(fmt.Sprintf("seed %d: %s", seed, f.redo()), want)
		}
	}
}

func BenchmarkRecord(b *testing.B) {
	for _, count := range []int{1000, 50_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			f := fixture{Open(walktest.Large(b, count).Project, b.TempDir(), nil), b}
			measure := func(name string, work func() error) {
				b.Run(name, func(b *testing.B) { walktest.Measure(b, func() { walktest.Must(b, work()) }) })
			}
			record := func(log *Log, change func()) error {
				_, err := log.Record(b.Context(), nil, true, change)
				return err
			}
			measure("first", func() error { return Open(f.project, b.TempDir(), nil).Warm(b.Context()) })
			walktest.Must(b, f.Warm(b.Context()))
			measure("no-op", func() error { return record(f.Log, func() {}) })
			measure("fresh", func() error { return record(f.reopened().Log, func() {}) })
			measure("one-change", func() error {
				return record(f.Log, func() { walktest.Write(b, f.project, files{"changed": time.Now().String()}) })
			})
			measure("too-large", func() error { f.TooLarge(b.Context()); return nil })
		})
	}
}
