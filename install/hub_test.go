package install

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"homecode/install/installtest"
)

const repo = "acme/Coder-GGUF"

type fault = installtest.Fault

func hasty() patience {
	return patience{stall: 10 * time.Second, pause: time.Millisecond, maxWait: 2 * time.Second}
}

func weights(seed byte) []byte {
	data := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("error = %v, want one with %q", err, part)
		}
	}
}

func wantFile(t *testing.T, path string, want []byte) {
	t.Helper()
	got, err := os.ReadFile(path)
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s holds %.40q (%v), want %.40q", path, got, err, want)
	}
}

func write(t testing.TB, path string, content []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, content, 0o755))
}

func newHub(t testing.TB) (Hub, *installtest.Hub) {
	server := installtest.NewHub(t)
	server.Publish(repo, map[string][]byte{
		"README.md": []byte("a model"), "coder-Q4_K_M.gguf": weights(1), "coder-Q8_0.gguf": weights(2),
		"Q6_K/coder 100% #1-Q6_K-00001-of-00002.gguf": weights(3), "Q6_K/coder 100% #1-Q6_K-00002-of-00002.gguf": weights(4),
		"../../escape-Q2_K.gguf": weights(5), "coder-Q3_K-00001-of-00002.gguf": weights(6),
	})
	return Hub{Endpoint: server.URL + "/", Cache: filepath.Join(t.TempDir(), "hub"), patience: hasty()}, server
}

func pull(ctx context.Context, hub Hub, repo, quant string) (string, error) {
	remote, err := hub.Lookup(ctx, repo, quant)
	if err != nil {
		return "", err
	}
	return hub.Pull(ctx, remote)
}

func mustPull(t testing.TB, hub Hub, quant string) string {
	t.Helper()
	path, err := pull(t.Context(), hub, repo, quant)
	must(t, err)
	return path
}

func TestPullFillsTheSharedCache(t *testing.T) {
	hub, server := newHub(t)
	hub.Token = installtest.Token + "\r\n"
	var last Progress
	hub.Progress = func(p Progress) { last = p }
	server.Gate(repo)
	path := mustPull(t, hub, "q4_k_m")
	wantFile(t, path, weights(1))

	folder := filepath.Join(hub.Cache, "models--acme--Coder-GGUF")
	commit, _ := os.ReadFile(filepath.Join(folder, "refs/main"))
	target, _ := os.Readlink(filepath.Join(folder, "snapshots", string(commit), "coder-Q4_K_M.gguf"))
	if target != "../../blobs/"+installtest.SHA256(weights(1)) {
		t.Errorf("the snapshot links to %q", target)
	}
	if last != (Progress{"coder-Q4_K_M.gguf", 100_000, 100_000}) {
		t.Errorf("last progress = %v", last)
	}
	if cached, _ := hub.Cached(strings.ToLower(repo), ""); !strings.EqualFold(cached, path) {
		t.Errorf("Cached = %q, want %q", cached, path)
	}
	mustPull(t, hub, "")
	transfers := server.Requests(installtest.CDN)
	if len(transfers) != 1 || transfers[0].Header.Get("Authorization") != "" || transfers[0].Header.Get("Accept-Encoding") != "identity" {
		t.Errorf("transfers = %v, want one, uncompressed and without the token", transfers)
	}
}

func TestPullSurvives(t *testing.T) {
	for name, test := range map[string]struct {
		faults []fault
		ranges []string
	}{
		"a cut":               {[]fault{{CutAfter: 40_000}}, []string{"", "bytes=40000-", "bytes=80000-"}},
		"many cuts":           {[]fault{{CutAfter: 5_000}}, nil},
		"a stall":             {[]fault{{StallAfter: 70_000, Times: 1}}, nil},
		"ignored Range":       {[]fault{{CutAfter: 40_000, Times: 1}, {IgnoreRange: true}}, []string{"", "bytes=40000-", ""}},
		"a bad resumed piece": {[]fault{{CutAfter: 40_000, Times: 1}, {Corrupt: true, Times: 1}}, []string{"", "bytes=40000-", ""}},
		"an outage midway":    {[]fault{{CutAfter: 40_000, Times: 1}, {Match: installtest.CDN, Status: 503, Times: 1}}, []string{"", "bytes=40000-", "bytes=40000-"}},
		"an API outage":       {[]fault{{Status: 502, Times: 2}}, []string{""}},
		"a short rate limit":  {[]fault{installtest.RateLimited(1, 1)}, []string{""}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub, server := newHub(t)
			if test.faults[0].StallAfter > 0 {
				hub.patience.stall = 2 * time.Second
			}
			server.Fail(test.faults...)
			wantFile(t, mustPull(t, hub, ""), weights(1))
			var ranges []string
			for _, request := range server.Requests(installtest.CDN) {
				ranges = append(ranges, request.Header.Get("Range"))
			}
			if test.ranges != nil && !slices.Equal(ranges, test.ranges) {
				t.Errorf("ranges = %q, want %q", ranges, test.ranges)
			}
		})
	}
}

