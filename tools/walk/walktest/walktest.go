// Package walktest builds project folders for tests and benchmarks.
package walktest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"homecode/tools"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Project returns a workspace in a new temporary folder that holds the files.
func Project(t testing.TB, files map[string]string) tools.Workspace {
	t.Helper()
	root := tools.Real(t.TempDir())
	Write(t, root, files)
	return tools.Workspace{Project: root, Dir: root, Writable: root}
}

// Write writes files below root, with the folders that they need.
func Write(t testing.TB, root string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		Must(t, os.WriteFile(path, []byte(content), 0o644))
	}
}

// Large returns a project of count different source files of 3 KB, twenty to a folder.
func Large(t testing.TB, count int) tools.Workspace {
	t.Helper()
	ws := Project(t, map[string]string{".gitignore": "*.log\n*.o\n/build/\ndist/\n.env\n*.py[cod]\ncoverage.*\n"})
	body := strings.Repeat("\tif err := store.Update(ctx, item.Name); err != nil {\n\t\treturn err\n\t}\n", 42)
	for i := range count {
		name := fmt.Sprintf("area%d/part%d/file%d.go", i/1000, i/20, i)
		Write(t, ws.Project, map[string]string{name: fmt.Sprintf("package part\n\nfunc Handle%d() error {\n%s}\n", i, body)})
	}
	return ws
}

// Measure runs a benchmark's loop and also reports CPU time, that of child processes included.
func Measure(b *testing.B, work func()) {
	cpu := func() (nanoseconds int64) {
		for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
			var usage syscall.Rusage
			Must(b, syscall.Getrusage(who, &usage))
			nanoseconds += usage.Utime.Nano() + usage.Stime.Nano()
		}
		return nanoseconds
	}
	start := cpu()
	for b.Loop() {
		work()
	}
	b.ReportMetric(float64(cpu()-start)/1e6/float64(b.N), "cpu-ms/op")
}
