package lisa

import (
	"context"
	"fmt"
	"slices"

	"homecode/tools/memory"
	"homecode/tools/memory/entries"
	"homecode/tools/words"
)

// The statuses of questions that she holds for the user.
const (
	waiting  = "waiting"
	asked    = "asked"
	answered = "answered"
	stale    = "stale"
)

// AddAsk gives her a question to hold for the user.
func (l *Lisa) AddAsk(text string) error {
	defer l.attend()()
	if err := checkTyped(text); err != nil {
		return err
	}
	return l.hold(text, injected)
}

// hold keeps a question for the user. When there is no room, the oldest goes stale.
func (l *Lisa) hold(text, origin string) error {
	return l.asks.update(func(asks []question) ([]question, error) {
		if indexLive(asks, entries.OneLine(text)) >= 0 {
			return asks, nil
		}
		if why := objection(text, asks); why != "" && origin != injected {
			return nil, why
		}
		if live := onlyLive(asks); len(live) >= maxAsks {
			asks[slices.Index(asks, live[0])].move(stale)
		}
		return append(asks, l.asks.draft(text, origin)), nil
	})
}

// nearest returns the text of the question that shares most words with a line, or "" if none shares any.
func nearest(questions []question, line string) (text string) {
	stems, most := words.Stems(line), 0
	for _, q := range questions {
		if shared := words.Shared(words.Stems(q.text), stems); shared > most {
			text, most = q.text, shared
		}
	}
	return text
}

// chooseAsks returns the question that a line may answer, and the one to work into the reply. Either may be "".
func (l *Lisa) chooseAsks(line string) (outstanding, next string, err error) {
	all, err := l.asks.all()
	live := onlyLive(all)
	if l.state().Int(askWaitKey) <= 0 {
		next = nearest(live, line)
	}
	if outstanding = l.state().Field(justAskedKey); indexLive(live, outstanding) < 0 {
		outstanding = nearest(slices.DeleteFunc(live, func(q question) bool { return q.status != asked }), line)
	}
	return outstanding, next, err
}

// hearAnswer judges whether a line answers what she asked, and reports whether that settles the question.
func (l *Lisa) hearAnswer(ctx context.Context, ask, line string) (settled bool, err error) {
	var verdict struct{ Answered bool }
	prompt := fmt.Sprintf("You asked: %s\nThey said: %s\n\nDoes that answer your question? Reply as {\"answered\": true or false}.", ask, clip(line, memoryWords))
	if err := l.decide(ctx, prompt, object(`"answered":{"type":"boolean"}`), &verdict); err != nil {
		return false, err
	}
	if verdict.Answered {
		if err := l.remember(memory.Person, fmt.Sprintf("I asked %s: %s The answer: %s", l.speaker(), ask, clip(line, memoryWords))); err != nil {
			return false, err
		}
	}
	err = l.asks.edit(ask, func(q *question) {
		if verdict.Answered {
			q.move(answered)
			q.Set("answer", line)
		} else if q.Int("tries") >= maxAskTries {
			q.move(stale)
		}
		settled = q.status != asked
	})
	return settled, err
}

// noteReply counts a reply, which has asked a question unless ask is "".
func (l *Lisa) noteReply(ask string) error {
	wait := max(l.state().Int(askWaitKey)-1, 0)
	if ask != "" {
		wait = askGap - 1
		if err := l.asks.edit(ask, func(q *question) {
			q.move(asked)
			q.SetInt("tries", q.Int("tries")+1)
		}); err != nil {
			return err
		}
	}
	return l.setState(func(state *entries.Entry) {
		state.Set(justAskedKey, ask)
		state.SetInt(askWaitKey, wait)
		state.SetInt(remarksKey, 0)
	})
}
