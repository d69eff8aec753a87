package llama

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// The files of a running server, in Config.Dir or its socket folder.
const (
	keeperSocket = "keeper.sock"
	serverSocket = "llama.sock"
	keeperLock   = "keeper.lock"
	serverLock   = "llama.pid"
)

// maxSocketPath is macOS's limit, which is lower than Linux's.
const maxSocketPath = 103

func makePrivate(dir string) error {
	if !filepath.IsAbs(dir) {
		return fmt.Errorf("the server's folder %q is not a full path", dir)
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("make a private folder for the server: %w", err)
	}
	return nil
}

// socketPath names the folder for dir's sockets: dir itself, if its path is short enough.
func socketPath(dir string) string {
	if len(filepath.Join(dir, keeperSocket)) <= maxSocketPath {
		return dir
	}
	return fmt.Sprintf("/tmp/homecode-%d-%s", os.Getuid(), digest(dir))
}

// socketDir makes the folder for dir's sockets.
func socketDir(dir string) (string, error) {
	if err := makePrivate(dir); err != nil {
		return "", err
	}
	sockets := socketPath(dir)
	if err := os.Mkdir(sockets, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return "", fmt.Errorf("make a folder for the server's socket: %w", err)
	}
	return sockets, checkSocketDir(dir)
}

// checkSocketDir refuses a folder under /tmp that another user could have put there.
func checkSocketDir(dir string) error {
	sockets := socketPath(dir)
	if sockets == dir {
		return nil
	}
	info, err := os.Lstat(sockets)
	if err != nil {
		return err
	}
	if info.Mode() & ^os.ModeSetgid != os.ModeDir|0o700 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return fmt.Errorf("%s is not a private folder of yours: remove it", sockets)
	}
	return nil
}

// tryLock returns the file at path locked, or nil if another process holds it.
// The lock passes to children that inherit the file, and ends with the last of them.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open the server's lock: %w", err)
	}
	err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if err == nil {
		return file, nil
	}
	file.Close()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, fmt.Errorf("lock %s: %w", path, err)
}
