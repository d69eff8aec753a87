package shell

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"homecode/tools"
)

const (
	// settleTime is how long a command's children get to finish after it has exited.
	settleTime = 300 * time.Millisecond
	// jobWait is how long reading a silent job waits for news.
	jobWait  = 10 * time.Second
	pollTime = 10 * time.Millisecond
	maxJobs  = 32
)

// job is a command and all the processes that it started.
type job struct {
	command string
	family  family
	started time.Time
	output  output
	pipe    *os.File
	// exited is closed when the first process has ended and failure is set.
	exited  chan struct{}
	failure error
	// drained is closed when no process holds the output open.
	drained chan struct{}
	// over keeps a job ended, since its session's number may come to mean another.
	over atomic.Bool
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

func (j *job) ended() bool {
	if !j.over.Load() && isClosed(j.exited) && isClosed(j.drained) &&
		(syscall.Kill(-j.family.sessions[0], 0) != nil || len(j.family.members()) == 0) {
		j.over.Store(true)
	}
	return j.over.Load()
}

// settle reports whether the job ends within settleTime.
func (j *job) settle() bool {
	deadline := time.Now().Add(settleTime)
	select {
	case <-j.drained:
	case <-time.After(settleTime):
	}
	return await(context.Background(), time.Until(deadline), j.ended)
}

// await reports whether a condition comes true in time.
func await(ctx context.Context, limit time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(limit); !condition(); time.Sleep(pollTime) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// jobs owns a shell's processes.
type jobs struct {
	helper []string

	mu       sync.Mutex
	closed   bool
	mark     string
	watchdog *watchdog
	started  int
	running  map[*job]bool
	// kept holds the jobs that have outlived their call, by id.
	kept   map[int]*job
	lastID int
	temp   string
}

func newJobs(helper []string) *jobs {
	return &jobs{helper: helper, running: map[*job]bool{}, kept: map[int]*job{}}
}

// start runs a command in a session of its own, which has no terminal.
func (js *jobs) start(cmd *exec.Cmd, command string) (*job, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if err := js.ready(); err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("start the command: %w", err)
	}
	defer writer.Close()
	js.started++
	mark := fmt.Sprintf("%s%d.", js.mark, js.started)
	cmd.Env = append(cmd.Env, mark)
	cmd.Stdout, cmd.Stderr = writer, writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		reader.Close()
		return nil, fmt.Errorf("start the command in %s: %w", cmd.Dir, err)
	}
	j := &job{command: command, family: family{mark, []int{cmd.Process.Pid}}, started: time.Now(), pipe: reader,
		exited: make(chan struct{}), drained: make(chan struct{})}
	js.running[j] = true
	js.watchdog.tell(js.sessions())
	go func() {
		defer close(j.drained)
		defer reader.Close()
		_, _ = io.Copy(&j.output, reader) // It fails only when stop closes the pipe.
	}()
	go func() {
		defer close(j.exited)
		j.failure = cmd.Wait()
	}()
	return j, nil
}

// ready prepares for a command. The caller holds mu.
func (js *jobs) ready() error {
	if js.closed {
		return errors.New("homecode is closing")
	}
	for j := range js.running {
		if j.ended() { // Its session's number may come to mean another.
			delete(js.running, j)
		}
	}
	if len(js.running) >= maxJobs {
		return fmt.Errorf("%d jobs are running; stop one with job(id, stop) first", maxJobs)
	}
	if js.watchdog != nil {
		return nil
	}
	hideOwnKeys()
	js.mark = "HOMECODE_JOB=" + rand.Text() + "."
	var err error
	js.watchdog, err = startWatchdog(js.helper, js.mark)
	return err
}

func (js *jobs) sessions() []int {
	var sessions []int
	for j := range js.running {
		sessions = append(sessions, j.family.sessions...)
	}
	return sessions
}

// forget drops a job that has ended from the watchdog's list.
func (js *jobs) forget(j *job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	delete(js.running, j)
	js.watchdog.tell(js.sessions())
}

