package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/net/idna"
)

const maxURL = 8 << 10

// parseURL reads an address as people write it, with or without its scheme.
func parseURL(text string) (*url.URL, error) {
	text = strings.Trim(text, " \t\r\n<>")
	if scheme, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(scheme, "/?#") {
		text = "//" + text
	}
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("that is not an http or https URL: %w", errors.Unwrap(err))
	}
	if parsed.Scheme == "" {
		parsed.Scheme = "https"
		if spellsPrivate(parsed) {
			parsed.Scheme = "http"
		}
	}
	return canonical(parsed)
}

// canonical returns the one spelling that is shown, matched against grants and
// requested. Grants match URLs as paths, so no ".." may stay anywhere in it.
func canonical(address *url.URL) (*url.URL, error) {
	switch {
	case address.Scheme != "http" && address.Scheme != "https":
		return nil, errors.New("only http and https URLs can be fetched; use read_file for files")
	case strings.Trim(address.Hostname(), ".") == "":
		return nil, errors.New("the URL has no host; give one such as https://example.com/page")
	case address.User != nil:
		return nil, errors.New("a URL with a user name or password is not fetched; leave them out")
	case len(address.String()) > maxURL:
		return nil, fmt.Errorf("the URL is longer than %d bytes", maxURL)
	}
	clean := *address
	if strings.Contains(clean.Path, "/..") {
		clean.RawPath = ""
	}
	clean = *clean.ResolveReference(&clean)
	host, err := idna.Punycode.ToASCII(strings.ToLower(clean.Host))
	if err != nil {
		return nil, fmt.Errorf("read the URL's host: %w", err)
	}
	clean.Host = strings.TrimSuffix(host, map[string]string{"http": ":80", "https": ":443"}[clean.Scheme])
	clean.RawQuery = strings.NewReplacer("/..", "/%2E%2E", " ", "%20").Replace(clean.RawQuery)
	clean.Fragment, clean.RawFragment = "", ""
	return &clean, nil
}

// isPrivate reports whether an address is outside the public internet.
func isPrivate(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) { // NAT64 carries an IPv4 address.
		address, _ = netip.AddrFromSlice(address.AsSlice()[12:])
	}
	return !address.IsGlobalUnicast() || address.IsPrivate() ||
		netip.MustParsePrefix("100.64.0.0/10").Contains(address) || netip.MustParsePrefix("0.0.0.0/8").Contains(address)
}

func isLocalhost(host string) bool {
	return strings.HasSuffix("."+strings.TrimSuffix(strings.ToLower(host), "."), ".localhost")
}

// spellsPrivate reports whether anyone who reads the URL can see that it is private.
func spellsPrivate(address *url.URL) bool {
	literal, err := netip.ParseAddr(address.Hostname())
	return err == nil && isPrivate(literal) || isLocalhost(address.Hostname())
}

// fence keeps one request from the private addresses that nobody has approved.
type fence struct {
	host     string
	approved []netip.Addr

	mu      sync.Mutex
	refused []netip.Addr
}

var errFenced = errors.New("a private address needs approval")

func (f *fence) admits(address netip.Addr) bool {
	address = address.Unmap()
	_, notLiteral := netip.ParseAddr(f.host)
	if !isPrivate(address) || notLiteral == nil || isLocalhost(f.host) && address.IsLoopback() || slices.Contains(f.approved, address) {
		return true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refused = append(f.refused, address)
	return false
}

func (f *fence) refusals() []netip.Addr {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Compact(slices.SortedFunc(slices.Values(f.refused), netip.Addr.Compare))
}

// control judges the very address that a socket is about to connect to, so a
// name gains nothing by resolving differently the second time.
func (f *fence) control(_, address string, _ syscall.RawConn) error {
	if dialled, err := netip.ParseAddrPort(address); err != nil || !f.admits(dialled.Addr()) {
		return errFenced
	}
	return nil
}

// admitsName is the most that can be judged when a proxy does the dialling.
// A name that only the proxy can resolve passes.
func (f *fence) admitsName(ctx context.Context, resolver *net.Resolver) bool {
	addresses, _ := resolver.LookupNetIP(ctx, "ip", f.host)
	return len(slices.DeleteFunc(addresses, f.admits)) == 0
}
