package launch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"homecode/catalog"
	"homecode/hardware"
	"homecode/install"
)

// Planned is a launch plan and the engine that it is for.
type Planned struct {
	catalog.Plan
	Engine install.Engine
	// file is where the plan is saved once it has worked.
	file string
	// missesGPU means that the engine was installed for a GPU, and saw none when the plan was made.
	missesGPU bool
}

// planFile is where the plan that worked for a model, window, engine and extra
// flags is kept, so that a later launch needs neither probe nor header.
func (s *Setup) planFile(model catalog.Model, engine install.Engine) string {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %v %d %q %q", model.Name, model.Ref, model.Sampling, s.Config.Context, engine.Server, s.Config.ModelParams))
	return filepath.Join(s.Config.Paths.State, "plans", fmt.Sprintf("%x.json", key[:8]))
}

// SavedPlan returns the plan that has worked for a model, if its files are unchanged.
func (s *Setup) SavedPlan(ref string) (Planned, bool) {
	engine, err := s.Engine()
	if err != nil || engine.Server == "" || ref == "" {
		return Planned{}, false
	}
	models, err := s.Catalog()
	if err != nil {
		return Planned{}, false
	}
	model, err := models.Resolve(ref)
	if err != nil {
		return Planned{}, false
	}
	plan, err := catalog.LoadPlan(s.planFile(model, engine))
	if err != nil || plan.Stale() {
		return Planned{}, false
	}
	return Planned{Plan: plan, Engine: engine}, true
}

// NewPlan lays out a model whose file is on disk.
func (s *Setup) NewPlan(ctx context.Context, engine install.Engine, model catalog.Model, file string) (Planned, error) {
	shape, err := catalog.ReadShape(file)
	if err != nil {
		return Planned{}, err
	}
	machine := s.Machine(ctx, engine)
	return Planned{
		Plan: catalog.NewPlan(machine, model, shape, s.Config.Context), Engine: engine, file: s.planFile(model, engine),
		missesGPU: engine.Backend != "" && engine.Backend != install.CPU && len(machine.GPUs) == 0,
	}, nil
}

// shrink fits a plan into the memory that is free now, for this run, and says what that costs.
func (s *Setup) shrink(ctx context.Context, planned Planned) catalog.Plan {
	plan := planned.Plan
	if len(plan.GPUs) > 0 && !plan.GPUs[0].Shared {
		devices, _ := s.binary(planned.Engine.Server).Devices(ctx) // none then; starting the server says what is wrong
		smaller, notice := plan.ShrinkVRAM(hardware.Machine{}.WithDevices(devices))
		s.Notice(notice)
		plan = smaller
	}
	plan, notice := plan.Shrink(hardware.FreeRAM())
	s.Notice(notice)
	return plan
}

// freshPlan fetches what is missing, and plans from the machine as it is now.
func (s *Setup) freshPlan(ctx context.Context, ref string) (Planned, error) {
	engine, model, err := s.provide(ctx, ref)
	if err != nil {
		return Planned{}, err
	}
	return s.NewPlan(ctx, engine, model.Model, model.file)
}
