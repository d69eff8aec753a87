package web

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"homecode/tools"
)

const results = `{"results": [{"title": "Go\n1.26", "url": "https://go.test/a", "content": "It is  out."}, {"title": "B", "url": "https://b.test"}]}`

func lookUp(ctx context.Context, tool tools.Tool) tools.Result {
	return (&user{}).run(ctx, tool, tools.Args{"query": ` c++ & "go" `})
}

func TestSearchServices(t *testing.T) {
	requests := make(chan string, 1)
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- oneLine(fmt.Sprintln(r.Method, r.URL, r.Header.Get("Authorization"), r.Header.Get("X-Tavily-Access-Mode"), string(body)))
		fmt.Fprint(w, results)
	})
	const body = ` {"max_results":5,"query":"c++ \u0026 \"go\"","search_depth":"basic"}`
	for want, search := range map[string]Search{
		"POST /search Bearer tvly-1" + body:                {TavilyKey: "tvly-1\n", SearXNG: site.URL},
		"POST /search keyless" + body:                      {Keyless: true},
		"GET /x/search?format=json&q=c%2B%2B+%26+%22go%22": {SearXNG: site.URL + "/x/", Keyless: true},
	} {
		search.TavilyURL = site.URL
		expect(t, lookUp(t.Context(), search.Tool()), tools.OK, "1. Go 1.26\nhttps://go.test/a\nIt is out.\n\n2. B\nhttps://b.test")
		if got := <-requests; got != want || !search.Configured() {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
	unset := Search{TavilyURL: site.URL}
	expect(t, lookUp(t.Context(), unset.Tool()), tools.Failed, "no search service")
	expect(t, (&user{}).run(t.Context(), unset.Tool(), tools.Args{"query": " "}), tools.Failed, "a few words")
	if unset.Configured() {
		t.Error("no service counts as configured")
	}
}

func TestServiceRefusals(t *testing.T) {
	for _, c := range []struct {
		service    string
		status     int
		body, want string
	}{
		{"tavily", 401, `{"detail": {"error": "bad key tvly-1"}}`, "check TAVILY_API_KEY, or tavily_key in config.toml. It said: bad key [key]"},
		{"tavily", 432, `{"detail": {"error": "over"}}`, "quota is used up"},
		{"tavily", 429, `{"error": {"message": "slow down", "retry_after_seconds": 3600}}`, "Tavily is limiting requests. Go on without it, or try again in "},
		{"tavily", 502, `<html>`, "Tavily answered 502 Bad Gateway"},
		{"searxng", 403, `<html>`, "add json under search.formats"},
		{"searxng", 200, `<html>`, "did not answer with the JSON expected"},
		{"searxng", 200, `{"results": [], "unresponsive_engines": [["brave", "CAPTCHA"]]}`, "brave CAPTCHA"},
		{"wikipedia", 200, `{"error": {"info": "Search is too busy"}}`, "Search is too busy"},
	} {
		site := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		result := lookUp(t.Context(), services(site.URL)[c.service])
		expect(t, result, tools.Failed, c.want)
		if Offline(result.Output) {
			t.Errorf("%q counts as offline", result.Output)
		}
	}
}

func services(base string) map[string]tools.Tool {
	return map[string]tools.Tool{
		"tavily":    Search{TavilyKey: "tvly-1", TavilyURL: base}.Tool(),
		"searxng":   Search{SearXNG: base}.Tool(),
		"wikipedia": Wikipedia{BaseURL: base}.Tool(),
	}
}

func TestOffline(t *testing.T) {
	site := serve(t, http.NotFound)
	site.Close()
	for name, tool := range services(site.URL) {
		if result := lookUp(t.Context(), tool); result.Status != tools.Failed || !Offline(result.Output) {
			t.Errorf("%s gave %+v", name, result)
		}
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	for _, header := range []string{"120", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat), ""} {
		var hits atomic.Int32
		tool := Wikipedia{BaseURL: serve(t, func(w http.ResponseWriter, _ *http.Request) {
			hits.Add(1)
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusTooManyRequests)
		}).URL}.Tool()
		for range 2 {
			expect(t, lookUp(t.Context(), tool), tools.Failed, "Wikipedia is limiting requests")
		}
		if hits.Load() != 1 {
			t.Errorf("%d requests with Retry-After %q", hits.Load(), header)
		}
	}
	if got := retryAfter("120"); got != 2*time.Minute {
		t.Errorf("got %s", got)
	}
}

func TestWikipedia(t *testing.T) {
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"query": {"pages": {"1": {"index": 2, "title": "B", "extract": %q}, "9": {"index": 1, "title": %q, "fullurl": "u", "extract": %q}}}}`,
			strings.Repeat("long ", 999), r.FormValue("gsrsearch"), r.UserAgent())
	})
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
	defer cancel()
	anonymous := Wikipedia{Version: "1.2", BaseURL: site.URL}.Tool()
	known := Wikipedia{Version: "1.2", Contact: "me@example.com\r\n", BaseURL: site.URL}.Tool()
	for range wikipediaBurst {
		expect(t, lookUp(ctx, anonymous), tools.OK, "1. c++ & \"go\"\nu\nhomecode/1.2\n\n2. B")
		expect(t, lookUp(ctx, known), tools.OK, "\nhomecode/1.2 (me@example.com)\n")
	}
	expect(t, lookUp(ctx, anonymous), tools.Failed, "too many Wikipedia look-ups")
	expect(t, lookUp(tools.WithLimit(ctx, 600), known), tools.OK, "…")
	expect(t, lookUp(ctx, Wikipedia{BaseURL: serve(t, replying("application/json", `{"batchcomplete": ""}`)).URL}.Tool()), tools.OK, "No results")
}
