package hardware

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
)

type texts = map[string]string

// described is a machine with 8 cores and half of its RAM free. Programs are
// keyed by their name and last argument.
func described(system string, ramGiB int64, programs texts, files ...texts) host {
	root := fstest.MapFS{}
	for _, group := range files {
		for name, text := range group {
			root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
	}
	os, arch, _ := strings.Cut(system, "/")
	return host{
		os: os, arch: arch, threads: 16, files: root,
		run: func(_ context.Context, name string, args ...string) string {
			return programs[strings.Join(append([]string{name}, args[max(len(args)-1, 0):]...), " ")]
		},
		memory:    func() memory { return memory{ramGiB * gib, ramGiB * gib / 2} },
		processor: func(context.Context) processor { return processor{"CPU", 8} },
		cardNames: func() map[string]string { return texts{"0000:03:00.0": "Navi 33"} },
	}
}

func linux(ramGiB int64, programs texts, files ...texts) host {
	return described("linux/amd64", ramGiB, programs, files...)
}

func drm(index int, vendor, address string, more ...string) texts {
	folder := fmt.Sprintf("sys/class/drm/card%d/device/", index)
	files := texts{"dev/dri/renderD128": "", folder + "vendor": vendor, folder + "device": fmt.Sprintf("0x%04x", index+1), folder + "uevent": "DRIVER=x\nPCI_SLOT_NAME=" + address}
	for pair := range slices.Chunk(more, 2) {
		files[folder+pair[0]] = pair[1]
	}
	return files
}

func size(gibs float64) string { return fmt.Sprint(int64(gibs * gib)) }

const table = "nvidia-smi --format=csv,noheader,nounits"

func vulkan(vendor, kind, name string, gibs float64) string {
	return fmt.Sprintf(`GPU0:
	vendorID          = %s
	deviceID          = 0x0001
	deviceType        = PHYSICAL_DEVICE_TYPE_%s
	deviceName        = %s
memoryHeaps: count = 2
	memoryHeaps[0]:
		size   = 68719476736 (0x1000000000) (64.00 GiB)
		flags:
			None
	memoryHeaps[1]:
		size   = %s (0x0) (? GiB)
		flags: count = 1
			MEMORY_HEAP_DEVICE_LOCAL_BIT
memoryTypes: count = 1
`, vendor, kind, name, size(gibs))
}

func summary(m Machine) string {
	text := fmt.Sprintf("%d cores %d/%d", m.Cores, m.FreeRAM/mib, m.RAM/mib)
	if m.CUDA != "" {
		text += " cuda " + m.CUDA
	}
	for _, gpu := range m.GPUs {
		text += fmt.Sprintf(" | %s %d/%d", strings.TrimSpace(gpu.Device+" "+gpu.Name), gpu.FreeVRAM/mib, gpu.VRAM/mib)
		if gpu.Shared {
			text += " shared"
		}
	}
	return text
}

func TestProbe(t *testing.T) {
	intel := drm(0, "0x8086", "0000:00:02.0")
	radeon := drm(1, "0x1002", "0000:03:00.0", "mem_info_vram_total", size(16), "mem_info_vram_used", size(1), "mem_info_vram_vendor", "samsung")
	hidden := maps.Clone(radeon)
	delete(hidden, "dev/dri/renderD128")
	for name, test := range map[string]struct {
		host host
		want string
	}{
		"no GPU":   {linux(8, nil), "8 cores 4096/8192"},
		"llvmpipe": {linux(8, texts{"vulkaninfo": vulkan("0x10005", "CPU", "llvmpipe (LLVM 19)", 8)}), "8 cores 4096/8192"},
		"NVIDIA beats a larger integrated GPU": {
			linux(64, texts{table: "RTX 4080, 16376, 15000\n", "nvidia-smi": "| CUDA Version: 12.8 |", "vulkaninfo": vulkan("0x8086", "INTEGRATED_GPU", "Intel Xe", 32)}, intel, drm(1, "0x10de", "0000:01:00.0")),
			"8 cores 32768/65536 cuda 12.8 | RTX 4080 15000/16376 | Intel Xe 32768/32768 shared",
		},
		"two cards": {
			linux(32, texts{table: "RTX 3060, 12288, 11640\r\nRTX 3090, 24576, 24000\r\n", "nvidia-smi": "CUDA UMD Version: 13.5"}),
			"8 cores 16384/32768 cuda 13.5 | RTX 3090 24000/24576 | RTX 3060 11640/12288",
		},
		"broken NVIDIA driver": {linux(16, texts{table: "NVIDIA-SMI has failed, sorry, really"}, drm(0, "0x10de", "0000:01:00.0")), "8 cores 8192/16384 | NVIDIA GPU 0/0"},
		"unified NVIDIA":       {linux(128, texts{table: "NVIDIA GB10, [N/A], [N/A]\n"}), "8 cores 65536/131072 | NVIDIA GB10 65536/65536 shared"},
		"WSL": {
			linux(16, texts{"/usr/lib/wsl/lib/" + table: "RTX 4060, 8188, 7000", "vulkaninfo": vulkan("0x8086", "INTEGRATED_GPU", "Microsoft Direct3D12 (Intel)", 8)}),
			"8 cores 8192/16384 | RTX 4060 7000/8188",
		},
		"Radeon":               {linux(32, nil, radeon, texts{"sys/class/drm/card1-DP-1/device/vendor": "0x1002"}), "8 cores 16384/32768 | Navi 33 15360/16384"},
		"card not passed in":   {linux(32, nil, hidden), "8 cores 16384/32768"},
		"large firmware share": {linux(32, nil, drm(0, "0x1002", "0000:c5:00.0", "mem_info_vram_total", size(96), "mem_info_gtt_total", size(64))), "8 cores 16384/32768 | AMD GPU 114688/131072 shared"},
		"Arc":                  {linux(16, texts{"vulkaninfo": vulkan("0x8086", "DISCRETE_GPU", "Arc B580", 12)}, drm(0, "0x8086", "0000:04:00.0")), "8 cores 8192/16384 | Arc B580 12288/12288"},
		"Intel laptop":         {linux(16, nil, intel), "8 cores 8192/16384 | INTEL GPU 8192/8192 shared"},
		"cgroup v2, limit on a parent": {linux(64, nil, texts{
			"proc/self/cgroup": "0::/a/b", "sys/fs/cgroup/a/b/memory.max": "max", "sys/fs/cgroup/a/b/cpu.max": "max 100000",
			"sys/fs/cgroup/a/memory.max": size(8), "sys/fs/cgroup/a/memory.current": size(7), "sys/fs/cgroup/a/cpu.max": "250000 100000",
			"sys/fs/cgroup/a/memory.stat": "inactive_file " + size(3) + "\nactive_file " + size(2),
		}), "2 cores 6144/8192"},
		"cgroup v1": {linux(64, nil, texts{
			"proc/self/cgroup": "4:memory:/docker/x\n3:cpu,cpuacct:/docker/x", "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "50000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": size(4), "sys/fs/cgroup/memory/memory.usage_in_bytes": size(1),
		}), "1 cores 3072/4096"},
		"64 GB Mac":        {described("darwin/arm64", 64, texts{"/usr/sbin/sysctl machdep.cpu.brand_string": "Apple M1 Max\n"}), "8 cores 32768/65536 | Apple M1 Max 32768/43690 shared"},
		"Rosetta, own cap": {described("darwin/amd64", 16, texts{"/usr/sbin/sysctl hw.optional.arm64": "1\n", "/usr/sbin/sysctl iogpu.wired_limit_mb": "14000\n"}), "8 cores 8192/16384 | Apple Silicon 8192/14000 shared"},
		"Intel Mac":        {described("darwin/amd64", 16, nil), "8 cores 8192/16384"},
	} {
		if got := summary(test.host.probe(t.Context())); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, test.want)
		}
	}
}

func TestProbeSurvivesHangsAndPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan struct{})
		defer close(stuck)
		h := linux(16, nil, drm(0, "0x8086", "0000:00:02.0"))
		h.run = func(context.Context, string, ...string) string { <-stuck; return "" }
		h.cardNames = func() map[string]string { panic("no database") }
		if got, want := summary(h.probe(t.Context())), "8 cores 8192/16384 | INTEL GPU 8192/8192 shared"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestProbeThisMachine(t *testing.T) {
	m := Probe(t.Context())
	if free := FreeRAM(); m.Cores < 1 || m.RAM < 256*mib || free <= 0 || free > m.RAM {
		t.Errorf("got %+v and %d free", m, free)
	}
}

func TestWithDevices(t *testing.T) {
	probed := Machine{Cores: 8, RAM: 16 * gib, FreeRAM: 8 * gib, GPUs: []GPU{{Name: "stale", Vendor: NVIDIA, VRAM: gib}}}
	for listing, want := range map[string]string{
		"  BLAS: Accelerate (0 MiB, 0 MiB free)\n  Vulkan0: llvmpipe (LLVM 19, 256 bits) (16000 MiB, 16000 MiB free)": "",
		"  (none)": "",
		"  Vulkan0: Intel(R) Iris(R) Xe Graphics (TGL GT2) (31000 MiB, 31000 MiB free)\r\n  Vulkan1: NVIDIA GeForce RTX 3060 (12288 MiB, 11000 MiB free)\n  CUDA0: NVIDIA GeForce RTX 3060 (11909 MiB, 11200 MiB free)": " | CUDA0 NVIDIA GeForce RTX 3060 11200/11909 | Vulkan0 Intel(R) Iris(R) Xe Graphics (TGL GT2) 8192/16384 shared",
		"  CUDA0: T4 (15000 MiB, 1 MiB free)\n  CUDA1: T4 (15000 MiB, 2 MiB free)":                                                                   " | CUDA0 T4 1/15000 | CUDA1 T4 2/15000",
		"  Vulkan0: AMD Radeon 780M (RADV PHOENIX) (9000 MiB, 800 MiB free)\n  Vulkan1: AMD Radeon RX 7600M (RADV NAVI33) (8000 MiB, 7000 MiB free)": " | Vulkan1 AMD Radeon RX 7600M (RADV NAVI33) 7000/8000 | Vulkan0 AMD Radeon 780M (RADV PHOENIX) 800/9000 shared",
		"ggml_vulkan: 0 = AMD Next (radv) | uma: 1 | fp16: 1 |\n  Vulkan0: AMD Next (4000 MiB, 3000 MiB free)":                                       " | Vulkan0 AMD Next 3000/4000 shared",
		"  MTL0: Apple M4 (12124 MiB, 12123 MiB free)":                                                                                               " | MTL0 Apple M4 8192/12124 shared",
	} {
		if got := summary(probed.WithDevices("Available devices:\n" + listing + "\n")); got != "8 cores 8192/16384"+want {
			t.Errorf("%s:\n got %s\nwant %s", listing, got, want)
		}
	}
}

func BenchmarkFreeRAM(b *testing.B) {
	for b.Loop() {
		FreeRAM()
	}
}

func BenchmarkProbe(b *testing.B) {
	for b.Loop() {
		Probe(b.Context())
	}
}
