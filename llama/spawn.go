package llama

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// exitWait is how long a keeper may take to stop its server, which may have gigabytes to free.
const exitWait = time.Minute

// Running describes the managed server of dir, or gives ErrNotRunning.
func Running(ctx context.Context, dir string) (Status, error) {
	answered, err := ask(ctx, dir, request{Op: opStatus})
	if err != nil {
		return Status{}, err
	}
	answered.Close()
	return answered.Status, nil
}

// Vacant reports whether no managed server of dir holds any memory. It waits
// for one that is exiting, as the last homecode's may be just after it has left.
func Vacant(ctx context.Context, dir string) bool {
	if _, err := Running(ctx, dir); !errors.Is(err, ErrNotRunning) {
		return false
	}
	conn, lock, _ := keeperOrLock(ctx, dir) // dir may not exist yet; attaching reports any other fault
	if lock != nil {
		lock.Close()
	}
	if conn != nil {
		conn.Close()
	}
	return conn == nil
}

// Stop ends the managed server of dir, kept or not, and returns when it has
// gone. It gives ErrNotRunning if there was none. A client that is still
// attached starts another with its next request.
func Stop(ctx context.Context, dir string) error {
	answered, stopErr := ask(ctx, dir, request{Op: opStop})
	if stopErr == nil {
		answered.Close()
	} else if _, err := os.Stat(dir); err != nil || !errors.Is(stopErr, ErrNotRunning) {
		return stopErr
	}
	conn, lock, err := keeperOrLock(ctx, dir)
	if err != nil {
		return err
	}
	if conn != nil { // a client has already started the next
		conn.Close()
		return stopErr
	}
	defer lock.Close()
	leftover, err := endLeftover(dir)
	if err != nil {
		return err
	}
	leftover.Close()
	return stopErr
}

// keeperOrLock returns a connection to the keeper, or else the lock that gives
// the right to start one. It waits out a keeper that is starting or exiting.
func keeperOrLock(ctx context.Context, dir string) (*net.UnixConn, *os.File, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, exitWait, errors.New("the server's last keeper neither answers nor ends"))
	defer cancel()
	for {
		if conn, err := dialKeeper(dir); !errors.Is(err, ErrNotRunning) {
			return conn, nil, err
		}
		if lock, err := tryLock(filepath.Join(dir, keeperLock)); lock != nil || err != nil {
			return nil, lock, err
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
	}
}

// join sends the first request to the keeper, and reports whether it had to start one.
func (c Config) join(ctx context.Context, req request) (held *call, started bool, err error) {
	if c.Settings.Model == "" {
		held, err = ask(ctx, c.Dir, req)
		return held, false, err
	}
	if err := makePrivate(c.Dir); err != nil {
		return nil, false, err
	}
	for range maxKeepers {
		conn, lock, err := keeperOrLock(ctx, c.Dir)
		if lock != nil {
			conn, err = c.spawn(ctx, lock)
			lock.Close()
		}
		if err != nil {
			return nil, false, err
		}
		if held, err := askOn(ctx, conn, req); !errors.Is(err, ErrNotRunning) {
			return held, lock != nil, err
		}
	}
	return nil, false, fmt.Errorf("the server's keeper %q ends as soon as it starts", c.Keeper)
}

// spawn starts a keeper and hands it the lock. The connection that it returns
// is made first, so the keeper sees a client come and go even if this one dies now.
func (c Config) spawn(ctx context.Context, lock *os.File) (*net.UnixConn, error) {
	server, err := c.command(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := listenForClients(c.Dir)
	if err != nil {
		return nil, fmt.Errorf("open the keeper's socket: %w", err)
	}
	defer socket.Close()
	conn, err := dialKeeper(c.Dir)
	if err != nil {
		return nil, err
	}
	if err := c.startKeeper(server, socket, lock); err != nil {
		conn.Close()
		return nil, fmt.Errorf("start the server's keeper: %w", err)
	}
	return conn, nil
}

func listenForClients(dir string) (*os.File, error) {
	sockets, err := socketDir(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(sockets, keeperSocket)
	_ = os.Remove(path) // a killed keeper leaves it; if it stays, listening fails
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	defer listener.Close()
	return listener.File()
}

func (c Config) startKeeper(server command, socket, lock *os.File) error {
	if len(c.Keeper) == 0 {
		return errors.New("no command is configured")
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer writer.Close()
	keeper := exec.Command(c.Keeper[0], c.Keeper[1:]...)
	keeper.Dir, keeper.Env = c.Dir, serverEnviron(c.Environ)
	keeper.ExtraFiles = []*os.File{socket, lock, reader}
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // out of reach of the terminal's signals
	err = keeper.Start()
	reader.Close()
	if err != nil {
		return err
	}
	go keeper.Wait() //nolint:errcheck // only reaps it; clients learn of its end from their connections
	return json.NewEncoder(writer).Encode(server)
}
