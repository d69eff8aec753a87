package lisa

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"homecode/agent"
	"homecode/agent/history"
	"homecode/llama/chat"
	"homecode/tools/memory"
)

const speechLabel = "Lisa: "

var asking = pattern(`(?i)[?？]|\b(wonder\w*|tell me)\b`)

// Talk interrupts her, wakes her if she sleeps, and returns when she has answered.
func (l *Lisa) Talk(ctx context.Context, said string) error {
	defer l.attend()()
	defer l.attention.rest(l.rhythm.reply)
	l.talking, l.spokenTo = true, l.now()
	defer func() { l.talking = false }()
	if err := l.rouse(); err != nil {
		return err
	}
	mind, err := l.waking(said)
	if err != nil {
		return err
	}
	// After the recall, which would find it, and before the reply, which may fail.
	if err := l.remember(memory.Heard, l.speaker()+" said: "+clip(said, 5*memoryWords)); err != nil {
		return err
	}
	outstanding, ask, err := l.chooseAsks(said)
	if err != nil {
		return err
	}
	if outstanding != "" {
		settled, err := l.hearAnswer(ctx, outstanding, said)
		if err != nil {
			return err
		}
		if settled && ask == outstanding {
			ask = ""
		}
	}
	reply, err := l.reply(ctx, mind, said, ask)
	if err != nil {
		return err
	}
	l.keepExchange(said, reply)
	if reply = worthKeeping(reply); reply != "" {
		err = errors.Join(l.rememberReading(reply), l.remember(memory.Said, "I said: "+clip(reply, memoryWords)))
	}
	return errors.Join(l.noteReply(ask), err)
}

// reply answers a line, and makes sure that ask, if set, gets asked.
func (l *Lisa) reply(ctx context.Context, mind, said, ask string) (string, error) {
	if ask != "" {
		mind += "\nYou have been meaning to ask this, so work it into your reply: " + ask
	}
	input := agent.Input{Context: paragraphs(mind, "You are chatting. "+l.speaker()+" says to you:"), Text: said}
	out := l.line(Speech, speechLabel)
	l.outing = outing{origin: fromConversation}
	reply, err := l.turn(ctx, out, l.exchanges, input)
	if reply == "" && err == nil {
		reply, err = l.write(ctx, out, paragraphs(input.Context, said, "Answer them."), "reply", dreamWords)
	}
	switch {
	case err != nil:
		return "", err
	case reply == "":
		return "", errors.New("the model gave no answer: say it again")
	case ask != "" && (!asking().MatchString(reply) || overlap(reply, ask) < repeatPercent):
		l.say(Speech, speechLabel+ask)
		reply += " " + ask
	}
	return reply, nil
}

func (l *Lisa) keepExchange(said, reply string) {
	l.exchanges = append(l.exchanges,
		history.Entry{Message: chat.Message{Role: chat.User, Content: clip(said, 5*memoryWords)}},
		history.Entry{Message: chat.Message{Role: chat.Assistant, Content: reply}})
	l.exchanges = slices.Delete(l.exchanges, 0, max(len(l.exchanges)-2*exchangesSeen, 0))
}

// rememberReading stores what she made of a look-up, unless she has done so herself.
func (l *Lisa) rememberReading(conclusion string) error {
	if l.outing.lookedUp == "" || conclusion == "" {
		return nil
	}
	return l.remember(memory.Reading, fmt.Sprintf("I read about %s: %s", l.outing.lookedUp, clip(conclusion, thoughtWords)))
}

// volunteer makes a remark, unless too many have gone unanswered. A remark that fails is not missed.
func (l *Lisa) volunteer(ctx context.Context, occasion string) {
	if l.state().Int(remarksKey) >= maxRemarks {
		return
	}
	prompt := paragraphs(l.mood(), occasion, "Tell "+l.speaker()+" about it, in one casual sentence.")
	if remark, err := l.write(ctx, l.line(Speech, speechLabel), prompt, "say", thoughtWords); err == nil && remark != "" {
		l.keepExchange("(nothing)", remark)
		if err := l.count(remarksKey); err != nil {
			l.say(Notice, err.Error())
		}
	}
}
