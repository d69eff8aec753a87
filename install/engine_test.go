package install

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"homecode/hardware"
	"homecode/install/installtest"
)

const serverScript = "#!/bin/sh\nread line\n"

func linux(cuda string, vendors ...hardware.Vendor) hardware.Machine {
	machine := hardware.Machine{OS: "linux", Arch: "amd64", CUDA: cuda}
	for _, vendor := range vendors {
		machine.GPUs = append(machine.GPUs, hardware.GPU{Name: "Test GPU", Vendor: vendor})
	}
	return machine
}

// rig is an empty home with a GitHub that has build b100.
type rig struct {
	Engines
	t       testing.TB
	github  *installtest.GitHub
	broken  []string // the self-test fails for servers whose path contains one of these
	notices string
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, github: installtest.NewGitHub(t)}
	r.Engines = Engines{
		Dir: filepath.Join(t.TempDir(), ".llama"), Mirror: r.github.URL, Path: t.TempDir(), patience: hasty(),
		Notice: func(text string) { r.notices += text + "\n" },
		SelfTest: func(_ context.Context, server string, _ bool) error {
			if slices.ContainsFunc(r.broken, func(mark string) bool { return strings.Contains(server, mark) }) {
				return errors.New("GLIBC_2.38 not found")
			}
			return exec.Command("test", "-x", server).Run()
		},
	}
	r.publish("b100")
	return r
}

func (r *rig) publish(tag string) {
	r.github.Publish(tag, installtest.Builds(r.t, tag, serverScript)...)
}

func (r *rig) install(machine hardware.Machine) (Engine, error) {
	offer, err := r.Offer(r.t.Context(), machine)
	if err != nil {
		return Engine{}, err
	}
	return r.Install(r.t.Context(), offer)
}

func (r *rig) want(machine hardware.Machine, source, build, backend string) Engine {
	r.t.Helper()
	engine, err := r.install(machine)
	if err != nil || engine != (Engine{engine.Server, build, backend, source}) {
		r.t.Fatalf("installed %#v (%v), want %s %s from %s", engine, err, build, backend, source)
	}
	r.wantInstalled(engine)
	return engine
}

func (r *rig) wantInstalled(want Engine) {
	r.t.Helper()
	if got, _ := r.Installed(); got != want {
		r.t.Fatalf("Installed = %#v, want %#v", got, want)
	}
}

func beside(engine Engine, name string) string {
	return filepath.Join(filepath.Dir(engine.Server), name)
}

func TestEachMachineGetsItsBuild(t *testing.T) {
	for _, test := range []struct {
		machine         hardware.Machine
		backend, target string
	}{
		{linux(""), CPU, "ubuntu-x64"},
		{hardware.Machine{OS: "linux", Arch: "amd64", GPUs: []hardware.GPU{{Name: "UHD Graphics 620", Vendor: hardware.Intel, Shared: true}}}, CPU, "ubuntu-x64"},
		{linux("", hardware.AMD), Vulkan, "ubuntu-vulkan-x64"},
		{linux("12.4", hardware.NVIDIA), Vulkan, "ubuntu-vulkan-x64"},
		{linux("12.10", hardware.NVIDIA), CUDA, "ubuntu-cuda-12.8-x64"},
		{linux("13.5", hardware.NVIDIA), CUDA, "ubuntu-cuda-13.5-x64"},
		{hardware.Machine{OS: "linux", Arch: "arm64"}, CPU, "ubuntu-arm64"},
		{hardware.Machine{OS: "darwin", Arch: "arm64"}, Metal, "macos-arm64"},
		{hardware.Machine{OS: "darwin", Arch: "amd64"}, CPU, "macos-x64"},
	} {
		r := newRig(t)
		engine := r.want(test.machine, SourceGitHub, "b100", test.backend)
		wantFile(t, beside(engine, "target"), []byte(test.target))
		wantFile(t, beside(engine, "libllama.so"), []byte("library"))
		if test.backend == CUDA {
			wantFile(t, beside(engine, "libcudart.so"), []byte(test.target))
		}
		before := len(r.github.Requests(installtest.CDN))
		if offer, err := r.Offer(t.Context(), test.machine); err != nil || !offer.UpToDate || offer.Size != 0 {
			t.Errorf("second offer = %+v, %v", offer, err)
		}
		if r.want(test.machine, SourceGitHub, "b100", test.backend) != engine || len(r.github.Requests(installtest.CDN)) != before {
			t.Errorf("%s was installed twice", engine)
		}
	}
}

