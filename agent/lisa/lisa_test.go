package lisa

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"homecode/llama/chat"
	"homecode/llama/chat/chattest"
	"homecode/tools/web"
)

func TestOpening(t *testing.T) {
	s := start(t, Options{Lookups: lookup("", nil)})
	contains(t, s.shown(), "goes online", "--offline")
	contains(t, s.file("memories"), "## [7] (weight 100)", "![8]")
	_, err := Open(s.options, nil)
	contains(t, fmt.Sprint(err), "another Lisa")
	s.check(s.Close())

	again := start(t, s.options)
	contains(t, again.shown(), "!online")
	s.check(again.Close())
	s.put("state", "- format: 2\n")
	s.check(os.Remove(s.path("memories")))
	_, err = Open(s.options, nil)
	contains(t, fmt.Sprint(err), `format "2"`)
	if s.file("state")+s.file("memories") != "- format: 2\n" {
		t.Error("a later mind was touched")
	}
}

func TestHowAPassEnds(t *testing.T) {
	for name, c := range map[string]struct {
		replies    []string
		passes     int
		goals      string
		file, want string
	}{
		"answer":  {[]string{"Hm.\n**Got it:** the Moon", `{"say": "Ha!"}`}, 1, "## closed", "memories", "#lesson\nI wondered: Why tides? I found: the Moon"},
		"more":    {[]string{"MORE: the Moon, maybe"}, 1, "- notes: the Moon, maybe", "memories", "#thinking"},
		"no line": {[]string{"There is more: the Sun."}, 1, "- notes: There is more: the Sun.", "goals", "## open"},
		"drop":    {[]string{"DROP IT: dull"}, 1, "- outcome: dropped. dull", "memories", "!tides"},
		"ask":     {[]string{"ASK THEM: Do you sail?"}, 1, "## closed", "asks", "## waiting: Do you sail?"},
		"the whole menu": {[]string{`{"name": "x", "arguments": {}}` + "\nGOT IT: the Moon\nMORE: hm\nDROP IT: no", `{"text": "the Moon", "ending": "MORE"}`}, 1,
			"- notes: the Moon\n", "goals", "## open"},
		"an echo":       {[]string{"You are alone, wondering: Why tides?\nThe Moon."}, 1, "- notes: The Moon.\n", "memories", "!alone"},
		"a bare ending": {[]string{"DROP IT:"}, 1, "## closed", "memories", "!tides"},
		"no answers":    {[]string{"MORE:", "MORE:"}, 2, "led to no answer", "memories", "!tides"},
		"fourth": {[]string{"one", "two", "three", "four", `{"text": "gravity", "ending": "GOT IT"}`, "Ha!"}, 4,
			"- outcome: answered. gravity", "memories", "#lesson"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, Options{})
			must(s.AddGoal("Why tides?"))
			s.script(c.replies...)
			s.steps(c.passes)
			contains(t, s.file("goals"), c.goals)
			contains(t, s.file(c.file), c.want)
			for _, request := range s.model.Requests() {
				contains(t, request.Body, "!injected", "!weight")
			}
		})
	}
}

