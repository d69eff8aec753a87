package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"homecode/tools"
	"homecode/tools/shell"
)

const (
	stopGrace = 500 * time.Millisecond
	maxLog    = 1500
	// watchdogScript leads the server's process group, and ends it when its
	// input closes, which happens however homecode ends.
	watchdogScript = `trap '' TERM HUP TTIN TTOU; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`
)

// process is a running server and all that it starts.
type process struct {
	cmd, watchdog *exec.Cmd
	stdin         io.WriteCloser
	stdout        io.Closer
	messages      io.ReadCloser
	log           logTail
	ended         chan struct{}
}

func startProcess(server Server, environ []string, dir string) (*process, error) {
	environ = serverEnviron(environ, server.Env)
	path, err := findProgram(server.Command, environ)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(path, server.Args...), watchdog: exec.Command("/bin/sh", "-c", watchdogScript), ended: make(chan struct{})}
	p.watchdog.Dir, p.watchdog.Env = "/", []string{}
	p.watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err = p.watchdog.StdinPipe(); err == nil {
		err = p.watchdog.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start its watchdog: %w", err)
	}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stderr, p.cmd.WaitDelay = dir, environ, &p.log, stopGrace
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: p.watchdog.Process.Pid}
	if err := p.start(); err != nil {
		p.killGroup()
		return nil, err
	}
	return p, nil
}

func (p *process) start() (err error) {
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return err
	}
	output, stdout := io.Pipe()
	p.cmd.Stdout, p.stdout = stdout, output
	if err := p.cmd.Start(); err != nil {
		return err
	}
	messages, sifted := io.Pipe()
	p.messages = messages
	go func() {
		sifted.CloseWithError(p.sift(output, sifted))
		output.Close()
	}()
	go func() {
		_ = p.cmd.Wait() // stop reports ProcessState.
		stdout.Close()
		close(p.ended)
	}()
	return nil
}

// sift passes on the protocol's messages. Many servers also print banners and logs among them.
func (p *process) sift(output io.Reader, messages io.Writer) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		line, to := lines.Bytes(), io.Writer(&p.log)
		if bytes.Contains(line, []byte(`"jsonrpc"`)) && json.Valid(line) {
			to = messages
		}
		if _, err := fmt.Fprintf(to, "%s\n", bytes.TrimSpace(line)); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read a message of at most %d MiB: %w", maxMessage>>20, err)
	}
	return nil
}

func (p *process) endsWithin(wait time.Duration) bool {
	select {
	case <-p.ended:
		return true
	default:
	}
	select {
	case <-p.ended:
		return true
	case <-time.After(wait):
		return false
	}
}

// stop ends the server as the protocol asks: by closing its input, and then by signals.
func (p *process) stop() (lastWords string) {
	p.stdin.Close()
	if !p.endsWithin(stopGrace) {
		_ = syscall.Kill(-p.watchdog.Process.Pid, syscall.SIGTERM)
		p.endsWithin(stopGrace)
	} else if !p.cmd.ProcessState.Success() {
		lastWords = "\nIt ended with " + p.cmd.ProcessState.String() + "."
	}
	p.killGroup()
	_ = p.cmd.Process.Kill() // It may have left the group.
	p.messages.Close()
	p.stdout.Close()
	<-p.ended
	if log := p.log.String(); log != "" {
		lastWords += "\nIts last output:\n" + log
	}
	return lastWords
}

// killGroup is safe from reused ids, as the group's leader is reaped only here.
func (p *process) killGroup() {
	_ = syscall.Kill(-p.watchdog.Process.Pid, syscall.SIGKILL)
	_ = p.watchdog.Wait()
}

// serverEnviron removes the keys that homecode itself uses, and adds the server's own settings.
func serverEnviron(environ []string, own map[string]string) []string {
	kept := append([]string{}, shell.WithoutKeys(environ)...) // nil would mean all of homecode's
	for name, value := range own {
		kept = append(kept, name+"="+value)
	}
	return kept
}

func findProgram(command string, environ []string) (string, error) {
	if strings.Contains(command, "/") {
		return command, nil
	}
	if path := shell.LookPath(environ, command); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("there is no program %q on PATH; install it, or put its full path in command and its arguments in args", command)
}

// logTail keeps the end of what is written to it.
type logTail struct {
	mu   sync.Mutex
	text string
}

func (l *logTail) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = tools.Tail(l.text+string(data), maxLog)
	return len(data), nil
}

func (l *logTail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.TrimSpace(l.text)
}
