package llama

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"homecode/llama/chat"
	"homecode/llama/tiny"
)

// trialTimeout allows for a GPU driver that compiles its shaders on first use.
const trialTimeout = 2 * time.Minute

// Lever is a speed-up that a build may get wrong. It reads well in a sentence.
type Lever string

const draftHeadLever Lever = "drafting with a model's own head"

func restoreLever(class Class) Lever     { return Lever("saved caches of " + class + " models") }
func speculationLever(class Class) Lever { return Lever("speculation on " + class + " models") }

// SelfTest checks that the engine starts and generates, on a GPU if wantGPU,
// with tiny models that it writes. It also tries each lever and records those
// that fail, which then stay off for this build; Broken lists them.
func (e Engine) SelfTest(ctx context.Context, wantGPU bool) error {
	known, err := e.profile(ctx)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("/tmp", "homecode-") // short enough for a socket everywhere
	if err != nil {
		return fmt.Errorf("make a folder for the self-test: %w", err)
	}
	defer os.RemoveAll(dir)
	t := trial{options: known.Options, config: Config{
		Dir: dir, Log: filepath.Join(dir, "log"), CacheDir: dir, Server: e.Server, Environ: e.Environ,
		Settings: Settings{Model: filepath.Join(dir, "tiny.gguf"), Context: 2048, Threads: 1},
	}}
	if wantGPU {
		device, err := e.firstGPU(ctx)
		if err != nil {
			return err
		}
		t.config.Settings.Devices, t.config.Settings.GPULayers = []string{device}, 99
	}
	if known.Broken, err = t.findBroken(ctx); err != nil {
		return err
	}
	return e.remember(known)
}

func (e Engine) firstGPU(ctx context.Context) (string, error) {
	listing, err := e.Devices(ctx)
	if err != nil {
		return "", err
	}
	for _, device := range regexp.MustCompile(`(?m)^ +(\w+): (.*) \([1-9]\d* MiB, \d+ MiB free\)`).FindAllStringSubmatch(listing, -1) {
		if !strings.Contains(device[2], "llvmpipe") {
			return device[1], nil
		}
	}
	failure := diagnose(errors.New("no GPU listed"), listing)
	if failure.Cause == causeUnknown {
		failure.Cause, failure.Fix = "this build finds no GPU", "Install or upgrade the GPU's driver, then run `homecode --install`"
	}
	return "", failure
}

// trial runs tiny models with chosen levers on.
type trial struct {
	options options
	config  Config
}

// findBroken fails only if a plain model cannot generate with every lever off.
func (t trial) findBroken(ctx context.Context) (broken []Lever, err error) {
	for _, class := range Classes() {
		model, levers := class.TinyModel(1), []Lever{restoreLever(class), speculationLever(class)}
		if t.run(ctx, class, model, levers...) == nil {
			continue
		}
		if class == Plain {
			if err := t.run(ctx, class, model); err != nil {
				return nil, err
			}
		}
		// If both work alone, they fail together, and saved caches are worth more.
		if t.run(ctx, class, model, levers[0]) != nil {
			broken = append(broken, levers[0])
			if t.run(ctx, class, model, levers[1]) == nil {
				continue
			}
		}
		broken = append(broken, levers[1])
	}
	levers := slices.DeleteFunc([]Lever{draftHeadLever, restoreLever(Hybrid), speculationLever(Hybrid)},
		func(lever Lever) bool { return slices.Contains(broken, lever) })
	if t.run(ctx, Hybrid, tiny.HybridWithDraftHead(1), levers...) != nil {
		broken = append(broken, draftHeadLever)
	}
	return broken, ctx.Err()
}

// run starts a server with only the given levers on, and tries them.
func (t trial) run(ctx context.Context, class Class, model tiny.Model, on ...Lever) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	if err := model.Write(t.config.Settings.Model); err != nil {
		return err
	}
	t.config.Settings.Class, t.config.Settings.DraftHead = class, slices.Contains(on, draftHeadLever)
	off := slices.DeleteFunc([]Lever{restoreLever(class), speculationLever(class)}, func(lever Lever) bool { return slices.Contains(on, lever) })
	cmd, err := t.config.commandFor(profile{Options: t.options, Broken: off})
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
	defer client.Close()
	err = checkGeneration(ctx, client)
	if err == nil && slices.Contains(on, restoreLever(class)) {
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
