// Package launch owns start-up: from the hardware to a plan, to files on disk,
// to a running server, stepping down where that fails. The agent sees only the
// Server at the end of it.
package launch

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
)

// Options is what the command line decided.
type Options struct {
	Config  config.Config
	Environ []string
	// Keeper is the command line that calls llama.Keep.
	Keeper []string
	// Name is how other homecodes refer to this one.
	Name string

	Yes, Keep, Force bool
	// Interactive means that a person can answer questions.
	Interactive bool
}

// link is a connection to a server: homecode's own, or someone else's.
type link interface {
	info(ctx context.Context) (chat.Info, error)
	chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error)
	count(ctx context.Context, request chat.Request) (int, error)
	switchModel(ctx context.Context, ref string) error
	close()
}

// Server is the agent's backend. It finds or starts a server when first needed.
type Server struct {
	*Setup
	// connecting is held while a link is made, checked, changed or closed.
	connecting *semaphore.Weighted
	state      atomic.Pointer[linked]
	warned     string
	// open ends with Close.
	open  context.Context
	leave context.CancelFunc
}

type linked struct {
	link
	known chat.Info
}

// New returns a Server that has not looked for anything yet.
func New(options Options, screen ui.Screen) *Server {
	server := &Server{Setup: NewSetup(options, screen), connecting: semaphore.NewWeighted(1)}
	server.open, server.leave = context.WithCancel(context.Background())
	server.state.Store(&linked{})
	return server
}

// Info waits until a server is ready, setting one up if need be.
func (s *Server) Info(ctx context.Context) (chat.Info, error) {
	state, err := s.ready(ctx)
	return state.known, err
}

// Known returns what Info last did, without waiting.
func (s *Server) Known() chat.Info { return s.state.Load().known }

// Owned reports whether the server is homecode's own, and up.
func (s *Server) Owned() bool {
	_, owned := s.state.Load().link.(*managed)
	return owned && s.Known().Window > 0
}

// exclusively runs do alone, with a context that Close ends too.
func (s *Server) exclusively(ctx context.Context, do func(context.Context) error) error {
	if err := s.connecting.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.connecting.Release(1)
	if err := s.open.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.open, cancel)()
	return do(ctx)
}

func (s *Server) ready(ctx context.Context) (state linked, err error) {
	err = s.exclusively(ctx, func(ctx context.Context) (err error) {
		state, err = s.refresh(ctx)
		return err
	})
	return state, err
}

func (s *Server) refresh(ctx context.Context) (linked, error) {
	current := s.state.Load().link
	if current == nil {
		var err error
		if current, err = s.connect(ctx); err != nil {
			return linked{}, err
		}
		s.state.Store(&linked{link: current})
	}
	known, err := current.info(ctx)
	if err != nil {
		return linked{}, err
	}
	if !known.ToolTrained && !s.Force && s.warned != known.Model {
		s.warned = known.Model
		s.screen.Print(ui.Warning, known.Model+" does not seem to be trained for tool calls, so it may do badly here. --force hides this warning.")
	}
	s.state.Store(&linked{current, known})
	return linked{current, known}, nil
}

// connect tries --api, then the endpoint chosen on a first run, then homecode's own server.
func (s *Server) connect(ctx context.Context) (link, error) {
	if endpoint, found := s.Endpoint(); endpoint.URL != "" {
		theirs, err := s.dial(ctx, endpoint, found)
		if err == nil || !found || ctx.Err() != nil {
			return theirs, err
		}
		if errors.Is(err, chat.ErrDropped) {
			s.Notice(endpoint.URL + " does not answer, so homecode uses its own server.")
		} else {
			s.Notice(err.Error() + ". This run uses homecode's own server.")
		}
	}
	own, err := s.attach(ctx)
	var chosen choseServer
	if errors.As(err, &chosen) {
		return s.dial(ctx, chat.Endpoint{URL: chosen.url}, true)
	}
	return own, err
}

// Chat implements agent.Backend.
func (s *Server) Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	state, err := s.ready(ctx)
	if err != nil {
		return chat.Reply{}, err
	}
	return state.chat(ctx, state.adapt(request), emit)
}

// Count implements agent.Backend.
func (s *Server) Count(ctx context.Context, request chat.Request) (int, error) {
	state, err := s.ready(ctx)
	if err != nil {
		return 0, err
	}
	return state.count(ctx, state.adapt(request))
}

// Prefill implements agent.Backend. Unsent text goes only to homecode's own server.
func (s *Server) Prefill(request chat.Request) {
	state := s.state.Load()
	if own, owned := state.link.(*managed); owned && state.known.Window > 0 {
		own.cache.Prefill(state.adapt(request))
	}
}

// Save stores the own server's cache of a conversation, for when it is resumed. It takes a second at most.
func (s *Server) Save(request chat.Request) {
	state := s.state.Load()
	if own, owned := state.link.(*managed); owned && state.known.Window > 0 {
		_ = own.cache.Save(context.Background(), state.adapt(request)) // without it, resuming is only slower
	}
}

func (l linked) adapt(request chat.Request) chat.Request {
	if l.known.NoToolTemplate {
		return chat.Flatten(request)
	}
	return request
}

// Switch changes the model, asking which if ref is empty. It also works when
// the server could not be started with the last one.
func (s *Server) Switch(ctx context.Context, ref string) error {
	return s.exclusively(ctx, func(ctx context.Context) error {
		if endpoint, _ := s.Endpoint(); s.state.Load().link == nil && endpoint.URL != "" {
			if _, err := s.refresh(ctx); err != nil {
				return err
			}
		}
		current := s.state.Load().link
		if current == nil {
			current = &managed{Setup: s.Setup}
		}
		if err := current.switchModel(ctx, ref); err != nil {
			return fmt.Errorf("switch the model: %w", err)
		}
		s.state.Store(&linked{link: current})
		_, err := s.refresh(ctx)
		return err
	})
}

// ModelNames returns what Switch could be given, without waiting.
func (s *Server) ModelNames() []string {
	state := s.state.Load()
	if _, isRemote := state.link.(*remote); isRemote {
		return state.known.Models
	}
	models, _ := s.Catalog() // a faulty list is reported when it is used
	var names []string
	for _, model := range models.Models {
		names = append(names, model.Name)
	}
	return names
}

// Close leaves the server, which stops if it is homecode's own, unkept and now unused.
func (s *Server) Close() {
	s.leave()
	_ = s.connecting.Acquire(context.Background(), 1) // it fails only with its context
	defer s.connecting.Release(1)
	if current := s.state.Swap(&linked{}).link; current != nil {
		current.close()
	}
}
