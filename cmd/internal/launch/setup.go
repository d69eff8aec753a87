package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homecode/catalog"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/hardware"
	"homecode/install"
	"homecode/llama"
)

const noticeable = 150 * time.Millisecond

// Setup knows what is on this machine, and fetches what is not.
type Setup struct {
	Options
	screen ui.Screen
	probed *hardware.Machine
}

// NewSetup returns a Setup that has not looked at anything yet.
func NewSetup(options Options, screen ui.Screen) *Setup {
	return &Setup{Options: options, screen: screen}
}

// wait shows a wait of unknown length once it is long enough to notice, and returns the function that ends it.
func (s *Setup) wait(label string) (done func()) {
	shown := make(chan struct{})
	timer := time.AfterFunc(noticeable, func() {
		s.screen.Progress(ui.Progress{Label: label})
		close(shown)
	})
	return func() {
		if !timer.Stop() {
			<-shown
			s.screen.Progress(ui.Progress{})
		}
	}
}

// Progress shows a download.
func (s *Setup) Progress(progress install.Progress) { s.screen.Progress(ui.Progress(progress)) }

// Notice shows a remark, if there is one.
func (s *Setup) Notice(text string) {
	if text != "" {
		s.screen.Print(ui.Notice, text)
	}
}

// warn shows a failure that the run can go on after.
func (s *Setup) warn(err error) {
	if err != nil {
		s.screen.Print(ui.Warning, err.Error())
	}
}

func (s *Setup) variable(name string) string {
	for _, entry := range slices.Backward(s.Environ) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// ServerDir is the folder through which homecodes share the managed server.
func (s *Setup) ServerDir() string { return filepath.Join(s.Config.Paths.State, "server") }

func (s *Setup) binary(server string) llama.Engine {
	return llama.Engine{Server: server, Dir: s.ServerDir(), Environ: s.Environ}
}

func (s *Setup) engines() install.Engines {
	return install.Engines{
		Dir: s.Config.Paths.Engine, Mirror: s.Config.GitHubMirror, Source: s.Config.EngineSource,
		Path: s.variable("PATH"), Environ: s.Environ, Progress: s.Progress, Notice: s.Notice,
		SelfTest: func(ctx context.Context, server string, wantGPU bool) error {
			defer s.wait("Testing llama.cpp")()
			if err := s.Config.Paths.CreatePrivate(); err != nil {
				return err
			}
			return s.binary(server).SelfTest(ctx, wantGPU)
		},
	}
}

// Hub returns the Hugging Face cache and what fills it.
func (s *Setup) Hub() install.Hub {
	home := s.Config.Paths.Home
	stores := []string{
		filepath.Join(home, ".lmstudio/models"), filepath.Join(home, ".cache/lm-studio/models"),
		filepath.Join(home, ".ollama/models"), "/usr/share/ollama/.ollama/models",
	}
	if custom := s.variable("OLLAMA_MODELS"); custom != "" {
		stores = append(stores, custom)
	}
	return install.Hub{
		Endpoint: s.Config.HFEndpoint, Token: s.Config.HFToken, Cache: s.Config.Paths.Hub, Offline: s.Config.HFOffline,
		OtherStores: stores, Progress: s.Progress, Notice: s.Notice,
	}
}

// Catalog returns the bundled models and the user's.
func (s *Setup) Catalog() (catalog.Catalog, error) {
	text, err := config.ReadFile(s.Config.Paths.ModelsFile())
	if err != nil {
		return catalog.Catalog{}, err
	}
	return catalog.Load(text)
}

// Engine returns the llama.cpp to use. Its Server is empty if there is none yet.
func (s *Setup) Engine() (install.Engine, error) {
	if s.Config.LlamaServer == "" {
		engine, _ := s.engines().Installed()
		return engine, nil
	}
	path, err := exec.LookPath(s.Config.LlamaServer)
	if err == nil || errors.Is(err, exec.ErrDot) {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return install.Engine{}, fmt.Errorf("HOMECODE_LLAMA_SERVER names no program that can run: %w", err)
	}
	return install.Engine{Server: path, Source: install.SourcePath}, nil
}

// Machine describes the hardware: with an engine, as that engine sees it.
func (s *Setup) Machine(ctx context.Context, engine install.Engine) hardware.Machine {
	defer s.wait("Looking at this machine")()
	if s.probed == nil {
		s.probed = new(hardware.Probe(ctx))
	}
	if engine.Server == "" {
		return *s.probed
	}
	// A Mac's CPU build is the one whose Metal failed the self-test, and still lists that GPU.
	if engine.Backend == install.CPU && engine.Source != install.SourcePath {
		return s.probed.WithDevices("")
	}
	devices, _ := s.binary(engine.Server).Devices(ctx) // none then; starting the server says what is wrong
	return s.probed.WithDevices(devices)
}

// OnDisk returns a model's file, or "" if it has to be fetched.
func (s *Setup) OnDisk(model catalog.Model) string {
	if model.Path != "" {
		return model.Path
	}
	path, _ := s.Hub().Cached(model.Repo, model.Quant)
	return path
}

// ChosenRef returns the model that the user has settled on, or "" before a first run.
func (s *Setup) ChosenRef() (string, error) {
	if s.Config.Model != "" {
		return s.Config.Model, nil
	}
	plan, err := catalog.LoadPlan(s.Config.Paths.PlanFile())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil && !errors.Is(err, catalog.ErrNewerPlan) {
		err = fmt.Errorf("%w\nDelete that file, and homecode picks a model again", err)
	}
	return plan.Ref, err
}

// Candidates returns what to run, best first: the chosen model alone, else the
// catalog's ranking, in which one that is on disk already and fits comes first.
func (s *Setup) Candidates(ref string, machine hardware.Machine) ([]catalog.Rating, error) {
	models, err := s.Catalog()
	if err != nil {
		return nil, err
	}
	if ref != "" {
		model, err := models.Resolve(ref)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w\nName another with --model; /model in the REPL makes the choice last", err)
		}
		if err != nil {
			return nil, err
		}
		models.Models = []catalog.Model{model}
	}
	ranked := models.Rank(machine)
	if i := slices.IndexFunc(ranked, func(r catalog.Rating) bool { return r.Fit != catalog.TooLarge && s.OnDisk(r.Model) != "" }); i > 0 {
		ranked = slices.Concat(ranked[i:i+1], ranked[:i], ranked[i+1:])
	}
	return ranked, nil
}

