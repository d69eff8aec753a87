package install

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/process"
)

// Where an engine comes from.
const (
	SourceGitHub = "github"
	SourceConda  = "conda"
	SourcePath   = "path"
)

// What an engine computes with.
const (
	CUDA   = "cuda"
	Vulkan = "vulkan"
	Metal  = "metal"
	CPU    = "cpu"
	// OtherGPU is an engine on PATH that sees a GPU by means unknown.
	OtherGPU = "gpu"
)

const (
	serverName    = "llama-server"
	pointerName   = "engine.json"
	pointerFormat = 1
)

// Engine is a llama.cpp that has passed its self-test.
type Engine struct {
	Server  string `json:"server"`          // the path of llama-server
	Build   string `json:"build,omitempty"` // such as "b12651"; empty for one on PATH
	Backend string `json:"backend"`
	Source  string `json:"source"`
}

// String names the engine, as in "llama.cpp b12651 (vulkan)".
func (e Engine) String() string {
	if e.Source == SourcePath {
		return e.Server
	}
	return fmt.Sprintf("%s (%s)", strings.TrimSpace("llama.cpp "+e.Build), e.Backend)
}

// Engines installs llama.cpp. The callbacks may be nil.
type Engines struct {
	Dir     string   // ~/.llama
	Mirror  string   // stands in for both github.com and api.github.com
	Source  string   // SourceGitHub or SourceConda to use only that; else empty
	Path    string   // searched for llama-server, micromamba, mamba and conda
	Environ []string // for the conda tool

	Progress func(Progress)
	Notice   func(string)
	// SelfTest says why server does not start or, with wantGPU, sees no GPU.
	SelfTest func(ctx context.Context, server string, wantGPU bool) error

	patience patience
}

// pointer is the file that names the engine in use. Replacing it is the one
// step that installs an engine, because a conda prefix cannot be renamed.
type pointer struct {
	Format int `json:"format"`
	Engine
}

// Installed returns the engine in use, for the cost of one read and one stat.
func (e Engines) Installed() (Engine, bool) {
	saved := e.readPointer()
	if saved.Format != pointerFormat || sizeOf(saved.Server) == 0 {
		return Engine{}, false
	}
	return saved.Engine, true
}

// readPointer returns the zero pointer for a missing or damaged file, which
// the next install replaces.
func (e Engines) readPointer() pointer {
	var saved pointer
	if data, err := os.ReadFile(filepath.Join(e.Dir, pointerName)); err == nil {
		_ = json.Unmarshal(data, &saved) // a newer format still yields its number
	}
	return saved
}

func (e Engines) checkFormat() error {
	if e.readPointer().Format > pointerFormat {
		return fmt.Errorf("%s was written by a newer homecode; run homecode --update", filepath.Join(e.Dir, pointerName))
	}
	return nil
}

// Install carries out an offer, trying its builds from fastest to plainest
// until one passes the self-test. After an error the earlier engine still stands.
func (e Engines) Install(ctx context.Context, offer Offer) (Engine, error) {
	if offer.UpToDate {
		return offer.Engine, nil
	}
	var err error
	if e.Dir, err = filepath.Abs(e.Dir); err != nil {
		return Engine{}, err
	}
	unlock, err := e.client().lock(ctx, filepath.Join(e.Dir, "install.lock"), "llama.cpp")
	if err != nil {
		return Engine{}, fmt.Errorf("install llama.cpp: %w", err)
	}
	defer unlock()
	if err := e.checkFormat(); err != nil {
		return Engine{}, err
	}
	previous, ok := e.Installed()
	if ok && previous != offer.seen {
		return previous, nil // another homecode has just done the work
	}
	engine, err := e.firstWorking(ctx, offer)
	if err != nil {
		if offer.seenWorks {
			err = fmt.Errorf("%w\n%s stays in use", err, previous)
		}
		return Engine{}, fmt.Errorf("install llama.cpp: %w", err)
	}
	if engine == previous {
		return engine, nil
	}
	data, err := json.MarshalIndent(pointer{pointerFormat, engine}, "", "  ")
	if err == nil {
		err = writeAtomically(filepath.Join(e.Dir, pointerName), append(data, '\n'))
	}
	if err != nil {
		return Engine{}, fmt.Errorf("record the new llama.cpp: %w", err)
	}
	e.prune(ctx, engine.Server, previous.Server)
	return engine, nil
}

