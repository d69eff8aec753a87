// Package lisa is an agent who goes on living when nobody talks to her. The
// program holds her states, goals, memory and clock; the model makes only the
// next small decision.
package lisa

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"homecode/agent"
	"homecode/agent/history"
	"homecode/tools"
	"homecode/tools/memory"
	"homecode/tools/memory/entries"
)

// Options says where and how Lisa lives.
type Options struct {
	// Mind is the folder of her mind.
	Mind string
	// Fast shortens her days, nights and pauses.
	Fast bool
	// Cycles ends Live after so many waking cycles and the night that they earn. Zero is never.
	Cycles  int
	Backend agent.Backend
	// Lookups are her ways online. Without any she is offline. Each takes a
	// query as its first argument, and the encyclopedia comes first.
	Lookups []tools.Tool
	// Think is the thinking budget of a step with tools.
	Think int
}

// Kind is what sort of thing an Event shows.
type Kind int

// The kinds of events.
const (
	Notice Kind = iota
	Speech
	Thought
	ToolUse
	Sleep
)

// Event is a piece of a line. The pieces of one line share a Kind.
type Event struct {
	Kind Kind
	Text string
	// More means that the line goes on.
	More bool
}

// The keys of her counters in state.md.
const (
	cyclesKey     = "cycles today"
	nightsKey     = "nights"
	sleptOnKey    = "last memory slept on"
	diaryKey      = "last memory in the diary"
	speakerKey    = "speaker"
	remarksKey    = "unanswered remarks"
	askWaitKey    = "replies before the next ask"
	justAskedKey  = "just asked"
	toldOnlineKey = "told of look-ups"
	noteSumKey    = "checksum of the last note"
)

// Lisa is one mind, open. Her methods are safe for concurrent use.
type Lisa struct {
	options Options
	rhythm  rhythm
	emit    func(Event)
	now     func() time.Time
	lock    *flock.Flock
	box     *tools.Box

	memories       *memory.Store
	goals, asks    ledger
	people, dreams *entries.File

	attention attention

	// busy is held through each thing that she does, and guards the rest.
	busy         sync.Mutex
	outing       outing
	talking      bool
	exchanges    []history.Entry
	night        *night
	stayAwake    bool
	sentToBed    bool
	lived        int // waking cycles of this run
	spokenTo     time.Time
	offlineUntil time.Time
	noSchemas    bool
	trouble      string // the last failure shown
}

// Open wakes the mind in a folder, or starts one. It refuses a mind that is
// open elsewhere, or that a later release wrote. emit gets one event at a time.
func Open(options Options, emit func(Event)) (*Lisa, error) {
	l := &Lisa{
		options: options, rhythm: newRhythm(options.Fast), emit: emit, now: time.Now, spokenTo: time.Now(),
		memories: memory.Open(options.Mind), lock: flock.New(filepath.Join(options.Mind, ".lock")),
	}
	l.memories.Now = func() time.Time { return l.now() }
	l.attention.changed = make(chan struct{}, 1)
	l.goals = l.newLedger("goals", "Goals", []string{open}, []string{closed})
	l.asks = l.newLedger("asks", "Questions for you", []string{waiting, asked}, []string{answered, stale})
	l.people = entries.Open(l.path("people"), "People")
	l.dreams = entries.Open(l.path("dreams"), "Dreams")
	l.box = l.toolbox()
	if err := l.claim(); err != nil {
		return nil, errors.Join(fmt.Errorf("open Lisa's mind: %w", err), l.Close())
	}
	return l, nil
}

func (l *Lisa) claim() error {
	if l.options.Mind == "" {
		return errors.New("no folder was named")
	}
	if err := l.memories.Check(); err != nil {
		return err
	}
	if err := os.MkdirAll(l.options.Mind, 0o700); err != nil {
		return err
	}
	if locked, err := l.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("another Lisa is already running in %s: quit her first, or name another folder with --mind", l.options.Mind)
	}
	if err := l.memories.Found(foundingMemories()); err != nil {
		return err
	}
	if len(l.options.Lookups) == 0 || l.state().Field(toldOnlineKey) != "" {
		return nil
	}
	l.say(Notice, "Lisa goes online: she sends look-ups, which can draw on what you tell her, to Wikipedia and a web search service. Start her with --offline to turn that off.")
	return l.setState(func(state *entries.Entry) { state.Set(toldOnlineKey, "yes") })
}

// Close lets another Lisa have the folder. All that she knows is on disk already.
func (l *Lisa) Close() error { return l.lock.Close() }

func (l *Lisa) path(name string) string { return filepath.Join(l.options.Mind, name+".md") }

func (l *Lisa) say(kind Kind, text string) { l.emit(Event{Kind: kind, Text: text}) }

// state returns her counters. If they cannot be read, her next use of a memory reports it.
func (l *Lisa) state() entries.Entry {
	if document, err := l.memories.State().Read(); err == nil {
		return document.Top
	}
	return entries.Entry{}
}

func (l *Lisa) setState(change func(state *entries.Entry)) error {
	if err := l.memories.Check(); err != nil {
		return err
	}
	return l.memories.State().Update(func(document *entries.Document) error {
		change(&document.Top)
		return nil
	})
}

func (l *Lisa) count(key string) error {
	return l.setState(func(state *entries.Entry) { state.SetInt(key, state.Int(key)+1) })
}

func (l *Lisa) remember(tag, text string) error {
	_, err := l.memories.Add(text, tag)
	return err
}
