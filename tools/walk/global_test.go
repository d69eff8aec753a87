package walk_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"homecode/tools/walk"
)

func TestGlobalExcludesAgreeWithGit(t *testing.T) {
	for name, own := range map[string]map[string]string{
		"none":       {},
		"default":    {".config/git/ignore": "*.log\n"},
		"named":      {".gitconfig": "[user]\r\n\tname = a\r\n[Core]\r\n\tExcludesFile = \"~/my #ignore\" ; note\r\n", "my #ignore": "*.log\r\n", ".config/git/ignore": "*.go"},
		"overridden": {".config/git/config": "[core] excludesfile = ~/a\n", ".gitconfig": "[core]\nexcludesfile=~/b\n[x]\nexcludesfile=~/a", "a": "*.go", "b": "*.log"},
		"included":   {".gitconfig": "[include]\npath = more\n", "more": "[core]\nexcludesfile = ~/link\n", "target": "/a.log"},
	} {
		home := t.TempDir()
		for _, files := range []map[string]string{own, {"p/a.go": "", "p/a.log": "", "p/kept.log": "", "p/.gitignore": "!kept.log"}} {
			for path, text := range files {
				path = filepath.Join(home, path)
				if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
		}
		git := exec.Command("sh", "-c", "ln -s target ../link && git init -q && git ls-files --others --exclude-standard")
		git.Dir, git.Env = home+"/p", []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		output, err := git.Output()
		if err != nil {
			t.Fatal(err)
		}
		tree := walk.Tree{Root: git.Dir, Excludes: walk.GlobalExcludes(home, home+"/.config")}
		if got := list(t, tree, ""); !slices.Equal(got, strings.Fields(string(output))) || tree.Ignores("a.log") != (name != "none") {
			t.Errorf("%s: got %q, and git lists %q", name, got, output)
		}
	}
}
