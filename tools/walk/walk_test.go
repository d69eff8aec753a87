package walk_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"homecode/tools"
	"homecode/tools/walk"
	"homecode/tools/walk/walktest"
)

func list(t *testing.T, tree walk.Tree, sub string) []string {
	t.Helper()
	var mutex sync.Mutex
	var found []string
	walktest.Must(t, tree.Files(t.Context(), sub, func(rel string, _ fs.DirEntry) error {
		mutex.Lock()
		defer mutex.Unlock()
		found = append(found, rel)
		return nil
	}))
	slices.Sort(found)
	return found
}

func git(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.Command("git", append([]string{"-c", "core.ignoreCase=false"}, args...)...)
	command.Dir, command.Env = dir, []string{"HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := command.Output()
	walktest.Must(t, err)
	return string(out)
}

func TestAgreesWithGit(t *testing.T) {
	folders := []string{"a", "b", "ab", "x.d", "s p"}
	names := []string{"f.go", "g.log", "c", "1.txt", "{c,d}", "#h", "!i", "e ", ".z", "é.go"}
	pieces := append([]string{"*", "**", "*.go", "*.log", "?", "a*", "*b", "[a-c]", "[!a]*", "[[:digit:]].*", `\#h`, `\!i`, `e\ `, "*.{go,log}", "["}, append(folders, names...)...)
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		path := func(from []string, depth int) string {
			text := ""
			for range depth {
				text += pick(from...) + "/"
			}
			return text
		}
		ignoreFile := func() string {
			text, newline := pick("", "\uFEFF"), pick("\n", "\r\n")
			for range 1 + random.IntN(7) {
				text += pick("", "", "!") + pick("", "", "/", "**/") + path([]string{"a", "b", "*", "**", "a*"}, random.IntN(3)) + pick(pieces...) + pick("", "", "/", " ") + newline
			}
			return text
		}
		files := map[string]string{".gitignore": ignoreFile(), ".git/info/exclude": ignoreFile()}
		for range 60 {
			files[path(folders, random.IntN(4))+pick(names...)] = ""
		}
		for range 3 {
			files[path(folders, 1+random.IntN(2))+".gitignore"] = ignoreFile()
		}
		root := walktest.Project(t, files).Project
		git(t, root, "init", "-q", "--template=")
		want := strings.FieldsFunc(git(t, root, "ls-files", "-oz", "--exclude-standard"), func(r rune) bool { return r == 0 })
		slices.Sort(want)
		got := list(t, walk.Tree{Root: root}, "")
		for name := range files {
			if listed := slices.Contains(want, name); listed != slices.Contains(got, name) || listed == (walk.Tree{Root: root}).Ignores(name) {
				t.Fatalf("seed %d: git lists %q: %v, but not so here\n%s", seed, name, listed, git(t, root, "check-ignore", "-vn", "--", name, ".gitignore"))
			}
		}
	}
}

func TestWhatIsListed(t *testing.T) {
	root := walktest.Project(t, map[string]string{
		".gitignore": "*.log\n!/kept/node_modules\nbuild/\n", "src/a.go": "", "src/a.log": "", "build/out": "", "build/x.log": "",
		"node_modules/m.js": "", "kept/node_modules/m.js": "", "myenv/pyvenv.cfg": "", "env/settings.py": "",
		"target/CACHEDIR.TAG": "", "secret/key": "", "inner/.git/info/exclude": "no", "inner/no": "", "inner/yes.log": "",
		"tree/.git": "gitdir: ../inner/.git/worktrees/t\n", "inner/.git/worktrees/t/commondir": "../..\n", "tree/no": "",
	}).Project
	walktest.Must(t, os.Symlink("src", root+"/link"))
	walktest.Must(t, syscall.Mkfifo(root+"/src/.gitignore", 0o600))
	tree := walk.Tree{Root: root, Skip: []string{root + "/secret"}}
	for sub, want := range map[string]string{
		".":     ".gitignore env/settings.py inner/yes.log kept/node_modules/m.js link src/a.go",
		"src":   "src/a.go",
		"build": "build/out",
	} {
		if got := strings.Join(list(t, tree, sub), " "); got != want {
			t.Errorf("in %s: got %s, want %s", sub, got, want)
		}
	}
	if got := list(t, walk.Tree{Root: root, All: true}, "src"); len(got) != 2 {
		t.Errorf("with All: got %v", got)
	}
}

func TestStopping(t *testing.T) {
	root := walktest.Project(t, map[string]string{"a": "", "b": "", "c/d": ""}).Project
	tree, visits := walk.Tree{Root: root}, 0
	stop := func(string, fs.DirEntry) error { visits++; return fs.SkipAll }
	if err := tree.Files(t.Context(), "", stop); err != nil || visits != 1 {
		t.Errorf("SkipAll: %d visits, %v", visits, err)
	}
	if err := tree.Files(t.Context(), "missing", stop); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing root: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := tree.Files(ctx, "", stop); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestNearest(t *testing.T) {
	ws := walktest.Project(t, map[string]string{"src/api/index.ts": "", "src/ui/index.ts": "", "src/parser.go": "", "README.md": "", "keys/token.txt": "", "a.go": ""})
	ws.Secret = []string{ws.Project + "/keys"}
	for missing, want := range map[string]string{
		"parser.go": "src/parser.go", "src/parsre.go": "src/parser.go", "readme.md": "README.md", "README": "README.md",
		"ui/index.ts": "src/ui/index.ts", "src/api/index.js": "src/api/index.ts", "/app/src/parser.go": "src/parser.go",
		"api": "src/api", "token.txt": "", "keys/tokn.txt": "", "unrelated.rs": "", "b.go": "",
	} {
		if got := walk.Nearest(t.Context(), ws, missing); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", missing, got, want)
		}
	}
	below := tools.Workspace{Project: ws.Project, Dir: filepath.Join(ws.Project, "src"), Writable: ws.Project}
	if got := walk.Nearest(t.Context(), below, "README.md"); got != "../README.md" {
		t.Errorf("from a sub-folder: got %q", got)
	}
}
