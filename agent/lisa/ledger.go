package lisa

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"homecode/tools/memory/entries"
)

// Where a question came from. The model is never told.
const (
	fromConversation = "conversation"
	fromThinking     = "thinking"
	fromDream        = "dream"
	fromMemory       = "memory"
	byHand           = "by hand"
	injected         = "injected"
)

// ledger is a file of questions, each headed "status: text".
type ledger struct {
	file           *entries.File
	archive, title string
	// live and finished are the statuses. A heading without one has the first.
	live, finished []string
	now            func() time.Time
}

func (l *Lisa) newLedger(name, title string, live, finished []string) ledger {
	return ledger{entries.Open(l.path(name), title), l.path(name + "_archive"), title, live, finished, func() time.Time { return l.now() }}
}

// question is an entry of a ledger.
type question struct {
	entries.Entry
	status, text string
	live         bool
}

func (g ledger) read(entry entries.Entry) question {
	status, text, _ := strings.Cut(entry.Heading, ":")
	status = strings.ToLower(strings.TrimSpace(status))
	if !slices.Contains(g.live, status) && !slices.Contains(g.finished, status) {
		status, text = g.live[0], entry.Heading
	}
	if strings.TrimSpace(text) == "" { // typed below the heading
		text, _, _ = strings.Cut(entry.Text(fieldKeys()...), "\n")
	}
	return question{entry, status, entries.OneLine(text), text != "" && slices.Contains(g.live, status)}
}

func fieldKeys() []string {
	return []string{"origin", "outcome", "passes", "silent passes", "opened", "touched", "notes", "tries", "answer"}
}

func (g ledger) draft(text, origin string) question {
	q := g.read(entries.New(g.live[0]+": "+text, ""))
	q.Set("origin", origin)
	q.SetTime("opened", g.now())
	q.SetTime("touched", g.now())
	return q
}

func (q *question) move(status string) { q.status, q.Heading = status, status+": "+q.text }

// update edits the questions, after filling in what those typed by hand lack.
func (g ledger) update(change func(questions []question) ([]question, error)) error {
	return g.file.Update(func(document *entries.Document) error {
		questions := make([]question, len(document.Entries))
		for i, entry := range document.Entries {
			q := g.read(entry)
			if touched := q.Time("touched"); q.live && (touched.IsZero() || touched.After(g.now())) {
				q.Set("origin", cmp.Or(q.Field("origin"), byHand))
				q.Set("opened", cmp.Or(q.Field("opened"), g.now().Local().Format(entries.TimeLayout)))
				q.SetTime("touched", g.now())
			}
			questions[i] = q
		}
		questions, err := change(questions)
		document.Entries = document.Entries[:0]
		for _, q := range questions {
			document.Entries = append(document.Entries, q.Entry)
		}
		return err
	})
}

func (g ledger) all() (all []question, err error) {
	err = g.update(func(questions []question) ([]question, error) {
		all = questions
		return questions, nil
	})
	return all, err
}

// edit changes the live question with that text, unless someone has taken it away meanwhile.
func (g ledger) edit(text string, change func(*question)) error {
	return g.update(func(questions []question) ([]question, error) {
		if i := indexLive(questions, text); i >= 0 {
			change(&questions[i])
			questions[i].SetTime("touched", g.now())
		}
		return questions, nil
	})
}

// tidy moves the oldest finished questions to the archive.
func (g ledger) tidy() error {
	all, err := g.all()
	var old []entries.Entry
	for _, q := range all {
		if slices.Contains(g.finished, q.status) {
			old = append(old, q.Entry)
		}
	}
	if err != nil || len(old) <= keptFinished {
		return err
	}
	old = old[:len(old)-keptFinished]
	if err := entries.Append(g.archive, g.title, old...); err != nil {
		return err
	}
	return g.update(func(questions []question) ([]question, error) {
		return slices.DeleteFunc(questions, func(q question) bool { return slices.Contains(old, q.Entry) }), nil
	})
}

func indexLive(questions []question, text string) int {
	return slices.IndexFunc(questions, func(q question) bool { return q.live && strings.EqualFold(q.text, text) })
}

// onlyLive returns the live questions, the one left alone longest first.
func onlyLive(questions []question) []question {
	live := slices.DeleteFunc(slices.Clone(questions), func(q question) bool { return !q.live })
	slices.SortStableFunc(live, func(a, b question) int {
		return cmp.Or(a.Time("touched").Compare(b.Time("touched")), a.Int("passes")-b.Int("passes"))
	})
	return live
}

func texts(questions []question) []string {
	all := make([]string, len(questions))
	for i, q := range questions {
		all[i] = q.text
	}
	return all
}
