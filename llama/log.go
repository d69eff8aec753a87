package llama

import (
	"os"
	"path/filepath"
	"sync"
)

const (
	maxLogSize = 4 << 20
	tailSize   = 16 << 10
)

// serverLog takes one process's output. It appends it to a file, which it
// moves to "<path>.1" when full, and keeps the end for a diagnosis. A log that
// cannot be written never stops the server.
type serverLog struct {
	path string
	// wrote gets a value after each write.
	wrote chan struct{}

	mu   sync.Mutex
	file *os.File
	size int64
	end  []byte
}

func openLog(path string) *serverLog {
	l := &serverLog{path: path, wrote: make(chan struct{}, 1)}
	l.open()
	return l
}

func (l *serverLog) open() {
	_ = os.MkdirAll(filepath.Dir(l.path), 0o700)
	l.file, _ = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	l.size = 0
	if info, err := l.file.Stat(); err == nil {
		l.size = info.Size()
	}
}

func (l *serverLog) Write(output []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size+int64(len(output)) > maxLogSize {
		l.file.Close()
		_ = os.Rename(l.path, l.path+".1")
		l.open()
	}
	written, _ := l.file.Write(output)
	l.size += int64(written)
	l.end = append(l.end, output...)
	l.end = l.end[max(0, len(l.end)-tailSize):]
	select {
	case l.wrote <- struct{}{}:
	default:
	}
	return len(output), nil
}

func (l *serverLog) tail() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return string(l.end)
}

func (l *serverLog) close() { l.file.Close() }
