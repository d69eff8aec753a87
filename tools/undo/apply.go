package undo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"homecode/tools/walk"
)

// tempName is fixed so that the next undo clears what a killed one left.
const tempName = ".homecode-undo"

// writer changes the project's files, and nothing outside it.
type writer struct {
	log  *Log
	root *os.Root
}

// apply carries out a plan and reports on it. A path that cannot be changed is
// a clash, but a full disk is an error, so that the whole can be tried again.
func (l *Log) apply(plan []change, report *Report) error {
	root, err := os.OpenRoot(l.project)
	if err != nil {
		return err
	}
	defer root.Close()
	w := writer{l, root}
	failures := make([]error, len(plan))
	attempt := func(i int, work func(change) error) {
		if failures[i] == nil {
			failures[i] = work(plan[i])
		}
	}
	// Parents sort before their children, so folders are opened and filled
	// forwards, and emptied and closed backwards.
	for i := range plan {
		attempt(i, w.open)
	}
	for i := range slices.Backward(plan) {
		attempt(i, w.clear)
	}
	for i := range plan {
		attempt(i, w.create)
	}
	for i, c := range slices.Backward(plan) {
		if failures[i] != nil && c.Before.Kind == folder {
			_ = root.Chmod(c.Path, fileMode(c.Before.Mode)) // the first failure is the one to report
		}
		attempt(i, w.close)
	}
	for i, c := range plan {
		switch failure := failures[i]; {
		case failure == nil:
			report.Changes = append(report.Changes, describeChange(c))
		case errors.Is(failure, unix.ENOSPC) || errors.Is(failure, unix.EDQUOT):
			err = fmt.Errorf("restore %s: %w; free some space and try again", c.Path, failure)
		default:
			report.Clashes = append(report.Clashes, l.describeClash([]change{{Path: c.Path, Before: c.After, After: c.Before}}, failure))
		}
	}
	return err
}

// open makes a folder that is to change writable.
func (w writer) open(c change) error {
	if c.Before.Kind != folder || c.Before.Mode&0o700 == 0o700 {
		return nil
	}
	return w.root.Chmod(c.Path, fileMode(c.Before.Mode|0o700))
}

// clear removes what a rename could not replace.
func (w writer) clear(c change) error {
	if c.Before.Kind == absent || c.Before.Kind == c.After.Kind || c.Before.saved() && c.After.saved() {
		return nil
	}
	if err := w.expect(c.Path, c.Before); err != nil {
		return err
	}
	err := w.root.Remove(c.Path)
	if errors.Is(err, unix.ENOTEMPTY) {
		return clash("it holds other files")
	}
	return err
}

func (w writer) create(c change) error {
	if c.After.Kind == absent || c.Before.Kind == folder && c.After.Kind == folder {
		return nil
	}
	if err := w.makeParents(c.Path); err != nil {
		return err
	}
	if c.After.Kind == folder {
		return w.root.Mkdir(c.Path, 0o700)
	}
	temp := filepath.Join(filepath.Dir(c.Path), tempName)
	_ = w.root.Remove(temp) // it is seldom there, and write says so if it stays
	replaced := c.Before
	if !replaced.saved() {
		replaced = entry{}
	}
	err := w.write(temp, c.After)
	if err == nil {
		err = w.expect(c.Path, replaced)
	}
	if err == nil {
		return w.root.Rename(temp, c.Path)
	}
	_ = w.root.Remove(temp)
	return err
}

func (w writer) close(c change) error {
	if c.After.Kind != folder {
		return nil
	}
	return w.root.Chmod(c.Path, fileMode(c.After.Mode))
}

func (w writer) write(path string, e entry) error {
	if e.Kind == symlink {
		target, err := w.log.objects.read(e.Hash)
		if err != nil {
			return err
		}
		return w.root.Symlink(string(target), path)
	}
	file, err := w.root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(w.log.objects.copyTo(file, e.Hash), file.Chmod(fileMode(e.Mode)), file.Close())
}

// makeParents sees that real folders lead to path, and no symlink.
func (w writer) makeParents(path string) error {
	dir := ""
	for _, name := range strings.Split(path, "/")[:strings.Count(path, "/")] {
		dir = walk.Join(dir, name)
		info, err := w.root.Lstat(dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = w.root.Mkdir(dir, 0o777)
		} else if err == nil && !info.IsDir() {
			err = clash(walk.Printable(dir) + " is no longer a folder")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// expect fails if a path was written after the plan was made. The change time
// does not count, since replacing one hard link moves that of the others.
func (w writer) expect(path string, planned entry) error {
	now := w.log.newScan(nil, w.log.limits.namedFile).look(unix.AT_FDCWD, filepath.Join(w.log.project, path), entry{})
	if now.Stamp.Changed = planned.Stamp.Changed; now.Kind != planned.Kind || !now.sameStamp(planned) {
		return clash("it is being changed")
	}
	return nil
}

func fileMode(bits uint32) fs.FileMode {
	mode := fs.FileMode(bits).Perm()
	for bit, flag := range map[uint32]fs.FileMode{unix.S_ISUID: fs.ModeSetuid, unix.S_ISGID: fs.ModeSetgid, unix.S_ISVTX: fs.ModeSticky} {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return mode
}