// InstallEngine installs or upgrades llama.cpp.
func (s *Setup) InstallEngine(ctx context.Context) (engine install.Engine, changed bool, err error) {
	offer, err := s.offerEngine(ctx)
	if err != nil || offer.UpToDate {
		return offer.Engine, false, err
	}
	s.screen.Print(ui.Notice, describeEngine(offer))
	defer s.screen.Progress(ui.Progress{})
	before, _ := s.engines().Installed() // there may be none
	engine, err = s.engines().Install(ctx, offer)
	return engine, err == nil && engine != before, err
}

func (s *Setup) offerEngine(ctx context.Context) (install.Offer, error) {
	machine := s.Machine(ctx, install.Engine{})
	defer s.wait("Looking for llama.cpp")()
	return s.engines().Offer(ctx, machine)
}

// Describe says in a line what a machine has.
func Describe(machine hardware.Machine) string {
	parts := []string{fmt.Sprintf("%s (%d cores)", machine.CPU, machine.Cores), fmt.Sprintf("%.0f GB of RAM", float64(machine.RAM)/(1<<30))}
	for _, gpu := range machine.GPUs {
		switch {
		case gpu.Shared:
			parts = append(parts, gpu.Name+" (shares that RAM)")
		case gpu.VRAM > 0:
			parts = append(parts, fmt.Sprintf("%s (%.0f GB)", gpu.Name, float64(gpu.VRAM)/(1<<30)))
		default:
			parts = append(parts, gpu.Name)
		}
	}
	if len(machine.GPUs) == 0 {
		parts = append(parts, "no GPU")
	}
	return strings.Join(parts, ", ")
}
