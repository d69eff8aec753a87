package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// maxPages bounds a repository's listing, at a thousand files a page.
const maxPages = 100

// ErrGone means that the Hub has no such repository or quant, so another model
// may be offered.
var ErrGone = errors.New("not on the Hub")

// Hub fetches GGUF models from Hugging Face into the cache that llama.cpp and
// huggingface_hub share. The callbacks may be nil.
type Hub struct {
	Endpoint    string // empty for https://huggingface.co
	Token       string
	Cache       string // the folder that holds models--OWNER--REPO
	Offline     bool
	OtherStores []string // folders of LM Studio, Ollama and the like, searched for identical files

	Progress func(Progress)
	Notice   func(string)

	patience patience
}

// Remote is a model as the Hub has it now.
type Remote struct {
	Repo    string
	Commit  string
	Files   []RemoteFile // shards in order; the first is the one to load
	Size    int64
	ToFetch int64 // Size less what is already on disk

	alias string // the quant asked for, if the Hub has only a variant of it
}

// RemoteFile is one GGUF file of a repository.
type RemoteFile struct {
	Path   string
	Size   int64
	SHA256 string

	twin *twin
}

// Lookup asks the Hub for the files of repo ("owner/name") in the given quant.
// An empty quant means Q4_K_M, else Q8_0, else any.
func (h Hub) Lookup(ctx context.Context, repo, quant string) (Remote, error) {
	c, err := h.client(repo)
	if err != nil {
		return Remote{}, err
	}
	remote := Remote{Repo: repo}
	var files map[string]RemoteFile
	if remote.Commit, err = mainCommit(ctx, c, repo); err == nil {
		files, err = listFiles(ctx, c, repo, remote.Commit)
	}
	if err != nil {
		return Remote{}, fmt.Errorf("look up %s: %w", repo, explain(err, c, repo))
	}
	paths := slices.Collect(maps.Keys(files))
	names := pickModel(paths, quant, false)
	if names == nil {
		names, remote.alias = pickModel(paths, quant, true), quant
	}
	if names == nil {
		return Remote{}, fmt.Errorf("%s is %w; the repository has %s", reference(repo, quant), ErrGone, summary(models(paths)))
	}
	for _, name := range names {
		file, ok := files[name]
		switch {
		case !ok:
			return Remote{}, fmt.Errorf("%s: its part %s is %w", reference(repo, quant), name, ErrGone)
		case strings.HasPrefix(file.SHA256, "*"): // the Hub masks what the caller may not fetch
			return Remote{}, fmt.Errorf("look up %s: %w", repo, gated(c, repo))
		case !isHex(file.SHA256, 64) || file.Size <= 0:
			return Remote{}, fmt.Errorf("look up %s: the Hub gives no valid SHA-256 and size for %s", repo, name)
		}
		if !h.holds(remote, file) {
			if file.twin = h.findTwin(ctx, c, repo, file); file.twin == nil {
				remote.ToFetch += h.missing(remote, file)
			}
		}
		remote.Files = append(remote.Files, file)
		remote.Size += file.Size
	}
	return remote, ctx.Err()
}

func (h Hub) client(repo string) (*client, error) {
	if err := checkRepo(repo); err != nil {
		return nil, err
	}
	if h.Offline {
		return nil, fmt.Errorf("cannot fetch %s while HF_HUB_OFFLINE is set", repo)
	}
	home, err := baseURL(cmp.Or(h.Endpoint, "https://huggingface.co"))
	if err != nil {
		return nil, fmt.Errorf("HF_ENDPOINT: %w", err)
	}
	return &client{
		patience: h.patience.orDefault(), token: strings.TrimSpace(h.Token), tokenHome: home,
		progress: h.Progress, notice: h.Notice,
	}, nil
}

func checkRepo(repo string) error {
	if !regexp.MustCompile(`^\w[\w.-]{0,95}/\w[\w.-]{0,95}$`).MatchString(repo) || strings.Contains(repo, "..") {
		return fmt.Errorf("%q is not a repository name of the form owner/name", repo)
	}
	return nil
}

