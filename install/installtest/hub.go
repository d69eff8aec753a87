package installtest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The tokens that the Hub knows. It rejects any other.
const (
	Token           = "hf_accepted" // has accepted the terms of every gated model
	UnacceptedToken = "hf_unaccepted"
)

// pageSize is small so that every listing needs pagination.
const pageSize = 3

// Hub stands in for huggingface.co. Its URL is an endpoint.
type Hub struct {
	*Server
	repos map[string]*repository
}

type repository struct {
	commit string
	files  map[string][]byte
	gated  bool
}

// NewHub starts a Hub without repositories.
func NewHub(t testing.TB) *Hub {
	h := &Hub{repos: map[string]*repository{}}
	files, routes := http.NewServeMux(), http.NewServeMux()
	files.Handle("GET /{owner}/{name}/resolve/{commit}/{path...}", h.inRepository(h.resolve))
	routes.Handle("/", files)
	routes.Handle("GET /api/models/{owner}/{name}/tree/{commit}", h.inRepository(h.tree))
	routes.Handle("GET /api/models/{owner}/{name}/refs", h.inRepository(func(w http.ResponseWriter, _ *http.Request, repo *repository) {
		writeJSON(w, object{"branches": []object{
			{"name": "draft", "targetCommit": strings.Repeat("0", 40)}, {"name": "main", "targetCommit": repo.commit},
		}})
	}))
	h.Server = newServer(t, routes)
	return h
}

// Publish makes files, by path, the main branch of repo ("owner/name").
func (h *Hub) Publish(repo string, files map[string][]byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	var history string
	if earlier := h.repos[repo]; earlier != nil {
		history = earlier.commit
	}
	h.repos[repo] = &repository{commit: SHA256([]byte(repo + history))[:40], files: files}
}

// Gate lets only Token fetch the files of a published repository.
func (h *Hub) Gate(repo string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.repos[repo].gated = true
}

// RateLimited is the Hub's answer to too many requests.
func RateLimited(seconds, times int) Fault {
	return Fault{Times: times, Status: http.StatusTooManyRequests, Header: map[string]string{
		"RateLimit": fmt.Sprintf(`"api";r=0;t=%d`, seconds),
	}}
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("X-Error-Code", code)
	w.Header().Set("X-Error-Message", message)
	w.WriteHeader(status)
}

func (h *Hub) inRepository(next func(http.ResponseWriter, *http.Request, *repository)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		repo, token := h.repos[r.PathValue("owner")+"/"+r.PathValue("name")], bearer(r)
		switch commit := r.PathValue("commit"); {
		case token != "" && token != Token && token != UnacceptedToken:
			refuse(w, http.StatusUnauthorized, "", "Invalid credentials in Authorization header")
		case repo == nil && token == "":
			refuse(w, http.StatusUnauthorized, "", "Invalid username or password.")
		case repo == nil:
			refuse(w, http.StatusNotFound, "RepoNotFound", "Repository not found")
		case commit != "" && commit != repo.commit:
			refuse(w, http.StatusNotFound, "RevisionNotFound", "Invalid rev id")
		default:
			next(w, r, repo)
		}
	}
}

func (h *Hub) tree(w http.ResponseWriter, r *http.Request, repo *repository) {
	paths := slices.Sorted(maps.Keys(repo.files))
	start, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	end := min(start+pageSize, len(paths))
	if end < len(paths) {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?recursive=true&cursor=%d>; rel="next"`, h.URL, r.URL.Path, end))
	}
	entries := []object{}
	for _, path := range paths[start:end] {
		content := repo.files[path]
		entry := object{"type": "file", "path": path, "size": len(content), "oid": SHA256([]byte(path))[:40]}
		if strings.HasSuffix(path, ".gguf") {
			entry["lfs"] = object{"oid": SHA256(content), "size": len(content)}
		}
		entries = append(entries, entry)
	}
	writeJSON(w, entries)
}

func (h *Hub) resolve(w http.ResponseWriter, r *http.Request, repo *repository) {
	switch content, ok := repo.files[r.PathValue("path")]; {
	case repo.gated && bearer(r) == "":
		refuse(w, http.StatusUnauthorized, "GatedRepo", "Access to this model is restricted.")
	case repo.gated && bearer(r) != Token:
		refuse(w, http.StatusForbidden, "GatedRepo", "You are not in the authorized list.")
	case !ok:
		refuse(w, http.StatusNotFound, "EntryNotFound", "Entry not found")
	default:
		w.Header().Set("X-Repo-Commit", repo.commit)
		w.Header().Set("X-Linked-Etag", strconv.Quote(SHA256(content)))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(content)))
		h.redirect(w, r, content)
	}
}
