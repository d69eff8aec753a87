package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"homecode/cmd/bench/replay"
	"homecode/llama"
)

// The sides.
const (
	homecode = "homecode"
	pi       = "pi"
	// piTuned is pi on homecode's server flags.
	piTuned = "pi-tuned"
)

// The files in a side's folder.
const (
	proxySocket  = "proxy.sock"
	serverSocket = "server.sock"
	flagsFile    = "flags"
)

// These variables make this program stand in for llama-server.
const (
	sideVariable   = "BENCH_SIDE"
	serverVariable = "BENCH_SERVER"
)

// standIn is what homecode starts as llama-server. It leads homecode's socket
// to the side's proxy, and becomes the real server behind that.
func standIn(dir, server string, args []string) error {
	if at := slices.Index(args, "--host"); at >= 0 {
		socket := args[at+1]
		_ = os.Remove(socket) // if it stays, Symlink says so
		err := errors.Join(os.Symlink(filepath.Join(dir, proxySocket), socket), write(filepath.Join(dir, flagsFile), shellquote.Join(args...)))
		if err != nil {
			return err
		}
		args = listenBehind(dir, args)
	}
	return syscall.Exec(server, append([]string{server}, args...), os.Environ())
}

// listenBehind returns a server's flags, with the socket that a side's proxy dials as its host.
func listenBehind(dir string, flags []string) []string {
	socket := filepath.Join(dir, serverSocket)
	_ = os.Remove(socket) // if it stays, the server says that it cannot bind
	if at := slices.Index(flags, "--host"); at >= 0 {
		flags = slices.Concat(flags[:at], flags[at+2:])
	}
	return slices.Concat(flags, []string{"--host", socket})
}

// side is an agent with a home folder, a proxy and a server of its own.
type side struct {
	*bench
	name, home, url string
	tools           toolkit
	proxy           *replay.Proxy
	front           *http.Server
	// flags are those of the server that the benchmark starts for this side.
	flags []string
	// stopServer is set while that server runs.
	stopServer func()
	// primed lists homecode's saved caches after its first launch.
	primed []string
}

func (b *bench) newSide(name string) (*side, error) {
	home := filepath.Join(b.dir, name)
	s := &side{bench: b, name: name, home: home, tools: piTools(), proxy: replay.New("unix", filepath.Join(home, serverSocket))}
	s.flags = slices.Concat([]string{"--model", b.model, "--ctx-size", fmt.Sprint(b.window)}, b.sharedFlags)
	if name == homecode {
		s.tools = homecodeTools()
	}
	if err := write(filepath.Join(home, ".config/homecode/config.toml"), b.config); err != nil {
		return nil, err
	}
	s.front = &http.Server{Handler: s.proxy}
	for _, at := range [][2]string{{"unix", filepath.Join(home, proxySocket)}, {"tcp", "127.0.0.1:0"}} {
		listener, err := net.Listen(at[0], at[1])
		if err != nil {
			return nil, err
		}
		s.url = "http://" + listener.Addr().String() + "/v1"
		go func() { _ = s.front.Serve(listener) }() // until it is closed
	}
	return s, write(filepath.Join(home, ".pi/agent/models.json"), fmt.Sprintf(
		`{"providers":{"local":{"baseUrl":%q,"api":"openai-completions","apiKey":"x","models":[{"id":"model","contextWindow":%d}]}}}`, s.url, b.window))
}

// environ keeps the user's settings from both agents, and leaves them the toolchains.
func (b *bench) environ(home string) []string {
	return slices.Concat(b.inherited, []string{"HOME=" + home, "TERM=xterm-256color", "PI_OFFLINE=1", "PI_TELEMETRY=0", "PI_SKIP_VERSION_CHECK=1"})
}

func (s *side) homecode(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.homecodePath, args...)
	cmd.Dir, cmd.Env = s.home, append(s.environ(s.home), "HOMECODE_LLAMA_SERVER="+s.self, sideVariable+"="+s.home, serverVariable+"="+s.server,
		"HOMECODE_MODEL_PARAMS="+shellquote.Join(slices.Concat(s.sharedFlags, s.homecodeFlags)...)+" "+s.params)
	return cmd
}

// agent returns the command that starts the agent in a project. Neither asks
// for permission, and homecode keeps its sandbox and its undo log.
func (s *side) agent(ctx context.Context, dir string, args ...string) *exec.Cmd {
	var cmd *exec.Cmd
	switch {
	case s.name != homecode:
		cmd = exec.CommandContext(ctx, s.piPath, append([]string{"--model", "local/model"}, args...)...)
		cmd.Env = s.environ(s.home)
	case s.stopServer != nil:
		cmd = s.homecode(ctx, append([]string{"--bypass-permissions", "--api", s.url}, args...)...)
	default:
		cmd = s.homecode(ctx, append([]string{"--bypass-permissions", "--model", s.model, "--context", fmt.Sprint(s.window)}, args...)...)
	}
	cmd.Dir, cmd.WaitDelay = dir, time.Second
	return cmd
}

// serve starts the side's server and does not wait for it. homecode then uses it through --api.
func (s *side) serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var log strings.Builder
	cmd := exec.CommandContext(ctx, s.server, listenBehind(s.home, s.flags)...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.home, s.environ(s.home), &log
	if s.name == piTuned {
		cmd.Env = append(cmd.Env, llama.Tuning()...)
	}
	if err := cmd.Start(); err != nil {
		cancel()
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		if err := cmd.Wait(); ctx.Err() == nil {
			s.abort(fmt.Errorf("%s's server ended: %w\n%s", s.name, err, &log))
		}
	}()
	s.stopServer = func() { cancel(); <-exited }
	return nil
}

// stop ends the side's server, whoever started it.
func (s *side) stop() {
	ctx := context.Background()
	if s.stopServer != nil {
		s.stopServer()
		s.stopServer = nil
	} else if s.name == homecode {
		_ = s.homecode(ctx, "server", "stop").Run() // none may be running
	}
}

func (s *side) savedCaches() []string {
	files, _ := filepath.Glob(filepath.Join(s.home, ".cache/homecode/*")) // the pattern is well formed
	return files
}

// forget takes homecode's saved caches back to those of its first launch. Else
// a run would restore the very conversation that it is about to have.
func (s *side) forget() (err error) {
	for _, file := range s.savedCaches() {
		if !slices.Contains(s.primed, file) {
			err = errors.Join(err, os.RemoveAll(file))
		}
	}
	return err
}

// recordedFlags returns the flags with which homecode last started its server.
func (s *side) recordedFlags() ([]string, error) {
	line, err := os.ReadFile(filepath.Join(s.home, flagsFile))
	if err != nil {
		return nil, err
	}
	return shellquote.Split(string(line))
}
