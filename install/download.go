// Package install fetches llama.cpp, models and homecode itself. Whatever it
// fetches is verified first and then appears in one step, so an interrupted or
// failed download never replaces something that works.
package install

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	getter "github.com/hashicorp/go-getter/v2"
	"golang.org/x/sys/unix"
)

const (
	// maxUnsized bounds a download whose size is not known beforehand.
	maxUnsized = 4 << 30
	// diskReserve is left free for the rest of the system.
	diskReserve = 256 << 20
	// downloadRetries is how often a download may fail in a row without getting further.
	downloadRetries = 6
	partialSuffix   = ".incomplete"
)

// ErrChecksum means that a download was not the file that its publisher lists.
var ErrChecksum = errors.New("the SHA-256 checksum does not match")

var errNoResume = errors.New("the server cannot resume")

// Progress is the state of one file. Done can start above zero or fall back to
// it, and Total is zero while unknown. Callbacks run on the calling goroutine.
type Progress struct {
	Label       string
	Done, Total int64
}

// download is a file that a service publishes.
type download struct {
	name   string
	url    string
	size   int64  // zero if not published
	sha256 string // lower-case hex; empty if not published
}

// fetch puts the verified file at dest, going on from an earlier attempt's
// bytes. The caller holds a lock that covers dest.
func (c *client) fetch(ctx context.Context, file download, dest string) error {
	t := &transfer{client: c, download: file, partial: dest + partialSuffix, hash: sha256.New()}
	if err := needSpace(filepath.Dir(dest), file.size-sizeOf(t.partial)); err != nil {
		return fmt.Errorf("download %s: %w", file.name, err)
	}
	if err := t.run(ctx); err != nil {
		return fmt.Errorf("download %s: %w", file.name, cmp.Or(ctx.Err(), withoutURL(err)))
	}
	return renameSynced(t.partial, dest)
}

// transfer is a download under way. It hashes bytes as they pass, so that a
// large model is not read a second time.
type transfer struct {
	*client
	download
	partial string
	hash    hash.Hash
	hashed  int64
	resumed bool // the file holds bytes of more than one reply
	total   int64
}

func (t *transfer) run(ctx context.Context) error {
	furthest := sizeOf(t.partial)
	for failures := 0; ; {
		err := t.attempt(ctx)
		if err == nil {
			return nil
		}
		if errors.Is(err, ErrChecksum) || errors.Is(err, errNoResume) {
			if err := os.Remove(t.partial); err != nil {
				return err
			}
			if !t.resumed {
				return err
			}
		}
		if t.hashed > furthest {
			furthest, failures = t.hashed, 0
		}
		if _, disk := errors.AsType[*fs.PathError](err); disk || failures == downloadRetries || !t.backOff(ctx, err, failures) {
			return err
		}
		failures++
	}
}

func (t *transfer) attempt(ctx context.Context) error {
	have := sizeOf(t.partial)
	t.resumed = have > 0
	if have != t.hashed {
		t.hash.Reset()
		t.hashed = 0
		if have > 0 {
			if err := t.hashFile(ctx, t.hash, t.partial, t.name); err != nil {
				return err
			}
			t.hashed = have
		}
	}
	get := getter.Client{
		Getters:       []getter.Getter{&getter.HttpGetter{Client: &http.Client{Transport: t}}},
		Decompressors: map[string]getter.Decompressor{}, // its unpacking loses symlinks
	}
	if _, err := get.Get(ctx, &getter.Request{Src: t.url, Dst: t.partial, GetMode: getter.ModeFile, ProgressListener: t}); err != nil {
		return err
	}
	if t.hashed < t.size {
		return io.ErrUnexpectedEOF
	}
	if got := hex.EncodeToString(t.hash.Sum(nil)); t.sha256 != "" && got != t.sha256 {
		return fmt.Errorf("%w: got %s, want %s", ErrChecksum, got, t.sha256)
	}
	t.report(t.name, t.hashed, t.hashed)
	return nil
}

// RoundTrip makes go-getter's resuming safe. go-getter starts over whenever its
// HEAD request fails, so that request is answered here; and it appends any
// reply to the file, so one that ignores Range is refused.
func (t *transfer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodHead {
		return &http.Response{
			StatusCode: http.StatusOK, Header: http.Header{"Accept-Ranges": {"bytes"}},
			ContentLength: cmp.Or(t.size, math.MaxInt64), Body: http.NoBody,
		}, nil
	}
	resp, err := t.client.RoundTrip(req)
	if status, ok := errors.AsType[*statusError](err); ok && status.code == http.StatusRequestedRangeNotSatisfiable {
		return nil, errNoResume
	}
	if err == nil && t.resumed && resp.StatusCode < http.StatusMultipleChoices &&
		!strings.HasPrefix(resp.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.hashed)) {
		resp.Body.Close()
		return nil, errNoResume
	}
	return resp, err
}

// TrackProgress implements getter.ProgressTracker.
func (t *transfer) TrackProgress(_ string, have, total int64, stream io.ReadCloser) io.ReadCloser {
	if t.total = total; total < have {
		t.total = 0
	}
	return struct {
		io.Reader
		io.Closer
	}{io.TeeReader(stream, writerFunc(t.record)), stream}
}

func (t *transfer) record(p []byte) (int, error) {
	t.hash.Write(p)
	t.hashed += int64(len(p))
	if limit := cmp.Or(t.size, maxUnsized); t.hashed > limit {
		return 0, fmt.Errorf("%w: the file is longer than %d bytes", ErrChecksum, limit)
	}
	t.report(t.name, t.hashed, cmp.Or(t.size, t.total))
	return len(p), nil
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// hashFile feeds a file to sum, with progress, since that can take a minute.
func (c *client) hashFile(ctx context.Context, sum hash.Hash, path, name string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	done, total, label := int64(0), sizeOf(path), "Checking "+name
	_, err = getter.Copy(ctx, writerFunc(func(p []byte) (int, error) {
		done += int64(len(p))
		c.report(label, done, total)
		return sum.Write(p)
	}), file)
	return err
}

// lock excludes other processes until unlock is called or this one ends.
func (c *client) lock(ctx context.Context, path, what string, options ...flock.Option) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(path, options...)
	held, err := lock.TryLock()
	if err == nil && !held {
		c.say("Waiting for another process that is fetching %s.", what)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return func() { lock.Close() }, nil
}

// needSpace creates dir and checks that it can take size more bytes.
func needSpace(dir string, size int64) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("measure free space in %s: %w", dir, err)
	}
	free := int64(disk.Bavail * uint64(disk.Bsize))
	// Some network file systems report no blocks at all.
	if size > 0 && disk.Blocks > 0 && free-diskReserve < size {
		return fmt.Errorf("not enough disk space in %s: %s needed, %s free", dir, byteSize(size+diskReserve), byteSize(free))
	}
	return nil
}

// renameSynced renames a file once a power cut can no longer leave it hollow.
func renameSynced(from, to string) error {
	file, err := os.Open(from)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(from, to)
}

// sizeOf is the size of a regular file, and zero for anything else.
func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return 0
}

func isHex(text string, length int) bool {
	return len(text) == length && strings.Trim(text, "0123456789abcdef") == ""
}

func byteSize(n int64) string {
	if n >= 1e9 {
		return fmt.Sprintf("%.1f GB", float64(n)/1e9)
	}
	return fmt.Sprintf("%.0f MB", float64(n)/1e6)
}
