// Package installtest provides loopback stand-ins for GitHub releases, the
// Hugging Face Hub and homecode's update server. Each follows its service's
// documented replies, sends files from a second host, and can be told to fail.
package installtest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Fault is a way to fail the requests whose path contains Match.
type Fault struct {
	Match string // empty for every request; CDN matches every transfer of a file
	Times int    // zero for ever

	Status int // refuse with this status and Header
	Header map[string]string

	// The rest apply to transfers only.
	CutAfter    int  // drop the connection after this many bytes
	StallAfter  int  // fall silent after this many bytes
	IgnoreRange bool // send the whole file with status 200
	Corrupt     bool // change the last byte
}

// CDN begins the path of every transfer of a file.
const CDN = "/cdn/"

// Request is what a stand-in was asked.
type Request struct {
	Path   string
	Header http.Header
}

// Server is what the stand-ins have in common. It closes when its test ends.
type Server struct {
	URL string

	cdnURL   string
	mu       sync.Mutex // also held while the routes of a stand-in run
	blobs    map[string][]byte
	faults   []*Fault
	requests []Request
}

func newServer(t testing.TB, routes http.Handler) *Server {
	s := &Server{blobs: map[string][]byte{}}
	front := httptest.NewServer(s.withFaults(func(w http.ResponseWriter, r *http.Request, _ Fault) {
		s.mu.Lock()
		defer s.mu.Unlock()
		routes.ServeHTTP(w, r)
	}))
	cdn := httptest.NewServer(s.withFaults(s.transfer))
	for _, server := range []*httptest.Server{front, cdn} {
		t.Cleanup(func() {
			server.CloseClientConnections()
			server.Close()
		})
	}
	s.URL, s.cdnURL = front.URL, cdn.URL
	return s
}

// Fail replaces the server's faults. The first that matches a request applies.
func (s *Server) Fail(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
	for _, fault := range faults {
		s.faults = append(s.faults, &fault)
	}
}

// Requests lists the requests so far whose path contains match.
func (s *Server) Requests(match string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return !strings.Contains(r.Path, match) })
}

func (s *Server) withFaults(next func(http.ResponseWriter, *http.Request, Fault)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fault := s.record(r)
		if fault.Status == 0 {
			next(w, r, fault)
			return
		}
		for name, value := range fault.Header {
			w.Header().Set(name, value)
		}
		w.WriteHeader(fault.Status)
	}
}

func (s *Server) record(r *http.Request) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, Request{r.URL.Path, r.Header.Clone()})
	for i, fault := range s.faults {
		if strings.Contains(r.URL.Path, fault.Match) && (fault.Status != 0 || strings.HasPrefix(r.URL.Path, CDN)) {
			if fault.Times--; fault.Times == 0 {
				s.faults = slices.Delete(s.faults, i, i+1)
			}
			return *fault
		}
	}
	return Fault{}
}

// redirect sends the client to the second host for content.
func (s *Server) redirect(w http.ResponseWriter, r *http.Request, content []byte) {
	signature := fmt.Sprint(len(s.blobs))
	s.blobs[signature] = content
	path := strings.TrimSuffix(CDN, "/") + r.URL.EscapedPath()
	http.Redirect(w, r, s.cdnURL+path+"?signature="+signature, http.StatusFound)
}

func (s *Server) transfer(w http.ResponseWriter, r *http.Request, fault Fault) {
	s.mu.Lock()
	content := s.blobs[r.URL.Query().Get("signature")]
	s.mu.Unlock()
	if fault.Corrupt {
		content = slices.Clone(content)
		content[len(content)-1]++
	}
	if fault.IgnoreRange {
		r.Header.Del("Range")
	}
	if limit := fault.CutAfter + fault.StallAfter; limit > 0 {
		w = &brokenWriter{ResponseWriter: w, left: limit, then: func() {
			if fault.StallAfter > 0 {
				<-r.Context().Done()
			}
		}}
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}

type brokenWriter struct {
	http.ResponseWriter
	left int
	then func()
}

func (w *brokenWriter) Write(p []byte) (int, error) {
	if len(p) <= w.left {
		w.left -= len(p)
		return w.ResponseWriter.Write(p)
	}
	_, _ = w.ResponseWriter.Write(p[:w.left])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	w.then()
	panic(http.ErrAbortHandler)
}

// File is an entry of an archive: a symbolic link if Link is set, else an
// executable file.
type File struct {
	Name    string
	Content string
	Link    string
}

// Archive returns a .tar.gz of the files.
func Archive(t testing.TB, files ...File) []byte {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatalf("write an archive: %v", err)
		}
	}
	var packed bytes.Buffer
	stream, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	check(err)
	entries := tar.NewWriter(stream)
	for _, file := range files {
		header := &tar.Header{Name: file.Name, Mode: 0o755, Size: int64(len(file.Content))}
		if file.Link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, file.Link
		}
		check(entries.WriteHeader(header))
		_, err := entries.Write([]byte(file.Content))
		check(err)
	}
	check(entries.Close())
	check(stream.Close())
	return packed.Bytes()
}

// SHA256 is the hash of content, in hex.
func SHA256(content []byte) string {
	return fmt.Sprintf("%x", sha256.Sum256(content))
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the client may have left
}
