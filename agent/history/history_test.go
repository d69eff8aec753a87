package history_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"homecode/agent/history"
	"homecode/llama/chat"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func message(text string) history.Entry {
	return history.Entry{Message: chat.Message{Role: chat.User, Content: text}, Said: []string{text}}
}

func say(t *testing.T, conversation *history.Conversation, text string) {
	t.Helper()
	if err := conversation.Add(message(text)); err != nil {
		t.Fatal(err)
	}
}

func outline(conversation *history.Conversation) string {
	var parts []string
	for _, entry := range conversation.Entries() {
		parts = append(parts, string(entry.Role[:1])+":"+strings.SplitN(entry.Content, " ", 2)[0])
	}
	return strings.Join(parts, " ")
}

func expect(t *testing.T, conversation *history.Conversation, want string) {
	t.Helper()
	if got := outline(conversation); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func storeWith(t *testing.T, content string) history.Store {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "old.jsonl"), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return history.Store(dir)
}

// formatOne must open in every later release.
const formatOne = `{"version":1}
{"entry":{"role":"user","content":"first","said":["first"]}}
{"replace":[{"role":"user","content":"digest","said":["first"],"digest":true,"summary":"notes"}]}
{"entry":{"role":"assistant","content":"look","reasoning":"hm","calls":[{"id":"1","name":"bash","arguments":"{}"},{"id":"2","name":"bash","arguments":"{}"}]}}
{"entry":{"role":"tool","content":"ran","call_id":"1","changed":["a.go"]}}
`

func TestATornLineLosesOnlyItself(t *testing.T) {
	store := storeWith(t, formatOne+`{"entry":{"role":"tool","content":"`+strings.Repeat("x", 500))
	conversation := must(store.Open("old"))
	say(t, conversation, "next")
	const want = "u:digest a:look t:ran t:No a:(stopped u:next"
	expect(t, conversation, want)
	if err := conversation.Close(); err != nil {
		t.Fatal(err)
	}
	expect(t, must(store.Open("old")), want)
	if listed := must(store.List()); len(listed) != 1 || listed[0].Title != "first" {
		t.Errorf("listed %v", listed)
	}
}

func TestADamagedLineInTheMiddle(t *testing.T) {
	expect(t, must(storeWith(t, strings.Replace(formatOne, `"look"`, "\x00\x00", 1)).Open("old")), "u:digest")
}

func TestASecondHomecodeGoesOnInACopy(t *testing.T) {
	store := history.Store(t.TempDir())
	first := store.Create()
	say(t, first, "one")
	second := must(store.Open(first.ID()))
	say(t, second, "theirs")
	say(t, first, "mine")
	expect(t, must(store.Open(first.ID())), "u:one a:(stopped u:mine")
	expect(t, must(store.Open(second.ID())), "u:one a:(stopped u:theirs")
}

func TestWhatCouldNotBeWrittenIsWrittenLater(t *testing.T) {
	for want, later := range map[string]func(*history.Conversation) error{
		"u:one a:(stopped u:two": func(c *history.Conversation) error { return c.Add(message("two")) },
		"u:one":                  (*history.Conversation).Close,
	} {
		blocked := filepath.Join(t.TempDir(), "store")
		if err := os.WriteFile(blocked, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		conversation := history.Store(blocked).Create()
		if conversation.Add(message("one")) == nil {
			t.Fatal("saving into a file worked")
		}
		if err := errors.Join(os.Remove(blocked), later(conversation)); err != nil {
			t.Fatal(err)
		}
		expect(t, must(history.Store(blocked).Open(conversation.ID())), want)
	}
}

func TestRefusals(t *testing.T) {
	store := storeWith(t, `{"version":2}`+"\n")
	for id, want := range map[string]string{"old": "newer homecode", "../old": "not the id", "absent": "no conversation"} {
		if _, err := store.Open(id); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("opening %s gives %v", id, err)
		}
	}
}
