package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"homecode/tools"
	"homecode/tools/code"
)

const (
	// maxWholeLines is the most lines of source that a read shows in place of an outline.
	maxWholeLines = 200
	// glanceTail is how many last lines come with the start of a huge file.
	glanceTail = 20
)

// reading returns the action for a tool that reads one file. Nothing about the
// file is learnt before the gate has let it run.
func (s *Set) reading(path string, read func(ctx context.Context, abs string) (tools.Outcome, error)) (tools.Action, error) {
	abs, err := s.readPath(path)
	if err != nil {
		return tools.Action{}, err
	}
	action := tools.Action{Need: s.ws.ReadNeed(abs), Target: s.ws.FromRoot(abs)}
	if s.ws.IsSecret(abs) {
		action.Warning = "credentials and homecode's own state may not be read"
	} else if action.Need != tools.Nothing {
		action.Warning = "it is outside the project"
	}
	action.Run = func(ctx context.Context) (tools.Outcome, error) {
		switch {
		case tools.Real(abs) != abs:
			return tools.Outcome{}, fmt.Errorf("%s was replaced by a link meanwhile", s.name(abs))
		case !tools.Exists(abs):
			return tools.Outcome{}, s.missing(ctx, s.ws, abs)
		case isFolder(abs):
			return tools.Outcome{}, fmt.Errorf("%s is a folder; use list_dir", s.name(abs))
		}
		return read(ctx, abs)
	}
	return action, nil
}

func (s *Set) planRead(_ context.Context, args tools.Args) (tools.Action, error) {
	symbol, want := strings.TrimSpace(args.Text("symbol")), lines{args.Int("start_line"), max(args.Int("end_line"), 0)}
	if symbol == "" && want.last > 0 && want.last < want.first {
		return tools.Action{}, errors.New("end_line is before start_line")
	}
	return s.reading(args.Text("path"), func(ctx context.Context, abs string) (tools.Outcome, error) {
		var shown view
		file, err := load(abs, maxEditable)
		switch {
		case errors.Is(err, errTooLarge):
			shown.text, err = readHuge(ctx, abs, want)
		case err != nil:
		case symbol != "":
			shown, err = viewNamed(ctx, file, symbol)
		case want == lines{}:
			shown, err = viewFile(ctx, file)
		default:
			shown, err = viewLines(ctx, file, want, pageRoom(ctx))
		}
		if err != nil {
			return tools.Outcome{}, s.failure("read", abs, err)
		}
		s.markSeen(shown)
		return tools.Outcome{Output: shown.text}, nil
	})
}

// viewFile shows a short file whole, and of a long one the outline or else the start.
func viewFile(ctx context.Context, file version) (view, error) {
	total, room := countLines(file.content), pageRoom(ctx)
	if total > maxWholeLines || len(file.content) > pageRoom(ctx) {
		if symbols := symbolsOf(file); len(symbols) > 0 {
			return viewOutline(ctx, file, symbols, total), nil
		}
	}
	if len(file.content) > pageRoom(ctx) {
		room = min(room, glanceRoom)
	}
	return viewLines(ctx, file, lines{}, room)
}

func viewOutline(ctx context.Context, file version, symbols []code.Symbol, total int) view {
	text := legible(code.Outline(symbols))
	if len(text) > pageRoom(ctx) {
		text = tools.Head(text, pageRoom(ctx)) + "[the outline is cut here; find other symbols with grep]"
	}
	return view{file: file, text: fmt.Sprintf("[outline of %d lines; read a symbol or some lines]\n%s", total, text)}
}

// viewLines shows the wanted lines. A negative first line counts from the end.
func viewLines(ctx context.Context, file version, want lines, room int) (view, error) {
	total := countLines(file.content)
	if total == 0 {
		return view{file: file, text: "[empty file]"}, nil
	}
	if want.first < 0 {
		want = lines{first: total + 1 + want.first}
	}
	shown, err := readPage(ctx, strings.NewReader(file.content), want, room)
	if err != nil {
		return view{}, err
	}
	result := view{file: file, text: shown.text + shown.note(want, fmt.Sprint(total))}
	if !shown.cut {
		result.parts = []lines{shown.lines}
	}
	return result, nil
}

