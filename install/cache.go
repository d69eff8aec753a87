package install

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Cached returns the file to load if every part of the model is in the cache.
// It uses no network.
func (h Hub) Cached(repo, quant string) (path string, ok bool) {
	snapshots, names := h.cachedModel(repo, quant)
	for _, snapshot := range snapshots {
		absent := func(name string) bool { return sizeOf(filepath.Join(snapshot, name)) == 0 }
		if !slices.ContainsFunc(names, absent) {
			return filepath.Join(snapshot, names[0]), true
		}
	}
	return "", false
}

// cachedModel returns the repository's snapshots, main first and then newest
// first, and the names of the model's files. Without a match it returns neither.
func (h Hub) cachedModel(repo, quant string) (snapshots, names []string) {
	if checkRepo(repo) != nil {
		return nil, nil
	}
	folder := h.folder(repo)
	main, _ := os.ReadFile(filepath.Join(folder, "refs", "main"))
	entries, _ := os.ReadDir(filepath.Join(folder, "snapshots"))
	slices.SortFunc(entries, func(a, b fs.DirEntry) int {
		infoA, errA := a.Info()
		infoB, errB := b.Info()
		switch commit := strings.TrimSpace(string(main)); {
		case a.Name() == commit:
			return -1
		case b.Name() == commit:
			return 1
		case errA != nil || errB != nil:
			return 0
		}
		return infoB.ModTime().Compare(infoA.ModTime())
	})
	var paths []string
	for _, entry := range entries {
		snapshot := filepath.Join(folder, "snapshots", entry.Name())
		snapshots = append(snapshots, snapshot)
		paths = append(paths, filesUnder(snapshot)...)
	}
	_, noAlias := os.Stat(h.aliasPath(repo, quant))
	if names = pickModel(paths, quant, noAlias == nil); names == nil {
		return nil, nil
	}
	return snapshots, names
}

// Remove deletes every cached revision of the model that Cached would choose,
// and the repository's abandoned partial downloads. It returns their size.
// Other quants, and the files of other stores, stay.
func (h Hub) Remove(repo, quant string) (freed int64, err error) {
	if err := checkRepo(repo); err != nil {
		return 0, err
	}
	folder := h.folder(repo)
	remove := func(path string) {
		if info, statErr := os.Lstat(path); statErr == nil {
			if info.Mode().IsRegular() {
				freed += info.Size()
			}
			err = errors.Join(err, os.Remove(path))
		}
	}
	before := h.linkedBlobs(repo)
	snapshots, names := h.cachedModel(repo, quant)
	for _, snapshot := range snapshots {
		for _, name := range names {
			remove(filepath.Join(snapshot, name))
		}
	}
	remove(h.aliasPath(repo, quant))
	after := h.linkedBlobs(repo)
	for _, name := range filesUnder(filepath.Join(folder, "blobs")) {
		sum, partial := strings.CutSuffix(name, partialSuffix)
		lock := flock.New(h.lockPath(repo, sum))
		if partial {
			if idle, _ := lock.TryLock(); idle {
				remove(h.blobPath(repo, name))
			}
		} else if before[name] && !after[name] {
			remove(h.blobPath(repo, name))
		}
		lock.Close()
	}
	if err != nil {
		return freed, fmt.Errorf("remove %s: %w", reference(repo, quant), err)
	}
	if names == nil && freed == 0 {
		return 0, fmt.Errorf("%s is not in %s", reference(repo, quant), h.Cache)
	}
	if len(filesUnder(filepath.Join(folder, "snapshots")))+len(filesUnder(filepath.Join(folder, "blobs"))) == 0 {
		err = os.RemoveAll(folder)
	}
	return freed, err
}

// linkedBlobs is the set of blobs that some snapshot refers to.
func (h Hub) linkedBlobs(repo string) map[string]bool {
	linked := map[string]bool{}
	snapshots := filepath.Join(h.folder(repo), "snapshots")
	for _, name := range filesUnder(snapshots) {
		if target, err := os.Readlink(filepath.Join(snapshots, name)); err == nil {
			linked[filepath.Base(target)] = true
		}
	}
	return linked
}

// folder is the repository's place in the cache. The Hub ignores letter case,
// so a folder that differs only in that is the same repository.
func (h Hub) folder(repo string) string {
	name := "models--" + strings.Replace(repo, "/", "--", 1)
	if _, err := os.Stat(filepath.Join(h.Cache, name)); err != nil {
		entries, _ := os.ReadDir(h.Cache)
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				name = entry.Name()
			}
		}
	}
	return filepath.Join(h.Cache, name)
}

func (h Hub) blobPath(repo, name string) string {
	return filepath.Join(h.folder(repo), "blobs", name)
}

func (h Hub) snapshotPath(remote Remote, file RemoteFile) string {
	return filepath.Join(h.folder(remote.Repo), "snapshots", remote.Commit, file.Path)
}

// aliasPath is an empty file that says the Hub had only a variant of quant.
// The cache alone cannot tell that from a variant that was fetched instead.
func (h Hub) aliasPath(repo, quant string) string {
	return filepath.Join(h.folder(repo), ".homecode", "alias-"+url.PathEscape(strings.ToLower(quant)))
}

// lockPath is the lock that huggingface_hub takes for the same blob.
func (h Hub) lockPath(repo, sum string) string {
	return filepath.Join(h.Cache, ".locks", filepath.Base(h.folder(repo)), sum+".lock")
}

// filesUnder lists the files and links below dir, relative to it, skipping
// whatever cannot be read.
func filesUnder(dir string) []string {
	var names []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return nil
	})
	return names
}
