package files

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"homecode/tools"
	"homecode/tools/files/splice"
)

const (
	// noteRoom is kept free in a result for the notes around its text.
	noteRoom = 256
	// glanceRoom is what is shown of a long file that has no outline, unless lines are asked for.
	glanceRoom = 4 << 10
	// maxLine is the longest line that is shown whole; of a longer one, cutLine bytes are.
	maxLine = 12 << 10
	cutLine = 1000
	// scanBuffer is also the most that is held of any line.
	scanBuffer = 256 << 10
)

// pageRoom returns how much of a file one result may show. Were the gate to cut
// it, lines would count as read that the model never saw.
func pageRoom(ctx context.Context) int { return max(tools.Limit(ctx)-noteRoom, noteRoom) }

// page is a run of a file's lines.
type page struct {
	text string
	lines
	// more means that lines follow; cut, that some line is not shown whole.
	more, cut bool
}

// note says how to go on, if the page ends before the wanted lines do.
func (p page) note(want lines, total string) string {
	if !p.more || p.last == want.last {
		return ""
	}
	return fmt.Sprintf("[lines %d-%d of %s; go on with start_line=%d]", p.first, p.last, total, p.last+1)
}

// legible returns a file's text as the model sees it.
func legible(text string) string { return string([]rune(splice.Plain(text))) }

// readPage reads the wanted lines, as many as fit in room bytes and at least one,
// in constant memory. A last line of 0 means the end.
func readPage(ctx context.Context, from io.Reader, want lines, room int) (page, error) {
	reader := bufio.NewReaderSize(interruptible{ctx, from}, scanBuffer)
	want.first = max(want.first, 1)
	shown := page{lines: lines{first: want.first}}
	var text strings.Builder
	for number := 1; ; number++ {
		start, err := reader.ReadSlice('\n')
		if len(start) == 0 && errors.Is(err, io.EOF) {
			if number <= want.first {
				return page{}, fmt.Errorf("it has only %s", plural(number-1, "line"))
			}
			break
		}
		var line string
		if number >= want.first {
			line = legible(string(start[:min(len(start), maxLine+1)]))
		}
		length, err := finishLine(reader, len(start), err)
		if err != nil {
			return page{}, err
		}
		if number < want.first {
			continue
		}
		tooLong := length > maxLine || len(line) > min(maxLine, pageRoom(ctx))
		if tooLong {
			line = fmt.Sprintf("%s[... cut: the line has %d bytes]\n", tools.Head(line, min(cutLine, room/2)), length)
		}
		if shown.more = want.last > 0 && number > want.last || text.Len() > 0 && text.Len()+len(line) > room; shown.more {
			break
		}
		text.WriteString(line)
		shown.last, shown.cut = number, shown.cut || tooLong
	}
	shown.text = text.String()
	return shown, nil
}

// finishLine reads on to the end of a line that filled the buffer, and returns its length.
func finishLine(reader *bufio.Reader, length int, err error) (int, error) {
	for errors.Is(err, bufio.ErrBufferFull) {
		var rest []byte
		rest, err = reader.ReadSlice('\n')
		length += len(rest)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return length, err
}

// interruptible is a reader that ends with its context.
type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(into)
}

// lastLines returns at most count lines from the end of a file, within room bytes.
func lastLines(file io.ReaderAt, size int64, count, room int) (string, error) {
	end := make([]byte, min(size, int64(room)+1))
	if _, err := file.ReadAt(end, size-int64(len(end))); err != nil {
		return "", err
	}
	all := strings.SplitAfter(strings.TrimSuffix(legible(string(end)), "\n"), "\n")
	if int64(len(end)) < size && len(all) > 1 {
		all = all[1:]
	}
	return tools.Tail(strings.Join(all[max(len(all)-count, 0):], ""), room), nil
}
