package llama_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"homecode/llama"
	"homecode/llama/chat"
	"homecode/llama/llamatest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == "client" {
		runClient()
	}
	llamatest.Main(m)
}

// runClient takes a lease with the configuration on stdin, says so, and waits to be killed.
func runClient() {
	var config llama.Config
	if err := json.NewDecoder(os.Stdin).Decode(&config); err != nil {
		panic(err)
	}
	conn, err := llama.Attach(context.Background(), config)
	if err != nil {
		panic(err)
	}
	lease, err := conn.Lease(context.Background(), llama.Want{})
	if err != nil {
		panic(err)
	}
	fmt.Println(lease.Status.PID)
	_, _ = io.Copy(io.Discard, os.Stdin)
	lease.Release()
	conn.Close()
	os.Exit(0)
}

func startClient(t *testing.T, config llama.Config) (client *exec.Cmd, serverPID int) {
	t.Helper()
	client = exec.CommandContext(t.Context(), config.Keeper[0], "client")
	stdin, stdout := must(client.StdinPipe())(t), must(client.StdoutPipe())(t)
	check(t, client.Start())
	t.Cleanup(func() { _ = client.Wait() })
	check(t, json.NewEncoder(stdin).Encode(config))
	line := must(bufio.NewReader(stdout).ReadString('\n'))(t)
	return client, must(strconv.Atoi(strings.TrimSpace(line)))(t)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func plainConfig(t *testing.T) llama.Config {
	return llamatest.Config(t, llamatest.Model(t, llama.Plain), llama.Plain)
}

func alive(pid int) bool {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return len(state) > 0 && !strings.Contains(string(state), "Z")
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitEnd(t *testing.T, pid int) {
	t.Helper()
	eventually(t, fmt.Sprintf("process %d ends", pid), func() bool { return !alive(pid) })
}

func generate(t *testing.T, conn *llama.Conn) {
	t.Helper()
	client := chat.New(must(conn.Ready(t.Context()))(t))
	request := chat.Request{Messages: []chat.Message{{Role: chat.User, Content: "hi"}}, MaxTokens: 4}
	if reply := must(client.Stream(t.Context(), request, func(chat.Delta) {}))(t); reply.Usage.CompletionTokens != 4 {
		t.Fatalf("reply = %+v, want 4 tokens", reply)
	}
}

// crash kills the server and waits until the keeper has noticed.
func crash(t *testing.T, config llama.Config) {
	t.Helper()
	pid := must(llama.Running(t.Context(), config.Dir))(t).PID
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	eventually(t, "the keeper notices", func() bool { return must(llama.Running(t.Context(), config.Dir))(t).PID != pid })
}

func TestServerIsPrivate(t *testing.T) {
	config := plainConfig(t)
	config.Dir = filepath.Join(config.Dir, strings.Repeat("long", 30))
	config.Environ = append(config.Environ, "LLAMA_API_KEY=known", "LLAMA_ARG_TOOLS=all")
	t.Cleanup(func() { _ = llama.Stop(context.Background(), config.Dir) })
	conn := llamatest.Attach(t, config)
	generate(t, conn)
	status := conn.Status()

	if mode := must(os.Stat(filepath.Dir(status.Endpoint.Socket)))(t).Mode().Perm(); mode != 0o700 {
		t.Errorf("the socket's folder has mode %o", mode)
	}
	argv := must(exec.Command("ps", "-ww", "-o", "args=", "-p", fmt.Sprintf("%d,%d", status.PID, status.KeeperPID)).Output())(t)
	if log := must(os.ReadFile(config.Log))(t); strings.Contains(string(argv)+string(log), status.Endpoint.Key) {
		t.Error("the key shows in a command line or the log")
	}
	if chat.New(chat.Endpoint{Socket: status.Endpoint.Socket, Key: "known"}).Get(t.Context(), "/props", nil) == nil {
		t.Error("the key from the environment works")
	}
	if chat.New(status.Endpoint).Get(t.Context(), "/tools", nil) == nil {
		t.Error("the environment switched the server's own tools on")
	}
}

func TestServerStopsWithItsLastClient(t *testing.T) {
	config := plainConfig(t)
	config.Name = "first"
	killed, pid := startClient(t, config)
	config.Name, config.Settings.Context = "second", 4096
	conn := llamatest.Attach(t, config)
	if status := conn.Status(); status.PID != pid || status.Window != 8192 || !slices.Equal(status.Clients, []string{"first", "second"}) {
		t.Fatalf("status = %+v, want the first client's server, shared", status)
	}
	check(t, killed.Process.Kill())
	lease := must(conn.Lease(t.Context(), llama.Want{}))(t) // the dead client held the only slot
	lease.Release()
	generate(t, conn)
	conn.Close()
	awaitEnd(t, pid)
	awaitEnd(t, conn.Status().KeeperPID)
}

func TestKilledClientLeavesNoOrphan(t *testing.T) {
	client, pid := startClient(t, plainConfig(t))
	check(t, client.Process.Kill())
	awaitEnd(t, pid)
}

func TestKeptServerIsReusedUntilStopped(t *testing.T) {
	config := plainConfig(t)
	anything := llama.Config{Dir: config.Dir}
	if _, err := llama.Attach(t.Context(), anything); !errors.Is(err, llama.ErrNotRunning) {
		t.Fatalf("attaching to nothing: %v", err)
	}
	config.Keep = true
	first := llamatest.Attach(t, config)
	first.Close()
	config.Keep = false
	for _, config := range []llama.Config{config, anything} {
		conn := llamatest.Attach(t, config)
		if status := conn.Status(); status.PID != first.Status().PID || !status.Kept {
			t.Fatalf("status = %+v, want the kept server", status)
		}
		conn.Close()
	}

	config.Extra = []string{"--seed", "1"}
	status := llamatest.Attach(t, config).Status()
	if status.PID == first.Status().PID || !status.Kept {
		t.Fatalf("with other flags: status = %+v, want a new kept server", status)
	}
	check(t, llama.Stop(t.Context(), config.Dir))
	if _, err := llama.Running(t.Context(), config.Dir); !errors.Is(err, llama.ErrNotRunning) || alive(status.PID) {
		t.Errorf("after Stop: %v, server alive %v", err, alive(status.PID))
	}
}

func TestCrashedServerRestartsABoundedNumberOfTimes(t *testing.T) {
	config := plainConfig(t)
	conn := llamatest.Attach(t, config)
	lease := must(conn.Lease(t.Context(), llama.Want{}))(t)
	for range 4 {
		crash(t, config)
		generate(t, conn)
	}
	if cause := context.Cause(lease.Context); !errors.Is(cause, llama.ErrServerLost) {
		t.Errorf("the lease ended with %v", cause)
	}
	crash(t, config)
	if _, err := conn.Ready(t.Context()); err == nil || !strings.Contains(err.Error(), "5 crashes") {
		t.Errorf("after five crashes: %v", err)
	}
	generate(t, conn) // asking again tries again
}

func TestKilledKeeper(t *testing.T) {
	for _, wrapped := range []bool{false, true} {
		t.Run(fmt.Sprint("wrapped=", wrapped), func(t *testing.T) {
			config := plainConfig(t)
			if wrapped { // the kernel ends only the script, which leaves a server behind as on macOS
				config.Server = script(t, fmt.Sprintf("%q \"$@\" &\necho $! >pid\nwait", config.Server))
			}
			conn := llamatest.Attach(t, config)
			before := conn.Status()
			if wrapped {
				before.PID = must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(config.Dir, "pid")))(t)))))(t)
			}
			check(t, syscall.Kill(before.KeeperPID, syscall.SIGKILL))
			awaitEnd(t, before.KeeperPID)
			if runtime.GOOS == "linux" && !wrapped {
				awaitEnd(t, before.PID)
			}
			generate(t, conn)
			awaitEnd(t, before.PID)
		})
	}
}

