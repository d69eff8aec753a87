package catalog

import (
	"fmt"

	"homecode/hardware"
	"homecode/llama"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	hostOverhead = 512 * mib // the server, its tokenizer and its CPU compute buffers
	gpuOverhead  = 800 * mib // each GPU's driver context and compute buffers
	draftBuffers = 768 * mib // a draft head's own compute buffers
	draftStates  = 3         // recurrent states kept to undo a rejected draft
	windowSlack  = 512       // tokens that a sliding layer's cache holds beyond its window: one batch
	cachePadding = 256       // tokens, to a multiple of which that cache is rounded up

	// leastHostCache is the least RAM, in MiB, that is worth giving the server to park conversations in.
	leastHostCache = 256

	f16Cache = "f16"
	q8Cache  = "q8_0"
)

// Memory is an estimate of what a running plan takes, in bytes. RAM includes
// what a shared GPU borrows from it.
type Memory struct {
	RAM  int64 `json:"ram"`
	VRAM int64 `json:"vram"`
}

func (m Memory) within(limit Memory) bool { return m.RAM <= limit.RAM && m.VRAM <= limit.VRAM }

// allLayers is the GPU layer count for a whole model: its output is one more layer.
func (s Shape) allLayers() int { return s.Layers + 1 }

// gpuShares returns the shares of the dense weights and of the experts that are on a GPU.
func (p Plan) gpuShares() (dense, experts float64) {
	dense = float64(p.Settings.GPULayers) / float64(p.Shape.allLayers())
	return dense, min(dense, 1-float64(p.Settings.CPUExpertLayers)/float64(p.Shape.Layers))
}

func (s Shape) denseBytes() int64 { return s.Bytes - s.LookupBytes - s.ExpertBytes }

func (p Plan) shared() bool { return len(p.GPUs) > 0 && p.GPUs[0].Shared }

// shortWindowSaves reports whether a plan would be smaller without its full
// window, for all the checkpoints that it then needs.
func (p Plan) shortWindowSaves() bool {
	return p.Settings.FullWindow && int64(p.Settings.Context) > (llama.Checkpoints+1)*p.Shape.SlidingWindow+windowSlack
}

// slotBytes returns the size of a slot's cache, and of each checkpoint that it keeps in RAM for rewinding.
func (p Plan) slotBytes() (cache, checkpoint int64) {
	shape, context := p.Shape, int64(p.Settings.Context)
	cache = shape.TokenBytes * context
	if !p.Settings.FullWindow {
		held := (shape.SlidingWindow + windowSlack + cachePadding - 1) / cachePadding * cachePadding
		cache -= shape.SlidingBytes * max(context-held, 0)
		checkpoint = shape.SlidingBytes * min(context, shape.SlidingWindow)
	}
	if p.Settings.CacheType == q8Cache {
		cache, checkpoint = cache*17/32, checkpoint*17/32
	}
	return cache + shape.StateBytes, checkpoint + shape.StateBytes
}

func (p Plan) estimate() Memory {
	shape, slots := p.Shape, int64(p.Settings.Slots)
	cache, checkpoint := p.slotBytes()
	following := shape.denseBytes() + cache*slots // goes wherever its layer does
	if p.Settings.DraftHead {
		following += draftBuffers + draftStates*shape.StateBytes*slots
	}
	dense, experts := p.gpuShares()
	onGPU := int64(dense*float64(following) + experts*float64(shape.ExpertBytes))
	use := Memory{
		RAM:  hostOverhead + int64(p.Settings.HostCacheMiB)*mib + llama.Checkpoints*checkpoint*slots + shape.LookupBytes + shape.ExpertBytes + following - onGPU,
		VRAM: onGPU + gpuOverhead*int64(len(p.GPUs)),
	}
	if p.shared() {
		use.RAM += max(use.VRAM-p.GPUs[0].Reserved, 0)
	}
	return use
}

// budget is what a plan may take while leaving room for the desktop. It follows
// from totals, not from what is free now, so that a machine always gets the
// same answer; Shrink deals with the moment.
func budget(machine hardware.Machine, gpus []hardware.GPU) Memory {
	desktop := min(max(3*gib, machine.RAM/5), machine.RAM*3/8)
	limit := Memory{RAM: machine.RAM - desktop}
	for _, gpu := range gpus {
		limit.VRAM += gpu.VRAM
		if !gpu.Shared {
			limit.VRAM -= min(max(768*mib, gpu.VRAM/12), 2*gib)
		}
	}
	return limit
}

// memoryText spells memory as it is sold, in binary gigabytes.
func memoryText(bytes int64) string { return fmt.Sprintf("%.1f GB", float64(bytes)/gib) }

func windowText(tokens int) string {
	if tokens%1024 == 0 {
		return fmt.Sprintf("%dk", tokens/1024)
	}
	return fmt.Sprint(tokens)
}
