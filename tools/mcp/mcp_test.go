package mcp

import (
	"bufio"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"homecode/tools"
	"homecode/tools/undo"
)

// onHTTP serves the demo, and returns a way to make it forget its sessions.
func onHTTP(t *testing.T, stateless bool) (_ Server, restart func()) {
	t.Helper()
	var handler atomic.Pointer[sdk.StreamableHTTPHandler]
	restart = func() {
		server := demoServer()
		handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless}))
	}
	restart()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	t.Cleanup(site.Close)
	return Server{URL: site.URL, Headers: map[string]string{"Authorization": "Bearer sesame"}}, restart
}

func TestCalls(t *testing.T) {
	stateful, _ := onHTTP(t, false)
	stateless, _ := onHTTP(t, true)
	for name, server := range map[string]Server{"stdio": program("server"), "http": stateful, "stateless": stateless} {
		t.Run(name, func(t *testing.T) {
			servers := demo(t, server)
			expect(t, servers, "demo", tools.OK, "demo.echo(): Does echo.\n", "demo.write()")
			expect(t, servers, "demo.ecco", tools.Failed, "there is no demo.ecco", "demo.echo")
			expect(t, servers, "demo.echo", tools.OK, "{}")
			expect(t, servers, "demo.fail", tools.Failed, "no such ticket")
			expect(t, servers, "demo.refuse", tools.Failed, `"demo" refused`, "not today")
			expect(t, servers, "demo.media", tools.OK, "[image/png, 9000 bytes, not shown]\n[note:1]\nhello")
			expect(t, servers, "demo.structured", tools.OK, `{"open":3}`)
			expect(t, servers, "demo.flood", tools.OK, "left out")
			expect(t, servers, "demo.grow", tools.OK)
			expect(t, servers, "demo.grown", tools.OK)
			args := tools.Args{"edits": []any{map[string]any{"at": 9007199254740993, "text": "é"}}}
			if got := use(t.Context(), servers, allowAll(), "demo.echo", args).Output; got != `{"edits":[{"at":9007199254740993,"text":"é"}]}` {
				t.Errorf("the server got %s", got)
			}
		})
	}
}

func TestEveryCallAsksUntilGranted(t *testing.T) {
	servers := demo(t, program("server"))
	var asked []tools.Question
	choice := tools.No
	gate := &tools.Gate{Stored: tools.GrantFile(filepath.Join(t.TempDir(), "grants")), Ask: func(_ context.Context, q tools.Question) (tools.Verdict, error) {
		asked = append(asked, q)
		return tools.Verdict{Choice: choice}, nil
	}}
	result := use(t.Context(), servers, gate, "demo.echo", tools.Args{"q": "a<b"})
	if result.Status != tools.Declined || len(asked) != 1 || asked[0].Target != `{"q":"a<b"}` || asked[0].Always != "demo.echo" {
		t.Fatalf("got %+v after %+v", result, asked)
	}
	choice = tools.AlwaysTool
	for _, name := range []string{"demo.echo", "demo.echo", "demo.pid"} {
		use(t.Context(), servers, gate, name, nil)
	}
	if len(asked) != 3 || asked[2].Tool != "demo.pid" {
		t.Errorf("always should cover just its own tool; asked %+v", asked)
	}
}

func TestChangesReachTheUndoLog(t *testing.T) {
	servers, gate := demo(t, program("server")), allowAll()
	gate.Project = servers.clients[0].dir
	gate.Journal = undo.Open(gate.Project, t.TempDir(), nil)
	if result := use(t.Context(), servers, gate, "demo.write", nil); len(result.Changed) != 1 || filepath.Base(result.Changed[0]) != "note.txt" {
		t.Errorf("got %+v", result)
	}
}

func TestNothingStartsBeforeUse(t *testing.T) {
	mark := filepath.Join(t.TempDir(), "started")
	servers := demo(t, Server{Command: "touch", Args: []string{mark}})
	tools.NewBox(nil, servers.Tools()).Schemas()
	if _, err := os.Stat(mark); err == nil {
		t.Fatal("the server was started")
	}
	expect(t, servers, "demo", tools.Failed, "did not start")
	if _, err := os.Stat(mark); err != nil {
		t.Error(err)
	}
}