func mainCommit(ctx context.Context, c *client, repo string) (string, error) {
	data, _, err := c.read(ctx, c.tokenHome.JoinPath("api/models", repo, "refs").String())
	if err != nil {
		return "", err
	}
	var refs struct {
		Branches []struct{ Name, TargetCommit string }
	}
	if err := json.Unmarshal(data, &refs); err != nil {
		return "", fmt.Errorf("read its branches: %w", err)
	}
	for _, branch := range refs.Branches {
		if branch.Name == "main" && isHex(branch.TargetCommit, 40) {
			return branch.TargetCommit, nil
		}
	}
	return "", fmt.Errorf("its main branch is %w", ErrGone)
}

// listFiles returns a commit's files by path, without any whose path could
// lead out of the cache or disturb a terminal.
func listFiles(ctx context.Context, c *client, repo, commit string) (map[string]RemoteFile, error) {
	files := map[string]RemoteFile{}
	nextLink := regexp.MustCompile(`<([^>]*)>[^,]*rel="?next`)
	page := c.tokenHome.JoinPath("api/models", repo, "tree", commit)
	page.RawQuery = "recursive=true"
	for range maxPages {
		data, header, err := c.read(ctx, page.String())
		if err != nil {
			return nil, err
		}
		var entries []struct {
			Type, Path string
			LFS        struct {
				OID  string
				Size int64
			}
		}
		if err := json.Unmarshal(data, &entries); err != nil {
			return nil, fmt.Errorf("read its list of files: %w", err)
		}
		for _, entry := range entries {
			if entry.Type == "file" && fs.ValidPath(entry.Path) && !strings.ContainsFunc(entry.Path, unicode.IsControl) {
				files[entry.Path] = RemoteFile{Path: entry.Path, Size: entry.LFS.Size, SHA256: entry.LFS.OID}
			}
		}
		next := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
		if next == nil {
			return files, nil
		}
		link, err := url.Parse(next[1])
		if err != nil {
			return nil, fmt.Errorf("read its list of files: %w", err)
		}
		page.RawQuery = link.RawQuery // a mirror passes on links that name the real Hub
	}
	return nil, fmt.Errorf("its list of files is longer than %d pages", maxPages)
}

// explain turns a refusal into its cause and its remedy.
func explain(err error, c *client, repo string) error {
	status, ok := errors.AsType[*statusError](err)
	if !ok {
		return err
	}
	code, message := status.header.Get("X-Error-Code"), status.header.Get("X-Error-Message")
	unauthorized := status.code == http.StatusUnauthorized
	switch {
	case code == "GatedRepo":
		return gated(c, repo)
	case unauthorized && c.token != "" && (code == "" || strings.Contains(message, "Invalid credentials")):
		return errors.New("the Hub rejects your token; renew or unset HF_TOKEN, or the token file in HF_HOME")
	case unauthorized || code == "RepoNotFound":
		return fmt.Errorf("%w, or private: check the spelling, or set HF_TOKEN to a token that may read it", ErrGone)
	case status.code == http.StatusNotFound:
		return ErrGone
	case status.code == http.StatusTooManyRequests:
		when := "in a few minutes"
		if status.wait() > 0 {
			when = "in " + status.wait().String()
		}
		return fmt.Errorf("the Hub's rate limit is reached; try again %s (HF_TOKEN raises the limit)", when)
	case message != "":
		return fmt.Errorf("%w: %q", err, message)
	}
	return err
}

func gated(c *client, repo string) error {
	page := c.tokenHome.JoinPath(repo).Redacted()
	if c.token == "" {
		return fmt.Errorf("the model is gated: accept its terms at %s, then set HF_TOKEN", page)
	}
	return fmt.Errorf("the model is gated: accept its terms at %s with the account that HF_TOKEN belongs to", page)
}

func reference(repo, quant string) string {
	return strings.TrimSuffix(repo+":"+quant, ":")
}

func summary(paths []string) string {
	const most = 12
	var names []string
	for _, name := range paths[:min(len(paths), most)] {
		names = append(names, path.Base(name))
	}
	if len(paths) > most {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-most))
	}
	return cmp.Or(strings.Join(names, ", "), "no GGUF models")
}
