package undo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/renameio/v2"

	"homecode/tools/walk/walktest"
)

// stored returns the content of every file in the store.
func (f fixture) stored() (all string) {
	walktest.Must(f.t, filepath.WalkDir(f.dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		all += string(data)
		return err
	}))
	return all
}

// refused expects Record to fail without running the change.
func (f fixture) refused(paths []string, anywhere bool) error {
	f.t.Helper()
	_, err := f.Record(f.t.Context(), paths, anywhere, func() { f.t.Error("the change ran") })
	if err == nil {
		f.t.Fatal("no error")
	}
	return err
}

func TestKilledInMidRecord(t *testing.T) {
	if project := os.Getenv("UNDO_PROJECT"); project != "" {
		fixture{Open(project, os.Getenv("UNDO_STORE"), nil), t}.record("rm -r d; echo x > a; echo n > new; kill -9 $PPID")
		return
	}
	for _, late := range []bool{false, true} {
		f := setUp(t, sample())
		before := f.tree()
		f.runUntilKilled()
		if !late {
			f.undo()
			f.expect("after undo", before)
			continue
		}
		// As if the files had been written an hour after the kill.
		left, _ := f.pendingFiles()
		walktest.Must(t, os.Chtimes(left[0].file, time.Time{}, time.Now().Add(-time.Hour)))
		f.undo()
		f.holds(files{"a": "x\n", "new": "n\n", "d/e/f": "f\n"})
	}
}

func TestKilledSaveLeavesNoTemporaryFile(t *testing.T) {
	if project := os.Getenv("UNDO_PROJECT"); project != "" {
		_, _ = Open(project, os.Getenv("UNDO_STORE"), nil).Record(t.Context(), []string{project + "/a"}, false, func() {
			_, err := renameio.NewPendingFile(project+"/a", renameio.WithTempDir(project))
			walktest.Must(t, err)
			walktest.Must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
			select {}
		})
	}
	f := setUp(t, files{"a": "a\n", ".a1": "the user's", ".a.0123456789": "the user's too"})
	before := f.tree()
	f.runUntilKilled()
	if len(f.tree()) != len(before)+1 {
		t.Fatalf("the kill left %q", f.tree())
	}
	walktest.Must(t, f.Warm(t.Context()))
	f.expect("after the next start", before)
}

// runUntilKilled runs the present test again, in a process that is to kill itself.
func (f fixture) runUntilKilled() {
	f.t.Helper()
	child := exec.Command(os.Args[0], "-test.run=^"+f.t.Name()+"$")
	child.Env = append(os.Environ(), "UNDO_PROJECT="+f.project, "UNDO_STORE="+f.dir)
	if err := child.Run(); err == nil || !strings.Contains(err.Error(), "killed") {
		f.t.Fatalf("the child was not killed: %v", err)
	}
}

func TestInterruptedChangeIsLogged(t *testing.T) {
	f := setUp(t, sample())
	ctx, cancel := context.WithCancel(t.Context())
	_, err := f.Record(ctx, nil, true, func() { f.shell("rm b"); cancel() })
	walktest.Must(t, err)
	f.undo()
	f.holds(files{"b": "b\n"})
}

func TestAnotherProcessDuringACommand(t *testing.T) {
	f := setUp(t, sample())
	other := f.reopened()
	other.limits.sweepBytes = 0
	_, err := f.Record(t.Context(), nil, true, func() {
		f.shell("rm a")
		other.record("echo other > b")
	})
	walktest.Must(t, err)
	f.undo()
	f.holds(files{"a": sample()["a"], "b": "other\n"})
	f.undo()
	f.holds(files{"b": "b\n"})
}

func TestSeveralProcessesAtOnce(t *testing.T) {
	f := setUp(t, sample())
	before := f.tree()
	var writers sync.WaitGroup
	for writer := range 3 {
		writers.Go(func() {
			log := f.reopened()
			log.limits.sweepBytes = 0
			for i := range 5 {
				log.Begin(fmt.Sprint(writer), "")
				log.record(fmt.Sprintf("echo %d > w%d", i, writer), fmt.Sprint("w", writer))
			}
		})
	}
	writers.Wait()
	if reports, err := f.UndoTo(t.Context(), "", 0); len(reports) != 15 || err != nil {
		t.Fatal(reports, err)
	}
	f.expect("after undoing all", before)
}

