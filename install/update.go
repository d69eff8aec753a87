package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/mod/semver"
	"golang.org/x/sys/unix"
)

// Updater replaces the running homecode with the newest release.
type Updater struct {
	// URL is the folder that holds checksums.txt and the archives that it lists.
	URL          string
	Version      string // of the running homecode
	Executable   string
	GOOS, GOARCH string

	// Origin and Commit describe a homecode that was built from a git clone.
	// Without a URL it is built again from Origin, by git and make in Environ.
	Origin, Commit string
	Environ        []string

	Progress func(Progress)
	Notice   func(string)

	patience patience
}

// Update returns the version that is installed afterwards, and whether that is
// a change. After an error the old executable is untouched.
func (u Updater) Update(ctx context.Context) (version string, updated bool, err error) {
	version, updated, err = u.update(ctx)
	if err != nil {
		return u.Version, false, fmt.Errorf("update homecode: %w", err)
	}
	return version, updated, nil
}

func (u Updater) update(ctx context.Context) (string, bool, error) {
	executable, err := filepath.Abs(u.Executable)
	if err == nil {
		executable, err = filepath.EvalSymlinks(executable)
	}
	if err != nil {
		return "", false, err
	}
	if advice := packageManager(executable); advice != "" {
		return "", false, fmt.Errorf("%s belongs to a package manager; %s", executable, advice)
	}
	c := &client{patience: u.patience.orDefault(), httpsOnly: true, progress: u.Progress, notice: u.Notice}
	if u.URL == "" && u.Origin != "" {
		return u.rebuild(ctx, c, executable)
	}
	version, archive, err := u.newest(ctx, c)
	if err != nil {
		return "", false, err
	}
	if semver.Compare(comparableVersion(version), comparableVersion(u.Version)) <= 0 {
		return u.Version, false, nil
	}
	return version, true, replace(ctx, c, executable, func(stage string) (string, error) {
		return stageRelease(ctx, c, stage, version, archive)
	})
}

// newest finds the highest version that is published for this platform.
func (u Updater) newest(ctx context.Context, c *client) (version string, archive download, err error) {
	if u.URL == "" {
		return "", download{}, errors.New("this build has no release address; set HOMECODE_UPDATE_URL")
	}
	base, err := baseURL(u.URL)
	if err != nil {
		return "", download{}, fmt.Errorf("HOMECODE_UPDATE_URL: %w", err)
	}
	list := base.JoinPath("checksums.txt")
	data, _, err := c.read(ctx, list.String())
	if err != nil {
		return "", download{}, fmt.Errorf("read %s: %w", list.Redacted(), err)
	}
	line := regexp.MustCompile(`([[:xdigit:]]{64})[ \t]+\*?(?:\./)?(homecode_([\w.+-]+)_` + regexp.QuoteMeta(u.GOOS+"_"+u.GOARCH) + `\.tar\.gz)(?:\s|$)`)
	for _, m := range line.FindAllStringSubmatch(string(data), -1) {
		if semver.Compare(comparableVersion(m[3]), comparableVersion(version)) > 0 {
			version, archive = m[3], download{name: m[2], url: base.JoinPath(m[2]).String(), sha256: strings.ToLower(m[1])}
		}
	}
	if version == "" {
		return "", download{}, fmt.Errorf("%s lists no release for %s/%s", list.Redacted(), u.GOOS, u.GOARCH)
	}
	return version, archive, nil
}

// comparableVersion is the version as semver wants it. "dev" and git hashes,
// even all-digit ones, are invalid, which sorts below every release. What git
// describe adds to a tag means later than that tag, not a pre-release of it.
func comparableVersion(version string) string {
	if !strings.Contains(version, ".") {
		return ""
	}
	return "v" + regexp.MustCompile(`^v|(-\d+-g[0-9a-f]+)?(-dirty)?$`).ReplaceAllString(version, "")
}

// replace has prepare make the new program in a folder beside the executable,
// since a rename cannot cross disks and macOS kills a program that is
// overwritten in place.
func replace(ctx context.Context, c *client, executable string, prepare func(stage string) (string, error)) error {
	old, err := os.Stat(executable)
	if err != nil {
		return err
	}
	dir := filepath.Dir(executable)
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return fmt.Errorf("cannot write to %s (%w); run the update as that folder's owner", dir, err)
	}
	unlock, err := c.lock(ctx, dir, "homecode", flock.SetFlag(os.O_RDONLY)) // the folder itself, to leave no file in it
	if err != nil {
		return err
	}
	defer unlock()
	if now, err := os.Stat(executable); err != nil || !os.SameFile(old, now) {
		return errors.New("another process has just replaced homecode; run the update again")
	}
	stage := filepath.Join(dir, ".homecode-update")
	if err := os.RemoveAll(stage); err != nil {
		return err
	}
	defer os.RemoveAll(stage)
	fresh, err := prepare(stage)
	if err != nil {
		return err
	}
	if err := os.Chmod(fresh, old.Mode().Perm()); err != nil {
		return err
	}
	return renameSynced(fresh, executable)
}

// stageRelease unpacks a release and proves that it is what its name claims.
func stageRelease(ctx context.Context, c *client, stage, version string, archive download) (string, error) {
	packed, fresh := filepath.Join(stage, archive.name), filepath.Join(stage, "new", "homecode")
	if err := c.fetch(ctx, archive, packed); err != nil {
		return "", err
	}
	if err := unpack(ctx, packed, filepath.Dir(fresh)); err != nil {
		return "", err
	}
	claim, err := reportedVersion(ctx, fresh)
	if err != nil {
		return "", err
	}
	if !regexp.MustCompile(`(^|[^\d.])` + regexp.QuoteMeta(strings.TrimPrefix(version, "v")) + `($|[^\w.-])`).MatchString(claim) {
		return "", fmt.Errorf("the archive of version %s holds %q", version, tail(claim))
	}
	return fresh, nil
}

// reportedVersion proves that the new program runs here.
func reportedVersion(ctx context.Context, program string) (string, error) {
	if info, err := os.Lstat(program); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("the new version holds no homecode")
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	output, err := run(ctx, "", nil, program, "--version")
	if err != nil {
		return "", fmt.Errorf("the new version does not run here: %w", err)
	}
	return output, nil
}

// packageManager says how to update an executable that a package manager owns,
// and nothing for any other.
func packageManager(executable string) string {
	for _, manager := range []struct{ mark, advice string }{
		{"/Cellar/", "run brew upgrade homecode"},
		{"/Caskroom/", "run brew upgrade homecode"},
		{"/nix/store/", "run nix profile upgrade homecode"},
		{"/snap/homecode/", "run sudo snap refresh homecode"},
		{"/mise/installs/", "run mise upgrade homecode"},
	} {
		if strings.Contains(executable, manager.mark) {
			return manager.advice
		}
	}
	// System packages own /usr/bin, and leave /usr/local to the administrator.
	if filepath.Dir(executable) != "/usr/bin" {
		return ""
	}
	for _, manager := range []struct{ program, query, advice string }{
		{"/usr/bin/dpkg", "-S", "download the new .deb and run sudo apt install ./homecode_*.deb"},
		{"/usr/bin/rpm", "-qf", "run sudo dnf upgrade homecode"},
		{"/usr/bin/pacman", "-Qo", "run sudo pacman -Syu homecode"},
	} {
		if exec.Command(manager.program, manager.query, executable).Run() == nil {
			return manager.advice
		}
	}
	return ""
}
