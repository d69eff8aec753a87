package console

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/sys/unix"
)

// MaxPaste is the size of the largest paste, in bytes.
const MaxPaste = 16 << 20

// escapeWait is how long the rest of an escape sequence may lag, as over SSH,
// before its first byte counts as the Esc key.
const escapeWait = 25 * time.Millisecond

// Input hands bubbletea whole keys and takes pastes out of the stream. Its own
// reader needs quadratic time for a paste, and misreads one whose marker is split.
type Input struct {
	// OnPaste gets each paste, in order with the keys. One past MaxPaste has no text.
	OnPaste func(text string, tooLong bool)
	// OnEnd is called when the terminal is gone.
	OnEnd func()

	fd     int
	source cancelreader.CancelReader
	reader *bufio.Reader
	early  int // bytes still unread that were typed before Acquire
}

// Input starts reading keys. Call it right after Acquire.
func (c *Console) Input() (*Input, error) {
	source, err := cancelreader.NewReader(c.in)
	if err != nil {
		return nil, fmt.Errorf("read the terminal: %w", err)
	}
	in := &Input{fd: int(c.in.Fd()), source: source, reader: bufio.NewReaderSize(source, 64<<10)}
	if in.waiting(0) {
		_, _ = in.reader.Peek(1) // Read meets any error again
		in.early = in.reader.Buffered()
	}
	return in, nil
}

// Stop ends reading, and leaves later keys to the shell.
func (in *Input) Stop() { in.source.Cancel() }

// Read gives one key's bytes.
func (in *Input) Read(p []byte) (int, error) {
	for {
		key, err := in.key()
		if err == nil && bytes.HasSuffix(key, []byte(ansi.BracketedPasteStart)) {
			if err = in.paste(); err == nil {
				continue
			}
		}
		if err != nil {
			in.OnEnd()
			return 0, io.EOF
		}
		// Until raw mode, the terminal turned Enter into a newline.
		if in.early > 0 {
			in.early -= len(key)
			key = bytes.ReplaceAll(key, []byte("\n"), []byte("\r"))
		}
		switch string(key) {
		case "\x1b\x1b": // Esc, pressed twice in haste
			key = key[:1]
		case "\x1b[13;2u", "\x1b[27;2;13~": // Shift+Enter, where a terminal tells it apart
			key = []byte("\n")
		}
		return copy(p, key), nil
	}
}

func (in *Input) key() ([]byte, error) {
	var key []byte
	for {
		b, err := in.reader.ReadByte()
		if err != nil {
			return nil, err
		}
		if key = append(key, b); complete(key) || key[0] == ansi.ESC && !in.waiting(escapeWait) {
			return key, nil
		}
	}
}

// complete reports whether key holds a whole character or escape sequence.
func complete(key []byte) bool {
	const longest = 32
	rest := bytes.TrimLeft(key, "\x1b")
	switch {
	case len(key) >= longest:
		return true
	case len(rest) < len(key) && len(rest) > 0 && (rest[0] == '[' || rest[0] == 'O'):
		return len(rest) > 1 && rest[len(rest)-1] >= '@' && string(rest) != "[["
	}
	return utf8.FullRune(rest)
}

func (in *Input) waiting(patience time.Duration) bool {
	if in.reader.Buffered() > 0 {
		return true
	}
	for {
		var ready unix.FdSet
		ready.Set(in.fd)
		timeout := unix.NsecToTimeval(patience.Nanoseconds())
		if n, err := unix.Select(in.fd+1, &ready, nil, nil, &timeout); !errors.Is(err, unix.EINTR) {
			return n > 0
		}
	}
}

func (in *Input) paste() error {
	var text []byte
	tooLong := false
	for end := []byte(ansi.BracketedPasteEnd); !bytes.HasSuffix(text, end); {
		b, err := in.reader.ReadByte()
		if err != nil {
			return err
		}
		if len(text) >= MaxPaste+len(end) {
			text, tooLong = text[:copy(text, text[len(text)-len(end):])], true
		}
		text = append(text, b)
	}
	pasted := strings.TrimSuffix(string(text), ansi.BracketedPasteEnd)
	switch {
	case tooLong:
		pasted = ""
	case !strings.Contains(pasted, "\n"): // most terminals send each newline as a carriage return
		pasted = strings.ReplaceAll(pasted, "\r", "\n")
	}
	in.OnPaste(pasted, tooLong)
	return nil
}
