package cache

import (
	"context"
	"errors"
	"slices"
	"time"

	"homecode/llama"
	"homecode/llama/chat"
)

const (
	// minSaved is the fewest tokens that are worth a file.
	minSaved = 64
	// minGain is the fewest tokens that a file must gain over the slot.
	minGain = 16
	// restoreSpeedup is about how much faster a token is restored than read, on a GPU.
	restoreSpeedup = 16
	// minParked is the fewest tokens that are worth a swap with the server's RAM.
	minParked = 256
	maxParked = 8

	// The server cannot be interrupted within a step, so idle work takes small ones.
	fullStep    = 512
	cpuIdleStep = 64

	// patience bounds each step, save and restore.
	patience = 5 * time.Minute
)

// session is the work done under one lease.
type session struct {
	*llama.Lease
	backend *Backend
	slot    llama.Slot
	store   store
	// held is what the slot holds. It is unknown while it has no tokens.
	held contents
	// used is false while the slot is as the server made it.
	used bool
	// recalling makes the next request one that names no slot.
	recalling bool
	// restored is the file that was loaded, and tokensRead what has been read, under this lease.
	restored   *entry
	tokensRead int
	worked     bool
}

func (s *session) plain() bool { return s.Status.Settings.Class == llama.Plain }

func (s *session) rewindsFreely() bool { return s.plain() || s.Status.Settings.FullWindow }

func (s *session) reusable(c contents, prompt []int32) int {
	return c.reusable(prompt, s.rewindsFreely())
}

// steady returns the context for a short step that is worth more finished than cancelled.
func (s *session) steady() (context.Context, context.CancelFunc) {
	s.worked = true
	return context.WithTimeout(context.WithoutCancel(s.Context), patience)
}

// warm gives the slot the best start on prompt that there is: what it holds, a
// conversation that the server has parked, or a file.
func (s *session) warm(prompt []int32) error {
	have := s.reusable(s.held, prompt)
	if len(prompt)-have <= minGain && have > 0 || s.held.replied && have == len(s.held.tokens) {
		return nil
	}
	for {
		file, gain := s.bestFile(prompt)
		if parked, ok := s.backend.takeParked(func(c contents) bool { return s.reusable(c, prompt) >= max(have, gain)+minParked }); ok {
			err := s.clear()
			s.held, s.recalling = parked, true
			return err
		}
		// A file that is about as good as the slot lets the slot's conversation be parked.
		if gain < have+minGain && (!s.worthParking(prompt) || gain < max(minGain, have-have/8)) {
			break
		}
		if err := s.restore(file); s.restored != nil || err != nil {
			return err
		}
		have = s.reusable(s.held, prompt)
	}
	unknown := len(s.held.tokens) == 0 && s.used && !s.plain()
	if unknown || have < minSaved && s.worthParking(prompt) || commonPrefix(s.held.tokens, prompt) < s.held.floor {
		return s.clear()
	}
	return nil
}

// bestFile returns the saved state that gains most on prompt, less the cost of loading it.
func (s *session) bestFile(prompt []int32) (best entry, gain int) {
	for _, e := range s.store.entries() {
		// A file holds no checkpoints, so only a plain one can be used in part.
		if !s.plain() && !hasPrefix(prompt, e.tokens) || s.backend.refused(e.name) {
			continue
		}
		if worth := commonPrefix(e.tokens, prompt) - len(e.tokens)/restoreSpeedup; worth > gain {
			best, gain = e, worth
		}
	}
	return best, gain
}

// worthParking reports whether prompt would displace most of a conversation that may be wanted again.
func (s *session) worthParking(prompt []int32) bool {
	if len(s.held.tokens) == 0 {
		return s.Status.Parks && s.Last == llama.UsedByOther
	}
	lost := len(s.held.tokens) - commonPrefix(s.held.tokens, prompt)
	return s.Status.Parks && lost >= max(minParked, len(s.held.tokens)/4)
}

// clear empties the slot. A server that parks keeps what it held.
func (s *session) clear() error {
	ctx, cancel := s.steady()
	defer cancel()
	slot := s.slot
	if s.Status.Parks {
		slot.ID = llama.AnySlot
		s.backend.park(s.held)
	}
	s.held, s.used, s.Last = contents{}, false, llama.UsedByMe
	err := slot.Clear(ctx)
	s.used = err != nil
	return err
}

// restore loads a file. A bad one is removed, and is no error.
func (s *session) restore(file entry) error {
	if !s.store.intact(file) {
		s.discard(file)
		return nil
	}
	if s.used && !s.plain() || s.worthParking(file.tokens) {
		if err := s.clear(); err != nil {
			return err
		}
	}
	ctx, cancel := s.steady()
	defer cancel()
	s.held, s.used = contents{}, true
	count, err := s.slot.Restore(ctx, file.stateFile())
	if err != nil || !s.matches(file, count) {
		s.discard(file)
		if errors.Is(err, chat.ErrDropped) {
			return err
		}
		return s.clear()
	}
	s.store.touch(file)
	s.held, s.restored = contents{tokens: file.tokens, generated: count - len(file.tokens)}, &file
	if s.Status.Settings.FullWindow {
		s.held.floor = len(file.tokens)
	}
	return nil
}

func (s *session) discard(file entry) {
	s.backend.refuse(file.name, true)
	s.store.remove(file.name)
}

