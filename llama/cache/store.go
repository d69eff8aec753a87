package cache

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	// The server writes a state file; homecode writes the label that says what it holds.
	stateSuffix = ".state"
	labelSuffix = ".label"
	labelFormat = 1
	maxEntries  = 64
)

// kind says why a state was saved.
type kind uint8

const (
	fixedPrompt kind = iota // system prompt and tools
	sharedStart             // what several fixed prompts begin with
	conversation
)

// store is the folder of saved states, as one server may use it.
type store struct {
	dir, fingerprint string
	limit            int64
}

type header struct {
	Format uint8
	Kind   kind
	// Size and Sum are zero if homecode left while the server was still writing.
	// The server itself refuses a file that was cut short.
	Size int64
	Sum  uint32
}

type entry struct {
	header
	name   string
	tokens []int32
}

func (e entry) stateFile() string { return e.name + stateSuffix }

// entry names a state by its server and its tokens.
func (s store) entry(k kind, tokens []int32) entry {
	sum := sha256.New()
	_ = binary.Write(sum, binary.LittleEndian, tokens) // a hash takes every write
	return entry{header{Format: labelFormat, Kind: k}, fmt.Sprintf("%s-%x", s.fingerprint, sum.Sum(nil)[:12]), tokens}
}

func (s store) path(name, suffix string) string { return filepath.Join(s.dir, name+suffix) }

func (s store) has(tokens []int32) bool {
	_, ok := s.read(s.entry(0, tokens).name)
	return ok
}

// entries returns the states that this server can load.
func (s store) entries() (entries []entry) {
	files, _ := os.ReadDir(s.dir) // what cannot be read is a miss
	for _, file := range files {
		name, isLabel := strings.CutSuffix(file.Name(), labelSuffix)
		if !isLabel || !strings.HasPrefix(name, s.fingerprint) {
			continue
		}
		if e, ok := s.read(name); ok {
			entries = append(entries, e)
		}
	}
	return entries
}

func (s store) read(name string) (entry, bool) {
	label, err := os.ReadFile(s.path(name, labelSuffix))
	if err != nil || s.dir == "" {
		return entry{}, false
	}
	e := entry{name: name}
	used, err := binary.Decode(label, binary.LittleEndian, &e.header)
	if err != nil || e.Format != labelFormat {
		return entry{}, false
	}
	e.tokens = make([]int32, len(label[used:])/4)
	_, err = binary.Decode(label[used:], binary.LittleEndian, e.tokens)
	return e, err == nil && s.entry(e.Kind, e.tokens).name == name
}

func (s store) label(e entry) error {
	var label bytes.Buffer
	err := errors.Join(binary.Write(&label, binary.LittleEndian, e.header), binary.Write(&label, binary.LittleEndian, e.tokens))
	if err == nil {
		err = renameio.WriteFile(s.path(e.name, labelSuffix), label.Bytes(), 0o600)
	}
	if err != nil {
		return fmt.Errorf("label a saved prompt cache: %w", err)
	}
	return nil
}

// seal records the checksum of a finished state, drops earlier states of the
// same conversation, and keeps the store within its limit.
func (s store) seal(e entry) (err error) {
	if e.Size, e.Sum, err = checksum(s.path(e.name, stateSuffix)); err != nil {
		return err
	}
	if e.Size > s.limit {
		return errTooLarge
	}
	for _, other := range s.entries() {
		switch {
		case other.name == e.name || !hasPrefix(e.tokens, other.tokens):
		case other.Kind == conversation && e.Kind == conversation:
			s.remove(other.name)
		default:
			s.touch(other)
		}
	}
	err = s.label(e)
	s.evict(e.name)
	return err
}

var errTooLarge = errors.New("the prompt cache is larger than its folder's limit")

// intact reports whether a state is as it was saved. The server would load damaged numbers without a word.
func (s store) intact(e entry) bool {
	if e.Size == 0 {
		return true
	}
	size, sum, err := checksum(s.path(e.name, stateSuffix))
	return err == nil && size == e.Size && sum == e.Sum
}

func checksum(path string) (int64, uint32, error) {
	file, err := os.Open(path)
	if err != nil {
		return 0, 0, fmt.Errorf("check a saved prompt cache: %w", err)
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	size, err := io.CopyBuffer(sum, struct{ io.Reader }{file}, make([]byte, 256<<10))
	return size, sum.Sum32(), err
}

func (s store) touch(e entry) {
	_ = os.Chtimes(s.path(e.name, stateSuffix), time.Time{}, time.Now()) // it only orders eviction
}

func (s store) remove(name string) {
	_ = os.Remove(s.path(name, labelSuffix)) // a file that stays is met and removed again
	_ = os.Remove(s.path(name, stateSuffix))
}

// evict removes the states used longest ago, of any server, until the rest fit. It spares one.
func (s store) evict(spare string) {
	type stored struct {
		name string
		size int64
		used int64
	}
	byName := map[string]stored{}
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		suffix := filepath.Ext(file.Name())
		info, err := file.Info()
		if err != nil || suffix != stateSuffix && suffix != labelSuffix {
			continue
		}
		name := strings.TrimSuffix(file.Name(), suffix)
		byName[name] = stored{name, byName[name].size + info.Size(), max(byName[name].used, info.ModTime().UnixNano())}
	}
	room := s.limit - byName[spare].size
	var others []stored
	for name, files := range byName {
		if name != spare {
			others = append(others, files)
		}
	}
	slices.SortFunc(others, func(a, b stored) int { return cmp.Compare(b.used, a.used) })
	for i, files := range others {
		if files.size > room || i >= maxEntries-1 {
			s.remove(files.name)
		} else {
			room -= files.size
		}
	}
}