func TestClientsComeAndGoAtOnce(t *testing.T) {
	config := plainConfig(t)
	var clients sync.WaitGroup
	for range 3 {
		clients.Go(func() {
			for range 6 {
				conn, err := llama.Attach(t.Context(), config)
				if err == nil {
					_, err = conn.Ready(t.Context())
					conn.Close()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	clients.Wait()
}

func TestAnotherModelIsRefusedWhileShared(t *testing.T) {
	config := plainConfig(t)
	mine := llamatest.Attach(t, config)
	config.Name = "homecode in ~/other"
	other := llamatest.Attach(t, config)
	config.Settings.Model, config.Settings.Class = llamatest.Model(t, llama.Hybrid), llama.Hybrid

	_, attachErr := llama.Attach(t.Context(), config)
	for _, err := range []error{attachErr, mine.Reconfigure(t.Context(), config.Settings)} {
		if _, ok := errors.AsType[*llama.InUseError](err); !ok || !strings.Contains(err.Error(), config.Name) {
			t.Errorf("error = %v, want one that names the other client", err)
		}
	}
	other.Close()
	check(t, mine.Reconfigure(t.Context(), config.Settings))
	generate(t, mine)
	if got := mine.Status().Settings.Model; got != config.Settings.Model {
		t.Errorf("model = %s", got)
	}
}

func TestBackgroundYieldsToAUser(t *testing.T) {
	config := plainConfig(t)
	first, second := llamatest.Attach(t, config), llamatest.Attach(t, config)
	background := must(first.Lease(t.Context(), llama.Want{Background: true}))(t)
	context.AfterFunc(background.Context, background.Release)
	user := must(second.Lease(t.Context(), llama.Want{}))(t)
	if cause := context.Cause(background.Context); !errors.Is(cause, llama.ErrPreempted) {
		t.Errorf("the background lease ended with %v", cause)
	}
	short, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := first.Lease(short, llama.Want{}); !errors.Is(err, context.DeadlineExceeded) || user.Context.Err() != nil {
		t.Errorf("a second user got %v, and the first %v; want the second to wait", err, user.Context.Err())
	}
	user.Release()
	again := must(second.Lease(t.Context(), llama.Want{}))(t)
	defer again.Release()
	if got, want := []llama.Use{background.Last, user.Last, again.Last}, []llama.Use{llama.Unused, llama.UsedByOther, llama.UsedByMe}; !slices.Equal(got, want) {
		t.Errorf("last uses = %v, want %v", got, want)
	}
}

func TestUsersFlagsWin(t *testing.T) {
	config := plainConfig(t)
	port := strconv.Itoa(llamatest.FreePort(t))
	config.Extra = []string{"-c", "4096", "-np", "2", "--port", port, "--api-key", "chosen-key"}
	conn := llamatest.Attach(t, config)
	generate(t, conn)
	status := conn.Status()
	if status.Window != 2048 || status.Slots != 2 || status.Endpoint.URL != "http://127.0.0.1:"+port || status.Endpoint.Key != "chosen-key" {
		t.Errorf("status = %+v", status)
	}
	if strings.Contains(string(must(os.ReadFile(config.Log))(t)), "chosen-key") {
		t.Error("the user's key is on the command line")
	}
	var slots []int
	for _, topic := range []string{"a", "b", "b", "a"} {
		lease := must(conn.Lease(t.Context(), llama.Want{Topic: topic}))(t)
		lease.Release()
		slots = append(slots, lease.Slot)
	}
	if !slices.Equal(slots, []int{0, 1, 1, 0}) {
		t.Errorf("topics got slots %v", slots)
	}
}
