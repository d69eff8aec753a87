package llama

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// The descriptors that a keeper inherits from the client that starts it.
const (
	listenerFD = 3 + iota
	lockFD
	commandFD
)

const (
	maxRequest = 64 << 10
	// A server that crashes maxCrashes times within crashWindow is not restarted unasked.
	maxCrashes  = 5
	crashWindow = time.Minute
	backoffStep = 100 * time.Millisecond
)

// Keep is the body of the keeper, the detached process that owns llama-server.
// It returns, having stopped the server, when the last client has gone and the
// server is not kept, when it is told to stop, or when ctx ends. Only a process
// that Attach started can call it.
func Keep(ctx context.Context) error {
	var inherited syscall.Stat_t
	if syscall.Fstat(listenerFD, &inherited) != nil || inherited.Mode&syscall.S_IFMT != syscall.S_IFSOCK {
		return errors.New("homecode starts the keeper itself: use `homecode server start`")
	}
	syscall.Umask(0o077) // the server's socket and saved slots are the user's alone
	syscall.CloseOnExec(lockFD)
	socket, pipe := os.NewFile(listenerFD, keeperSocket), os.NewFile(commandFD, "command")
	listener, err := net.FileListener(socket)
	if err != nil {
		return fmt.Errorf("take over the keeper's socket: %w", err)
	}
	socket.Close()
	k := &keeper{events: make(chan func()), done: make(chan struct{})}
	if err := json.NewDecoder(pipe).Decode(&k.command); err != nil {
		return fmt.Errorf("read the server's command: %w", err)
	}
	pipe.Close()
	k.run(ctx, listener)
	return nil
}

// keeper's fields belong to the goroutine in run. Others post events to it.
type keeper struct {
	command command
	events  chan func()
	done    chan struct{}

	peers    []*peer // in order of arrival
	kept     bool
	stopping bool

	process     *process // nil unless one is loading or serving
	state       State
	loaded      properties
	fingerprint string
	crashes     []time.Time
	// failure waits to be told to a user. After that the next request tries again.
	failure *StartError
	started time.Time
	slots   []slot
}

// peer is one connection.
type peer struct {
	net.Conn
	request
	waiting bool
}

func (k *keeper) run(ctx context.Context, listener net.Listener) {
	k.start()
	go k.accept(listener)
	for !k.stopping {
		select {
		case event := <-k.events:
			event()
			k.serveWaiting()
		case <-ctx.Done():
			k.stopping = true
		}
	}
	// From here on a new client finds no socket, and waits for the keeper's lock.
	_ = os.Remove(filepath.Join(socketPath(k.command.Dir), keeperSocket))
	listener.Close()
	close(k.done)
	for _, p := range k.peers {
		p.Close()
	}
	if k.process != nil {
		k.process.stop()
	}
	if sockets := socketPath(k.command.Dir); sockets != k.command.Dir {
		_ = os.Remove(sockets)
	}
}

func (k *keeper) post(event func()) {
	select {
	case k.events <- event:
	case <-k.done:
	}
}

func (k *keeper) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			k.post(func() { k.stopping = true })
			return
		}
		p := &peer{Conn: conn}
		k.post(func() { k.peers = append(k.peers, p) })
		go func() {
			var req request
			if json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&req) == nil {
				k.post(func() { k.handle(p, req) })
				_, _ = io.Copy(io.Discard, conn) // returns when the client has gone, however it went
			}
			k.post(func() { k.drop(p) })
			conn.Close()
		}()
	}
}

func (k *keeper) handle(p *peer, req request) {
	if req.Version != protocolVersion && req.Op != opStop {
		k.answer(p, response{})
		return
	}
	p.request = req
	switch req.Op {
	case opKeep:
		k.kept = true
	case opReady, opLease:
		k.await(p)
		return
	case opRetire:
		if others := k.clients(req.Client); len(others) > 0 && k.state != Failed {
			k.answer(p, response{Others: others})
			return
		}
		k.stopping = true
	case opStop:
		k.stopping = true
	case opAttach, opStatus:
	}
	k.answer(p, response{})
}

