// Package llama runs llama-server: it builds the command line, starts and
// watches the process, and shares it between homecodes through a keeper.
package llama

import "homecode/llama/tiny"

// Settings says how to load one model. It is the part of a launch plan that
// becomes llama-server's flags.
type Settings struct {
	// Model is the path of the GGUF file, or of its first shard.
	Model string `json:"model"`
	// Context is the window of one slot, in tokens.
	Context int `json:"context"`
	Slots   int `json:"slots"`
	// Devices are llama.cpp's names for the GPUs to use. None means CPU only.
	Devices   []string `json:"devices,omitempty"`
	GPULayers int      `json:"gpu_layers"`
	// CPUExpertLayers is how many layers of a mixture-of-experts model keep
	// their experts in RAM.
	CPUExpertLayers int `json:"cpu_expert_layers,omitempty"`
	// CacheType is the KV cache's element type, "f16" or "q8_0".
	CacheType string `json:"cache_type"`
	Threads   int    `json:"threads,omitempty"`
	// Class says how the model's cache can be rewound.
	Class Class `json:"class"`
	// FullWindow gives the local layers of a SlidingWindow model a cache as long
	// as the context. That costs memory, but the cache then rewinds to any token,
	// and some builds can use a saved cache in no other way.
	FullWindow bool `json:"full_window,omitempty"`
	// DraftHead is set when the file has a multi-token prediction head.
	DraftHead bool     `json:"draft_head,omitempty"`
	Sampling  Sampling `json:"sampling"`
	// HostCacheMiB bounds the RAM in which the server parks a conversation
	// while another has its only slot.
	HostCacheMiB int `json:"host_cache_mib,omitempty"`
}

// What the server may keep in RAM beside the model and its slots.
const (
	MaxHostCacheMiB = 1024
	// Checkpoints is how many copies of its recurrent state or sliding window a slot keeps.
	Checkpoints = 8
)

// Class is a kind of attention cache.
type Class string

// A plain cache rewinds to any token. The other two rewind only to checkpoints.
const (
	Plain         Class = "plain"
	SlidingWindow Class = "sliding-window"
	Hybrid        Class = "hybrid"
)

// Classes lists every class.
func Classes() []Class { return []Class{Plain, SlidingWindow, Hybrid} }

// TinyModel returns a model of this class with random weights.
func (c Class) TinyModel(seed uint64) tiny.Model {
	switch c {
	case SlidingWindow:
		return tiny.SlidingWindow(seed)
	case Hybrid:
		return tiny.Hybrid(seed)
	default:
		return tiny.Plain(seed)
	}
}

// Sampling holds the defaults that a model's makers recommend.
type Sampling struct {
	Temperature float64 `json:"temperature" toml:"temperature"`
	TopP        float64 `json:"top_p" toml:"top_p"`
	TopK        int     `json:"top_k" toml:"top_k"`
	MinP        float64 `json:"min_p" toml:"min_p"`
	// ReasoningEffort goes to chat templates that read it.
	ReasoningEffort string `json:"reasoning_effort,omitempty" toml:"reasoning_effort"`
}
