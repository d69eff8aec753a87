package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"homecode/tools"
)

const manual = `<!doctype html><title>Manual</title><script>track()</script>
<header><a href="/">Home</a></header><div>Accept our cookies</div>
<main><nav>Previous | Next</nav><h2>Set_up <a href="#setup">¶</a></h2><p hidden>Loading</p>
<p>See <a href="faq?x=1" title="more">the FAQ</a> &amp; <img src="data:image/png;base64,AAAA" alt="a chart"> for a &lt; b.</p>
<pre><code class="language-go">if a < b {
	return
}</code></pre><table><tr><th>Key<th>Value<tr><td>a<td>1</table></main><footer>Legal</footer>`

func TestPages(t *testing.T) {
	late := strings.Repeat(" ", 2000) + `{"name": "Zoë <b>"}`
	for name, c := range map[string]struct{ kind, body, want string }{
		"main content": {"text/html", manual, "# Manual\n\n## Set_up\n\nSee [the FAQ](SITE/docs/faq?x=1) & a chart for a < b.\n\n" +
			"```go\nif a < b {\n\treturn\n}\n```\n\n| Key | Value |\n|---|---|\n| a | 1 |"},
		"no main":        {"text/html", "<header>Menu</header><h1>Hi</h1><aside>Ads</aside><p>There<footer>Legal</footer>", "# Hi\n\nThere"},
		"header charset": {"text/html; charset=ISO-8859-1", "<p>caf\xe9", "café"},
		"meta charset":   {"text/html", "<meta charset=shift_jis><p>\x93\xfa\x96\x7b", "日本"},
		"BOM":            {"TEXT/HTML", "\uFEFF<title>T</title><h1>café</h1>", "# café"},
		"no type":        {"", "<html><b>bold</b>", "**bold**"},
		"JSON":           {"application/json", late, late},
		"mislabelled":    {"application/octet-stream", "echo *hi*\n", "echo *hi*\n"},
		"empty":          {"text/html", "<div id=app></div><script>run()</script>", "The page has no text. It may need JavaScript, which is not run."},
	} {
		t.Run(name, func(t *testing.T) {
			site := serve(t, replying(c.kind, c.body))
			want := strings.ReplaceAll(c.want, "SITE", site.URL)
			if got := (&user{yeses: 1}).fetch(t, site.URL+"/docs/"); got.Status != tools.OK || got.Output != want {
				t.Errorf("got %s:\n%s\nwant:\n%s", got.Status, got.Output, want)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"not text (application/pdf)":          replying("application/pdf", "%PDF-1.7"),
		"not text (application/octet-stream)": replying("application/octet-stream", "\x7fELF\x00"),
		"larger than 5 MiB":                   replying("text/plain", strings.Repeat("x", maxBody+1)),
		"exceeds 512":                         replying("text/html", strings.Repeat("<div>", 600)),
		"404 Not Found.\n404 page not found":  http.NotFound,
		"more than 10 times":                  http.RedirectHandler("/again", http.StatusFound).ServeHTTP,
		"only http and https":                 http.RedirectHandler("file:///notes.txt", http.StatusFound).ServeHTTP,
	} {
		expect(t, (&user{yeses: 1}).fetch(t, serve(t, handler).URL), tools.Failed, want)
	}
	slow := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	hasty := &fetcher{FetchOptions: loopbackOptions(), timeout: 300 * time.Millisecond}
	expect(t, (&user{yeses: 1}).run(t.Context(), hasty.tool(), tools.Args{"url": slow.URL}), tools.Failed, "did not answer in time")
}

func TestPagesThatWouldSwellAreRefused(t *testing.T) {
	for _, page := range []string{
		"<table>" + strings.Repeat("<tr><td colspan=99 rowspan=99>a", 2000),
		"<table><tr>" + strings.Repeat("<td>a", 5000) + strings.Repeat("<tr><td>a", 5000),
		strings.Repeat("<blockquote>", 400) + "<pre>" + strings.Repeat("a\n", 50000),
		"<base href=/" + strings.Repeat("a", 50000) + "/>" + strings.Repeat("<a href=b>c</a>", 1000),
	} {
		expect(t, (&user{yeses: 1}).fetch(t, serve(t, replying("text/html", page)).URL), tools.Failed, "would add over 16 MiB")
	}
	ordinary := "<table>" + strings.Repeat("<tr><td rowspan=2>a<td>b<tr><td colspan=1000>c", 500)
	expect(t, (&user{yeses: 1}).fetch(t, serve(t, replying("text/html", ordinary)).URL), tools.OK, "| a | b |\n|  | c |")
}

func TestLongPageIsReadInPartsWithOneQuestion(t *testing.T) {
	whole := strings.Repeat("日本語 and more ", 500)
	site, tool, reader := serve(t, replying("text/plain", whole)), Fetch(loopbackOptions()), &user{yeses: 1}
	ctx := tools.WithLimit(t.Context(), 1000)
	read := ""
	for start, more := 0, true; more; {
		output := reader.run(ctx, tool, tools.Args{"url": site.URL, "start": start}).Output
		part, notice, found := strings.Cut(output, "\n[")
		start, _ = strconv.Atoi(strings.TrimSuffix(notice[strings.LastIndexByte(notice, '=')+1:], "]"))
		read, more = read+part, found
	}
	if read != whole {
		t.Errorf("the parts give %d bytes, want %d", len(read), len(whole))
	}
	expect(t, reader.run(ctx, tool, tools.Args{"url": site.URL, "start": 1 << 20}), tools.Failed, fmt.Sprint("ends at ", len(whole)))
	expect(t, reader.run(ctx, tool, tools.Args{"url": site.URL + "/other", "start": 5}), tools.Declined, "")
}

func TestQuestions(t *testing.T) {
	var hits atomic.Int32
	inner := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		fmt.Fprint(w, "inside")
	})
	named := strings.Replace(inner.URL, "127.0.0.1", "docs.test", 1)
	outer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if _, err := r.Cookie("seen"); err != nil {
			w.Header().Set("Set-Cookie", "seen=1")
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
			return
		}
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	})
	all := []tools.Grant{{Tool: "web_fetch"}}
	for name, c := range map[string]struct {
		address   string
		grants    []tools.Grant
		questions int
		warning   string
	}{
		"first":                         {inner.URL, nil, 1, "your own machine"},
		"localhost":                     {strings.Replace(inner.URL, "http://127.0.0.1", "localhost", 1), nil, 1, "your own machine"},
		"granted":                       {inner.URL, all, 0, ""},
		"private name":                  {named, all, 1, "docs.test leads to 127.0.0.1"},
		"redirect to a private address": {outer.URL + "?to=" + inner.URL, all, 1, "redirects here"},
		"redirect to a private name":    {outer.URL + "?to=" + named, nil, 3, "docs.test leads to 127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			hits.Store(0)
			for yeses := range c.questions {
				expect(t, (&user{yeses: yeses, grants: c.grants}).fetch(t, c.address), tools.Declined, "")
			}
			if hits.Load() > 0 {
				t.Error("the server was reached without a yes")
			}
			willing := &user{yeses: c.questions, grants: c.grants}
			expect(t, willing.fetch(t, c.address), tools.OK, "inside")
			if c.questions > 0 && !strings.Contains(willing.asked[c.questions-1].Warning, c.warning) {
				t.Errorf("asked %+v", willing.asked)
			}
		})
	}
}

