package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"homecode/cmd/internal/termtest"
	"homecode/llama/llamatest"
)

// mock is someone else's server. It answers every chat with the name of the model asked for.
type mock struct {
	*httptest.Server
	routes *http.ServeMux

	mutex    sync.Mutex
	requests []received
}

type received struct {
	path, key string
	body      map[string]any
}

func newMock(t testing.TB, models string) *mock {
	t.Helper()
	m := &mock{routes: http.NewServeMux()}
	m.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		got := received{path: r.URL.Path, key: r.Header.Get("Authorization")}
		_ = json.Unmarshal(body, &got.body) // a GET has none
		m.mutex.Lock()
		m.requests = append(m.requests, got)
		m.mutex.Unlock()
		m.routes.ServeHTTP(w, r)
	}))
	t.Cleanup(m.Close)
	m.reply("GET /v1/models", func(string) string { return `{"data": [` + models + `]}` })
	m.reply("POST /v1/chat/completions", func(model string) string {
		return fmt.Sprintf("data: {\"choices\": [{\"delta\": {\"content\": \"I am %s.\"}, \"finish_reason\": \"stop\"}]}\n\ndata: [DONE]\n\n", model)
	})
	return m
}

// reply answers a route by the model that the request names. An empty answer is a failure.
func (m *mock) reply(route string, answer func(model string) string) {
	m.routes.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		var asked struct{ Model string }
		_ = json.NewDecoder(r.Body).Decode(&asked) // a GET has none
		if text := answer(asked.Model); text != "" {
			fmt.Fprint(w, text)
		} else {
			http.Error(w, `{"error": "model requires more system memory"}`, http.StatusInternalServerError)
		}
	})
}

func (m *mock) seen(pathPart string) []received {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(m.requests), func(r received) bool { return !strings.Contains(r.path, pathPart) })
}

// newOllama tells a window only for the model that it has loaded.
func newOllama(t testing.TB, window int) *mock {
	t.Helper()
	m := newMock(t, `{"id": "nomic-embed-text:latest"}, {"id": "coder:latest"}, {"id": "poet:7b"}, {"id": "giant:405b"}`)
	var loaded atomic.Value
	loaded.Store("nomic-embed-text:latest")
	m.reply("GET /api/ps", func(string) string {
		return fmt.Sprintf(`{"models": [{"name": %q, "context_length": %d}]}`, loaded.Load(), window)
	})
	m.reply("POST /api/generate", func(model string) string {
		loaded.Store(model + when(!strings.Contains(model, ":"), ":latest"))
		return when(model != "giant:405b", `{"done": true}`)
	})
	m.reply("POST /api/show", func(model string) string {
		return `{"capabilities": ["completion"` + when(model != "poet:7b", `, "tools"`) + `]}`
	})
	return m
}

func newVLLM(t testing.TB) *mock {
	t.Helper()
	return newMock(t, `{"id": "Qwen/Qwen3-8B", "owned_by": "vllm", "max_model_len": 40960}`)
}

// scans makes these servers the only ones that the user's homecode looks for.
func (u *user) scans(servers ...*mock) {
	var ports []string
	for _, server := range servers {
		ports = append(ports, server.URL[strings.LastIndex(server.URL, ":")+1:])
	}
	u.setenv("HOMECODE_SCAN_PORTS", strings.Join(ports, ","))
}

func TestOllama(t *testing.T) {
	t.Parallel()
	u, ollama := newUser(t), newOllama(t, 4096)
	u.setenv("HOMECODE_URL", ollama.URL)
	u.run("-p", "hello").expect(0, "Using coder:latest", "only 4096 tokens", "OLLAMA_CONTEXT_LENGTH", "I am coder:latest.")
	sent := ollama.seen("/chat/")[0].body
	if sent["temperature"] == nil || sent["top_p"] == nil || sent["tools"] == nil {
		t.Errorf("Ollama's own sampling applies, or the tools are missing: %v", sent)
	}
	u.run("doctor").expect(1, "only 4096 tokens")
	u.run("doctor", "--model", "nope").expect(1, `no model "nope"`)
	u.run("--model", "nope", "-p", "hello").expect(1, `no model "nope"`, "poet:7b")
	u.run("--model", "poet:7b", "-p", "hello").expect(0, "trained for tool calls", "I am poet:7b.")
	equal(t, ollama.seen("/chat/")[1].body["tools"], nil)
	equal(t, u.run("--api", newOllama(t, 32768).URL+"/v1/", "--model", "poet:7b", "--force", "-p", "hello").expect(0).stderr, "")
	equal(t, u.read("~/.config/homecode/config.toml"), "(missing)")
}

func TestPickingAndSwitchingOnTheirServer(t *testing.T) {
	t.Parallel()
	terminal := newUser(t).terminal("--api", newOllama(t, 32768).URL)
	terminal.WaitForScreen("Esc backs out")
	enter(terminal, "2", "poet:7b · ")
	enter(terminal, "/model giant:405b", "more system memory")
	enter(terminal, "/model nope", `no model "nope"`)
	enter(terminal, "hello", "I am poet:7b.")
	enter(terminal, "/model coder", "model: coder")
	enter(terminal, "and now?", "I am coder.")
	leave(t, terminal, termtest.Ctrl('d'))
}

