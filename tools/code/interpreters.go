package code

import (
	"context"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"sync"

	"homecode/tools"
)

type workspaceKey struct{}

// WithWorkspace lets checks under the returned context use the interpreters that the workspace's user has installed.
func WithWorkspace(ctx context.Context, workspace tools.Workspace) context.Context {
	return context.WithValue(ctx, workspaceKey{}, workspace)
}

// pythons gives the system's Python, then the user's. PATH is not searched: it
// may lead into the project, whose programs must not start unasked.
func pythons(ctx context.Context) iter.Seq[string] {
	return func(yield func(string) bool) {
		if system := systemPython(); system != "" && !yield(system) {
			return
		}
		if workspace, known := ctx.Value(workspaceKey{}).(tools.Workspace); known {
			if own := usersPython(workspace); own != "" {
				yield(own)
			}
		}
	}
}

var systemPython = sync.OnceValue(func() string {
	paths := []string{"/home/linuxbrew/.linuxbrew/bin/python3", "/usr/local/bin/python3", "/usr/bin/python3", "/run/current-system/sw/bin/python3"}
	if runtime.GOOS == "darwin" { // where /usr/bin/python3 may open an installer
		paths = []string{"/opt/homebrew/bin/python3", "/usr/local/bin/python3", "/Library/Developer/CommandLineTools/usr/bin/python3",
			"/Applications/Xcode.app/Contents/Developer/usr/bin/python3"}
	}
	for _, path := range paths {
		if _, err := exec.LookPath(path); err == nil {
			return path
		}
	}
	return ""
})

var installedVersion = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/(?:cpython-)?3\.(\d+)[^/]*/bin/python3$`) })

// usersPython returns the newest Python that pyenv, uv, mise or asdf has installed outside the project, or "".
func usersPython(workspace tools.Workspace) (path string) {
	newest := 0
	for _, folder := range []string{".pyenv/versions", ".local/share/uv/python", ".local/share/mise/installs/python", ".asdf/installs/python"} {
		found, _ := fs.Glob(os.DirFS(workspace.Home), folder+"/*/bin/python3") // the pattern is well formed
		for _, rel := range found {
			version := installedVersion().FindStringSubmatch(rel)
			if version == nil {
				continue
			}
			spelt := filepath.Join(workspace.Home, rel)
			inProject := tools.Within(workspace.Project, spelt) || tools.Within(workspace.Project, tools.Real(spelt))
			if minor, _ := strconv.Atoi(version[1]); minor > newest && !inProject {
				path, newest = spelt, minor
			}
		}
	}
	return path
}