func TestFullDisk(t *testing.T) {
	f := setUp(t, sample())
	f.limits.reserve = 1 << 60
	if err := f.refused(nil, true); !errors.Is(err, syscall.ENOSPC) {
		t.Error(err)
	}
}

func TestTooLarge(t *testing.T) {
	f := setUp(t, sample())
	if f.TooLarge(t.Context()) {
		t.Error("a small project is too large")
	}
	f.limits.entries, f.limits.namedFile = 3, 5
	if err := f.Warm(t.Context()); !errors.Is(err, ErrTooLarge) || !f.TooLarge(t.Context()) {
		t.Errorf("Warm: %v", err)
	}
	if err := f.refused([]string{f.project + "/a"}, false); !errors.Is(err, ErrTooLarge) {
		t.Error(err)
	}
	_, err := f.Record(t.Context(), []string{f.project + "/b"}, true, func() { f.shell("rm a b") })
	walktest.Must(t, err)
	f.undo()
	f.holds(files{"a": "", "b": "b\n"})
}

func TestOutgrowingTheLimits(t *testing.T) {
	f := setUp(t, sample())
	f.limits.entries = 10
	f.record("rm a; touch 1 2 3 4 5 6 7 8 9")
	f.undo()
	f.holds(files{"a": sample()["a"]})
}

func TestUncovered(t *testing.T) {
	f := setUp(t, sample())
	f.limits.file = 5
	var paths []string
	for _, name := range []string{"a", "my.env", "build/out", ".", "b", "d", "missing.env", ".."} {
		paths = append(paths, filepath.Join(f.project, name))
	}
	if got := f.Uncovered(paths); !slices.Equal(got, paths[:4]) {
		t.Errorf("got %v", got)
	}
}

func TestSkippedPathsAndGitAreLeftAlone(t *testing.T) {
	project := walktest.Project(t, files{"keys/id": "PRIVATE", ".git/index": "STAGED", "a": "a"}).Project
	f := fixture{Open(project, project+"/state/undo", []string{project + "/keys"}), t}
	f.record("echo new > keys/id; echo new > .git/index; rm a", ".", "keys/id", ".git/index")
	if stored := f.stored(); strings.Contains(stored, "PRIVATE") || strings.Contains(stored, "STAGED") {
		t.Error("a skipped file was copied")
	}
	f.undo()
	f.holds(files{"keys/id": "new\n", ".git/index": "new\n", "a": "a"})
	if info, err := os.Stat(f.dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("store: %v, %v", info, err)
	}
}

func TestPruning(t *testing.T) {
	f := setUp(t, nil)
	f.limits.turns, f.limits.sweepBytes = 2, 0
	for i := range 5 {
		f.Begin("c", "")
		f.record(fmt.Sprintf("echo version%d > a", i))
	}
	if strings.Contains(f.stored(), "version1") {
		t.Error("an old version is still stored")
	}
	if reports, err := f.UndoTo(t.Context(), "c", 0); len(reports) != 2 || err != nil {
		t.Fatal(reports, err)
	}
	f.holds(files{"a": "version2\n"})
}

func TestDamage(t *testing.T) {
	f := setUp(t, sample())
	f.record("rm a b")
	hash, _ := f.objects.put(strings.NewReader("b\n"), nil)
	walktest.Must(t, os.WriteFile(f.objects.path(hash), []byte("?\n"), 0o600))
	walktest.Write(t, f.dir, files{"index": "torn"})
	if report := f.undo(); len(report.Clashes) != 1 {
		t.Error(report)
	}
	f.holds(files{"a": sample()["a"], "b": "", tempName: ""})
	if changed := f.record("rm a"); len(changed) != 1 {
		t.Errorf("with a damaged index: %v", changed)
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	f := setUp(t, sample())
	const newer = `{"version":2,"done":"different"}`
	walktest.Write(t, f.dir, files{"log.json": newer})
	if err := f.refused(nil, true); !strings.Contains(err.Error(), "newer") || f.stored() != newer {
		t.Errorf("%v, and the store holds %q", err, f.stored())
	}
}
