package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"homecode/agent/check"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/cmd/internal/workbench"
	"homecode/tools"
)

func (r *REPL) save(key string, value any) error {
	return config.Save(r.bench.Config.Paths, key, value)
}

func onOrOff(on bool) string { return map[bool]string{true: "on", false: "off"}[on] }

// parseToggle reads on or off. Nothing means the opposite of now.
func parseToggle(argument string, now bool) (bool, error) {
	if argument == "" {
		return !now, nil
	}
	return config.ParseSwitch(argument)
}

func (r *REPL) toggle(key string, setting *bool) func(context.Context, string) error {
	return func(_ context.Context, argument string) error {
		on, err := parseToggle(argument, *setting)
		if err != nil {
			return err
		}
		*setting = on
		r.worker.NoAutoCompact = !r.bench.Config.AutoCompact
		r.screen.Print(ui.Notice, key+": "+onOrOff(on))
		return r.save(key, on)
	}
}

func (r *REPL) think(_ context.Context, argument string) error {
	level, err := config.ParseThink(cmp.Or(argument, string(r.bench.Config.Think)))
	if err != nil {
		return err
	}
	r.bench.Config.Think, r.worker.Think = level, workbench.Budget(level)
	r.screen.Print(ui.Notice, fmt.Sprintf("think: %s (%d tokens a step)", level, r.worker.Think))
	if argument == "" {
		return nil
	}
	return r.save("think", string(level))
}

func (r *REPL) setMaxTokens(_ context.Context, argument string) error {
	limit, err := config.ParseMaxTokens(cmp.Or(argument, r.worker.Cap()))
	if err != nil {
		return err
	}
	r.worker.MaxTokens = limit
	r.screen.Print(ui.Notice, "max-tokens: "+r.worker.Cap())
	switch {
	case argument == "":
		return nil
	case limit == 0:
		return r.save("max_tokens", "auto")
	}
	return r.save("max_tokens", limit)
}

func (r *REPL) setCheck(_ context.Context, argument string) error {
	if r.worker.Checker == nil {
		return fmt.Errorf("the role %s runs no commands, so it has no check", r.worker.Role.Name)
	}
	if argument != "" {
		if strings.EqualFold(argument, "auto") {
			argument = ""
		} else if strings.EqualFold(argument, check.Off) {
			argument = check.Off
		}
		if err := errors.Join(r.bench.SaveCheck(argument), r.worker.ReadProject()); err != nil {
			return err
		}
	}
	r.screen.Print(ui.Notice, "check: "+cmp.Or(r.worker.Checker.Command, "auto (by go.mod, pyproject.toml, Cargo.toml or package.json)"))
	return nil
}

func (r *REPL) switchModel(ctx context.Context, ref string) error {
	if err := r.server.Switch(ctx, ref); err != nil {
		return err
	}
	r.screen.Print(ui.Notice, "model: "+r.server.Known().Model)
	return nil
}

func (r *REPL) permissions(_ context.Context, argument string) error {
	store := r.bench.Gate.Stored
	grants, err := store.List()
	if err != nil {
		return err
	}
	if argument == "" {
		r.listGrants(grants)
		return nil
	}
	action, which := ui.CutWord(strings.ToLower(argument))
	number, err := strconv.Atoi(which)
	switch {
	case action == "revoke" && which == "all":
	case action == "revoke" && err == nil && number >= 1 && number <= len(grants):
		grants = grants[number-1 : number]
	default:
		return errors.New("use /permissions revoke with all, or with a number that /permissions lists")
	}
	if err := store.Revoke(grants...); err != nil {
		return err
	}
	for _, grant := range grants {
		r.screen.Print(ui.Notice, "Revoked "+grant.String())
	}
	return nil
}

func (r *REPL) listGrants(grants []tools.Grant) {
	var lines []string
	for i, grant := range grants {
		lines = append(lines, fmt.Sprintf("%d. %s", i+1, ui.Reveal(grant.String())))
	}
	for _, grant := range r.bench.Allowed {
		lines = append(lines, "-  "+grant.String()+" (this run only)")
	}
	if lines != nil {
		r.screen.Print(ui.Plain, strings.Join(lines, "\n"))
	}
	if len(grants) == 0 {
		r.screen.Print(ui.Notice, "This project has no lasting grants.")
	} else {
		r.screen.Print(ui.Notice, "/permissions revoke N takes one back; /permissions revoke all, every one.")
	}
}
