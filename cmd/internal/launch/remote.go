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
	client   *chat.Client
	known    chat.Info
	// remembered means that the choice of server and model is saved for later launches.
	remembered bool
	// loaded is set by a request, after which a server that loads on demand can tell its window.
	loaded  atomic.Bool
	settled bool
}

func (s *Setup) dial(ctx context.Context, endpoint chat.Endpoint, remembered bool) (link, error) {
	r := &remote{Setup: s, endpoint: endpoint, remembered: remembered}
	if err := r.describe(ctx); err != nil {
		return nil, err
	}
	model := r.known.Model
	if endpoint.Model == "" && len(r.known.Models) > 1 {
		if s.Interactive {
			var err error
			if model, err = r.pick(ctx); err != nil {
				return nil, err
			}
		} else {
			s.screen.Print(ui.Notice, "Using "+model+". --model picks another of: "+strings.Join(r.known.Models, ", "))
		}
	}
	return r, r.use(ctx, model)
}

func (r *remote) describe(ctx context.Context) (err error) {
	r.close()
	r.client = chat.New(r.endpoint)
	if r.known, err = r.client.Describe(ctx); err != nil {
		return err
	}
	r.endpoint.Model = r.known.Model
	r.client = r.client.For(r.known)
	return nil
}

func (r *remote) pick(ctx context.Context) (string, error) {
	chosen, err := r.screen.Choose(ctx, "Which model?", r.known.Models)
	if errors.Is(err, ui.ErrNoTerminal) {
		return "", errors.New("name one of: " + strings.Join(r.known.Models, ", "))
	}
	if err != nil {
		return "", err
	}
	return r.known.Models[chosen], nil
}

// use settles on a model. Ollama is made to load it, since only then does it tell the window.
func (r *remote) use(ctx context.Context, model string) error {
	if model != r.known.Model {
		r.endpoint.Model = model
		if err := r.describe(ctx); err != nil {
			return err
		}
	}
	r.settled = false
	r.loaded.Store(false)
	if r.known.Kind == chat.Ollama && r.known.Window == 0 {
		defer r.wait("Loading " + model)()
		r.loaded.Store(r.client.Post(ctx, "/api/generate", map[string]any{"model": model, "stream": false}, nil) == nil)
	}
	paths := r.Config.Paths
	if r.remembered && (r.Config.FoundAPI != r.endpoint.URL || r.Config.FoundModel != model) {
		r.Config.FoundAPI, r.Config.FoundModel = r.endpoint.URL, model
		return errors.Join(config.Save(paths, "found_api", r.endpoint.URL), config.Save(paths, "found_model", model))
	}
	return nil
}

func (r *remote) info(ctx context.Context) (chat.Info, error) {
	loadsOnDemand := r.known.Kind == chat.Ollama || r.known.Kind == chat.LMStudio
	if r.known.Window == 0 && loadsOnDemand && r.loaded.Swap(false) {
		if again, err := r.client.Describe(ctx); err == nil {
			r.known.Window = again.Window
		}
	}
	known := r.known
	if known.Kind == chat.Ollama && known.Window > 0 && !r.settled {
		if r.settled = true; known.Window <= ollamaDefault {
			r.screen.Print(ui.Warning, fmt.Sprintf("Ollama has loaded %s with a context of only %d tokens, and silently drops whatever is beyond that. "+
				"homecode keeps within it, but will forget a lot. Restart Ollama with OLLAMA_CONTEXT_LENGTH=32768.", known.Model, known.Window))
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
	return r.client.Stream(ctx, request, emit)
}

func (r *remote) count(ctx context.Context, request chat.Request) (int, error) {
	if r.known.Kind != chat.LlamaServer {
		return 0, errors.ErrUnsupported
	}
	return r.client.Count(ctx, request)
}

func (r *remote) switchModel(ctx context.Context, model string) (err error) {
	if err := r.describe(ctx); err != nil {
		return err
	}
	if model == "" {
		if model, err = r.pick(ctx); err != nil {
			return err
		}
	}
	if models := r.known.Models; len(models) > 0 && !slices.Contains(models, model) && !slices.Contains(models, model+":latest") {
		return fmt.Errorf("the server has no model %q, only: %s", model, strings.Join(models, ", "))
	}
	return r.use(ctx, model)
}

func (r *remote) close() {
	if r.client != nil {
		r.client.Close()
	}
}
