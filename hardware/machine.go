// Package hardware describes the machine: its CPU, its memory and its GPUs.
package hardware

// Machine is what a launch plan needs to know. Sizes are in bytes, and
// container limits are already applied.
type Machine struct {
	OS      string `json:"os"`
	Arch    string `json:"arch"`
	CPU     string `json:"cpu"`
	Cores   int    `json:"cores"` // physical cores that this process may use
	RAM     int64  `json:"ram"`
	FreeRAM int64  `json:"free_ram"`
	GPUs    []GPU  `json:"gpus"` // best first
	// CUDA is the newest CUDA version that the NVIDIA driver runs, such as "12.8".
	CUDA string `json:"cuda,omitempty"`
	// CPULimited means that a quota or an affinity mask has lowered Cores.
	CPULimited bool `json:"cpu_limited,omitempty"`
}

// Vendor is the maker of a GPU.
type Vendor string

// The makers whose GPUs llama.cpp can use.
const (
	NVIDIA Vendor = "nvidia"
	AMD    Vendor = "amd"
	Intel  Vendor = "intel"
	Apple  Vendor = "apple"
)

// GPU is one device that can hold a model.
type GPU struct {
	Name   string `json:"name"`
	Vendor Vendor `json:"vendor"`
	// Device is llama.cpp's name for it, such as "Vulkan0". It is empty until
	// an engine has listed its devices.
	Device string `json:"device,omitempty"`
	// VRAM is 0 when no probe could tell.
	VRAM     int64 `json:"vram"`
	FreeVRAM int64 `json:"free_vram"`
	// Shared means that its memory comes out of RAM.
	Shared bool `json:"shared"`
	// Reserved is the part of a shared GPU's memory that the firmware sets
	// aside, which Machine.RAM does not include.
	Reserved int64 `json:"reserved,omitempty"`
}
