package cache

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"homecode/llama"
	"homecode/llama/chat"
	"homecode/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

// overhead is the most that may be read beyond a message's own tokens.
const overhead = 32

// rig is one homecode. A token of its model is about a byte.
type rig struct {
	*testing.T
	*Backend
	config llama.Config
}

func eachKind(t *testing.T, test func(*rig)) {
	for _, kind := range []string{"plain", "sliding-window", "full-window", "hybrid"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			class := llama.Class(strings.Replace(kind, "full", "sliding", 1))
			config := llamatest.Config(t, llamatest.Model(t, class), class)
			config.Settings.FullWindow = kind == "full-window"
			test(launch(t, config))
		})
	}
}

func launch(t *testing.T, config llama.Config) *rig {
	r := &rig{t, New(llamatest.Attach(t, config), 1<<30), config}
	t.Cleanup(r.Close)
	return r
}

// relaunch exits and starts again, with a new server.
func (r *rig) relaunch() {
	r.Close()
	r.conn.Close()
	*r = *launch(r.T, r.config)
}

// needFiles skips a test on a build whose self-test turned saved caches off for this kind.
func (r *rig) needFiles() {
	if r.conn.Status().CacheDir == "" {
		if s := r.config.Settings; s.Class != llama.SlidingWindow || s.FullWindow {
			r.Fatal("saved caches are off")
		}
		r.Skip("this build cannot go on from a saved sliding window")
	}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) ask(request chat.Request) chat.Reply {
	r.Helper()
	reply, err := r.Chat(r.Context(), request, func(chat.Delta) {})
	r.check(err)
	return reply
}

// expectRead asks, and checks how many tokens the server read for it.
func (r *rig) expectRead(when string, request chat.Request, most int) chat.Reply {
	r.Helper()
	reply := r.ask(request)
	if read := tokensRead(reply); read > most {
		r.Errorf("%s: read %d of %d tokens, want at most %d", when, read, reply.Usage.PromptTokens, most)
	}
	return reply
}

func tokensRead(reply chat.Reply) int { return reply.Usage.PromptTokens - reply.Usage.CachedTokens }

// prefill waits until the work is done.
func (r *rig) prefill(request chat.Request) {
	r.Prefill(request)
	r.idle.mu.Lock()
	stopped := r.idle.stopped
	r.idle.mu.Unlock()
	<-stopped
}

func (r *rig) states() []string {
	files, err := filepath.Glob(filepath.Join(r.config.CacheDir, "*"+stateSuffix))
	r.check(err)
	return files
}

// words returns n letters that are the same for the same seed, and n tokens long.
func words(seed uint64, n int) string {
	const letters = "abcdefgijklmnopqrsuvwxyz"
	random, text := rand.New(rand.NewPCG(seed, 0)), make([]byte, n)
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return string(text)
}

func start(system string) chat.Request {
	return chat.Request{Messages: []chat.Message{{Role: chat.System, Content: system}}, MaxTokens: 24, Temperature: new(0.0)}
}

func with(request chat.Request, messages ...chat.Message) chat.Request {
	request.Messages = slices.Concat(request.Messages, messages)
	return request
}

func user(text string) chat.Message { return chat.Message{Role: chat.User, Content: text} }

func TestFixedPromptIsRestoredAndChangesNoAnswer(t *testing.T) {
	eachKind(t, func(r *rig) {
		r.needFiles()
		request := with(start(words(1, 900)), user(words(2, 20)))
		cold := r.ask(request)
		if cold.Usage.CachedTokens != 0 {
			r.Errorf("a cold request claims %d cached tokens", cold.Usage.CachedTokens)
		}
		r.relaunch()
		restored := r.expectRead("at the second launch", request, 20+overhead)
		other := r.ask(with(start(words(3, 900)), user(words(2, 20))))
		back := r.expectRead("back in the first role", request, 20+overhead)
		if restored.Content != cold.Content || back.Content != cold.Content || other.Content == cold.Content {
			r.Errorf("cold %q, restored %q and %q; with another system prompt %q", cold.Content, restored.Content, back.Content, other.Content)
		}
		for _, file := range r.states() {
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
				r.Errorf("%s: %v, %v", file, info.Mode(), err)
			}
		}
	})
}

