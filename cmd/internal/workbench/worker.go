package workbench

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"homecode/agent"
	"homecode/agent/check"
	"homecode/agent/emotion"
	"homecode/agent/history"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/llama/chat"
	"homecode/personas"
	"homecode/tools"
	"homecode/tools/files"
	"homecode/tools/search"
	"homecode/tools/shell"
)

const (
	// bytesPerToken is a usual figure for code and prose.
	bytesPerToken = 4
	// maxAttached bounds, in bytes, what a message's mere mention of files makes the server read.
	maxAttached = 12 << 10
)

// Worker is an agent in a role.
type Worker struct {
	*agent.Agent
	Role         personas.Role
	Instructions Instructions
	// Conversations is where this role's conversations in this project are kept.
	Conversations history.Store

	bench     *Workbench
	workspace tools.Workspace
	files     *files.Set
	shell     *shell.Shell
	// character is set for a role that has speak_turn.
	character *emotion.Character
	// opening is made once a conversation, so that what was read ahead stays true.
	opening string
	notes   []string
}

// Hire returns an agent in a role, at the start of a new conversation.
func (w *Workbench) Hire(roleName string, backend agent.Backend) (*Worker, error) {
	return w.hire(roleName, backend, false)
}

func (w *Workbench) hire(roleName string, backend agent.Backend, inRoom bool) (*Worker, error) {
	every, err := w.everyTool()
	if err != nil {
		return nil, err
	}
	role, err := personas.Roles(w.Config.Paths.Config).Role(roleName, every.names())
	if err != nil {
		return nil, err
	}
	worker := &Worker{bench: w, Role: role, shell: w.Shell, Conversations: history.Store(filepath.Join(w.State, "conversations", role.Name))}
	if worker.workspace, err = w.workspace(role); err != nil {
		return nil, err
	}
	if worker.workspace.Sealed || worker.workspace.Writable != w.Workspace.Writable {
		worker.shell = w.newShell(worker.workspace)
	}
	worker.files = files.New(worker.workspace)
	if slices.Contains(slices.Concat(role.Tools, role.MoreTools), emotion.SpeakTool) {
		worker.character = emotion.Open(w.RoleDir(role.Name))
		if _, err := worker.character.State(); err != nil {
			return nil, err
		}
	}
	set, err := worker.toolset(inRoom)
	if err != nil {
		return nil, err
	}
	worker.Agent = &agent.Agent{
		Backend: backend, Tools: set.box(role), Gate: w.Gate, Emit: w.Show, Opening: worker.openingFacts, Forgot: worker.files.Forget,
		Think: Budget(w.Config.Think), MaxTokens: w.Config.MaxTokens, NoAutoCompact: !w.Config.AutoCompact,
	}
	return worker, worker.Begin(worker.Conversations.Create())
}

// CheckGrants refuses a grant for a tool that does not exist, which would silently allow nothing.
func (w *Workbench) CheckGrants() error {
	if len(w.Allowed) == 0 {
		return nil
	}
	every, err := w.everyTool()
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(every.names(), func(name string) bool { return name == "mcp" || name == "personas" })
	for _, grant := range w.Allowed {
		if name, _, _ := strings.Cut(grant.Tool, "."); !slices.Contains(names, name) {
			return fmt.Errorf("--allow: there is no tool %q; try %s", grant.Tool, cmp.Or(tools.Nearest(name, names), "one of "+strings.Join(names, ", ")))
		}
	}
	return nil
}

// Budget returns the tokens of thought that a level allows a step.
func Budget(level config.Think) int {
	return map[config.Think]int{config.ThinkOff: agent.ThinkOff, config.ThinkLow: agent.ThinkLow, config.ThinkHigh: agent.ThinkHigh}[level]
}

// Begin switches to a conversation, new or stored, and reads the persona and the project's instructions afresh.
func (k *Worker) Begin(conversation *history.Conversation) error {
	prompt := []string{k.Role.Prompt}
	if k.Role.Voice {
		if err := k.bench.startVoice(conversation); err != nil {
			return err
		}
		prompt = append(prompt, k.bench.Voice.Prompt())
	}
	if err := k.ReadProject(); err != nil {
		return err
	}
	if k.Instructions.Text != "" {
		prompt = append(prompt, "The project's instructions:\n"+k.Instructions.Text)
	}
	var err error
	if k.History != nil {
		err = k.History.Close()
	}
	if k.character != nil {
		conversation = &history.Conversation{}
	}
	k.System, k.History, k.opening, k.notes = strings.Join(prompt, "\n\n"), conversation, "", nil
	k.files.Forget()
	return err
}

func (w *Workbench) startVoice(conversation *history.Conversation) error {
	name, evolve := cmp.Or(w.Config.Persona, personas.Default), w.Config.Evolve
	if w.Voice.Name() != "" {
		name, evolve = w.Voice.Name(), w.Voice.Evolves()
	}
	if err := w.Voice.Start(name, evolve); err != nil { // a deleted file must not lock the user out
		w.Screen.Print(ui.Warning, err.Error()+"\nUsing the default persona.")
		if err := w.Voice.Start(personas.Default, false); err != nil {
			return err
		}
	}
	var spoken []string
	for _, entry := range conversation.Entries() {
		spoken = append(spoken, entry.Content)
	}
	w.Voice.Resumed(spoken)
	return nil
}

