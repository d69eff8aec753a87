package undo

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
)

// objects stores contents as plain files, each named by its SHA-256.
type objects struct {
	dir string
	// written counts bytes since the last sweep.
	written atomic.Int64
}

var errDamaged = errors.New("the saved copy is missing or damaged")

func (o *objects) path(hash string) string {
	shard := min(2, len(hash))
	return filepath.Join(o.dir, hash[:shard], hash[shard:])
}

// copyHashed copies content and returns its hash. The buffer may be nil.
func copyHashed(to io.Writer, from io.Reader, buffer []byte) (hash string, size int64, err error) {
	digest := sha256.New()
	size, err = io.CopyBuffer(io.MultiWriter(digest, to), struct{ io.Reader }{from}, buffer)
	return hex.EncodeToString(digest.Sum(nil)), size, err
}

// put stores content unless it is there already.
func (o *objects) put(content io.ReadSeeker, buffer []byte) (string, error) {
	hash, size, err := copyHashed(io.Discard, content, buffer)
	if err != nil {
		return "", err
	}
	if info, err := os.Lstat(o.path(hash)); err == nil && info.Size() == size {
		return hash, nil
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	err = writeAside(filepath.Dir(o.path(hash)), func(file io.Writer) (string, error) {
		// The content may have changed since it was hashed.
		first := hash
		if hash, size, err = copyHashed(file, content, buffer); err == nil && hash != first {
			err = os.MkdirAll(filepath.Dir(o.path(hash)), 0o700)
		}
		return o.path(hash), err
	})
	o.written.Add(size)
	return hash, err
}

// copyTo writes an object out, and fails if it is not what was stored.
func (o *objects) copyTo(to io.Writer, hash string) error {
	file, err := os.Open(o.path(hash))
	if errors.Is(err, fs.ErrNotExist) {
		return errDamaged
	} else if err != nil {
		return err
	}
	defer file.Close()
	found, _, err := copyHashed(to, file, nil)
	if err == nil && found != hash {
		return errDamaged
	}
	return err
}

func (o *objects) read(hash string) ([]byte, error) {
	var content bytes.Buffer
	err := o.copyTo(&content, hash)
	return content.Bytes(), err
}

// putStep stores a list of changes as the next step of h. Lists are in gob
// format, since file names need not be UTF-8.
func (o *objects) putStep(h *history, changes []change) (step, error) {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(changes); err != nil {
		return step{}, err
	}
	hash, err := o.put(bytes.NewReader(encoded.Bytes()), nil)
	h.Last++
	stored := step{Number: h.Last, Changes: hash}
	for _, c := range changes {
		if c.Before.saved() {
			stored.Bytes += c.Before.Size
		}
		if c.After.saved() {
			stored.Bytes += c.After.Size
		}
	}
	return stored, err
}

// changes returns all the changes of the steps, in order.
func (o *objects) changes(steps ...step) ([]change, error) {
	var all []change
	for _, s := range steps {
		var changes []change
		data, err := o.read(s.Changes)
		if err == nil {
			err = gob.NewDecoder(bytes.NewReader(data)).Decode(&changes)
		}
		if err != nil {
			return nil, fmt.Errorf("read step %d of the undo log: %w", s.Number, err)
		}
		all = append(all, changes...)
	}
	return all, nil
}

// writeAside fills a temporary file in dir, and renames it to the path that
// fill returns. It does not wait for the disk, as a snapshot has many files.
func writeAside(dir string, fill func(io.Writer) (path string, err error)) error {
	file, err := os.CreateTemp(dir, ".new")
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(dir, 0o700); err == nil {
			file, err = os.CreateTemp(dir, ".new")
		}
	}
	if err != nil {
		return err
	}
	path, err := fill(file)
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
	}
	return err
}

func writeGob(path string, value any) error {
	return writeAside(filepath.Dir(path), func(file io.Writer) (string, error) { return path, gob.NewEncoder(file).Encode(value) })
}

func readGob(path string, value any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return gob.NewDecoder(bufio.NewReader(file)).Decode(value)
}
