package lisa

import "testing"

func TestWorthKeeping(t *testing.T) {
	for text, want := range map[string]string{
		"Salt is 3.5% of it. Rivers bring it!":                             "Salt is 3.5% of it. Rivers bring it!",
		"I’m a computer program. Rivers bring it. How can I assist you?":   "Rivers bring it.",
		"I know you’re a helpful assistant.":                               "",
		"Rivers bring it. Rivers bring it. Rivers bring it.":               "Rivers bring it.",
		"I do not know. My aunt was a shop assistant, and she liked salt.": "My aunt was a shop assistant, and she liked salt.",
	} {
		if got := worthKeeping(text, "Well. I do not know."); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestARutLeavesNoMemory(t *testing.T) {
	s := start(t, Options{})
	must(s.AddGoal("Why is the sea salty?"))
	s.script("MORE: I cannot say.", "MORE: I cannot say.", "MORE: How can I help you today?")
	s.steps(3)
	contains(t, s.file("goals"), "## closed: Why is the sea salty?", "led to no answer")
	if all := must(s.memories.All()); len(all) != len(foundingMemories())+1 {
		t.Errorf("she remembers %v", all)
	}
	s.script(`{"dream": "I dreamed."}`, `{"dream": "I dreamed a strange, disjointed story in which impossible things happen."}`)
	s.night = &night{}
	s.check(s.dream(t.Context()))
	s.check(s.dream(t.Context()))
	contains(t, s.file("dreams"), "!dreamed")
}