func TestProxyStillAsksAboutAPrivateName(t *testing.T) {
	address, _ := url.Parse(serve(t, replying("text/plain", "through the proxy")).URL)
	options := loopbackOptions()
	options.Proxy = http.ProxyURL(address)
	args := tools.Args{"url": "http://docs.test/"}
	expect(t, (&user{yeses: 1}).run(t.Context(), Fetch(options), args), tools.Declined, "")
	expect(t, (&user{yeses: 2}).run(t.Context(), Fetch(options), args), tools.OK, "through the proxy")
}

func TestParseURL(t *testing.T) {
	for given, want := range map[string]string{
		"<HTTPS://Docs.Test:443/a b?q=x y#top>": "https://docs.test/a%20b?q=x%20y",
		"docs.test/?from=http://b.test":         "https://docs.test/?from=http://b.test",
		"localhost:3000":                        "http://localhost:3000",
		"https://bücher.test/a%2Fb":             "https://xn--bcher-kva.test/a%2Fb",
		"https://a.test/../b.test/docs":         "https://a.test/b.test/docs",
		"https://a.test/docs/%2e%2e/x":          "https://a.test/x",
		"https://a.test/?/../../b.test":         "https://a.test/?/%2E%2E/%2E%2E/b.test",
		"file:///notes.txt":                     "only http and https",
		"/notes.txt":                            "no host",
		"":                                      "no host",
		"javascript:run()":                      "not an http or https URL",
		"https://a.test@b.test":                 "user name or password",
	} {
		got, err := parseURL(given)
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && got.String() != want {
			t.Errorf("%q gives %v, %v; want %s", given, got, err, want)
		}
	}
}

func TestIsPrivate(t *testing.T) {
	for addresses, want := range map[string]bool{
		"127.0.0.2 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 0.0.0.0 :: ::1 fe80::1%en0 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1": true,
		"203.0.113.7 2001:db8::1 64:ff9b::cb00:7107": false,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if isPrivate(netip.MustParseAddr(address)) != want {
				t.Errorf("isPrivate(%s) should be %v", address, want)
			}
		}
	}
}

func BenchmarkMarkdown(b *testing.B) {
	source := "<main>" + strings.Repeat(strings.NewReplacer("<main>", "", "</main>", "").Replace(manual), 2000)
	b.SetBytes(int64(len(source)))
	for b.Loop() {
		if _, err := markdown(b.Context(), source, &url.URL{Scheme: "https", Host: "docs.test"}); err != nil {
			b.Fatal(err)
		}
	}
}
