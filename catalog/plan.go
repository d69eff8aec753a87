package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"homecode/hardware"
	"homecode/llama"
)

const (
	usualContext = 32768
	leastContext = 4096
)

// Plan is everything needed to launch a model again without probing the machine
// or reading the file.
type Plan struct {
	Name string `json:"name"`
	// Ref is the model's Ref, which Catalog.Resolve accepts.
	Ref      string         `json:"ref"`
	Settings llama.Settings `json:"settings"`
	Memory   Memory         `json:"memory"`
	// Fits is false when even the smallest layout needs more than the machine can spare.
	Fits bool `json:"fits"`
	// Reason says in a sentence where the model runs and what that means.
	Reason string `json:"reason"`
	// WantContext is the window that was asked for, or 0. Notice says why, if
	// it could not be given.
	WantContext int            `json:"want_context,omitempty"`
	Notice      string         `json:"notice,omitempty"`
	Shape       Shape          `json:"shape"`
	GPUs        []hardware.GPU `json:"gpus,omitempty"` // those in use

	usual *Plan // what this plan was before it was shrunk for one run
}

// NewPlan lays a model out on a machine, given its shape from ReadShape. Only
// GPUs that an engine has listed (Machine.WithDevices) are used. A wantContext
// of 0 asks for 32k where that fits.
func NewPlan(machine hardware.Machine, model Model, shape Shape, wantContext int) Plan {
	machine.GPUs = slices.DeleteFunc(slices.Clone(machine.GPUs), func(gpu hardware.GPU) bool { return gpu.Device == "" })
	plan := bestLayout(machine, model, shape, wantContext)
	if len(shape.Files) > 0 {
		plan.Settings.Model = shape.Files[0].Path
	}
	if machine.CPULimited {
		plan.Settings.Threads = machine.Cores // llama.cpp would count the host's.
	}
	plan.Settings.Sampling = withDefaults(model.Sampling, shape.Sampling, llama.Sampling{Temperature: 0.6, TopP: 0.95, TopK: 20})

	second, limit := plan, budget(machine, plan.GPUs)
	second.Settings.Slots = 2
	if plan.Fits && !plan.split() && second.estimate().within(Memory{RAM: limit.RAM * 3 / 5, VRAM: limit.VRAM * 3 / 5}) {
		plan = second
	}
	// The server can use a host cache only with one slot and no full window.
	if spare := int((limit.RAM - plan.Memory.RAM) / mib); spare >= leastHostCache && plan.Settings.Slots == 1 && !plan.Settings.FullWindow {
		plan.Settings.HostCacheMiB = min(spare, llama.MaxHostCacheMiB)
	}
	if got := plan.Settings.Context; wantContext > got {
		why := "A larger one does not fit in memory."
		if got == shape.TrainContext {
			why = "That is all that the model was trained for."
		}
		plan.Notice = fmt.Sprintf("The context is %s tokens, not %s. %s", windowText(got), windowText(wantContext), why)
	}
	return plan.described()
}

// bestLayout returns the layout that fits with the least drawback, or else the
// smallest there is. A window that was asked for outweighs every drawback.
func bestLayout(machine hardware.Machine, model Model, shape Shape, wantContext int) Plan {
	base := Plan{Name: model.Name, Ref: model.Ref, Shape: shape, WantContext: wantContext}
	base.Settings = llama.Settings{Slots: 1, Class: shape.Class, FullWindow: shape.Class == llama.SlidingWindow}
	first := cmp.Or(wantContext, usualContext)
	first = min(first, cmp.Or(shape.TrainContext, first))

	var fitting []Plan
	for context := first; ; context = max(context/2, leastContext) {
		base.Settings.Context = context
		for _, variant := range base.variants() {
			fitting = append(fitting, variant.placements(machine)...)
		}
		if context <= leastContext || (wantContext > 0 && len(fitting) > 0) {
			break
		}
	}
	if len(fitting) == 0 {
		smallest := base.variants()
		return smallest[len(smallest)-1].described()
	}
	best := slices.MinFunc(fitting, func(a, b Plan) int { return cmp.Compare(a.drawback(), b.drawback()) })
	best.Fits = true
	return best.described()
}

// variants lists the choices of cache type, draft head and full window, the smallest last.
func (p Plan) variants() []Plan {
	caches := []string{f16Cache, q8Cache}
	if p.Shape.OnlyF16 {
		caches = caches[:1]
	}
	var variants []Plan
	for _, p.Settings.CacheType = range caches {
		for _, p.Settings.DraftHead = range slices.Compact([]bool{p.Shape.DraftHead, false}) {
			if variants = append(variants, p); p.shortWindowSaves() {
				short := p
				shortenWindow(&short)
				variants = append(variants, short)
			}
		}
	}
	return variants
}