func TestPullFails(t *testing.T) {
	for name, test := range map[string]struct {
		repo, quant, token string
		gated, gone        bool
		fault              fault
		want               string
	}{
		"wrong digest":         {fault: fault{Corrupt: true}, want: "SHA-256"},
		"never gets further":   {fault: fault{CutAfter: 10, IgnoreRange: true}, want: "download coder-Q4_K_M.gguf"},
		"lasting outage":       {fault: fault{Status: 503}, want: "503"},
		"long rate limit":      {fault: installtest.RateLimited(900, 0), want: "try again in 15m"},
		"forbidden":            {fault: fault{Status: 403, Header: map[string]string{"X-Error-Message": "no\tway"}}, want: `403 Forbidden: "no\tway"`},
		"gated, no token":      {gated: true, want: "then set HF_TOKEN"},
		"gated, not accepted":  {gated: true, token: installtest.UnacceptedToken, want: "accept its terms"},
		"bad token":            {token: "hf_expired", want: "rejects your token"},
		"no repository":        {repo: "acme/none", gone: true, want: "spelling"},
		"no repository, token": {repo: "acme/none", token: installtest.Token, gone: true, want: "spelling"},
		"no quant":             {quant: "F16", gone: true, want: "coder-Q8_0.gguf"},
		"path outside":         {quant: "Q2_K", gone: true, want: "Q2_K"},
		"missing shard":        {quant: "Q3_K", gone: true, want: "00002-of-00002"},
		"bad name":             {repo: "../etc", want: "owner/name"},
	} {
		t.Run(name, func(t *testing.T) {
			hub, server := newHub(t)
			hub.Token = test.token
			if test.gated {
				server.Gate(repo)
			}
			if test.repo == "" {
				test.repo = repo
			}
			server.Fail(test.fault)
			_, err := pull(t.Context(), hub, test.repo, test.quant)
			wantError(t, err, test.want)
			if errors.Is(err, ErrGone) != test.gone || strings.Contains(err.Error(), "signature") {
				t.Errorf("error = %v, want gone = %v and no signed address", err, test.gone)
			}
			if path, ok := hub.Cached(test.repo, test.quant); ok {
				t.Errorf("%s appeared", path)
			}
			server.Fail()
			hub.Token = installtest.Token
			wantFile(t, mustPull(t, hub, ""), weights(1))
		})
	}
}

func TestInterruptedSplitPullGoesOn(t *testing.T) {
	hub, server := newHub(t)
	server.Fail(fault{Match: "00002-of", StallAfter: 60_000})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	hub.Progress = func(p Progress) {
		if strings.Contains(p.Label, "00002-of") && p.Done == 60_000 {
			cancel()
		}
	}
	if _, err := pull(ctx, hub, repo, "Q6_K"); !errors.Is(err, context.Canceled) {
		t.Fatalf("error = %v", err)
	}
	if _, ok := hub.Cached(repo, "Q6_K"); ok {
		t.Fatal("half a model counts as cached")
	}
	server.Fail()
	remote, err := hub.Lookup(t.Context(), repo, "Q6_K")
	if err != nil || remote.Size != 200_000 || remote.ToFetch != 40_000 {
		t.Fatalf("Lookup = %+v, %v", remote, err)
	}
	first := mustPull(t, hub, "Q6_K")
	wantFile(t, first, weights(3))
	wantFile(t, strings.Replace(first, "00001-of", "00002-of", 1), weights(4))
}

func TestConcurrentPullsShareOneDownload(t *testing.T) {
	hub, server := newHub(t)
	waiting := make(chan struct{})
	hub.Notice = func(string) { close(waiting) }
	hub.Progress = func(Progress) { <-waiting }
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() {
			if path, err := pull(t.Context(), hub, repo, ""); err != nil || sizeOf(path) != 100_000 {
				t.Errorf("pull = %q, %v", path, err)
			}
		})
	}
	group.Wait()
	if n := len(server.Requests(installtest.CDN)); n != 1 {
		t.Errorf("%d transfers, want 1", n)
	}
}

func TestOtherStoresCountOnlyWithTheHubsHash(t *testing.T) {
	hub, server := newHub(t)
	studio, ollama := t.TempDir(), t.TempDir()
	hub.OtherStores = []string{"/nonexistent", studio, ollama}
	write(t, filepath.Join(studio, repo, "coder-Q4_K_M.gguf"), weights(9))
	blob := filepath.Join(ollama, "blobs", "sha256-"+installtest.SHA256(weights(2)))
	write(t, blob, weights(2))

	if remote, err := hub.Lookup(t.Context(), repo, "Q8_0"); err != nil || remote.ToFetch != 0 {
		t.Fatalf("Lookup = %+v, %v", remote, err)
	}
	wantFile(t, mustPull(t, hub, "Q8_0"), weights(2))
	wantFile(t, mustPull(t, hub, "Q4_K_M"), weights(1))
	if n := len(server.Requests(installtest.CDN)); n != 1 {
		t.Errorf("%d transfers, want 1", n)
	}
	_, err := hub.Remove(repo, "Q8_0")
	must(t, err)
	wantFile(t, blob, weights(2))
}

