package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"homecode/catalog"
	"homecode/cmd/internal/ui"
	"homecode/install"
	"homecode/llama/chat"
)

// ErrDeclined means that the user would rather not download anything now.
var ErrDeclined = errors.New("nothing was downloaded")

// choseServer ends a first run: the user prefers a server that is running already.
type choseServer struct{ url string }

func (c choseServer) Error() string { return "the user chose " + c.url }

// wanted is a model and, if it is not on disk, what the Hub has of it.
type wanted struct {
	catalog.Rating
	file   string
	remote install.Remote
}

// provide puts an engine and a model on disk, asking once before it downloads.
// An empty ref leaves the choice of model to homecode.
func (s *Setup) provide(ctx context.Context, ref string) (install.Engine, wanted, error) {
	engine, err := s.Engine()
	if err != nil {
		return engine, wanted{}, err
	}
	var offer install.Offer
	model, err := s.lookUp(ctx, ref, engine)
	if err != nil && ref == "" && model.Model.Ref != "" {
		err = fmt.Errorf("%w\nWithout the Hub, give --model FILE.gguf or --api URL, or set HF_ENDPOINT to a mirror", err)
	} else if err == nil && engine.Server == "" {
		offer, err = s.offerEngine(ctx)
	}
	if err != nil && model.Model.Ref != "" && !errors.Is(err, install.ErrGone) && !s.Yes && !s.Interactive {
		err = fmt.Errorf("%w\nhomecode has to download what is missing: once that can be reached, run again with --yes", err)
	}
	if err := s.agree(ctx, ref == "", offer, model, err); err != nil {
		return engine, wanted{}, err
	}
	defer s.screen.Progress(ui.Progress{})
	if engine.Server == "" {
		if engine, err = s.engines().Install(ctx, offer); err != nil {
			return engine, wanted{}, err
		}
		if engine.Source != install.SourcePath {
			s.screen.Print(ui.Success, "Installed "+engine.String())
		}
		if model, err = s.reconsider(ctx, ref, engine, model); err != nil {
			return engine, wanted{}, err
		}
	}
	if model.file == "" {
		model.file, err = s.Hub().Pull(ctx, model.remote)
	}
	return engine, model, err
}

// reconsider picks again if the engine sees other GPUs than the probes did.
func (s *Setup) reconsider(ctx context.Context, ref string, engine install.Engine, agreed wanted) (wanted, error) {
	if ref != "" || len(s.probed.GPUs) == 0 {
		return agreed, nil
	}
	model, err := s.lookUp(ctx, ref, engine)
	if err != nil || model.Model.Ref == agreed.Model.Ref {
		return model, err
	}
	s.Notice("llama.cpp sees this machine differently, so another model suits it better.")
	return model, s.agree(ctx, false, install.Offer{}, model, nil)
}

// lookUp returns the best candidate that is on disk or on the Hub.
func (s *Setup) lookUp(ctx context.Context, ref string, engine install.Engine) (wanted, error) {
	candidates, err := s.Candidates(ref, s.Machine(ctx, engine))
	if err != nil {
		return wanted{}, err
	}
	defer s.wait("Looking for the model")()
	for i := 0; ; i++ {
		model := wanted{Rating: candidates[i], file: s.OnDisk(candidates[i].Model)}
		if model.file != "" {
			return model, nil
		}
		model.remote, err = s.Hub().Lookup(ctx, model.Model.Repo, model.Model.Quant)
		if !errors.Is(err, install.ErrGone) || i+1 == len(candidates) || candidates[i+1].Fit == catalog.TooLarge {
			return model, err
		}
		s.Notice(model.Model.Name + " is gone from Hugging Face, so the next best is on offer.")
	}
}

// agree says what would be downloaded and why, and gets the user's yes. On a
// first run it offers the servers that are running already too, also when
// failure says that nothing can be downloaded.
func (s *Setup) agree(ctx context.Context, firstRun bool, engine install.Offer, model wanted, failure error) error {
	size := engine.Size + model.remote.ToFetch
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure == nil && size == 0 {
		s.Notice(engine.Why)
		return nil
	}
	var found []chat.Found
	if firstRun && s.Interactive && !s.Yes {
		found = chat.Scan(ctx, s.Config.ScanPorts)
	}
	var options []string
	switch {
	case failure != nil && len(found) == 0:
		return failure
	case failure != nil:
		s.screen.Print(ui.Warning, "homecode cannot set up a model of its own: "+failure.Error())
	default:
		s.explain(engine, model)
		options = append(options, fmt.Sprintf("Download %s and start", ui.Size(size)))
	}
	if s.Yes {
		return nil
	}
	if !s.Interactive {
		return fmt.Errorf("%w: run again with --yes to agree to these %s", ErrDeclined, ui.Size(size))
	}
	return s.choose(ctx, options, found)
}

func (s *Setup) choose(ctx context.Context, download []string, found []chat.Found) error {
	options := slices.Clone(download)
	for _, server := range found {
		options = append(options, fmt.Sprintf("Use the %s at %s (%s)", server.Kind, server.URL, server.Model))
	}
	chosen, err := s.screen.Choose(ctx, "Go ahead?", append(options, "Not now"))
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, context.Canceled) || chosen == len(options):
		return fmt.Errorf("%w. Run homecode again when you are ready, or use a server of your own with --api", ErrDeclined)
	case err != nil || chosen < len(download):
		return err
	}
	return choseServer{found[chosen-len(download)].URL}
}

func (s *Setup) explain(engine install.Offer, model wanted) {
	s.screen.Print(ui.Notice, "This machine: "+Describe(*s.probed)+".")
	if engine.Why != "" {
		s.screen.Print(ui.Notice, describeEngine(engine))
	}
	if model.remote.ToFetch > 0 {
		s.screen.Print(ui.Notice, fmt.Sprintf("The model: %s, %s from Hugging Face. %s", model.Model.Name, ui.Size(model.remote.ToFetch), model.Reason))
	}
}

func describeEngine(offer install.Offer) string {
	if offer.Size == 0 {
		return offer.Why
	}
	return fmt.Sprintf("The program that runs the model: %s, %s. %s", offer.Engine, ui.Size(offer.Size), offer.Why)
}

// Pull fetches a model, or the one that homecode would use if ref is empty.
func (s *Setup) Pull(ctx context.Context, ref string) (catalog.Model, string, error) {
	engine, err := s.Engine()
	if err == nil && ref == "" {
		ref, err = s.ChosenRef()
	}
	if err != nil {
		return catalog.Model{}, "", err
	}
	model, err := s.lookUp(ctx, ref, engine)
	if err == nil && model.file == "" {
		s.explain(install.Offer{}, model)
		defer s.screen.Progress(ui.Progress{})
		model.file, err = s.Hub().Pull(ctx, model.remote)
	}
	return model.Model, model.file, err
}
