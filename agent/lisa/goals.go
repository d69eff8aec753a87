package lisa

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"homecode/tools/memory/entries"
	"homecode/tools/words"
)

// The statuses of goals.
const (
	open   = "open"
	closed = "closed"
)

// refusal is why a question is not taken up. It is no failure.
type refusal string

func (r refusal) Error() string { return string(r) }

func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

var (
	aboutTools = pattern(`(?i)\b(my|your|lisa's)( \w+)? (tools?|functions?|prompt)\b|\btools? (\w+ )?(i|you)\b|\btool[ _]calls?\b|` +
		`\b(wikipedia|guide|search|memory|help) tools?\b|\b(find|list|add|close|recent|about|web)_[a-z]+\b`)
	aboutHerself = pattern(`(?i)\b(am i|i am|i'm|do i|did i|was i|(my|lisa's)( own)? (past|memor\w+|mind|childhood|life|thoughts?|feelings?|existence|self))\b`)
	doubting     = pattern(`(?i)\b(real|unreal|fake|false|genuine|exists?|implanted|planted|invented|fabricated|made.up|simulat\w+|illusions?|` +
		`programmed|conscious|sentient|an ai|a (program|machine|robot)|language model|(really|actually|ever) (happen\w*|mine))\b`)
)

// objection says why a question would lead her in circles. It is empty for a good one.
func objection(text string, earlier []question) refusal {
	stems := words.Stems(text)
	switch {
	case len(stems) == 0:
		return "it is about nothing in particular"
	case len(strings.Fields(text)) > questionWords:
		return "it is too long for one question"
	case aboutTools().MatchString(text):
		return "it is about her own tools"
	case aboutHerself().MatchString(text) && doubting().MatchString(text):
		return "it doubts that her past or mind is real"
	}
	for i, q := range earlier {
		if (q.live || i >= len(earlier)-recentQuestions) && 100*words.Shared(stems, words.Stems(q.text)) >= repeatPercent*len(stems) {
			return refusal(fmt.Sprintf("it repeats %q", q.text))
		}
	}
	return ""
}

// openGoals returns them in the order in which they will run.
func (l *Lisa) openGoals() ([]question, error) {
	all, err := l.goals.all()
	return onlyLive(all), err
}

// adopt opens a goal of her own, or gives a refusal.
func (l *Lisa) adopt(text, origin string) error {
	return l.goals.update(func(goals []question) ([]question, error) {
		if why := objection(text, goals); why != "" {
			return nil, why
		}
		return admitGoal(goals, l.goals.draft(text, origin))
	})
}

// admitGoal adds a goal, closing the most fruitless one if there is no room.
func admitGoal(goals []question, goal question) ([]question, error) {
	if live := onlyLive(goals); len(live) >= maxOpenGoals {
		worst := slices.MaxFunc(live, func(a, b question) int { return a.Int("passes") - b.Int("passes") })
		if worst.Int("passes") <= 0 {
			return nil, refusal(fmt.Sprintf("%d goals are open, and none of them has had its turn yet", len(live)))
		}
		goals[slices.Index(goals, worst)].close("crowded out")
	}
	goal.SetInt("passes", 0)
	return append(goals, goal), nil
}

func (q *question) close(outcome string) {
	q.move(closed)
	q.Set("outcome", outcome)
}

// AddGoal gives her a goal that runs next. The warning is set if she would have refused it herself.
func (l *Lisa) AddGoal(text string) (warning string, err error) {
	defer l.attend()()
	if err := checkTyped(text); err != nil {
		return "", err
	}
	err = l.goals.update(func(goals []question) ([]question, error) {
		first := l.now()
		if live := onlyLive(goals); len(live) > 0 {
			first = live[0].Time("touched")
		}
		first = first.Add(-time.Second)
		if i := indexLive(goals, entries.OneLine(text)); i >= 0 {
			goals[i].SetTime("touched", first)
			return goals, nil
		}
		if why := objection(text, goals); why != "" {
			warning = fmt.Sprintf("She would have refused this goal, since %s. It may make her loop.", why)
		}
		goal := l.goals.draft(text, injected)
		goal.SetTime("touched", first)
		return admitGoal(goals, goal)
	})
	return warning, err
}

// checkTyped refuses a question or name that cannot head an entry.
func checkTyped(text string) error {
	const most = 1000
	if size := len([]rune(strings.TrimSpace(text))); size == 0 || size > most {
		return fmt.Errorf("that needs a text of 1 to %d characters", most)
	}
	return nil
}
