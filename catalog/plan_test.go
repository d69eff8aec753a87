package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"homecode/hardware"
	"homecode/llama"
	"homecode/llama/llamatest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// pc has a little less RAM than it is sold with, as Linux reports it.
func pc(ramGiB int64, vramGiB ...int64) hardware.Machine {
	m := hardware.Machine{Cores: 8, RAM: ramGiB * gib * 96 / 100}
	for i, vram := range vramGiB {
		size := vram * gib * 98 / 100
		m.GPUs = append(m.GPUs, hardware.GPU{Name: "RTX", Vendor: hardware.NVIDIA, Device: fmt.Sprint("CUDA", i), VRAM: size, FreeVRAM: size})
	}
	return m
}

func unified(vendor hardware.Vendor, name string, ramGiB, vramMiB int64) hardware.Machine {
	gpu := hardware.GPU{Name: name, Vendor: vendor, Device: "GPU0", VRAM: vramMiB * mib, Shared: true}
	return hardware.Machine{Cores: 8, RAM: ramGiB * gib, GPUs: []hardware.GPU{gpu}}
}

func planFor(machine hardware.Machine, name string, wantContext int) Plan {
	model := must(must(Load("")).Resolve(name))
	return NewPlan(machine, model, model.Shape, wantContext)
}

func TestTiers(t *testing.T) {
	firmware := unified(hardware.AMD, "Radeon 8060S", 32, 112<<10)
	firmware.GPUs[0].Reserved = 96 * gib
	for name, test := range map[string]struct {
		machine      hardware.Machine
		model, where string
	}{
		"8 GB laptop":        {pc(8), "qwen3.5-4b", "on the CPU"},
		"16 GB laptop":       {pc(16), "mellum2.1-12b", "on the CPU"},
		"32 GB workstation":  {pc(32), "qwen3.6-35b", "on the CPU"},
		"display-only GPU":   {unified(hardware.Intel, "Intel(R) UHD Graphics 620", 16, 12000), "mellum2.1-12b", "on the CPU"},
		"integrated Radeon":  {unified(hardware.AMD, "Radeon 780M", 16, 12000), "mellum2.1-12b", "wholly"},
		"firmware share":     {firmware, "qwen3.6-35b", "wholly"},
		"6 GB card":          {pc(16, 6), "qwen3.5-4b", "wholly"},
		"8 GB card":          {pc(16, 8), "qwen3.5-9b", "wholly"},
		"12 GB card":         {pc(16, 12), "qwen3.5-9b-q6", "wholly"},
		"6 GB card, 32 GB":   {pc(32, 6), "qwen3.6-35b", "busiest"},
		"12 GB card, 32 GB":  {pc(32, 12), "qwen3.6-35b", "busiest"},
		"16 GB card":         {pc(32, 16), "qwen3.8-27b-iq3", "wholly"},
		"24 GB card":         {pc(32, 24), "qwen3.8-27b", "wholly"},
		"32 GB card":         {pc(64, 32), "qwen3.8-27b-q6", "wholly"},
		"two 12 GB cards":    {pc(32, 12, 12), "qwen3.8-27b", "RTX and RTX"},
		"two, one is enough": {pc(64, 24, 8), "qwen3.8-27b", "your RTX in"},
		"8 GB Mac":           {unified(hardware.Apple, "Apple M1", 8, 5461), "qwen3.5-4b", "wholly"},
		"16 GB Mac":          {unified(hardware.Apple, "Apple M1", 16, 10923), "qwen3.5-9b", "wholly"},
		"16 GB Mac, Pro":     {unified(hardware.Apple, "Apple M2 Pro", 16, 12124), "qwen3.5-9b", "wholly"},
		"32 GB Mac":          {unified(hardware.Apple, "Apple M1 Max", 32, 25558), "qwen3.6-35b-iq4", "wholly"},
		"32 GB Mac, guessed": {unified(hardware.Apple, "Apple M4", 32, 21845), "qwen3.6-35b-iq4", "wholly"},
		"64 GB Mac":          {unified(hardware.Apple, "Apple M1 Max", 64, 49152), "qwen3.8-27b", "wholly"},
	} {
		best := must(Load("")).Rank(test.machine)[0]
		plan := planFor(test.machine, best.Model.Name, 0)
		if best.Model.Name != test.model || best.Fit != Good || !strings.Contains(plan.Reason, test.where) || plan.Settings.Context != 32768 {
			t.Errorf("%s: got %s (%s): %s; want %s %s", name, best.Model.Name, best.Fit, plan.Reason, test.model, test.where)
		}
	}
}

func TestTheLessSlowModelRanksHigher(t *testing.T) {
	machine := pc(32)
	machine.Cores = 2
	ranked := must(Load("")).Rank(machine)
	place := func(name string) int {
		return slices.IndexFunc(ranked, func(r Rating) bool { return r.Model.Name == name && r.Fit == Slow })
	}
	if small, large := place("qwen3.5-4b"), place("qwen3.8-27b"); small < 0 || small > large {
		t.Errorf("on two cores the 4B is number %d and the 27B number %d", small, large)
	}
}

