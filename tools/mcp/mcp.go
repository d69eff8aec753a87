// Package mcp offers the tools of the user's Model Context Protocol servers.
// A server starts when its tools are first looked up.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"homecode/tools"
)

const (
	// startTimeout leaves npx and uvx time to download a server.
	startTimeout = time.Minute
	callTimeout  = 5 * time.Minute
	maxName      = 64
)

// Server is a program to start, or else a URL to call.
type Server struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

// Servers holds the connections to the configured servers.
type Servers struct {
	clients []*client
	cancel  context.CancelFunc
}

// New starts nothing. Programs will run in dir, with environ less homecode's own keys.
func New(servers map[string]Server, environ []string, dir string) *Servers {
	life, cancel := context.WithCancel(context.Background())
	all := &Servers{cancel: cancel}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		all.clients = append(all.clients, &client{
			name: name, server: servers[name], environ: environ, dir: dir, life: life,
			turn: make(chan struct{}, 1), startTimeout: startTimeout, callTimeout: callTimeout,
		})
	}
	return all
}

// Check refuses the servers whose names are malformed, or could be mistaken for
// each other or for one of the taken tool names: a grant for a name covers the
// whole server of that name. Tools leaves out the servers that Check has refused.
func (s *Servers) Check(taken []string) error {
	owners := map[string]string{}
	for _, name := range slices.Concat(taken, []string{tools.Dispatcher, "help"}) {
		owners[folded(name)] = fmt.Sprintf("the tool %q", name)
	}
	var problems []error
	for _, c := range s.clients {
		if owner, clashes := owners[folded(c.name)]; !isWellFormed(c.name) {
			c.refusal = fmt.Errorf("rename the MCP server %q: a name has up to %d letters, digits, - and _, and no dot", c.name, maxName)
		} else if clashes {
			c.refusal = fmt.Errorf("rename the MCP server %q: it clashes with %s", c.name, owner)
		} else {
			owners[folded(c.name)] = fmt.Sprintf("the server %q", c.name)
		}
		problems = append(problems, c.refusal)
	}
	return errors.Join(problems...)
}

// folded drops the differences that are overlooked when a model's call is repaired.
func folded(name string) string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(name))
}

func isWellFormed(name string) bool {
	return name != "" && len(name) <= maxName && strings.Trim(folded(name), "abcdefghijklmnopqrstuvwxyz0123456789") == ""
}

// Tools returns one group for each server, sorted by name. Call Check first, to
// learn which are left out.
func (s *Servers) Tools() []tools.Tool {
	_ = s.Check(nil) // Each refusal is noted on its client.
	var groups []tools.Tool
	for _, c := range s.clients {
		if c.refusal == nil {
			groups = append(groups, tools.Tool{Name: c.name, Summary: "An MCP server; call it to list its tools.", Members: c.members})
		}
	}
	return groups
}

// Close ends running calls and stops every server for good.
func (s *Servers) Close() {
	s.cancel()
	var stopping sync.WaitGroup
	for _, c := range s.clients {
		stopping.Go(c.close)
	}
	stopping.Wait()
}