func (js *jobs) stop(j *job) {
	if !j.ended() {
		j.family.stop()
		await(context.Background(), settleTime, func() bool { return isClosed(j.drained) })
		j.pipe.Close()
	}
	js.forget(j)
}

// keep gives a job an id, and returns the notice that tells the model of it.
func (js *jobs) keep(j *job, why string) string {
	js.mu.Lock()
	defer js.mu.Unlock()
	js.lastID++
	js.kept[js.lastID] = j
	go func() {
		<-j.exited
		<-j.drained
		for !j.ended() {
			time.Sleep(time.Second)
		}
		js.forget(j)
	}()
	return fmt.Sprintf(`[%s, as job %d. Read it with the job tool, {"id": %[2]d}; add "stop": true to end it]`, why, js.lastID)
}

// spareTemp returns a temp folder of this shell's own, inside parent.
func (js *jobs) spareTemp(parent string) (string, error) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.temp == "" {
		temp, err := os.MkdirTemp(parent, "homecode-")
		if err != nil {
			return "", fmt.Errorf("make a temp folder: %w", err)
		}
		js.temp = temp
	}
	return js.temp, nil
}

func (js *jobs) close() {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.watchdog != nil && !js.closed {
		family{js.mark, js.sessions()}.stop()
		js.watchdog.dismiss()
	}
	if js.temp != "" {
		os.RemoveAll(js.temp)
	}
	js.closed = true
}

func (js *jobs) tool() tools.Tool {
	return tools.Tool{
		Name:    "job",
		Summary: "List, read or stop commands that are still running.",
		Help:    "Reading gives the output since the last read, and waits a little if there is none.",
		Params: []tools.Param{
			{Name: "id", Type: tools.Integer, Optional: true, Help: "the job to read; leave it out to list them"},
			{Name: "stop", Type: tools.Boolean, Optional: true, Help: "true to end the job"},
		},
		Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
			js.mu.Lock()
			kept := maps.Clone(js.kept)
			js.mu.Unlock()
			id, stop := args.Int("id"), args.Bool("stop")
			if id == 0 && !stop {
				return tools.Answer(listJobs(kept)), nil
			}
			j := kept[id]
			if j == nil {
				return tools.Action{}, fmt.Errorf("give the id of a job.\n%s", listJobs(kept))
			}
			return tools.Action{Need: tools.Nothing, Target: j.command, Run: func(ctx context.Context) (tools.Outcome, error) {
				return js.visit(ctx, id, j, stop), nil
			}}, nil
		},
	}
}

// visit reads a job's news, after stopping it if asked to.
func (js *jobs) visit(ctx context.Context, id int, j *job, stop bool) tools.Outcome {
	if stop && !j.ended() {
		js.stop(j)
		return tools.Outcome{Output: withNotice(j.output.take(), fmt.Sprintf("[job %d: stopped]", id))}
	}
	await(ctx, jobWait, func() bool { return j.output.waiting() || isClosed(j.exited) && isClosed(j.drained) })
	await(ctx, settleTime, j.ended)
	failed, state := j.ended() && j.failure != nil, j.state()
	return tools.Outcome{Output: withNotice(j.output.take(), fmt.Sprintf("[job %d: %s]", id, state)), Failed: failed && !stop}
}

func (j *job) state() string {
	switch {
	case !j.ended():
		return "running for " + time.Since(j.started).Round(time.Second).String()
	case j.failure != nil:
		return "ended, " + j.failure.Error()
	}
	return "ended"
}

func listJobs(kept map[int]*job) string {
	const shownLength = 100
	var lines []string
	for _, id := range slices.Sorted(maps.Keys(kept)) {
		command := tools.Head(strings.Join(strings.Fields(kept[id].command), " "), shownLength)
		lines = append(lines, fmt.Sprintf("job %d (%s): %s", id, kept[id].state(), command))
	}
	return tools.Tail(cmp.Or(strings.Join(lines, "\n"), "There are no jobs."), outputRoom)
}