func TestStepsDownAndUpAgain(t *testing.T) {
	r, machine := newRig(t), linux("13.5", hardware.NVIDIA)
	r.broken = []string{"-cuda-", "-vulkan-", "-cpu-"}
	_, err := r.install(machine)
	wantError(t, err, "(cuda)", "(cpu)", "GLIBC_2.38", "HOMECODE_ENGINE_SOURCE=conda")
	r.wantInstalled(Engine{})

	r.broken, r.notices = r.broken[:2], ""
	r.want(machine, SourceGitHub, "b100", CPU)
	if strings.Count(r.notices, "GLIBC_2.38") != 2 {
		t.Errorf("notices = %q", r.notices)
	}
	r.want(machine, SourceGitHub, "b100", CPU)
	if builds, _ := os.ReadDir(r.builds()); len(builds) != 1 {
		t.Errorf("builds = %v", builds)
	}
	r.broken = nil
	r.want(machine, SourceGitHub, "b100", CUDA)
}

func TestFailedUpgradeLeavesTheWorkingEngine(t *testing.T) {
	r, machine := newRig(t), linux("13.5", hardware.NVIDIA)
	working := r.want(machine, SourceGitHub, "b100", CUDA)
	r.publish("b101")
	r.broken = []string{"b101-cuda"}
	for want, fault := range map[string]fault{"GLIBC": {}, "SHA-256": {Corrupt: true}, "503": {Status: 503}, "404": {Match: "cudart", Status: 404}} {
		r.github.Fail(fault)
		must(t, os.RemoveAll(r.downloads()))
		_, err := r.install(machine)
		wantError(t, err, want, "stays in use")
		r.wantInstalled(working)
	}
}

func TestBrokenEngineIsReplacedAndNewerOneKept(t *testing.T) {
	r := newRig(t)
	first := r.want(linux(""), SourceGitHub, "b100", CPU)
	r.broken = []string{first.Server}
	if r.want(linux(""), SourceGitHub, "b100", CPU) == first {
		t.Error("the broken engine stayed")
	}
	r.publish("b99")
	r.want(linux(""), SourceGitHub, "b100", CPU)
}

func TestUnfinishedReleaseFallsBackToTheHighestWholeOne(t *testing.T) {
	r := newRig(t)
	r.publish("b99")
	assets := installtest.Builds(t, "b101", serverScript)
	for i := range assets {
		assets[i].Uploading = strings.HasPrefix(assets[i].Name, "cudart")
	}
	r.github.Publish("b101", assets...)
	r.want(linux("13.5", hardware.NVIDIA), SourceGitHub, "b100", CUDA)

	r = newRig(t)
	r.github.Publish("b101")
	r.want(linux(""), SourceGitHub, "b100", CPU)
}

func TestExhaustedAPI(t *testing.T) {
	r := newRig(t)
	r.github.Fail(installtest.ExhaustedAPI(), fault{Corrupt: true})
	offer, err := r.Offer(t.Context(), linux(""))
	if err != nil || offer.Size == 0 {
		t.Fatalf("offer = %+v, %v", offer, err)
	}
	if _, err := r.Install(t.Context(), offer); !errors.Is(err, ErrChecksum) {
		t.Fatalf("error = %v", err)
	}
	r.github.Fail(installtest.ExhaustedAPI(), fault{CutAfter: 1000})
	r.want(linux(""), SourceGitHub, "b100", CPU)
}

func TestReleaseWithoutDigests(t *testing.T) {
	r := newRig(t)
	assets := installtest.Builds(t, "b101", serverScript)
	for i := range assets {
		assets[i].NoDigest = true
	}
	r.github.Publish("b101", assets...)
	r.github.Fail(fault{Corrupt: true, Times: 1})
	_, err := r.install(linux(""))
	wantError(t, err, "invalid checksum")
	r.want(linux(""), SourceGitHub, "b101", CPU)
	if !strings.Contains(r.notices, "no SHA-256") {
		t.Errorf("notices = %q", r.notices)
	}
}

func TestPruneSparesRunningAndPreviousBuilds(t *testing.T) {
	r := newRig(t)
	var engines []Engine
	for _, tag := range []string{"b101", "b102", "b103", "b104"} {
		r.publish(tag)
		engines = append(engines, r.want(linux(""), SourceGitHub, tag, CPU))
		if tag == "b101" {
			server := exec.Command("sh", engines[0].Server)
			stdin, err := server.StdinPipe()
			must(t, errors.Join(err, server.Start()))
			t.Cleanup(func() { stdin.Close(); _ = server.Wait() })
		}
	}
	for i, want := range []bool{true, false, true, true} {
		if kept := sizeOf(engines[i].Server) > 0; kept != want {
			t.Errorf("%s kept = %v", engines[i], kept)
		}
	}
}