func TestOtherProjectsShareTheStart(t *testing.T) {
	eachKind(t, func(r *rig) {
		r.needFiles()
		project := func(seed uint64) chat.Request { return with(start(words(1, 900)+words(seed, 200)), user("hi")) }
		r.ask(project(2))
		if r.config.Settings.Class != llama.Plain {
			r.relaunch()
			r.ask(project(3))
		}
		r.relaunch()
		r.expectRead("in a new project", project(4), 200+2*overhead)
		r.relaunch()
		r.expectRead("in that project again", project(4), overhead)
	})
}

func TestPrefillWhileTyping(t *testing.T) {
	eachKind(t, func(r *rig) {
		request := start(words(1, 900))
		r.prefill(with(request, user("")))
		r.prefill(with(request, user(""))) // reading the same twice aborts some builds
		request = with(request, user(words(2, 700)))
		request = with(request, r.expectRead("the first message", request, 700+overhead).Message)
		request = with(request, user("and?"))
		request = with(request, r.expectRead("a follow-up", request, 4+overhead).Message)

		draft := words(3, 600)
		for length := 0; length <= len(draft); length += 100 {
			r.prefill(with(request, user(draft[:length])))
		}
		if r.conn.Status().CacheDir != "" {
			r.expectRead("a typed message", with(request, user(draft)), unsettledEnd+overhead)
		}
		// No checkpoint is left from before the draft.
		r.expectRead("a rewritten message", with(request, user("no")), 2+overhead)
	})
}

func TestPrefillHidesDroppedReasoning(t *testing.T) {
	eachKind(t, func(r *rig) {
		r.config.Extra = []string{"--chat-template-file", "testdata/forgetful.jinja"}
		r.relaunch()
		request := with(start(words(1, 300)), user(words(2, 600)), chat.Message{Role: chat.Assistant, Content: "ok"})
		r.prefill(with(request, user("")))
		request = with(request, user("go"))
		for step := range uint64(6) {
			r.ask(request)
			call := chat.Call{ID: fmt.Sprint(step), Name: "read", Arguments: "{}"}
			request = with(request, chat.Message{Role: chat.Assistant, Reasoning: words(10+step, 100), Calls: []chat.Call{call}})
			result := chat.Message{Role: chat.ToolResult, CallID: call.ID}
			r.prefill(with(request, result))
			result.Content = words(20+step, 80)
			request = with(request, result)
			r.expectRead("a tool result", request, 80+overhead)
		}
		request = with(request, chat.Message{Role: chat.Assistant, Content: "done"})
		r.prefill(with(request, user("")))
		r.expectRead("the next turn", with(request, user("next")), 4+overhead)
	})
}

func TestResume(t *testing.T) {
	eachKind(t, func(r *rig) {
		r.needFiles()
		request := start(words(1, 300))
		for turn := range uint64(2) {
			request = with(request, user(words(2+turn, 800)))
			request = with(request, r.expectRead("a resumed conversation", request, 800+overhead+int(1-turn)*320).Message)
			if turn == 1 {
				r.prefill(with(request, user(words(9, 200))))
			}
			r.check(r.Save(r.Context(), request))
			r.relaunch()
		}
		if files := r.states(); len(files) != 2 {
			r.Errorf("files = %q, want the fixed prompt and the latest state", files)
		}
		r.expectRead("with the unsent draft", with(request, user(words(9, 200))), 200+overhead)
		if got := r.slots[0].tokens; slices.ContainsFunc(r.testStore().entries(), func(e entry) bool { return len(e.tokens) > len(got)-200 }) {
			r.Error("the draft was saved")
		}
	})
}

// A restored state has neither checkpoints nor, on some builds, the tokens before its window.
func TestLeavingARestoredConversationChangesNoAnswer(t *testing.T) {
	eachKind(t, func(r *rig) {
		r.needFiles()
		fresh := with(start(words(1, 300)), user("A"+words(2, 20)))
		want := r.ask(fresh).Content
		long := with(start(words(1, 300)), user(words(3, 900)))
		long = with(long, r.ask(long).Message)
		r.check(r.Save(r.Context(), long))
		r.relaunch()
		r.expectRead("resumed", with(long, user("hi")), overhead)
		if got := r.expectRead("a new conversation", fresh, 21+overhead).Content; got != want {
			r.Errorf("reply = %q, want %q", got, want)
		}
	})
}

func (r *rig) testStore() store {
	return store{dir: r.config.CacheDir, fingerprint: r.conn.Status().Fingerprint}
}