// unusableError is a build that this machine cannot run. Only that is a reason
// to step down: a broken download must not cost the user their GPU.
type unusableError struct{ error }

func (e Engines) firstWorking(ctx context.Context, offer Offer) (Engine, error) {
	var failures []error
	for i, choice := range offer.choices {
		engine, err := e.try(ctx, choice, offer)
		if _, unusable := errors.AsType[unusableError](err); ctx.Err() != nil || err != nil && !unusable {
			return Engine{}, cmp.Or(ctx.Err(), err)
		}
		if err == nil {
			os.RemoveAll(e.downloads())
			return engine, nil
		}
		failure := fmt.Errorf("%s does not work here: %w", choice.Engine, err)
		failures = append(failures, failure)
		if i+1 < len(offer.choices) {
			e.client().say("%v\nTrying the %s build.", failure, offer.choices[i+1].Backend)
		}
	}
	os.RemoveAll(e.downloads())
	if offer.seenNewest {
		e.client().say("%v\n%s stays in use.", failures[len(failures)-1], offer.seen)
		return offer.seen, nil
	}
	if offer.Source == SourceGitHub && !offer.seenWorks {
		failures = append(failures, errors.New("HOMECODE_ENGINE_SOURCE=conda installs conda-forge's build, which brings its own libraries"))
	}
	return Engine{}, cmp.Or(errors.Join(failures...), errors.New("the offer is empty"))
}

// try sets one build up in a folder of its own, which nothing refers to yet.
func (e Engines) try(ctx context.Context, choice choice, offer Offer) (engine Engine, err error) {
	if choice.Source == SourcePath {
		return choice.Engine, nil // tested for the offer
	}
	dir := filepath.Join(e.builds(), fmt.Sprintf("%s-%s-%s", cmp.Or(choice.Build, choice.Source), choice.Backend, strings.ToLower(rand.Text()[:6])))
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	if choice.Source == SourceConda {
		engine, err = e.createPrefix(ctx, choice, offer, dir)
	} else {
		engine, err = e.unpackRelease(ctx, choice, dir)
	}
	if err != nil {
		return Engine{}, err
	}
	if sizeOf(engine.Server) == 0 {
		return Engine{}, unusableError{errors.New("it holds no " + serverName)}
	}
	if err := e.test(ctx, engine); err != nil {
		return Engine{}, unusableError{err}
	}
	return engine, nil
}

func (e Engines) test(ctx context.Context, engine Engine) error {
	if e.SelfTest == nil {
		return nil
	}
	return e.SelfTest(ctx, engine.Server, engine.Backend != CPU)
}

// prune removes builds other than those of the given servers and those that a
// process runs from. What it cannot remove waits for the next install.
func (e Engines) prune(ctx context.Context, inUse ...string) {
	running, err := process.ProcessesWithContext(ctx)
	if err != nil {
		return
	}
	for _, p := range running {
		if command, err := p.CmdlineWithContext(ctx); err == nil {
			inUse = append(inUse, command)
		}
	}
	entries, _ := os.ReadDir(e.builds())
	for _, entry := range entries {
		needed := func(text string) bool { return strings.Contains(text, "/"+entry.Name()+"/") }
		if !slices.ContainsFunc(inUse, needed) && ctx.Err() == nil {
			os.RemoveAll(filepath.Join(e.builds(), entry.Name()))
		}
	}
}

func (e Engines) builds() string    { return filepath.Join(e.Dir, "homecode-builds") }
func (e Engines) downloads() string { return filepath.Join(e.Dir, "homecode-downloads") }

func (e Engines) client() *client {
	c := &client{patience: e.patience.orDefault(), progress: e.Progress, notice: e.Notice}
	c.maxWait = 0 // GitHub's limit lasts up to an hour, and there is a way around its API
	return c
}