func TestNothingFits(t *testing.T) {
	best := must(Load("")).Rank(pc(2))[0]
	if best.Model.Name != "qwen3.5-4b" || best.Fit != TooLarge || !strings.Contains(best.Reason, "No model") {
		t.Errorf("got %+v", best)
	}
	if plan := planFor(pc(2), "qwen3.5-4b", 0); plan.Fits || plan.Settings.Context != leastContext {
		t.Errorf("got %+v", plan)
	}
}

func TestWantedContext(t *testing.T) {
	for _, test := range []struct {
		machine   hardware.Machine
		want, got int
		notice    string
	}{
		{pc(16, 8), 65536, 65536, ""}, {pc(16, 8), 1000, 1000, ""},
		{pc(64), 1 << 20, 262144, "trained"}, {pc(8), 262144, 65536, "does not fit"},
	} {
		plan := planFor(test.machine, "qwen3.5-4b", test.want)
		if plan.Settings.Context != test.got || !strings.Contains(plan.Notice, test.notice) || (plan.Notice == "") != (test.notice == "") {
			t.Errorf("want %d: got %d, %q", test.want, plan.Settings.Context, plan.Notice)
		}
	}
}

func TestSettings(t *testing.T) {
	s := planFor(pc(32, 24), "qwen3.8-27b", 0).Settings
	want := llama.Settings{
		Context: 32768, Slots: 1, Devices: []string{"CUDA0"}, GPULayers: 66, CacheType: "f16", Class: llama.Hybrid, DraftHead: true, HostCacheMiB: 1024,
		Sampling: llama.Sampling{Temperature: 1, TopP: 0.95, TopK: 20, ReasoningEffort: "medium"},
	}
	if !reflect.DeepEqual(s, want) {
		t.Errorf("got %+v", s)
	}
	container := pc(64, 24)
	container.GPUs[0].Device, container.CPULimited = "", true
	if s := planFor(container, "qwen3.5-4b", 0).Settings; s.GPULayers != 0 || s.Threads != 8 || s.Slots != 2 {
		t.Errorf("with an unlisted GPU, a quota and spare RAM: %+v", s)
	}
}

func TestAFullWindowWhereItFits(t *testing.T) {
	for _, test := range []struct {
		machine hardware.Machine
		model   string
		full    bool
	}{{pc(16), "mellum2.1-12b", true}, {pc(16, 12), "gemma-4-e4b", true}, {pc(12), "mellum2.1-12b", false}, {pc(16), "qwen3.5-9b", false}} {
		plan := planFor(test.machine, test.model, 32768)
		if s := plan.Settings; s.FullWindow != test.full || test.full && s.HostCacheMiB != 0 || s.Context != 32768 {
			t.Errorf("%s in %s: %+v", test.model, memoryText(test.machine.RAM), s)
		}
		for ok := true; ok && plan.Settings.Context == 32768; {
			plan, _, ok = plan.StepDown()
		}
		if plan.Settings.FullWindow {
			t.Errorf("%s lost context before its full window", test.model)
		}
	}
}

func TestTheHostCacheTakesOnlySpareRAM(t *testing.T) {
	roomy := planFor(pc(16), "qwen3.5-9b", 0)
	bare, _ := roomy.after(dropHostCache)
	if got := roomy.Memory.RAM - bare.Memory.RAM; got != llama.MaxHostCacheMiB*mib {
		t.Errorf("the host cache counts as %d bytes", got)
	}
	for spare, want := range map[int64]int{100: 0, 600: 600, 2000: llama.MaxHostCacheMiB} {
		machine := hardware.Machine{Cores: 8, RAM: 3*gib + bare.Memory.RAM + spare*mib}
		if s := planFor(machine, "qwen3.5-9b", 0).Settings; s.HostCacheMiB != want || s.CacheType != f16Cache || s.Context != 32768 {
			t.Errorf("with %d MiB to spare: %+v", spare, s)
		}
	}
	if small, notice := roomy.Shrink(bare.Memory.RAM); !reflect.DeepEqual(small.Settings, bare.Settings) || !strings.Contains(notice, "idle conversations") {
		t.Errorf("got %+v, %q", small.Settings, notice)
	}
}

func TestPlansFitAndStepDownToTheCPU(t *testing.T) {
	random, models := rand.New(rand.NewPCG(1, 2)), must(Load("")).Models
	for range 500 {
		machine := pc(2+random.Int64N(64), []int64{random.Int64N(33), 4}[:random.IntN(3)]...)
		model := models[random.IntN(len(models))]
		plan := NewPlan(machine, model, model.Shape, random.IntN(2)*(512+random.IntN(200000)))
		if plan.Fits && !plan.Memory.within(budget(machine, plan.GPUs)) {
			t.Fatalf("%+v overfills %+v", plan, machine)
		}
		for steps := 0; ; steps++ {
			next, what, ok := plan.StepDown()
			if !ok {
				break
			}
			smaller := next.Memory.VRAM < plan.Memory.VRAM || (plan.Memory.VRAM == 0 && next.Memory.RAM < plan.Memory.RAM)
			if !smaller || what == "" || next.Settings.HostCacheMiB != 0 || next.Ref != model.Ref || steps > 15 {
				t.Fatalf("step %d (%s) led from %+v to %+v", steps, what, plan, next)
			}
			plan = next
		}
		if s := plan.Settings; s.GPULayers != 0 || s.Devices != nil || s.CPUExpertLayers != 0 || s.Context > leastContext {
			t.Fatalf("ended at %+v", s)
		}
	}
}

