package plain

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"homecode/cmd/internal/ui"
	"homecode/tools"
)

const maxLine = 16 << 20

// Run submits each line of in that is not blank, until in ends or the handler
// returns ui.ErrExit. A line that fails is reported and the next one still
// runs; Run then returns a *LineError.
func (s *Screen) Run(ctx context.Context, in io.Reader, handler ui.Handler) error {
	lines := newLineReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	var failed error
	for {
		line, err := lines.next(ctx)
		if errors.Is(err, io.EOF) {
			return failed
		} else if err != nil {
			return err
		}
		if strings.TrimSpace(line) == "" {
			continue
		}
		err = handler.Submit(ctx, line)
		if err := s.Flush(); err != nil {
			return err
		}
		switch {
		case errors.Is(err, ui.ErrExit):
			return failed
		case err != nil && !errors.Is(err, context.Canceled):
			s.Print(ui.Failure, err.Error())
			failed = &LineError{err}
		}
	}
}

// LineError is the last error that Run's handler gave. It has been printed already.
type LineError struct{ error }

func (e *LineError) Unwrap() error { return e.error }

// Approve implements ui.Screen.
func (s *Screen) Approve(ctx context.Context, question tools.Question) (tools.Verdict, error) {
	about := []string{question.Tool + " " + question.Target}
	for _, part := range []string{strings.ReplaceAll(question.Diff, "\r\n", "\n"), question.Warning} {
		if part != "" {
			about = append(about, strings.TrimSuffix(part, "\n"))
		}
	}
	answer, err := s.Input(ctx, ui.Reveal(strings.Join(about, "\n"))+"\nAllow? "+strings.Join(ui.Answers(question), ", ")+":")
	return ui.ParseVerdict(question, answer), err
}

// Choose implements ui.Screen. An empty answer takes the first option.
func (s *Screen) Choose(ctx context.Context, title string, options []string) (int, error) {
	if len(options) == 0 {
		return 0, ui.ErrNoOptions
	}
	var menu strings.Builder
	fmt.Fprintln(&menu, title)
	for i, option := range options {
		fmt.Fprintf(&menu, "  %d. %s\n", i+1, option)
	}
	for prompt := menu.String() + "Choose [1]:"; ; prompt = fmt.Sprintf("Type a number from 1 to %d:", len(options)) {
		answer, err := s.Input(ctx, prompt)
		if answer = strings.TrimSpace(answer); err != nil || answer == "" {
			return 0, err
		}
		if n, err := strconv.Atoi(answer); err == nil && n >= 1 && n <= len(options) {
			return n - 1, nil
		}
	}
}

// Input implements ui.Screen. The end of In backs out.
func (s *Screen) Input(ctx context.Context, prompt string) (string, error) {
	if s.answers == nil {
		return "", ui.ErrNoTerminal
	}
	select {
	case s.asking <- struct{}{}:
		defer func() { <-s.asking }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	s.mu.Lock()
	s.endStream()
	s.clearBar()
	fmt.Fprint(s.options.Err, strings.TrimRight(ui.Clean(prompt), " ")+" ")
	s.mu.Unlock()

	answer, err := s.answers.next(ctx)
	if err != nil {
		s.Print(ui.Notice, "")
	}
	if errors.Is(err, io.EOF) {
		err = context.Canceled
	}
	return answer, err
}

// lineReader reads a line only when one is wanted, and can stop waiting for it.
type lineReader struct {
	scanner *bufio.Scanner
	scanned chan bool // set while a read is under way
}

func newLineReader(in io.Reader) *lineReader {
	scanner := bufio.NewScanner(in)
	scanner.Buffer(nil, maxLine)
	return &lineReader{scanner: scanner}
}

func (r *lineReader) next(ctx context.Context) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	if r.scanned == nil {
		scanned := make(chan bool, 1)
		r.scanned = scanned
		go func() { scanned <- r.scanner.Scan() }()
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case ok := <-r.scanned:
		r.scanned = nil
		switch err := r.scanner.Err(); {
		case ok:
			return r.scanner.Text(), nil
		case errors.Is(err, bufio.ErrTooLong):
			return "", fmt.Errorf("read the input: a line is longer than %d MiB", maxLine>>20)
		case err != nil:
			return "", fmt.Errorf("read the input: %w", err)
		}
		return "", io.EOF
	}
}