func TestLMStudioAndVLLMTellTheLoadedWindow(t *testing.T) {
	t.Parallel()
	studio := newMock(t, `{"id": "idle"}, {"id": "busy"}`)
	studio.reply("GET /api/v1/models", func(string) string {
		return `{"models": [
			{"key": "idle", "type": "llm", "max_context_length": 131072, "loaded_instances": [], "capabilities": {"trained_for_tool_use": false}},
			{"key": "busy", "type": "llm", "max_context_length": 131072, "loaded_instances": [{"id": "busy", "config": {"context_length": 12000}}],
			 "capabilities": {"trained_for_tool_use": true}}]}`
	})
	u, vllm := newUser(t), newVLLM(t)
	u.run("doctor", "--api", studio.URL).expect(0, "LM Studio at", "with busy and a context of 12000 tokens")
	u.run("--api", studio.URL, "-p", "hello").expect(0, "I am busy.")
	u.run("--api", studio.URL, "--model", "idle", "-p", "hello").expect(0, "trained for tool calls", "I am idle.")
	equal(t, studio.seen("/chat/")[1].body["tools"] != nil, true)

	u.run("doctor", "--api", vllm.URL).expect(0, "vLLM at", "a context of 40960 tokens")
	equal(t, u.run("--api", vllm.URL+"/v1", "-p", "hello").expect(0, "I am Qwen/Qwen3-8B.").stderr, "")
	equal(t, vllm.seen("/chat/")[0].body["return_progress"], nil)
	vllm.Close()
	u.run("doctor", "--api", vllm.URL).expect(1, "no server is running at "+vllm.URL)
}

func TestAWrongAddressIsExplained(t *testing.T) {
	t.Parallel()
	u, vllm := newUser(t), newVLLM(t)
	vllm.routes.HandleFunc("/site/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "\n<!DOCTYPE html><p>Welcome") })
	vllm.routes.HandleFunc("/gone/", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "<html>Not here", http.StatusNotFound) })
	vllm.routes.Handle("/old/", http.RedirectHandler("/v1/models", http.StatusPermanentRedirect))
	untrusted := httptest.NewUnstartedServer(vllm.routes)
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	host, unused := strings.TrimPrefix(vllm.URL, "http://"), fmt.Sprint("127.0.0.1:", llamatest.FreePort(t))
	for _, address := range []string{host, host + "/v1/", vllm.URL + "/v1/models", vllm.URL + "/v1/chat/completions"} {
		u.run("--api", address, "-p", "hello").expect(0, "I am Qwen")
	}
	for address, want := range map[string]string{
		unused:                       "no server is running at http://" + unused + ". Start it",
		"http://me:secret@" + unused: "no server is running at http://me:xxxxx@",
		"https://" + host:            "does not speak HTTPS",
		untrusted.URL:                "is not trusted",
		vllm.URL + "/site":           "serves a web page",
		vllm.URL + "/gone":           "serves a web page",
		vllm.URL + "/api":            "has no chat API",
		vllm.URL + "/old":            "has moved to " + vllm.URL + "/v1/models",
		"ftp://" + host:              "is not the address of a server",
		host + ":1 2":                "is not the address of a server",
	} {
		said := u.run("--api", address, "-p", "hello").expect(1, want).stderr
		if strings.ContainsAny(said, "<>") || strings.Contains(said, "dial tcp") {
			t.Errorf("%s is not explained plainly: %s", address, said)
		}
		u.run("doctor", "--api", address).expect(1, "Problems:")
	}
}

func TestAKey(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("note.txt", "the owl is out\n")
	u.setenv("HOMECODE_URL", llamatest.Start(t, noteReader(t, "reader"), "--api-key", "sesame"))
	u.run("doctor").expect(1, "wants a key", "HOMECODE_API_KEY")
	u.setenv("HOMECODE_API_KEY", "barley")
	u.run("-p", "hello").expect(1, "refused the key", "HOMECODE_API_KEY")
	u.setenv("HOMECODE_API_KEY", "sesame")
	u.readNote()
	u.run("doctor", "--json").expect(0, `"kind":"llama-server"`, `"window":16384`)
}

func TestScan(t *testing.T) {
	t.Parallel()
	u, ollama, vllm := newUser(t), newOllama(t, 4096), newVLLM(t)
	equal(t, u.run("--scan", "--json").expect(0).stdout, "[]\n")
	u.scans(ollama, newMock(t, ""), vllm)
	listed := u.run("--scan").expect(0, ollama.URL+"  Ollama: coder:latest, poet:7b", vllm.URL+"  vLLM: Qwen/Qwen3-8B")
	equal(t, strings.Count(listed.stdout, "\n"), 3)
	equal(t, len(ollama.seen("/api/generate")), 0)
}

func TestAFoundServerIsUsedOnlyOnceChosen(t *testing.T) {
	n := newNewcomer(t)
	vllm := newVLLM(t)
	n.scans(vllm)
	n.setenv("HOMECODE_API_KEY", "for-another-server")
	n.run("-p", "hello").expect(1, "--yes")
	equal(t, len(vllm.seen("")), 0)

	terminal := n.terminal()
	terminal.WaitForScreen("Esc backs out")
	contains(t, terminal.Screen(), "1. Download", "2. Use the vLLM at "+vllm.URL)
	enter(terminal, "2", "Qwen3-8B · ")
	terminal.Type("an unsent draft")
	terminal.WaitForScreen("an unsent draft")
	equal(t, len(vllm.seen("/chat/")), 0)
	enter(terminal, "", "I am Qwen")
	leave(t, terminal, termtest.Ctrl('d'))

	n.run("-p", "hello").expect(0, "I am Qwen")
	equal(t, slices.ContainsFunc(vllm.seen(""), func(r received) bool { return r.key != "" }), false)
	equal(t, n.requests("/cdn/"), 0)
	vllm.Close()
	n.withOwnServer("").readNote("--yes").expect(0, "does not answer, so homecode uses its own server")
}
