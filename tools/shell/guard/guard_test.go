package guard_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"homecode/tools"
	"homecode/tools/shell/guard"
)

// workspace makes a home folder with a project in it. The commands here are judged and never run.
func workspace(t testing.TB) tools.Workspace {
	home := tools.Real(t.TempDir()) + "/user"
	project := home + "/project"
	for _, name := range []string{"../.ssh/id", "../notes.txt", "README.md", "main.go", "go.mod", "package.json", "src/a.go", "src/deep/b.go",
		"build/out", ".git/config", ".git/HEAD", "odd/--output=x", "links/plain"} {
		path := filepath.Join(project, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for name, target := range map[string]string{"links/home": home, "links/key": home + "/.ssh/id", "links/deep": "../src/deep", "links/git": "../.git"} {
		if err := os.Symlink(target, filepath.Join(project, name)); err != nil {
			t.Fatal(err)
		}
	}
	return tools.Workspace{Project: project, Dir: project, Writable: project, Home: home, Secret: []string{home + "/.ssh"}}
}

func judge(t *testing.T, w tools.Workspace, command string) guard.Verdict {
	t.Helper()
	verdict, err := guard.Judge(command, w, []string{"HOME=" + w.Home, "USER=user", "TOKEN=hush", "inherited=1"})
	if err != nil {
		t.Errorf("%s: %v", command, err)
	}
	return verdict
}

// table returns the lines of a file in testdata by section. ⏎ stands for a line break.
func table(t testing.TB) map[string][]string {
	text, err := os.ReadFile("testdata/commands.txt")
	if err != nil {
		t.Fatal(err)
	}
	sections, section := map[string][]string{}, ""
	for line := range strings.SplitSeq(string(text), "\n") {
		if name, found := strings.CutPrefix(line, "## "); found {
			section = name
		} else if line != "" {
			sections[section] = append(sections[section], strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return sections
}

func keys(verdict guard.Verdict) []string {
	var list []string
	for _, part := range verdict.Parts {
		list = append(list, part.Key)
	}
	return list
}

func TestVerdicts(t *testing.T) {
	w := workspace(t)
	needs := map[string]tools.Need{"unasked": tools.Nothing, "grantable": tools.Approval, "asks": tools.Approval,
		"ungrantable": tools.Approval, "asks despite grants": tools.FreshApproval, "forbidden": tools.Never}
	for section, lines := range table(t) {
		for _, line := range lines {
			command, wantKeys, _ := strings.Cut(strings.ReplaceAll(line, "PROJECT", w.Project), " → ")
			verdict := judge(t, w, command)
			if want, known := needs[section]; !known || verdict.Need != want {
				t.Errorf("%s: need %d, want %q; parts %q", command, verdict.Need, section, verdict.Parts)
			}
			if got := strings.Join(keys(verdict), ", "); section == "grantable" && got != wantKeys {
				t.Errorf("%s: keys %q, want %q", command, got, wantKeys)
			}
			if section == "ungrantable" && !slices.Contains(keys(verdict), "") {
				t.Errorf("%s: the keys %q would grant it", command, keys(verdict))
			}
			checkConsistent(t, command, verdict)
		}
	}
}

func checkConsistent(t *testing.T, command string, verdict guard.Verdict) {
	t.Helper()
	if verdict.Need == tools.Nothing && (len(verdict.Parts) > 0 || !verdict.Reads) || verdict.Need == tools.Approval && len(verdict.Parts) == 0 {
		t.Errorf("%q: inconsistent verdict %+v", command, verdict)
	}
	for _, part := range verdict.Parts {
		if key := strings.Fields(part.Key); len(key) > len(part.Words) || !slices.Equal(key, part.Words[:len(key)]) {
			t.Errorf("%q: key %q is no prefix of %q", command, part.Key, part.Words)
		}
		if strings.Contains(strings.Join(part.Words, " "), "hush") && !strings.Contains(command, "hush") {
			t.Errorf("%q: a variable's value is in %q", command, part.Words)
		}
	}
}

func TestLinesThatCannotBeJudgedAreErrors(t *testing.T) {
	w := workspace(t)
	for _, command := range []string{"", " \n", "echo 'open", "touch x\n(", "sh -c 'if'", "a\x00b", strings.Repeat("x", 200<<10),
		strings.Repeat("( ", 5000) + "ls" + strings.Repeat(" )", 5000), strings.Repeat("env ", 5000) + "ls", strings.Repeat("cd a;", 20000),
		"echo " + strings.Repeat("$(echo ", 40) + strings.Repeat(")", 40),
		"for a in {1..400}; do for b in {1..400}; do for c in {1..400}; do :; done; done; done"} {
		if verdict, err := guard.Judge(command, w, nil); err == nil {
			t.Errorf("%.40q: got need %d, want an error", command, verdict.Need)
		}
	}
}

func TestHugePatternIsNotExpanded(t *testing.T) {
	verdict := judge(t, workspace(t), "cat {1..9999}"+strings.Repeat("a", 100_000))
	if len(verdict.Parts) != 1 || len(verdict.Parts[0].Words) != 2 {
		t.Errorf("need %d with %d parts", verdict.Need, len(verdict.Parts))
	}
}

func TestOnlyChangingLinesAreMarkedAndNamePaths(t *testing.T) {
	w := workspace(t)
	if verdict := judge(t, w, "cat ../notes.txt"); !verdict.Reads || len(verdict.Named) > 0 {
		t.Errorf("reading outside: %+v", verdict)
	}
	verdict := judge(t, w, "cat go.mod > README.md; cd src && rm -r deep *.go absent ../../notes.txt")
	if want := []string{w.Project + "/README.md", w.Project + "/src/deep", w.Project + "/src/a.go"}; verdict.Reads || !slices.Equal(verdict.Named, want) {
		t.Errorf("got %+v, want %q named", verdict, want)
	}
}

func TestSealedWorkspaceAndSecretsInTheProject(t *testing.T) {
	w := workspace(t)
	w.Sealed = true
	if need := judge(t, w, "cat ../notes.txt").Need; need != tools.Never {
		t.Errorf("sealed: need %d", need)
	}
	w = workspace(t)
	w.Project, w.Dir, w.Writable = w.Home, w.Home, w.Home
	for command, want := range map[string]tools.Need{"cat notes.txt": tools.Nothing, "ls": tools.Nothing, "cat notes.txt | grep x": tools.Nothing,
		"grep -r key .": tools.Approval, "rg key": tools.Approval, "find .": tools.Approval, "cat .ss*/id": tools.Approval, "ls -R": tools.Approval} {
		if need := judge(t, w, command).Need; need != want {
			t.Errorf("%s: need %d, want %d", command, need, want)
		}
	}
}

func TestScriptChangesOnlyUnaskedGit(t *testing.T) {
	script := judge(t, workspace(t), "echo é; git commit -m 'git diff' && timeout 5 git -C src diff HEAD\r\n").Script([]string{"-c", "x=y"})
	if !strings.HasPrefix(script, "echo é; git commit -m 'git diff' && timeout 5 git --no-pager ") ||
		!strings.HasSuffix(script, " -c x=y -C src diff --no-ext-diff --no-textconv HEAD\n") {
		t.Error(script)
	}
}

func FuzzJudge(f *testing.F) {
	w := workspace(f)
	for _, lines := range table(f) {
		for _, line := range lines {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, command string) {
		verdict, err := guard.Judge(command, w, []string{"TOKEN=hush"})
		if err != nil {
			return
		}
		verdict.Script(nil)
		if verdict.Need == tools.Nothing {
			checkConsistent(t, command, verdict)
		}
	})
}

func BenchmarkJudge(b *testing.B) {
	w := workspace(b)
	for b.Loop() {
		if _, err := guard.Judge("cd src && grep -rn TODO *.go | head -20; go test ./... 2>&1 | tail", w, nil); err != nil {
			b.Fatal(err)
		}
	}
}
