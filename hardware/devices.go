package hardware

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// WithDevices replaces the GPUs with those in the output of `llama-server
// --list-devices`, since only they can be used. A card that both Vulkan and its
// maker's own backend list counts once, under the latter.
func (m Machine) WithDevices(listDevicesOutput string) Machine {
	listed := parseDevices(listDevicesOutput)
	unified := map[string]bool{}
	for _, match := range regexp.MustCompile(`ggml_vulkan: (\d+) = .*\| uma: (\d)`).FindAllStringSubmatch(listDevicesOutput, -1) {
		unified["Vulkan"+match[1]] = match[2] == "1"
	}
	var gpus []GPU
	for _, gpu := range listed {
		native := func(other GPU) bool { return other.Vendor == gpu.Vendor && !other.onVulkan() }
		if gpu.onVulkan() && slices.ContainsFunc(listed, native) {
			continue
		}
		var told bool
		if gpu.Shared, told = unified[gpu.Device]; !told {
			gpu.Shared = m.isShared(gpu)
		}
		for _, probed := range m.GPUs {
			if gpu.Shared && probed.Vendor == gpu.Vendor {
				gpu.Reserved = max(gpu.Reserved, probed.Reserved)
			}
		}
		gpus = append(gpus, gpu)
	}
	m.GPUs = gpus
	return m.settled()
}

func (g GPU) onVulkan() bool { return strings.HasPrefix(g.Device, "Vulkan") }

func parseDevices(text string) []GPU {
	var gpus []GPU
	line := regexp.MustCompile(`(?m)^\s*(([A-Za-z]+)\d*): (.*) \((\d+) MiB, (\d+) MiB free\)\s*$`)
	for _, match := range line.FindAllStringSubmatch(text, -1) {
		backend, name := match[2], strings.TrimSpace(match[3])
		gpu := GPU{
			Name:     name,
			Vendor:   cmp.Or(map[string]Vendor{"CUDA": NVIDIA, "ROCm": AMD, "MTL": Apple, "Metal": Apple}[backend], vendorByName(name)),
			Device:   match[1],
			VRAM:     number(match[4]) * mib,
			FreeVRAM: number(match[5]) * mib,
		}
		if gpu.VRAM > 0 && gpu.Vendor != "" && !emulated(name) && backend != "CPU" && backend != "BLAS" {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

// isShared judges a device by the probed GPU of the same name, else by those of
// its maker if they agree, else by its name.
func (m Machine) isShared(gpu GPU) bool {
	var shared, discrete bool
	for _, probed := range m.GPUs {
		if probed.Name == gpu.Name {
			return probed.Shared
		}
		if probed.Vendor == gpu.Vendor {
			shared, discrete = shared || probed.Shared, discrete || !probed.Shared
		}
	}
	if shared != discrete {
		return shared
	}
	return looksIntegrated(gpu.Vendor, gpu.Name)
}

func vendorByName(name string) Vendor {
	switch {
	case named(name, `nvidia|geforce|quadro|tesla|\brtx\b`):
		return NVIDIA
	case named(name, `\bamd\b|radeon|radv`):
		return AMD
	case named(name, `intel`):
		return Intel
	case named(name, `apple`):
		return Apple
	}
	return ""
}

// emulated recognises software renderers, and WSL's Vulkan over Direct3D,
// on which llama.cpp is unreliable.
func emulated(name string) bool {
	return named(name, `llvmpipe|lavapipe|swiftshader|direct3d12`)
}

func looksIntegrated(vendor Vendor, name string) bool {
	switch vendor {
	case NVIDIA:
		return named(name, `\b(gb10|tegra|orin|thor|jetson)\b`)
	case AMD:
		return named(name, `graphics|\b\d{3}m\b|\b80\d0s\b|vangogh`) && !named(name, `\b(rx|pro|navi\d+)\b`)
	case Intel:
		return !named(name, `\b([ab]\d{2,3}m?|dg\d|bmg|flex)\b`) || named(name, `\bptl\b`)
	}
	return true
}

// Weak recognises integrated GPUs that are there to drive a display, and run a
// model more slowly than the CPU beside them.
func (g GPU) Weak() bool {
	return g.Shared && named(g.Name, `\bu?hd graphics|intel\(r\) graphics \((adl|rpl)|raphael|mendocino|granite|\b610m\b`)
}

// HasUsefulGPU reports whether any GPU is worth running a model on.
func (m Machine) HasUsefulGPU() bool {
	return slices.ContainsFunc(m.GPUs, func(gpu GPU) bool { return !gpu.Weak() })
}

func named(name, pattern string) bool {
	return regexp.MustCompile(pattern).MatchString(strings.ToLower(name))
}
