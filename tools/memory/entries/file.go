package entries

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"homecode/tools"
	"homecode/tools/textfile"
)

const (
	maxSize = 64 << 20
	// maxLog is the size past which Append starts a new file.
	maxLog = 1 << 20
	// maxAttempts bounds how often a change starts again because someone else saved first.
	maxAttempts = 20
)

// File is a Document on disk, which others may edit at any time. A missing
// file is an empty one. Its methods are safe for concurrent use.
type File struct {
	path, title string

	mutex    sync.Mutex
	document *Document
	text     string
	info     fs.FileInfo // of the file that document came from
}

// Open returns the file at path, without touching it. A new file starts with the title.
func Open(path, title string) *File { return &File{path: path, title: title} }

// Read returns the document, which the caller must not change. It is the same
// pointer for as long as the file stays the same.
func (f *File) Read() (*Document, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if !f.unchanged() {
		if err := f.load(); err != nil {
			return nil, err
		}
	}
	return f.document, nil
}

func (f *File) unchanged() bool {
	now, err := os.Stat(f.path)
	return err == nil && os.SameFile(now, f.info) && now.Size() == f.info.Size() && now.ModTime().Equal(f.info.ModTime())
}

func (f *File) load() error {
	info, _ := os.Stat(f.path) // before reading, so that a save in between shows as a change
	text, err := textfile.Read(f.path, maxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if f.document == nil || text != f.text {
		f.document, f.text = parse(text), text
	}
	f.info = info
	return nil
}

// Update applies a change to what the file holds now, and replaces the file
// atomically. If someone saves meanwhile, the change runs again on what they
// saved. The change must not use another File of the same folder.
func (f *File) Update(change func(*Document) error) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	dir := filepath.Dir(f.path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock %s: %w", dir, err)
	}
	defer lock.Close()
	for range maxAttempts {
		if err := f.load(); err != nil { // always the bytes: a quick edit can leave size and time as they were
			return err
		}
		next := &Document{Top: f.document.Top, Entries: slices.Clone(f.document.Entries)}
		if f.text == "" {
			next.Top.Body = "# " + f.title
		}
		if err := change(next); err != nil {
			return err
		}
		if next.Top == f.document.Top && slices.Equal(next.Entries, f.document.Entries) {
			return nil
		}
		if saved, err := f.save(next); err != nil {
			return fmt.Errorf("save %s: %w", f.path, err)
		} else if saved {
			return nil
		}
	}
	return fmt.Errorf("save %s: another program keeps changing it", f.path)
}

// save reports false, and leaves the file alone, if it changed since it was loaded.
func (f *File) save(next *Document) (bool, error) {
	text := next.String()
	if len(text) > maxSize {
		return false, fmt.Errorf("it would pass %d MiB", maxSize>>20)
	}
	target := tools.Real(f.path)
	pending, err := renameio.NewPendingFile(target, renameio.WithTempDir(filepath.Dir(target)),
		renameio.WithPermissions(0o600), renameio.WithExistingPermissions())
	if err != nil {
		return false, err
	}
	defer func() { _ = pending.Cleanup() }()
	// Flushing is the slow part, so it comes before the last look at the file.
	_, err = pending.WriteString(text)
	info, statErr := pending.Stat()
	if err = errors.Join(err, statErr, pending.Sync()); err != nil {
		return false, err
	}
	before := f.document
	if err := f.load(); err != nil || f.document != before || f.info != nil && !f.unchanged() {
		return false, err
	}
	if err := f.keepUnreadable(); err != nil {
		return false, err
	}
	if err := os.Rename(pending.Name(), target); err != nil {
		return false, err
	}
	f.document, f.text, f.info = next, text, info
	return true, nil
}

// keepUnreadable copies a file that is not UTF-8 to NAME.1.md, since saving would lose the letters that could not be read.
func (f *File) keepUnreadable() error {
	if !strings.Contains(f.text, "\uFFFD") {
		return nil
	}
	raw, err := os.ReadFile(f.path)
	if err != nil || utf8.Valid(raw) {
		return err
	}
	return renameio.WriteFile(freeName(f.path), raw, 0o600)
}

// Append adds entries to a log. A full log is first set aside as NAME.1.md,
// NAME.2.md and so on, so that appending never grows slow.
func Append(path, title string, added ...Entry) error {
	if info, err := os.Stat(path); err == nil && info.Size() > maxLog {
		if err := os.Rename(path, freeName(path)); err != nil {
			return err
		}
	}
	return Open(path, title).Update(func(document *Document) error {
		document.Entries = append(document.Entries, added...)
		return nil
	})
}

func freeName(path string) string {
	for n := 1; ; n++ {
		name := fmt.Sprintf("%s.%d.md", strings.TrimSuffix(path, ".md"), n)
		if _, err := os.Lstat(name); err != nil {
			return name
		}
	}
}
