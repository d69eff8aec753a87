package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	dialTimeout = 10 * time.Second
	// maxBody bounds a reply that is not streamed, and each event of one that is.
	maxBody = 32 << 20
)

// Kind is a family of servers with the same quirks.
type Kind string

// The servers that homecode knows. The zero Kind is llama-server.
const (
	LlamaServer Kind = ""
	Ollama      Kind = "Ollama"
	LMStudio    Kind = "LM Studio"
	VLLM        Kind = "vLLM"
	Generic     Kind = "OpenAI-compatible server"
)

func (k Kind) String() string {
	if k == LlamaServer {
		return "llama-server"
	}
	return string(k)
}

// Endpoint says how to reach a server.
type Endpoint struct {
	// URL is the server's address, with or without "/v1".
	URL string `json:"url,omitempty"`
	// Socket is the path of a unix socket, which takes the place of URL.
	Socket string `json:"socket,omitempty"`
	Key    string `json:"key,omitempty"`
	Model  string `json:"model,omitempty"`
	Kind   Kind   `json:"kind,omitempty"`
}

// Client talks to one server. It is safe for concurrent use.
type Client struct {
	endpoint Endpoint
	base     string
	http     *http.Client
	slot     *int
	// silence is how long a server that should be sending may send nothing.
	silence time.Duration
}

// New returns a client for the endpoint. It opens no connection yet, and never
// uses a proxy or follows a redirect: code goes only to the server that the user named.
func New(endpoint Endpoint) *Client {
	dialer := &net.Dialer{Timeout: dialTimeout}
	// llama-server may close a kept connection just as the next request is written to it.
	transport := &http.Transport{DialContext: dialer.DialContext, DisableCompression: true, DisableKeepAlives: true}
	base := baseURL(endpoint.URL)
	if endpoint.Socket != "" {
		base = "http://localhost"
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "unix", endpoint.Socket)
		}
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{endpoint: endpoint, base: base, http: &http.Client{Transport: transport, CheckRedirect: stay}, silence: 5 * time.Minute}
}

// baseURL returns the server's root, however much of an API path the user included.
func baseURL(address string) string {
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	for _, part := range []string{"/chat/completions", "/models", "/v1"} {
		address = strings.TrimSuffix(strings.TrimRight(address, "/"), part)
	}
	return address
}

// Slot returns a client whose chat requests all go to one of llama-server's slots.
func (c *Client) Slot(slot int) *Client {
	pinned := *c
	pinned.slot = &slot
	return &pinned
}

// For returns a client that speaks the dialect of a server that Describe has recognised, to its model.
func (c *Client) For(info Info) *Client {
	adapted := *c
	adapted.endpoint.Kind, adapted.endpoint.Model = info.Kind, info.Model
	return &adapted
}

// Get decodes the JSON at a path into out.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	return c.exchange(ctx, http.MethodGet, path, nil, out)
}

// Post sends in as JSON and decodes the reply into out, which may be nil.
func (c *Client) Post(ctx context.Context, path string, in, out any) error {
	body, err := encode(in)
	if err != nil {
		return err
	}
	return c.exchange(ctx, http.MethodPost, path, body, out)
}

// Render returns the prompt that llama-server's template makes of a request.
func (c *Client) Render(ctx context.Context, request Request) (string, error) {
	var rendered struct{ Prompt string }
	err := c.Post(ctx, "/apply-template", c.wire(request), &rendered)
	return rendered.Prompt, err
}

// Tokenize returns the tokens that llama-server reads for a rendered prompt.
func (c *Client) Tokenize(ctx context.Context, prompt string) ([]int32, error) {
	var tokenized struct{ Tokens []int32 }
	err := c.Post(ctx, "/tokenize", map[string]any{"content": prompt, "add_special": true}, &tokenized)
	return tokenized.Tokens, err
}

// Count returns the size of a request's prompt by llama-server's own tokenizer.
func (c *Client) Count(ctx context.Context, request Request) (int, error) {
	prompt, err := c.Render(ctx, request)
	if err != nil {
		return 0, err
	}
	tokens, err := c.Tokenize(ctx, prompt)
	return len(tokens), err
}

func (c *Client) exchange(ctx context.Context, method, path string, body []byte, out any) error {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxBody))
	if err != nil {
		return dropped(ctx, err)
	}
	if out == nil {
		return nil
	}
	if isWebPage(reply) {
		return &ServerError{Status: response.StatusCode, Message: webPage}
	}
	if err := json.Unmarshal(reply, out); err != nil {
		return fmt.Errorf("read the reply to %s: %w", path, err)
	}
	return nil
}

// send returns a successful response, whose body the caller closes.
func (c *Client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("use the server's address: %w", err)
	}
	request.Header.Set("Content-Type", "application/json")
	if c.endpoint.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.endpoint.Key)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, dropped(ctx, err)
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, refusal(response)
	}
	return response, nil
}

// encode leaves "<" and ">" as they are, which keeps code short on the wire.
func encode(value any) ([]byte, error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	return body.Bytes(), nil
}
