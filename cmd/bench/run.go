package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"

	"homecode/cmd/bench/replay"
)

// How a user behaves at the prompt.
const (
	keystroke   = 100 * time.Millisecond
	beforeEnter = 300 * time.Millisecond
	// settled is how long the server has been idle when the user has read a reply.
	settled = 1500 * time.Millisecond
)

// run is what happened from a launch, or from Enter, until the agent's exit.
type run struct {
	began, loaded, ended time.Time
	exchanges            []replay.Exchange
	peakBytes            int64
}

func (r run) chats() []replay.Exchange {
	return slices.DeleteFunc(slices.Clone(r.exchanges), func(e replay.Exchange) bool { return e.Kind != replay.Chat })
}

// since returns the part of a run that follows a moment at which the server was up.
func (r run) since(moment time.Time) run {
	r.began, r.loaded = moment, moment
	r.exchanges = slices.DeleteFunc(slices.Clone(r.exchanges), func(e replay.Exchange) bool { return !e.Ended.After(moment) })
	return r
}

// launch has the agent do one message and exit. If no server runs, pi's is
// started at the same moment as pi, whose request waits for it.
func (s *side) launch(ctx context.Context, dir string, play replay.Play, args ...string) (run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var output strings.Builder
	var pid, peak atomic.Int64
	cmd := s.agent(ctx, dir, args...)
	cmd.Stdout, cmd.Stderr = &output, &output
	script := play.Script
	play.Script = func(messages []replay.Message) (replay.Reply, error) {
		peak.Store(peakMemory(pid.Load()))
		return script(messages)
	}
	s.proxy.Begin(play)
	cold := !s.proxy.Healthy(ctx)

	r := run{began: time.Now()}
	if cold && s.name != homecode {
		if err := s.serve(ctx); err != nil {
			return r, err
		}
		defer s.stop()
	}
	if err := cmd.Start(); err != nil {
		return r, err
	}
	pid.Store(int64(cmd.Process.Pid))
	loaded := make(chan time.Time, 1)
	go func() {
		if cold && s.proxy.AwaitLoad(ctx) == nil {
			loaded <- time.Now()
		} else {
			loaded <- r.began
		}
	}()
	err := cmd.Wait()
	r.ended = time.Now()
	cancel()
	if r.loaded, r.peakBytes = <-loaded, peak.Load(); r.peakBytes == 0 && err == nil {
		r.peakBytes = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss // macOS, in bytes
	}
	return r, s.collect(&r, err, output.String())
}

// collect fills in a run's exchanges, and fails unless the agent got as far as the answer.
func (s *side) collect(r *run, agentErr error, output string) (err error) {
	for s.proxy.Idle() == 0 {
		time.Sleep(time.Millisecond)
	}
	r.exchanges, err = s.proxy.Record()
	if chats := r.chats(); len(chats) == 0 || chats[len(chats)-1].Step != "answer" {
		err = errors.Join(err, errors.New("the agent stopped before the answer"))
	}
	if err = errors.Join(err, agentErr); err != nil {
		return fmt.Errorf("%w\nThe agent printed:\n%s", err, output)
	}
	if s.verbose {
		fmt.Fprint(os.Stderr, output)
		for _, e := range r.exchanges {
			fmt.Fprintf(os.Stderr, "  %6.2f to %6.2f s, kind %d %s: %+v\n", e.Began.Sub(r.began).Seconds(), e.Ended.Sub(r.began).Seconds(), e.Kind, e.Step, e.Timings)
		}
	}
	return nil
}

// peakMemory returns the most that a process has held so far, or 0 without
// /proc. Linux's rusage would count in its parent and the tests that it ran.
func peakMemory(pid int64) int64 {
	var kB int64
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(value, &kB)
	return kB << 10
}

// converse has a conversation, and returns what followed its last Enter.
// homecode has it in its REPL, in a pseudo-terminal. pi does nothing between
// messages, so it takes them one launch at a time, on a server that is running.
func (s *side) converse(ctx context.Context, dir string, play replay.Play, messages ...string) (r run, err error) {
	if s.name == homecode {
		return s.typeAtREPL(ctx, dir, play, messages)
	}
	var resume []string
	for _, message := range messages {
		if r, err = s.launch(ctx, dir, play, append(resume, "-p", message)...); err != nil {
			break
		}
		resume = []string{"--continue"}
	}
	return r, err
}

func (s *side) typeAtREPL(ctx context.Context, dir string, play replay.Play, messages []string) (r run, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.proxy.Begin(play)
	cmd := s.agent(ctx, dir)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 120})
	if err != nil {
		return r, err
	}
	defer terminal.Close()
	screen := make(chan []byte, 1)
	go func() {
		shown, _ := io.ReadAll(terminal) // it ends in an error when homecode exits
		cancel()
		screen <- shown
	}()
	enter := func(text string) time.Time {
		for _, key := range text {
			fmt.Fprint(terminal, string(key))
			time.Sleep(keystroke)
		}
		time.Sleep(beforeEnter)
		defer fmt.Fprint(terminal, "\r")
		return time.Now()
	}
	err = s.proxy.AwaitLoad(ctx)
	time.Sleep(settled)
	for i := 0; i < len(messages) && err == nil; i++ {
		r.began = enter(messages[i])
		err = s.awaitAnswers(ctx, i+1)
	}
	if err == nil {
		enter("/exit")
	} else {
		cancel()
	}
	shown := <-screen
	_ = cmd.Wait() // the record shows whether all went well
	if err = errors.Join(err, s.collect(&r, err, "")); err != nil {
		return r, fmt.Errorf("%w%q", err, shown[max(0, len(shown)-2000):])
	}
	return r.since(r.began), nil
}

// awaitAnswers returns when that many answers have been given and read.
func (s *side) awaitAnswers(ctx context.Context, count int) error {
	for ctx.Err() == nil {
		exchanges, err := s.proxy.Record()
		answers := slices.DeleteFunc(exchanges, func(e replay.Exchange) bool { return e.Step != "answer" })
		if err != nil || len(answers) >= count && s.proxy.Idle() > settled {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
	return ctx.Err()
}
