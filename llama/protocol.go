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
	"syscall"
	"time"

	"homecode/llama/chat"
)

// A client opens one connection to the keeper for each request, and holds it
// for as long as it wants what it asked for, so the keeper learns of any end
// from the kernel. No request can make the keeper run anything new: its
// command is fixed when it starts.

const (
	protocolVersion = 1
	goodbyeWait     = 200 * time.Millisecond
)

type operation string

const (
	opAttach operation = "attach" // count me as a client
	opReady  operation = "ready"  // answer when the model is loaded
	opLease  operation = "lease"  // answer when a slot is mine, and again if I must yield it
	opKeep   operation = "keep"
	opStatus operation = "status"
	opRetire operation = "retire" // stop, unless another client is attached
	opStop   operation = "stop"
)

type request struct {
	Version int       `json:"version"`
	Op      operation `json:"op"`
	Client  string    `json:"client,omitempty"` // a random id
	Name    string    `json:"name,omitempty"`
	Want    Want      `json:"want"`
}

type response struct {
	Version int         `json:"version"`
	Status  Status      `json:"status"`
	Failure *StartError `json:"failure,omitempty"`
	// Others are the clients for whose sake the keeper will not retire.
	Others []string `json:"others,omitempty"`
	Grant  Grant    `json:"grant"`
}

// State is how far a server has come.
type State string

// The states of a server.
const (
	Loading State = "loading"
	Serving State = "serving"
	Failed  State = "failed"
)

// Status describes the managed server.
type Status struct {
	State     State         `json:"state"`
	PID       int           `json:"pid"`
	KeeperPID int           `json:"keeper_pid"`
	Server    string        `json:"server"`
	Settings  Settings      `json:"settings"`
	Extra     []string      `json:"extra,omitempty"`
	Endpoint  chat.Endpoint `json:"endpoint"`
	Kept      bool          `json:"kept"`
	Clients   []string      `json:"clients"`
	// Window and Slots are the server's own figures, known once it is Serving.
	// The user's flags and the model's limit can make them differ from Settings.
	Window int `json:"window"`
	Slots  int `json:"slots"`
	// Fingerprint is the same for servers that can use each other's saved slots.
	Fingerprint string `json:"fingerprint"`
	// CacheDir is where the server saves slots. It is empty when it cannot.
	CacheDir string `json:"cache_dir,omitempty"`
	// Parks means that the server moves a displaced conversation to RAM, and
	// brings it back for a request that names no slot.
	Parks bool `json:"parks,omitempty"`
	// UnloadAfter is how long the server may go without work before it drops
	// the model and all that it has cached. Zero or less means never.
	UnloadAfter time.Duration `json:"unload_after_ns"`
}

// ErrNotRunning means that there is no managed server.
var ErrNotRunning = errors.New("no managed llama-server is running")

func dialKeeper(dir string) (*net.UnixConn, error) {
	var conn *net.UnixConn
	err := checkSocketDir(dir)
	if err == nil {
		conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: filepath.Join(socketPath(dir), keeperSocket)})
	}
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNotRunning
	}
	if err != nil {
		return nil, fmt.Errorf("reach the server's keeper: %w", err)
	}
	return conn, nil
}

// call is a request that has been answered, and is held until it is closed.
type call struct {
	response
	conn  *net.UnixConn
	later *json.Decoder
}

// Close returns when the keeper has taken note, so that the next request cannot overtake it.
func (c *call) Close() {
	sayGoodbye(c.conn)
	_, _ = io.Copy(io.Discard, c.conn)
	c.conn.Close()
}

// sayGoodbye asks the keeper to hang up, and bounds the wait for that.
func sayGoodbye(conn *net.UnixConn) {
	_ = conn.CloseWrite() // both fail only if it has hung up already
	_ = conn.SetReadDeadline(time.Now().Add(goodbyeWait))
}

func ask(ctx context.Context, dir string, req request) (*call, error) {
	conn, err := dialKeeper(dir)
	if err != nil {
		return nil, err
	}
	return askOn(ctx, conn, req)
}

// askOn gives ErrNotRunning when the keeper hangs up, as it does when it exits.
func askOn(ctx context.Context, conn *net.UnixConn, req request) (*call, error) {
	stop := context.AfterFunc(ctx, func() { sayGoodbye(conn) })
	c := &call{conn: conn, later: json.NewDecoder(conn)}
	req.Version = protocolVersion
	err := json.NewEncoder(conn).Encode(req)
	if err == nil {
		err = c.later.Decode(&c.response)
	}
	switch {
	case !stop():
		err = ctx.Err()
	case err != nil:
		err = ErrNotRunning
	case c.Version != protocolVersion && req.Op != opStop:
		err = errors.New("the running server belongs to another version of homecode: run `homecode server stop`")
	case c.Failure != nil:
		err = c.Failure
	default:
		return c, nil
	}
	conn.Close()
	return nil, err
}
