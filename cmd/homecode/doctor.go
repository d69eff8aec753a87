package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"homecode/catalog"
	"homecode/cmd/internal/launch"
	"homecode/cmd/internal/ui"
	"homecode/cmd/internal/workbench"
)

// checkup is all that doctor reports.
type checkup struct {
	Version string `json:"version"`
	launch.Diagnosis
	// Sandbox is empty where there is none.
	Sandbox   string `json:"sandbox"`
	noSandbox error
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Show the hardware, engine and model, what is wrong and how to fix it", Args: takes(cobra.NoArgs),
		RunE: func(command *cobra.Command, _ []string) error {
			loadErr := a.load() // a faulty config file is one of the things to report
			if a.config.Paths.Home == "" || isUsage(loadErr) {
				return loadErr
			}
			found := a.examine(command.Context(), loadErr)
			if err := cmp.Or(a.print(found, found.String()), a.lines.Flush()); err != nil || len(found.Problems) == 0 {
				return err
			}
			return exitStatus(exitFailed)
		},
	}
}

func (a *app) examine(ctx context.Context, loadErr error) checkup {
	found := checkup{Version: version, Diagnosis: a.setup().Diagnose(ctx)}
	if !found.Fail(loadErr) {
		bench := workbench.Open(a.benchOptions(true), a.lines)
		defer bench.Close()
		found.Sandbox, found.noSandbox = bench.Shell.Confinement()
	}
	return found
}

func (c checkup) String() string {
	rows := [][]string{{"homecode", c.Version}, {"Machine", fmt.Sprintf("%s; %s free", launch.Describe(c.Machine), ui.Size(c.Machine.FreeRAM))}}
	add := func(label, format string, values ...any) {
		rows = append(rows, []string{label, fmt.Sprintf(format, values...)})
	}
	if c.Engine == nil {
		add("Engine", "not installed; the first run or homecode --install fetches llama.cpp")
	} else {
		add("Engine", "llama.cpp %s at %s", cmp.Or(c.Engine.Build, c.EngineVersion), c.Engine.Server)
	}
	for _, lever := range c.LeversOff {
		add("", "%s failed its self-test, and is off", lever)
	}
	if c.Endpoint != nil {
		add("Server", "%s at %s, with %s%s", c.Endpoint.Kind, c.Endpoint.URL, c.Endpoint.Model,
			when(c.Endpoint.Window > 0, fmt.Sprintf(" and a context of %d tokens", c.Endpoint.Window)))
	}
	switch {
	case c.Plan != nil:
		add("Model", "%s at %s", c.Plan.Name, c.File)
		add("Plan", "%s", describePlan(*c.Plan, c.PlanSaved))
		add("Why", "%s", strings.TrimSpace(c.Plan.Reason+" "+c.Plan.Notice))
	case c.Model != nil:
		add("Model", "%s (%s), not downloaded yet", c.Model.Model.Name, c.Model.Model.Ref)
		add("Why", "%s", c.Model.Reason)
	}
	if c.noSandbox != nil {
		add("Sandbox", "none: %v", c.noSandbox)
	} else if c.Sandbox != "" {
		add("Sandbox", "%s", c.Sandbox)
	}
	if len(c.Problems) == 0 {
		return table(rows) + "\nNothing is wrong."
	}
	return table(rows) + "\nProblems:\n- " + strings.Join(c.Problems, "\n- ")
}

func describePlan(plan catalog.Plan, saved bool) string {
	settings := plan.Settings
	parts := []string{fmt.Sprintf("context %d", settings.Context), "on the CPU"}
	if len(settings.Devices) > 0 {
		parts[1] = fmt.Sprintf("%d layers on %s (%s)", settings.GPULayers, strings.Join(settings.Devices, " and "), ui.Size(plan.Memory.VRAM))
	}
	if settings.CPUExpertLayers > 0 {
		parts = append(parts, fmt.Sprintf("the experts of %d layers in RAM", settings.CPUExpertLayers))
	}
	parts = append(parts, settings.CacheType+" cache", ui.Size(plan.Memory.RAM)+" of RAM", fmt.Sprintf("temperature %g", settings.Sampling.Temperature))
	return strings.Join(parts, ", ") + map[bool]string{true: " (saved)", false: " (not tried yet)"}[saved]
}
