package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// twin is a file outside the blobs whose hash equalled the Hub's.
type twin struct {
	path string
	info fs.FileInfo
}

// Pull fetches what Lookup found missing, and returns the file to load.
func (h Hub) Pull(ctx context.Context, remote Remote) (string, error) {
	c, err := h.client(remote.Repo)
	if err != nil {
		return "", err
	}
	if len(remote.Files) == 0 {
		return "", errors.New("pull: no files were looked up")
	}
	var missing int64
	for _, file := range remote.Files {
		if file.twin == nil {
			missing += h.missing(remote, file)
		}
	}
	if err := needSpace(h.Cache, missing); err != nil {
		return "", fmt.Errorf("pull %s: %w", remote.Repo, err)
	}
	for _, file := range remote.Files {
		if err := h.pullFile(ctx, c, remote, file); err != nil {
			return "", fmt.Errorf("pull %s: %w", remote.Repo, explain(err, c, remote.Repo))
		}
	}
	err = writeAtomically(filepath.Join(h.folder(remote.Repo), "refs", "main"), []byte(remote.Commit))
	if err == nil && remote.alias != "" {
		err = writeAtomically(h.aliasPath(remote.Repo, remote.alias), nil)
	}
	if err != nil {
		return "", fmt.Errorf("pull %s: %w", remote.Repo, err)
	}
	return h.snapshotPath(remote, remote.Files[0]), nil
}

func writeAtomically(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o644)
}

func (h Hub) pullFile(ctx context.Context, c *client, remote Remote, file RemoteFile) error {
	unlock, err := c.lock(ctx, h.lockPath(remote.Repo, file.SHA256), path.Base(file.Path))
	if err != nil {
		return err
	}
	defer unlock()
	blob, link := h.blobPath(remote.Repo, file.SHA256), h.snapshotPath(remote, file)
	if sizeOf(link) == file.Size {
		return nil
	}
	if sizeOf(blob) != file.Size && !file.twin.linkAs(blob) {
		escaped := (&url.URL{Path: "/" + file.Path}).EscapedPath()
		address := c.tokenHome.JoinPath(remote.Repo, "resolve", remote.Commit).String() + escaped
		if err := c.fetch(ctx, download{name: path.Base(file.Path), url: address, size: file.Size, sha256: file.SHA256}, blob); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return err
	}
	return renameio.Symlink(strings.Repeat("../", 2+strings.Count(file.Path, "/"))+"blobs/"+file.SHA256, link)
}

// holds reports whether the cache has the whole file.
func (h Hub) holds(remote Remote, file RemoteFile) bool {
	return sizeOf(h.blobPath(remote.Repo, file.SHA256)) == file.Size || sizeOf(h.snapshotPath(remote, file)) == file.Size
}

func (h Hub) missing(remote Remote, file RemoteFile) int64 {
	if h.holds(remote, file) {
		return 0
	}
	return max(0, file.Size-sizeOf(h.blobPath(remote.Repo, file.SHA256)+partialSuffix))
}

// findTwin searches the other stores, and older snapshots that hold plain
// files. Only a file of exactly the right size is read.
func (h Hub) findTwin(ctx context.Context, c *client, repo string, file RemoteFile) *twin {
	for _, store := range append([]string{filepath.Join(h.folder(repo), "snapshots")}, h.OtherStores...) {
		for _, name := range filesUnder(store) {
			candidate, err := filepath.Abs(filepath.Join(store, name))
			if err != nil || sizeOf(candidate) != file.Size {
				continue
			}
			info, err := os.Stat(candidate)
			sum := sha256.New()
			if err == nil && c.hashFile(ctx, sum, candidate, path.Base(file.Path)) == nil && hex.EncodeToString(sum.Sum(nil)) == file.SHA256 {
				return &twin{candidate, info}
			}
		}
	}
	return nil
}

// linkAs makes the twin a blob, unless it has changed since it was hashed. A
// hard link survives the other program's clean-up, but cannot cross disks.
func (t *twin) linkAs(blob string) bool {
	if t == nil {
		return false
	}
	source, err := filepath.EvalSymlinks(t.path)
	if err != nil {
		return false
	}
	now, err := os.Stat(source)
	if err != nil || !os.SameFile(now, t.info) || !now.ModTime().Equal(t.info.ModTime()) || os.MkdirAll(filepath.Dir(blob), 0o755) != nil {
		return false
	}
	os.Remove(blob)
	os.Remove(blob + partialSuffix)
	return os.Link(source, blob) == nil || os.Symlink(source, blob) == nil
}
