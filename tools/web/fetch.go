package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"homecode/tools"
)

const (
	maxRedirects = 10
	dialTimeout  = 10 * time.Second
	maxErrorText = 500
)

// FetchOptions configures web_fetch. The zero value works.
type FetchOptions struct {
	// Version goes into the User-Agent.
	Version string
	// Proxy and Resolver replace the system's.
	Proxy    func(*http.Request) (*url.URL, error)
	Resolver *net.Resolver
}

type fetcher struct {
	FetchOptions
	timeout time.Duration
	recent  shelf
}

// visit is one call on its way through redirects and questions.
type visit struct {
	asked     string
	start     int
	at        *url.URL
	redirects int
	// approved lists the private addresses at which the present host may be reached.
	approved []netip.Addr
	// cookies last for the call, as some sites redirect until theirs comes back.
	cookies http.CookieJar
}

// Fetch returns the web_fetch tool.
func Fetch(options FetchOptions) tools.Tool {
	if options.Proxy == nil {
		options.Proxy = http.ProxyFromEnvironment
	}
	return (&fetcher{FetchOptions: options, timeout: requestTimeout}).tool()
}

func (f *fetcher) tool() tools.Tool {
	return tools.Tool{
		Name: "web_fetch", Summary: "Read a web page as Markdown.", Reads: true,
		Help: "Plain text and JSON come as they are. Scripts are not run.",
		Params: []tools.Param{
			{Name: "url", Help: "an http or https address"},
			{Name: "start", Type: tools.Integer, Optional: true, Help: "where to go on in a long page, as its last line says"},
		},
		Plan: f.plan,
	}
}

func (f *fetcher) plan(ctx context.Context, args tools.Args) (tools.Action, error) {
	address, err := parseURL(args.Text("url"))
	if err != nil {
		return tools.Action{}, err
	}
	start := args.Int("start")
	if start < 0 {
		return tools.Action{}, errors.New("start cannot be negative; leave it out to read from the top")
	}
	if text, kept := f.recent.get(address.String()); kept && start > 0 {
		part, err := excerpt(text, start, tools.Limit(ctx))
		return tools.Answer(part), err
	}
	cookies, err := cookiejar.New(nil)
	return f.action(visit{asked: address.String(), start: start, at: address, cookies: cookies}, tools.Approval, ""), err
}

func (f *fetcher) action(v visit, need tools.Need, warning string) tools.Action {
	if spellsPrivate(v.at) {
		warning = strings.TrimSpace(warning + " This address is on your own machine or network.")
	}
	return tools.Action{Need: need, Target: v.at.String(), Warning: warning, Run: func(ctx context.Context) (tools.Outcome, error) {
		ctx, cancel := context.WithTimeout(ctx, f.timeout)
		defer cancel()
		return f.run(ctx, v)
	}}
}

func (f *fetcher) askAgain(v visit, need tools.Need, warning string) (tools.Outcome, error) {
	action := f.action(v, need, warning)
	return tools.Outcome{Output: warning, Then: &action}, nil
}

func (f *fetcher) run(ctx context.Context, v visit) (tools.Outcome, error) {
	guard := &fence{host: v.at.Hostname(), approved: v.approved}
	response, err := f.get(ctx, v, guard)
	if refused := guard.refusals(); err != nil && len(refused) > 0 {
		v.approved = slices.Concat(v.approved, refused)
		return f.askAgain(v, tools.FreshApproval,
			fmt.Sprintf("%s leads to %s, on your own machine or network.", guard.host, strings.Trim(fmt.Sprint(refused), "[]")))
	}
	if err != nil {
		return tools.Outcome{}, explain(v.at.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 == 3 && response.Header.Get("Location") != "" {
		return f.redirect(ctx, v, response)
	}
	text, err := readPage(ctx, response)
	if response.StatusCode/100 != 2 {
		return tools.Outcome{Failed: true, Output: fmt.Sprintf("%s answered %s.\n%s", v.at, status(response), tools.Head(text, maxErrorText))}, nil
	}
	if err != nil {
		return tools.Outcome{}, err
	}
	if v.redirects > 0 {
		text = fmt.Sprintf("[redirected to %s]\n%s", v.at, text)
	}
	f.recent.put(v.asked, text)
	part, err := excerpt(text, v.start, tools.Limit(ctx))
	return tools.Outcome{Output: part}, err
}

func (f *fetcher) redirect(ctx context.Context, v visit, response *http.Response) (tools.Outcome, error) {
	from := v.at
	to, err := response.Location()
	if err == nil {
		v.at, err = canonical(to)
	}
	if err != nil {
		return tools.Outcome{}, fmt.Errorf("follow the redirect from %s: %w", from, err)
	}
	if v.redirects++; v.redirects > maxRedirects {
		return tools.Outcome{}, fmt.Errorf("%s redirects more than %d times", v.asked, maxRedirects)
	}
	if v.at.Host == from.Host {
		return f.run(ctx, v)
	}
	v.approved = nil
	need := tools.Approval
	if spellsPrivate(v.at) {
		need = tools.FreshApproval
	}
	return f.askAgain(v, need, from.Host+" redirects here.")
}

// get makes one request on a connection of its own, so that none outlives its approval.
func (f *fetcher) get(ctx context.Context, v visit, guard *fence) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.at.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", userAgent(f.Version))
	request.Header.Set("Accept", "text/markdown, text/html;q=0.9, */*;q=0.8")
	for _, cookie := range v.cookies.Cookies(v.at) {
		request.AddCookie(cookie)
	}
	proxy, err := f.Proxy(request)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: dialTimeout, Resolver: f.Resolver}
	if proxy == nil {
		dialer.Control = guard.control
	} else if !guard.admitsName(ctx, f.Resolver) {
		return nil, errFenced
	}
	transport := http.Transport{Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, DisableKeepAlives: true, ForceAttemptHTTP2: true}
	response, err := transport.RoundTrip(request)
	if err == nil {
		v.cookies.SetCookies(v.at, response.Cookies())
	}
	return response, err
}

// status avoids response.Status, whose words are the server's.
func status(response *http.Response) string {
	return strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)))
}
