package room

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"homecode/tools/memory/entries"
	"homecode/tools/undo"
)

const (
	boardVersion = 1
	// maxOpen bounds the todos that wait at once, and maxTodo the bytes of each.
	maxOpen, maxTodo = 50, 4000

	taskHeading, noteHeading = "Task", "Note"
	// The fields of a todo.
	reportField, triesField, markField = "report", "failed tries", "undo mark"
)

// Status is what stands in a todo's checkbox.
type Status string

// The states of a todo.
const (
	Open  Status = " "
	Done  Status = "x"
	Stuck Status = "!"
	// Dropped is a stuck todo that later ones replace, or one that the user struck out.
	Dropped Status = "-"
)

// The phases of a task.
const (
	planning = "planning"
	building = "building"
	finished = "finished"
)

// Todo is one step of the plan.
type Todo struct {
	ID          int
	Status      Status
	Description string
	// Report is the coder's note, or why the last try failed.
	Report string

	tries int
	// mark is where the undo log stood before the first try, if started.
	mark    undo.Mark
	started bool
	// entry is its place in the file.
	entry int
}

// Plan is what a board says at one moment.
type Plan struct {
	Task  string
	Notes []string
	Todos []Todo
	// run names the task's changes in the undo log.
	run, phase string
}

// With returns the todos in one state.
func (p Plan) With(status Status) []Todo {
	return slices.DeleteFunc(slices.Clone(p.Todos), func(todo Todo) bool { return todo.Status != status })
}

func (p Plan) todo(id int) (Todo, bool) {
	if i := slices.IndexFunc(p.Todos, func(todo Todo) bool { return todo.ID == id }); i >= 0 {
		return p.Todos[i], true
	}
	return Todo{}, false
}

// Board is a project's todos, in a Markdown file that people may edit at any time.
type Board struct {
	// Path is the file.
	Path string

	file *entries.File
	// assigned is the todo that the room has given the coder, or zero.
	assigned int
}

// OpenBoard returns the board in a folder, without touching it.
func OpenBoard(dir string) *Board {
	path := filepath.Join(dir, "board.md")
	return &Board{Path: path, file: entries.Open(path, "The room's board")}
}

