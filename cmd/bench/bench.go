package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	gguf "github.com/gpustack/gguf-parser-go"
	"github.com/shirou/gopsutil/v3/cpu"

	"homecode/llama"
)

// rowLimit ends a side's row if it hangs.
const rowLimit = 30 * time.Minute

// bench is one run of the benchmark.
type bench struct {
	options
	abort context.CancelCauseFunc
	// self is this program, dir the run's temporary folder, and small a checkout of smallProject.
	self, dir, small string
	checkouts        int
	inherited        []string
	// sharedFlags go to every server, and homecodeFlags to the one that homecode starts.
	sharedFlags, homecodeFlags []string

	all     []*side
	earlier results
	results results
}

func (b *bench) prepare(ctx context.Context) (err error) {
	if b.self, err = os.Executable(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("/tmp", "bench"); err != nil { // a socket's path has to be short
		return err
	}
	if err := errors.Join(b.inherit(ctx), b.chooseFlags()); err != nil {
		return err
	}
	if err := b.describe(ctx); err != nil {
		return err
	}
	if b.small, err = b.checkout(ctx, smallProject(), nil); err != nil {
		return err
	}
	for _, name := range []string{homecode, pi, piTuned} {
		s, err := b.newSide(name)
		if err != nil {
			return err
		}
		b.all = append(b.all, s)
	}
	return b.launchOnce(ctx, b.all[0], b.all[1], b.all[2])
}

func (b *bench) inherit(ctx context.Context) error {
	b.inherited = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return slices.ContainsFunc([]string{"HOMECODE_", "LLAMA_", "XDG_", "PI_", "GIT_", "MAKE"}, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	cache, err := command(ctx, "", nil, "go", "env", "GOCACHE")
	b.inherited = append(b.inherited, "GOCACHE="+strings.TrimSpace(string(cache)))
	return err
}

// chooseFlags lifts the limit of a model that was trained on a shorter context. Its replies are scripted anyway.
func (b *bench) chooseFlags() error {
	file, err := gguf.ParseGGUFFile(b.model, gguf.SkipLargeMetadata())
	if err != nil {
		return fmt.Errorf("read %s: %w", b.model, err)
	}
	if model := file.Architecture(); int(model.MaximumContextLength) < b.window {
		b.sharedFlags = []string{"--override-kv", fmt.Sprintf("%s.context_length=int:%d", model.Architecture, b.window)}
		b.homecodeFlags = []string{"--ctx-size", fmt.Sprint(b.window), "--parallel", "1"}
	}
	if b.template != "" {
		b.sharedFlags = append(b.sharedFlags, "--chat-template-file", b.template)
	}
	b.sharedFlags = append(b.sharedFlags, b.common...)
	return nil
}

func (b *bench) describe(ctx context.Context) error {
	setup, shared := &b.results.Setup, &b.results.Setup.Shared
	processors, _ := cpu.InfoWithContext(ctx) // without a name, the count still says something
	if shared.CPU = fmt.Sprintf("%d CPUs", runtime.NumCPU()); len(processors) > 0 {
		shared.CPU += " (" + processors[0].ModelName + ")"
	}
	shared.Model, shared.Window = filepath.Base(b.model), b.window
	shared.Flags = strings.Replace(strings.Join(b.sharedFlags, " "), filepath.Dir(b.template)+"/", "", 1)
	if setup.Levers = strings.TrimSpace(b.config + " " + b.params); b.detach {
		setup.Levers += " no attachments"
	}
	var problems [3]error
	shared.Engine, problems[0] = llama.Engine{Server: b.server, Dir: b.dir, Environ: b.inherited}.Version(ctx)
	shared.Pi, problems[1] = b.version(ctx, b.piPath)
	setup.Homecode, problems[2] = b.version(ctx, b.homecodePath)
	if err := errors.Join(problems[:]...); err != nil || b.reuse == "" {
		return err
	}
	data, err := os.ReadFile(b.reuse)
	if err == nil {
		err = json.Unmarshal(data, &b.earlier)
	}
	if err == nil && b.earlier.Setup.Shared != *shared {
		err = fmt.Errorf("it was measured with %+v, not %+v", b.earlier.Setup.Shared, *shared)
	}
	if err != nil {
		return fmt.Errorf("reuse %s: %w", b.reuse, err)
	}
	setup.Reused = filepath.Base(b.reuse)
	return nil
}

func (b *bench) version(ctx context.Context, program string) (string, error) {
	output, err := command(ctx, b.dir, b.environ(b.dir), "sh", "-c", `"$0" --version 2>&1`, program)
	return strings.TrimSpace(strings.TrimPrefix(string(output), homecode)), err
}

// launchOnce is each agent's first launch, which is not measured.
func (b *bench) launchOnce(ctx context.Context, own, stock, tuned *side) (err error) {
	if _, err := own.greet(ctx, false); err != nil {
		return fmt.Errorf("homecode's first launch: %w", err)
	}
	own.stop()
	own.primed = own.savedCaches()
	if tuned.flags, err = own.recordedFlags(); err != nil {
		return err
	}
	b.results.Setup.ServerFlags = tuned.flags
	for _, s := range []*side{stock, tuned} {
		if slices.Contains(b.sides, s.name) {
			if _, err := s.greet(ctx, true); err != nil {
				return fmt.Errorf("%s's first launch: %w", s.name, err)
			}
		}
	}
	return nil
}

// measure goes on after a row that fails, and saves the results as they come.
func (b *bench) measure(ctx context.Context) (err error) {
	chosen := slices.DeleteFunc(tasks(), func(t task) bool { return !slices.Contains(b.tasks, t.name) })
	for round := range b.repeat {
		for _, r := range slices.DeleteFunc(rows(), func(r row) bool { return !slices.Contains(b.rows, r.name) }) {
			turn := len(chosen)
			if r.byTask {
				turn = 1
			}
			for some := range slices.Chunk(chosen, turn) {
				for _, s := range b.all {
					if ctx.Err() == nil && slices.Contains(b.sides, s.name) && !slices.Contains(r.without, s.name) {
						err = errors.Join(err, s.take(ctx, r, some, round))
					}
				}
			}
		}
	}
	return err
}

// take adds a side's samples for a row, from the earlier run if that has them.
func (s *side) take(ctx context.Context, r row, some []task, round int) (err error) {
	samples := s.reusable(r, some)
	if len(samples) > 0 && round > 0 {
		return nil
	}
	if len(samples) == 0 {
		ctx, cancel := context.WithTimeout(ctx, rowLimit)
		defer cancel()
		defer s.stop()
		if err = s.forget(); err == nil {
			samples, err = r.measure(s, ctx, some)
		}
		if err != nil {
			fmt.Fprintf(os.Stderr, "%s failed for %s\n", r.name, s.name)
			return fmt.Errorf("%s, %s: %w", r.name, s.name, err)
		}
	}
	for _, m := range samples {
		m.Row, m.Side = r.name, s.name
		fmt.Fprintln(os.Stderr, m.line())
		s.results.Samples = append(s.results.Samples, m)
	}
	data, err := json.MarshalIndent(s.results, "", "  ")
	return errors.Join(err, write(s.output, string(data)+"\n"))
}

// reusable returns pi's earlier samples for a row, unless a task is missing from them.
func (s *side) reusable(r row, some []task) []sample {
	kept := slices.DeleteFunc(slices.Clone(s.earlier.Samples), func(m sample) bool { return m.Side == homecode || m.Side != s.name || m.Row != r.name })
	if !r.ofTasks {
		return kept
	}
	var samples []sample
	for _, t := range some {
		runs := slices.DeleteFunc(slices.Clone(kept), func(m sample) bool { return m.Task != t.name })
		if len(runs) == 0 {
			return nil
		}
		samples = append(samples, runs...)
	}
	return samples
}

func (b *bench) close() {
	for _, s := range b.all {
		s.stop()
		s.front.Close()
	}
	os.RemoveAll(b.dir)
}
