package eval

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"

	"homecode/tools"
	"homecode/tools/shell"
)

// Site is a throw-away project, with the options of a shell that is confined to it.
type Site struct {
	shell.Options
	// Temp is for commands' temporary files, and State for the agent's own. Both go with the project.
	Temp, State string
	root        string
}

func (r *Runner) newSite(task Task) (Site, error) {
	root, err := os.MkdirTemp("", "homecode-eval-")
	if err != nil {
		return Site{}, fmt.Errorf("make the task's folder: %w", err)
	}
	root = tools.Real(root)
	// CMake projects take their name from the folder.
	project := filepath.Join(root, "work", path.Base(task.Name))
	site := Site{Options: r.Shell, Temp: filepath.Join(root, "tmp"), State: filepath.Join(root, "state"), root: root}
	site.Workspace.Project, site.Workspace.Dir, site.Workspace.Writable = project, project, project
	site.Environ = append(slices.Clip(site.Environ), "TMPDIR="+site.Temp)
	err = errors.Join(os.MkdirAll(project, 0o755), os.Mkdir(site.Temp, 0o700))
	if site.Workspace.IsSecret(project) {
		err = fmt.Errorf("the temp folder %s is hidden from the agent; keep the tasks in a folder of their own", filepath.Dir(root))
	}
	if err != nil {
		site.remove()
	}
	return site, err
}

func (s Site) remove() { _ = os.RemoveAll(s.root) } // what resists is in the temp folder

// run runs a command line in the project, and leaves none of its processes.
func (s Site) run(ctx context.Context, command string, limit time.Duration) (tools.Outcome, error) {
	commands := shell.New(s.Options)
	defer commands.Close()
	action, err := commands.Command(command, limit)
	if err != nil {
		return tools.Outcome{}, err
	}
	outcome, err := action.Run(ctx)
	return outcome, errors.Join(err, ctx.Err())
}

// promptMark stands for the prompt in another agent's command line.
const promptMark = "{prompt}"

// External returns the agent behind a command line, whose standard output is
// its answer. locate returns the absolute path of a program.
func External(line string, locate func(program string) (string, error)) (Solver, error) {
	words, err := shellquote.Split(line)
	if err != nil {
		return nil, err
	}
	if len(words) < 2 || !strings.Contains(strings.Join(words[1:], " "), promptMark) {
		return nil, errors.New("give a program, and " + promptMark + " among its arguments")
	}
	if words[0], err = locate(words[0]); err != nil {
		return nil, err
	}
	for i, word := range words { // The prompt travels in a variable, so that no shell ever parses it.
		words[i] = "'" + strings.NewReplacer("'", `'\''`, promptMark, `'"$HOMECODE_PROMPT"'`).Replace(word) + "'"
	}
	return func(ctx context.Context, site Site, prompt string, transcript io.Writer) (Attempt, error) {
		site.Environ = append(slices.Clip(site.Environ), "HOMECODE_PROMPT="+prompt)
		const answerFile = "answer"
		deadline, _ := ctx.Deadline()
		outcome, err := site.run(ctx, strings.Join(words, " ")+" >"+shellquote.Join(filepath.Join(site.Temp, answerFile)), time.Until(deadline)+time.Second)
		if ctx.Err() == nil && err != nil {
			return Attempt{}, fmt.Errorf("run the agent: %w", err)
		}
		var answer []byte
		if info, err := os.Lstat(filepath.Join(site.Temp, answerFile)); err == nil && info.Mode().IsRegular() {
			answer, _ = readFile(os.DirFS(site.Temp), answerFile) // a flood is no answer
		}
		fmt.Fprintf(transcript, "## Standard error\n%s\n\n## Standard output\n%s\n\n", outcome.Output, answer)
		attempt := Attempt{Answer: string(answer), Ending: "finished"}
		if outcome.Failed {
			attempt.Ending = "error"
		}
		return attempt, nil
	}, nil
}