func TestClientsKeepTheirOwnCaches(t *testing.T) {
	eachKind(t, func(r *rig) {
		system := start(words(1, 100))
		converse := func(r *rig, request chat.Request) chat.Request {
			return with(request, r.ask(request).Message, user("more"))
		}
		requests := []chat.Request{with(system, user(words(2, 900))), with(system, user(words(3, 900)))}
		var alone []string
		for _, request := range requests {
			alone = append(alone, r.ask(request).Content)
			r.relaunch()
		}
		rigs := []*rig{r, launch(r.T, r.config)}
		var clients sync.WaitGroup
		for i, client := range rigs {
			clients.Go(func() {
				if reply, err := client.Chat(r.Context(), requests[i], func(chat.Delta) {}); err != nil || reply.Content != alone[i] {
					r.Errorf("client %d got %q, %v; alone it got %q", i, reply.Content, err, alone[i])
				}
			})
		}
		clients.Wait()
		for i, client := range rigs {
			requests[i] = converse(client, requests[i])
		}
		for i, client := range rigs {
			if r.conn.Status().Parks {
				client.expectRead("after the other client's turn", requests[i], system.MaxTokens+4+overhead) // some builds reread the last reply
			}
		}
	})
}

func TestRepeatingACancelledRequest(t *testing.T) {
	eachKind(t, func(r *rig) {
		pid := r.conn.Status().PID
		request := with(start(words(1, 300)), user(words(2, 300)))
		request.MaxTokens = 1 // leaves just the prompt in the slot, as a cancel can
		r.ask(request)
		r.expectRead("the same again", request, overhead)
		r.expectRead("and again", request, overhead)
		if r.conn.Status().PID != pid {
			r.Error("the server crashed")
		}
	})
}

// The server is to survive any order of drafts, edits, requests and cancels.
func TestRandomUseNeverCrashesTheServer(t *testing.T) {
	eachKind(t, func(r *rig) {
		random, pid := rand.New(rand.NewPCG(7, 0)), r.conn.Status().PID
		request, draft := start(words(1, 200)), ""
		for i := range uint64(60) {
			switch random.IntN(6) {
			case 0:
				draft = draft[:random.IntN(len(draft)+1)]
			case 1:
				request = with(request, user(draft), r.ask(with(request, user(draft))).Message)
				draft = ""
			case 2:
				ctx, cancel := context.WithCancel(r.Context())
				_, _ = r.Chat(ctx, with(request, user(draft)), func(chat.Delta) { cancel() })
				cancel()
			case 3:
				r.check(r.Save(r.Context(), request))
			default:
				draft += words(i, random.IntN(150))
			}
			r.Prefill(with(request, user(draft)))
			time.Sleep(time.Duration(random.IntN(20)) * time.Millisecond)
		}
		r.ask(with(request, user("end")))
		if r.conn.Status().PID != pid {
			r.Error("the server crashed")
		}
	})
}

func plainRig(t *testing.T) *rig {
	t.Parallel()
	return launch(t, llamatest.Config(t, llamatest.Model(t, llama.Plain), llama.Plain))
}

func TestBadFileIsAMiss(t *testing.T) {
	r := plainRig(t)
	request := with(start(words(1, 600)), user("hi"))
	want := r.ask(request).Content
	rewrite := func(path string, change func([]byte) []byte) {
		data, err := os.ReadFile(path)
		r.check(err)
		r.check(os.WriteFile(path, change(data), 0o600))
	}
	label := func(state string) string { return strings.TrimSuffix(state, stateSuffix) + labelSuffix }
	half := func(data []byte) []byte { return data[:len(data)/2] }
	for name, spoil := range map[string]func(state string){
		"zeroed": func(state string) {
			rewrite(state, func(data []byte) []byte { clear(data[len(data)-9000:]); return data })
		},
		"missing":   func(state string) { r.check(os.Remove(state)) },
		"cut label": func(state string) { rewrite(label(state), half) },
		"cut before it was sealed": func(state string) {
			e := r.testStore().entries()[0]
			e.Size = 0
			r.check(r.testStore().label(e))
			rewrite(state, half)
		},
	} {
		spoil(r.states()[0])
		r.relaunch()
		if reply := r.ask(request); reply.Content != want || reply.Usage.CachedTokens != 0 {
			t.Errorf("%s: reply %q with %d cached tokens, want %q with none", name, reply.Content, reply.Usage.CachedTokens, want)
		}
		r.relaunch()
		r.expectRead("after a file was "+name, request, overhead)
	}

	r.check(llama.Plain.TinyModel(2).Write(r.config.Settings.Model))
	r.relaunch()
	if cached := r.ask(request).Usage.CachedTokens; cached != 0 {
		t.Errorf("other weights of the same shape reused %d tokens", cached)
	}
}

