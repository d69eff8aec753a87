package main

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	checkout = "../.."
	nobody   = 65534
)

func succeed(t testing.TB, program string, args ...string) string {
	t.Helper()
	output, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Errorf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs a command line as an ordinary user, even if the tests run as root.
func (u *user) shell(line string) outcome {
	u.t.Helper()
	var output strings.Builder
	command := exec.Command("sh", "-c", `PATH=$HOME/.local/bin:$PATH; `+line)
	command.Dir, command.Env, command.Stdout, command.Stderr = u.project, u.environ, &output, &output
	if os.Geteuid() == 0 {
		check(u.t, os.Chmod(filepath.Join(u.home, "../.."), 0o755))
		check(u.t, filepath.WalkDir(filepath.Dir(u.home), func(path string, _ fs.DirEntry, _ error) error { return os.Lchown(path, nobody, nobody) }))
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	if err := command.Run(); command.ProcessState == nil {
		u.t.Fatal(err)
	}
	return outcome{t: u.t, stdout: output.String(), status: command.ProcessState.ExitCode()}
}

// spoiled serves a release whose archives pass through send.
func spoiled(dist string, send func(http.ResponseWriter, *http.Request, []byte)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		file := filepath.Join(dist, filepath.Base(r.URL.Path))
		if content, err := os.ReadFile(file); err == nil && strings.HasSuffix(file, ".tar.gz") {
			send(w, r, content)
		} else {
			http.ServeFile(w, r, file)
		}
	}
}

func TestReleaseInstallsAndUpdatesItself(t *testing.T) {
	if testing.Short() {
		t.Skip("builds two releases")
	}
	var published atomic.Pointer[http.Handler]
	publish := func(release http.Handler) { published.Store(&release) }
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*published.Load()).ServeHTTP(w, r) }))
	defer server.Close()

	older, newer := t.TempDir(), t.TempDir()
	var builds sync.WaitGroup
	for version, dist := range map[string]string{"v0.9.0": older, "0.10.0": newer} {
		builds.Go(func() {
			// A release's own flags would compile everything once more. The release workflow tries what they build.
			succeed(t, "make", "-C", checkout, "dist", "VERSION="+version, "DIST="+dist, "UPDATE_URL="+server.URL, "RELEASE_FLAGS=", "RELEASE_LINK=")
		})
	}
	if builds.Wait(); t.Failed() {
		t.FailNow()
	}
	t.Run("packages", func(t *testing.T) { checkPackages(t, newer, "0.10.0") })

	u := newUser(t)
	installed := func(version string) {
		t.Helper()
		u.shell("homecode --version").expect(0, "homecode "+version)
		equal(t, u.shell("ls -A ~/.local/bin").stdout, "homecode\n")
	}
	script, err := os.ReadFile(filepath.Join(older, "install.sh"))
	check(t, err)
	u.write("install.sh", string(script))
	publish(http.FileServer(http.Dir(older)))
	u.shell("sh <install.sh").expect(0, "Installed homecode 0.9.0")
	u.shell("homecode --update").expect(0, "0.9.0 is up to date")

	publish(spoiled(newer, func(w http.ResponseWriter, r *http.Request, archive []byte) {
		archive[4]++ // gzip's time stamp, so that only the checksum can tell
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(archive))
	}))
	u.shell("homecode --update").expect(1, "SHA-256")
	u.shell("sh install.sh").expect(1, "SHA-256")
	installed("0.9.0")

	// The file is gone after the cut, which spares the test homecode's patient retries.
	var cut atomic.Bool
	publish(spoiled(newer, func(w http.ResponseWriter, r *http.Request, archive []byte) {
		if r.Method == http.MethodGet && cut.Swap(true) {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(archive[:len(archive)/2])
		if r.Method == http.MethodGet {
			panic(http.ErrAbortHandler)
		}
	}))
	u.shell("homecode --update").expect(1, "download homecode_0.10.0")
	cut.Store(false)
	u.shell("sh install.sh").expect(1, "could not fetch homecode_0.10.0")
	installed("0.9.0")

	publish(http.FileServer(http.Dir(newer)))
	check(t, os.Chmod(u.path("~/.local/bin"), 0o555))
	update, install := u.shell("homecode --update"), u.shell("sh install.sh")
	check(t, os.Chmod(u.path("~/.local/bin"), 0o755))
	update.expect(1, "cannot write to")
	install.expect(1, "cannot write to")
	installed("0.9.0")

	u.shell("homecode --update").expect(0, "Updated homecode to 0.10.0")
	installed("0.10.0")
	publish(http.FileServer(http.Dir(older)))
	u.shell("homecode --update").expect(0, "0.10.0 is up to date")
}

