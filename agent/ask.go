package agent

import (
	"context"
	"errors"
	"strings"
	"time"

	"homecode/agent/repair"
	"homecode/llama/chat"
)

const (
	maxRetries = 3
	retryPause = 250 * time.Millisecond
)

// retry holds what a request does differently after a nudge.
type retry struct{ mustCall, moreRoom, noThought bool }

// ask gets the next reply and reads it. It makes room first, and asks again
// when the connection or the window fails.
func (t *turn) ask(ctx context.Context, mustAnswer bool) (repair.Reading, error) {
	for attempt := 0; ; attempt++ {
		request, err := t.nextRequest(ctx)
		if err != nil {
			return repair.Reading{}, err
		}
		if mustAnswer {
			request.Choice = chat.NoCalls
		}
		reply, err := t.stream(ctx, request, func(delta chat.Delta) { t.Emit(Delta{delta}) })
		var rambled rambling
		switch {
		case err == nil:
			return repair.Read(ctx, reply, t.Tools), nil
		case ctx.Err() != nil:
			t.keepInterrupted(reply)
			return repair.Reading{}, ctx.Err()
		case errors.As(err, &rambled):
			return repair.Reading{Fault: repair.Overthought, Nudge: string(rambled)}, nil
		case errors.Is(err, chat.ErrGarbled):
			return repair.Reading{Fault: repair.Botched, Nudge: "Your reply could not be read. Make one tool call, with short, valid arguments."}, nil
		case attempt == maxRetries:
			return repair.Reading{}, err
		case errors.Is(err, chat.ErrOverflow):
			t.meter.overflowed(request, t.server.Window, err)
		case errors.Is(err, chat.ErrDropped), errors.Is(err, chat.ErrSilent) && attempt == 0:
			t.Emit(Nudge{Text: "Trying again: " + err.Error()})
			select {
			case <-time.After(retryPause << (2 * attempt)):
			case <-ctx.Done():
			}
		default:
			return repair.Reading{}, err
		}
	}
}

func (t *turn) nextRequest(ctx context.Context) (chat.Request, error) {
	used, err := t.makeRoom(ctx)
	if err != nil {
		return chat.Request{}, err
	}
	request := t.request(t.History.Entries())
	if t.retry.mustCall {
		request.Choice = chat.MustCall
	}
	if t.retry.noThought {
		request.ThinkingBudget = ThinkOff
	}
	t.capReply(&request, used)
	return request, nil
}

// stream makes one request, and stops a reply that goes round in circles.
func (t *turn) stream(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watch := newRambleWatch(request.ThinkingBudget)
	reply, err := t.Backend.Chat(ctx, request, func(delta chat.Delta) {
		if ctx.Err() != nil {
			return
		}
		emit(delta)
		if err := watch.add(delta); err != nil {
			stop(err)
		}
	})
	if err == nil {
		t.meter.observe(weigh(request), reply.Usage.PromptTokens)
		t.Emit(Usage{reply.Usage})
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return reply, err
}

// keepInterrupted keeps the words that the user saw, but no part of a call.
func (t *turn) keepInterrupted(reply chat.Reply) {
	reply.Calls, reply.CutOff = nil, true
	t.keep(repair.Reading{Text: strings.TrimSpace(repair.Read(context.Background(), reply, t.Tools).Text)})
}
