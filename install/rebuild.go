package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
)

// rebuild updates a homecode that came from a git clone. It builds in a fresh
// clone, so the user's own may have moved, changed or gone.
func (u Updater) rebuild(ctx context.Context, c *client, executable string) (version string, updated bool, err error) {
	source, err := os.MkdirTemp("", "homecode-update")
	if err != nil {
		return "", false, err
	}
	defer os.RemoveAll(source)
	git := func(args ...string) (string, error) { return run(ctx, source, u.Environ, "git", args...) }
	if _, err := git("-c", "protocol.http.allow=never", "-c", "protocol.git.allow=never", "clone", "--quiet", "--", u.Origin, "."); err != nil {
		return "", false, err
	}
	if _, err := git("merge-base", "--is-ancestor", "--end-of-options", u.Commit, "HEAD"); err != nil {
		return "", false, fmt.Errorf("the origin's default branch lacks this build's commit %q, so it may be older; run make install in your clone", u.Commit)
	}
	newer, err := git("rev-list", "--count", u.Commit+"..HEAD")
	if err != nil || newer == "0" {
		return u.Version, false, err
	}
	if version, err = git("describe", "--tags", "--always"); err != nil {
		return "", false, err
	}
	return version, true, replace(ctx, c, executable, func(stage string) (string, error) {
		c.say("Building homecode %s from source.", version)
		if _, err := run(ctx, source, u.Environ, "make", "install", "PREFIX="+stage); err != nil {
			return "", err
		}
		fresh := filepath.Join(stage, "bin", "homecode")
		_, err := reportedVersion(ctx, fresh)
		return fresh, err
	})
}
