package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"homecode/cmd/internal/termtest"
	"homecode/llama/chat/chattest"
)

type script = []chattest.Reply

// planning is an architect's turn that adds todos.
func planning(todos ...string) script {
	var replies script
	for _, todo := range todos {
		replies = append(replies, chattest.Call("todo_add", "description", todo))
	}
	return append(replies, chattest.Say("Planned."))
}

// coding is a coder's turn that writes a file for a todo.
func coding(id int, file string) script {
	return script{writing(file), chattest.Call("todo_done", "id", id, "note", "wrote "+file)}
}

func writing(file string) chattest.Reply {
	return chattest.Call("write_file", "path", file, "content", "text of "+file+"\n")
}

func saying(texts ...string) (replies script) {
	for _, text := range texts {
		replies = append(replies, chattest.Say(text))
	}
	return replies
}

func (u *user) withTurns(turns ...script) *chattest.Server {
	var replies script
	for _, turn := range turns {
		replies = append(replies, turn...)
	}
	return u.withModel(replies...)
}

func (u *user) room(args ...string) outcome {
	u.t.Helper()
	return u.run(append([]string{"room", "--json", "--bypass-permissions"}, args...)...)
}

// endsRoom checks that the events hold one done, last.
func (o outcome) endsRoom(reason string) {
	o.t.Helper()
	events := o.events()
	equal(o.t, len(o.events("done")), 1)
	equal(o.t, events[len(events)-1].Reason, reason)
}

// boardFile returns the board's path in the form that read and write take.
func (u *user) boardFile() string {
	u.t.Helper()
	found, _ := filepath.Glob(u.path("~/.local/state/homecode/*/*/room/board.md"))
	if len(found) != 1 {
		u.t.Fatalf("boards: %v", found)
	}
	return "~" + strings.TrimPrefix(found[0], u.home)
}

func (u *user) board() string { return u.read(u.boardFile()) }

func awaitRequests(t *testing.T, model *chattest.Server, count int) {
	t.Helper()
	for start := time.Now(); len(model.Requests()) < count; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 30*time.Second {
			t.Fatalf("%d requests came, want %d", len(model.Requests()), count)
		}
	}
}

func TestRoomPlansBuildsReviewsAndFollowsUp(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("AGENT.md", "check: cat c.txt\n")
	u.write("task.md", "\ufeffMake three\r\nfiles\r\n")
	model := u.withTurns(planning("Write the first", "Write the second"), coding(1, "a.txt"), coding(2, "b.txt"),
		planning("Write the third"), coding(3, "c.txt"), saying("All there."))
	u.room("--file", "task.md").expect(0, "Todos done: 3 of 3. Files changed: 3. The check `cat c.txt` passes.").endsRoom("finished")
	contains(t, u.board(), "- version: 1", "- phase: finished", "## [x] 1. Write the first\n- report: wrote a.txt", "## [x] 3. Write the third")

	requests := model.Requests()
	first, second, review := requests[3], requests[5], requests[7]
	equal(t, len(second.Messages), 2)
	equal(t, strings.HasPrefix(second.Last(), "The task:\nMake three\nfiles\n"), true)
	contains(t, second.Last(), "1. [done] Write the first (wrote a.txt)", "Your todo is number 2:\nWrite the second")
	contains(t, review.Last(), "+text of a.txt", "+text of b.txt", "The check `cat c.txt` fails:", "No such file")
	for _, pair := range [][2]chattest.Request{{first, second}, {requests[0], review}} {
		equal(t, fmt.Sprint(pair[0].Messages[0], pair[0].Tools), fmt.Sprint(pair[1].Messages[0], pair[1].Tools))
	}

	u.run("undo").expect(0, "todo 3")
	equal(t, u.read("b.txt")+u.read("c.txt"), "text of b.txt\n(missing)")
	u.room("--continue").expect(1, "no unfinished room").endsRoom("error")
}

func TestRoomForgivesAListAndAMissingTodoDone(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.withTurns(saying("The plan:\n1. **Write** a\n   - in English\n2. Write b\n\nThat is all."), script{writing("a.txt")}, saying("Wrote it."),
		script{chattest.Call("todo_done", "id", 1)}, coding(2, "b.txt"), saying("Done:\n1. a\n2. b", "Nothing is left."))
	u.room("task").expect(0, "Todos done: 2 of 2.", "yours is todo 2")
	contains(t, u.board(), "## [x] 1. Write a\n- in English\n- report: Wrote it.", "## [x] 2. Write b")
}

func TestRoomUndoesAStuckTodo(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	model := u.withTurns(planning("Easy", "Hard"), coding(1, "a.txt"),
		script{writing("junk1.txt")}, saying("I cannot finish this."), script{writing("junk2.txt")}, saying("I can't: the API is gone."),
		planning("Another way"), coding(3, "b.txt"), saying("Fine."))
	u.room("task").expect(0, "Todo 2 is stuck")
	equal(t, u.read("a.txt")+u.read("junk1.txt")+u.read("junk2.txt"), "text of a.txt\n(missing)(missing)")
	contains(t, model.Requests()[7].Last(), "An earlier try failed", "I cannot finish this.")
	contains(t, model.Requests()[9].Last(), "2. [stuck] Hard (The coder said: I can't: the API is gone.)")
	contains(t, u.board(), "## [-] 2. Hard")
}

