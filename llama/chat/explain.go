package chat

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
)

const addressHint = "Give the address of the server's API, such as http://localhost:8080/v1"

// explained is a failure in plain words, which still matches its cause.
type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }

// status returns the HTTP status that err reports, or zero.
func status(err error) int {
	if refused, ok := errors.AsType[*ServerError](err); ok {
		return refused.Status
	}
	return 0
}

// lacksAPI reports whether a server has answered, but as something other than a model server.
func lacksAPI(err error) bool {
	code := status(err)
	return code/100 == 2 || slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, code)
}

// checkAddress catches slips that would otherwise be looked up as host names: a lone port, or "http//host".
func (c *Client) checkAddress() error {
	address, err := url.Parse(c.base)
	if err != nil || !slices.Contains([]string{"http", "https"}, address.Scheme) || address.RawQuery != "" ||
		slices.Contains([]string{"http", "https"}, address.Hostname()) || strings.Trim(address.Host, "0123456789") == "" {
		return fmt.Errorf("%q is not the address of a server. %s", c.endpoint.URL, addressHint)
	}
	return nil
}

// explain says why a first contact with a server failed, and what to do about it.
func (c *Client) explain(err error) error {
	address, _ := url.Parse(c.base) // a request has gone to it
	at := cmp.Or(c.endpoint.Socket, address.Redacted())
	say := func(format string, values ...any) error { return explained{fmt.Sprintf(format, values...), err} }
	refused, _ := errors.AsType[*ServerError](err)
	lookup, _ := errors.AsType[*net.DNSError](err)
	certificate, _ := errors.AsType[*tls.CertificateVerificationError](err)
	transport, _ := errors.AsType[*url.Error](err)
	switch code := status(err); {
	case errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, syscall.ECONNREFUSED):
		return say("no server is running at %s. Start it, or check the address and port", at)
	case lookup != nil:
		return say("the host %s was not found. Check its spelling and your network", lookup.Name)
	case errors.Is(err, context.DeadlineExceeded):
		return explained{at + " does not answer. Check the address, and that no firewall is in the way", ErrDropped}
	case errors.Is(err, http.ErrSchemeMismatch):
		return say("%s does not speak HTTPS. Start its address with http://", at)
	case certificate != nil:
		return say("the certificate of %s is not trusted: %v", at, certificate.Err)
	case transport != nil:
		return say("the connection to %s failed: %v", at, transport.Err)
	case code == http.StatusUnauthorized && c.endpoint.Key == "":
		return say("%s wants a key. Put it in HOMECODE_API_KEY", at)
	case code == http.StatusUnauthorized:
		return say("%s refused the key. Put the right one in HOMECODE_API_KEY", at)
	case lacksAPI(err) && refused.Message == webPage:
		return say("%s serves a web page, not an API. %s", at, addressHint)
	case lacksAPI(err):
		return say("%s has no chat API (%s). %s", at, refused.Message, addressHint)
	case refused != nil:
		return say("%s answered %d: %s", at, code, refused.Message)
	}
	return say("%s does not answer as an OpenAI-compatible server does (%v). %s", at, err, addressHint)
}
