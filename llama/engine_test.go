package llama_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"homecode/llama"
	"homecode/llama/llamatest"
)

func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "llama-server")
	check(t, os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700))
	return path
}

func TestFailedStartNamesItsCause(t *testing.T) {
	edit := func(change func([]byte) []byte) func(*testing.T, *llama.Config) {
		return func(t *testing.T, c *llama.Config) {
			check(t, os.WriteFile(c.Settings.Model, change(must(os.ReadFile(c.Settings.Model))(t)), 0o600))
		}
	}
	tests := map[string]func(*testing.T, *llama.Config){
		"damaged or incomplete": edit(func(model []byte) []byte { return model[:len(model)/2] }),
		"newer than this llama": edit(func(model []byte) []byte { return []byte(strings.ReplaceAll(string(model), "llama", "novel")) }),
		"cannot be opened":      func(_ *testing.T, c *llama.Config) { c.Settings.Model += ".gone" },
		"no flag --nonsense":    func(_ *testing.T, c *llama.Config) { c.Extra = []string{"--nonsense"} },
		"-ctk was refused":      func(_ *testing.T, c *llama.Config) { c.Extra = []string{"-ctk", "q99"} },
		"not see the GPU GPU9":  func(_ *testing.T, c *llama.Config) { c.Settings.Devices = []string{"GPU9"} },
		"cannot be run":         func(_ *testing.T, c *llama.Config) { c.Server += ".gone" },
		"address is in use": func(t *testing.T, c *llama.Config) {
			listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
			t.Cleanup(func() { listener.Close() })
			c.Extra = []string{"--port", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}
		},
	}
	for cause, spoil := range tests {
		t.Run(cause, func(t *testing.T) {
			config := plainConfig(t)
			spoil(t, &config)
			conn, err := llama.Attach(t.Context(), config)
			if err == nil {
				defer conn.Close()
				_, err = conn.Ready(t.Context())
			}
			failure, ok := errors.AsType[*llama.StartError](err)
			if !ok || !strings.Contains(failure.Cause, cause) || errors.Is(err, llama.ErrOutOfMemory) {
				t.Errorf("error = %v", err)
			}
		})
	}
}

func TestOutOfMemoryAllowsSteppingDown(t *testing.T) {
	config := plainConfig(t)
	config.Server = script(t, fmt.Sprintf(`case "$*" in *"--ctx-size 8192"*) kill -9 $$;; esac; exec %q "$@"`, config.Server))
	conn := must(llama.Attach(t.Context(), config))(t)
	defer conn.Close()
	if _, err := conn.Ready(t.Context()); !errors.Is(err, llama.ErrOutOfMemory) {
		t.Fatalf("error = %v", err)
	}
	config.Settings.Context = 4096
	check(t, conn.Reconfigure(t.Context(), config.Settings))
	generate(t, conn)
}

func TestVacantWaitsForAServerThatIsExiting(t *testing.T) {
	config := plainConfig(t)
	config.Server = script(t, fmt.Sprintf(`[ "$1" = --help ] && exec %[1]q --help; trap 'sleep 0.3; touch freed; exit' TERM; %[1]q "$@" & wait`, config.Server))
	if !llama.Vacant(t.Context(), config.Dir) {
		t.Error("not vacant before the first launch")
	}
	conn := llamatest.Attach(t, config)
	if llama.Vacant(t.Context(), config.Dir) {
		t.Error("vacant while the server runs")
	}
	conn.Close()
	for !llama.Vacant(t.Context(), config.Dir) { // a busy keeper may not have seen the client leave yet
		time.Sleep(time.Millisecond)
	}
	must(os.Stat(filepath.Join(config.Dir, "freed")))(t)
}

func TestEngineIsAskedOnlyOnce(t *testing.T) {
	engine := plainConfig(t).Engine()
	engine.Server = script(t, fmt.Sprintf(`echo "$1" >>asked; exec %q "$@"`, engine.Server))
	for range 2 {
		if version := must(engine.Version(t.Context()))(t); !strings.Contains(version, "(") {
			t.Errorf("version = %q", version)
		}
	}
	if asked := must(os.ReadFile(filepath.Join(engine.Dir, "asked")))(t); string(asked) != "--help\n--version\n" {
		t.Errorf("the engine was run with %q", asked)
	}
	if devices := must(engine.Devices(t.Context()))(t); !strings.Contains(devices, "Available devices") {
		t.Errorf("devices = %q", devices)
	}
}

func TestSelfTestPasses(t *testing.T) {
	engine := plainConfig(t).Engine()
	check(t, engine.SelfTest(t.Context(), false))
	// Many builds save one token too few of a sliding window to go on from it.
	broken := slices.DeleteFunc(must(engine.Broken(t.Context()))(t), func(l llama.Lever) bool { return l == "saved caches of sliding-window models" })
	if len(broken) > 0 {
		t.Errorf("broken levers: %q", broken)
	}
}

func TestSelfTestSwitchesOffWhatFails(t *testing.T) {
	config := plainConfig(t)
	config.Server = script(t, fmt.Sprintf(`case "$*" in *--spec-type*) exit 1;; *--list-devices) exit 0;; esac; exec %q "$@"`, config.Server))
	if err := config.Engine().SelfTest(t.Context(), true); err == nil || !strings.Contains(err.Error(), "finds no GPU") {
		t.Errorf("wanting a GPU: %v", err)
	}
	check(t, config.Engine().SelfTest(t.Context(), false))
	if broken := must(config.Engine().Broken(t.Context()))(t); !slices.Contains(broken, "speculation on plain models") {
		t.Errorf("broken levers: %q", broken)
	}
	if conn := llamatest.Attach(t, config); conn.Status().CacheDir == "" {
		t.Error("saved caches are off too")
	}
}

func TestSelfTestTriesTheGPUThatAPlanWouldUse(t *testing.T) {
	const listing = `Available devices:
  Vulkan0: Microsoft Direct3D12 (NVIDIA GeForce RTX 3060) (12100 MiB, 11300 MiB free)
  Vulkan1: Intel(R) UHD Graphics 630 (CFL GT2) (23900 MiB, 21000 MiB free)
  Vulkan2: AMD Radeon RX 7600 (RADV NAVI33) (8176 MiB, 7800 MiB free)`
	engine := plainConfig(t).Engine()
	engine.Server = script(t, fmt.Sprintf(`case "$*" in --help) exec %q --help;; *--list-devices) echo '%s'; exit;; esac; echo "$*"; exit 1`, engine.Server, listing))
	if err := engine.SelfTest(t.Context(), true); err == nil || !strings.Contains(err.Error(), "--device Vulkan2") {
		t.Errorf("error = %v", err)
	}
}

func TestSelfTestFailsWhenNothingStarts(t *testing.T) {
	engine := plainConfig(t).Engine()
	engine.Server = script(t, fmt.Sprintf(`[ "$1" = --help ] && exec %q --help; echo "no backends are loaded"; exit 1`, engine.Server))
	if err := engine.SelfTest(t.Context(), false); err == nil || !strings.Contains(err.Error(), "libgomp1") {
		t.Errorf("error = %v", err)
	}
}
