// Package repl turns what the user types into turns and commands. It is the
// ui.Handler of chat and of every role, on either screen.
package repl

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"homecode/agent"
	"homecode/cmd/internal/launch"
	"homecode/cmd/internal/ui"
	"homecode/cmd/internal/workbench"
	"homecode/tools"
	"homecode/tools/search"
)

const (
	// maxShared bounds, in bytes, how much of a !command's output the model is shown.
	maxShared = 2000
	// completionTime bounds the search for an @path.
	completionTime = 300 * time.Millisecond
)

// REPL is one user's conversation with one worker.
type REPL struct {
	bench  *workbench.Workbench
	worker *workbench.Worker
	server *launch.Server
	screen ui.Screen

	// busy is held while the worker is in use, and by reading ahead.
	busy sync.Mutex
	// drafted holds a signal that draft has changed.
	drafted    chan struct{}
	draftMutex sync.Mutex
	draft      string
	// unfinished is why the latest turn that did not finish ended.
	unfinished agent.Reason
}

// New returns the handler for a worker.
func New(bench *workbench.Workbench, worker *workbench.Worker, server *launch.Server) *REPL {
	r := &REPL{bench: bench, worker: worker, server: server, screen: bench.Screen, drafted: make(chan struct{}, 1), unfinished: agent.Finished}
	worker.Emit = r.show
	r.showStatus()
	return r
}

// Ending returns Finished if every turn did, else why the latest of the others ended.
func (r *REPL) Ending() agent.Reason { return r.unfinished }

// Start brings the server up, so that it is ready before the first message.
func (r *REPL) Start(ctx context.Context) error {
	return r.Work(func() error {
		_, err := r.server.Info(ctx)
		return err
	})
}

// Announce says which of the project's files joined the system prompt.
func (r *REPL) Announce() {
	if files := r.worker.Instructions.Files; len(files) > 0 {
		r.screen.Print(ui.Notice, "Using "+strings.Join(files, " and "))
	}
}

// Submit implements ui.Handler.
func (r *REPL) Submit(ctx context.Context, line string) error {
	return r.Work(func() error {
		trimmed := strings.TrimSpace(line)
		if command, isShell := strings.CutPrefix(trimmed, "!"); isShell {
			return r.runShell(ctx, command)
		}
		if name, argument, isCommand := ui.SplitCommand(trimmed); isCommand {
			return r.runCommand(ctx, name, argument)
		}
		r.Send(ctx, line)
		return nil
	})
}

// Send runs a turn on a text, whatever it starts with.
func (r *REPL) Send(ctx context.Context, text string) {
	if ending := r.worker.Send(ctx, text); ending.Reason != agent.Finished {
		r.unfinished = ending.Reason
	}
}

// Work runs something that uses the worker, and then has the server read up to the next message.
func (r *REPL) Work(do func() error) error {
	r.busy.Lock()
	defer r.busy.Unlock()
	defer r.signalDraft()
	defer r.showStatus()
	return do()
}

// Steer implements ui.Handler. Commands wait for the turn's end.
func (r *REPL) Steer(line string) bool { return !isControl(line) && r.worker.Steer(line) }

func isControl(line string) bool {
	line = strings.TrimSpace(line)
	_, _, isCommand := ui.SplitCommand(line)
	return isCommand || strings.HasPrefix(line, "!")
}

// Draft implements ui.Handler.
func (r *REPL) Draft(text string) {
	if isControl(text) {
		return
	}
	r.draftMutex.Lock()
	r.draft = text
	r.draftMutex.Unlock()
	r.signalDraft()
}

func (r *REPL) signalDraft() {
	select {
	case r.drafted <- struct{}{}:
	default:
	}
}

// ReadAhead keeps homecode's own server up with the draft until ctx ends.
func (r *REPL) ReadAhead(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.drafted:
		}
		r.busy.Lock()
		r.draftMutex.Lock()
		text := r.draft
		r.draftMutex.Unlock()
		if r.server.Owned() && ctx.Err() == nil {
			r.worker.ReadAhead(ctx, text, r.server.Known().Window)
		}
		r.busy.Unlock()
	}
}

// Close saves the conversation, and the server's cache of it.
func (r *REPL) Close() error {
	r.busy.Lock()
	defer r.busy.Unlock()
	r.saveCache()
	return r.worker.History.Close()
}

func (r *REPL) saveCache() {
	if len(r.worker.History.Entries()) > 0 {
		r.server.Save(r.worker.Next(context.Background(), agent.Input{}))
	}
}

// Complete implements ui.Handler.
func (r *REPL) Complete(input string) []ui.Completion {
	word := input[strings.LastIndexAny(input, " \t\n")+1:]
	prefix, isPath := strings.CutPrefix(word, "@")
	if !isPath {
		return r.completeCommand(input, word)
	}
	ctx, cancel := context.WithTimeout(context.Background(), completionTime)
	defer cancel()
	var completions []ui.Completion
	for _, path := range search.Paths(ctx, r.bench.Workspace, prefix) {
		completions = append(completions, ui.Completion{Word: "@" + path})
	}
	return completions
}

// runShell runs the user's own command, and lets the model see it with the next message.
func (r *REPL) runShell(ctx context.Context, command string) error {
	if strings.TrimSpace(command) == "" {
		return errors.New("write a command after the !, as in !git status")
	}
	outcome, err := r.bench.Shell.RunAsUser(ctx, command)
	if err != nil {
		return err
	}
	r.screen.Print(ui.Plain, outcome.Output)
	r.worker.Note(fmt.Sprintf("The user ran `%s`:\n%s", command, tools.Bound(outcome.Output, maxShared)))
	return nil
}

func (r *REPL) show(event agent.Event) {
	r.bench.Show(event)
	switch event.(type) {
	case agent.Usage, agent.ToolResult:
		r.showStatus()
	}
}

func (r *REPL) showStatus() { r.screen.Status(r.worker.Status(r.server.Known())) }
