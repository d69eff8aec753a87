// Package eval sets an agent tasks in throw-away folders, and judges what it
// leaves by checks that it cannot alter.
package eval

import (
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/tools/txtar"

	"homecode/tools/textfile"
)

// The halves of a set of tasks: one to tune on, and one to report on.
const (
	Tune   = "tune"
	Report = "report"
)

//go:embed tasks
var bundle embed.FS

// Edit is a file's name, a text in it, and what replaces that everywhere. An empty text appends.
type Edit [3]string

// Header is the TOML with which a task's file starts. docs/evaluation.md describes it.
type Header struct {
	Prompt string
	Level  int
	Half   string
	Base   string
	Faults []Edit

	Answer, Wrong   string
	Command, Expect string
	Prepare         string
	Needs           []string

	Solution []Edit
	Reply    string
}

// Task is a project, what is asked of it, and how that is judged.
type Task struct {
	Header
	Name string
	// Project is what the agent starts with, and Check what is laid over its work.
	Project, Check Files
	// Editable, if set, lists the only files that are taken from the agent's work.
	Editable []string
}

// Bundled returns homecode's own tasks.
func Bundled() ([]Task, error) {
	folder, err := fs.Sub(bundle, "tasks")
	if err != nil {
		return nil, err
	}
	return Load(folder)
}

// Load reads a folder of .txtar tasks, or of Aider Polyglot exercises. The easiest come first.
func Load(folder fs.FS) ([]Task, error) {
	entries, err := fs.ReadDir(folder, ".")
	if err != nil {
		return nil, err
	}
	tasks, err := loadExercises(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if !isArchive(entry.Name()) || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		task, err := loadTask(folder, entry.Name())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name(), err)
		}
		tasks = append(tasks, task)
	}
	if len(tasks) == 0 {
		return nil, errors.New("it holds neither .txtar tasks nor Polyglot exercises")
	}
	for i := range tasks { // by name alone, so that a new task moves no other
		tasks[i].Half = cmp.Or(tasks[i].Half, []string{Tune, Report}[sha256.Sum256([]byte(tasks[i].Name))[0]%2])
	}
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Or(a.Level-b.Level, cmp.Compare(a.Name, b.Name)) })
	return tasks, nil
}

func isArchive(name string) bool { return strings.EqualFold(path.Ext(name), ".txtar") }

func readArchive(folder fs.FS, name string) (comment string, files Files, err error) {
	data, err := readFile(folder, name)
	if err != nil {
		return "", nil, err
	}
	archive, files := txtar.Parse([]byte(textfile.Decode(data))), Files{}
	for _, file := range archive.Files {
		if _, twice := files[file.Name]; twice || !fs.ValidPath(file.Name) {
			return "", nil, fmt.Errorf("the file name %q is used twice, or is not a plain path in the project", file.Name)
		}
		files[file.Name] = file.Data
	}
	return string(archive.Comment), files, nil
}

func loadTask(folder fs.FS, file string) (Task, error) {
	header, files, err := readArchive(folder, file)
	if err != nil {
		return Task{}, err
	}
	task := Task{Name: strings.TrimSuffix(file, path.Ext(file)), Project: Files{}, Check: Files{}}
	var unknown *toml.StrictMissingError
	err = toml.NewDecoder(strings.NewReader(header)).DisallowUnknownFields().Decode(&task.Header)
	switch {
	case errors.As(err, &unknown):
		err = fmt.Errorf("unknown key %q", strings.Join(unknown.Errors[0].Key(), "."))
	case err != nil:
	case isArchive(task.Base):
		_, task.Project, err = readArchive(folder, path.Clean(task.Base))
	case task.Base != "":
		task.Project, err = readFolder(folder, path.Clean(task.Base))
	}
	if err != nil {
		return Task{}, err
	}
	for name, data := range files {
		if hidden, isCheck := strings.CutPrefix(name, "check/"); isCheck {
			task.Check[hidden] = data
		} else {
			task.Project[name] = data
		}
	}
	task.Prompt, task.Half = strings.TrimSpace(task.Prompt), strings.ToLower(task.Half)
	if task.Project, err = task.Project.Edited(task.Faults); err != nil {
		return Task{}, err
	}
	return task, task.validate()
}

func (t Task) validate() error {
	switch {
	case t.Prompt == "":
		return errors.New("it has no prompt")
	case !slices.Contains([]string{"", Tune, Report}, t.Half):
		return fmt.Errorf("half is %q, not %s or %s", t.Half, Tune, Report)
	case t.Answer == "" && !t.runsCheck():
		return errors.New("nothing judges it: give an answer, a command, or tests under check/")
	}
	for _, pattern := range []string{t.Answer, t.Wrong, t.Expect} {
		if _, err := regexp.Compile(pattern); err != nil {
			return err
		}
	}
	return nil
}

// Select keeps the tasks of a half, if one is given, whose names match one of the patterns, if any are.
func Select(tasks []Task, half string, patterns []string) ([]Task, error) {
	if !slices.Contains([]string{"", Tune, Report}, half) {
		return nil, fmt.Errorf("the halves are %s and %s, not %q", Tune, Report, half)
	}
	named := map[string]bool{}
	for _, pattern := range patterns {
		found := false
		for _, task := range tasks {
			if matches, _ := path.Match(pattern, task.Name); matches || pattern == task.Name {
				named[task.Name], found = true, true
			}
		}
		if !found {
			return nil, fmt.Errorf("no task is named %q; --list shows them", pattern)
		}
	}
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(task Task) bool {
		return half != "" && task.Half != half || len(patterns) > 0 && !named[task.Name]
	})
	if len(tasks) == 0 {
		return nil, fmt.Errorf("none of these tasks is in the %s half", half)
	}
	return tasks, nil
}

// Edited returns a copy with the edits made.
func (f Files) Edited(edits []Edit) (Files, error) {
	edited := maps.Clone(f)
	for _, edit := range edits {
		name, old, text := edit[0], edit[1], string(edited[edit[0]])
		switch {
		case !fs.ValidPath(name):
			return nil, fmt.Errorf("%q is not a plain path in the project", name)
		case old == "":
			edited[name] = []byte(text + edit[2])
		case strings.Contains(text, old):
			edited[name] = []byte(strings.ReplaceAll(text, old, edit[2]))
		default:
			return nil, fmt.Errorf("%s does not hold %q", name, old)
		}
	}
	return edited, nil
}

// digest names a value by its content.
func digest(value any) string {
	data, _ := json.Marshal(value) // only plain data is given
	return fmt.Sprintf("%.6x", sha256.Sum256(data))
}