// viewNamed shows the symbols that a name, or a list of names, means.
func viewNamed(ctx context.Context, file version, names string) (view, error) {
	symbols := symbolsOf(file)
	if len(symbols) == 0 {
		shown, err := viewFile(ctx, file)
		shown.text = "[this file has no symbols]\n" + shown.text
		return shown, err
	}
	list := []string{names}
	if !strings.ContainsAny(names, "(<[") {
		list = strings.Split(strings.Trim(names, ","), ",")
	}
	var wanted []code.Symbol
	for _, name := range list {
		symbol, err := code.Find(symbols, name)
		if err != nil && len(file.content) <= maxDeclared { // cheaper to read than another try
			shown, err := viewFile(ctx, file)
			shown.text = fmt.Sprintf("[%q names no one symbol; this is the file]\n%s", name, shown.text)
			return shown, err
		} else if err != nil {
			return view{}, err
		}
		wanted = append(wanted, symbol)
	}
	return viewSymbols(ctx, file, symbols, wanted)
}

// viewSymbols shows symbols in whole lines; a long class, as its outline.
func viewSymbols(ctx context.Context, file version, all, wanted []code.Symbol) (view, error) {
	result := view{file: file}
	for _, symbol := range wanted {
		inside := slices.DeleteFunc(slices.Clone(all), func(other code.Symbol) bool { return other.Start < symbol.Start || other.End > symbol.End })
		var shown view
		if length := symbol.EndLine - symbol.StartLine + 1; length > maxWholeLines && len(inside) > 1 {
			shown = viewOutline(ctx, file, inside, length)
		} else {
			var err error
			if shown, err = viewLines(ctx, file, lines{symbol.StartLine, symbol.EndLine}, pageRoom(ctx)); err != nil {
				return view{}, err
			}
		}
		if result.text != "" {
			if len(result.text)+len(shown.text) > pageRoom(ctx) {
				result.text += "[no room for the other symbols; read them next]"
				break
			}
			result.text += "\n"
		}
		result.text, result.parts = result.text+shown.text, append(result.parts, shown.parts...)
	}
	return result, nil
}

// readHuge reads from a file that is too large for memory: by default, both its ends.
func readHuge(ctx context.Context, abs string, want lines) (string, error) {
	file, info, err := open(abs)
	if err != nil {
		return "", err
	}
	defer file.Close()
	start, err := io.ReadAll(io.NewSectionReader(file, 0, sniffLength))
	switch {
	case err != nil:
		return "", err
	case isBinary(string(start)):
		return "", errBinary(info)
	case want.first < 0:
		return lastLines(file, info.Size(), -want.first, pageRoom(ctx))
	case want == lines{}:
		half := min(glanceRoom, pageRoom(ctx)) / 2
		end, err := lastLines(file, info.Size(), glanceTail, half)
		return fmt.Sprintf("%s\n[... %s in all; use grep, or start_line (negative counts from the end) ...]\n%s",
			strings.TrimSuffix(tools.Head(legible(string(start)), half), "\n"), size(info.Size()), end), err
	}
	shown, err := readPage(ctx, file, want, pageRoom(ctx))
	return shown.text + shown.note(want, size(info.Size())), err
}

func errBinary(info fs.FileInfo) error {
	return fmt.Errorf("it is binary or UTF-16 (%s)", size(info.Size()))
}

func (s *Set) planCheck(_ context.Context, args tools.Args) (tools.Action, error) {
	return s.reading(args.Text("path"), func(ctx context.Context, abs string) (tools.Outcome, error) {
		file, err := load(abs, maxEditable)
		if err != nil {
			return tools.Outcome{}, s.failure("check", abs, err)
		}
		problems, fatal := describe(code.Check(ctx, abs, []byte(file.content)), file.content)
		switch {
		case problems != "":
			return tools.Outcome{Output: problems, Failed: fatal}, nil
		case code.Checkable(abs):
			return tools.Outcome{Output: "No syntax errors."}, nil
		case strings.HasPrefix(file.content, "#!"):
			return tools.Outcome{Output: "No syntax errors found; of scripts, only shell and Python ones are checked."}, nil
		}
		return tools.Outcome{}, fmt.Errorf("%s is of a kind that cannot be checked", s.name(abs))
	})
}
