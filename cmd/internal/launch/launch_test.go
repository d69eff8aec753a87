package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/install"
	"homecode/llama"
	"homecode/llama/chat"
	"homecode/llama/llamatest"
)

func TestMain(m *testing.M) { llamatest.Main(m) }

// home is a user's folder whose catalog has a tiny model named "mine", and the screen of its launches.
type home struct {
	ui.Screen
	Options
	t       *testing.T
	model   string
	printed string
}

func (h *home) Print(_ ui.Tone, text string) { h.printed += text + "\n" }
func (h *home) Progress(ui.Progress)         {}

func newHome(t *testing.T) *home {
	h := &home{t: t, model: llamatest.Model(t, llama.Plain)}
	h.Keeper = llamatest.Config(t, h.model, llama.Plain).Keeper
	h.Environ = []string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "HF_HUB_OFFLINE=1", "GORACE=atexit_sleep_ms=0"}
	var err error
	h.Config, err = config.Load(h.Environ)
	h.check(err)
	h.Config.Model = "mine"
	h.list("")
	t.Cleanup(h.stop)
	return h
}

// stop returns when no server runs.
func (h *home) stop() {
	if err := llama.Stop(context.Background(), NewSetup(h.Options, h).ServerDir()); !errors.Is(err, llama.ErrNotRunning) {
		h.check(err)
	}
}

func (h *home) check(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *home) write(path, text string) {
	h.check(os.MkdirAll(filepath.Dir(path), 0o700))
	h.check(os.WriteFile(path, []byte(text), 0o700))
}

func (h *home) list(fields string) {
	h.write(h.Config.Paths.ModelsFile(), fmt.Sprintf("[[model]]\nname = 'mine'\nref = %q\n%s", h.model, fields))
}

// install makes a new engine the one in use: the real server, but for its list of devices.
func (h *home) install(backend, devices string) (server string) {
	server = filepath.Join(h.t.TempDir(), "llama-server")
	h.write(server, fmt.Sprintf("#!/bin/sh\ncase \"$*\" in *--list-devices) echo '%s'; exit;; esac\nexec %q \"$@\"\n", devices, llamatest.Binary(h.t)))
	h.write(filepath.Join(h.Config.Paths.Engine, "engine.json"), fmt.Sprintf(`{"format": 1, "server": %q, "backend": %q, "source": "github"}`, server, backend))
	return server
}

// launch starts up, runs the given work and leaves. It returns the server as it was meanwhile.
func (h *home) launch(work ...func(*Server)) llama.Status {
	h.t.Helper()
	server := New(h.Options, h)
	defer server.Close()
	_, err := server.Info(h.t.Context())
	h.check(err)
	for _, do := range work {
		do(server)
	}
	status, err := llama.Running(h.t.Context(), server.ServerDir())
	h.check(err)
	return status
}

func TestAnUpgradeReachesAKeptServer(t *testing.T) {
	h := newHome(t)
	h.install(install.CPU, "")
	h.Keep = true
	first := h.launch()
	h.Keep, h.Config.Model = false, ""
	if again := h.launch(); again.PID != first.PID {
		t.Error("the kept server was not reused")
	}
	upgraded := h.install(install.CPU, "Available devices:")
	if now := h.launch(); now.Server != upgraded || now.Settings.Model != h.model || !now.Kept {
		t.Errorf("after the upgrade to %s: %+v", upgraded, now)
	}
}

func TestAPlanMadeWhileTheGPUIsMissingIsNotSaved(t *testing.T) {
	h := newHome(t)
	h.install(install.CUDA, "")
	h.launch()
	if _, saved := NewSetup(h.Options, h).SavedPlan("mine"); saved || !strings.Contains(h.printed, "This run uses the CPU") {
		t.Errorf("saved = %t after %q", saved, h.printed)
	}
}

func TestAGPUThatFailedTheSelfTestIsNotUsed(t *testing.T) {
	h := newHome(t)
	h.install(install.CPU, "  MTL0: Apple M1 (10922 MiB, 10922 MiB free)")
	if devices := h.launch().Settings.Devices; len(devices) > 0 {
		t.Errorf("devices = %q", devices)
	}
}

func TestNewSamplingBeatsTheSavedPlan(t *testing.T) {
	h := newHome(t)
	h.install(install.CPU, "")
	h.launch()
	if _, saved := NewSetup(h.Options, h).SavedPlan("mine"); !saved {
		t.Fatal("the plan was not saved")
	}
	h.stop()
	h.list("sampling = { temperature = 0.2 }")
	if sampling := h.launch().Settings.Sampling; sampling.Temperature != 0.2 {
		t.Errorf("sampling = %+v", sampling)
	}
}

func TestACacheOfNoSizeSavesNothingOnASharedServer(t *testing.T) {
	h := newHome(t)
	h.install(install.CPU, "")
	h.Keep = true
	for _, limit := range []int64{0, 1e9, 0} {
		h.Config.CacheBytes = limit
		before, _ := os.ReadDir(h.Config.Paths.Cache)
		h.launch(func(server *Server) {
			system := chat.Message{Role: chat.System, Content: strings.Repeat(fmt.Sprint(len(before), limit, " notes "), 30)}
			request := chat.Request{Messages: []chat.Message{system, {Role: chat.User, Content: "hi"}}, MaxTokens: 1}
			_, err := server.Chat(t.Context(), request, func(chat.Delta) {})
			h.check(err)
		})
		if after, _ := os.ReadDir(h.Config.Paths.Cache); len(after) > len(before) != (limit > 0) {
			t.Errorf("with a limit of %d, %d files became %d", limit, len(before), len(after))
		}
	}
}
