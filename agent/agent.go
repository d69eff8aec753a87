// Package agent is the turn loop: ask the model, repair its reply, run its
// calls, and go round until it has answered. Chat, every role and the
// evaluation are this loop with other settings.
package agent

import (
	"context"
	"slices"
	"strings"
	"sync"

	"homecode/agent/check"
	"homecode/agent/history"
	"homecode/llama/chat"
	"homecode/tools"
)

// Thinking budgets for a step, in tokens.
const (
	ThinkOff  = 0
	ThinkLow  = 2048
	ThinkHigh = 8192
)

// Backend is a model behind a server. Restarts and the prompt cache happen behind it.
type Backend interface {
	// Info waits until the server is ready, and describes it. Its Window is never zero.
	Info(ctx context.Context) (chat.Info, error)
	// Chat works as chat.Client.Stream does.
	Chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error)
	// Count returns the size of a request's prompt, or an error if the server cannot count.
	Count(ctx context.Context, request chat.Request) (int, error)
	// Prefill says, without blocking, that a request will start like this one,
	// whose last message is not finished.
	Prefill(request chat.Request)
}

// Agent holds one conversation with a model. Its fields may change between
// turns. Only Steer may be called while a turn runs.
type Agent struct {
	Backend Backend
	System  string
	Tools   *tools.Box
	Gate    *tools.Gate
	History *history.Conversation
	Emit    func(Event)

	// Opening, if set, gives the facts that open a conversation, and each digest of one.
	Opening func(ctx context.Context) string
	// Checker, if set, checks changes that the model has not tested.
	Checker *check.Checker
	// Forgot, if set, is told when compaction has taken messages away.
	Forgot func()

	// Think is the thinking budget of a step.
	Think int
	// MaxTokens caps a reply. Zero sizes the cap by the room that is left.
	MaxTokens   int
	Temperature *float64
	// MaxSteps bounds a turn's requests. Zero means defaultSteps.
	MaxSteps int
	// Conclude makes the last permitted step an answer instead of a call.
	Conclude bool
	// NoAutoCompact lets a full window end the turn.
	NoAutoCompact bool
	// Background makes requests give way to a user who waits for the same server.
	Background bool

	meter    meter
	steering steering
	unsaved  bool
}

// Input is a message to the model.
type Input struct {
	// Text is the user's own words, which compaction keeps.
	Text string
	// Context goes before them: attached files and notes from the program.
	Context string
	// Admitted, if set, is called once the message is in the conversation. One that is too long never is.
	Admitted func()
}

// Ending is how a turn ended.
type Ending struct {
	Done
	// Answer is the model's last text.
	Answer string
}

// Draft lets the server read ahead while the next message is being typed.
func (a *Agent) Draft(ctx context.Context, input Input) {
	a.Backend.Prefill(a.Next(ctx, input))
}

// Next returns the request that the input would start its turn with.
func (a *Agent) Next(ctx context.Context, input Input) chat.Request {
	return a.request(a.with(a.message(ctx, input)))
}

// Steer hands the running turn a message for its next step. It reports false if no turn can take it.
func (a *Agent) Steer(text string) bool { return a.steering.offer(text) }

// Used estimates how many tokens of the window the conversation fills.
func (a *Agent) Used() int { return a.meter.estimate(weigh(a.request(a.History.Entries()))) }

// message puts the typed words last, so that what was read ahead stays a prefix as they grow.
func (a *Agent) message(ctx context.Context, input Input) history.Entry {
	parts := []string{input.Context}
	if len(a.History.Entries()) == 0 && a.Opening != nil {
		parts = []string{a.Opening(ctx), input.Context}
	}
	parts = append(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), input.Text)
	entry := userEntry(strings.Join(parts, "\n\n"))
	if input.Text != "" {
		entry.Said = []string{input.Text}
	}
	return entry
}

// with returns the conversation as it would be with more entries.
func (a *Agent) with(entries ...history.Entry) []history.Entry {
	return history.Extend(slices.Clip(a.History.Entries()), entries...)
}

func (a *Agent) request(entries []history.Entry) chat.Request {
	messages := make([]chat.Message, 0, len(entries)+1)
	messages = append(messages, chat.Message{Role: chat.System, Content: a.System})
	for _, entry := range entries {
		messages = append(messages, entry.Message)
	}
	return chat.Request{
		Messages: messages, Tools: a.Tools.Schemas(),
		ThinkingBudget: a.Think, Temperature: a.Temperature, Background: a.Background,
	}
}

func (a *Agent) add(entry history.Entry) { a.noteSave(a.History.Add(entry)) }

// noteSave tells the user once when the conversation stops reaching the disk.
func (a *Agent) noteSave(err error) {
	if err != nil && !a.unsaved {
		a.Emit(Notice{Text: err.Error() + ". It is kept in memory, and saved as soon as that works again."})
	}
	a.unsaved = err != nil
}

func userEntry(text string) history.Entry {
	return history.Entry{Message: chat.Message{Role: chat.User, Content: text}}
}

func resultEntry(call chat.Call, text string) history.Entry {
	return history.Entry{Message: chat.Message{Role: chat.ToolResult, CallID: call.ID, Content: text}}
}

// steering holds the messages that arrive during a turn.
type steering struct {
	mutex   sync.Mutex
	open    bool
	waiting []string
}

func (s *steering) offer(text string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.open {
		s.waiting = append(s.waiting, text)
	}
	return s.open
}

// take returns the waiting messages. With none waiting, open says whether more are accepted.
func (s *steering) take(open bool) []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	waiting := s.waiting
	s.waiting, s.open = nil, open || len(waiting) > 0
	return waiting
}
