package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"
)

// Save sets one top-level key of config.toml and leaves the rest of the file as
// the user wrote it. It refuses a value, or a file, that Load would refuse.
func Save(paths Paths, key string, value any) error {
	c := defaults(paths)
	s, err := findSetting(c.settings(), key)
	if err != nil {
		return fmt.Errorf("save %q: %w", key, err)
	}
	var assignment strings.Builder
	if err := toml.NewEncoder(&assignment).SetTablesInline(true).Encode(map[string]any{s.key: value}); err != nil {
		return fmt.Errorf("save %s: %w", key, err)
	}
	_, literal, ok := strings.Cut(strings.TrimSpace(assignment.String()), " = ")
	if !ok {
		return fmt.Errorf("save %s: no value", key)
	}
	return EditFile(paths, paths.ConfigFile(), func(text string) (string, error) {
		if text == "" {
			text = fmt.Sprintf("version = %d\n", formatVersion)
		}
		if err := c.applyFile(text); err != nil {
			return "", err
		}
		text = assign(text, s.key, literal)
		return text, c.applyFile(text)
	})
}

// assign replaces a top-level key's value, or adds the key after the last one.
func assign(text, key, literal string) string {
	end := 0
	for _, s := range statements(text) {
		if s.end == 0 {
			break
		}
		if len(s.path) == 1 && sameKey(s.path[0], key) {
			old := strings.TrimLeft(text[s.keyEnd:s.end], " \t=")
			return text[:s.end-len(old)] + literal + text[s.end:]
		}
		end = s.end
	}
	line := key + " = " + literal + "\n"
	if end == 0 {
		return line + text
	}
	comment, rest, _ := strings.Cut(text[end:], "\n")
	return text[:end] + comment + "\n" + line + rest
}

// EditFile replaces a file of the config folder with what edit makes of its
// text, atomically and under a lock. It keeps the file's mode, line endings and
// UTF-8 byte-order mark, and writes through a symlink.
func EditFile(paths Paths, path string, edit func(text string) (string, error)) error {
	if err := editFile(paths, path, edit); err != nil {
		return fmt.Errorf("save %s: %w", filepath.Base(path), err)
	}
	return nil
}

func editFile(paths Paths, path string, edit func(text string) (string, error)) error {
	if err := errors.Join(paths.CreatePrivate(), os.MkdirAll(paths.Config, 0o700)); err != nil {
		return err
	}
	// The lock lives outside the config folder, which people keep in git.
	lock := flock.New(filepath.Join(paths.State, "config.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()

	text, err := ReadFile(path)
	if err != nil {
		return err
	}
	raw, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.Count(text, "\uFFFD") > bytes.Count(raw, []byte("\uFFFD")) {
		return errors.New("some of its characters would be lost; save the file as UTF-8 first")
	}
	if text, err = edit(text); err != nil {
		return err
	}
	if bytes.Contains(raw, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	if bytes.HasPrefix(raw, []byte("\uFEFF")) {
		text = "\uFEFF" + text
	}
	return writeThrough(path, text)
}

// writeThrough replaces the file that path leads to. Opening it first creates
// the target of a dangling symlink, and respects a read-only file.
func writeThrough(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return renameio.WriteFile(target, []byte(text), 0o600)
}