// await queues a request for the loaded server.
func (k *keeper) await(p *peer) {
	attached := func(other *peer) bool { return other.Op == opAttach && other.Client == p.Client }
	if !slices.ContainsFunc(k.peers, attached) {
		p.Close() // it knew an earlier keeper, and will attach again
		return
	}
	p.waiting = true
	if k.state == Failed && k.failure == nil {
		k.start()
	}
}

func (k *keeper) drop(p *peer) {
	k.peers = slices.DeleteFunc(k.peers, func(other *peer) bool { return other == p })
	k.release(p)
	k.stopIfUnwanted()
}

func (k *keeper) stopIfUnwanted() {
	// A peer that has not spoken yet may be about to attach.
	wanted := slices.ContainsFunc(k.peers, func(p *peer) bool { return p.Op == opAttach || p.Op == "" })
	if !wanted && (!k.kept || k.state == Failed) {
		k.stopping = true
	}
}

// clients names the attached clients, but for the one with the given id.
func (k *keeper) clients(except string) []string {
	names := []string{}
	for _, p := range k.peers {
		if p.Op == opAttach && p.Client != except {
			names = append(names, p.Name)
		}
	}
	return names
}

func (k *keeper) answer(p *peer, r response) {
	c := k.command
	r.Version = protocolVersion
	r.Status = Status{
		State: k.state, KeeperPID: os.Getpid(), Server: c.Server, Settings: c.Settings, Extra: c.Extra, Endpoint: c.Endpoint,
		Kept: k.kept, Clients: k.clients(""), Window: k.loaded.Settings.Window, Slots: k.loaded.Slots,
		Fingerprint: k.fingerprint, CacheDir: c.CacheDir, Parks: c.Parks && k.loaded.Slots == 1, UnloadAfter: c.UnloadAfter,
	}
	if k.process != nil {
		r.Status.PID = k.process.pid
	}
	p.waiting = false
	// A peer gets two short answers at most, so this never blocks. If it has gone, drop follows.
	_ = json.NewEncoder(p).Encode(r)
}

func (k *keeper) serveWaiting() {
	if k.stopping {
		return
	}
	failure := k.failure
	for _, p := range k.peers {
		switch {
		case p.waiting && failure != nil:
			if !p.Want.Background || time.Since(k.started) > crashWindow {
				k.failure = nil
			}
			k.answer(p, response{Failure: failure})
		case p.waiting && p.Op == opReady && k.state == Serving:
			k.answer(p, response{})
		}
	}
	if k.state == Serving {
		k.grantLeases()
	}
}

func (k *keeper) start() {
	k.state, k.failure, k.started, k.fingerprint = Loading, nil, time.Now(), k.command.fingerprint()
	server, err := k.command.start()
	if err != nil {
		k.state, k.failure = Failed, startError(err)
		return
	}
	k.process = server
	go func() {
		loaded, err := server.awaitLoad(context.Background(), loadSilence)
		if err != nil {
			k.post(func() { k.fail(startError(err)) })
			return
		}
		k.post(func() {
			k.state, k.loaded = Serving, loaded
			k.slots = make([]slot, max(loaded.Slots, 1))
		})
		<-server.exited
		k.post(k.restart)
	}()
}

func startError(err error) *StartError {
	failure, _ := errors.AsType[*StartError](err)
	return failure
}

func (k *keeper) fail(failure *StartError) {
	k.process.stop()
	k.process, k.state, k.failure = nil, Failed, failure
	k.stopIfUnwanted()
}

// restart follows a crash, at once the first time and then ever more slowly.
func (k *keeper) restart() {
	for _, s := range k.slots {
		if s.holder != nil {
			s.holder.Close()
		}
	}
	k.slots = nil
	k.crashes = slices.DeleteFunc(append(k.crashes, time.Now()), func(t time.Time) bool { return time.Since(t) > crashWindow })
	if len(k.crashes) >= maxCrashes {
		failure := k.process.failure()
		failure.Exit = fmt.Sprintf("%d crashes in a minute, the last with %s", len(k.crashes), failure.Exit)
		k.crashes = nil
		k.fail(failure)
		return
	}
	k.process, k.state = nil, Loading
	time.AfterFunc(backoffStep<<(len(k.crashes)-1)-backoffStep, func() {
		k.post(func() {
			k.start()
			k.stopIfUnwanted()
		})
	})
}
