package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"homecode/tools"
)

const (
	maxTools = 1000
	// hangMemory spares one call, which looks its tool up several times, from waiting out a hang each time.
	hangMemory = 2 * time.Second
	// handshakeVersion is the last version of the protocol that opens with "initialize".
	handshakeVersion = "2025-11-25"
)

// client uses one server, one request at a time.
type client struct {
	name    string
	server  Server
	environ []string
	dir     string
	refusal error
	// life ends when the servers are closed.
	life                      context.Context
	startTimeout, callTimeout time.Duration

	// turn is a lock that can be waited for under a context. It guards the rest.
	turn   chan struct{}
	link   *link
	hang   error
	hungAt time.Time
}

// members asks the server every time, which notices both new tools and a lost connection.
func (c *client) members(ctx context.Context) ([]tools.Tool, error) {
	var listed []*sdk.Tool
	err := c.withTurn(ctx, func(ctx context.Context) (err error) {
		wasLinked := c.link != nil
		listed, err = request(ctx, c, c.startTimeout, listTools)
		if err != nil && wasLinked && c.link == nil {
			listed, err = request(ctx, c, c.startTimeout, listTools)
		}
		return err
	})
	members := make([]tools.Tool, len(listed))
	for i, tool := range listed {
		members[i] = c.declare(tool)
	}
	return members, err
}

func listTools(ctx context.Context, session *sdk.ClientSession) ([]*sdk.Tool, error) {
	var listed []*sdk.Tool
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if listed = append(listed, tool); len(listed) > maxTools {
			return nil, fmt.Errorf("it has more than %d tools", maxTools)
		}
	}
	if len(listed) == 0 {
		return nil, errors.New("it has no tools")
	}
	return listed, nil
}

// call is never retried, since the server may have acted before it failed.
func (c *client) call(ctx context.Context, params *sdk.CallToolParams) (result *sdk.CallToolResult, err error) {
	err = c.withTurn(ctx, func(ctx context.Context) error {
		result, err = request(ctx, c, c.callTimeout, func(ctx context.Context, session *sdk.ClientSession) (*sdk.CallToolResult, error) {
			return session.CallTool(ctx, params)
		})
		return err
	})
	return result, err
}

func (c *client) withTurn(ctx context.Context, work func(context.Context) error) error {
	if c.life.Err() != nil {
		return c.failure("is closed", nil, "")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return work(ctx)
	case <-ctx.Done():
		return c.failure("was interrupted", ctx.Err(), "")
	}
}

// request makes one request of the server, which it starts if need be, and stops if it is broken.
func request[T any](ctx context.Context, c *client, timeout time.Duration, send func(context.Context, *sdk.ClientSession) (T, error)) (none T, _ error) {
	if err := c.start(ctx); err != nil {
		return none, err
	}
	session := c.link.session
	reply, err := within(ctx, timeout, func(ctx context.Context) (T, error) { return send(ctx, session) })
	switch {
	case err == nil:
		return reply, nil
	case ctx.Err() != nil:
		return none, c.failure("was interrupted", ctx.Err(), "")
	case isRefusal(err):
		return none, c.failure("refused", err, "")
	}
	return none, c.failure("failed, and will be started again on its next use", err, c.drop())
}

// isRefusal tells a working server's error reply from a broken connection.
// The SDK reports the second kind with the codes -32003 to -32005.
func isRefusal(err error) bool {
	reply, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && (reply.Code > -32003 || reply.Code < -32005)
}

type silence time.Duration

func (s silence) Error() string { return "no answer within " + time.Duration(s).String() }

// within does not wait for work to notice the end of its context, which a write to a full pipe never would.
func within[T any](ctx context.Context, timeout time.Duration, work func(context.Context) (T, error)) (none T, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, silence(timeout))
	defer cancel()
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return value, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

func (c *client) start(ctx context.Context) error {
	if c.link != nil && c.link.hasEnded() {
		c.drop()
	}
	if c.link != nil {
		return nil
	}
	if time.Since(c.hungAt) < hangMemory {
		return c.hang
	}
	// Many programs hang or die on the newer opening, so it is only their second try.
	version := handshakeVersion
	if c.server.Command == "" {
		version = ""
	}
	err := c.connect(ctx, version)
	if version != "" && isRefusal(err) {
		c.drop()
		err = c.connect(ctx, "")
	}
	if err == nil {
		return nil
	}
	failure := c.failure("did not start", err, c.drop())
	if _, hung := errors.AsType[silence](err); hung {
		c.hang, c.hungAt = failure, time.Now()
	}
	return failure
}

func (c *client) connect(ctx context.Context, version string) (err error) {
	if err := errors.Join(ctx.Err(), c.life.Err()); err != nil {
		return err
	}
	if c.link, err = open(c.server, c.environ, c.dir); err != nil {
		return err
	}
	transport := c.link.transport
	// Offering roots would make some servers swap the folders that the user gave them for ours.
	peer := sdk.NewClient(&sdk.Implementation{Name: "homecode", Version: "1"}, &sdk.ClientOptions{Capabilities: &sdk.ClientCapabilities{}})
	c.link.session, err = within(ctx, c.startTimeout, func(ctx context.Context) (*sdk.ClientSession, error) {
		return peer.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: version})
	})
	return err
}

// drop stops the server and returns its last words.
func (c *client) drop() string {
	if c.link == nil {
		return ""
	}
	defer func() { c.link = nil }()
	return c.link.close()
}

func (c *client) close() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.drop()
}

// failure does not wrap its cause, whose text may hold a secret.
func (c *client) failure(what string, cause error, lastWords string) error {
	text := fmt.Sprintf("the MCP server %q %s", c.name, what)
	if cause != nil {
		text += ": " + cause.Error()
	}
	return errors.New(c.server.redact(text + lastWords))
}