func TestTheFilter(t *testing.T) {
	earlier := []question{{text: "Why do bees dance in the hive?"}}
	for text, want := range map[string]string{
		"How do crows use tools?":              "",
		"Is the Coriolis force real?":          "",
		"How do bees make wax?":                "",
		"What does a dancing bee say?":         "repeats",
		"What can my tools do?":                "tools",
		"How does find_memories work?":         "tools",
		"Are my memories real?":                "doubts",
		"Did my childhood really happen?":      "doubts",
		"Am I just a language model?":          "doubts",
		"What is it?":                          "nothing",
		strings.Repeat("on and ", 30) + "sea?": "long",
	} {
		if got := string(objection(text, earlier)); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestGoalsTakeTurnsAndCrowdOut(t *testing.T) {
	s := start(t, Options{})
	s.put("goals", "my list\r\n## Why rain?\r\nsee the clouds\r\n")
	for i := range maxOpenGoals - 1 {
		s.check(s.adopt(fmt.Sprintf("What is thing%d?", i), fromMemory))
	}
	if _, err := s.AddGoal("What is snow?"); err == nil {
		t.Error("a goal that never ran was crowded out")
	}
	s.script("MORE: wet", "MORE: real enough")
	s.steps(1)
	contains(t, s.lastRequest().Last(), "Why rain?", "see the clouds")
	contains(t, must(s.AddGoal("Am I real?")), "may make her loop")
	contains(t, s.file("goals"), "my list\n", "## closed: Why rain?\nsee the clouds\n- origin: by hand", "crowded out")
	s.steps(1)
	contains(t, s.lastRequest().Last(), "wondering: Am I real?")
}

func TestLookUps(t *testing.T) {
	s := start(t, Options{Lookups: lookup("THE PAGE", nil)})
	must(s.AddGoal("Why tides?"))
	s.model.Script(chattest.Call("wikipedia", "query", "Tide"), chattest.Say("MORE: the Moon pulls"))
	s.steps(1)
	contains(t, s.file("memories"), "#reading\nI read about Tide: the Moon pulls", "!THE PAGE")
	contains(t, s.shown(), "wikipedia Tide\nMORE: the Moon pulls\n")

	s = start(t, Options{Lookups: lookup("", web.ErrOffline)})
	must(s.AddGoal("Why tides?"))
	s.model.Script(chattest.Call("wikipedia", "query", "Tide"), chattest.Say("MORE: a guess"), chattest.Say("MORE: another"))
	s.steps(2)
	contains(t, s.lastRequest().Last(), "network is down", "a guess")
	contains(t, s.file("memories"), "!#reading")
}

// untrained is a model that knows no tools.
type untrained struct{ chattest.Backend }

func (untrained) Info(context.Context) (chat.Info, error) { return chat.Info{Window: 4096}, nil }

func TestTheProgramLooksUpForAModelThatWouldNot(t *testing.T) {
	s := start(t, Options{Lookups: lookup("THE PAGE", nil)})
	s.options.Backend = untrained{s.model.Backend()}
	must(s.AddGoal("Why tides?"))
	s.script(`{"title": "Tide"}`, `The Moon pulls. {"name": "wikipedia", "arguments": {"type": "object"}}`+"\nIt is heavy.")
	s.steps(1)
	contains(t, s.lastRequest().Last(), "THE PAGE")
	contains(t, s.file("memories")+s.shown(), "I read about Tide: The Moon pulls.", "!THE PAGE", "!arguments")
}

func TestTalking(t *testing.T) {
	s := start(t, Options{})
	s.check(s.Introduce("Sam"))
	s.put("people", "## sam\nHas a boat.\n")
	must(s.AddMemory("Kestrels hover #birds"))
	s.model.Answer(func(r chattest.Request) chattest.Reply {
		if r.Choice == "" {
			return chattest.Call("find_memories", "query", fmt.Sprint("zzz", len(r.Messages)))
		}
		return chattest.Say("Hello.")
	})
	s.check(s.Talk(t.Context(), "line0 a hovering kestrel"))
	if got := len(s.model.Requests()); got != gatherSteps+1 {
		t.Errorf("a reply took %d steps", got)
	}
	contains(t, s.model.Requests()[0].Last(), "Has a boat.", "Kestrels hover")
	for i := 1; i <= 5; i++ {
		s.script("Yes.")
		s.check(s.Talk(t.Context(), fmt.Sprint("line", i)))
	}
	contains(t, s.lastRequest().Body, "!line0", "line1", "accordion", `"temperature":0.8`)
	contains(t, s.file("memories"), "(weight 55)", "Sam said: line5", "I said: Hello.")
	contains(t, s.file("state"), "!"+cyclesKey)
}

func TestAsks(t *testing.T) {
	s := start(t, Options{})
	s.check(s.AddAsk("Which boat is yours?"))
	s.model.Answer(func(r chattest.Request) chattest.Reply {
		if r.ResponseFormat != nil {
			return chattest.Say(fmt.Sprintf(`{"answered": %t}`, strings.Contains(r.Last(), "said: The red")))
		}
		return chattest.Say("Oh.")
	})
	var askedAt []int
	for i := range 12 {
		before := strings.Count(s.shown(), "Which boat")
		s.check(s.Talk(t.Context(), []string{"hello", "I saw boats"}[min(i, 1)]))
		if strings.Count(s.shown(), "Which boat") > before {
			askedAt = append(askedAt, i)
		}
	}
	if fmt.Sprint(askedAt) != "[1 4 7]" {
		t.Errorf("she asked in replies %v", askedAt)
	}
	s.check(s.AddAsk("What colour is your kite?"))
	s.check(s.Talk(t.Context(), "I flew a kite"))
	s.check(s.Talk(t.Context(), "The red one"))
	contains(t, s.file("asks"), "## stale: Which boat", "## answered: What colour", "- answer: The red one")
	contains(t, s.file("memories"), "#person\nI asked My visitor: What colour is your kite? The answer: The red one")
}

// sleeper answers each kind of request of a night.
func sleeper(r chattest.Request) chattest.Reply {
	for key, reply := range map[string]string{
		`"dream"`: `{"dream": "A \"whale\" rides a bicycle."}`, `"diary"`: `{"diary": "A quiet day."}`, `"note"`: `{"note": "Sails a lot."}`,
		`"question"`: `{"question": "How do whales sleep?"}`, `"say"`: `{"say": "Morning!"}`,
		`"same"`: `{"same": [1, 8, 9, 10, 11], "memory": "Green tea is nice."}`,
	} {
		if strings.Contains(r.Last(), key) {
			return chattest.Say(reply)
		}
	}
	return chattest.Say("Hm.")
}

func TestANight(t *testing.T) {
	s := start(t, Options{Fast: true, Cycles: 3})
	s.put("people", "## My visitor\n- note: typed by hand\n")
	s.model.Answer(sleeper)
	must(s.AddMemory("Green tea is nice"))
	must(s.AddMemory("I find green tea nice"))
	must(s.AddMemory("My visitor said: nice green tea #heard"))
	must(s.AddMemory("Green tea was nice #diary"))
	s.put("state", s.file("state")+"- cycles today: 3\n")
	s.lived = 3
	s.check(s.Live(t.Context()))
	contains(t, s.file("memories"), "#consolidated\nGreen tea is nice.", "![9]", "[11]", "[1]", "#diary\nA quiet day.", "!whale")
	contains(t, s.file("merged"), "I find green tea nice")
	contains(t, s.file("people"), "- note: Sails a lot.", "typed by hand")
	contains(t, s.file("goals"), "## open: How do whales sleep?\n- origin: dream")
	contains(t, s.file("sleep_log"), "- merged: ", "- question: How do whales", "- sleep: unbroken", "- faded: ")
	contains(t, s.shown(), "Dream: A \"whale\" rides a bicycle.\n", "Lisa: Morning!")
	contains(t, s.mood(), "rested")
	if got := len(must(s.lastDreams(dreamsKept))); got != 3 {
		t.Errorf("%d dreams", got)
	}
}

func TestStayingAwakeAndBeingWoken(t *testing.T) {
	s := start(t, Options{})
	must(s.AddGoal("Why tides?"))
	s.check(s.StayAwake())
	s.steps(20) // the script is empty, so any request fails the test
	s.model.Answer(sleeper)
	s.GoSleep()
	s.steps(1)
	s.check(s.Talk(t.Context(), "wake up"))
	contains(t, s.file("sleep_log"), "- sleep: broken")
	contains(t, s.file("memories"), "!#diary")
}

func TestPauses(t *testing.T) {
	s := start(t, Options{})
	s.model.Answer(func(chattest.Request) chattest.Reply { return chattest.Reply{Status: http.StatusInternalServerError} })
	pause := func(want time.Duration) {
		t.Helper()
		if got, _ := s.step(t.Context()); got != want {
			t.Errorf("she paused %v, want %v", got, want)
		}
	}
	pause(20 * time.Second)
	pause(20 * time.Second)
	if strings.Count(s.shown(), "keeps trying") != 1 || s.lived != 0 {
		t.Errorf("after %d cycles: %s", s.lived, s.shown())
	}
	s.model.Answer(func(r chattest.Request) chattest.Reply {
		if r.ResponseFormat != nil {
			return chattest.Reply{Status: http.StatusBadRequest, Text: "no schemas here"}
		}
		return chattest.Say("How do whales sleep?")
	})
	pause(3 * time.Second)
	s.script("DROP IT: no", "")
	pause(3 * time.Second)
	s.spokenTo = s.spokenTo.Add(-solitude)
	pause(60 * time.Second)
}

func TestTypingInterruptsAndCostsNoPass(t *testing.T) {
	s := start(t, Options{Fast: true})
	must(s.AddGoal("Why tides?"))
	s.model.Script(chattest.Reply{Text: "Let me see ", Hold: make(chan struct{})})
	ctx, stop := context.WithCancel(t.Context())
	done := live(ctx, s.Lisa)
	await := func(text string) {
		for deadline := time.Now().Add(30 * time.Second); !strings.Contains(s.shown(), text); time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("no %q in %q", text, s.shown())
			}
		}
	}
	await("Let me see")
	s.Typing(true)
	await("Let me see\n")
	contains(t, must(s.Mind()), "passes: 0", "after 0 of 3")
	stop()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestUnwrap(t *testing.T) {
	for reply, want := range map[string]string{
		`{"k": "a\nb"}`: "a\nb", `{ "k" : "half\u00`: "half", `{"k":`: "", "plain": "plain",
		"```json\n{\"k\": \"fenced\"}\n```": "fenced", `{"name": "tool"}`: "",
	} {
		if got := unwrap(reply, "k"); got != want {
			t.Errorf("%s: got %q, want %q", reply, got, want)
		}
	}
}
