package catalog

import (
	"fmt"
	"slices"
	"strings"

	"homecode/hardware"
)

// A step makes a plan smaller, if it can.
type step func(p *Plan)

// after returns the plan that a step leads to, and "" if that is no change.
func (p Plan) after(take step) (next Plan, what string) {
	next = p
	take(&next)
	return next.described(), changes(p, next)
}

// StepDown returns a smaller plan for the same model, to try after it ran out
// of memory at load, and a phrase for the change, such as "a context of 16k
// tokens". ok is false at the last resort: the CPU with a 4k context.
func (p Plan) StepDown() (smaller Plan, what string, ok bool) {
	for _, take := range []step{dropExtras, packCache, shortenWindow, moveExperts, halveContext(16384), moveLayers, halveContext(leastContext)} {
		if smaller, what = p.after(take); what != "" {
			smaller, _ = smaller.after(dropHostCache) // it is empty at load, so no step of its own
			smaller.Notice = ""
			return smaller, changes(p, smaller), true
		}
	}
	return p, "", false
}

// Shrink fits a plan into the RAM that is free now, for one run: SavePlan
// stores it as it was before. The notice is "" when there is room, or when
// freeRAM is 0, which means unknown.
func (p Plan) Shrink(freeRAM int64) (smaller Plan, notice string) {
	if freeRAM <= 0 || p.Memory.RAM <= freeRAM {
		return p, ""
	}
	// A step that frees little, say because the cache is on a GPU, is not worth its cost.
	const worthwhile = 128 * mib
	smaller = p
	for _, take := range []step{dropHostCache, dropExtras, packCache, shortenWindow, halveContext(8192)} {
		for smaller.Memory.RAM > freeRAM {
			next, _ := smaller.after(take)
			if smaller.Memory.RAM-next.Memory.RAM < worthwhile {
				break
			}
			smaller = next
		}
	}
	notice = fmt.Sprintf("Only %s of RAM is free, and the model usually takes %s.", memoryText(freeRAM), memoryText(p.Memory.RAM))
	if smaller.Memory.RAM < p.Memory.RAM {
		notice += fmt.Sprintf(" This run uses %s.", changes(p, smaller))
	}
	if smaller.Memory.RAM > freeRAM {
		notice += " It may be slow until you close other programs."
	}
	return smaller.standingInFor(p), notice
}

// ShrinkVRAM is Shrink for the memory of discrete GPUs, when a launch has
// listed the devices and some other program is holding part of one.
func (p Plan) ShrinkVRAM(machine hardware.Machine) (smaller Plan, notice string) {
	var free int64
	for _, gpu := range machine.GPUs {
		if slices.Contains(p.Settings.Devices, gpu.Device) {
			free += gpu.FreeVRAM
		}
	}
	if p.shared() || free == 0 || p.Memory.VRAM <= free {
		return p, ""
	}
	smaller = p
	for ok := true; ok && smaller.Memory.VRAM > free; {
		smaller, _, ok = smaller.StepDown()
	}
	return smaller.standingInFor(p), fmt.Sprintf("Only %s of GPU memory is free, and the model usually takes %s. This run uses %s.",
		memoryText(free), memoryText(p.Memory.VRAM), changes(p, smaller))
}

func (p Plan) standingInFor(usual Plan) Plan {
	if p.usual == nil {
		p.usual = &usual
	}
	return p
}

// changes lists how one plan is smaller than another.
func changes(from, to Plan) string {
	old, now := from.Settings, to.Settings
	var phrases []string
	note := func(changed bool, phrase string) {
		if changed {
			phrases = append(phrases, phrase)
		}
	}
	note(now.Slots < old.Slots, "one conversation at a time")
	note(old.DraftHead && !now.DraftHead, "no drafting ahead")
	note(now.HostCacheMiB < old.HostCacheMiB, "no RAM for idle conversations")
	note(now.CacheType != old.CacheType, "a more compact cache")
	note(old.FullWindow && !now.FullWindow, "a shorter cache that is reused less often")
	note(now.Context < old.Context, fmt.Sprintf("a context of %s tokens", windowText(now.Context)))
	note(now.CPUExpertLayers > old.CPUExpertLayers, fmt.Sprintf("RAM for the experts of %d layers", now.CPUExpertLayers))
	note(now.GPULayers < old.GPULayers && now.GPULayers > 0, fmt.Sprintf("the GPU for %d of %d layers", now.GPULayers, to.Shape.allLayers()))
	note(now.GPULayers < old.GPULayers && now.GPULayers == 0, "the CPU only")
	return strings.Join(phrases, " and ")
}

func dropExtras(p *Plan) { p.Settings.Slots, p.Settings.DraftHead = 1, false }

func dropHostCache(p *Plan) { p.Settings.HostCacheMiB = 0 }

func shortenWindow(p *Plan) { p.Settings.FullWindow = p.Settings.FullWindow && !p.shortWindowSaves() }

func packCache(p *Plan) {
	if !p.Shape.OnlyF16 {
		p.Settings.CacheType = q8Cache
	}
}

func halveContext(least int) step {
	return func(p *Plan) { p.Settings.Context = max(p.Settings.Context/2, min(least, p.Settings.Context)) }
}

// moveExperts goes by thirds, since every failed load costs the user seconds.
// It frees nothing on a GPU that shares RAM.
func moveExperts(p *Plan) {
	if len(p.GPUs) > 0 && !p.shared() && p.Shape.ExpertBytes > 0 {
		p.Settings.CPUExpertLayers = min(p.Settings.CPUExpertLayers+p.Shape.Layers/3+1, p.Shape.Layers)
	}
}

func moveLayers(p *Plan) {
	if p.Settings.GPULayers -= p.Shape.allLayers()/4 + 1; p.Settings.GPULayers < p.leastGPULayers() {
		*p = p.on(nil)
	}
}
