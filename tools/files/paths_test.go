package files

import (
	"os"
	"strings"
	"testing"

	"homecode/tools"
)

func TestWritesStayInside(t *testing.T) {
	b := newBench(t, "a.txt", "a", "../home/x", "x", ".git/x", "x", "sub/.git", "x", "conf/homecode/x", "x", "vault/keys/x", "x")
	for link, target := range map[string]string{"out": "../home", "hooks": ".git", "settings": "conf/homecode"} {
		b.must(os.Symlink(target, b.path(link)))
	}
	for path, want := range map[string]string{
		"../home/x": "outside", "~/x": "outside", b.path("../home/new"): "outside", "out/x": "outside", "none/../out/x": "outside", "out/../home/x": "outside",
		".git/x": "git's", ".GIT/new": "git's", "hooks/x": "git's", "sub/.git": "git's",
		"conf/homecode/x": "protected", "Conf/HomeCode/x": "protected", "settings/x": "protected", "vault/keys/x": "protected",
		"": "empty", "a\x00": "not a path",
	} {
		b.refuses(want, "write_file", path, "y")
		b.refuses(want, "append_file", path, "y")
		b.refuses(want, "edit_file", path, "x", "y")
		b.refuses(want, "mkdir", path)
		b.refuses(want, "rm", path)
		b.refuses(want, "mv", path, "b.txt")
		b.refuses(want, "mv", "a.txt", path)
	}
	b.refuses("outside", "mv", "a.txt", "out")
	b.refuses("protected", "mv", "conf", "old")
	b.refuses("protected", "rm", "vault")
	b.refuses("git repository", "rm", "sub")
	b.holds("../home/x", "x")
}

func TestFolderSwappedForLinkWhileAsking(t *testing.T) {
	b := newBench(t, ".git/HEAD", "x")
	action, err := b.plan("write_file", "sub/config", "y")
	b.must(err)
	b.must(os.Symlink(".git", b.path("sub")))
	if _, err := action.Run(t.Context()); err == nil {
		t.Error("the write went through")
	}
	b.lacks(".git/config")
}

func TestModeAndLinksStay(t *testing.T) {
	b := newBench(t, "bin/run", "echo a\n", "locked", "a")
	b.must(os.Chmod(b.path("bin/run"), 0o775))
	b.must(os.Chmod(b.path("locked"), 0o444))
	b.must(os.Symlink("bin/run", b.path("run")))
	b.must(os.Symlink("../home/new", b.path("dangling")))
	b.does("bin/run", "edit_file", "run", "a", "b")
	b.holds("bin/run", "echo b\n")
	if info, err := os.Stat(b.path("bin/run")); err != nil || info.Mode() != 0o775 {
		t.Errorf("got %v, %v", info, err)
	}
	if entries, _ := os.ReadDir(b.path("bin")); len(entries) != 1 {
		t.Errorf("bin holds %v", entries)
	}
	b.refuses("read-only", "edit_file", "locked", "a", "b")
	b.refuses("leads to no file", "write_file", "dangling", "b")
	b.does("Removed run", "rm", "run")
	b.holds("bin/run", "echo b\n")
}

func TestReadNeeds(t *testing.T) {
	b := newBench(t, "a.txt", "a", "../home/x", "x", "../home/state/x", "x")
	b.must(os.Symlink("../home/state/x", b.path("link")))
	for path, want := range map[string]tools.Need{
		"a.txt": tools.Nothing, "~/x": tools.Approval, "~/absent": tools.Approval,
		"~/state/x": tools.Never, "~/State/x": tools.Never, "link": tools.Never, "none/../link": tools.Never,
	} {
		if action, err := b.plan("read_file", path); err != nil || action.Need != want {
			t.Errorf("%s needs %v, %v; want %v", path, action.Need, err, want)
		}
	}
}

func TestRoleWritesItsOwnFolder(t *testing.T) {
	b := newBench(t, "a.txt", "project")
	b.ws.Writable, b.ws.Sealed = b.ws.Home+"/state/notes", true
	b.does("Wrote plan.md", "write_file", "plan.md", "plan")
	b.does("plan", "read_file", "plan.md")
	b.does(b.ws.Writable, "write_file", "a.txt", "note")
	b.does("project", "read_file", "a.txt")
	b.holds("../home/state/notes/a.txt", "note")
	b.refuses("outside your folder", "edit_file", b.path("a.txt"), "project", "x")
	b.refuses("outside your folder", "write_file", "../grants", "x")
	b.refuses("must stay", "rm", ".")
	b.refuses("forbidden", "read_file", "~/x")
}

func TestManage(t *testing.T) {
	b := newBench(t, "a.txt", "a", "b.txt", "b")
	b.does("Made", "mkdir", "x/y")
	b.does("exists already", "mkdir", "x")
	b.refuses("not a folder", "mkdir", "a.txt")
	b.refuses("never overwrites", "mv", "a.txt", "b.txt")
	b.refuses("into itself", "mv", "x", "x/y")
	b.does("to x/a.txt", "mv", "a.txt", "x")
	b.does("to new/b.txt", "mv", "b.txt", "new/")
	b.does("to z.", "mv", "x/", "z/")
	b.holds("z/a.txt", "a")
	for _, root := range []string{".", "z/..", b.ws.Project + "/"} {
		b.refuses("forbidden", "rm", root)
	}
	if action, err := b.plan("rm", "z"); err != nil || !strings.HasSuffix(action.Warning, "1 file: a.txt") {
		t.Errorf("got %+v, %v", action, err)
	}
	b.does("Removed", "rm", "z")
	b.lacks("z")
	b.refuses("did you mean new/b.txt", "rm", "b.txt")
}
