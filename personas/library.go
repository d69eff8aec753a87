// Package personas holds the texts that make an agent: personas, which are
// voices, and roles, which are jobs. Each is bundled or a file of the user's,
// and the user's file shadows its bundled namesake.
package personas

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"

	"homecode/tools"
	"homecode/tools/textfile"
)

const (
	// maxFile bounds a persona, role or guide, in bytes.
	maxFile    = 32 << 10
	baseSuffix = ".bundled-base.md"
	// earlierDir keeps each text that was replaced or removed.
	earlierDir = "earlier"
)

//go:embed voices roles guide.md
var bundled embed.FS

// ErrUnknown means that a library has no text of that name.
var ErrUnknown = errors.New("there is no")

var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pN_-]{0,39}$`) })

// Library is one kind of text: the bundled ones and the user's folder of them.
type Library struct {
	kind, bundledDir, dir string
}

// Personas returns the library of personas, given the config folder.
func Personas(configDir string) Library {
	return Library{kind: "persona", bundledDir: "voices", dir: filepath.Join(configDir, "personas")}
}

// Roles returns the library of roles, given the config folder.
func Roles(configDir string) Library {
	return Library{kind: "role", bundledDir: "roles", dir: filepath.Join(configDir, "roles")}
}

// Entry is one text of a library.
type Entry struct {
	Name, Text string
	// Path is the user's file. It is empty for a bundled text.
	Path string
	// Shadows means that the user's file hides a bundled text.
	Shadows bool
}

// cleanName returns a name in lower case, or an error if it could not be a file in the folder.
func (l Library) cleanName(name string) (string, error) {
	name = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(name)), ".md")
	if !validName().MatchString(name) {
		return "", fmt.Errorf("%q cannot name a %s: use up to 40 letters, digits, - and _", tools.Head(name, 60), l.kind)
	}
	return name, nil
}

// Names returns the bundled names and the user's, sorted.
func (l Library) Names() []string {
	own, _ := os.ReadDir(l.dir) // no folder, no names
	shipped, _ := bundled.ReadDir(l.bundledDir)
	var names []string
	for _, file := range append(own, shipped...) {
		if name, err := l.cleanName(file.Name()); err == nil && strings.EqualFold(file.Name(), name+".md") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// path returns the user's file for a name, in whatever letter case it was saved.
func (l Library) path(name string) string {
	files, _ := os.ReadDir(l.dir) // no folder, no file yet
	for _, file := range files {
		if strings.EqualFold(file.Name(), name+".md") {
			return filepath.Join(l.dir, file.Name())
		}
	}
	return filepath.Join(l.dir, name+".md")
}

func (l Library) bundledText(name string) (string, bool) {
	text, err := bundled.ReadFile(l.bundledDir + "/" + name + ".md")
	return strings.TrimSpace(string(text)), err == nil
}

// Get returns the user's text of that name, else the bundled one.
func (l Library) Get(name string) (Entry, error) {
	name, err := l.cleanName(name)
	if err != nil {
		return Entry{}, err
	}
	original, isBundled := l.bundledText(name)
	path := l.path(name)
	text, err := textfile.Read(path, maxFile)
	switch {
	case errors.Is(err, fs.ErrNotExist) && isBundled:
		return Entry{Name: name, Text: original}, nil
	case errors.Is(err, fs.ErrNotExist):
		return Entry{}, fmt.Errorf("%w %s %q. There are: %s", ErrUnknown, l.kind, name, strings.Join(l.Names(), ", "))
	case err != nil:
		return Entry{}, err
	case strings.TrimSpace(text) == "":
		return Entry{}, fmt.Errorf("%s is empty", path)
	}
	l.keepBase(name)
	return Entry{Name: name, Text: strings.TrimRight(text, " \t\n"), Path: path, Shadows: isBundled}, nil
}

// keepBase records the bundled text as it was when the user first shadowed it.
// It is only an aid to Diff, so a read-only folder is no error.
func (l Library) keepBase(name string) {
	path := filepath.Join(l.dir, name+baseSuffix)
	if original, isBundled := l.bundledText(name); isBundled {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			_ = renameio.WriteFile(path, []byte(original+"\n"), 0o644)
		}
	}
}

// check returns the clean name, or why the text cannot be stored under it.
func (l Library) check(name, text string) (string, error) {
	if size := len(strings.TrimSpace(text)); size == 0 || size >= maxFile {
		return "", fmt.Errorf("a %s needs a text of up to %d KiB", l.kind, maxFile>>10)
	}
	return l.cleanName(name)
}

// Put stores a text as the user's, keeping any that it replaces.
func (l Library) Put(name, text string) (Entry, error) {
	name, err := l.check(name, text)
	if err != nil {
		return Entry{}, err
	}
	err = os.MkdirAll(l.dir, 0o700)
	if err == nil {
		err = l.keepEarlier(name)
	}
	if err == nil {
		err = renameio.WriteFile(tools.Real(l.path(name)), []byte(strings.TrimSpace(text)+"\n"), 0o644)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("save the %s: %w", l.kind, err)
	}
	return l.Get(name)
}

func (l Library) keepEarlier(name string) error {
	text, err := os.ReadFile(l.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	dir := filepath.Join(l.dir, earlierDir)
	if err := errors.Join(err, os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, name+time.Now().Format(".20060102-150405.000000000")+".md"), text, 0o644)
}

// Remove deletes the user's text and its base, keeping a copy among the earlier ones.
func (l Library) Remove(name string) error {
	entry, err := l.Get(name)
	if err != nil {
		return err
	}
	if entry.Path == "" {
		return fmt.Errorf("%s is bundled, and cannot be removed", entry.Name)
	}
	if err := l.keepEarlier(entry.Name); err != nil {
		return fmt.Errorf("keep a copy of the %s: %w", l.kind, err)
	}
	return errors.Join(os.Remove(entry.Path), os.RemoveAll(filepath.Join(l.dir, entry.Name+baseSuffix)))
}

// Diff returns what the user changed in a shadow, and what updates have
// changed in the bundled text since.
func (l Library) Diff(name string) (own, upstream string, err error) {
	entry, err := l.Get(name)
	if err != nil {
		return "", "", err
	}
	if !entry.Shadows {
		return "", "", fmt.Errorf("%s shadows no bundled %s, so there is nothing to compare", entry.Name, l.kind)
	}
	base, err := textfile.Read(filepath.Join(l.dir, entry.Name+baseSuffix), maxFile)
	if err != nil {
		return "", "", err
	}
	now, _ := l.bundledText(entry.Name)
	return diff("bundled then", "yours", base, entry.Text), diff("bundled then", "bundled now", base, now), nil
}

func diff(oldName, newName, before, after string) string {
	line := func(text string) string { return strings.TrimPrefix(strings.TrimSpace(text)+"\n", "\n") }
	return udiff.Unified(oldName, newName, line(before), line(after))
}
