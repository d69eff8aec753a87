package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
)

// ollamaDefault is the window that Ollama gives on most machines.
const ollamaDefault = 4096

// remote is a server that someone else runs.
type remote struct {
	*Setup
	endpoint chat.Endpoint
	// remembered means that the choice of server and model is saved for later launches.
	remembered bool
	current    atomic.Pointer[served]
	// loaded is set by a request, after which a server that loads on demand can tell its window.
	loaded    atomic.Bool
	explained bool
}

// served is a model and the client that speaks to it. It never changes.
type served struct {
	chat.Info
	client *chat.Client
}

// Endpoint returns the server of someone else's that a launch tries first, if
// there is one. found marks the one chosen on a first run, which never gets the key.
func (s *Setup) Endpoint() (endpoint chat.Endpoint, found bool) {
	switch settings := s.Config; {
	case settings.API != "":
		return chat.Endpoint{URL: settings.API, Key: settings.APIKey, Model: settings.Model}, false
	case settings.Model == "":
		return chat.Endpoint{URL: settings.FoundAPI, Model: settings.FoundModel}, true
	}
	return chat.Endpoint{}, false
}

func (s *Setup) dial(ctx context.Context, endpoint chat.Endpoint, remembered bool) (link, error) {
	r := &remote{Setup: s, endpoint: endpoint, remembered: remembered}
	first, err := r.describe(ctx, endpoint.Model)
	if err != nil {
		return nil, err
	}
	model := first.Model
	if endpoint.Model == "" && len(first.Models) > 1 {
		if !s.Interactive {
			s.Notice("Using " + model + ". --model picks another of: " + strings.Join(first.Models, ", "))
		} else if model, err = r.pick(ctx, first.Models); err != nil {
			return nil, err
		}
	}
	if err := checkServed(first.Info, model); err != nil {
		return nil, err
	}
	if model != endpoint.Model && (model != first.Model || first.Window == 0) {
		if first, err = r.describe(ctx, model); err != nil {
			return nil, err
		}
	}
	return r, r.use(ctx, first)
}

func (r *remote) describe(ctx context.Context, model string) (served, error) {
	endpoint := r.endpoint
	endpoint.Model = model
	client := chat.New(endpoint)
	info, err := client.Describe(ctx)
	return served{info, client.For(info)}, err
}

// checkServed refuses a model that the server would. Most take any name, or list only what is loaded.
func checkServed(server chat.Info, model string) error {
	switch {
	case server.Kind == chat.Ollama && len(server.Models) == 0:
		return errors.New("this Ollama has no model yet. Fetch one with ollama pull")
	case server.Kind == chat.Ollama || server.Kind == chat.VLLM:
		return checkListed(server.Models, model)
	}
	return nil
}

func checkListed(models []string, model string) error {
	if slices.ContainsFunc(models, func(listed string) bool { return chat.SameModel(listed, model) }) {
		return nil
	}
	return fmt.Errorf("the server has no model %q, only: %s", model, strings.Join(models, ", "))
}

func (r *remote) pick(ctx context.Context, models []string) (string, error) {
	if len(models) == 0 {
		return "", errors.New("the server lists no models, so name one")
	}
	chosen, err := r.screen.Choose(ctx, "Which model?", models)
	if errors.Is(err, ui.ErrNoTerminal) {
		return "", errors.New("name one of: " + strings.Join(models, ", "))
	}
	if err != nil {
		return "", err
	}
	return models[chosen], nil
}

// use settles on a model. Ollama is made to load it, since only then does it tell the window.
func (r *remote) use(ctx context.Context, next served) error {
	unloaded := next.Kind == chat.Ollama && next.Window == 0
	if unloaded {
		defer r.wait("Loading " + next.Model)()
		if err := next.client.Post(ctx, "/api/generate", map[string]any{"model": next.Model, "stream": false}, nil); err != nil {
			return fmt.Errorf("load %s: %w", next.Model, err)
		}
	}
	r.close()
	r.current.Store(&next)
	r.loaded.Store(unloaded)
	r.explained = false
	if paths := r.Config.Paths; r.remembered && r.endpoint.Model != next.Model {
		r.warn(cmp.Or(config.Save(paths, "found_model", next.Model), config.Save(paths, "found_api", r.endpoint.URL)))
	}
	r.endpoint.Model = next.Model
	return nil
}

// cutOff explains Ollama's small default window, if that is what a model has.
func cutOff(known chat.Info) string {
	if known.Kind != chat.Ollama || known.Window == 0 || known.Window > ollamaDefault {
		return ""
	}
	return fmt.Sprintf("Ollama has loaded %s with a context of only %d tokens, and silently drops whatever is beyond that. "+
		"homecode keeps within it, but will forget a lot. Restart Ollama with OLLAMA_CONTEXT_LENGTH=32768.", known.Model, known.Window)
}

func (r *remote) info(ctx context.Context) (chat.Info, error) {
	known := r.current.Load().Info
	loadsOnDemand := known.Kind == chat.Ollama || known.Kind == chat.LMStudio
	if known.Window == 0 && loadsOnDemand && r.loaded.Swap(false) {
		if again, err := r.describe(ctx, known.Model); err == nil && again.Kind == known.Kind {
			r.current.Store(&again)
			known = again.Info
		}
	}
	if known.Kind == chat.Ollama {
		known.Window = cmp.Or(known.Window, r.Config.Context, ollamaDefault) // older releases do not tell
		if problem := cutOff(known); problem != "" && !r.explained {
			r.explained = true
			r.screen.Print(ui.Warning, problem)
		}
	}
	if known.Window > 0 && r.Config.Context > 0 {
		known.Window = min(known.Window, r.Config.Context)
	}
	known.Window = cmp.Or(known.Window, r.Config.Context, chat.DefaultWindow)
	return known, nil
}

func (r *remote) chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	defer r.loaded.Store(true)
	return r.current.Load().client.Stream(ctx, request, emit)
}

func (r *remote) count(ctx context.Context, request chat.Request) (int, error) {
	current := r.current.Load()
	if current.Kind != chat.LlamaServer {
		return 0, errors.ErrUnsupported
	}
	return current.client.Count(ctx, request)
}

// switchModel changes nothing unless the other model can be used.
func (r *remote) switchModel(ctx context.Context, model string) error {
	now, err := r.describe(ctx, r.endpoint.Model)
	if err == nil && model == "" {
		model, err = r.pick(ctx, now.Models)
	}
	if err == nil && len(now.Models) > 0 {
		err = checkListed(now.Models, model)
	}
	if err == nil {
		now, err = r.describe(ctx, model)
	}
	if err != nil {
		return err
	}
	return r.use(ctx, now)
}

func (*remote) close() {} // it holds no connection between requests
