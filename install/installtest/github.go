package installtest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// Asset is a file of a release.
type Asset struct {
	Name      string
	Content   []byte
	Uploading bool // the API lists it, but it cannot be fetched yet
	NoDigest  bool
}

// GitHub stands in for github.com and api.github.com. Its URL is a mirror.
type GitHub struct {
	*Server
	recommended string
	tags        []string // newest first
	assets      map[string][]Asset
}

// NewGitHub starts a GitHub without releases.
func NewGitHub(t testing.TB) *GitHub {
	const site, api = "GET /ggml-org/llama.cpp/releases", "GET /repos/ggml-org/llama.cpp/releases"
	g := &GitHub{assets: map[string][]Asset{}}
	routes := http.NewServeMux()
	routes.HandleFunc(site+"/latest/download/nightly-tag.txt", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, g.recommended)
	})
	routes.HandleFunc(site+"/expanded_assets/{tag}", g.page)
	routes.HandleFunc(site+"/download/{tag}/{name}", g.download)
	routes.HandleFunc(api+"/tags/{tag}", func(w http.ResponseWriter, r *http.Request) {
		if tag := r.PathValue("tag"); slices.Contains(g.tags, tag) {
			writeJSON(w, g.describe(tag))
		} else {
			http.NotFound(w, r)
		}
	})
	routes.HandleFunc(api, func(w http.ResponseWriter, _ *http.Request) {
		releases := []object{{"tag_name": "v1.1.0", "assets": []object{{"name": "nightly-tag.txt", "state": "uploaded"}}}}
		for _, tag := range g.tags {
			releases = append(releases, g.describe(tag))
		}
		writeJSON(w, releases)
	})
	g.Server = newServer(t, routes)
	return g
}

// Publish adds a release, such as "b12651", and names it in nightly-tag.txt.
// Without assets there is only the tag.
func (g *GitHub) Publish(tag string, assets ...Asset) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.recommended, g.assets[tag] = tag, assets
	if len(assets) > 0 {
		g.tags = slices.Insert(g.tags, 0, tag)
	}
}

// ExhaustedAPI is GitHub's answer once the hourly allowance is spent.
func ExhaustedAPI() Fault {
	return Fault{Match: "/repos/", Status: http.StatusForbidden, Header: map[string]string{
		"X-Ratelimit-Remaining": "0", "X-Ratelimit-Reset": fmt.Sprint(time.Now().Add(time.Hour).Unix()),
	}}
}

// Builds returns a whole release, decoys first. Each archive's llama-server
// holds server, typically a shell script, and the file "target" beside it
// holds the archive's platform, such as "ubuntu-vulkan-x64".
func Builds(t testing.TB, tag, server string) []Asset {
	var assets []Asset
	for _, target := range []string{
		"linux-arm64-snapdragon", "ubuntu-sycl-fp16-x64", "ubuntu-openvino-2026.4.1-x64", "ubuntu-rocm-10.0-x64",
		"ubuntu-cuda-12.8-x64", "ubuntu-cuda-13.5-x64", "ubuntu-cuda-13.5-arm64",
		"ubuntu-vulkan-x64", "ubuntu-vulkan-arm64", "ubuntu-x64", "ubuntu-arm64", "macos-arm64", "macos-x64",
	} {
		top, name := "llama-"+tag+"/", "llama-"+tag+"-bin-"+target+".tar.gz"
		assets = append(assets, Asset{Name: name, Content: Archive(t,
			File{Name: top + "libllama.so", Link: "libllama.so.1"},
			File{Name: top + "libllama.so.1", Link: "libllama.so.1.0.0"},
			File{Name: top + "libllama.so.1.0.0", Content: "library"},
			File{Name: top + "llama-server", Content: server},
			File{Name: top + "target", Content: target},
		)})
		if strings.Contains(target, "cuda") {
			assets = append(assets, Asset{Name: "cudart-" + name, Content: Archive(t, File{Name: "cudart/libcudart.so", Content: target})})
		}
	}
	return assets
}

func (g *GitHub) describe(tag string) object {
	var assets []object
	for _, asset := range g.assets[tag] {
		listed := object{
			"name": asset.Name, "size": len(asset.Content), "state": "uploaded", "digest": "sha256:" + SHA256(asset.Content),
			"browser_download_url": g.URL + downloadPath(tag, asset),
		}
		if asset.Uploading {
			listed["state"] = "open"
		}
		if asset.NoDigest {
			listed["digest"] = nil
		}
		assets = append(assets, listed)
	}
	return object{"tag_name": tag, "prerelease": true, "assets": assets}
}

func (g *GitHub) page(w http.ResponseWriter, r *http.Request) {
	tag := r.PathValue("tag")
	for _, asset := range g.assets[tag] {
		if asset.Uploading {
			continue
		}
		fmt.Fprintf(w, "<li><a href=%q rel=\"nofollow\"><span>%s</span></a>\n", downloadPath(tag, asset), asset.Name)
		if !asset.NoDigest {
			fmt.Fprintf(w, "<span>sha256:%s</span>\n", SHA256(asset.Content))
		}
		fmt.Fprintf(w, "<span>%.3f MB</span></li>\n", float64(len(asset.Content))/(1<<20))
	}
}

func (g *GitHub) download(w http.ResponseWriter, r *http.Request) {
	for _, asset := range g.assets[r.PathValue("tag")] {
		if asset.Name == r.PathValue("name") && !asset.Uploading {
			g.redirect(w, r, asset.Content)
			return
		}
	}
	http.NotFound(w, r)
}

func downloadPath(tag string, asset Asset) string {
	return "/ggml-org/llama.cpp/releases/download/" + tag + "/" + asset.Name
}
