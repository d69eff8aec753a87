package llama

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	psutil "github.com/shirou/gopsutil/v3/process"

	"homecode/llama/chat"
)

const (
	// stopGrace lets the server finish saving a slot.
	stopGrace = 3 * time.Second
	// loadSilence is how long a loading server may neither print nor take memory.
	loadSilence = 5 * time.Minute
)

// process is one run of llama-server.
type process struct {
	command
	pid int
	log *serverLog
	// exited is closed when the process has ended, and exit then says how.
	exited chan struct{}
	exit   error
}

// properties are what a loaded server says about itself.
type properties struct {
	Slots    int `json:"total_slots"`
	Settings struct {
		Window int `json:"n_ctx"`
	} `json:"default_generation_settings"`
}

// start returns as soon as the process runs. Its errors are StartErrors.
func (c command) start() (*process, error) {
	lock, err := c.prepare()
	if err != nil {
		return nil, diagnose(errors.New("not started"), err.Error())
	}
	defer lock.Close()
	p := &process{command: c, log: openLog(c.Log), exited: make(chan struct{})}
	fmt.Fprintf(p.log, "\nhomecode: %s: starting %s %s\n", time.Now().Format(time.DateTime), c.Server, strings.Join(c.Args, " "))
	p.log.end = nil // a diagnosis reads only the server's own words

	cmd := exec.Command(c.Server, c.Args...)
	cmd.Dir, cmd.Env = c.Dir, c.Environ
	cmd.Stdout, cmd.Stderr = p.log, p.log
	cmd.ExtraFiles = []*os.File{lock}
	cmd.SysProcAttr = serverAttributes()
	cmd.WaitDelay = time.Second
	started := make(chan error)
	go p.run(cmd, started)
	if err := <-started; err != nil {
		return nil, diagnose(err, "")
	}
	if _, err := lock.WriteAt([]byte(strconv.Itoa(p.pid)), 0); err != nil {
		lock.Close() // stop waits until nobody holds it
		p.stop()
		return nil, diagnose(errors.New("not started"), err.Error())
	}
	return p, nil
}

func (p *process) run(cmd *exec.Cmd, started chan<- error) {
	runtime.LockOSThread() // the server's life is tied to this thread
	defer close(p.exited)
	defer p.log.close()
	if err := cmd.Start(); err != nil {
		started <- err
		return
	}
	p.pid = cmd.Process.Pid
	started <- nil
	p.exit = cmd.Wait()
	fmt.Fprintf(p.log.file, "homecode: %s: llama-server ended: %v\n", time.Now().Format(time.DateTime), cmd.ProcessState)
}

// prepare clears the way for a server, and returns the lock that it is to hold.
func (c command) prepare() (*os.File, error) {
	lock, err := endLeftover(c.Dir)
	if err != nil {
		return nil, err
	}
	if c.Address != "" {
		_, err = freePort(c.Address) // another program there could pass for our server
	}
	if c.CacheDir != "" {
		err = errors.Join(err, makePrivate(c.CacheDir))
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	c.removeSocket()
	return lock, nil
}

// removeSocket deletes the socket file, which outlives its server and would stop the next.
func (c command) removeSocket() {
	if info, err := os.Lstat(c.Endpoint.Socket); err == nil && info.Mode()&os.ModeSocket != 0 {
		_ = os.Remove(c.Endpoint.Socket) // if it stays, the server says that it cannot bind
	}
}

// endLeftover kills a server whose keeper died, and returns the lock that it
// held. While the lock is held the pid in it is still that server's group.
func endLeftover(dir string) (*os.File, error) {
	path := filepath.Join(dir, serverLock)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		lock, err := tryLock(path)
		if err != nil {
			return nil, err
		}
		if lock != nil {
			return lock, lock.Truncate(0)
		}
		recorded, _ := os.ReadFile(path)
		if pid, err := strconv.Atoi(string(recorded)); err == nil && pid > 1 {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // it may be gone by now
		}
	}
	return nil, fmt.Errorf("an earlier llama-server does not end; its pid is in %s", path)
}

// awaitLoad returns when the server takes requests. It gives up when the
// server shows no progress for as long as silence, never on the time taken.
func (p *process) awaitLoad(ctx context.Context, silence time.Duration) (properties, error) {
	client := chat.New(p.Endpoint)
	began := time.Now()
	lastProgress, memory := began, ""
	watch := time.NewTicker(silence / 10)
	defer watch.Stop()
	for {
		if loaded, err := probe(ctx, client); err == nil {
			return loaded, nil
		}
		// The server prints when it is ready, so a long load can be polled slowly.
		pause := min(time.Since(began)/50+time.Millisecond, 50*time.Millisecond)
		select {
		case <-ctx.Done():
			return properties{}, ctx.Err()
		case <-p.exited:
			return properties{}, p.failure()
		case <-p.log.wrote:
			lastProgress = time.Now()
		case <-time.After(pause):
		case <-watch.C:
			if now := p.memoryUse(); now != memory {
				lastProgress, memory = time.Now(), now
			} else if time.Since(lastProgress) > silence {
				return properties{}, p.giveUp(silence)
			}
		}
	}
}

func probe(ctx context.Context, client *chat.Client) (properties, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var loaded properties
	err := client.Get(ctx, "/props", &loaded)
	return loaded, err
}

// memoryUse changes for as long as a model is being read in.
func (p *process) memoryUse() string {
	server := psutil.Process{Pid: int32(p.pid)}
	var resident, faults uint64
	if memory, err := server.MemoryInfo(); err == nil {
		resident = memory.RSS >> 20
	}
	if counts, err := server.PageFaults(); err == nil {
		faults = counts.MajorFaults
	}
	return fmt.Sprint(resident, faults)
}

func (p *process) giveUp(silence time.Duration) error {
	p.stop()
	failure := diagnose(errors.New("stopped by homecode"), p.log.tail())
	if !failure.OutOfMemory {
		failure.Cause = fmt.Sprintf("it made no progress in loading the model for %s", silence)
	}
	return failure
}

// failure explains a process that has exited.
func (p *process) failure() *StartError { return diagnose(p.exit, p.log.tail()) }

// stop returns when the process and any children of a wrapper script have ended.
func (p *process) stop() {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-p.exited:
		default:
			_ = syscall.Kill(-p.pid, signal) // it may be gone by now
		}
		select {
		case <-p.exited:
		case <-time.After(stopGrace):
		}
	}
	<-p.exited
	if lock, err := endLeftover(p.Dir); err == nil {
		lock.Close()
	}
	p.removeSocket()
}