func TestRoomEndsTruthfully(t *testing.T) {
	t.Parallel()
	idle := func(id int) script { return script{chattest.Call("todo_done", "id", id)} }
	for want, turns := range map[string][]script{
		"planned no todos":            {saying("1. Which language?\n2. Which licence?", "No.")},
		"Stuck: todo 1":               {planning("A"), saying("Done!", "Done!"), saying("Good.", "Good.")},
		"two rounds made no progress": {planning("A"), idle(1), planning("B"), idle(2)},
		"The check `false` fails":     {planning("A"), coding(1, "a.txt"), saying("Good.", "Good.")},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.write("AGENT.md", "check: false\n")
			u.withTurns(turns...)
			u.room("task").expect(3, "Not finished", want, "room --continue").endsRoom("loop")
		})
	}
}

func TestRoomAsksAsUsual(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.withTurns(planning("A"), script{writing("a.txt")}, saying("Not allowed."), coding(1, "a.txt"), saying("Good."))
	u.run("room", "--json", "task").expect(3, "--allow write_file").endsRoom("declined")
	equal(t, u.read("a.txt"), "(missing)")
	u.run("room", "--continue", "--allow", "write_file").expect(0, "[x] 1. A", "Finished.")
}

func TestRoomResumesAfterACrashOnAnEditedBoard(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	model := u.withTurns(planning("A", "B"), coding(1, "a.txt"), script{writing("half.txt"), {Hold: make(chan struct{})}},
		coding(2, "b.txt"), coding(3, "c.txt"), saying("Good."))
	crashing := u.command("room", "--bypass-permissions", "task")
	if err := crashing.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = crashing.Process.Kill() }()
	awaitRequests(t, model, 7)
	u.room("another task").expect(1, "another room is at work").endsRoom("error")
	_ = crashing.Process.Kill()
	_ = crashing.Wait()

	edited := strings.Replace(u.board(), "[x]", "[X]", 1) + "\n## [] Mine\n\n## Ideas\nkeep this\n"
	u.write(u.boardFile(), "\ufeff"+strings.ReplaceAll(edited, "\n", "\r\n"))
	u.room("--continue").expect(0, "Todos done: 3 of 3. Files changed: 4.")
	contains(t, model.Requests()[7].Last(), "The task:\ntask", "1. [done] A", "cut short")
	contains(t, u.board(), "## [x] 3. Mine", "## Ideas\nkeep this")
}

func TestAnOldBoardNeverEndsANewTask(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	model := u.withTurns(planning("Old"), coding(1, "a.txt"), saying("Good."), planning("New"), coding(1, "b.txt"), saying("Good."))
	u.room("one").expect(0)
	u.room("two").expect(0, "Todos done: 1 of 1. Files changed: 1.")
	equal(t, strings.Contains(model.Requests()[9].Last(), "text of a.txt"), false)
	kept, _ := os.ReadDir(filepath.Dir(u.path(u.boardFile())))
	contains(t, fmt.Sprint(kept), "board-")

	newer := strings.Replace(u.board(), "version: 1", "version: 2", 1)
	u.write(u.boardFile(), newer)
	u.room("three").expect(1, "needs a newer homecode")
	u.room("--continue").expect(1, "needs a newer homecode")
	equal(t, u.board(), newer)
}

func TestRoomRefusesWrongUsage(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("empty.md", " \r\n")
	for _, args := range [][]string{{}, {" "}, {"task", "--continue"}, {"task", "--file", "empty.md"}, {"--file", "empty.md"}} {
		u.room(args...).expect(2)
	}
	u.room("--file", "missing.md").expect(1, "missing.md")
}

func TestRoomInATerminalTakesNotesAndStops(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string]string{"esc": termtest.Esc, "command": "/stop " + termtest.Enter} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			hold := make(chan struct{})
			first := coding(1, "a.txt")
			first[0].Hold = hold
			model := u.withTurns(planning("First", "Second"), first, coding(2, "b.txt"), saying("Good."))
			terminal := u.terminal("room", "--bypass-permissions", "task")
			terminal.WaitForScreen("[>] 1. First")
			terminal.WaitForScreen("[ ] 2. Second")
			terminal.Type("use tabs", termtest.Enter)
			terminal.WaitFor("Noted for the next turn.")
			terminal.Type(keys)
			terminal.WaitFor("Stopping after this turn.")
			close(hold)
			equal(t, terminal.Wait(), 130)
			contains(t, terminal.Text(), "[x] 1. First", "homecode room --continue")
			equal(t, terminal.Restored(), true)

			terminal = u.terminal("room", "--continue")
			terminal.WaitFor("+text of b.txt")
			terminal.Until("the room to finish", func() bool {
				if len(model.Requests()) == 6 {
					time.Sleep(time.Second) // a question ignores keys that come too soon
					terminal.Type("y", termtest.Enter)
				}
				return strings.Contains(terminal.Text(), "Finished.")
			})
			equal(t, terminal.Wait(), 0)
			contains(t, model.Requests()[5].Last(), "use tabs")
		})
	}
}

func TestASecondEscStopsTheRoomAtOnce(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.withModel(chattest.Reply{Text: "Thinking", Hold: make(chan struct{})})
	terminal := u.terminal("room", "task")
	terminal.WaitFor("architect, planning")
	terminal.Type(termtest.Esc)
	terminal.WaitFor("Stopping after this turn.")
	terminal.Until("the room to stop", func() bool {
		terminal.Type(termtest.Esc)
		time.Sleep(200 * time.Millisecond)
		return strings.Contains(terminal.Text(), "Stopped.")
	})
	equal(t, terminal.Wait(), 130)
}
