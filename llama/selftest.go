package llama

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"homecode/hardware"
	"homecode/llama/chat"
	"homecode/llama/tiny"
)

// trialTimeout allows for a GPU driver that compiles its shaders on first use.
const trialTimeout = 2 * time.Minute

// Lever is a speed-up that a build may get wrong. It reads well in a sentence.
type Lever string

const draftHeadLever Lever = "drafting with a model's own head"

func restoreLever(s Settings) Lever     { return Lever("saved caches of " + s.kind()) }
func speculationLever(s Settings) Lever { return Lever("speculation on " + s.kind()) }

func (s Settings) kind() string {
	if s.FullWindow {
		return "sliding-window models with a full window"
	}
	return string(s.Class) + " models"
}

// SelfTest checks that the engine starts and generates, on a GPU if wantGPU,
// with tiny models that it writes. It also tries each lever and records those
// that fail, which then stay off for this build; Broken lists them.
func (e Engine) SelfTest(ctx context.Context, wantGPU bool) error {
	known, err := e.profile(ctx)
	if err != nil {
		return err
	}
	var devices []string
	if wantGPU {
		device, err := e.bestGPU(ctx)
		if err != nil {
			return err
		}
		devices = []string{device}
	}
	known.Broken, err = e.try(ctx, known, devices, Settings{Class: Plain}, Settings{Class: SlidingWindow},
		Settings{Class: SlidingWindow, FullWindow: true}, Settings{Class: Hybrid}, Settings{Class: Hybrid, DraftHead: true})
	if err != nil {
		return err
	}
	known.Tested = true
	return e.remember(known)
}

// try returns the levers that fail with tiny models of the given kinds.
func (e Engine) try(ctx context.Context, known profile, devices []string, kinds ...Settings) ([]Lever, error) {
	dir, err := os.MkdirTemp("/tmp", "homecode-") // short enough for a socket everywhere
	if err != nil {
		return nil, fmt.Errorf("make a folder for the self-test: %w", err)
	}
	defer os.RemoveAll(dir)
	known.Broken = nil
	for _, kind := range kinds {
		t := trial{known, Config{
			Dir: dir, Log: filepath.Join(dir, "log"), CacheDir: dir, Server: e.Server, Environ: e.Environ,
			Settings: Settings{
				Model: filepath.Join(dir, "tiny.gguf"), Context: 2048, Threads: 1, Devices: devices, GPULayers: 99 * len(devices),
				Class: kind.Class, FullWindow: kind.FullWindow, DraftHead: kind.DraftHead,
			},
		}}
		broken, err := t.findBroken(ctx)
		if err != nil {
			return nil, err
		}
		known.Broken = append(known.Broken, broken...)
	}
	return known.Broken, ctx.Err()
}

// bestGPU names the device that a launch plan would use first.
func (e Engine) bestGPU(ctx context.Context) (string, error) {
	listing, err := e.Devices(ctx)
	if err != nil {
		return "", err
	}
	if gpus := (hardware.Machine{}).WithDevices(listing).GPUs; len(gpus) > 0 {
		return gpus[0].Device, nil
	}
	failure := diagnose(errors.New("no GPU listed"), listing)
	if failure.Cause == causeUnknown {
		failure.Cause, failure.Fix = "this build finds no GPU", "Install or upgrade the GPU's driver, then run `homecode --install`"
	}
	return "", failure
}

// trial runs one kind of tiny model.
type trial struct {
	known  profile
	config Config
}

// findBroken returns the fewest levers that must go off. It fails only if a
// plain model cannot generate without any.
func (t trial) findBroken(ctx context.Context) ([]Lever, error) {
	s := t.config.Settings
	model := s.Class.TinyModel(1)
	// Where two work alone but not together, saved caches are worth more.
	remedies := [][]Lever{nil, {speculationLever(s)}, {restoreLever(s)}, {speculationLever(s), restoreLever(s)}}
	if s.DraftHead {
		model, remedies = tiny.HybridWithDraftHead(1), [][]Lever{nil, {draftHeadLever}}
	}
	err := model.Write(s.Model)
	if err != nil {
		return nil, err
	}
	var off []Lever
	for _, off = range remedies {
		if err = t.run(ctx, off); err == nil {
			break
		}
	}
	if s.Class == Plain {
		return off, err
	}
	return off, nil
}

// run starts a server with some levers off, and tries the rest.
func (t trial) run(ctx context.Context, off []Lever) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	t.known.Broken = slices.Concat(t.known.Broken, off)
	cmd, err := t.config.commandFor(t.known)
	if err != nil {
		return err
	}
	server, err := cmd.start()
	if err != nil {
		return err
	}
	defer server.stop()
	if _, err := server.awaitLoad(ctx, trialTimeout); err != nil {
		return err
	}
	client := chat.New(cmd.Endpoint)
	err = checkGeneration(ctx, client)
	if err == nil && cmd.CacheDir != "" {
		err = checkRestore(ctx, Slot{Client: client})
	}
	if errors.Is(err, chat.ErrDropped) {
		select {
		case <-server.exited:
			return server.failure()
		case <-time.After(time.Second):
		}
	}
	return err
}

// checkGeneration forces a copy with one change, so that drafts are both accepted and rejected.
func checkGeneration(ctx context.Context, client *chat.Client) error {
	const original = "alpha bravo charlie delta echo foxtrot golf india juliet kilo lima"
	want := strings.Replace(original, "echo", "ohce", 1)
	var reply struct{ Content string }
	request := map[string]any{"prompt": "Copy: " + original + "\n", "grammar": fmt.Sprintf("root ::= %q", want), "n_predict": 2 * len(want), "temperature": 0}
	if err := client.Post(ctx, "/completion", request, &reply); err != nil {
		return fmt.Errorf("generate with a test model: %w", err)
	}
	if reply.Content != want {
		return fmt.Errorf("generate with a test model: got %q, want %q", reply.Content, want)
	}
	return nil
}

// checkRestore continues a prefix that was just read, then one that was restored.
func checkRestore(ctx context.Context, slot Slot) error {
	const file = "slot"
	prompt := make([]int32, 3*tiny.Window)
	for i := range prompt {
		prompt[i] = 'a' + int32(i*i%101%26)
	}
	prefix := prompt[:len(prompt)-20]
	type outcome struct {
		Content string
		Timings struct {
			Read int `json:"prompt_n"`
		}
	}
	var cold, restored outcome
	proceed := map[string]any{"prompt": prompt, "n_predict": 8, "temperature": 0, "id_slot": slot.ID}
	err := errors.Join(slot.Clear(ctx), slot.Read(ctx, prefix))
	_, saveErr := slot.Save(ctx, file)
	err = errors.Join(err, saveErr, slot.Client.Post(ctx, "/completion", proceed, &cold), slot.Clear(ctx))
	_, restoreErr := slot.Restore(ctx, file)
	err = errors.Join(err, restoreErr, slot.Client.Post(ctx, "/completion", proceed, &restored))
	if err == nil && (restored != cold || restored.Timings.Read >= len(prefix)) {
		err = fmt.Errorf("a restored slot gave %+v, a fresh one %+v", restored, cold)
	}
	return err
}