// read extends the slot to prompt in steps, and calls proceed after each. It
// sends nothing if the slot has all of prompt: that would gain nothing, and
// makes some builds abort on a hybrid model.
func (s *session) read(prompt []int32, step int, proceed func() bool) error {
	for !hasPrefix(s.held.tokens, prompt) {
		// A step must end beyond all that may match, or it would rewind the slot.
		from := commonPrefix(s.held.tokens, prompt)
		if from == len(s.held.tokens) {
			from += s.held.generated
		}
		if err := s.send(prompt[:min(from+step, len(prompt))]); err != nil {
			return err
		}
		if !proceed() {
			break
		}
	}
	return nil
}

func (s *session) send(prompt []int32) error {
	if err := s.Context.Err(); err != nil {
		return err
	}
	slot := s.slot
	if s.recalling {
		slot.ID, s.recalling = llama.AnySlot, false
	}
	unread := len(prompt) - s.reusable(s.held, prompt)
	ctx, cancel := context.WithTimeout(s.Context, patience*time.Duration(1+unread/fullStep))
	defer cancel()
	s.tokensRead += unread
	s.held, s.used, s.worked = s.held.after(prompt, s.rewindsFreely()), true, true
	return slot.Read(ctx, prompt)
}

// canSave reports whether the slot holds prompt and nothing after it. A plain
// one may also hold a reply, since its file can be used in part.
func (s *session) canSave(prompt []int32) bool {
	return slices.Equal(s.held.tokens, prompt) && (s.held.generated == 0 || s.plain())
}

// matches reports whether a state of count tokens can be the one that file names.
func (s *session) matches(file entry, count int) bool {
	return count == len(file.tokens) || count > len(file.tokens) && s.plain()
}

// save writes the slot to a file, if it holds prompt.
func (s *session) save(k kind, prompt []int32) error {
	if s.store.dir == "" || len(prompt) < minSaved || s.recalling || !s.canSave(prompt) || s.store.has(prompt) || s.tooLarge(prompt) {
		return nil
	}
	// The label comes first, so that the file counts even if homecode exits before the server is done.
	file := s.store.entry(k, prompt)
	if err := s.store.label(file); err != nil {
		return err
	}
	err := s.write(file)
	if err == nil {
		err = s.store.seal(file)
	}
	s.backend.refuse(file.name, err != nil)
	if err != nil {
		s.store.remove(file.name)
	}
	if errors.Is(err, errTooLarge) {
		s.backend.tooLong.Store(int64(len(prompt)))
	} else if !errors.Is(err, errOtherTokens) {
		return err
	}
	return nil
}

var errOtherTokens = errors.New("the slot holds other tokens than homecode sent")

func (s *session) write(file entry) error {
	ctx, cancel := s.steady()
	defer cancel()
	count, err := s.slot.Save(ctx, file.stateFile())
	if err == nil && count < len(file.tokens) { // the last read was cancelled
		if err = s.send(file.tokens); err == nil {
			count, err = s.slot.Save(ctx, file.stateFile())
		}
	}
	if err == nil && !s.matches(file, count) {
		return errOtherTokens
	}
	return err
}

// tooLarge spares the disk a write that would exceed the store's limit.
func (s *session) tooLarge(prompt []int32) bool {
	if tooLong := s.backend.tooLong.Load(); tooLong > 0 && int64(len(prompt)) >= tooLong {
		return true
	}
	// Only a plain state grows in proportion to its tokens.
	return s.plain() && slices.ContainsFunc(s.store.entries(), func(e entry) bool {
		return e.Size*int64(len(prompt)) > s.store.limit*int64(len(e.tokens))
	})
}

// saveFixed reads and saves the fixed prompt with which prompt begins, the first time that it is met.
func (s *session) saveFixed(request chat.Request, prompt []int32, step int, proceed func() bool) error {
	covered := s.restored != nil && s.restored.Kind != sharedStart && hasPrefix(prompt, s.restored.tokens)
	if s.store.dir == "" || covered || s.held.replied && hasPrefix(prompt, s.held.tokens) {
		return nil
	}
	fixed, err := s.backend.fixedPrompt(s, request)
	if err != nil || len(fixed) < minSaved || !hasPrefix(prompt, fixed) || s.store.has(fixed) {
		return err
	}
	for _, part := range []entry{s.store.entry(sharedStart, s.sharedStart(fixed)), s.store.entry(fixedPrompt, fixed)} {
		if s.reusable(s.held, prompt) > len(part.tokens) || len(part.tokens) == 0 {
			continue
		}
		if err := s.read(part.tokens, step, proceed); err != nil || !hasPrefix(s.held.tokens, part.tokens) {
			return err
		}
		// A full disk must not stop the request.
		if err := s.save(part.Kind, part.tokens); errors.Is(err, chat.ErrDropped) {
			return err
		}
	}
	return nil
}

// sharedStart returns what fixed has in common with another saved fixed
// prompt, such as that of a project with other notes. A state that cannot be
// used in part must be saved at that very token to serve the next one.
func (s *session) sharedStart(fixed []int32) []int32 {
	if s.plain() {
		return nil
	}
	shared := 0
	for _, e := range s.store.entries() {
		if e.Kind == fixedPrompt {
			shared = max(shared, commonPrefix(e.tokens, fixed))
		}
	}
	// The last few may be shared by chance, and a third prompt would then miss.
	if shared -= minGain; shared < s.reusable(s.held, fixed)+minSaved {
		return nil
	}
	return fixed[:shared]
}
