// Command bench measures homecode beside pi. Both replay the same scripted
// tasks, each on a real llama-server that pays for every token.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"
)

// options is the command line.
type options struct {
	model, server, template string
	homecodePath, piPath    string
	sources, output, reuse  string
	rows, tasks, sides      []string
	window, repeat          int
	common                  []string
	config, params          string
	detach, verbose         bool
}

func main() {
	var err error
	if dir := os.Getenv(sideVariable); dir != "" {
		err = standIn(dir, os.Getenv(serverVariable), os.Args[1:])
	} else {
		err = benchmark()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark() error {
	chosen, err := parseOptions()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	b := &bench{options: chosen, abort: abort}
	defer b.close()
	if err := b.prepare(ctx); err != nil {
		return errors.Join(err, context.Cause(ctx))
	}
	err = b.measure(ctx)
	b.results.markdown(os.Stdout)
	return errors.Join(err, context.Cause(ctx))
}

func parseOptions() (o options, err error) {
	flag.StringVar(&o.model, "model", "", "the .gguf `file` that both sides run")
	flag.StringVar(&o.server, "server", "llama-server", "the llama-server `program` that both sides run")
	flag.StringVar(&o.template, "template", "", "a chat template `file` for both sides, if the model's own lacks tools or thinking")
	flag.StringVar(&o.homecodePath, "homecode", ".build/homecode", "the homecode `program`")
	flag.StringVar(&o.piPath, "pi", ".build/pi/node_modules/.bin/pi", "the pi `program`")
	flag.StringVar(&o.sources, "sources", ".build/sources", "the `folder` that keeps the tasks' packages")
	flag.StringVar(&o.output, "json", ".build/bench.json", "the `file` to write every run's figures to")
	flag.StringVar(&o.reuse, "reuse", "", "take pi's figures from this earlier JSON `file` where it has them")
	flag.IntVar(&o.window, "context", 32768, "the context size of both sides, in `tokens`")
	flag.IntVar(&o.repeat, "repeat", 1, "measure this many `times`, and report the median")
	flag.StringVar(&o.config, "config", "", "homecode's config.toml as `text`, such as 'cache_gb = 0'")
	flag.StringVar(&o.params, "params", "", "more server `flags` for homecode, such as '--spec-type none'")
	flag.Func("common", "more server `flags` for all sides, such as '--threads 1' on a busy machine", func(line string) (err error) {
		o.common, err = shellquote.Split(line)
		return err
	})
	flag.BoolVar(&o.detach, "no-attachments", false, "take what homecode attaches out of its requests")
	flag.BoolVar(&o.verbose, "v", false, "show what the agents print, and each request")
	o.sides = []string{homecode, pi, piTuned}
	for _, r := range rows() {
		o.rows = append(o.rows, r.name)
	}
	for _, t := range tasks() {
		o.tasks = append(o.tasks, t.name)
	}
	selection("rows", &o.rows)
	selection("tasks", &o.tasks)
	selection("sides", &o.sides)
	flag.Parse()
	if o.model == "" || o.repeat < 1 || flag.NArg() > 0 {
		return o, errors.New("give a .gguf file with -model, at least one repeat, and only flags; -h lists them")
	}
	for _, program := range []*string{&o.server, &o.homecodePath, &o.piPath} {
		if *program, err = exec.LookPath(*program); err != nil {
			return o, err
		}
	}
	for _, path := range []*string{&o.server, &o.homecodePath, &o.piPath, &o.model, &o.template, &o.sources} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return o, err
}

// selection declares a flag that narrows a list of names.
func selection(name string, names *[]string) {
	all := *names
	flag.Func(name, "measure only these `names`, of "+strings.Join(all, ","), func(list string) error {
		*names = strings.Split(list, ",")
		for _, chosen := range *names {
			if !slices.Contains(all, chosen) {
				return fmt.Errorf("%q is not one of %s", chosen, strings.Join(all, ","))
			}
		}
		return nil
	})
}
