package chat

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"testing"
)

func TestSlipsAreNotTakenForHostNames(t *testing.T) {
	for address, valid := range map[string]bool{
		"11434": false, "http//localhost:8080": false, "http:/localhost": false, "http://": false, "localhost:port": false, "localhost/v1?a=b": false,
		"localhost:8080": true, "HTTP://box/v1": true, "[::1]:8080": true, "10.0.0.2": true, "https://box/team/v1": true,
	} {
		if err := New(Endpoint{URL: address}).checkAddress(); (err == nil) != valid {
			t.Errorf("%q gives %v", address, err)
		}
	}
}

func TestAnUnreachableServerIsExplainedAndMayBeRetried(t *testing.T) {
	for want, cause := range map[string]error{
		"the host box was not found": dropped(t.Context(), &url.Error{Err: &net.DNSError{Name: "box"}}),
		"http://box does not answer": context.DeadlineExceeded,
	} {
		if err := New(Endpoint{URL: "box"}).explain(cause); !strings.Contains(err.Error(), want) || !errors.Is(err, ErrDropped) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
