package llamatest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"homecode/llama"
)

const keeperArgument = "llamatest-keeper"

// Main is the TestMain of a package that uses Config: the test binary doubles as the keeper.
func Main(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != keeperArgument {
		os.Exit(m.Run())
	}
	if err := llama.Keep(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Config describes a managed server of the test's own for a model of the given
// class. Any server that it leads to is stopped when the test ends.
func Config(t testing.TB, model string, class llama.Class) llama.Config {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	config := llama.Config{
		Dir:      filepath.Join(root, "server"),
		Log:      filepath.Join(root, "llama.log"),
		CacheDir: filepath.Join(root, "cache"),
		Keeper:   []string{self, keeperArgument},
		// The race detector would otherwise hold every exiting keeper for a second.
		Environ:  append(os.Environ(), "HOME="+root, "GORACE=atexit_sleep_ms=0 halt_on_error=1"),
		Server:   Binary(t),
		Settings: llama.Settings{Model: model, Context: 8192, Slots: 1, Threads: 1, Class: class, HostCacheMiB: llama.MaxHostCacheMiB},
	}
	t.Cleanup(func() {
		if err := llama.Stop(context.Background(), config.Dir); err != nil && !errors.Is(err, llama.ErrNotRunning) {
			t.Error(err)
		}
	})
	return config
}

// Attach attaches until the test ends, and waits for the model to load.
func Attach(t testing.TB, config llama.Config) *llama.Conn {
	t.Helper()
	conn, err := llama.Attach(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	if _, err := conn.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	return conn
}