func TestShrink(t *testing.T) {
	plan := planFor(pc(16), "mellum2.1-12b", 0)
	if same, notice := plan.Shrink(plan.Memory.RAM); notice != "" || !reflect.DeepEqual(same, plan) {
		t.Errorf("shrank with room to spare: %s", notice)
	}
	free := plan.Memory.RAM - gib
	if small, notice := plan.Shrink(free); small.Memory.RAM > free || small.Settings.Context != 32768 || !strings.Contains(notice, "shorter cache") {
		t.Errorf("got %+v, %q", small.Settings, notice)
	}
	machine := pc(16, 8)
	plan = planFor(machine, "qwen3.5-9b", 0)
	want := plan.Settings
	want.HostCacheMiB = 0
	if same, notice := plan.Shrink(gib); !reflect.DeepEqual(same.Settings, want) || !strings.Contains(notice, "close other") {
		t.Errorf("a cache on the GPU was cut to free RAM: %+v, %q", same.Settings, notice)
	}
	machine.GPUs[0].FreeVRAM = 5 * gib
	if small, notice := plan.ShrinkVRAM(machine); small.Memory.VRAM > 5*gib || small.Settings.GPULayers == 0 || notice == "" {
		t.Errorf("got %+v, %q", small.Settings, notice)
	}
}

func TestSavedPlan(t *testing.T) {
	path, file := filepath.Join(t.TempDir(), "state", "plan.json"), llamatest.Model(t, llama.Plain)
	if _, err := LoadPlan(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no plan: %v", err)
	}
	shape := must(ReadShape(file))
	shape.TokenBytes, shape.TrainContext = 128<<10, 32768
	plan := NewPlan(pc(16), must(must(Load("")).Resolve(file)), shape, 0)
	shrunk, _ := plan.Shrink(gib)
	stepped, _, _ := shrunk.StepDown()
	if err := SavePlan(path, stepped); err != nil {
		t.Fatal(err)
	}
	loaded := must(LoadPlan(path))
	if !reflect.DeepEqual(loaded, plan) || loaded.Settings.Model != file || loaded.Stale() {
		t.Errorf("loaded %+v\nwant %+v", loaded, plan)
	}
	write(t, file, "another model")
	if !loaded.Stale() {
		t.Error("a changed file went unnoticed")
	}
	for _, damaged := range []string{"", "{}", `{"version": 1, "plan": 3}`} {
		write(t, path, damaged)
		if _, err := LoadPlan(path); err == nil {
			t.Errorf("loaded %q", damaged)
		}
	}
	const newer = `{"version": 2, "plan": []}`
	write(t, path, newer)
	if err := SavePlan(path, plan); !errors.Is(err, ErrNewerPlan) || string(must(os.ReadFile(path))) != newer {
		t.Errorf("saving over a newer plan: %v", err)
	}
}

func write(t testing.TB, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func BenchmarkLoadAndRank(b *testing.B) {
	for b.Loop() {
		must(Load("")).Rank(pc(32, 12))
	}
}

func TestSamplingThatIsGivenInPartIsCompleted(t *testing.T) {
	models := must(Load(`[[model]]
name = "brief"
ref = "other/Qwen3.8-27B-GGUF:Q8_0"
sampling = { reasoning_effort = "low" }
[[model]]
name = "greedy"
ref = "acme/greedy"
sampling = { temperature = 0 }
[[model]]
name = "wide"
ref = "acme/wide"
sampling = { temperature = 1, top_k = 0 }`))
	shape := guessShape(gb)
	shape.Sampling = llama.Sampling{TopK: 64, MinP: 0.05}
	for ref, want := range map[string]llama.Sampling{
		"brief":        {Temperature: 1, TopP: 0.95, TopK: 20, ReasoningEffort: "low"},
		"greedy":       {Temperature: 0.6, TopP: 0.95, TopK: 1},
		"wide":         {Temperature: 1, TopP: 0.95, TopK: 1<<31 - 1},
		"acme/unknown": {Temperature: 0.6, TopP: 0.95, TopK: 64, MinP: 0.05},
	} {
		if got := NewPlan(hardware.Machine{RAM: 16 * gib}, must(models.Resolve(ref)), shape, 0).Settings.Sampling; got != want {
			t.Errorf("%s samples with %+v, want %+v", ref, got, want)
		}
	}
}
