package lisa

import (
	"context"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"homecode/llama/chat"
	"homecode/tools/memory"
	"homecode/tools/memory/entries"
)

// wayward is a seeded model with every bad habit: it repeats itself, doubts its
// past, merges whatever it can, and sometimes says nothing or fails.
type wayward struct {
	*rand.Rand
	t       *testing.T
	opening string
	talking bool
}

func (w *wayward) words(count int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = fmt.Sprint("topic", w.IntN(60))
	}
	return strings.Join(words, " ")
}

func (w *wayward) pick(options ...string) string { return options[w.IntN(len(options))] }

func (w *wayward) question() string {
	return w.pick("Why "+w.words(3)+"?", "How "+w.words(4)+"?", "Why do topic1 and topic2 meet?", "Are my memories real?", "")
}

func (*wayward) Info(context.Context) (chat.Info, error)          { return chat.Info{Window: 1 << 20}, nil }
func (*wayward) Count(context.Context, chat.Request) (int, error) { return 0, chat.ErrDropped }
func (*wayward) Prefill(chat.Request)                             {}

func (w *wayward) Chat(_ context.Context, request chat.Request, _ func(chat.Delta)) (reply chat.Reply, err error) {
	if opening := fmt.Sprint(request.Messages[0], request.Tools); w.opening == "" {
		w.opening = opening
	} else if opening != w.opening {
		w.t.Fatal("the system prompt or the tools changed")
	}
	prompt, schema := request.Messages[len(request.Messages)-1].Content, string(request.Schema)
	if request.Background == w.talking || len(prompt) > 4000 {
		w.t.Fatalf("background %t while talking %t, with %d bytes", request.Background, w.talking, len(prompt))
	}
	switch {
	case !w.talking && w.IntN(40) == 0:
		err = chat.ErrSilent
	case strings.Contains(schema, `"same"`):
		shown := regexp.MustCompile(`"enum":\[(.*?)\]`).FindStringSubmatch(schema)[1]
		text, _, _ := strings.Cut(strings.TrimPrefix(prompt, "A memory: "), "\n")
		reply.Content = fmt.Sprintf(`{"same": [%s, 1, 7, %d], "memory": %q}`, shown, w.IntN(300), text)
	case strings.Contains(schema, `"question"`):
		reply.Content = fmt.Sprintf(`{"question": %q}`, w.question())
	case strings.Contains(schema, `"answered"`):
		reply.Content = w.pick(`{"answered": true}`, `{"answered": false}`)
	case strings.Contains(schema, `"dream"`):
		reply.Content = "dreamstuff " + w.words(200)
	case schema != "" || w.talking:
		reply.Content = w.words(6)
	case request.Choice == "" && w.IntN(3) == 0:
		reply.Calls = []chat.Call{{ID: chat.NewCallID(), Name: "add_goal", Arguments: fmt.Sprintf(`{"question": %q}`, w.question())}}
	default:
		reply.Content = w.pick("GOT IT: ", "MORE: ", "MORE: ", "", "", "DROP IT: ", "ASK THEM: ") + w.pick(w.words(5), w.words(2), "")
	}
	return reply, err
}

// month holds what the invariants need to know of the past.
type month struct {
	*Lisa
	t       *testing.T
	seen    map[int]string
	waited  map[string]int // cycles since each open goal last ran
	remarks int
}

