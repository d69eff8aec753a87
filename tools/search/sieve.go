package search

import (
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// sieve is a lazily built automaton that finds the lines that a program may
// match, at one table look-up a byte; package regexp is many times
// slower. It lets through too much, never too little: to it, all characters
// outside ASCII are alike.
type sieve struct {
	program *syntax.Prog
	// table holds 256 transitions for each state. A state is its offset in the table.
	table []int32
	// threads holds each state's instructions, as runes so that they can be a key of states.
	threads [][]rune
	states  map[string]int32
	seen    []bool
}

const (
	unknown   = -1
	accepted  = -2
	maxStates = 1024
	// maxProgram keeps every instruction's number a valid rune.
	maxProgram = 20_000
	// afterWord among a state's threads says that the last byte was part of a word.
	afterWord = maxProgram
)

func newSieve(program *syntax.Prog) *sieve {
	s := &sieve{program: program, seen: make([]bool, len(program.Inst))}
	s.reset()
	return s
}

// reset forgets all states but the first, which is the start of a line.
func (s *sieve) reset() {
	s.table, s.threads, s.states = s.table[:0], nil, map[string]int32{}
	s.state(s.follow([]uint32{uint32(s.program.Start)}, syntax.EmptyBeginLine|syntax.EmptyBeginText))
}

// index returns an offset within the first line of data that may match, or -1.
// A last line without a newline counts as ended.
func (s *sieve) index(data []byte) int {
	state, table := int32(0), s.table
	for i, b := range data {
		next := table[int(state)+int(b)]
		if next < 0 {
			if next == unknown {
				next = s.step(state, b)
				table = s.table
			}
			if next == accepted {
				return i
			}
		}
		state = next
	}
	if last := len(data) - 1; last >= 0 && data[last] != '\n' && s.step(state, '\n') == accepted {
		return last
	}
	return -1
}

// step works out one transition.
func (s *sieve) step(state int32, b byte) (next int32) {
	if next = s.table[int(state)+int(b)]; next != unknown {
		return next
	}
	var waiting, moved []uint32
	previous := ' '
	for _, pc := range s.threads[state/256] {
		if pc == afterWord {
			previous = 'a'
		} else {
			waiting = append(waiting, uint32(pc))
		}
	}
	holds := syntax.EmptyOpContext(previous, rune(b))
	if b == '\n' || b == '\r' {
		holds |= syntax.EmptyEndLine | syntax.EmptyEndText
	}
	if state == 0 {
		holds |= syntax.EmptyBeginLine | syntax.EmptyBeginText
	}
	matched := false
	for _, pc := range s.follow(waiting, holds) {
		inst := &s.program.Inst[pc]
		if matched = matched || inst.Op == syntax.InstMatch; consumes(inst, b) {
			moved = append(moved, inst.Out)
		}
	}
	if !utf8.RuneStart(b) {
		moved = append(moved, waiting...)
	}
	switch {
	case matched:
		next = accepted
	case b == '\n':
		next = 0
	default:
		threads := s.follow(append(moved, uint32(s.program.Start)), 0)
		if syntax.IsWordChar(rune(b)) {
			threads = append(threads, afterWord)
		}
		if len(s.threads) == maxStates {
			s.reset()
			return s.state(threads)
		}
		next = s.state(threads)
	}
	s.table[int(state)+int(b)] = next
	return next
}

func consumes(inst *syntax.Inst, b byte) bool {
	switch inst.Op {
	case syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
		return true
	case syntax.InstRune, syntax.InstRune1:
		if b < utf8.RuneSelf {
			return inst.MatchRune(rune(b))
		}
		return slices.ContainsFunc(inst.Rune, func(r rune) bool { return r > unicode.MaxASCII })
	}
	return false
}

// follow returns the instructions that can be reached without reading a byte,
// where the assertions in holds are true.
func (s *sieve) follow(from []uint32, holds syntax.EmptyOp) (threads []rune) {
	clear(s.seen)
	for stack := slices.Clone(from); len(stack) > 0; {
		pc := stack[len(stack)-1]
		if stack = stack[:len(stack)-1]; s.seen[pc] {
			continue
		}
		s.seen[pc] = true
		switch inst := &s.program.Inst[pc]; {
		case inst.Op == syntax.InstAlt || inst.Op == syntax.InstAltMatch:
			stack = append(stack, inst.Out, inst.Arg)
		case inst.Op == syntax.InstCapture || inst.Op == syntax.InstNop,
			inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^holds == 0:
			stack = append(stack, inst.Out)
		default:
			threads = append(threads, rune(pc))
		}
	}
	slices.Sort(threads)
	return threads
}

func (s *sieve) state(threads []rune) int32 {
	state, known := s.states[string(threads)]
	if !known {
		state = int32(len(s.table))
		s.states[string(threads)] = state
		s.threads = append(s.threads, threads)
		s.table = append(s.table, slices.Repeat([]int32{unknown}, 256)...)
	}
	return state
}
