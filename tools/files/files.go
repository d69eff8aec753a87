// Package files holds the tools that read and change files. Every change is
// checked and shown as a diff before it is saved, and is saved atomically.
package files

import (
	"context"
	"sync"

	"homecode/tools"
	"homecode/tools/code"
)

// Set is the file tools of one conversation. It is safe for concurrent use.
type Set struct {
	ws tools.Workspace

	mu sync.Mutex
	// seen holds what the model knows of each file, by absolute path.
	seen map[string]sighting
	// refused holds, oldest first, the edits that save_anyway can apply: one a file at most.
	refused []change
}

// New returns the file tools for a workspace.
func New(ws tools.Workspace) *Set { return &Set{ws: ws, seen: map[string]sighting{}} }

// Forget starts a new conversation, which has read nothing.
func (s *Set) Forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.seen)
	s.refused = nil
}

// Tools returns the tools. The first four belong in the prompt.
func (s *Set) Tools() []tools.Tool {
	all := s.declarations()
	for i, tool := range all {
		all[i].Plan = func(ctx context.Context, args tools.Args) (tools.Action, error) {
			action, err := tool.Plan(code.WithWorkspace(ctx, s.ws), args)
			if run := action.Run; run != nil {
				action.Run = func(ctx context.Context) (tools.Outcome, error) { return run(code.WithWorkspace(ctx, s.ws)) }
			}
			return action, err
		}
	}
	return all
}

func (s *Set) declarations() []tools.Tool {
	path := tools.Param{Name: "path"}
	symbol := tools.Param{Name: "symbol", Help: "a name from the outline; a method is Type.method"}
	return []tools.Tool{{
		Name: "read_file", Summary: "Read a file, one symbol or some lines. Long files give an outline.",
		Params: []tools.Param{
			path,
			{Name: "symbol", Optional: true, Help: symbol.Help + "; commas part several"},
			{Name: "start_line", Type: tools.Integer, Optional: true, Help: "from 1; -50 gives the last 50 lines"},
			{Name: "end_line", Type: tools.Integer, Optional: true, Help: "the last line wanted"},
		},
		Reads: true, Plan: s.planRead,
	}, {
		Name: "edit_file", Summary: "Replace old, which must occur once, with new.",
		Params: []tools.Param{path, {Name: "old", Help: "text copied from the file"}, {Name: "new", Help: "its whole replacement; empty deletes it"}},
		Plan:   s.planEdit,
	}, {
		Name: "edit_symbol", Summary: "Replace a whole function, class or Type.method with code.",
		Params: []tools.Param{path, symbol, {Name: "code", Help: "the whole new definition"}},
		Plan:   s.planEditSymbol,
	}, {
		Name: "write_file", Summary: "Create or overwrite a file.",
		Help:   "Missing folders are made. Read all of a file before you overwrite it. Send a long file in pieces with append_file.",
		Params: []tools.Param{path, {Name: "content"}},
		Plan:   s.planWrite,
	}, {
		Name: "append_file", Summary: "Add text to the end of a file, or start one.",
		Help:   "A long file may arrive in pieces, each of whole lines.",
		Params: []tools.Param{path, {Name: "content"}},
		Plan:   s.planAppend,
	}, {
		Name: "insert_symbol", Summary: "Add a function, class or method to a file.",
		Params: []tools.Param{path, {Name: "code"}, {Name: "after", Optional: true, Help: "the symbol that it follows; the file's end by default"}},
		Plan:   s.planInsertSymbol,
	}, {
		Name: "delete_symbol", Summary: "Delete a symbol with its doc comment.",
		Params: []tools.Param{path, symbol},
		Plan:   s.planDeleteSymbol,
	}, {
		Name: "rename", Summary: "Rename an identifier across files, except in strings and comments.",
		Help:   "It knows no types: everything with that name is renamed. To rename a file, use mv.",
		Params: []tools.Param{{Name: "old"}, {Name: "new"}, {Name: "path", Optional: true, Help: "a file or folder; the whole project by default"}},
		Plan:   s.planRename,
	}, {
		Name: "check_syntax", Summary: "List a file's syntax errors.",
		Params: []tools.Param{path},
		Reads:  true, Plan: s.planCheck,
	}, {
		Name: "save_anyway", Summary: "Apply an edit that a check refused, when the check is wrong.",
		Params: []tools.Param{{Name: "path", Optional: true, Help: "the file; that of the last refused edit by default"}},
		Plan:   s.planSaveAnyway,
	}, {
		Name: "mkdir", Summary: "Make a folder and its parents.",
		Params: []tools.Param{path},
		Plan:   s.planMkdir,
	}, {
		Name: "mv", Summary: "Move or rename a file or folder. Never overwrites.",
		Params: []tools.Param{{Name: "source"}, {Name: "destination", Help: "the new path, or a folder to move it into"}},
		Plan:   s.planMove,
	}, {
		Name: "rm", Summary: "Remove a file, or a folder with all in it.",
		Params: []tools.Param{path},
		Plan:   s.planRemove,
	}}
}
