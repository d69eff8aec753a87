package launch

import (
	"context"
	"errors"

	"homecode/catalog"
	"homecode/hardware"
	"homecode/install"
	"homecode/llama"
	"homecode/llama/chat"
)

// Diagnosis is what a launch would find, and what is wrong with it.
type Diagnosis struct {
	Machine hardware.Machine `json:"machine"`
	// Engine is nil until llama.cpp is installed.
	Engine        *install.Engine `json:"engine"`
	EngineVersion string          `json:"engine_version,omitempty"`
	// LeversOff are the speed-ups that failed this build's self-test.
	LeversOff []llama.Lever `json:"levers_off,omitempty"`
	// Model is the user's choice, else homecode's pick. File is empty until it is downloaded.
	Model *catalog.Rating `json:"model"`
	File  string          `json:"file,omitempty"`
	// Plan is nil until the model is on disk.
	Plan      *catalog.Plan `json:"plan"`
	PlanSaved bool          `json:"plan_saved"`
	// Endpoint is the server of someone else's that homecode would use.
	Endpoint *chat.Found `json:"endpoint,omitempty"`
	Problems []string    `json:"problems"`
}

// Fail notes a problem, if there is one.
func (d *Diagnosis) Fail(err error) bool {
	if err != nil {
		d.Problems = append(d.Problems, err.Error())
	}
	return err != nil
}

// Diagnose looks at everything that a launch needs. It downloads and starts nothing.
func (s *Setup) Diagnose(ctx context.Context) Diagnosis {
	d := Diagnosis{Problems: []string{}}
	engine, err := s.Engine()
	d.Fail(err)
	d.Machine = s.Machine(ctx, engine)
	if engine.Server != "" {
		d.Engine = &engine
		binary := s.binary(engine.Server)
		if d.EngineVersion, err = binary.Version(ctx); !d.Fail(err) {
			d.LeversOff, err = binary.Broken(ctx)
			d.Fail(err)
		}
		if s.probed.HasUsefulGPU() && !d.Machine.HasUsefulGPU() {
			fix := "Install its Vulkan or CUDA driver"
			if s.probed.OS == "darwin" {
				fix = "Update macOS"
			}
			d.Fail(errors.New("llama.cpp does not see the " + s.probed.GPUs[0].Name + ", so models run on the CPU. " + fix + ", then run homecode --install"))
		}
	}
	if s.Config.API == "" {
		s.diagnoseModel(ctx, &d, engine)
	}
	if endpoint, _ := s.Endpoint(); endpoint.URL != "" {
		d.examine(ctx, endpoint)
	}
	return d
}

func (d *Diagnosis) examine(ctx context.Context, endpoint chat.Endpoint) {
	client := chat.New(endpoint)
	info, err := client.Describe(ctx)
	if d.Fail(err) || d.Fail(checkServed(info, info.Model)) {
		return
	}
	if info.Model == "" {
		d.Fail(errors.New(endpoint.URL + " lists no model. Check the address, or name a model with --model"))
		return
	}
	d.Endpoint = &chat.Found{URL: endpoint.URL, Info: info}
	if problem := cutOff(info); problem != "" {
		d.Problems = append(d.Problems, problem)
	}
}

func (s *Setup) diagnoseModel(ctx context.Context, d *Diagnosis, engine install.Engine) {
	ref, err := s.ChosenRef()
	if d.Fail(err) {
		return
	}
	candidates, err := s.Candidates(ref, d.Machine)
	if d.Fail(err) {
		return
	}
	d.Model, d.File = &candidates[0], s.OnDisk(candidates[0].Model)
	planned, saved := s.SavedPlan(d.Model.Model.Ref)
	if !saved && d.File != "" {
		if planned, err = s.NewPlan(ctx, engine, d.Model.Model, d.File); d.Fail(err) {
			return
		}
	}
	switch {
	case d.File != "":
		if d.Plan, d.PlanSaved = &planned.Plan, saved; !planned.Fits {
			d.Fail(errors.New(planned.Reason))
		}
	case d.Model.Fit == catalog.TooLarge:
		d.Fail(errors.New(d.Model.Reason))
	}
}
