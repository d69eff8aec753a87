package mcp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"homecode/tools"
)

// TestMain lets the test binary stand in for a server, or for homecode.
func TestMain(m *testing.M) {
	switch os.Getenv("MCP_TEST_ROLE") {
	case "":
		os.Exit(m.Run())
	case "broken":
		fmt.Fprintln(os.Stderr, strings.Repeat("noise\n", 5000)+"bad token", os.Getenv("API_TOKEN"))
		os.Exit(7)
	case "silent":
		fmt.Fprintln(os.Stderr, "waiting for a login")
		time.Sleep(time.Minute)
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		_ = demoServer().Run(context.Background(), &sdk.StdioTransport{})
		time.Sleep(time.Minute)
	case "homecode":
		servers := New(map[string]Server{"demo": program("stubborn")}, os.Environ(), os.TempDir())
		fmt.Println(use(context.Background(), servers, allowAll(), "demo.spawn", nil).Output)
		time.Sleep(time.Minute)
	default:
		fmt.Println("[demo] a banner on the wrong stream")
		_ = demoServer().Run(context.Background(), &sdk.StdioTransport{})
	}
}

func program(role string) Server {
	self, _ := os.Executable()
	return Server{Command: self, Env: map[string]string{"MCP_TEST_ROLE": role, "GORACE": "atexit_sleep_ms=0"}}
}

func text(value ...any) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: fmt.Sprint(value...)}}}
}

func demoServer() *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "demo", Version: "1"}, &sdk.ServerOptions{PageSize: 3})
	type handler func(ctx context.Context, arguments string) *sdk.CallToolResult
	var add func(name string, handle handler)
	add = func(name string, handle handler) {
		tool := &sdk.Tool{Name: name, Description: "Does " + name + ". More on it.", InputSchema: map[string]any{"type": "object"},
			Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(tool, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			if name == "grow" {
				add("grown", handle)
			}
			if handle == nil {
				return nil, errors.New("not today")
			}
			return handle(ctx, string(request.Params.Arguments)), nil
		})
	}
	for name, handle := range map[string]handler{
		"refuse":  nil,
		"echo":    func(_ context.Context, arguments string) *sdk.CallToolResult { return text(arguments) },
		"grow":    func(context.Context, string) *sdk.CallToolResult { return text("done") },
		"pid":     func(context.Context, string) *sdk.CallToolResult { return text(os.Getpid()) },
		"environ": func(context.Context, string) *sdk.CallToolResult { return text(os.Environ()) },
		"flood":   func(context.Context, string) *sdk.CallToolResult { return text(strings.Repeat("line\n", 1e5)) },
		"hang":    func(ctx context.Context, _ string) *sdk.CallToolResult { <-ctx.Done(); return text() },
		"write": func(context.Context, string) *sdk.CallToolResult {
			return text(os.WriteFile("note.txt", []byte("new"), 0o600))
		},
		"fail": func(context.Context, string) *sdk.CallToolResult {
			result := text("no such ticket")
			result.IsError = true
			return result
		},
		"media": func(context.Context, string) *sdk.CallToolResult {
			return &sdk.CallToolResult{Content: []sdk.Content{
				&sdk.ImageContent{MIMEType: "image/png", Data: make([]byte, 9000)},
				&sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "note:1", Text: "hello"}},
			}}
		},
		"structured": func(context.Context, string) *sdk.CallToolResult {
			return &sdk.CallToolResult{StructuredContent: map[string]int{"open": 3}}
		},
		"die": func(context.Context, string) *sdk.CallToolResult {
			fmt.Fprintln(os.Stderr, "out of cheese")
			os.Exit(3)
			return nil
		},
		"spawn": func(context.Context, string) *sdk.CallToolResult {
			child := exec.Command("sleep", "60")
			if err := child.Start(); err != nil {
				return text(err)
			}
			return text(os.Getpid(), child.Process.Pid)
		},
	} {
		add(name, handle)
	}
	return server
}

func demo(t *testing.T, server Server, environ ...string) *Servers {
	t.Helper()
	servers := New(map[string]Server{"demo": server}, append(environ, "PATH="+os.Getenv("PATH")), t.TempDir())
	t.Cleanup(servers.Close)
	return servers
}

func allowAll() *tools.Gate { return &tools.Gate{Allowed: []tools.Grant{{Tool: "demo"}}} }

func use(ctx context.Context, servers *Servers, gate *tools.Gate, name string, args tools.Args) tools.Result {
	tool, _ := tools.NewBox(nil, servers.Tools()).Lookup(ctx, name)
	return gate.Run(ctx, tool, args)
}

func expect(t *testing.T, servers *Servers, name string, status tools.Status, parts ...string) string {
	t.Helper()
	result := use(t.Context(), servers, allowAll(), name, nil)
	if result.Status != status {
		t.Fatalf("%s gave %s, want %s: %s", name, result.Status, status, result.Output)
	}
	for _, part := range parts {
		if !strings.Contains(result.Output, part) {
			t.Errorf("%s lacks %q:\n%s", name, part, result.Output)
		}
	}
	return result.Output
}

// expectGone waits for a server and its child to end.
func expectGone(t *testing.T, pids string) {
	t.Helper()
	if len(strings.Fields(pids)) != 2 {
		t.Fatalf("got %q, want two process ids", pids)
	}
	for pid := range strings.FieldsSeq(pids) {
		if _, err := strconv.Atoi(pid); err != nil {
			t.Fatal(err)
		}
		for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
			state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
			if errors.Is(err, exec.ErrNotFound) || time.Now().After(deadline) {
				t.Fatalf("process %s is still there: %s %v", pid, state, err)
			}
			if err != nil || strings.Contains(string(state), "Z") {
				break
			}
		}
	}
}
