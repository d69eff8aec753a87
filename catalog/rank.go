package catalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"homecode/hardware"
)

// Fit says how well a model suits a machine.
type Fit string

// A tight model fits by giving up context or by running partly on the CPU. A
// model whose size the catalog does not know is unrated.
const (
	Good     Fit = "good"
	Tight    Fit = "tight"
	Slow     Fit = "slow"
	Unrated  Fit = "unrated"
	TooLarge Fit = "too large"
)

// usableSpeed is the tokens a second below which waiting outweighs skill.
const usableSpeed = 10

// Rating is a model's prospects on one machine.
type Rating struct {
	Model   Model  `json:"model"`
	Fit     Fit    `json:"fit"`
	Reason  string `json:"reason"`
	Context int    `json:"context,omitempty"`
	Memory  Memory `json:"memory"`

	points float64
}

// Rank rates every model, best first: the first is the default, and the rest
// are what to offer in its place. It needs no engine and reads no file. When
// nothing fits, the first is the smallest, with Fit TooLarge.
func (c Catalog) Rank(machine hardware.Machine) []Rating {
	ratings := make([]Rating, len(c.Models))
	for i, model := range c.Models {
		ratings[i] = rate(machine, model)
	}
	slices.SortStableFunc(ratings, func(a, b Rating) int {
		return cmp.Or(cmp.Compare(a.group(), b.group()), cmp.Compare(b.points, a.points))
	})
	if len(ratings) > 0 && ratings[0].Fit == TooLarge {
		ratings[0].Reason = fmt.Sprintf("No model in the catalog fits this machine's %s of RAM; this is the smallest, and it may be very slow or fail to load.", memoryText(machine.RAM))
	}
	return ratings
}

func (r Rating) group() int {
	switch {
	case r.Fit == Unrated:
		return 3
	case r.Fit == TooLarge:
		return 2
	case r.Model.Score == 0:
		return 1
	}
	return 0
}

func rate(machine hardware.Machine, model Model) Rating {
	shape := model.Shape
	if shape.Layers == 0 {
		shape = guessShape(model.Size())
	}
	if shape.Bytes == 0 {
		return Rating{Model: model, Fit: Unrated, Reason: "Its size is unknown; set size_gb in models.toml to have it rated."}
	}
	plan := bestLayout(machine, model, shape, 0)
	r := Rating{model, Good, plan.Reason, plan.Settings.Context, plan.Memory, model.Score - plan.drawback()}
	remark := func(text string) { r.Reason = strings.TrimSuffix(r.Reason, ".") + ", but " + text + "." }
	dense, _ := plan.gpuShares()
	crowds := plan.crowds(machine, model)
	if crowds {
		r.points -= 25
	}
	switch speed := plan.speed(machine); {
	case !plan.Fits:
		r.Fit, r.points = TooLarge, -float64(plan.Memory.RAM)
	case speed < usableSpeed:
		r.Fit = Slow
		r.points -= 30 + 30*math.Log2(usableSpeed/speed)
		remark("it will answer slowly")
	case crowds:
		r.Fit = Tight
		remark("it leaves little memory for other programs")
	case (dense > 0 && dense < 1) || plan.Settings.Context < min(usualContext, cmp.Or(shape.TrainContext, usualContext)):
		r.Fit = Tight
	}
	return r
}

// crowds reports whether a plan that fits would still press on other programs.
// A split model's whole file passes through RAM each time it loads.
func (p Plan) crowds(machine hardware.Machine, model Model) bool {
	if p.shared() {
		return float64(machine.RAM+p.GPUs[0].Reserved) < model.SharedMemoryGB*gib
	}
	return p.split() && machine.RAM < p.Shape.Bytes*5/4
}

// speed guesses tokens a second from memory bandwidth, which bounds it: every
// token reads each active weight once. It is only good enough to rank by.
func (p Plan) speed(machine hardware.Machine) float64 {
	dense, experts := p.gpuShares()
	denseBytes, expertBytes := float64(p.Shape.denseBytes()), float64(p.Shape.ExpertBytes)*p.Shape.ExpertShare
	onGPU := dense*denseBytes + experts*expertBytes
	seconds := (denseBytes + expertBytes - onGPU) / (min(10*float64(max(machine.Cores, 1)), 40) * gb)
	if len(p.GPUs) > 0 {
		seconds += onGPU / (bandwidth(p.GPUs[0]) * gb)
	}
	return 1 / seconds
}

// bandwidth is a cautious figure for a kind of GPU, in GB a second.
func bandwidth(gpu hardware.GPU) float64 {
	switch {
	case !gpu.Shared:
		return 300
	case gpu.Vendor != hardware.Apple:
		return 45
	case strings.Contains(gpu.Name, "Max"), strings.Contains(gpu.Name, "Ultra"):
		return 300
	case strings.Contains(gpu.Name, "Pro"):
		return 170
	}
	return 70
}
