package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"homecode/cmd/internal/config"
	"homecode/cmd/internal/launch"
	"homecode/cmd/internal/plain"
	"homecode/cmd/internal/workbench"
	"homecode/personas"
	"homecode/tools"
)

// app holds the flags that every command shares, and the settings that they are applied to.
type app struct {
	model, api, persona       string
	think, maxTokens, context string
	allow                     []string
	yes, keep, force, timings bool
	bypass, noSandbox, json   bool
	// update is the one request that a newer homecode's settings do not stop.
	update bool

	config config.Config
	grants []tools.Grant
	// self is this program's path, and dir the working folder.
	self, dir string
	// lines is the screen of everything but the REPL.
	lines *plain.Screen
}

func (a *app) declare(flags *pflag.FlagSet) {
	flags.StringVar(&a.model, "model", "", "a catalog name, owner/repo[:quant] or a .gguf file; with --api, the server's model id (`REF`)")
	flags.StringVar(&a.api, "api", "", "use the OpenAI-compatible server at this `URL` and start nothing")
	flags.StringVar(&a.think, "think", "", "how long the model may think in a step: `off|low|high` (default low)")
	flags.StringVar(&a.maxTokens, "max-tokens", "", "cap each reply: `auto|N` (default auto)")
	flags.StringVar(&a.context, "context", "", "the context window, `N` tokens")
	flags.StringArrayVar(&a.allow, "allow", nil, "grant `TOOL[:PREFIX]` for this run; may be repeated")
	flags.BoolVar(&a.bypass, "bypass-permissions", false, "never ask; the deny list and the sandbox stay")
	flags.BoolVar(&a.noSandbox, "no-sandbox", false, "run commands unconfined")
	flags.BoolVarP(&a.yes, "yes", "y", false, "agree to first-run downloads")
	flags.BoolVar(&a.keep, "keep", false, "leave the server running for the next launch")
	flags.BoolVar(&a.force, "force", false, "do not warn about a model that seems untrained for tools")
	flags.BoolVar(&a.timings, "timings", false, "show tokens per second, the cached share and the time to first token")
	flags.BoolVar(&a.json, "json", false, "print machine-readable output")
}

type action = func(command *cobra.Command, args []string) error

// loaded wraps a command's action: it loads the settings before, and flushes the output after.
func (a *app) loaded(act action) action {
	return func(command *cobra.Command, args []string) error {
		if err := a.load(); err != nil {
			return err
		}
		err := act(command, args)
		if flushErr := a.lines.Flush(); err == nil {
			return flushErr
		}
		return err
	}
}

func (a *app) load() (err error) {
	options := plain.Options{Out: os.Stdout, Err: os.Stderr, JSON: a.json, ErrIsTerminal: isTerminal(os.Stderr)}
	if hasPerson() {
		options.In = os.Stdin
	}
	a.lines = plain.New(options)
	if a.config, err = config.Load(os.Environ()); err != nil && (!a.update || !errors.Is(err, config.ErrNewer)) {
		return err
	}
	if err := a.applyFlags(); err != nil {
		return usageError{err}
	}
	var selfErr, dirErr error
	a.self, selfErr = os.Executable()
	a.dir, dirErr = os.Getwd()
	return errors.Join(selfErr, dirErr)
}

func (a *app) applyFlags() error {
	settings := &a.config
	asIs := func(text string) (string, error) { return text, nil }
	asPersona := func(name string) (string, error) {
		entry, err := personas.Personas(settings.Paths.Config).Get(name)
		return entry.Name, err
	}
	settings.Timings = settings.Timings || a.timings
	problems := []error{
		apply("model", a.model, asIs, &settings.Model),
		apply("api", a.api, asIs, &settings.API),
		apply("persona", a.persona, asPersona, &settings.Persona),
		apply("think", a.think, config.ParseThink, &settings.Think),
		apply("max-tokens", a.maxTokens, config.ParseMaxTokens, &settings.MaxTokens),
		apply("context", a.context, config.ParseContext, &settings.Context),
	}
	a.grants = make([]tools.Grant, len(a.allow))
	for i, text := range a.allow {
		problems = append(problems, apply("allow", " "+text, tools.ParseGrant, &a.grants[i]))
	}
	return errors.Join(problems...)
}

// apply sets a setting from a flag, if that was given.
func apply[T any](flag, text string, parse func(string) (T, error), setting *T) (err error) {
	if text == "" {
		return nil
	}
	if *setting, err = parse(text); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// hasPerson reports whether questions can be asked and answered.
func hasPerson() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

func (a *app) launchOptions() launch.Options {
	return launch.Options{
		Config: a.config, Environ: os.Environ(), Keeper: []string{a.self, keeperCommand},
		Name: fmt.Sprintf("homecode in %s (pid %d)", a.dir, os.Getpid()),
		Yes:  a.yes, Keep: a.keep, Force: a.force, Interactive: hasPerson(),
	}
}

func (a *app) setup() *launch.Setup { return launch.NewSetup(a.launchOptions(), a.lines) }

func (a *app) benchOptions(unattended bool) workbench.Options {
	return workbench.Options{
		Config: a.config, Dir: a.dir, Environ: os.Environ(), Helper: []string{a.self, sandboxCommand}, Version: version,
		Allowed: a.grants, Bypass: a.bypass, NoSandbox: a.noSandbox, Unattended: unattended,
	}
}
