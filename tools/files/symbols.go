package files

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"homecode/tools"
	"homecode/tools/code"
)

// source loads a file that is to be edited by symbol.
func (s *Set) source(ctx context.Context, path string) (version, error) {
	file, err := s.existing(ctx, path)
	if err == nil && !code.HasSymbols(file.abs) {
		err = fmt.Errorf("%s has no symbols; use edit_file", s.name(file.abs))
	}
	return file, err
}

func (s *Set) planEditSymbol(ctx context.Context, args tools.Args) (tools.Action, error) {
	if strings.TrimSpace(args.Text("code")) == "" {
		return tools.Action{}, errors.New("code is empty; give the whole new definition, or call delete_symbol")
	}
	return s.planSymbolChange(ctx, args, "Replaced", func(file version, name string) ([]byte, error) {
		return code.Replace(file.abs, []byte(file.content), name, encodedLike(file.content, args.Text("code")))
	})
}

func (s *Set) planDeleteSymbol(ctx context.Context, args tools.Args) (tools.Action, error) {
	return s.planSymbolChange(ctx, args, "Deleted", func(file version, name string) ([]byte, error) {
		return code.Delete(file.abs, []byte(file.content), name)
	})
}

func (s *Set) planSymbolChange(ctx context.Context, args tools.Args, verb string, edit func(version, string) ([]byte, error)) (tools.Action, error) {
	file, err := s.source(ctx, args.Text("path"))
	if err != nil {
		return tools.Action{}, err
	}
	name := args.Text("symbol")
	after, err := edit(file, name)
	if err != nil {
		return tools.Action{}, err
	}
	// A symbol edit quotes nothing, so it would silently undo someone else's change.
	if seen, found := s.sighting(file.abs); found && seen.content != file.content {
		if symbolText(file.abs, seen.content, name) != symbolText(file.abs, file.content, name) {
			return tools.Action{}, fmt.Errorf("%s has changed since you read %s; read it again first", name, s.name(file.abs))
		}
	}
	return s.propose(ctx, change{version: file, after: string(after), done: fmt.Sprintf("%s %s in %s.", verb, name, s.name(file.abs))}, "")
}

// symbolText returns a symbol's words, which a formatter leaves alone, or "" if there is no such symbol.
func symbolText(abs, content, name string) string {
	symbol, err := code.Find(symbolsOf(version{abs: abs, content: content}), name)
	if err != nil {
		return ""
	}
	return strings.Join(strings.Fields(content[symbol.Start:symbol.End]), "")
}

// symbolsOf returns none for a file that cannot be parsed, which then counts as plain text.
func symbolsOf(file version) []code.Symbol {
	symbols, _ := code.Symbols(file.abs, []byte(file.content))
	return symbols
}

func (s *Set) planInsertSymbol(ctx context.Context, args tools.Args) (tools.Action, error) {
	file, err := s.source(ctx, args.Text("path"))
	if err != nil {
		return tools.Action{}, err
	}
	after, err := code.Insert(file.abs, []byte(file.content), encodedLike(file.content, args.Text("code")), args.Text("after"))
	if err != nil {
		return tools.Action{}, err
	}
	return s.propose(ctx, change{version: file, after: string(after), done: "Added to " + s.name(file.abs) + "."}, "")
}