func TestSecondInstallerTakesTheFirstOnesWork(t *testing.T) {
	r := newRig(t)
	offer, err := r.Offer(t.Context(), linux(""))
	must(t, err)
	first := r.want(linux(""), SourceGitHub, "b100", CPU)
	if second, err := r.Install(t.Context(), offer); err != nil || second != first {
		t.Errorf("Install = %#v, %v", second, err)
	}
}

// micromambaScript has only a CPU build, and records its arguments.
const micromambaScript = `#!/bin/sh
echo "$*" >> "$LOG"
mkdir -p "${CONDA_PKGS_DIRS:?}/llama.cpp" || exit
case "$*" in
*=cuda*|*=vulkan*) echo "nothing provides it" >&2; exit 1 ;;
*--dry-run*) ;;
*) mkdir -p "$6/bin" && cp "$0" "$6/bin/llama-server" ;;
esac
echo '{"actions": {"LINK": [{"name": "mkl", "version": "2026"}, {"name": "llama.cpp", "version": "9222"}]}}'
`

func TestWithoutGitHub(t *testing.T) {
	r, machine := newRig(t), linux("", hardware.AMD)
	log := filepath.Join(t.TempDir(), "log")
	r.Environ = []string{"PATH=/usr/bin:/bin", "LOG=" + log}
	r.github.Fail(fault{Status: 403})
	_, err := r.install(machine)
	wantError(t, err, "403", "micromamba", "HOMECODE_LLAMA_SERVER")

	write(t, filepath.Join(r.Path, "micromamba"), []byte(micromambaScript))
	write(t, filepath.Join(r.Path, serverName), []byte(serverScript))
	own := r.want(machine, SourcePath, "", OtherGPU)

	r.Source = SourceGitHub
	_, err = r.install(machine)
	wantError(t, err, "403")

	r.Source, r.broken = "", []string{own.Server}
	if offer, err := r.Offer(t.Context(), machine); err != nil || !strings.Contains(offer.Why, "slower") {
		t.Fatalf("offer = %+v, %v", offer, err)
	}
	engine := r.want(machine, SourceConda, "b9222", CPU)
	if r.want(machine, SourceConda, "b9222", CPU) != engine {
		t.Error("the same build was installed twice")
	}
	if calls, _ := os.ReadFile(log); !strings.Contains(string(calls), "--override-channels --channel conda-forge llama.cpp=*=cpu*") {
		t.Errorf("calls = %s", calls)
	}
	if _, err := os.Stat(r.downloads()); err == nil {
		t.Error("the packages were kept")
	}
	r.github.Fail()
	r.want(machine, SourceGitHub, "b100", Vulkan)
	wantFile(t, own.Server, []byte(serverScript))
	r.Source = SourceConda
	r.want(machine, SourceConda, "b9222", CPU)
}

func TestPointerOfANewerHomecodeIsLeftAlone(t *testing.T) {
	r := newRig(t)
	path, content := filepath.Join(r.Dir, pointerName), []byte(`{"server": ["x"], "format": 2}`)
	write(t, path, content)
	_, err := r.install(linux(""))
	wantError(t, err, "newer homecode")
	wantFile(t, path, content)
	write(t, path, []byte("{damaged"))
	r.want(linux(""), SourceGitHub, "b100", CPU)
}

func TestUnpackStaysInside(t *testing.T) {
	type file = installtest.File
	for name, files := range map[string][]file{
		"parent":        {{Name: "top/../../outside", Content: "x"}},
		"absolute":      {{Name: "/outside", Content: "x"}},
		"absolute link": {{Name: "top/link", Link: "/"}},
		"chained links": {{Name: "top/here", Link: "."}, {Name: "top/here/up", Link: ".."}, {Name: "top/up/outside", Content: "x"}},
	} {
		dir := t.TempDir()
		archive := filepath.Join(dir, "a.tar.gz")
		write(t, archive, installtest.Archive(t, files...))
		if err := unpack(t.Context(), archive, filepath.Join(dir, "into")); err == nil || sizeOf(filepath.Join(dir, "outside")) > 0 {
			t.Errorf("%s: unpacked (%v)", name, err)
		}
	}
}

func BenchmarkInstalled(b *testing.B) {
	r := newRig(b)
	r.want(linux(""), SourceGitHub, "b100", CPU)
	for b.Loop() {
		r.Installed()
	}
}
