package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type language int

const (
	golang language = iota
	javascript
	python
)

func (l language) testCommand() string {
	return [...]string{"go test .", "node --test", "python3 -m unittest"}[l]
}

// passed is a pattern for the output of tests that pass.
func (l language) passed() string { return [...]string{`(?m)^ok\s`, `\bfail 0\b`, `(?m)^OK\b`}[l] }

// source is a pinned release of a Go module, or of a package on npm or PyPI.
type source struct {
	language      language
	name, version string
}

// command runs a program to its end and returns its standard output.
func command(ctx context.Context, dir string, environ []string, args ...string) ([]byte, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, environ, &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, output, &complaints)
	}
	return output, nil
}

// fetch returns a folder with the source's files, which it downloads under store if need be.
func (s source) fetch(ctx context.Context, store string) (string, error) {
	if err := os.MkdirAll(store, 0o755); err != nil {
		return "", err
	}
	if s.language == golang {
		var module struct{ Dir string }
		output, err := command(ctx, os.TempDir(), nil, "go", "mod", "download", "-json", s.name+"@"+s.version)
		if err == nil {
			err = json.Unmarshal(output, &module)
		}
		return module.Dir, err
	}
	dir := filepath.Join(store, s.name+"-"+s.version)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial, err := os.MkdirTemp(store, "partial")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	script := `npm pack --silent "$1@$2" && tar xzf ./*.tgz`
	if s.language == python {
		script = `python3 -m pip download -q --no-deps --only-binary :all: "$1==$2" && python3 -m zipfile -e ./*.whl package && rm -r package/*.dist-info`
	}
	if _, err := command(ctx, partial, nil, "sh", "-c", script, "sh", s.name, s.version); err != nil {
		return "", err
	}
	return dir, os.Rename(filepath.Join(partial, "package"), dir)
}

// checkout makes a git repository of a source and some more files. Each has a
// path of its own, so that no run finds another's test results or history.
func (b *bench) checkout(ctx context.Context, s source, added map[string]string) (string, error) {
	original, err := s.fetch(ctx, b.sources)
	if err != nil {
		return "", err
	}
	b.checkouts++
	dir := filepath.Join(b.dir, fmt.Sprint(b.checkouts), filepath.Base(s.name))
	err = os.CopyFS(dir, os.DirFS(original))
	for name, content := range added {
		err = errors.Join(err, write(filepath.Join(dir, name), content))
	}
	if err != nil {
		return "", err
	}
	_, err = command(ctx, dir, b.environ(b.dir), "sh", "-c", "git init -q && git add . && git -c user.name=bench -c user.email= commit -qm Start")
	return dir, err
}

func write(path, content string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}

func (b *bench) test(ctx context.Context, t task, dir string) error {
	_, err := command(ctx, dir, b.environ(b.dir), "sh", "-c", t.source.language.testCommand())
	return err
}

// pose sets a task up, and returns its folder and what its file holds.
// Seeing the tests fail also warms the compiler's cache, for either agent alike.
func (b *bench) pose(ctx context.Context, t task) (dir, content string, err error) {
	if dir, err = b.checkout(ctx, t.source, map[string]string{t.testFile: t.test}); err != nil {
		return "", "", err
	}
	if b.test(ctx, t, dir) == nil {
		return "", "", errors.New("the tests pass before the change")
	}
	data, err := os.ReadFile(filepath.Join(dir, t.file))
	return dir, string(data), err
}

// verify checks that the file has the change and no other, and that the tests pass.
func (b *bench) verify(ctx context.Context, t task, dir, before string) error {
	after, err := os.ReadFile(filepath.Join(dir, t.file))
	if err != nil {
		return err
	}
	if string(after) != strings.Replace(before, t.old, t.new, 1) {
		return fmt.Errorf("%s does not hold just the change", t.file)
	}
	return b.test(ctx, t, dir)
}
