package lisa

import (
	"context"
	"errors"
	"sync"
	"time"
)

// attention decides when she may do things of her own accord.
type attention struct {
	changed chan struct{}

	mutex     sync.Mutex
	callers   int
	typing    bool
	notBefore time.Time
	interrupt context.CancelFunc
}

// change applies an edit, and interrupts her if someone now wants her.
func (a *attention) change(edit func()) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	edit()
	if (a.typing || a.callers > 0) && a.interrupt != nil {
		a.interrupt()
	}
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

// rest keeps her from starting anything for a while.
func (a *attention) rest(pause time.Duration) {
	a.change(func() {
		if until := time.Now().Add(pause); until.After(a.notBefore) {
			a.notBefore = until
		}
	})
}

// await returns once she is free, or ctx has ended. From then on, whoever wants her calls interrupt.
func (a *attention) await(ctx context.Context, interrupt context.CancelFunc) {
	for ctx.Err() == nil {
		a.mutex.Lock()
		wanted, wait := a.typing || a.callers > 0, time.Until(a.notBefore)
		if !wanted && wait <= 0 {
			a.interrupt = interrupt
			a.mutex.Unlock()
			return
		}
		a.mutex.Unlock()
		var due <-chan time.Time
		if !wanted {
			due = time.After(wait)
		}
		select {
		case <-due:
		case <-a.changed:
		case <-ctx.Done():
		}
	}
}

// Typing says whether a line is being typed. She drops what she is doing by
// herself, and takes it up again afterwards. It does not block.
func (l *Lisa) Typing(typing bool) {
	l.attention.rest(afterTyping)
	l.attention.change(func() { l.attention.typing = typing })
}

// attend interrupts her, and keeps her until release is called.
func (l *Lisa) attend() (release func()) {
	l.attention.change(func() { l.attention.callers++ })
	l.busy.Lock()
	return func() {
		l.busy.Unlock()
		l.attention.change(func() { l.attention.callers-- })
	}
}

// Live lets her think, wander and sleep until ctx ends, or until Options.Cycles
// are lived, which gives nil. She outlasts failures of the model and the disk.
func (l *Lisa) Live(ctx context.Context) error {
	for ctx.Err() == nil {
		step, interrupt := context.WithCancel(ctx)
		l.attention.await(step, interrupt)
		pause, over := l.step(step)
		interrupt()
		if over {
			return nil
		}
		l.attention.rest(pause)
	}
	return ctx.Err()
}

// step does the next thing, and returns the pause that follows. What is interrupted counts for nothing.
func (l *Lisa) step(ctx context.Context) (pause time.Duration, over bool) {
	l.busy.Lock()
	defer l.busy.Unlock()
	pause, err := l.act(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		return 0, false
	case err != nil:
		if err.Error() != l.trouble {
			l.trouble = err.Error()
			l.say(Notice, "Lisa cannot go on just now, and keeps trying: "+l.trouble)
		}
		return l.rhythm.unreachable, false
	}
	l.trouble = ""
	sleepy, err := l.sleepy()
	over = l.options.Cycles > 0 && l.lived >= l.options.Cycles && !sleepy && err == nil
	return pause * time.Duration(min(1+int(max(l.now().Sub(l.spokenTo), 0)/solitude), l.rhythm.slowest)), over
}

func (l *Lisa) act(ctx context.Context) (pause time.Duration, err error) {
	sleepy, err := l.sleepy()
	switch err = errors.Join(err, ctx.Err()); {
	case err != nil:
		return 0, err
	case sleepy:
		return l.rhythm.cycle, l.sleep(ctx)
	case l.stayAwake:
		l.lived++
		return l.rhythm.idle, nil
	}
	goals, err := l.openGoals()
	if err != nil {
		return 0, err
	}
	occupied := true
	if len(goals) > 0 {
		err = l.think(ctx, goals[0])
	} else {
		occupied, err = l.wander(ctx)
	}
	if err != nil {
		return 0, err
	}
	l.lived++
	if pause = l.rhythm.idle; occupied {
		pause = l.rhythm.cycle
	}
	return pause, l.count(cyclesKey)
}
