package agent

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"homecode/llama/chat"
)

func TestWhenAnAnswerIsStopped(t *testing.T) {
	same, numbered := func(int) string { return "the same line again\n" }, func(i int) string { return fmt.Sprintf("\tcase %d: return nil\n", i) }
	for name, c := range map[string]struct {
		line    func(int) string
		pace    time.Duration
		stopped bool
	}{"slow loop": {same, time.Second, true}, "quick repetition": {same, time.Millisecond, false}, "slow similar lines": {numbered, time.Second, false}} {
		synctest.Test(t, func(t *testing.T) {
			watch, stopped := newRambleWatch(ThinkLow), false
			for i := range 500 {
				time.Sleep(c.pace)
				stopped = stopped || watch.add(chat.Delta{Text: c.line(i)}) != nil
			}
			if stopped != c.stopped {
				t.Errorf("%s: stopped is %t", name, stopped)
			}
		})
	}
}

func TestOneReplyOfEndlessCalls(t *testing.T) {
	for piece, stopped := range map[string]bool{`grep{"pattern": "a"}`: true, `{\"x\": 0},\n`: false} {
		watch := newRambleWatch(0)
		var err error
		for i := 0; i < 500 && err == nil; i++ {
			err = watch.add(chat.Delta{Call: piece})
		}
		if (err != nil) != stopped {
			t.Errorf("repeating %s gave %v", piece, err)
		}
	}
}
