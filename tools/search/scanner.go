package search

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"homecode/tools"
)

const (
	bufferSize = 256 << 10
	// overlap is how much two pieces of a line longer than the buffer share.
	overlap     = 4 << 10
	sniffSize   = 8 << 10
	maxLineText = 160
	fileTime    = 3 * time.Second
)

var errBinary = errors.New("it is a binary file")

// hit is a line that matches.
type hit struct {
	line int
	text string
}

// fileHits holds a file's first matches under the best reading that has any.
type fileHits struct {
	path    string
	reading int
	hits    []hit
	// stopped is the line at which time ran out, if it did.
	stopped int
}

// scanner searches one file after another in constant memory.
type scanner struct {
	query  *query
	sieve  *sieve
	buffer []byte
	// next holds where each needle next occurs in the chunk at hand.
	next []int
}

func newScanner(q *query) *scanner {
	return &scanner{query: q, sieve: newSieve(q.program), buffer: make([]byte, bufferSize), next: make([]int, len(q.needles))}
}

// scan searches a file under the readings up to worst. It stops at one hit more than can be shown.
func (s *scanner) scan(ctx context.Context, path string, worst int) (fileHits, error) {
	found := fileHits{path: path, reading: worst}
	// Raw calls, because os.File's set-up would double the cost of a small file.
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return found, err
	}
	defer syscall.Close(fd)
	line, kept, ends, started := 1, 0, cut(0), time.Now()
	for first := true; ; first = false {
		size, err := fill(fd, s.buffer[kept:])
		if err != nil {
			return found, err
		}
		data, ended := s.buffer[:kept+size], kept+size < len(s.buffer)
		if first {
			if bytes.IndexByte(data[:min(len(data), sniffSize)], 0) >= 0 {
				return found, errBinary
			}
			data = bytes.TrimPrefix(data, []byte("\uFEFF"))
		}
		whole := len(data)
		if !ended {
			whole = bytes.LastIndexByte(data, '\n') + 1
		}
		if whole == 0 && !ended {
			s.scanLines(data, line, ends|cutEnd, &found)
			whole, ends = len(data)-overlap, cutStart
		} else {
			s.scanLines(data[:whole], line, ends, &found)
			ends = 0
		}
		if ended || found.reading == 0 && len(found.hits) > maxHits {
			return found, nil
		}
		line += bytes.Count(data[:whole], []byte{'\n'})
		kept = copy(s.buffer, data[whole:])
		if ctx.Err() != nil || time.Since(started) > fileTime {
			found.stopped = line
			return found, nil
		}
	}
}

// fill reads until the buffer is full or the file ends.
func fill(fd int, buffer []byte) (size int, err error) {
	for size < len(buffer) {
		n, err := syscall.Read(fd, buffer[size:])
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if n <= 0 {
			return size, err
		}
		size += n
	}
	return size, nil
}

// scanLines searches lines, the first of which has that number and those ends cut.
func (s *scanner) scanLines(data []byte, line int, ends cut, found *fileHits) {
	for i := range s.next {
		s.next[i] = -1
	}
	for from, counted := 0, 0; from < len(data); {
		start, end := s.candidate(data, from)
		if start < 0 {
			return
		}
		line += bytes.Count(data[counted:start], []byte{'\n'})
		if start > 0 {
			ends = 0
		}
		s.test(bytes.TrimSuffix(data[start:end], []byte{'\r'}), line, ends, found)
		if found.reading == 0 && len(found.hits) > maxHits {
			return
		}
		from, counted = end+1, start
	}
}

// candidate returns the bounds of the next line that may match, or -1.
func (s *scanner) candidate(data []byte, from int) (start, end int) {
	for ; from < len(data); from = end + 1 {
		at := len(data)
		for i, n := range s.query.needles {
			if s.next[i] < from {
				s.next[i] = n.index(data, from)
			}
			at = min(at, s.next[i])
		}
		if len(s.next) == 0 {
			at = from + s.sieve.index(data[from:])
		}
		if at < from || at == len(data) {
			break
		}
		start, end = from+bytes.LastIndexByte(data[from:at], '\n')+1, len(data)
		if length := bytes.IndexByte(data[at:], '\n'); length >= 0 {
			end = at + length
		}
		if len(s.next) == 0 || s.sieve.index(data[start:end]) >= 0 {
			return start, end
		}
	}
	return -1, -1
}

// test adds a line to found if it matches as well as those before it, or replaces them if better.
func (s *scanner) test(text []byte, line int, ends cut, found *fileHits) {
	for i, r := range s.query.readings[:found.reading+1] {
		if count := len(found.hits); i == found.reading && (count > maxHits || count > 0 && found.hits[count-1].line == line) {
			return
		}
		if match := r.regexps[ends]().FindIndex(text); match != nil {
			if i < found.reading {
				found.reading, found.hits = i, nil
			}
			found.hits = append(found.hits, hit{line, excerpt(text, match[0], ends)})
			return
		}
	}
}

// excerpt returns a line without its indentation, or the part of a long one around an offset.
func excerpt(line []byte, at int, ends cut) string {
	if len(bytes.TrimSpace(line)) > maxLineText && at > maxLineText/2 {
		for at -= maxLineText / 4; at < len(line) && !utf8.RuneStart(line[at]); {
			at++
		}
		line, ends = line[at:], ends|cutStart
	}
	line = bytes.TrimSpace(line)
	text := tools.Head(string(line[:min(len(line), maxLineText+1)]), maxLineText)
	if len(text) < len(line) || ends&cutEnd != 0 {
		text += "…"
	}
	if ends&cutStart != 0 {
		text = "…" + text
	}
	return strings.Map(func(r rune) rune {
		if r != '\t' && unicode.IsControl(r) {
			return utf8.RuneError
		}
		return r
	}, text)
}
