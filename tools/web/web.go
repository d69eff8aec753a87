// Package web holds the tools that go online: fetching a page, searching the
// web and looking things up in Wikipedia.
package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxBody        = 5 << 20
)

// ErrOffline is wrapped by a tool's error when no connection could be made at
// all, as opposed to a service that answered badly.
var ErrOffline = errors.New("no network connection")

// Offline is errors.Is(err, ErrOffline) for the output of a failed call.
func Offline(output string) bool { return strings.HasPrefix(output, ErrOffline.Error()) }

// explain words a failed request. It leaves out the URL, which may hold a secret.
func explain(host string, err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	operation, isNetwork := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("the request to %s was interrupted: %w", host, err)
	case isNetwork && (operation.Op == "dial" || operation.Op == "proxyconnect"):
		return fmt.Errorf("%w to %s (%w). Go on without it", ErrOffline, host, operation.Err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s did not answer in time: %w", host, err)
	}
	return fmt.Errorf("request to %s: %w", host, err)
}

func readBody(host string, body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxBody+1))
	if err != nil {
		return nil, explain(host, err)
	}
	if len(data) > maxBody {
		return nil, fmt.Errorf("the reply from %s is larger than %d MiB, the most that is read. Look for a smaller page", host, maxBody>>20)
	}
	return data, nil
}

func userAgent(version string) string { return "homecode/" + cmp.Or(version, "dev") }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
