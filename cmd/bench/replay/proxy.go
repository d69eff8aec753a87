// Package replay stands between an agent and a real llama-server. A script
// decides what each reply says, and the server still reads every token of the
// prompt and generates every token of the reply.
package replay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"
	"time"
)

// Timings is the server's account of one request.
type Timings struct {
	Read         int     `json:"prompt_n"`
	Cached       int     `json:"cache_n"`
	Generated    int     `json:"predicted_n"`
	Drafted      int     `json:"draft_n"`
	Accepted     int     `json:"draft_n_accepted"`
	PromptMS     float64 `json:"prompt_ms"`
	GenerationMS float64 `json:"predicted_ms"`
}

// Kind is what an agent asked of the server.
type Kind int

// The requests that make the server work.
const (
	Chat Kind = iota
	Prefill
	SaveOrRestore
)

// Exchange is one request that made the server work.
type Exchange struct {
	Timings
	Kind Kind
	// Step is the name that the script gave its reply.
	Step                     string
	Bytes                    int
	Began, FirstToken, Ended time.Time
	// Overhead is the time taken to work out the reply's tokens.
	Overhead time.Duration
	// Cancelled means that the agent hung up, so that the server gave no account.
	Cancelled bool
}

// Play is what the proxy does with chat requests.
type Play struct {
	Script Script
	// Free answers without the model, where the server's work is not what is measured.
	Free bool
	// Rewrite, if set, changes each user message before the script or the server sees it.
	Rewrite func(string) string
}

// Proxy passes everything on to a server, but for the text of chat replies.
type Proxy struct {
	client *http.Client
	pass   *httputil.ReverseProxy

	mu        sync.Mutex
	play      Play
	exchanges []Exchange
	failure   error
	open      int
	lastEnded time.Time
}

// New returns a proxy for the server that listens, or will, at an address of a network such as "unix".
func New(network, address string) *Proxy {
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	return &Proxy{client: &http.Client{Transport: transport}, pass: &httputil.ReverseProxy{
		Transport: transport,
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "localhost" },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		},
	}}
}

// Begin starts a play, with an empty record.
func (p *Proxy) Begin(play Play) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.play, p.exchanges, p.failure = play, nil, nil
}

// Record returns the exchanges that have ended since Begin, and all that went wrong in them.
func (p *Proxy) Record() ([]Exchange, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.exchanges), p.failure
}

// Idle returns how long the server has had no work.
func (p *Proxy) Idle() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open > 0 {
		return 0
	}
	return time.Since(p.lastEnded)
}

// Healthy reports whether the server has loaded its model.
func (p *Proxy) Healthy(ctx context.Context) bool {
	return upstream{ctx, p.client, ""}.call("/health", nil, &struct{}{}) == nil
}

// AwaitLoad returns once the server is healthy.
func (p *Proxy) AwaitLoad(ctx context.Context) error {
	for !p.Healthy(ctx) && ctx.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	return ctx.Err()
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	play := p.play
	p.mu.Unlock()
	server := upstream{r.Context(), p.client, r.Header.Get("Authorization")}
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/chat/completions"):
		p.serve(w, r, Chat, func(request object, record *Exchange) error {
			if err := p.AwaitLoad(r.Context()); err != nil { // an agent may start beside its server
				return err
			}
			return server.chat(w, play, request, record)
		})
	case path == "/completion":
		p.serve(w, r, Prefill, func(request object, record *Exchange) error { return server.prefill(w, request, record) })
	case strings.HasPrefix(path, "/slots/"):
		p.track(r, SaveOrRestore, func(*Exchange) error { p.pass.ServeHTTP(w, r); return nil })
	case path == "/apply-template" && play.Rewrite != nil:
		var request object
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		_, _ = request.messages(play.Rewrite) // the server refuses faulty ones
		body := encode(request)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		fallthrough
	default:
		p.pass.ServeHTTP(w, r)
	}
}

// serve tracks a request with a JSON body. A failure is a 400, which no agent tries again.
func (p *Proxy) serve(w http.ResponseWriter, r *http.Request, kind Kind, handle func(object, *Exchange) error) {
	p.track(r, kind, func(record *Exchange) error {
		var request object
		body, err := io.ReadAll(r.Body)
		record.Bytes = len(body)
		if err = errors.Join(err, json.Unmarshal(body, &request)); err == nil {
			err = handle(request, record)
		}
		if err != nil && record.FirstToken.IsZero() {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
		return err
	})
}

func (p *Proxy) track(r *http.Request, kind Kind, handle func(*Exchange) error) {
	record := Exchange{Kind: kind, Began: time.Now()}
	p.mu.Lock()
	p.open++
	p.mu.Unlock()
	var err error
	defer func() { // the reverse proxy panics when an agent hangs up
		p.mu.Lock()
		defer p.mu.Unlock()
		record.Ended, record.Cancelled = time.Now(), err != nil && r.Context().Err() != nil
		if !record.Cancelled {
			p.failure = errors.Join(p.failure, err)
		}
		p.open, p.lastEnded, p.exchanges = p.open-1, record.Ended, append(p.exchanges, record)
	}()
	err = handle(&record)
}

// object keeps the order of keys within its values, which templates render.
type object map[string]json.RawMessage

func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value) // only plain data comes here
	return data
}

// upstream is the server, as one request of an agent may use it.
type upstream struct {
	ctx           context.Context
	client        *http.Client
	authorization string
}

// send posts body, or gets the path if that is nil. The caller closes what it returns.
func (u upstream) send(path string, body any) (io.ReadCloser, error) {
	method, content := http.MethodGet, io.Reader(nil)
	if body != nil {
		method, content = http.MethodPost, bytes.NewReader(encode(body))
	}
	request, err := http.NewRequestWithContext(u.ctx, method, "http://localhost"+path, content)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Authorization": {u.authorization}, "Content-Type": {"application/json"}}
	response, err := u.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s: %s: %s", path, response.Status, reason)
	}
	return response.Body, nil
}

func (u upstream) call(path string, in, out any) error {
	body, err := u.send(path, in)
	if err != nil {
		return err
	}
	defer body.Close()
	return json.NewDecoder(body).Decode(out)
}

// prefill passes on an agent's own use of /completion, and asks for its account.
func (u upstream) prefill(w io.Writer, request object, record *Exchange) error {
	var fields []string
	if json.Unmarshal(request["response_fields"], &fields) == nil {
		request["response_fields"] = encode(append(fields, "timings"))
	}
	var reply object
	if err := u.call("/completion", request, &reply); err != nil {
		return err
	}
	_, err := w.Write(encode(reply))
	return errors.Join(err, json.Unmarshal(reply["timings"], &record.Timings))
}