var todoHeading = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\[[\s\x{a0}]*([^\]\s\x{a0}]?)[\s\x{a0}]*\][\s\x{a0}]*(?:(\d{1,6})[.):][\s\x{a0}]+)?(.+)$`)
})

// Read returns the plan. Without a file it is empty.
func (b *Board) Read() (Plan, error) {
	document, err := b.file.Read()
	if err != nil {
		return Plan{}, fmt.Errorf("read the board: %w", err)
	}
	return b.parse(document)
}

func (b *Board) parse(document *entries.Document) (Plan, error) {
	if document.Top.Int("version") > boardVersion {
		return Plan{}, fmt.Errorf("%s needs a newer homecode", b.Path)
	}
	plan := Plan{run: document.Top.Field("run"), phase: strings.ToLower(document.Top.Field("phase"))}
	for i, entry := range document.Entries {
		switch parts := todoHeading().FindStringSubmatch(entry.Heading); {
		case strings.EqualFold(entry.Heading, taskHeading):
			plan.Task = entry.Text()
		case strings.EqualFold(entry.Heading, noteHeading):
			plan.Notes = append(plan.Notes, entry.Text())
		case parts != nil:
			todo := Todo{
				Status: Status(cmp.Or(strings.ToLower(parts[1]), " ")), Report: entry.Field(reportField),
				Description: strings.TrimSpace(parts[3] + "\n" + entry.Text(reportField, triesField, markField)),
				tries:       entry.Int(triesField), mark: undo.Mark(entry.Int(markField)), started: entry.Field(markField) != "", entry: i,
			}
			if !slices.Contains([]Status{Open, Done, Stuck, Dropped}, todo.Status) {
				return Plan{}, fmt.Errorf("%s: the box of %q must be [ ], [x], [!] or [-]", b.Path, entry.Heading)
			}
			todo.ID, _ = strconv.Atoi(parts[2]) // zero where a person gave none
			plan.Todos = append(plan.Todos, todo)
		}
	}
	number(plan.Todos)
	return plan, nil
}

// number gives the next numbers to the todos that a person added without one, or copied.
func number(todos []Todo) {
	last, taken := lastID(todos), map[int]bool{0: true}
	for i := range todos {
		if taken[todos[i].ID] {
			last++
			todos[i].ID = last
		}
		taken[todos[i].ID] = true
	}
}

func lastID(todos []Todo) (last int) {
	for _, todo := range todos {
		last = max(last, todo.ID)
	}
	return last
}

func heading(todo Todo) string {
	title, _, _ := strings.Cut(todo.Description, "\n")
	return fmt.Sprintf("[%s] %d. %s", todo.Status, todo.ID, title)
}

// update changes what the file holds now, and leaves the rest of it as it is.
func (b *Board) update(change func(*entries.Document, Plan) error) error {
	return b.file.Update(func(document *entries.Document) error {
		plan, err := b.parse(document)
		if err != nil {
			return err
		}
		document.Top.SetInt("version", boardVersion)
		if plan.run == "" {
			document.Top.Set("run", "room-"+strings.ToLower(rand.Text()[:10]))
		}
		for _, todo := range plan.Todos { // numbers, once given, must not move
			document.Entries[todo.entry].Heading = heading(todo)
		}
		return change(document, plan)
	})
}

// add returns the todo's number, and whether it is new.
func (b *Board) add(description string) (id int, added bool, err error) {
	description = strings.TrimSpace(strings.ReplaceAll(description, "\r", ""))
	if description == "" || len(description) > maxTodo {
		return 0, false, fmt.Errorf("describe one small change in 1 to %d characters", maxTodo)
	}
	err = b.update(func(document *entries.Document, plan Plan) error {
		open := plan.With(Open)
		if i := slices.IndexFunc(open, func(todo Todo) bool { return sameWords(todo.Description, description) }); i >= 0 {
			id, added = open[i].ID, false
			return nil
		}
		if len(open) >= maxOpen {
			return fmt.Errorf("%d todos are open, which is the most. Add no more, and answer briefly", maxOpen)
		}
		id, added = lastID(plan.Todos)+1, true
		_, details, _ := strings.Cut(description, "\n")
		document.Entries = append(document.Entries, entries.New(heading(Todo{ID: id, Status: Open, Description: description}), details))
		return nil
	})
	return id, added, err
}

func sameWords(a, b string) bool { return strings.EqualFold(entries.OneLine(a), entries.OneLine(b)) }

// set writes one todo's state. A todo that a person has deleted stays deleted.
func (b *Board) set(id int, change func(*Todo)) error {
	return b.update(func(document *entries.Document, plan Plan) error {
		todo, found := plan.todo(id)
		if !found {
			return nil
		}
		change(&todo)
		entry := &document.Entries[todo.entry]
		entry.Heading = heading(todo)
		for _, field := range [][2]string{{reportField, todo.Report}, {triesField, countOrNothing(todo.tries)}, {markField, markOrNothing(todo)}} {
			if field[1] != "" {
				entry.Set(field[0], field[1])
			} else {
				removeField(entry, field[0])
			}
		}
		return nil
	})
}

func countOrNothing(count int) string {
	if count == 0 {
		return ""
	}
	return strconv.Itoa(count)
}

// markOrNothing drops the mark of a closed todo, so that reopening it cannot undo those after it.
func markOrNothing(todo Todo) string {
	if !todo.started || todo.Status != Open {
		return ""
	}
	return fmt.Sprint(todo.mark)
}

func removeField(entry *entries.Entry, key string) {
	entry.Body = strings.Join(slices.DeleteFunc(strings.Split(entry.Body, "\n"), func(line string) bool {
		return entries.Entry{Body: line}.Fields(key) != nil
	}), "\n")
}

func (b *Board) setPhase(phase string) error {
	return b.update(func(document *entries.Document, _ Plan) error {
		document.Top.Set("phase", phase)
		return nil
	})
}

// AddNote passes the user's words to every later turn.
func (b *Board) AddNote(text string) error {
	return b.update(func(document *entries.Document, _ Plan) error {
		document.Entries = append(document.Entries, entries.New(noteHeading, text))
		return nil
	})
}

// start gives a task a new board. It returns where it kept the old one, if there was one.
func (b *Board) start(task string) (kept string, err error) {
	document, err := b.file.Read()
	if err == nil && document.Top.Int("version") > boardVersion {
		_, err = b.parse(document)
	}
	if err != nil {
		return "", err
	}
	kept = filepath.Join(filepath.Dir(b.Path), "board-"+time.Now().Format("20060102-150405.000")+".md")
	if err := os.Rename(b.Path, kept); errors.Is(err, fs.ErrNotExist) {
		kept = ""
	} else if err != nil {
		return "", fmt.Errorf("keep the old board: %w", err)
	}
	return kept, b.update(func(document *entries.Document, _ Plan) error {
		document.Top.Set("phase", planning)
		document.Entries = []entries.Entry{entries.New(taskHeading, task)}
		return nil
	})
}

// claim keeps other rooms off the board until the lock is closed or the process ends.
func (b *Board) claim() (*flock.Flock, error) {
	if err := os.MkdirAll(filepath.Dir(b.Path), 0o700); err != nil {
		return nil, fmt.Errorf("open the board: %w", err)
	}
	lock := flock.New(filepath.Join(filepath.Dir(b.Path), "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("lock the board: %w", err)
	} else if !locked {
		return nil, errors.New("another room is at work in this project; stop it first")
	}
	return lock, nil
}
