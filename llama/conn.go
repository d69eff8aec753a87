package llama

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"

	"homecode/llama/chat"
)

// maxKeepers bounds how many keepers one request will try.
const maxKeepers = 4

// Config says which server a client wants, and where its files go.
type Config struct {
	// Dir is a private folder for sockets, locks and what is known of engines.
	// Clients with the same Dir share one server.
	Dir string
	Log string
	// CacheDir is a private folder for saved slots. Without it none are saved.
	CacheDir string
	// Keeper is the command line of a program that calls Keep.
	Keeper  []string
	Environ []string
	Server  string
	// Settings without a Model attach to whatever server runs.
	Settings Settings
	// Extra are the user's flags, which win over those made from Settings.
	Extra []string
	// Keep leaves the server running when its last client has gone.
	Keep bool
	// Name is how other clients and `server status` refer to this one.
	Name string
}

// Engine returns the binary that the configuration names.
func (c Config) Engine() Engine { return Engine{Server: c.Server, Dir: c.Dir, Environ: c.Environ} }

// InUseError refuses a change to a server that other clients are using.
type InUseError struct {
	Model   string
	Clients []string
}

func (e *InUseError) Error() string {
	return fmt.Sprintf("the server is running %s for %s: use that model, or close that homecode first",
		filepath.Base(e.Model), strings.Join(e.Clients, " and "))
}

// Conn is one client's hold on the managed server. It is safe for concurrent use.
type Conn struct {
	dir, id string
	status  atomic.Pointer[Status]

	// turn guards the fields below. It is a channel so that waiting can be cancelled.
	turn   chan struct{}
	config Config
	held   *call
	closed bool
}

// Attach joins the managed server, starting one if need be, and returns without
// waiting for the model to load. A server that runs the same model is shared
// with its settings as they are; see Status and Reconfigure. One that runs
// another model is replaced if it has no client, and else gives an InUseError.
func Attach(ctx context.Context, config Config) (*Conn, error) {
	config.Name = cmp.Or(config.Name, fmt.Sprintf("homecode (pid %d)", os.Getpid()))
	config.Settings.Model = absolute(config.Settings.Model)
	c := &Conn{dir: config.Dir, id: rand.Text(), turn: make(chan struct{}, 1), config: config}
	if err := c.attach(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// Status is what the keeper said last.
func (c *Conn) Status() Status { return *c.status.Load() }

// Serving reports whether the server is up now. Unlike Ready it starts nothing.
func (c *Conn) Serving(ctx context.Context) bool {
	status, err := Running(ctx, c.dir)
	return err == nil && status.State == Serving && status.PID == c.Status().PID
}

// Ready waits until the model is loaded, for as long as loading makes progress.
// It brings back a server or keeper that has died. A failed start gives a *StartError.
func (c *Conn) Ready(ctx context.Context) (chat.Endpoint, error) {
	answered, err := c.ask(ctx, request{Op: opReady})
	if err != nil {
		return chat.Endpoint{}, err
	}
	answered.Close()
	return answered.Status.Endpoint, nil
}

// Reconfigure replaces the server with one that has other settings, without
// waiting for it to load. It gives an InUseError while another client is attached.
func (c *Conn) Reconfigure(ctx context.Context, settings Settings) error {
	settings.Model = absolute(settings.Model)
	return c.exclusively(ctx, func() error {
		if !reflect.DeepEqual(settings.normal(), c.Status().Settings.normal()) {
			if err := c.retire(ctx); err != nil {
				return err
			}
			c.config.Settings = settings
			return c.attach(ctx)
		}
		return nil
	})
}

// Close leaves the server. If this was its last client and it is not kept, it stops.
func (c *Conn) Close() {
	_ = c.exclusively(context.Background(), func() error { // it fails only if already closed
		c.closed = true
		c.detach()
		return nil
	})
}

func (c *Conn) exclusively(ctx context.Context, do func() error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if c.closed {
		return fmt.Errorf("use the model server: %w", net.ErrClosed)
	}
	return do()
}

// ask makes a request as an attached client, attaching again if the keeper is gone.
func (c *Conn) ask(ctx context.Context, req request) (*call, error) {
	req.Client = c.id
	var stale *call
	for range maxKeepers {
		err := c.exclusively(ctx, func() (err error) {
			if c.held == stale || c.held == nil {
				err = c.attach(ctx)
			}
			stale = c.held
			return err
		})
		if err != nil {
			return nil, err
		}
		answered, err := ask(ctx, c.dir, req)
		if err == nil {
			c.status.Store(&answered.Status)
		}
		if !errors.Is(err, ErrNotRunning) {
			return answered, err
		}
	}
	return nil, errors.New("the server's keeper ends again and again")
}

// attach leaves c attached to a keeper whose server will do.
func (c *Conn) attach(ctx context.Context) error {
	c.detach()
	for range maxKeepers {
		held, started, err := c.config.join(ctx, request{Op: opAttach, Client: c.id, Name: c.config.Name})
		if err != nil {
			return err
		}
		c.held = held
		c.status.Store(&held.Status)
		if started {
			return c.adopt(ctx)
		}
		if replaced, err := c.replaceIfWrong(ctx); err != nil {
			c.detach()
			return err
		} else if !replaced {
			return c.adopt(ctx)
		}
	}
	return errors.New("other homecodes keep starting another model")
}

// replaceIfWrong retires a server that has another model or, if nobody else
// uses it, another build, other extra flags or an outdated copy of the model.
func (c *Conn) replaceIfWrong(ctx context.Context) (bool, error) {
	running := c.Status()
	if c.config.Settings.Model == "" {
		return false, nil
	}
	sameModel := sameFile(running.Settings.Model, c.config.Settings.Model)
	if sameModel {
		shared := c.config
		shared.Settings = running.Settings
		if wanted, err := shared.command(ctx); err != nil || wanted.fingerprint() == running.Fingerprint {
			return false, err
		}
	}
	err := c.retire(ctx)
	if _, inUse := errors.AsType[*InUseError](err); inUse && sameModel {
		return false, nil
	}
	return true, err
}

// adopt makes the running server the one that c brings back after a crash.
func (c *Conn) adopt(ctx context.Context) error {
	running := c.Status()
	if c.config.Settings.Model == "" {
		c.config.Server, c.config.Extra = running.Server, running.Extra
	}
	c.config.Settings = running.Settings
	if c.config.Keep && !running.Kept {
		kept, err := ask(ctx, c.dir, request{Op: opKeep})
		if err != nil {
			c.detach()
			return err
		}
		kept.Close()
		c.status.Store(&kept.Status)
	}
	return nil
}

// retire stops the server for another to take its place, which is kept if it was.
func (c *Conn) retire(ctx context.Context) error {
	answered, err := ask(ctx, c.dir, request{Op: opRetire, Client: c.id})
	if err == nil {
		answered.Close()
		if len(answered.Others) > 0 {
			return &InUseError{Model: answered.Status.Settings.Model, Clients: answered.Others}
		}
		c.config.Keep = c.config.Keep || answered.Status.Kept
	} else if !errors.Is(err, ErrNotRunning) {
		return err
	}
	c.detach()
	return nil
}

func (c *Conn) detach() {
	if c.held != nil {
		c.held.Close()
		c.held = nil
	}
}

// normal makes settings comparable with ones that have been through JSON.
func (s Settings) normal() Settings {
	s.Devices = append([]string{}, s.Devices...)
	return s
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return a == b || errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
