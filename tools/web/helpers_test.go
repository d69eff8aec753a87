package web

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"homecode/tools"
)

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	site := httptest.NewServer(handler)
	t.Cleanup(site.Close)
	return site
}

func replying(kind, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = []string{kind}
		_, _ = io.WriteString(w, body)
	}
}

// loopbackOptions resolve every name to 127.0.0.1, in memory, and use no proxy.
func loopbackOptions() FetchOptions {
	return FetchOptions{Proxy: http.ProxyURL(nil), Resolver: &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerDNS(server)
		return client, nil
	}}}
}

func answerDNS(conn net.Conn) {
	defer conn.Close()
	var message dnsmessage.Message
	packet := make([]byte, 1500)
	if n, err := conn.Read(packet); err != nil || message.Unpack(packet[2:n]) != nil {
		return
	}
	message.Response, message.Authoritative = true, true
	if question := message.Questions[0]; question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}},
		}}
	}
	packet, _ = message.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packet))), packet...))
}

// user says yes to the first few questions, and then no.
type user struct {
	yeses  int
	grants []tools.Grant
	asked  []tools.Question
}

func (u *user) run(ctx context.Context, tool tools.Tool, args tools.Args) tools.Result {
	gate := tools.Gate{Allowed: u.grants, Ask: func(_ context.Context, question tools.Question) (tools.Verdict, error) {
		if u.asked = append(u.asked, question); len(u.asked) > u.yeses {
			return tools.Verdict{}, nil
		}
		return tools.Verdict{Choice: tools.Yes}, nil
	}}
	return gate.Run(ctx, tool, args)
}

func (u *user) fetch(t *testing.T, address string) tools.Result {
	return u.run(t.Context(), Fetch(loopbackOptions()), tools.Args{"url": address})
}

func expect(t *testing.T, result tools.Result, status tools.Status, part string) {
	t.Helper()
	if result.Status != status || !strings.Contains(result.Output, part) {
		t.Errorf("got %s: %.500s\nwant %s: %s", result.Status, result.Output, status, part)
	}
}
