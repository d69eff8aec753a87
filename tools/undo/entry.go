package undo

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"homecode/tools/walk"
)

// kind says what is at a path. The values are part of the store's format.
type kind uint8

const (
	absent kind = iota
	regular
	symlink
	folder
	// huge is a file that is watched but not copied.
	huge
	// hidden is anything ignored, unreadable or special: only its name is known.
	hidden
)

// entry is the state of one path.
type entry struct {
	Name string
	Kind kind
	Mode uint32
	// Hash names the object with a file's content or a symlink's target.
	Hash string
	// A file whose stamp has not changed need not be read again, unless it is
	// Racy: changed so lately that another change could leave the same stamp.
	Stamp stamp
	Size  int64
	Racy  bool
}

type stamp struct {
	Inode             uint64
	Modified, Changed int64
}

func newEntry(name string, stat *unix.Stat_t, maxSize int64) entry {
	e := entry{Name: name, Kind: regular, Mode: permissions(stat)}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		e.Kind = folder
		return e
	case unix.S_IFLNK:
		e.Kind, e.Mode = symlink, 0
	case unix.S_IFREG:
		if stat.Size > maxSize {
			e.Kind = huge
		}
	default:
		return entry{Name: name, Kind: hidden}
	}
	e.Size, e.Stamp = stat.Size, stamp{Inode: stat.Ino, Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano()}
	return e
}

// saved reports whether the entry's content is, or is to be, in the store.
func (e entry) saved() bool { return e.Kind == regular || e.Kind == symlink }

// uncovered reports whether the entry could not be brought back.
func (e entry) uncovered() bool { return e.Kind == huge || e.Kind == hidden }

func (e entry) sameContent(other entry) bool {
	return e.Kind == other.Kind && e.Hash == other.Hash && (e.Kind != huge || e.sameStamp(other))
}

func (e entry) same(other entry) bool { return e.sameContent(other) && e.Mode == other.Mode }

func (e entry) sameStamp(other entry) bool { return e.Stamp == other.Stamp && e.Size == other.Size }

// clearlyBefore reports whether a file system's timestamp is before a moment,
// allowing for its clock's tick: milliseconds mostly, two seconds on some.
func clearlyBefore(timestamp int64, moment time.Time) bool {
	tick := 25 * time.Millisecond
	if timestamp%int64(time.Second) == 0 {
		tick += 2 * time.Second
	}
	return timestamp < moment.Add(-tick).UnixNano()
}

// snapshot holds the entries of each folder, sorted by name. The root is "".
type snapshot map[string][]entry

func byName(a, b entry) int { return strings.Compare(a.Name, b.Name) }

func find(entries []entry, name string) entry {
	if at, found := slices.BinarySearchFunc(entries, entry{Name: name}, byName); found {
		return entries[at]
	}
	return entry{Name: name}
}

// at returns the entry for a path, which is unknown if it lies in a folder that was not listed.
func (s snapshot) at(path string) (e entry, known bool) {
	dir := ""
	for name := range strings.SplitSeq(path, "/") {
		entries, listed := s[dir]
		if !listed {
			return entry{}, false
		}
		e, dir = find(entries, name), walk.Join(dir, name)
		if dir != path && e.Kind != folder && e.Kind != hidden {
			return entry{}, true
		}
	}
	return e, true
}
