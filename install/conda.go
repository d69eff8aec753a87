package install

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homecode/hardware"
)

func (e Engines) offerConda(offer Offer, machine hardware.Machine, reason string) (Offer, error) {
	tool := e.lookPath("micromamba", "mamba", "conda")
	if tool == "" {
		return Offer{}, fmt.Errorf("%s There is no micromamba, mamba or conda on PATH to fetch conda-forge's build; "+
			"install one, or set HOMECODE_LLAMA_SERVER to a llama-server of your own", reason)
	}
	var choices []choice
	for _, backend := range backends(machine) {
		size := int64(250e6) // with the libraries that it brings; only the solver knows exactly
		if backend == CUDA {
			size = 1200e6
		}
		choices = append(choices, choice{Engine: Engine{Backend: backend, Source: SourceConda}, size: size, tool: tool})
	}
	if offer.choices = e.notWorse(offer, choices); len(offer.choices) == 0 {
		offer.Engine, offer.UpToDate = offer.seen, true
		offer.Why = fmt.Sprintf("%s %s stays in use.", reason, offer.seen)
		return offer, nil
	}
	offer.Engine, offer.Size = offer.choices[0].Engine, offer.choices[0].size
	offer.Why = fmt.Sprintf("%s %s can fetch conda-forge's build for %s, which is slower than GitHub's.",
		reason, filepath.Base(tool), device(machine, offer.Backend))
	if offer.seenWorks && offer.seen.Source == SourceConda {
		offer.Why += fmt.Sprintf(" %s stays unless there is a better one.", offer.seen)
	}
	if e.Source == "" {
		offer.Why += " homecode --install tries GitHub again."
	}
	return offer, nil
}

// createPrefix installs conda-forge's build at dir, or returns the installed
// engine if the solver would choose that again.
func (e Engines) createPrefix(ctx context.Context, choice choice, offer Offer, dir string) (Engine, error) {
	const growth = 5 // the packages and their contents, relative to the packages
	if seen := offer.seen; offer.seenWorks && seen.Source == SourceConda && seen.Backend == choice.Backend {
		build, err := e.conda(ctx, choice, dir, "--dry-run")
		if err != nil || buildNumber(build) <= buildNumber(seen.Build) {
			return seen, err
		}
	}
	if err := needSpace(e.builds(), growth*choice.size); err != nil {
		return Engine{}, unusableError{err}
	}
	e.client().say("Fetching llama.cpp with %s; this can take a few minutes.", filepath.Base(choice.tool))
	build, err := e.conda(ctx, choice, dir)
	if err != nil {
		// Which backends the channel has for this machine shows only by trying.
		return Engine{}, unusableError{err}
	}
	choice.Build, choice.Server = build, filepath.Join(dir, "bin", serverName)
	return choice.Engine, nil
}

// conda runs the tool's create command and returns the build that it chose.
func (e Engines) conda(ctx context.Context, choice choice, prefix string, flags ...string) (string, error) {
	spec := "llama.cpp=*=" + choice.Backend + "*"
	if choice.Backend == Metal {
		spec = "llama.cpp"
	}
	args := []string{"create", "--yes", "--quiet", "--json", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	// In the tool's own cache, a gigabyte of packages would outlive the engine.
	environ := append(slices.Clip(e.Environ), "CONDA_PKGS_DIRS="+e.downloads())
	output, err := run(ctx, e.Dir, environ, choice.tool, slices.Concat(args, flags, []string{spec})...)
	if err != nil {
		return "", err
	}
	var report struct {
		Actions struct {
			Link []struct{ Name, Version string }
		}
	}
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&report); err != nil {
		return "", fmt.Errorf("read the report of %s: %w", filepath.Base(choice.tool), err)
	}
	for _, linked := range report.Actions.Link {
		if linked.Name == "llama.cpp" {
			return "b" + linked.Version, nil
		}
	}
	return "", fmt.Errorf("%s chose no llama.cpp", filepath.Base(choice.tool))
}