func TestNewCommitKeepsOtherQuantsAndRemoveTakesOnlyOne(t *testing.T) {
	hub, server := newHub(t)
	mustPull(t, hub, "Q4_K_M")
	other := mustPull(t, hub, "Q8_0")
	server.Publish(repo, map[string][]byte{"coder-Q4_K_M.gguf": weights(7)})
	mustPull(t, hub, "Q4_K_M")
	path, _ := hub.Cached(repo, "Q4_K_M")
	wantFile(t, path, weights(7))

	write(t, hub.blobPath(repo, "abandoned"+partialSuffix), make([]byte, 5))
	if freed, err := hub.Remove(repo, "Q4_K_M"); err != nil || freed != 200_005 {
		t.Fatalf("Remove = %d, %v", freed, err)
	}
	_, err := hub.Remove(repo, "Q4_K_M")
	wantError(t, err, "is not in")
	if path, _ := hub.Cached(repo, "Q8_0"); path != other {
		t.Fatalf("Cached = %q, want %q", path, other)
	}
	_, err = hub.Remove(repo, "Q8_0")
	if _, statErr := os.Stat(hub.folder(repo)); err != nil || statErr == nil {
		t.Errorf("the folder remains (%v)", err)
	}
}

func TestVariantStandsForAQuantOnlyWhereTheHubHasNoOther(t *testing.T) {
	hub, server := newHub(t)
	server.Publish(repo, map[string][]byte{"m-Q4_K_M.gguf": weights(1), "m-UD-Q4_K_M.gguf": weights(2), "m-UD-Q4_K_XL.gguf": weights(3)})
	variant := mustPull(t, hub, "UD-Q4_K_M")
	if path, ok := hub.Cached(repo, "Q4_K_M"); ok {
		t.Errorf("Cached = %s", path)
	}
	_, err := hub.Remove(repo, "Q4_K_M")
	wantError(t, err, "is not in")
	wantFile(t, variant, weights(2))
	mustPull(t, hub, "Q4_K_XL")
	path, _ := hub.Cached(repo, "q4_k_xl")
	wantFile(t, path, weights(3))
}

func TestPullChecksBeforeItConnects(t *testing.T) {
	hub, server := newHub(t)
	_, err := hub.Pull(t.Context(), Remote{Repo: repo, Files: []RemoteFile{{Path: "huge.gguf", Size: 1 << 60}}})
	wantError(t, err, "not enough disk space")
	hub.Offline = true
	_, err = hub.Lookup(t.Context(), repo, "")
	wantError(t, err, "HF_HUB_OFFLINE")
	if requests := server.Requests(""); len(requests) > 0 {
		t.Errorf("requests = %v", requests)
	}
}

func TestPickModel(t *testing.T) {
	paths := []string{
		"m-BF16.gguf", "m-UD-Q4_K_M.gguf", "mtp/m-MTP-Q4_K_M.gguf", "m-Q4_K_M.gguf", "mmproj-F16.gguf", "m-UD-Q6_K.gguf",
		"m-Q6_K_L.gguf", "m.Q5_0.GGUF", "m-IQ4_XS.gguf.incomplete", "Q8_0/m-Q8_0-00002-of-00002.gguf", "m-UD-Q8_0.gguf",
	}
	for quant, want := range map[string]string{
		"": "m-Q4_K_M.gguf", "q4_k_m": "m-Q4_K_M.gguf", "UD-Q4_K_M": "m-UD-Q4_K_M.gguf", "Q6_K": "m-UD-Q6_K.gguf",
		"F16": "", "Q4": "", "IQ4_XS": "", "(": "", "\xff": "", "Q5_0": "m.Q5_0.GGUF", "m-BF16.gguf": "m-BF16.gguf",
		"Q8_0": "Q8_0/m-Q8_0-00001-of-00002.gguf Q8_0/m-Q8_0-00002-of-00002.gguf",
	} {
		if got := strings.Join(pickModel(paths, quant, true), " "); got != want {
			t.Errorf("pickModel(%q) = %q, want %q", quant, got, want)
		}
	}
}

func BenchmarkCached(b *testing.B) {
	hub, _ := newHub(b)
	mustPull(b, hub, "")
	for b.Loop() {
		if _, ok := hub.Cached(repo, "Q4_K_M"); !ok {
			b.Fatal("not cached")
		}
	}
}

func BenchmarkPull(b *testing.B) {
	const size = 256 << 20
	hub, server := newHub(b)
	server.Publish(repo, map[string][]byte{"big.gguf": make([]byte, size)})
	remote, err := hub.Lookup(b.Context(), repo, "")
	must(b, err)
	b.SetBytes(size)
	for b.Loop() {
		_, err := hub.Pull(b.Context(), remote)
		must(b, errors.Join(err, os.RemoveAll(hub.Cache)))
	}
}

func TestARetryGetsAConnectionOfItsOwn(t *testing.T) {
	callers := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if callers <- r.RemoteAddr; len(callers) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	_, _, err := (&client{patience: hasty()}).read(t.Context(), server.URL)
	must(t, err)
	if first, second := <-callers, <-callers; first == second {
		t.Errorf("both requests came from %s", first)
	}
}
