package history

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	formatVersion = 1
	extension     = ".jsonl"
)

// Store is the folder that holds one project's conversations for one role.
// Each is a file of JSON lines: a version, then one record for each change.
type Store string

type record struct {
	Version int     `json:"version,omitempty"`
	Entry   *Entry  `json:"entry,omitempty"`
	Replace []Entry `json:"replace,omitempty"`
}

// Summary names a stored conversation.
type Summary struct {
	ID      string    `json:"id"`
	Updated time.Time `json:"updated"`
	// Title is the user's first message.
	Title string `json:"title"`
}

// Create starts a conversation. Its file appears with its first entry.
func (s Store) Create() *Conversation {
	id := time.Now().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])
	created := &file{path: filepath.Join(string(s), id+extension)}
	created.queue(record{Version: formatVersion})
	return &Conversation{file: created}
}

// ID returns the name under which the conversation is stored.
func (c *Conversation) ID() string {
	if c.file == nil {
		return ""
	}
	return strings.TrimSuffix(filepath.Base(c.file.path), extension)
}

// List returns the stored conversations, the latest first.
func (s Store) List() ([]Summary, error) {
	files, err := os.ReadDir(string(s))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list conversations: %w", err)
	}
	var summaries []Summary
	for _, listed := range files {
		id, isConversation := strings.CutSuffix(listed.Name(), extension)
		if info, err := listed.Info(); isConversation && err == nil && info.Size() > 0 {
			summaries = append(summaries, Summary{ID: id, Updated: info.ModTime(), Title: title(filepath.Join(string(s), listed.Name()))})
		}
	}
	slices.SortFunc(summaries, func(a, b Summary) int { return b.Updated.Compare(a.Updated) })
	return summaries, nil
}

func title(path string) string {
	stored, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer stored.Close()
	decoder := json.NewDecoder(stored)
	for {
		var next record
		if decoder.Decode(&next) != nil {
			return ""
		}
		for _, entry := range next.entries() {
			if len(entry.Said) > 0 {
				return entry.Said[0]
			}
		}
	}
}

func (r record) entries() []Entry {
	if r.Entry != nil {
		return []Entry{*r.Entry}
	}
	return r.Replace
}

// Open takes a conversation up again. A damaged line loses only that line. If
// another homecode has the conversation open, this one goes on in a copy.
func (s Store) Open(id string) (*Conversation, error) {
	if !filepath.IsLocal(id) || filepath.Base(id) != id {
		return nil, fmt.Errorf("%q is not the id of a conversation", id)
	}
	path := filepath.Join(string(s), id+extension)
	handle, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this project has no conversation %q", id)
	}
	if err != nil {
		return nil, fmt.Errorf("open the conversation: %w", err)
	}
	inUse := lock(handle) != nil
	entries, size, err := read(handle)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", path, err), handle.Close())
	}
	if inUse || size == 0 {
		forked := s.Create()
		forked.entries = entries
		forked.file.queue(record{Replace: entries})
		return forked, handle.Close()
	}
	return &Conversation{entries: entries, file: &file{path: path, handle: handle, size: size}}, nil
}

// read returns the entries and the size of the whole lines that hold them.
func read(stored io.Reader) (entries []Entry, size int64, err error) {
	lines := bufio.NewReader(stored)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return entries, size, nil
		}
		if err != nil {
			return nil, 0, err
		}
		size += int64(len(line))
		var next record
		if json.Unmarshal(line, &next) != nil {
			continue
		}
		if next.Version > formatVersion {
			return nil, 0, fmt.Errorf("it has format %d, which needs a newer homecode", next.Version)
		}
		if next.Replace != nil {
			entries = nil
		}
		entries = Extend(entries, next.entries()...)
	}
}

// file appends records. It is locked while open. A nil file keeps nothing.
type file struct {
	path   string
	handle *os.File
	// size is the end of the last whole line. Whatever follows it is torn.
	size    int64
	pending bytes.Buffer
	// behind means that the last write failed.
	behind bool
}

func lock(handle *os.File) error {
	return syscall.Flock(int(handle.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
}

func (f *file) queue(next record) {
	encoder := json.NewEncoder(&f.pending)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(next) // strings and slices always encode
}

func (f *file) write(next record) error {
	if f == nil {
		return nil
	}
	f.queue(next)
	err := f.flush()
	f.behind = err != nil
	return err
}

func (f *file) flush() error {
	if err := f.open(); err != nil {
		return fmt.Errorf("save the conversation: %w", err)
	}
	if _, err := f.handle.WriteAt(f.pending.Bytes(), f.size); err != nil {
		return fmt.Errorf("save the conversation: %w", err)
	}
	f.size += int64(f.pending.Len())
	f.pending.Reset()
	return f.handle.Truncate(f.size)
}

func (f *file) open() (err error) {
	if f.handle != nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	if f.handle, err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err != nil {
		return err
	}
	return lock(f.handle)
}

func (f *file) close() (err error) {
	if f != nil && f.behind {
		err = f.flush()
	}
	if f == nil || f.handle == nil {
		return err
	}
	return errors.Join(err, f.handle.Close())
}