func TestAMonth(t *testing.T) {
	model := &wayward{Rand: rand.New(rand.NewPCG(8, 30)), t: t}
	m := &month{t: t, seen: map[int]string{}, waited: map[string]int{}}
	m.Lisa = must(Open(Options{Mind: t.TempDir(), Backend: model}, func(event Event) {
		if event.Text == speechLabel && !model.talking {
			if m.remarks++; m.remarks > maxRemarks {
				t.Error("she made a fourth unanswered remark")
			}
		}
	}))
	defer m.Close()
	clock := time.Date(2030, 3, 1, 8, 0, 0, 0, time.Local)
	m.now, m.spokenTo, m.memories.Shuffle = func() time.Time { return clock }, clock, model.Shuffle
	founding := must(m.memories.All())
	var heap [30]uint64
	for day := range heap {
		for dawn := clock.Add(24 * time.Hour); m.state().Int(nightsKey) == day; {
			if model.talking = model.IntN(15) == 0 && (m.night == nil || model.IntN(8) == 0); model.talking {
				if err := m.Talk(t.Context(), model.words(4)); err != nil {
					t.Fatal(err)
				}
				m.remarks = 0
			} else {
				lived := m.lived
				pause, _ := m.step(t.Context())
				clock = clock.Add(pause)
				m.checkGoals(m.lived - lived)
			}
			for _, known := range must(m.memories.All()) {
				if text, ok := m.seen[known.ID]; ok && text != known.Text || strings.Contains(known.Text, "dreamstuff") {
					t.Fatalf("a number was reused, or a dream remembered: %v", known)
				}
				m.seen[known.ID] = known.Text
			}
			if clock.After(dawn) {
				t.Fatalf("day %d never ended: %s", day, m.trouble)
			} else if m.state().Int(nightsKey) > day {
				clock = dawn
			}
		}
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		heap[day] = stats.HeapAlloc
	}
	if left := must(m.memories.All()); !slices.Equal(left[:len(founding)], founding) {
		t.Errorf("her past became %v", left[:len(founding)])
	}
	if heap[29] > heap[9]+1<<20 {
		t.Errorf("the heap grew from %d to %d bytes", heap[9], heap[29])
	}
	m.checkRecords()
	m.checkQuestions()
	t.Logf("%d cycles, %d memories made, heap %d to %d KiB", m.lived, len(m.seen), heap[9]>>10, heap[29]>>10)
}

func (m *month) checkGoals(cycles int) {
	goals, waited := must(m.openGoals()), map[string]int{}
	for _, goal := range goals {
		key := goal.text + goal.Field("passes")
		if waited[key] = m.waited[key] + cycles; waited[key] > maxOpenGoals+1 || goal.Int("passes") >= maxPasses {
			m.t.Fatalf("starved or overrun: %v", goal)
		}
	}
	if m.waited = waited; len(goals) > maxOpenGoals || len(onlyLive(must(m.asks.all()))) > maxAsks {
		m.t.Fatal("too many goals or asks are open")
	}
}

func (m *month) checkRecords() {
	left, log := must(m.memories.All()), m.file("merged")
	for id, text := range m.seen {
		if !slices.ContainsFunc(left, func(k memory.Memory) bool { return k.ID == id }) &&
			!regexp.MustCompile(fmt.Sprintf(`- from: \[%d\] .*: %s\n`, id, regexp.QuoteMeta(text))).MatchString(log) {
			m.t.Errorf("memory %d is gone without a record", id)
		}
	}
	contains(m.t, log, "- from: ", "!#diary", "!#past")
	contains(m.t, m.file("sleep_log"), "sleep: broken", "sleep: unbroken", "- question: ")
	dreams := must(m.lastDreams(100))
	for i, dream := range dreams {
		for source := range strings.FieldsSeq(dream.Field("sources")) {
			for _, before := range dreams[max(i-dreamsAvoided, 0):i] {
				contains(m.t, before.Field("sources"), "!"+source)
			}
		}
		if len(dreams) != dreamsKept || len(strings.Fields(dream.Text("sources"))) > dreamWords {
			m.t.Errorf("one of %d dreams: %v", len(dreams), dream)
		}
	}
}

func (m *month) checkQuestions() {
	goals := slices.Concat(must(entries.Open(m.goals.archive, "").Read()).Entries, must(m.goals.file.Read()).Entries)
	slices.SortStableFunc(goals, func(a, b entries.Entry) int { return a.Time("opened").Compare(b.Time("opened")) })
	for i, goal := range goals {
		q := m.goals.read(goal)
		if strings.Contains(q.text, "real") || q.status == closed && q.Int("passes") == 0 {
			m.t.Errorf("a bad goal: %v", goal)
		}
		for _, before := range goals[max(i-recentQuestions, 0):i] {
			if m.goals.read(before).text == q.text {
				m.t.Errorf("she went back to %q", q.text)
			}
		}
	}
	if len(goals) < 60 {
		m.t.Errorf("only %d goals in a month", len(goals))
	}
}
