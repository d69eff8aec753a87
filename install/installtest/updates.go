package installtest

import (
	"fmt"
	"net/http"
	"testing"
)

// Updates stands in for the place that homecode's releases are published at.
type Updates struct {
	*Server
	archives map[string][]byte
}

// NewUpdates starts an update server without releases.
func NewUpdates(t testing.TB) *Updates {
	u := &Updates{archives: map[string][]byte{}}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /checksums.txt", func(w http.ResponseWriter, _ *http.Request) {
		for name, archive := range u.archives {
			fmt.Fprintf(w, "%s  %s\n", SHA256(archive), name)
		}
	})
	routes.HandleFunc("GET /{name}", func(w http.ResponseWriter, r *http.Request) {
		if archive, ok := u.archives[r.PathValue("name")]; ok {
			u.redirect(w, r, archive)
		} else {
			http.NotFound(w, r)
		}
	})
	u.Server = newServer(t, routes)
	return u
}

// Publish adds a release's .tar.gz.
func (u *Updates) Publish(version, goos, goarch string, archive []byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.archives[fmt.Sprintf("homecode_%s_%s_%s.tar.gz", version, goos, goarch)] = archive
}
