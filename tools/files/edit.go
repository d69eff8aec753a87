package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"homecode/tools"
	"homecode/tools/files/splice"
)

func (s *Set) planEdit(ctx context.Context, args tools.Args) (tools.Action, error) {
	file, err := s.existing(ctx, args.Text("path"))
	if err != nil {
		return tools.Action{}, err
	}
	result, err := splice.Apply(file.content, encodedLike(file.content, args.Text("old")), encodedLike(file.content, args.Text("new")))
	if err != nil {
		return tools.Action{}, err
	}
	done := fmt.Sprintf("Edited %s at line %d.", s.name(file.abs), result.Line)
	if result.Loose {
		done += " The file's own spacing was kept."
	}
	return s.propose(ctx, change{version: file, after: result.Content, done: done}, result.Literal)
}

func (s *Set) planWrite(ctx context.Context, args tools.Args) (tools.Action, error) {
	file, err := s.editable(args.Text("path"))
	if err != nil {
		return tools.Action{}, err
	}
	name, after := s.name(file.abs), splice.Rewrite(file.content, encodedLike(file.content, args.Text("content")))
	switch seen, found := s.sighting(file.abs); {
	case file.info != nil && after == file.content:
		return tools.Answer(name + " already holds that."), nil
	case strings.TrimSpace(file.content) == "":
	case !found:
		return tools.Action{}, fmt.Errorf("%s exists and you have not read it; read it first, or change part of it with edit_file", name)
	case seen.content != file.content:
		return tools.Action{}, fmt.Errorf("%s has changed since you read it; read it again first", name)
	case !seen.whole:
		return tools.Action{}, fmt.Errorf("you have not read all of %s; change part of it with edit_file, or first read lines 1-%d", name, countLines(file.content))
	}
	done := fmt.Sprintf("Wrote %s (%s).", name, plural(countLines(after), "line"))
	return s.propose(ctx, change{version: file, after: after, overwrites: true, done: done}, "")
}

func (s *Set) planAppend(ctx context.Context, args tools.Args) (tools.Action, error) {
	file, err := s.editable(args.Text("path"))
	if err != nil {
		return tools.Action{}, err
	}
	piece := encodedLike(file.content, args.Text("content"))
	if piece == "" {
		return tools.Action{}, errors.New("content is empty")
	}
	c, fallback := s.appended(ctx, file, piece)
	c.done = fmt.Sprintf("%s now has %s.", s.name(file.abs), plural(countLines(c.after), "line"))
	if seen, _ := s.sighting(file.abs); file.content != "" && !seen.authored && !c.overwrites {
		return s.propose(ctx, c, fallback)
	}
	// The model is writing this file, so an error may only mean that more is to come.
	if refusal, refused := s.refuseLoss(c); refused {
		return refusal, nil
	}
	whole := change{version: version{abs: file.abs}, after: c.after}
	if problems, _ := whole.check(ctx, fallback); problems != "" {
		c.done += " It does not parse yet; append the rest, or fix:\n" + problems
	}
	c.after = whole.after
	return s.save(c), ctx.Err()
}

// appended returns the change that adds a piece on a new line, and the content
// for a piece that continues the last line. A first piece that write_file refused
// as unfinished comes before it, unless this piece starts over.
func (s *Set) appended(ctx context.Context, file version, piece string) (c change, joined string) {
	add := func(start string) (onNewLine, joined string) {
		if splice.Plain(start) == "" || strings.HasSuffix(start, "\n") || strings.HasPrefix(splice.Plain(piece), "\n") {
			return splice.Append(start, piece), ""
		}
		return splice.Append(start, "\n"+piece), splice.Append(start, piece)
	}
	if first, found := s.held(file.abs); found && first.unfinished && first.content == file.content {
		opening, _, _ := strings.Cut(strings.TrimSpace(splice.Plain(first.after)), "\n")
		c = change{version: file, overwrites: true}
		c.after, joined = add(first.after)
		startsOver := strings.HasPrefix(strings.TrimSpace(piece), opening)
		if _, broken := c.check(ctx, joined); !broken || file.content == "" && !startsOver {
			return c, joined
		}
	}
	c = change{version: file}
	c.after, joined = add(file.content)
	return c, joined
}

func (s *Set) planSaveAnyway(_ context.Context, args tools.Args) (tools.Action, error) {
	var abs string
	if path := args.Text("path"); path != "" {
		var err error
		if abs, err = s.writePath(path); err != nil {
			return tools.Action{}, err
		}
	}
	c, found := s.held(abs)
	if !found {
		return tools.Action{}, errors.New("no refused edit is waiting; make the edit again, corrected")
	}
	if err := s.unchanged(c.version); err != nil {
		return tools.Action{}, err
	}
	action := s.save(c)
	action.Warning = "A check refused this edit, and the model asks to save it anyway."
	return action, nil
}
