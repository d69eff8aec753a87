package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	maxMessage = 16 << 20
	minSecret  = 6
)

// link is a connection to a server.
type link struct {
	transport sdk.Transport
	session   *sdk.ClientSession
	// process is nil for a server at a URL.
	process *process
}

func open(server Server, environ []string, dir string) (*link, error) {
	if server.Command != "" {
		started, err := startProcess(server, environ, dir)
		if err != nil {
			return nil, err
		}
		return &link{process: started, transport: &sdk.IOTransport{Reader: started.messages, Writer: started.stdin, MaxLineLength: maxMessage}}, nil
	}
	address, err := url.Parse(server.URL)
	if err != nil || address.Host == "" {
		return nil, errors.New("give it a command, or a url that starts with http:// or https://")
	}
	return &link{transport: &sdk.StreamableClientTransport{
		Endpoint: server.URL, HTTPClient: &http.Client{Transport: origin{address, server.Headers}},
		DisableStandaloneSSE: true, MaxEventSize: maxMessage,
	}}, nil
}

func (l *link) hasEnded() bool { return l.process != nil && l.process.endsWithin(0) }

// close returns what a program's end and last output tell, as lines to add to a message.
func (l *link) close() string {
	lastWords := ""
	if l.process != nil {
		lastWords = l.process.stop()
	}
	if l.session != nil {
		// The goodbye is a courtesy, which a hung server must not drag out.
		_, _ = within(context.Background(), stopGrace, func(context.Context) (any, error) { return nil, l.session.Close() })
	}
	return lastWords
}

// origin adds the user's headers, and lets no redirect take them or a call elsewhere.
type origin struct {
	address *url.URL
	headers map[string]string
}

func (o origin) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != o.address.Scheme || request.URL.Host != o.address.Host {
		return nil, fmt.Errorf("it redirects to %s://%s; put that address in its url if you trust it", request.URL.Scheme, request.URL.Host)
	}
	request = request.Clone(request.Context())
	for name, value := range o.headers {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// redact hides the keys from the server's configuration, which errors and logs like to quote.
func (s Server) redact(text string) string {
	var secrets []string
	if address, err := url.Parse(s.URL); err == nil {
		secrets = append(secrets, address.RawQuery)
	}
	secretName := regexp.MustCompile(`(?i)key|token|secret|passw|auth|cookie`)
	for _, settings := range []map[string]string{s.Env, s.Headers} {
		for name, value := range settings {
			if secretName.MatchString(name) {
				secrets = append(secrets, value[strings.LastIndexByte(value, ' ')+1:])
			}
		}
	}
	for _, secret := range secrets {
		if len(secret) >= minSecret {
			text = strings.ReplaceAll(text, secret, "[hidden]")
		}
	}
	return text
}
