package lisaview

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"homecode/agent/lisa"
	"homecode/cmd/internal/plain"
	"homecode/cmd/internal/termtest"
	"homecode/cmd/internal/tui"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
	"homecode/llama/chat/chattest"
)

// remote is a backend on the scripted model of the parent process.
type remote struct{ chattest.Backend }

func (remote) Info(context.Context) (chat.Info, error) { return chat.Info{Window: 32768}, nil }

// TestMain turns the test binary into Lisa on a terminal when MODEL is set.
func TestMain(m *testing.M) {
	url := os.Getenv("MODEL")
	if url == "" {
		os.Exit(m.Run())
	}
	screen := tui.New(tui.Options{Environ: os.Environ(), HoldWhileTyping: true, InterruptOnSubmit: true})
	options := lisa.Options{Mind: os.Getenv("MIND"), Fast: true, Cycles: 3, Backend: remote{chattest.Backend{Client: chat.New(chat.Endpoint{URL: url})}}}
	view, err := Open(screen, options)
	if err == nil {
		err = view.RunInteractive(context.Background(), screen.Run)
	}
	if err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func inTerminal(t *testing.T, model *chattest.Server, mind string) *termtest.Terminal {
	cmd := exec.Command(os.Args[0])
	cmd.Env = []string{"MODEL=" + model.URL, "MIND=" + mind}
	return termtest.Start(t, cmd, 200, 40)
}

func TestTypingInterruptsHerAndIsNeverGarbled(t *testing.T) {
	model, mind := chattest.Start(t), t.TempDir()
	model.Answer(func(r chattest.Request) chattest.Reply {
		switch {
		case r.ResponseFormat != nil:
			return chattest.Say("Why is the sea salty?")
		case strings.Contains(r.Last(), "says to you"):
			return chattest.Say("You said " + r.Last()[strings.LastIndex(r.Last(), "\n")+1:])
		}
		return chattest.Reply{Text: "pondering " + strings.Repeat("salt and rivers, ", 60), Hold: make(chan struct{})} // it never ends by itself
	})
	terminal := inTerminal(t, model, mind)
	terminal.WaitFor("pondering")
	const line = "wait, one question about the héron"
	for i, key := range line {
		terminal.Type(string(key))
		terminal.WaitForScreen(strings.TrimSpace(line[:i] + string(key)))
	}
	second := inTerminal(t, model, mind)
	if status := second.Wait(); status != 1 || !strings.Contains(second.Text(), "another Lisa") {
		t.Errorf("a second Lisa gave %d: %s", status, second.Text())
	}
	if got := len(model.Requests()); got != 2 {
		t.Errorf("she made %d requests, so she went on while a line was typed", got)
	}
	terminal.Type(termtest.Enter)
	terminal.WaitFor("Lisa: You said " + line)
	terminal.Until("her return to the goal", func() bool { return strings.Count(terminal.Text(), "Thinking: Why is the sea salty?") == 2 })
	for row := range strings.Lines(terminal.Text()) {
		if strings.Contains(row, "héron") && (strings.Contains(row, "salt") || !strings.Contains(row, line)) {
			t.Errorf("a garbled row: %q", row)
		}
	}
	terminal.Type("/quit", termtest.Enter)
	if status := terminal.Wait(); status != 0 || !terminal.Restored() {
		t.Errorf("status %d, restored %t", status, terminal.Restored())
	}
}

func chatter(r chattest.Request) chattest.Reply {
	if r.ResponseFormat == nil && r.Messages[len(r.Messages)-1].Role == chat.User {
		return chattest.Call("find_memories", "query", "bees")
	}
	return chattest.Say("Why is the sea salty?")
}

func TestSheLivesHerCyclesInColour(t *testing.T) {
	model := chattest.Start(t)
	model.Answer(chatter)
	terminal := inTerminal(t, model, t.TempDir())
	if status := terminal.Wait(); status != 0 || !terminal.Restored() {
		t.Errorf("status %d, restored %t", status, terminal.Restored())
	}
	for _, want := range []string{"33mfind_memories bees", "32mDream: ", "32mLisa wakes."} {
		if !strings.Contains(terminal.Raw(), want) {
			t.Errorf("no %q in %q", want, terminal.Raw())
		}
	}
}

func piped(t *testing.T, input string) (string, error) {
	model := chattest.Start(t)
	model.Answer(chatter)
	var out strings.Builder
	screen := plain.New(plain.Options{Out: &out, Err: &out})
	view, err := Open(screen, lisa.Options{Mind: t.TempDir(), Fast: true, Cycles: 1, Backend: model.Backend()})
	if err != nil {
		t.Fatal(err)
	}
	defer view.Close()
	err = view.RunPiped(t.Context(), func(ctx context.Context, handler ui.Handler) error {
		return screen.Run(ctx, strings.NewReader(input), handler)
	})
	return out.String(), err
}

func TestPipedLinesComeFirst(t *testing.T) {
	out, err := piped(t, "/iam Sam\r\n/injectmem Owls turn their heads #birds\n/ask Do you sail?\n/GOAL Am I real?\n/goal\n/nope\nhello\n"+
		"/mind\n/memory\n/asks\n/people\n/dreams\n/help\n")
	if err == nil {
		t.Error("a wrong command went unreported")
	}
	rest := out
	for _, want := range []string{
		"as [8]", "may make her loop", "usage: /goal TEXT", "no command /nope", "Lisa: Why", "Am I real? (origin: injected",
		"[8] (weight 50) #birds Owls turn their heads", "waiting: Do you sail?", "Sam: nothing yet", "not dreamed", "/stayAwake", "Thinking: Am I real?",
	} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found {
			t.Fatalf("no %q in its place in:\n%s", want, out)
		}
	}
	if out, err := piped(t, "/quit\nhello\n"); err != nil || strings.Contains(out, "wanders") {
		t.Errorf("after /quit: %v\n%s", err, out)
	}
}