func checkPackages(t *testing.T, dist, version string) {
	name := "homecode_" + version + "_" + runtime.GOOS + "_" + runtime.GOARCH
	contains(t, succeed(t, "tar", "-tzf", filepath.Join(dist, name+".tar.gz")),
		name+"/homecode\n", "/homecode.1", "/LICENSE", "/THIRD_PARTY_LICENSES", "/docs/install.md", "/homecode.bash", "/homecode.zsh", "/homecode.fish")
	if _, err := exec.LookPath("dpkg-deb"); err == nil && runtime.GOOS == "linux" {
		deb := filepath.Join(dist, "homecode_"+version+"_"+runtime.GOARCH+".deb")
		contains(t, succeed(t, "dpkg-deb", "--field", deb), "Version: "+version, "libgomp1")
		contains(t, succeed(t, "dpkg-deb", "--contents", deb), "./usr/bin/homecode", "man1/homecode.1.gz", "completions/_homecode")
	}
}

func TestReleaseScriptTakesTheHighestVersion(t *testing.T) {
	script, err := os.ReadFile(filepath.Join(checkout, "install/install.sh"))
	check(t, err)
	u := newUser(t)
	u.write("install.sh", string(script))
	u.shell("sh install.sh").expect(1, "name the release's address")
	u.shell("sh install.sh http://:1").expect(1, "nor an https address")

	var list string
	for _, version := range []string{"1.9.0", "1.10.0", "1.10.0-rc.1", "dev"} {
		list += strings.Repeat("A", 64) + " *homecode_" + version + "_" + runtime.GOOS + "_" + runtime.GOARCH + ".tar.gz\r\n"
	}
	u.write("my releases/checksums.txt", list+strings.Repeat("a", 64)+"  homecode_9.0.0_plan9_arm.tar.gz\n")
	u.shell("sh install.sh 'my releases'").expect(1, "could not fetch homecode_1.10.0_")
}

// A stand-in for go prints what the linker would be given.
func TestOriginIsEmbeddedWithoutCredentials(t *testing.T) {
	makefile, err := filepath.Abs(filepath.Join(checkout, "Makefile"))
	check(t, err)
	clone := t.TempDir()
	succeed(t, "git", "init", clone)
	for origin, want := range map[string]string{
		"https://me:s3@cret@example.com/a/b.git": "https://example.com/a/b.git",
		"https://token@example.com/a@b?key=1":    "https://example.com/a@b",
		"ssh://git:secret@example.com:22/a":      "ssh://git@example.com:22/a",
		"git@example.com:a/b.git":                "git@example.com:a/b.git",
		"/src/it's my $HOME":                     "/src/it's my $HOME",
	} {
		succeed(t, "git", "-C", clone, "config", "remote.origin.url", origin)
		contains(t, succeed(t, "make", "-C", clone, "-f", makefile, "build", "CGO=1", "GOBUILD=echo"), `"main.origin=`+want+`"`)
	}
}

func TestManualCoversCommandsAndFlags(t *testing.T) {
	page := newUser(t).run("__manual").expect(0).stdout
	contains(t, page, ".TH HOMECODE 1", `\-p, \-\-prompt`, `\-\-bypass\-permissions`, `\-\-version`, "homecode models pull", `\(aqfix the test\(aq`)
	equal(t, strings.Contains(page, "__"), false)
}
