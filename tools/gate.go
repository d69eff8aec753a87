package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxContinuations bounds a chain of actions, such as redirects.
const maxContinuations = 10

// Gate decides whether a call runs, and logs what it changes.
type Gate struct {
	Project string
	// A grant's path starts in Dir, which is the project unless set, or with "~" in Home.
	Dir, Home string
	// Allowed holds the grants for this run, and Stored those that last.
	Allowed []Grant
	Stored  GrantFile
	// Bypass runs everything unasked but the deny list and offers.
	Bypass bool
	// Wary, when it reports true, sets stored grants aside and stores no new ones.
	Wary func(ctx context.Context) bool
	// Ask puts a question to the user. An error means that nobody answered.
	Ask func(ctx context.Context, question Question) (Verdict, error)
	// Warn tells the user of a fault that does not stop the call.
	Warn    func(err error)
	Journal Journal
}

// Run takes a call from its plan to its result.
func (g *Gate) Run(ctx context.Context, tool Tool, args Args) Result {
	action, err := tool.Plan(ctx, args)
	if err != nil {
		return finish(ctx, Result{Status: Failed, Output: err.Error()})
	}
	return finish(ctx, g.pass(ctx, tool.Name, action))
}

// RunUnasked runs a call only if it just reads and needs no approval. Such
// calls may run side by side.
func (g *Gate) RunUnasked(ctx context.Context, tool Tool, args Args) (Result, bool) {
	if !tool.Reads {
		return Result{}, false
	}
	action, err := tool.Plan(ctx, args)
	if err != nil || action.Need != Nothing {
		return Result{}, false
	}
	return finish(ctx, g.pass(ctx, tool.Name, action)), true
}

func finish(ctx context.Context, result Result) Result {
	result.Output = Bound(strings.ToValidUTF8(result.Output, "\uFFFD"), Limit(ctx))
	return result
}

// pass runs an action and those that continue it.
func (g *Gate) pass(ctx context.Context, tool string, action Action) Result {
	var result Result
	for range maxContinuations {
		if refusal, ok := g.admit(ctx, tool, action); !ok {
			if action.Need == Offer && result.Status != "" {
				return result
			}
			refusal.Changed = result.Changed
			return refusal
		}
		outcome, changed := g.perform(ctx, action)
		result = Result{Status: OK, Output: outcome.Output, Diff: action.Diff, Running: outcome.Running, Changed: append(result.Changed, changed...)}
		if outcome.Failed {
			result.Status, result.Diff = Failed, ""
		}
		if outcome.Then == nil {
			return result
		}
		action = *outcome.Then
	}
	result.Status, result.Output = Failed, fmt.Sprintf("Gave up after %d steps that each led to another.", maxContinuations)
	return result
}

func (g *Gate) perform(ctx context.Context, action Action) (outcome Outcome, changed []string) {
	var runErr, logErr error
	run := func() { outcome, runErr = action.Run(ctx) }
	paths := slices.DeleteFunc(slices.Clone(action.Paths), func(path string) bool { return !Within(g.Project, path) })
	if g.Journal == nil || len(paths) == 0 && !action.Anywhere {
		run()
	} else {
		changed, logErr = g.Journal.Record(ctx, paths, action.Anywhere, run)
	}
	if err := errors.Join(runErr, logErr); err != nil {
		outcome.Output, outcome.Failed = strings.TrimSpace(outcome.Output+"\n"+err.Error()), true
	}
	return outcome, changed
}

// admit reports whether an action may run, and gives the result if it may not.
func (g *Gate) admit(ctx context.Context, tool string, action Action) (Result, bool) {
	switch {
	case action.Need == Never:
		return Result{Status: Forbidden, Output: "Forbidden: " + cmp.Or(action.Warning, action.Target) + "\nDo not try another way to do this."}, false
	case ctx.Err() != nil:
		return Result{Status: Failed, Output: "Not run: the user interrupted."}, false
	case action.Need == Nothing, g.Bypass && action.Need != Offer:
		return Result{}, true
	case action.Need == Approval && covers(g.Allowed, tool, action, g.resolve):
		return Result{}, true
	}
	lasting := action.Need == Approval && g.Stored != "" && (g.Wary == nil || !g.Wary(ctx))
	if lasting {
		stored, err := g.Stored.List()
		g.warn(err)
		if covers(stored, tool, action, g.resolve) {
			return Result{}, true
		}
	}
	return g.ask(ctx, tool, action, lasting)
}

func (g *Gate) ask(ctx context.Context, tool string, action Action, lasting bool) (Result, bool) {
	question := Question{Tool: tool, Target: action.Target, Diff: action.Diff, Warning: action.Warning, Optional: action.Need == Offer}
	always := alwaysGrants(tool, action)
	if action.Need == Approval {
		question.Grants = always
		if always == nil {
			question.Grants = []Grant{{Tool: tool}}
		}
	}
	if lasting {
		question.Always, question.Exact = describeGrants(always), action.Target != ""
	}
	verdict, err := g.Ask(ctx, question)
	switch {
	case ctx.Err() != nil:
		return Result{Status: Declined, Output: "Not run: the user interrupted."}, false
	case err != nil:
		return Result{Status: Declined, Unattended: true,
			Output: "Not run: this needs the user's approval, and nobody is there to give it. Do not try another way. Say what is left to do."}, false
	case verdict.Choice == No && verdict.Reason != "":
		return Result{Status: Declined, Output: "The user declined: " + verdict.Reason}, false
	case verdict.Choice == No:
		return Result{Status: Declined, Output: "The user declined. Do not try another way; ask what they want instead."}, false
	case verdict.Choice == AlwaysTool && question.Always != "":
		g.warn(g.Stored.Add(always...))
	case verdict.Choice == AlwaysTarget && question.Exact:
		g.warn(g.Stored.Add(Grant{Tool: tool, Exact: action.Target}))
	}
	return Result{}, true
}

func (g *Gate) resolve(path string) string {
	return Workspace{Dir: cmp.Or(g.Dir, g.Project), Home: g.Home}.Abs(path)
}

func (g *Gate) warn(err error) {
	if err != nil && g.Warn != nil {
		g.Warn(err)
	}
}

// alwaysGrants returns what "always" would store, or nil if nothing narrow enough exists.
func alwaysGrants(tool string, action Action) []Grant {
	if len(action.Parts) == 0 {
		return []Grant{{Tool: tool}}
	}
	var grants []Grant
	for _, part := range action.Parts {
		if part.Key == "" {
			return nil
		}
		if grant := (Grant{Tool: tool, Prefix: part.Key}); !slices.Contains(grants, grant) {
			grants = append(grants, grant)
		}
	}
	return grants
}

func describeGrants(grants []Grant) string {
	names := make([]string, len(grants))
	for i, grant := range grants {
		names[i] = cmp.Or(grant.Prefix, grant.Tool)
	}
	return strings.Join(names, ", ")
}
