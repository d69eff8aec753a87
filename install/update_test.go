package install

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"homecode/install/installtest"
)

func program(version string) string { return "#!/bin/sh\necho homecode " + version + " '(abc1234)'\n" }

func newUpdater(t *testing.T, version string) (Updater, *installtest.Updates) {
	server := installtest.NewUpdates(t)
	for _, v := range []string{"1.9.0", "1.10.0", "1.10.0-rc.1"} {
		server.Publish(v, "linux", "amd64", installtest.Archive(t, installtest.File{Name: "homecode_" + v + "/homecode", Content: program(v)}))
	}
	server.Publish("9.0.0", "darwin", "arm64", installtest.Archive(t, installtest.File{Name: "./homecode", Content: program("9.0.0")}))
	executable := filepath.Join(t.TempDir(), "homecode")
	write(t, executable, []byte(program(version)))
	return Updater{URL: server.URL, Version: version, Executable: executable, GOOS: "linux", GOARCH: "amd64", patience: hasty()}, server
}

func wantOnly(t *testing.T, executable, version string) {
	t.Helper()
	wantFile(t, executable, []byte(program(version)))
	if entries, _ := os.ReadDir(filepath.Dir(executable)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestUpdateIsNeverOlder(t *testing.T) {
	for running, want := range map[string]string{
		"1.9.0": "1.10.0", "v1.2.0": "1.10.0", "1.10.0-rc.1": "1.10.0", "dev": "1.10.0", "ab2ec7f": "1.10.0", "1234567": "1.10.0",
		"v1.10.0": "v1.10.0", "2.0.0": "2.0.0", "v1.10.0-3-gab2ec7f-dirty": "v1.10.0-3-gab2ec7f-dirty",
	} {
		updater, _ := newUpdater(t, running)
		if got, updated, err := updater.Update(t.Context()); err != nil || got != want || updated != (want != running) {
			t.Errorf("from %s: Update = %s, %v, %v; want %s", running, got, updated, err, want)
		}
		wantOnly(t, updater.Executable, want)
	}
}

func TestUpdateFollowsALinkAndResumes(t *testing.T) {
	updater, server := newUpdater(t, "1.0.0")
	target := updater.Executable
	updater.Executable, updater.GOOS, updater.GOARCH = filepath.Join(t.TempDir(), "link"), "darwin", "arm64"
	must(t, os.Symlink(target, updater.Executable))
	server.Fail(fault{CutAfter: 500})
	_, _, err := updater.Update(t.Context())
	must(t, err)
	wantOnly(t, target, "9.0.0")
}

func TestFailedUpdateLeavesTheOldProgram(t *testing.T) {
	publish := func(name, content string) func(*Updater, *installtest.Updates) {
		return func(_ *Updater, s *installtest.Updates) {
			s.Publish("2.0.0", "linux", "amd64", installtest.Archive(t, installtest.File{Name: name, Content: content}))
		}
	}
	for want, spoil := range map[string]func(*Updater, *installtest.Updates){
		"SHA-256":             func(_ *Updater, s *installtest.Updates) { s.Fail(fault{Corrupt: true}) },
		"download homecode_":  func(_ *Updater, s *installtest.Updates) { s.Fail(fault{CutAfter: 100, IgnoreRange: true}) },
		"404":                 func(u *Updater, _ *installtest.Updates) { u.URL += "/elsewhere" },
		"HOMECODE_UPDATE_URL": func(u *Updater, _ *installtest.Updates) { u.URL = "" },
		"linux/riscv64":       func(u *Updater, _ *installtest.Updates) { u.GOARCH = "riscv64" },
		"does not run here":   publish("homecode", "#!/bin/sh\nexit 1\n"),
		"holds no homecode":   publish("README", "text"),
		`holds "homecode 0.1`: publish("homecode", program("0.1.0")),
	} {
		updater, server := newUpdater(t, "1.0.0")
		spoil(&updater, server)
		_, _, err := updater.Update(t.Context())
		wantError(t, err, want)
		wantOnly(t, updater.Executable, "1.0.0")
	}
}

func TestUpdateInAnUnwritableFolder(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write anywhere")
	}
	updater, _ := newUpdater(t, "1.0.0")
	dir := filepath.Dir(updater.Executable)
	must(t, os.Chmod(dir, 0o555))
	t.Cleanup(func() { must(t, os.Chmod(dir, 0o755)) })
	_, _, err := updater.Update(t.Context())
	wantError(t, err, "cannot write to")
	wantOnly(t, updater.Executable, "1.0.0")
}

func TestPackageManagerIsNamed(t *testing.T) {
	updater, _ := newUpdater(t, "1.0.0")
	updater.Executable = filepath.Join(t.TempDir(), "Cellar/homecode/1.0.0/bin/homecode")
	write(t, updater.Executable, []byte(program("1.0.0")))
	_, _, err := updater.Update(t.Context())
	wantError(t, err, "brew upgrade homecode")
}

func TestUpdateRefusesPlainHTTPBeyondLoopback(t *testing.T) {
	updater, server := newUpdater(t, "1.0.0")
	// An empty host is not named as loopback, yet could reach only the stand-in.
	nowhere := strings.Replace(server.URL, "127.0.0.1", "", 1)
	redirect := httptest.NewServer(http.RedirectHandler(nowhere+"/checksums.txt", http.StatusFound))
	defer redirect.Close()
	for _, updater.URL = range []string{nowhere, redirect.URL} {
		_, _, err := updater.Update(t.Context())
		wantError(t, err, "use https")
	}
}

func TestUpdateFromAGitOrigin(t *testing.T) {
	updater, _ := newUpdater(t, "dev")
	updater.URL, updater.Origin = "", t.TempDir()
	updater.Environ = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
	git := func(args ...string) string {
		output, err := run(t.Context(), updater.Origin, updater.Environ, "git", args...)
		must(t, err)
		return output
	}
	commit := func(content string) string {
		write(t, filepath.Join(updater.Origin, "homecode"), []byte(content))
		git("add", ".")
		git("-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "--message=change")
		return git("rev-parse", "--short", "HEAD")
	}
	git("init")
	write(t, filepath.Join(updater.Origin, "Makefile"), []byte("install:\n\tmkdir -p $(PREFIX)/bin && cp homecode $(PREFIX)/bin\n"))
	updater.Commit = commit(program("dev"))
	if _, updated, err := updater.Update(t.Context()); updated || err != nil {
		t.Fatalf("Update = %v, %v", updated, err)
	}
	commit("#!/bin/sh\nexit 1\n")
	_, _, err := updater.Update(t.Context())
	wantError(t, err, "does not run here")
	wantOnly(t, updater.Executable, "dev")

	newest := commit(program("newest"))
	if version, _, err := updater.Update(t.Context()); version != newest || err != nil {
		t.Fatalf("Update = %s, %v", version, err)
	}
	updater.Commit = newest
	git("reset", "--hard", "HEAD~2")
	_, _, err = updater.Update(t.Context())
	wantError(t, err, "may be older")
	wantOnly(t, updater.Executable, "newest")
}
