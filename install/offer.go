package install

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"

	"homecode/hardware"
)

// Offer is what Install would do, for the user to agree to.
type Offer struct {
	// Engine is the first choice. Its Server is set only if it is already on disk.
	Engine
	Size     int64  // bytes to download: an estimate for conda, zero for nothing
	Why      string // whole sentences, for the user
	UpToDate bool   // Install would change nothing

	choices    []choice // best first
	seen       Engine   // installed when the offer was made
	seenWorks  bool
	seenNewest bool // only a faster backend is on offer
}

// choice is one build that Install can try.
type choice struct {
	Engine
	size     int64
	archives []download // from GitHub
	tool     string     // from conda-forge
}

// Offer finds the best llama.cpp for the machine. It reads release listings
// and self-tests the engines that are already here, but changes nothing.
func (e Engines) Offer(ctx context.Context, machine hardware.Machine) (Offer, error) {
	if e.Source != "" && e.Source != SourceGitHub && e.Source != SourceConda {
		return Offer{}, fmt.Errorf("HOMECODE_ENGINE_SOURCE is %q; use github or conda", e.Source)
	}
	if _, err := baseURL(e.Mirror); e.Mirror != "" && err != nil {
		return Offer{}, fmt.Errorf("HOMECODE_GITHUB_MIRROR: %w", err)
	}
	if err := e.checkFormat(); err != nil {
		return Offer{}, err
	}
	var offer Offer
	if installed, ok := e.Installed(); ok {
		offer.seen, offer.seenWorks = installed, e.test(ctx, installed) == nil
	}
	if e.Source == SourceConda {
		return e.offerConda(offer, machine, "HOMECODE_ENGINE_SOURCE asks for conda.")
	}
	choices, err := e.releaseChoices(ctx, machine)
	switch {
	case ctx.Err() != nil:
		return Offer{}, ctx.Err()
	case err == nil:
		return e.offerRelease(offer, machine, choices), nil
	case offer.seenWorks && offer.seen.Source == SourceGitHub:
		return Offer{}, fmt.Errorf("look for a newer llama.cpp on GitHub: %w\n%s stays in use", err, offer.seen)
	case e.Source == SourceGitHub:
		return Offer{}, fmt.Errorf("find llama.cpp on GitHub: %w", err)
	}
	reason := fmt.Sprintf("llama.cpp cannot be had from GitHub (%v).", err)
	if !offer.seenWorks || offer.seen.Source != SourceConda {
		if engine, ok := e.onPath(ctx, machine); ok {
			offer.Engine, offer.choices, offer.UpToDate = engine, []choice{{Engine: engine}}, engine == offer.seen
			offer.Why = fmt.Sprintf("%s Using %s; homecode --install tries GitHub again.", reason, engine.Server)
			return offer, nil
		}
	}
	return e.offerConda(offer, machine, reason)
}

func (e Engines) offerRelease(offer Offer, machine hardware.Machine, choices []choice) Offer {
	offer.choices = e.notWorse(offer, choices)
	if offer.seenWorks && offer.seen.Source == SourceGitHub {
		offer.choices = slices.DeleteFunc(offer.choices, func(c choice) bool {
			stale := c.Backend == offer.seen.Backend && buildNumber(c.Build) <= buildNumber(offer.seen.Build)
			offer.seenNewest = offer.seenNewest || stale
			return stale
		})
	}
	if len(offer.choices) == 0 {
		offer.Engine, offer.UpToDate = offer.seen, true
		offer.Why = fmt.Sprintf("%s is up to date.", offer.seen)
		return offer
	}
	first := offer.choices[0]
	offer.Engine, offer.Size = first.Engine, first.size
	offer.Why = fmt.Sprintf("%s from GitHub runs models on %s.", first.Engine, device(machine, first.Backend))
	if best := backends(machine)[0]; first.Backend != best {
		offer.Why += fmt.Sprintf(" No %s build that suits this machine is published.", best)
	}
	return offer
}

// notWorse drops the choices that would replace a working engine with a slower
// kind, unless the user has asked for another source.
func (e Engines) notWorse(offer Offer, choices []choice) []choice {
	if !offer.seenWorks || e.Source != "" && e.Source != offer.seen.Source {
		return choices
	}
	speed := map[string]int{CUDA: 2, Metal: 1, Vulkan: 1, OtherGPU: 1}
	return slices.DeleteFunc(choices, func(c choice) bool { return speed[c.Backend] < speed[offer.seen.Backend] })
}

// onPath returns the user's own llama-server, if it works.
func (e Engines) onPath(ctx context.Context, machine hardware.Machine) (Engine, bool) {
	server := e.lookPath(serverName)
	if server == "" {
		return Engine{}, false
	}
	engine := Engine{Server: server, Backend: OtherGPU, Source: SourcePath}
	if machine.HasUsefulGPU() && e.test(ctx, engine) == nil {
		return engine, true
	}
	engine.Backend = CPU
	if err := e.test(ctx, engine); err != nil {
		e.client().say("%s does not work: %v", server, err)
		return Engine{}, false
	}
	return engine, true
}

// lookPath returns the first of the programs that is on e.Path. Relative
// entries are skipped, so that a project cannot supply one.
func (e Engines) lookPath(names ...string) string {
	for _, name := range names {
		for _, dir := range filepath.SplitList(e.Path) {
			if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
				return path
			}
		}
	}
	return ""
}

// backends lists what may work on the machine, fastest first.
func backends(machine hardware.Machine) []string {
	switch {
	case machine.OS == "darwin" && machine.Arch == "arm64":
		return []string{Metal, CPU}
	case machine.OS == "darwin" || !machine.HasUsefulGPU():
		return []string{CPU}
	case machine.GPUs[0].Vendor == hardware.NVIDIA && machine.CUDA != "":
		return []string{CUDA, Vulkan, CPU}
	}
	return []string{Vulkan, CPU}
}

func device(machine hardware.Machine, backend string) string {
	switch {
	case backend == CPU:
		return "the CPU"
	case len(machine.GPUs) == 0:
		return "the GPU"
	}
	return "the " + cmp.Or(machine.GPUs[0].Name, "GPU")
}
