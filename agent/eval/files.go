package eval

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// maxProject bounds, in bytes, a task's files and what an agent makes of them.
const maxProject = 64 << 20

var errTooLarge = fmt.Errorf("the files take more than %d MiB", maxProject>>20)

// Files holds contents by their paths from a project's root.
type Files map[string][]byte

func readFile(folder fs.FS, name string) ([]byte, error) {
	file, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxProject+1))
	if len(data) > maxProject {
		return nil, errTooLarge
	}
	return data, err
}

// readFolder returns the plain files below dir. It follows no link, which could
// lead to a solution, and leaves out history, installed packages and build output.
func readFolder(folder fs.FS, dir string) (Files, error) {
	folder, err := fs.Sub(folder, dir)
	if err != nil {
		return nil, err
	}
	files, size := Files{}, 0
	return files, fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("read %s: %w", dir, err)
		case entry.IsDir() && (name == "target" || slices.Contains([]string{".git", "__pycache__", "node_modules", ".venv"}, path.Base(name))):
			return fs.SkipDir
		case !entry.Type().IsRegular():
			return nil
		}
		files[name], err = readFile(folder, name)
		if size += len(files[name]); size > maxProject {
			return errTooLarge
		}
		return err
	})
}

// Write puts the files into a folder. Scripts are made executable.
func (f Files) Write(dir string) error {
	for name, data := range f {
		file, mode := filepath.Join(dir, name), fs.FileMode(0o644)
		if bytes.HasPrefix(data, []byte("#!")) {
			mode = 0o755
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, data, mode)); err != nil {
			return fmt.Errorf("lay out the task: %w", err)
		}
	}
	return nil
}
