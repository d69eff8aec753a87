package workbench

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
	"homecode/tools/textfile"
)

// maxInstructions is more than the largest window could take, in bytes.
const maxInstructions = 1 << 20

var checkLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?im)^[ \t]*(?:[-*][ \t]+)?(?:\\*\\*)?check(?:\\*\\*)?:(?:\\*\\*)?[ \t]*`?([^`\n]*[^`\\s])`?[ \t]*$")
})

// Instructions is what the project tells agents.
type Instructions struct {
	// Files names the files that were read, from the working folder.
	Files []string
	Text  string
	// Check is the command that they name as the project's check, if any, and CheckDir where it runs.
	Check, CheckDir string
}

// instructions reads AGENT.md, else AGENTS.md, at the project's root and in the working folder.
func (w *Workbench) instructions() (Instructions, error) {
	var found Instructions
	for _, dir := range slices.Compact([]string{w.Workspace.Project, w.Workspace.Dir}) {
		path := w.instructionsFile(dir)
		if path == "" {
			continue
		}
		text, err := textfile.Read(path, maxInstructions)
		if err != nil {
			return Instructions{}, err
		}
		found.Files = append(found.Files, w.Workspace.Rel(path))
		found.Text = strings.TrimSpace(found.Text + "\n\n" + strings.TrimSpace(text))
		if line := checkLine().FindStringSubmatch(text); line != nil {
			found.Check, found.CheckDir = line[1], dir
		}
	}
	return found, nil
}

// instructionsFile passes over a link out of the project, by which a cloned repository could read any file.
func (w *Workbench) instructionsFile(dir string) string {
	for _, name := range []string{"AGENT", "Agent", "agent", "AGENTS", "Agents", "agents"} {
		for _, extension := range []string{".md", ".MD"} {
			path := filepath.Join(dir, name+extension)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && w.Workspace.ReadNeed(tools.Real(path)) == tools.Nothing {
				return path
			}
		}
	}
	return ""
}
