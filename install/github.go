package install

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/mod/semver"

	"homecode/hardware"
)

// release is one build of llama.cpp as GitHub lists it.
type release struct {
	Tag    string  `json:"tag_name"`
	Assets []asset `json:"assets"`
}

type asset struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	State  string `json:"state"`
	Digest string `json:"digest"`
}

// github reads llama.cpp's releases from the site and from the API.
type github struct {
	*client
	site, api string
}

// releaseChoices finds a build for each backend that the machine may run: the
// recommended release's, else that of the newest release that is fully uploaded.
func (e Engines) releaseChoices(ctx context.Context, machine hardware.Machine) ([]choice, error) {
	mirror := strings.TrimRight(e.Mirror, "/")
	g := github{
		client: e.client(),
		site:   cmp.Or(mirror, "https://github.com") + "/ggml-org/llama.cpp/releases",
		api:    cmp.Or(mirror, "https://api.github.com") + "/repos/ggml-org/llama.cpp/releases",
	}
	text, _, err := g.read(ctx, g.site+"/latest/download/nightly-tag.txt")
	if _, answered := errors.AsType[*statusError](err); err != nil && !answered {
		return nil, err
	}
	var recommended release
	if tag := strings.TrimSpace(string(text)); buildNumber(tag) > 0 {
		recommended, err = g.release(ctx, tag)
	}
	recent := sync.OnceValue(func() []release {
		releases, listErr := g.recent(ctx)
		err = cmp.Or(err, listErr)
		return releases
	})
	var choices []choice
	for _, backend := range backends(machine) {
		found, ok := g.choose(machine, backend, recommended)
		if !ok {
			found, ok = g.choose(machine, backend, recent()...)
		}
		if ok {
			choices = append(choices, found)
		}
	}
	if len(choices) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("no recent release has a build for %s/%s", machine.OS, machine.Arch))
	}
	return choices, nil
}

// release lists a tag's files through the API or, when that is exhausted,
// from the release's web page, which gives no exact sizes.
func (g github) release(ctx context.Context, tag string) (release, error) {
	var found release
	if g.readJSON(ctx, g.api+"/tags/"+tag, &found) == nil && found.Tag == tag {
		return found, nil
	}
	page, _, err := g.read(ctx, g.site+"/expanded_assets/"+tag)
	if err != nil {
		return release{}, err
	}
	found = release{Tag: tag}
	digest := regexp.MustCompile(`sha256:[0-9a-f]{64}`)
	rounded := regexp.MustCompile(`>\s*([\d.]+) MB\s*<`)
	for _, item := range strings.Split(string(page), "/releases/download/"+tag+"/")[1:] {
		name, rest, _ := strings.Cut(item, `"`)
		listed := asset{Name: name, State: "linked", Digest: digest.FindString(rest)}
		if m := rounded.FindStringSubmatch(rest); m != nil {
			megabytes, _ := strconv.ParseFloat(m[1], 64)
			listed.Size = int64(megabytes * (1 << 20))
		}
		found.Assets = append(found.Assets, listed)
	}
	return found, nil
}

// recent lists the latest builds, highest first.
func (g github) recent(ctx context.Context) ([]release, error) {
	var releases []release
	err := g.readJSON(ctx, g.api+"?per_page=20", &releases)
	releases = slices.DeleteFunc(releases, func(r release) bool { return buildNumber(r.Tag) == 0 })
	slices.SortFunc(releases, func(a, b release) int { return buildNumber(b.Tag) - buildNumber(a.Tag) })
	return releases, err
}

func (g github) readJSON(ctx context.Context, address string, into any) error {
	data, _, err := g.read(ctx, address)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// choose takes the backend's build from the first release that has all its files.
func (g github) choose(machine hardware.Machine, backend string, releases ...release) (choice, bool) {
	for _, r := range releases {
		for _, names := range r.archiveNames(machine, backend) {
			found := choice{Engine: Engine{Build: r.Tag, Backend: backend, Source: SourceGitHub}}
			for _, name := range names {
				i := slices.IndexFunc(r.Assets, func(a asset) bool {
					return a.Name == name && (a.State == "uploaded" || a.State == "linked")
				})
				if i < 0 {
					break
				}
				listed := r.Assets[i]
				file := download{name: name, url: g.site + "/download/" + r.Tag + "/" + name}
				if listed.State == "uploaded" {
					file.size = listed.Size
				}
				if sum, ok := strings.CutPrefix(listed.Digest, "sha256:"); ok {
					file.sha256 = strings.ToLower(sum)
				}
				found.archives = append(found.archives, file)
				found.size += listed.Size
			}
			if len(found.archives) == len(names) {
				return found, true
			}
		}
	}
	return choice{}, false
}

// archiveNames lists the sets of archives that would make up a build, best first.
func (r release) archiveNames(machine hardware.Machine, backend string) [][]string {
	prefix := "llama-" + r.Tag + "-bin-"
	suffix := strings.Replace(machine.Arch, "amd64", "x64", 1) + ".tar.gz"
	switch {
	case machine.OS == "darwin":
		return [][]string{{prefix + "macos-" + suffix}}
	case machine.OS != "linux":
		return nil
	case backend == CPU:
		return [][]string{{prefix + "ubuntu-" + suffix}}
	case backend == Vulkan:
		return [][]string{{prefix + "ubuntu-vulkan-" + suffix}}
	}
	pattern := regexp.MustCompile("^" + prefix + `ubuntu-cuda-(\d+\.\d+)-` + regexp.QuoteMeta(suffix) + "$")
	var versions []string
	for _, listed := range r.Assets {
		if m := pattern.FindStringSubmatch(listed.Name); m != nil && semver.Compare("v"+m[1], "v"+machine.CUDA) <= 0 {
			versions = append(versions, "v"+m[1])
		}
	}
	semver.Sort(versions)
	var sets [][]string
	for _, version := range slices.Backward(versions) {
		name := prefix + "ubuntu-cuda-" + version[1:] + "-" + suffix
		sets = append(sets, []string{name, "cudart-" + name})
	}
	return sets
}

// buildNumber is 12651 for "b12651", and zero for any other kind of tag.
func buildNumber(tag string) int {
	digits, ok := strings.CutPrefix(tag, "b")
	number, err := strconv.ParseUint(digits, 10, 31)
	if !ok || err != nil {
		return 0
	}
	return int(number)
}

// unpackRelease puts all of a build's archives into one folder, where the
// server finds its libraries beside it.
func (e Engines) unpackRelease(ctx context.Context, choice choice, dir string) (Engine, error) {
	const growth = 4 // an archive and its contents, relative to the archive
	if err := needSpace(e.downloads(), growth*choice.size); err != nil {
		return Engine{}, err
	}
	c := e.client()
	for _, archive := range choice.archives {
		path := filepath.Join(e.downloads(), archive.name)
		if sizeOf(path) == 0 {
			if archive.sha256 == "" {
				c.say("GitHub lists no SHA-256 for %s, so only the archive's own checksum is verified.", archive.name)
			}
			if err := c.fetch(ctx, archive, path); err != nil {
				return Engine{}, err
			}
		}
		if err := unpack(ctx, path, dir); err != nil {
			if ctx.Err() == nil {
				os.Remove(path)
			}
			return Engine{}, err
		}
	}
	choice.Server = filepath.Join(dir, serverName)
	return choice.Engine, nil
}
