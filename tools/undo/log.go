// Package undo logs what each turn changes in a project, and takes it back. It
// keeps its copies outside the project, and neither needs nor touches git.
package undo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"homecode/tools"
)

// formatVersion covers all that is in a store.
const formatVersion = 1

// ErrTooLarge says that a project is past the limits for a snapshot.
var ErrTooLarge = errors.New("too large for undo")

// limits bounds what a store takes in and keeps.
type limits struct {
	entries      int64 // files and folders in one snapshot
	bytes        int64 // their content
	file         int64 // one file of a project's snapshot
	namedFile    int64 // one file that a tool names
	reserve      int64 // what copying must leave free on the disk
	turns        int
	historyBytes int64
	age          time.Duration
	sweepBytes   int64 // what may be written between two sweeps
}

// Log is the undo log of one project. It is safe for concurrent use, also by several processes.
type Log struct {
	project, dir string
	skip         []string
	limits       limits
	objects      objects
	tooLarge     atomic.Bool

	turnMutex sync.Mutex
	turn      turn

	// busy is held with the store's lock, and guards what follows.
	busy chan struct{}
	// index is the latest snapshot of the project, as indexFile holds it.
	index     snapshot
	indexFile fs.FileInfo
}

var _ tools.Journal = (*Log)(nil)

// history is the store's table of contents.
type history struct {
	Version int `json:"version"`
	// Last is the number of the latest step.
	Last   Mark      `json:"last"`
	Swept  time.Time `json:"swept"`
	Done   []turn    `json:"done"`
	Undone []turn    `json:"undone"`
}

type turn struct {
	ID           string    `json:"id"`
	Conversation string    `json:"conversation"`
	Label        string    `json:"label"`
	Time         time.Time `json:"time"`
	Steps        []step    `json:"steps"`
	// Undoing is what undo did to the files, which is what redo takes back.
	Undoing []step `json:"undoing,omitempty"`
}

// step is the work of one Record or Undo.
type step struct {
	Number Mark `json:"number"`
	// Changes names the object that lists them.
	Changes string `json:"changes"`
	Bytes   int64  `json:"bytes"`
}

// Mark is a point in a project's history. It stays valid across processes, and zero is the beginning.
type Mark int64

// Open returns the log of the project at an absolute path free of symlinks,
// stored in dir, a folder of its own. It never reads or changes the paths in
// skip. Nothing is done on disk until first use.
func Open(project, dir string, skip []string) *Log {
	skip = slices.DeleteFunc(append(slices.Clone(skip), tools.Real(dir)), func(path string) bool { return !tools.Within(project, path) })
	return &Log{
		project: project, dir: dir, skip: skip,
		objects: objects{dir: filepath.Join(dir, "objects")},
		busy:    make(chan struct{}, 1),
		turn:    turn{ID: rand.Text()},
		limits: limits{
			entries: 100_000, bytes: 1 << 30, file: 16 << 20, namedFile: 256 << 20, reserve: 32 << 20,
			turns: 200, historyBytes: 1 << 30, age: 30 * 24 * time.Hour, sweepBytes: 128 << 20,
		},
	}
}

// Begin starts a turn, which is stored only if it changes something. The label
// names it in reports; the user's request makes a good one.
func (l *Log) Begin(conversation, label string) {
	l.turnMutex.Lock()
	defer l.turnMutex.Unlock()
	l.turn = turn{ID: rand.Text(), Conversation: conversation, Label: tools.Head(label, 200)}
}

// Mark returns the present point, for DiffSince and UndoTo. What follows it is a new turn.
func (l *Log) Mark(ctx context.Context) (mark Mark, err error) {
	l.turnMutex.Lock()
	l.turn.ID = rand.Text()
	l.turnMutex.Unlock()
	err = l.locked(ctx, func(h *history) error {
		mark = h.Last
		return nil
	})
	return mark, err
}

// Warm takes a snapshot and prunes the store, so that the next Record has
// little to do. It blocks; call it in a goroutine. It may return ErrTooLarge.
func (l *Log) Warm(ctx context.Context) error {
	return l.locked(ctx, func(h *history) error {
		_, err := l.snapshotProject(ctx)
		return errors.Join(err, l.tidy(h))
	})
}

// TooLarge reports whether the project is past the limits for a snapshot, so
// that Record covers named paths only. It reads no file, and stops counting at the limit.
func (l *Log) TooLarge(ctx context.Context) bool {
	_, err := l.surveyProject(ctx, nil)
	return errors.Is(err, ErrTooLarge)
}

// Outgrown reports whether a snapshot has found the project too large, which a command can make it.
func (l *Log) Outgrown() bool { return l.tooLarge.Load() }

// locked runs work with the store to itself, after logging what killed processes left.
func (l *Log) locked(ctx context.Context, work func(*history) error) error {
	select {
	case l.busy <- struct{}{}:
		defer func() { <-l.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := os.MkdirAll(l.dir, 0o700); err != nil {
		return fmt.Errorf("create the undo log: %w", err)
	}
	lock := flock.New(l.path("lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("lock the undo log: %w", err)
	}
	h, err := l.load()
	if err != nil {
		return err
	}
	if err := l.finishAbandoned(ctx, h); err != nil {
		return fmt.Errorf("log an interrupted change: %w", err)
	}
	return work(h)
}

func (l *Log) path(name string) string { return filepath.Join(l.dir, name) }

func (l *Log) load() (*history, error) {
	data, err := os.ReadFile(l.path("log.json"))
	if errors.Is(err, fs.ErrNotExist) {
		h := &history{Version: formatVersion, Swept: time.Now()}
		return h, l.save(h)
	} else if err != nil {
		return nil, fmt.Errorf("read the undo log: %w", err)
	}
	var h history
	err = json.Unmarshal(data, &h)
	if h.Version > formatVersion {
		return nil, fmt.Errorf("the undo log in %s is from a newer homecode (format %d); run homecode --update", l.dir, h.Version)
	} else if err != nil {
		return nil, fmt.Errorf("the undo log is damaged; move %s away to start a new one: %w", l.dir, err)
	}
	return &h, nil
}

func (l *Log) save(h *history) error {
	data, err := json.Marshal(h)
	if err == nil {
		err = renameio.WriteFile(l.path("log.json"), data, 0o600, renameio.WithTempDir(l.dir))
	}
	if err != nil {
		return fmt.Errorf("write the undo log: %w", err)
	}
	return nil
}
