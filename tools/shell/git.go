package shell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/google/renameio/v2"

	"homecode/tools"
)

// repository says where git keeps a project's state.
type repository struct {
	// entry is the project's .git: a folder, or a file that names one.
	entry string
	// own and common differ in a linked worktree.
	own, common string
}

// findRepository follows a .git file only if the folder that it names points
// back, so that writing such a file opens no other repository.
func findRepository(project string) repository {
	entry := filepath.Join(project, ".git")
	own := pathIn(entry, "gitdir: ", project)
	switch {
	case own == "":
	case pathIn(own+"/gitdir", "", own) == entry && tools.Exists(own+"/commondir"):
		return repository{entry, own, pathIn(own+"/commondir", "", own)}
	case pathIn(own+"/config", "worktree = ", own) == project && tools.Exists(own+"/HEAD"):
		return repository{entry, own, own}
	}
	return repository{entry, entry, entry}
}

// pathIn returns the path that follows prefix on a line of a file, taken from base, or "".
func pathIn(file, prefix, base string) string {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if path, found := strings.CutPrefix(strings.TrimSpace(line), prefix); found {
			if !filepath.IsAbs(path) {
				path = base + "/" + path
			}
			return tools.Real(path)
		}
	}
	return ""
}

// outside returns the repository's folders beyond the project, which a commit writes to.
func (r repository) outside(project string) []string {
	if tools.Within(project, r.own) || !tools.Within(r.common, r.own) || !tools.Exists(r.common+"/objects") {
		return nil
	}
	return []string{r.common}
}

// folders returns the git folders of the project and of its submodules.
func (r repository) folders() []string {
	if !tools.Exists(r.own + "/HEAD") {
		return nil
	}
	folders := slices.Compact([]string{r.own, r.common})
	var search func(dir string)
	search = func(dir string) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); entry.IsDir() && tools.Exists(path+"/HEAD") {
				folders = append(folders, path)
				search(path + "/modules")
			} else if entry.IsDir() {
				search(path)
			}
		}
	}
	search(r.own + "/modules")
	return folders
}

// controls returns the paths that decide which programs git runs. Some may not exist.
func (r repository) controls() []string {
	var paths []string
	for _, folder := range r.folders() {
		paths = append(paths, below(folder, "hooks config config.worktree commondir")...)
	}
	if r.entry != r.own {
		paths = append(paths, r.entry)
	}
	return paths
}

// control is the state of one of git's hooks or config files. The zero value is an absent one.
type control struct {
	mode fs.FileMode
	// text is the content, or a symlink's target.
	text string
}

// controlState holds the files below a repository's controls, by path.
type controlState map[string]control

func (r repository) snapshot() controlState {
	state := controlState{}
	for _, root := range r.controls() {
		_ = filepath.Walk(root, func(path string, info fs.FileInfo, _ error) error {
			switch {
			case info == nil || strings.HasSuffix(path, ".sample"):
			case info.Mode()&fs.ModeSymlink != 0:
				target, _ := os.Readlink(path)
				state[path] = control{info.Mode(), target}
			case info.Mode().IsRegular():
				text, _ := os.ReadFile(path)
				state[path] = control{info.Mode(), string(text)}
			}
			return nil
		})
	}
	return state
}

// offerUndo adds to an outcome what has changed since before, with an offer to
// put it back. The making or removal of a whole repository is not such a change.
func (before controlState) offerUndo(after controlState, workspace tools.Workspace, outcome tools.Outcome) tools.Outcome {
	if len(before) == 0 || len(after) == 0 || maps.Equal(before, after) {
		return outcome
	}
	var changed, names []string
	var diff strings.Builder
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if name := workspace.Rel(path); before[path] != after[path] {
			changed, names = append(changed, path), append(names, name)
			diff.WriteString(udiff.Unified(name, name, before[path].text, after[path].text))
		}
	}
	list := strings.Join(names, ", ")
	outcome.Output = withNotice(outcome.Output, "[This changed git's hooks or config: "+list+"]")
	undone := tools.Outcome{Output: withNotice(outcome.Output, "[The user had that change undone.]"), Failed: outcome.Failed, Running: outcome.Running}
	outcome.Then = &tools.Action{
		Need: tools.Offer, Target: "restore " + list, Diff: tools.Bound(diff.String(), tools.MaxOutput),
		Warning: "The command made this change to git's hooks or config, which can make git run programs. Undo it?",
		Run: func(context.Context) (tools.Outcome, error) {
			for _, path := range changed {
				if err := before[path].restore(path); err != nil {
					return tools.Outcome{}, fmt.Errorf("restore %s: %w", path, err)
				}
			}
			return undone, nil
		},
	}
	return outcome
}

// restore runs outside the sandbox, so it follows no symlink that the command may have planted.
func (c control) restore(path string) error {
	dir := filepath.Dir(path)
	if tools.Real(dir) != dir {
		return errors.New("its folder has become a symlink")
	}
	if c == (control{}) {
		return os.RemoveAll(path)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if c.mode&fs.ModeSymlink != 0 {
		return renameio.Symlink(c.text, path)
	}
	return renameio.WriteFile(path, []byte(c.text), c.mode, renameio.WithStaticPermissions(c.mode), renameio.IgnoreUmask())
}

// gitOptions returns the options that turn off the filters which the
// repositories at dirs, and the project's submodules, define for themselves.
// git has no switch for that, and even git status runs them.
func (s *Shell) gitOptions(ctx context.Context, dirs []string) ([]string, error) {
	if len(dirs) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var args, options []string
	for _, folder := range s.repository().folders() {
		args = append(args, "-c", "include.path="+folder+"/config")
	}
	args = append(args, "config", "--show-scope", "--name-only", "--get-regexp", `^filter\.`)
	environ := s.trusted()
	for _, dir := range dirs {
		list := exec.CommandContext(ctx, environ.lookPath("git"), args...)
		list.Dir, list.Env = dir, environ
		output, _ := list.Output() // It fails when nothing matches; other faults stop the command itself too.
		if err := ctx.Err(); err != nil {
			return nil, fmt.Errorf("read git's config: %w", err)
		}
		for line := range strings.Lines(string(output)) {
			scope, key, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
			if scope == "global" || scope == "system" {
				continue
			}
			if !regexp.MustCompile(`^[\w.-]+$`).MatchString(key) {
				return nil, fmt.Errorf("the repository's setting %q cannot be turned off, so git was not run; ask the user to look at it", key)
			}
			options = append(options, "-c", key+"=")
		}
	}
	return options, nil
}