func TestNames(t *testing.T) {
	servers := New(map[string]Server{"zeta": {}, "my-db": {}, "my_db": {}, "a.b": {}, "two words": {}, "Bash": {}, "help": {}, "": {}}, nil, "")
	err := servers.Check([]string{"bash"})
	for _, want := range []string{`"a.b": a name`, `"two words"`, `"Bash": it clashes with the tool "bash"`, `"help"`, `"my_db": it clashes with the server "my-db"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v lacks %s", err, want)
		}
	}
	if names := tools.NewBox(nil, servers.Tools()).Names(); !slices.Equal(names, []string{"help", "my-db", "zeta"}) {
		t.Errorf("got %v", names)
	}
}

func TestEnvironment(t *testing.T) {
	server := program("server")
	server.Env["HF_TOKEN"] = "given"
	servers := demo(t, server, "HOMECODE_API_KEY=secret", "TAVILY_API_KEY=secret", "HF_TOKEN=secret", "HUGGING_FACE_HUB_TOKEN=secret",
		"LLAMA_ARG_API_KEY=secret", "HOMECODE_MODEL_PARAMS=--api-key secret", "JAVA_HOME=/jdk")
	if got := expect(t, servers, "demo.environ", tools.OK, "HF_TOKEN=given", "JAVA_HOME=/jdk"); strings.Contains(got, "secret") {
		t.Errorf("the server sees %s", got)
	}
}

func TestFailureToStart(t *testing.T) {
	expect(t, demo(t, Server{Command: "npx -y server"}), "demo", tools.Failed, `no program "npx -y server" on PATH`)
	expect(t, demo(t, Server{Command: "./absent"}), "demo", tools.Failed, "./absent: no such file")

	broken := program("broken")
	broken.Env["API_TOKEN"] = "opensesame"
	expect(t, demo(t, broken), "demo.echo", tools.Failed, `"demo" did not start`, "exit status 7", "bad token [hidden]")

	silent := demo(t, program("silent"))
	silent.clients[0].startTimeout = time.Second
	expect(t, silent, "demo", tools.Failed, "no answer within 1s", "waiting for a login")

	locked, _ := onHTTP(t, false)
	locked.Headers = nil
	expect(t, demo(t, locked), "demo", tools.Failed, "did not start", "Unauthorized")
}

func TestHeadersStayWithTheirHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	site := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer site.Close()
	expect(t, demo(t, Server{URL: site.URL, Headers: map[string]string{"X-Key": "sesame"}}), "demo", tools.Failed, "it redirects to "+other.URL)
}

func TestRestart(t *testing.T) {
	servers := demo(t, program("server"))
	pids := expect(t, servers, "demo.spawn", tools.OK)
	expect(t, servers, "demo.die", tools.Failed, "started again on its next use", "exit status 3", "out of cheese")
	expectGone(t, pids)

	pids = expect(t, servers, "demo.spawn", tools.OK)
	servers.clients[0].callTimeout = 200 * time.Millisecond
	expect(t, servers, "demo.hang", tools.Failed, "no answer within 200ms")
	expectGone(t, pids)

	servers.clients[0].callTimeout = callTimeout
	pid, _ := strconv.Atoi(expect(t, servers, "demo.pid", tools.OK))
	if group, err := syscall.Getpgid(pid); pid <= 1 || err != nil || group == syscall.Getpgrp() {
		t.Fatalf("server %d is in group %d: %v", pid, group, err)
	}
	if err := syscall.Kill(pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	expect(t, servers, "demo.echo", tools.OK)

	remote, restart := onHTTP(t, false)
	servers = demo(t, remote)
	expect(t, servers, "demo.echo", tools.OK)
	restart()
	expect(t, servers, "demo.echo", tools.OK)
}

func TestInterruptKeepsTheServer(t *testing.T) {
	servers := demo(t, program("server"))
	pid := expect(t, servers, "demo.pid", tools.OK)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if result := use(ctx, servers, allowAll(), "demo.hang", nil); !strings.Contains(result.Output, "interrupted") {
		t.Errorf("got %+v", result)
	}
	expect(t, servers, "demo.pid", tools.OK, pid)
}

func TestCloseEndsEverything(t *testing.T) {
	servers := demo(t, program("stubborn"))
	pids := expect(t, servers, "demo.spawn", tools.OK)
	time.AfterFunc(100*time.Millisecond, servers.Close)
	expect(t, servers, "demo.hang", tools.Failed)
	expectGone(t, pids)
	expect(t, servers, "demo.echo", tools.Failed, "is closed")
}

func TestServersDoNotOutliveAKill(t *testing.T) {
	homecode := exec.Command(program("").Command)
	homecode.Env = append(os.Environ(), "MCP_TEST_ROLE=homecode")
	output, err := homecode.StdoutPipe()
	if err == nil {
		err = homecode.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	pids, _ := bufio.NewReader(output).ReadString('\n')
	_ = homecode.Process.Kill()
	_ = homecode.Wait()
	expectGone(t, pids)
}
