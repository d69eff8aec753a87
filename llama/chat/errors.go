package chat

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

const (
	maxErrorText = 2 << 10
	// webPage stands in for HTML, which nobody wants to read in an error.
	webPage = "a web page, not an API's reply"
)

func isWebPage(body []byte) bool {
	return bytes.HasPrefix(bytes.TrimLeft(body, "\ufeff \t\r\n"), []byte("<"))
}

// The failures on which callers branch.
var (
	// ErrDropped means that the server could not be reached, went away in
	// mid-reply or is busy. The same request may work in a moment.
	ErrDropped = errors.New("lost the connection to the model server")
	// ErrSilent means that the server stopped making progress.
	ErrSilent = errors.New("the model server has gone silent")
	// ErrOverflow means that the request does not fit the context window.
	ErrOverflow = errors.New("the request does not fit the context window")
	// ErrGarbled means that the server could not parse what its model wrote.
	ErrGarbled = errors.New("the server could not parse the model's reply")
)

// ServerError is a failure that the server reported.
type ServerError struct {
	Status  int
	Message string
	// PromptTokens and Window come with llama-server's ErrOverflow.
	PromptTokens, Window int
}

func (e *ServerError) Error() string {
	text := fmt.Sprintf("the model server answered %d: %s", e.Status, e.Message)
	if e.Status == http.StatusUnauthorized {
		text += " (set HOMECODE_API_KEY to its key)"
	}
	return text
}

// Is sorts the server's wording into the failures on which callers branch.
func (e *ServerError) Is(target error) bool {
	message := strings.ToLower(e.Message)
	says := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(message, phrase) {
				return true
			}
		}
		return false
	}
	switch target {
	case ErrOverflow:
		return says("context size", "context length", "context window", "maximum model length")
	case ErrGarbled:
		return says("failed to parse input", "failed to parse tool call", "error parsing tool call", "does not match the expected")
	case ErrDropped:
		return e.Status == http.StatusTooManyRequests || e.Status >= http.StatusBadGateway && e.Status <= http.StatusGatewayTimeout
	}
	return false
}

func refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorText)) // the status says enough without it
	var envelope struct{ Error json.RawMessage }
	switch target, err := response.Location(); {
	case err == nil && response.StatusCode/100 == 3:
		body = []byte("it has moved to " + target.Redacted())
	case isWebPage(body):
		body = []byte(webPage)
	case json.Unmarshal(body, &envelope) == nil && envelope.Error != nil:
		body = envelope.Error
	}
	return serverError(response.StatusCode, body)
}

// serverError reads an error that is an object, a JSON string or plain text.
func serverError(status int, body []byte) error {
	var detail struct {
		Message      string
		Code         any
		PromptTokens int `json:"n_prompt_tokens"`
		Window       int `json:"n_ctx"`
	}
	if json.Unmarshal(body, &detail) != nil {
		_ = json.Unmarshal(body, &detail.Message) // else it is plain text
	}
	if code, ok := detail.Code.(float64); ok {
		status = int(code)
	}
	message := cmp.Or(detail.Message, strings.TrimSpace(string(body)), http.StatusText(status))
	return &ServerError{Status: status, Message: message, PromptTokens: detail.PromptTokens, Window: detail.Window}
}

// dropped explains a failed connection by its context, if that has ended.
func dropped(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		return fmt.Errorf("%w: %w", ErrDropped, err)
	}
	if cause := context.Cause(ctx); errors.Is(cause, ErrSilent) {
		return cause
	}
	return ctx.Err()
}
