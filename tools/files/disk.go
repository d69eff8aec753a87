package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"homecode/tools"
)

const (
	// maxEditable is the largest file that is held in memory, and so can be edited.
	maxEditable = 8 << 20
	// sniffLength is how far a NUL byte marks a file as binary, as in git.
	sniffLength = 8000
)

// version is a text file as it was at one moment.
type version struct {
	abs     string
	content string
	// info is nil if the file did not exist.
	info fs.FileInfo
}

// open opens a resolved path if it is a regular file. It opens no device and
// waits for no pipe, and a link put in the way meanwhile leads nowhere else.
func open(abs string) (*os.File, fs.FileInfo, error) {
	info, err := os.Lstat(abs)
	switch {
	case err != nil:
		return nil, nil, err
	case info.IsDir():
		return nil, nil, errors.New("it is a folder")
	case info.Mode()&fs.ModeSymlink != 0:
		return nil, nil, errors.New("it is a link that leads to no file")
	case !info.Mode().IsRegular():
		return nil, nil, errors.New("it is a pipe, socket or device, not a file")
	}
	file, err := os.OpenFile(abs, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	return file, info, err
}

func isBinary(start string) bool {
	return strings.IndexByte(start[:min(len(start), sniffLength)], 0) >= 0
}

// load reads a text file of at most limit bytes.
func load(abs string, limit int64) (version, error) {
	file, info, err := open(abs)
	if err != nil {
		return version{abs: abs}, err
	}
	defer file.Close()
	var content strings.Builder
	if info.Size() <= limit {
		content.Grow(int(info.Size()))
		_, err = io.Copy(&content, io.LimitReader(file, limit+1))
	}
	switch {
	case err != nil:
	case max(info.Size(), int64(content.Len())) > limit:
		err = errTooLarge
	case isBinary(content.String()):
		err = errBinary(info)
	}
	return version{abs, content.String(), info}, err
}

var errTooLarge = errors.New("it is too large; use a command")

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%d MB", bytes>>20)
}

// current loads a file that may change, or its absence.
func (s *Set) current(abs string) (version, error) {
	file, err := load(abs, maxEditable)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return file, nil
	case err != nil:
		return file, s.failure("cannot change", abs, err)
	case file.info.Mode().Perm()&0o200 == 0:
		return file, fmt.Errorf("%s is read-only; if it is meant to change, run chmod u+w on it first", s.name(abs))
	}
	return file, nil
}

// editable loads the file at a path that is to be written, or its absence.
func (s *Set) editable(path string) (version, error) {
	abs, err := s.writePath(path)
	if err != nil {
		return version{}, err
	}
	if strings.HasSuffix(path, "/") {
		return version{}, fmt.Errorf("%s names a folder; give a file's path", path)
	}
	return s.current(abs)
}

// existing is editable for a file that must be there.
func (s *Set) existing(ctx context.Context, path string) (version, error) {
	file, err := s.editable(path)
	if err == nil && file.info == nil {
		err = fmt.Errorf("%w (write_file makes a new file)", s.missing(ctx, s.writing(), file.abs))
	}
	return file, err
}

// confined runs a change on paths relative to the writable folder, which it cannot
// leave. The paths' folders must still be what they were when the change was planned.
func (s *Set) confined(change func(root *os.Root, rel ...string) error, paths ...string) error {
	rel := make([]string, len(paths))
	for i, abs := range paths {
		if dir := filepath.Dir(abs); tools.Real(dir) != dir {
			return errors.New("its folder was replaced meanwhile")
		}
		rel[i] = strings.TrimPrefix(abs[len(s.ws.Writable):], "/")
	}
	if s.ownFolder() {
		if err := os.MkdirAll(s.ws.Writable, 0o700); err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(s.ws.Writable)
	if err != nil {
		return err
	}
	defer root.Close()
	return change(root, rel...)
}

// store replaces a file's content atomically, keeping its mode and owner.
func (s *Set) store(file version, content string) error {
	err := s.confined(func(root *os.Root, rel ...string) error {
		if err := root.MkdirAll(filepath.Dir(rel[0]), 0o777); err != nil {
			return err
		}
		// The new file starts beside the old one, for that folder's group and file system.
		dir, err := root.OpenRoot(filepath.Dir(rel[0]))
		if err != nil {
			return err
		}
		defer dir.Close()
		pending, err := renameio.NewPendingFile(filepath.Base(rel[0]), renameio.WithRoot(dir), renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
		if err != nil {
			return err
		}
		defer pending.Cleanup() //nolint:errcheck // The write's own error is the one to report.
		if _, err := pending.WriteString(content); err != nil {
			return err
		}
		if file.info != nil {
			owner := file.info.Sys().(*syscall.Stat_t)
			_ = pending.Chown(int(owner.Uid), int(owner.Gid)) // Only root may give a file away.
		}
		return pending.CloseAtomicallyReplace()
	}, file.abs)
	if err != nil {
		return s.failure("write", file.abs, err)
	}
	return nil
}