// ReadProject reads the project's instructions and its check. The system prompt changes only with Begin.
func (k *Worker) ReadProject() (err error) {
	if k.Role.Reads == personas.Own {
		return nil
	}
	if k.Instructions, err = k.bench.instructions(); err != nil {
		return err
	}
	stored, err := k.bench.settings()
	if err != nil || !k.has("bash") {
		return err
	}
	k.Checker = &check.Checker{Workspace: k.workspace, Command: k.Instructions.Check, Dir: k.Instructions.CheckDir, Run: k.runCheck, Installed: Installed}
	if stored.Check != "" {
		k.Checker.Command, k.Checker.Dir = stored.Check, k.workspace.Project
	}
	return nil
}

// Installed reports whether a program is on PATH.
func Installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

// runCheck passes the gate as a call of bash, so that the same grants cover it.
func (k *Worker) runCheck(ctx context.Context, command string) tools.Result {
	plan := func(context.Context, tools.Args) (tools.Action, error) {
		return k.shell.Command(command, check.TimeLimit)
	}
	result := k.Gate.Run(ctx, adjusted(tools.Tool{Name: "bash", Plan: plan}, k.confine), nil)
	if shell.TimedOut(result.Output) {
		result.Status = tools.Declined // a slow check has not failed
	}
	return result
}

// openingFacts returns what opens a conversation, and each digest of it.
func (k *Worker) openingFacts(ctx context.Context) string {
	if k.opening == "" || len(k.History.Entries()) > 0 {
		k.opening = "Today is " + time.Now().Format(time.DateOnly) + "."
		if k.Role.Reads != personas.Own {
			k.opening += " Files here:\n" + cmp.Or(strings.TrimSpace(search.Map(ctx, k.workspace)), "none")
		}
		k.opening += k.belongings()
	}
	if k.Role.Voice && len(k.History.Entries()) > 0 {
		return strings.TrimSpace(k.opening + "\n\n" + k.bench.Voice.Reminder())
	}
	return k.opening
}

// Status returns the status line while this worker uses a server.
func (k *Worker) Status(server chat.Info) ui.Status {
	status := ui.Status{
		Model: server.Model, Window: server.Window, Used: k.Used(), Persona: k.Role.Name,
		MaxTokens: k.Cap(), Thoughts: k.bench.Config.Thoughts, Timings: k.bench.Config.Timings,
	}
	if k.Role.Voice {
		status.Persona = k.bench.Voice.Name()
	}
	return status
}

// Cap returns the cap on a reply as the user writes it.
func (k *Worker) Cap() string {
	if k.MaxTokens == 0 {
		return "auto"
	}
	return strconv.Itoa(k.MaxTokens)
}

// Note adds something that the model should know to the next message.
func (k *Worker) Note(text string) { k.notes = append(k.notes, text) }

// input adds the notes, and what the message names if the role may read it.
func (k *Worker) input(ctx context.Context, text string, window int) (agent.Input, files.Attachments) {
	parts := slices.Clone(k.notes)
	if k.Role.Voice {
		parts = append(parts, k.bench.Voice.News())
	}
	var attached files.Attachments
	if text != "" && k.has("read_file") {
		attached = k.files.Attach(ctx, text, min(maxAttached, window*bytesPerToken/6))
	}
	parts = append(parts, strings.TrimSpace(attached.Text))
	if k.character != nil {
		briefing, _ := k.character.Briefing() // the turn's end reports a faulty file
		parts = append(parts, briefing)
	}
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return agent.Input{Text: text, Context: strings.Join(parts, "\n\n")}, attached
}

// ReadAhead lets the server read an unsent message, given the size of its window.
func (k *Worker) ReadAhead(ctx context.Context, text string, window int) {
	input, _ := k.input(ctx, text, window)
	k.Draft(ctx, input)
}

// Send runs one turn, which undo takes back as one.
func (k *Worker) Send(ctx context.Context, text string) agent.Ending {
	return k.send(ctx, text, k.History.ID(), text)
}

// send files the turn's changes in the undo log under a conversation and a label.
func (k *Worker) send(ctx context.Context, text, conversation, label string) agent.Ending {
	server, err := k.Backend.Info(ctx)
	if tokens := len(k.Instructions.Text) / bytesPerToken; err == nil && tokens > server.Window/2 {
		err = fmt.Errorf("%s takes about %d tokens, more than half of the context window of %d. Shorten it, or use a larger context",
			strings.Join(k.Instructions.Files, " with "), tokens, server.Window)
	}
	if err != nil {
		done := agent.Stopped(err)
		k.Emit(done)
		return agent.Ending{Done: done}
	}
	input, attached := k.input(ctx, text, server.Window)
	input.Admitted = func() {
		if attached.Sent(); len(attached.Names) > 0 {
			k.Emit(agent.Notice{Text: "Attached " + strings.Join(attached.Names, ", ")})
		}
		if k.notes = nil; k.Role.Voice {
			k.bench.Voice.Told()
		}
	}
	defer func(emit func(agent.Event)) { k.Emit = emit }(k.Emit)
	if k.character != nil {
		k.Emit = k.voiced(text, k.Emit)
	}
	if k.Role.Writes == personas.Own {
		k.Emit = k.pointing(k.Emit)
	}
	k.bench.Journal.Begin(conversation, label)
	return k.Turn(ctx, input)
}
