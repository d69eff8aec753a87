package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"time"
)

// maxReply bounds a listing, a tag or a checksum file.
const maxReply = 32 << 20

var errPlainHTTP = errors.New("plain http is allowed only to this machine; use https")

// patience says how long a service may misbehave.
type patience struct {
	stall   time.Duration // silence that ends a request
	pause   time.Duration // before the first retry; doubles each time
	maxWait time.Duration // the longest rate limit that is waited out
}

func (p patience) orDefault() patience {
	if p == (patience{}) {
		return patience{stall: 30 * time.Second, pause: 250 * time.Millisecond, maxWait: 5 * time.Minute}
	}
	return p
}

// client talks to one service. As a RoundTripper it sees every hop of a
// redirect, which is where the rules about tokens and schemes must hold.
type client struct {
	patience
	token     string
	tokenHome *url.URL // the only scheme, host and port that see the token
	httpsOnly bool
	progress  func(Progress)
	notice    func(string)
}

// statusError is a reply that refuses the request.
type statusError struct {
	host   string
	code   int
	header http.Header
}

func (e *statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.host, e.code, http.StatusText(e.code))
}

// wait is how long the service asks to be left alone, or zero.
func (e *statusError) wait() time.Duration {
	text := e.header.Get("Retry-After")
	if m := regexp.MustCompile(`;\s*t=(\d+)`).FindStringSubmatch(e.header.Get("RateLimit")); m != nil {
		text = m[1]
	}
	seconds, _ := strconv.ParseUint(text, 10, 31)
	return time.Duration(seconds) * time.Second
}

// RoundTrip sends one request, ends it when the server falls silent, and turns
// a refusal into a *statusError.
func (c *client) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.httpsOnly && req.URL.Scheme != "https" && !isLoopback(req.URL.Hostname()) {
		return nil, errPlainHTTP
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	body := &watchedBody{ctx: ctx, cancel: cancel, stall: c.stall}
	body.timer = time.AfterFunc(c.stall, func() {
		cancel(fmt.Errorf("%s sent nothing for %s", req.URL.Host, c.stall))
	})
	req = req.Clone(ctx)
	// HTTP/2 would send every retry down the connection that a sleep or a change of network has killed.
	req.Close = true
	req.Header.Set("User-Agent", "homecode")
	req.Header.Set("Accept-Encoding", "identity")
	if c.token != "" && req.URL.Scheme == c.tokenHome.Scheme && req.URL.Host == c.tokenHome.Host {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		defer body.release()
		return nil, body.cause(err)
	}
	body.ReadCloser, resp.Body = resp.Body, body
	if resp.StatusCode >= http.StatusBadRequest {
		body.Close()
		return nil, &statusError{host: req.URL.Host, code: resp.StatusCode, header: resp.Header}
	}
	return resp, nil
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}

// watchedBody postpones its request's cancellation for as long as bytes arrive.
type watchedBody struct {
	io.ReadCloser
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	stall  time.Duration
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.stall)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	return n, b.cause(err)
}

func (b *watchedBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

func (b *watchedBody) release() {
	b.timer.Stop()
	b.cancel(nil)
}

func (b *watchedBody) cause(err error) error {
	if err != nil && b.ctx.Err() != nil {
		return context.Cause(b.ctx)
	}
	return err
}

// read fetches a small reply whole. A host that does not answer at all is not
// tried again, so that an offline machine learns so at once.
func (c *client) read(ctx context.Context, address string) ([]byte, http.Header, error) {
	const retries = 2
	for failures := 0; ; failures++ {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if err != nil {
			return nil, nil, err
		}
		resp, err := (&http.Client{Transport: c}).Do(req)
		if _, refused := errors.AsType[*statusError](err); err != nil && !refused {
			return nil, nil, withoutURL(err)
		}
		if err == nil {
			var data []byte
			data, err = io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
			resp.Body.Close()
			if len(data) > maxReply {
				return nil, nil, fmt.Errorf("%s sent more than %s", req.URL.Host, byteSize(maxReply))
			}
			if err == nil {
				return data, resp.Header, nil
			}
		}
		if failures == retries || !c.backOff(ctx, err, failures) {
			return nil, nil, cmp.Or(ctx.Err(), withoutURL(err))
		}
	}
}

// backOff waits before another try, and reports whether one is worthwhile.
func (c *client) backOff(ctx context.Context, err error, failures int) bool {
	pause := c.pause << failures
	if status, ok := errors.AsType[*statusError](err); ok && status.code < http.StatusInternalServerError {
		if status.code != http.StatusTooManyRequests || status.wait() == 0 || status.wait() > c.maxWait {
			return false
		}
		pause = status.wait()
		c.say("%s limits the rate of requests; waiting %s.", status.host, pause)
	}
	return !errors.Is(err, errPlainHTTP) && sleep(ctx, pause) == nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// withoutURL keeps long, signed addresses out of messages.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// baseURL parses the address of a service.
func baseURL(address string) (*url.URL, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, fmt.Errorf("%q is not an http or https address", address)
	}
	return base, nil
}

func (c *client) say(format string, args ...any) {
	if c.notice != nil {
		c.notice(fmt.Sprintf(format, args...))
	}
}

func (c *client) report(label string, done, total int64) {
	if c.progress != nil {
		c.progress(Progress{Label: label, Done: done, Total: total})
	}
}
