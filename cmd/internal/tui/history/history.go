// Package history keeps what the user has typed, in a file that several
// homecodes may share.
//
// After a line with the format's version, each line is an entry, oldest first.
// An entry that is not plain text on one line is quoted as in Go.
package history

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/google/renameio/v2"
)

const (
	headerPrefix = "# homecode history "
	header       = headerPrefix + "1"
	// A file past maxFile is cut to its newer half. An entry past maxEntry is not saved.
	maxFile  = 1 << 20
	maxEntry = 64 << 10
	lockWait = time.Second
)

// Load returns the entries of the file at path. A missing file has none.
func Load(path string) ([]string, error) {
	lines, err := read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the input history: %w", err)
	}
	for i, line := range lines {
		if entry, err := strconv.Unquote(line); err == nil && line[0] == '"' {
			lines[i] = entry
		}
	}
	return lines, nil
}

func read(path string) ([]string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines := strings.FieldsFunc(strings.TrimPrefix(string(data), "\ufeff"), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 || !strings.HasPrefix(lines[0], headerPrefix) {
		return lines, nil
	}
	if strings.TrimSpace(lines[0]) != header {
		return nil, fmt.Errorf("%s was written by a newer homecode", path)
	}
	return lines[1:], nil
}

// Append adds an entry to the file at path, unless it repeats the last one.
func Append(path, entry string) error {
	if len(entry) > maxEntry {
		return nil
	}
	if strings.ContainsAny(entry, "\r\n") || strings.HasPrefix(entry, `"`) {
		entry = strconv.Quote(entry)
	}
	if err := appendLine(path, entry); err != nil {
		return fmt.Errorf("save the input history: %w", err)
	}
	return nil
}

func appendLine(path, line string) error {
	file, err := lock(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines, err := read(path)
	if err != nil || len(lines) > 0 && lines[len(lines)-1] == line {
		return err
	}
	text := strings.Join(append(lines, line), "\n") + "\n"
	if len(text) > maxFile {
		_, text, _ = strings.Cut(text[len(text)-maxFile/2:], "\n")
	}
	// The file may be a link into the user's dotfiles, or to /dev/null to keep no history.
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	if err := file.Chmod(0o600); err != nil { // the new file takes the old one's mode
		return err
	}
	return renameio.WriteFile(path, []byte(header+"\n"+text), 0o600, renameio.WithTempDir(filepath.Dir(path)))
}

// lock locks the file itself, which leaves no second file in the home folder.
// A writer replaces the file, so a lock counts only if path still names it.
func lock(path string) (*os.File, error) {
	for deadline := time.Now().Add(lockWait); ; time.Sleep(time.Millisecond) {
		file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			return nil, err
		}
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			held, _ := file.Stat()
			if named, _ := os.Stat(path); os.SameFile(held, named) {
				return file, nil
			}
		}
		file.Close()
		if err != nil && time.Now().After(deadline) {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
}

// Search returns the index of the newest entry before from that contains query, in any letter case, or -1.
func Search(entries []string, query string, from int) int {
	query = strings.ToLower(query)
	for i, entry := range slices.Backward(entries[:from]) {
		if strings.Contains(strings.ToLower(entry), query) {
			return i
		}
	}
	return -1
}
