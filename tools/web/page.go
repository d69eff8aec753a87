package web

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"homecode/tools"
)

const (
	keptPages  = 4
	noticeRoom = 120
)

// readPage returns a reply's body as text for the model.
func readPage(ctx context.Context, response *http.Response) (string, error) {
	address := response.Request.URL
	kind, params, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	notText := fmt.Errorf("%s is not text (%s), so it cannot be read here", address, cmp.Or(kind, "no type given"))
	if isBinary(kind) {
		return "", notText
	}
	data, err := readBody(address.Host, response.Body)
	if err != nil || len(data) == 0 {
		return "", err
	}
	if kind == "" {
		kind, _, _ = strings.Cut(http.DetectContentType(data), ";")
	}
	isHTML, label := kind == "text/html" || kind == "application/xhtml+xml", params["charset"]
	if !isHTML {
		label = cmp.Or(label, "utf-8")
	}
	decoded, err := charset.NewReader(bytes.NewReader(data), mime.FormatMediaType(kind, map[string]string{"charset": label}))
	if err == nil {
		data, err = io.ReadAll(decoded)
	}
	if err != nil {
		return "", fmt.Errorf("decode %s: %w", address, err)
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	switch {
	case isHTML:
		return markdown(ctx, text, address)
	case strings.ContainsRune(text, 0):
		return "", notText
	}
	return text, nil
}

// isBinary knows the types that are not worth downloading. Servers label source
// files with all kinds of others, so those are judged by their content.
func isBinary(kind string) bool {
	family, format, _ := strings.Cut(kind, "/")
	return slices.Contains([]string{"image", "audio", "video", "font"}, family) && format != "svg+xml" ||
		slices.Contains([]string{"pdf", "zip", "gzip", "x-tar", "wasm"}, format)
}

// excerpt returns at most limit bytes of a page from start on, and says how to get the rest.
func excerpt(text string, start, limit int) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "The page has no text. It may need JavaScript, which is not run.", nil
	}
	if start >= len(text) {
		return "", fmt.Errorf("the page ends at %d, so start must be less than that", len(text))
	}
	for start > 0 && !utf8.RuneStart(text[start]) {
		start--
	}
	if len(text)-start <= limit {
		return text[start:], nil
	}
	part := tools.Head(text[start:], max(limit-noticeRoom, utf8.UTFMax))
	end := start + len(part)
	return fmt.Sprintf("%s\n[%d of %d bytes; for more, call web_fetch with the same url and start=%d]", part, end, len(text), end), nil
}

// shelf keeps the last few pages, so that reading on in one takes no request
// and no question, and its parts fit together.
type shelf struct {
	mu    sync.Mutex
	pages []page
}

type page struct{ address, text string }

func (s *shelf) get(address string) (string, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, kept := range slices.Backward(s.pages) {
		if kept.address == address {
			return kept.text, true
		}
	}
	return "", false
}

func (s *shelf) put(address, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages = append(s.pages, page{address, text})
	s.pages = slices.Delete(s.pages, 0, max(len(s.pages)-keptPages, 0))
}
