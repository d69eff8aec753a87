package files

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"homecode/tools"
	"homecode/tools/code"
	"homecode/tools/files/splice"
)

const maxQuotedLine = 160

// change is new content for one version of a file.
type change struct {
	version
	after string
	// overwrites means that the model wrote all of after.
	overwrites bool
	// unfinished marks a refused whole file that may be only a first piece.
	unfinished bool
	// final marks a refused change that save_anyway must not apply.
	final bool
	// done is the result for the model.
	done string
	// warning is for the user and the model both.
	warning string
}

// propose checks a change, and returns the action that saves or refuses it.
// Where the change does not parse but the fallback does, that is saved.
func (s *Set) propose(ctx context.Context, c change, fallback string) (tools.Action, error) {
	if c.info != nil && c.after == c.content {
		return tools.Action{}, fmt.Errorf("%s already reads like that, so nothing would change", s.name(c.abs))
	}
	if refusal, refused := s.refuseLoss(c); refused {
		return refusal, nil
	}
	problems, fatal := c.check(ctx, fallback)
	switch {
	case fatal && c.overwrites:
		c.unfinished = true
		return s.refuse(c, "syntax error:\n"+problems+"\nFix it and write again. If this is the first piece of a long file, or the check is wrong, call save_anyway; append_file adds the rest."), nil
	case fatal:
		return s.refuse(c, "it would add a syntax error:\n"+problems+"\nFix it and try again, or call save_anyway if the check is wrong."), nil
	case problems != "":
		c.warning = "Check this:\n" + problems
	}
	c.done += s.stranded(ctx, c)
	return s.save(c), ctx.Err()
}

// check words the syntax errors that a change adds, and says whether they stop it.
func (c *change) check(ctx context.Context, fallback string) (problems string, fatal bool) {
	added := func(after string) (string, bool) {
		return describe(code.Added(ctx, c.abs, []byte(c.content), []byte(after)), after)
	}
	if problems, fatal = added(c.after); fatal && fallback != "" {
		if other, otherFatal := added(fallback); !otherFatal {
			c.after = fallback
			return other, false
		}
	}
	return problems, fatal
}

// describe quotes each problem's line, since the model cannot read a refused file.
func describe(problems []code.Problem, content string) (text string, fatal bool) {
	var parts []string
	for _, problem := range problems {
		part := fmt.Sprintf("line %d: %s", problem.Line, problem.Message)
		if all := strings.SplitN(content, "\n", problem.Line+1); problem.Line >= 1 && problem.Line <= len(all) {
			part += "\n" + legible(tools.Head(strings.TrimRight(all[problem.Line-1], "\r"), maxQuotedLine))
		}
		parts = append(parts, strings.TrimRight(part, "\n"))
		fatal = fatal || !problem.Warning
	}
	return strings.Join(parts, "\n"), fatal
}

// refuseLoss refuses a change that would lose what the model did not mean to lose.
func (s *Set) refuseLoss(c change) (refusal tools.Action, refused bool) {
	const replacement = string(utf8.RuneError)
	if !utf8.ValidString(c.content) && strings.Count(c.after, replacement) > strings.Count(c.content, replacement) {
		return s.refuse(change{version: c.version, final: true}, s.name(c.abs)+" is not UTF-8, and each "+replacement+" stands for bytes that this would destroy. Use edit_file with old and new that leave those out."), true
	}
	placeholder, drops := splice.Placeholder(c.content, c.after)
	if placeholder == "" {
		if mixesEncodings(c.content, c.after) {
			return s.refuse(c, s.name(c.abs)+" is not UTF-8, so the new characters would be garbled. Keep to ASCII, with escapes if need be, or call save_anyway to write them as UTF-8."), true
		}
		return refusal, false
	}
	reason := fmt.Sprintf("%q is a placeholder. Write the code out in full, or edit only the part that changes.", placeholder)
	if drops {
		return s.refuse(change{version: c.version, final: true}, reason), true
	}
	return s.refuse(c, reason+" If that line is really meant, call save_anyway."), true
}

// refuse returns the action that fails with a reason, and holds the change for save_anyway.
func (s *Set) refuse(c change, reason string) tools.Action {
	return tools.Action{Need: tools.Nothing, Run: func(context.Context) (tools.Outcome, error) {
		s.hold(c)
		return tools.Outcome{Output: "Not saved: " + reason, Failed: true}, nil
	}}
}

// save returns the action that saves changes: all of them, or none if any file
// is no longer what it was. The first change speaks for all.
func (s *Set) save(changes ...change) tools.Action {
	first := changes[0]
	action := tools.Action{Need: s.changeNeed(), Target: s.ws.FromRoot(first.abs), Warning: first.warning}
	var diffs strings.Builder
	for _, c := range changes {
		label := strings.TrimPrefix(s.ws.FromRoot(c.abs), "/")
		from := "a/" + label
		if c.info == nil {
			from = os.DevNull
		}
		diffs.WriteString(diff(from, "b/"+label, c.content, c.after))
		action.Paths = append(action.Paths, c.abs)
	}
	action.Diff = diffs.String()
	action.Run = func(context.Context) (tools.Outcome, error) {
		if err := s.storeAll(changes); err != nil {
			return tools.Outcome{}, err
		}
		return tools.Outcome{Output: strings.TrimSpace(first.done + "\n" + first.warning)}, nil
	}
	return action
}

func diff(from, to, before, after string) string {
	return legible(udiff.Unified(from, to, before, after))
}

func (s *Set) storeAll(changes []change) error {
	for _, c := range changes {
		if err := s.unchanged(c.version); err != nil {
			return err
		}
	}
	for i, c := range changes {
		if err := s.store(c.version, c.after); err != nil {
			for _, saved := range changes[:i] {
				err = errors.Join(err, s.store(saved.version, saved.content))
			}
			return err
		}
	}
	for _, c := range changes {
		s.markSaved(c)
	}
	return nil
}

func (s *Set) unchanged(file version) error {
	now, err := s.current(file.abs)
	if err == nil && (now.content != file.content || (now.info == nil) != (file.info == nil)) {
		return fmt.Errorf("%s changed meanwhile, so nothing was saved; read it and try again", s.name(file.abs))
	}
	return err
}