// placements lists the ways in which a variant fits: on each set of GPUs with
// as much there as they hold, and on the CPU.
func (p Plan) placements(machine hardware.Machine) []Plan {
	var fitting []Plan
	for _, gpus := range gpuSets(machine) {
		if placed, ok := p.on(gpus).offloaded(budget(machine, gpus)); ok {
			fitting = append(fitting, placed)
		}
	}
	if p.estimate().within(budget(machine, nil)) {
		fitting = append(fitting, p)
	}
	return fitting
}

// gpuSets offers the best GPU alone, then with more discrete cards of its make.
func gpuSets(machine hardware.Machine) [][]hardware.GPU {
	var (
		sets [][]hardware.GPU
		set  []hardware.GPU
	)
	for _, gpu := range machine.GPUs {
		if gpu.VRAM < gib || gpu.Weak() || (len(set) > 0 && (gpu.Shared || gpu.Vendor != set[0].Vendor)) {
			continue
		}
		set = append(slices.Clip(set), gpu)
		sets = append(sets, set)
	}
	return sets
}

// on puts the whole model on some GPUs, or on the CPU if there are none.
func (p Plan) on(gpus []hardware.GPU) Plan {
	p.GPUs, p.Settings.Devices, p.Settings.GPULayers, p.Settings.CPUExpertLayers = gpus, nil, 0, 0
	for _, gpu := range gpus {
		p.Settings.Devices = append(p.Settings.Devices, gpu.Device)
		p.Settings.GPULayers = p.Shape.allLayers()
	}
	return p
}

// offloaded moves experts, then whole layers, to RAM until the rest fits the
// GPU. Under a quarter of the layers is not worth the transfers.
func (p Plan) offloaded(limit Memory) (Plan, bool) {
	for p.estimate().VRAM > limit.VRAM {
		switch {
		case len(p.GPUs) > 1 && p.Shape.ExpertBytes > 0:
			// llama.cpp deals out layers evenly, so the cards would fill unevenly.
			return p, false
		case p.Shape.ExpertBytes > 0 && p.Settings.CPUExpertLayers < p.Shape.Layers:
			p.Settings.CPUExpertLayers++
		case p.Settings.GPULayers > p.leastGPULayers():
			p.Settings.GPULayers--
		default:
			return p, false
		}
	}
	return p, p.estimate().within(limit)
}

func (p Plan) leastGPULayers() int { return max(p.Shape.allLayers()/4, 1) }

// split reports whether a model lies partly on a GPU and partly in RAM.
func (p Plan) split() bool {
	_, experts := p.gpuShares()
	return len(p.GPUs) > 0 && experts < 1
}

// drawback weighs a layout's compromises, in points of a model's score.
func (p Plan) drawback() float64 {
	var points float64
	dense, experts := p.gpuShares()
	switch {
	case len(p.GPUs) == 0:
		points = 30
	case dense < 1:
		points = 20 + 10*(1-dense)
	case experts < 1:
		points = 10 + (1-experts)/2
	}
	if len(p.GPUs) > 1 {
		points += float64(len(p.GPUs))
	}
	if p.Settings.CacheType == q8Cache {
		points += 2
	}
	if p.Shape.Class == llama.SlidingWindow && !p.Settings.FullWindow {
		points += 3 // some builds can then use no saved cache
	}
	if p.Shape.DraftHead && !p.Settings.DraftHead {
		points++
	}
	for context := p.Settings.Context; context < usualContext; context *= 2 {
		points += 12
	}
	return points
}

// described brings Memory and Reason up to date with the settings.
func (p Plan) described() Plan {
	p.Memory = p.estimate()
	if !p.Fits {
		p.Reason = fmt.Sprintf("It needs at least %s of memory, more than this machine can spare, so it may be very slow or fail to load.", memoryText(p.Memory.RAM))
		return p
	}
	var names []string
	for _, gpu := range p.GPUs {
		names = append(names, gpu.Name)
	}
	gpu := strings.Join(names, " and ")
	var where string
	switch dense, experts := p.gpuShares(); {
	case len(p.GPUs) == 0:
		where = fmt.Sprintf("It runs on the CPU in about %s of RAM", memoryText(p.Memory.RAM))
	case dense < 1:
		where = fmt.Sprintf("About %.0f%% of it runs on your %s and the rest, more slowly, on the CPU", 100*dense, gpu)
	case experts < 1:
		where = fmt.Sprintf("Its busiest parts run on your %s and the rest from about %s of RAM", gpu, memoryText(p.Memory.RAM))
	default:
		where = fmt.Sprintf("It runs wholly on your %s in about %s", gpu, memoryText(p.Memory.VRAM))
	}
	p.Reason = fmt.Sprintf("%s, with room for %s tokens of conversation.", where, windowText(p.Settings.Context))
	return p
}
