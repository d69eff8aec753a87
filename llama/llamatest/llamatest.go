// Package llamatest gives tests a real llama-server and tiny models to load in it.
package llamatest

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"homecode/llama"
	"homecode/llama/tiny"
)

// Answer is what a ScriptedModel says once it has a tool's result.
const Answer = tiny.Answer

// Binary returns the path of a real llama-server: $HOMECODE_LLAMA_SERVER, or
// the one on PATH. It skips the test under -short, and fails it without one.
func Binary(t testing.TB) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs llama-server")
	}
	path, err := exec.LookPath(cmp.Or(os.Getenv("HOMECODE_LLAMA_SERVER"), "llama-server"))
	if err != nil {
		t.Fatalf("%v: run `make test`, which installs llama-server, or set HOMECODE_LLAMA_SERVER", err)
	}
	return path
}

// Model writes a model of the given class with random weights and returns its
// path. A token is about a byte. Its replies never end, so cap them.
func Model(t testing.TB, class llama.Class) string {
	t.Helper()
	return Write(t, class.TinyModel(1))
}

// ScriptedModel writes a model that calls tool with arguments, which is JSON
// text, and says Answer whenever its prompt holds a tool result.
func ScriptedModel(t testing.TB, tool, arguments string) string {
	t.Helper()
	return Write(t, tiny.Scripted(tool, arguments))
}

// Write stores model in a folder of the test's own and returns its path.
func Write(t testing.TB, model tiny.Model) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tiny.gguf")
	if err := model.Write(path); err != nil {
		t.Fatal(err)
	}
	return path
}

// Start runs llama-server on a loopback port until the test ends, and returns
// its base URL, without "/v1", once the model is loaded. It has one slot of
// 16,384 tokens unless flags say otherwise.
func Start(t testing.TB, model string, flags ...string) string {
	t.Helper()
	binary, port := Binary(t), strconv.Itoa(FreePort(t))
	log, err := os.Create(filepath.Join(t.TempDir(), "llama.log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	args := []string{"--offline", "-m", model, "--host", "127.0.0.1", "--port", port, "-c", "16384", "-np", "1", "-t", "1"}
	server := exec.CommandContext(t.Context(), binary, append(args, flags...)...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // the log says more than the status
		close(exited)
	}()
	t.Cleanup(func() { <-exited })

	url := "http://127.0.0.1:" + port
	for !healthy(url) {
		select {
		case <-exited:
			output, _ := os.ReadFile(log.Name())
			t.Fatalf("llama-server ended with %v:\n%s", server.ProcessState, output)
		case <-time.After(5 * time.Millisecond):
		}
	}
	return url
}

// FreePort returns a loopback port on which nothing listens.
func FreePort(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func healthy(url string) bool {
	response, err := http.Get(url + "/health")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
