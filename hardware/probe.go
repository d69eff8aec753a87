package hardware

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jaypipes/ghw"
	"github.com/shirou/gopsutil/v3/cpu"
)

const (
	mib = 1 << 20
	gib = 1 << 30

	// probeTimeout allows for nvidia-smi waking a sleeping card.
	probeTimeout = 5 * time.Second
)

// host is everything that a probe asks, so that tests can describe a machine.
type host struct {
	os, arch  string
	threads   int   // logical CPUs in the affinity mask
	files     fs.FS // the root folder
	run       func(ctx context.Context, name string, args ...string) string
	memory    func() memory
	processor func(ctx context.Context) processor
	cardNames func() map[string]string // by PCI address
}

type processor struct {
	name  string
	cores int
}

// Probe describes this machine. A source that fails or hangs is left out, so it
// returns within five seconds, or as soon as ctx ends.
func Probe(ctx context.Context) Machine {
	return host{
		os:        runtime.GOOS,
		arch:      runtime.GOARCH,
		threads:   runtime.NumCPU(),
		files:     os.DirFS("/"),
		run:       output,
		memory:    systemMemory,
		processor: systemProcessor,
		cardNames: systemCardNames,
	}.probe(ctx)
}

func (h host) probe(ctx context.Context) Machine {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	awaitMemory := start(ctx, func() memory { return h.memory().limited(h.files) })
	awaitProcessor := start(ctx, func() processor { return h.processor(ctx) })
	awaitQuota := start(ctx, func() int { return cpuQuota(h.files) })

	m := Machine{OS: h.os, Arch: h.arch}
	switch h.os {
	case "linux":
		m.GPUs, m.CUDA = h.linuxGPUs(ctx)
	case "darwin":
		m.GPUs = start(ctx, func() []GPU { return h.appleGPUs(ctx) })()
		if len(m.GPUs) > 0 {
			m.Arch = "arm64" // also for an Intel binary under Rosetta
		}
	}
	ram, chip := awaitMemory(), awaitProcessor()
	m.RAM, m.FreeRAM = ram.total, ram.free
	cores := cmp.Or(chip.cores, h.threads)
	m.CPU = cmp.Or(chip.name, m.Arch+" CPU")
	m.Cores = min(cores, h.threads, cmp.Or(awaitQuota(), cores))
	m.CPULimited = m.Cores < cores
	return m.settled()
}

// settled bounds shared GPUs by the memory that really exists, and puts the
// best GPU first: discrete before shared, then the larger.
func (m Machine) settled() Machine {
	for i := range m.GPUs {
		if gpu := &m.GPUs[i]; gpu.Shared {
			gpu.VRAM = min(cmp.Or(gpu.VRAM, m.RAM/2), m.RAM+gpu.Reserved)
			gpu.FreeVRAM = min(cmp.Or(gpu.FreeVRAM, gpu.VRAM), gpu.VRAM, m.FreeRAM+gpu.Reserved)
		}
	}
	slices.SortStableFunc(m.GPUs, func(a, b GPU) int {
		switch {
		case a.Shared == b.Shared:
			return cmp.Compare(b.VRAM, a.VRAM)
		case a.Shared:
			return 1
		}
		return -1
	})
	return m
}

// start runs a probe in the background. The function that it returns, to be
// called once, waits for the result, which is zero if the probe panics or
// outlasts ctx. A read stuck in a driver cannot be cancelled, only abandoned.
func start[T any](ctx context.Context, probe func() T) func() T {
	done := make(chan T, 1)
	go func() {
		var result T
		defer func() {
			_ = recover()
			done <- result
		}()
		result = probe()
	}()
	return func() (result T) {
		select {
		case result = <-done:
		case <-ctx.Done():
			if len(done) > 0 {
				result = <-done
			}
		}
		return result
	}
}

// output returns whatever a program prints. Its exit status says little:
// nvidia-smi and vulkaninfo list the good devices and then fail on a bad one.
func output(ctx context.Context, name string, args ...string) string {
	command := exec.CommandContext(ctx, name, args...)
	command.WaitDelay = time.Second
	printed, _ := command.Output()
	return string(printed)
}

func systemProcessor(ctx context.Context) processor {
	var chip processor
	if infos, err := cpu.InfoWithContext(ctx); err == nil && len(infos) > 0 {
		chip.name = strings.TrimSpace(infos[0].ModelName)
	}
	chip.cores, _ = cpu.CountsWithContext(ctx, false)
	return chip
}

func systemCardNames() map[string]string {
	info, err := ghw.GPU(ghw.WithDisableWarnings(), ghw.WithDisableTopology(), ghw.WithDisableTools())
	if err != nil {
		return nil
	}
	names := map[string]string{}
	for _, card := range info.GraphicsCards {
		if device := card.DeviceInfo; device != nil && device.Product != nil && device.Product.Name != "unknown" {
			names[card.Address] = device.Product.Name
		}
	}
	return names
}

// appleGPUs estimates Metal's working set, which only an engine can tell exactly.
func (h host) appleGPUs(ctx context.Context) []GPU {
	sysctl := func(name string) string { return strings.TrimSpace(h.run(ctx, "/usr/sbin/sysctl", "-n", name)) }
	if h.arch != "arm64" && sysctl("hw.optional.arm64") != "1" {
		return nil
	}
	return []GPU{{
		Name:   cmp.Or(sysctl("machdep.cpu.brand_string"), "Apple Silicon"),
		Vendor: Apple,
		VRAM:   cmp.Or(number(sysctl("iogpu.wired_limit_mb"))*mib, h.memory().total*2/3),
		Shared: true,
	}}
}

// number reads the decimal or 0x number that text starts with. Anything else,
// such as "max", "-1" or "[N/A]", gives 0.
func number(text string) int64 {
	first, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	value, err := strconv.ParseInt(first, 0, 64)
	if err != nil {
		return 0
	}
	return max(value, 0)
}

// readText returns "" for a file that cannot be read.
func readText(files fs.FS, path string) string {
	content, _ := fs.ReadFile(files, path)
	return strings.TrimSpace(string(content))
}

// field returns what follows key on the first line that starts with it.
func field(text, key string) string {
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), key); ok && strings.IndexAny(rest, " \t=") == 0 {
			return strings.TrimLeft(rest, " \t=")
		}
	}
	return ""
}