func TestFolderStaysWithinItsLimit(t *testing.T) {
	r := plainRig(t)
	role := func(seed uint64, size int) chat.Request { return with(start(words(seed, size)), user("hi")) }
	r.ask(role(1, 200))
	info, err := os.Stat(r.states()[0])
	r.check(err)
	r.limit = info.Size() * 5 / 2
	for _, seed := range []uint64{2, 1, 3} {
		time.Sleep(10 * time.Millisecond) // file times are coarse
		r.ask(role(seed, 200))
	}
	r.ask(role(4, 2000))
	if files := r.states(); len(files) != 2 {
		t.Errorf("files = %q, want two", files)
	}
	r.relaunch()
	r.expectRead("a role in recent use", role(1, 200), overhead)
	if read := tokensRead(r.ask(role(2, 200))); read < 200 {
		t.Errorf("the role used longest ago read only %d tokens", read)
	}
}

func TestCrashAndSleep(t *testing.T) {
	r := plainRig(t)
	r.config.Extra = []string{"--sleep-idle-seconds", "1"}
	r.relaunch()
	request := with(start(words(1, 600)), user("hi"))
	r.ask(request)
	kill := func() { r.check(syscall.Kill(r.conn.Status().PID, syscall.SIGKILL)) }
	kill()
	r.expectRead("after a crash", request, overhead)

	endless := request
	endless.MaxTokens = 7000
	killOnce := sync.OnceFunc(kill)
	reply, err := r.Chat(t.Context(), endless, func(delta chat.Delta) {
		if delta.Text != "" {
			killOnce()
		}
	})
	if !errors.Is(err, chat.ErrDropped) || reply.Content == "" {
		t.Errorf("a crash in mid-reply gave %q, %v", reply.Content, err)
	}
	r.expectRead("after a crash in mid-reply", request, overhead)

	request = with(request, user(words(2, 600)))
	request = with(request, r.ask(request).Message, user("more"))
	for asleep := false; !asleep; time.Sleep(100 * time.Millisecond) {
		var props struct {
			Asleep bool `json:"is_sleeping"`
		}
		r.check(chat.New(r.conn.Status().Endpoint).Get(t.Context(), "/props", &props))
		asleep = props.Asleep
	}
	r.expectRead("after a sleep", request, overhead)

	r.check(llama.Stop(t.Context(), r.config.Dir))
	r.check(r.Save(t.Context(), request))
	if _, err := llama.Running(t.Context(), r.config.Dir); !errors.Is(err, llama.ErrNotRunning) {
		t.Errorf("saving started a server: %v", err)
	}
}

func TestBackgroundRequestYieldsAndIsRetried(t *testing.T) {
	r := plainRig(t)
	background := with(start(words(1, 100)), user("hi"))
	background.Background, background.MaxTokens = true, 1500
	var userDone sync.WaitGroup
	interrupt := sync.OnceFunc(func() {
		userDone.Go(func() {
			_, err := r.Chat(t.Context(), with(start("s"), user("now")), func(chat.Delta) {})
			if err != nil {
				t.Error(err)
			}
		})
		time.Sleep(100 * time.Millisecond)
	})
	var shown strings.Builder
	reply, err := r.Chat(t.Context(), background, func(delta chat.Delta) {
		if shown.WriteString(delta.Text); delta.Text != "" {
			interrupt()
		}
	})
	userDone.Wait()
	if err != nil || reply.Usage.CompletionTokens != 1500 || shown.Len() >= len(reply.Content) {
		t.Errorf("got %d tokens, %d letters shown, error %v; want a whole reply whose stream was cut", reply.Usage.CompletionTokens, shown.Len(), err)
	}
}

func TestOverflowLeavesTheCache(t *testing.T) {
	r := plainRig(t)
	request := with(start("s"), user(words(1, 500)))
	request = with(request, r.ask(request).Message)
	if _, err := r.Chat(t.Context(), with(request, user(words(2, 9000))), func(chat.Delta) {}); !errors.Is(err, chat.ErrOverflow) {
		t.Errorf("error = %v", err)
	}
	r.expectRead("after an overflow", with(request, user("hi")), overhead)
}
