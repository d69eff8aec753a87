package llama

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

const (
	// queryTimeout allows for a GPU driver that compiles its shaders on first use.
	queryTimeout  = time.Minute
	profileFormat = 1
)

// Engine is a llama-server binary.
type Engine struct {
	Server string
	// Dir is a private folder in which what is learnt about a build is kept.
	// It is the same folder as Config.Dir.
	Dir     string
	Environ []string
}

// profile is what is known about one build.
type profile struct {
	Format  int     `json:"format"`
	Version string  `json:"version,omitempty"`
	Options options `json:"options"`
	Tested  bool    `json:"tested,omitempty"`
	Broken  []Lever `json:"broken,omitempty"`
}

// Version returns what the build calls itself, such as "9749 (d32676d77)".
func (e Engine) Version(ctx context.Context) (string, error) {
	known, err := e.profile(ctx)
	if err != nil || known.Version != "" {
		return known.Version, err
	}
	output, err := e.query(ctx, "--version")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(output) {
		if version, ok := strings.CutPrefix(line, "version:"); ok {
			known.Version = strings.TrimSpace(version)
			return known.Version, e.remember(known)
		}
	}
	return "", fmt.Errorf("%s --version printed no version", e.Server)
}

// Devices returns the build's list of devices as it prints it, with the log
// lines that tell integrated GPUs from others.
func (e Engine) Devices(ctx context.Context) (string, error) {
	return e.query(ctx, "--verbose", "--list-devices")
}

// Broken returns the levers that failed this build's self-test.
func (e Engine) Broken(ctx context.Context) ([]Lever, error) {
	known, err := e.profile(ctx)
	return known.Broken, err
}

// profile starts a process only the first time that it meets a build.
func (e Engine) profile(ctx context.Context) (profile, error) {
	var known profile
	stored, err := os.ReadFile(e.profilePath())
	if err == nil && json.Unmarshal(stored, &known) == nil && known.Format == profileFormat {
		return known, nil
	}
	help, err := e.query(ctx, "--help")
	if err != nil {
		return profile{}, err
	}
	known = profile{Format: profileFormat, Options: parseHelp(help)}
	if !known.Options.has("--model") || !known.Options.has("--host") {
		return profile{}, fmt.Errorf("%s is not llama-server: its --help lists no --model and --host", e.Server)
	}
	return known, e.remember(known)
}

func (e Engine) remember(known profile) error {
	data, err := json.Marshal(known)
	if err == nil {
		err = renameio.WriteFile(e.profilePath(), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("record what llama-server offers: %w", err)
	}
	return nil
}

func (e Engine) profilePath() string { return filepath.Join(e.Dir, "engine-"+e.identity()+".json") }

// identity changes when the binary or llama.cpp's libraries beside it do.
func (e Engine) identity() string {
	binary, _ := filepath.EvalSymlinks(e.path()) // a missing binary fails when it is run
	stamps := []string{stamp(binary)}
	siblings, _ := os.ReadDir(filepath.Dir(binary))
	for _, sibling := range siblings {
		if name := sibling.Name(); strings.HasPrefix(name, "libllama") || strings.HasPrefix(name, "libggml") {
			stamps = append(stamps, stamp(filepath.Join(filepath.Dir(binary), name)))
		}
	}
	return digest(stamps)
}

// path is absolute, since the server runs in another folder.
func (e Engine) path() string {
	if found, err := exec.LookPath(e.Server); err == nil {
		return absolute(found)
	}
	return absolute(e.Server)
}

func (e Engine) query(ctx context.Context, args ...string) (string, error) {
	if err := makePrivate(e.Dir); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, e.path(), args...)
	// llama.cpp loads plug-ins from its working folder, which must not be a project.
	cmd.Dir = e.Dir
	cmd.Env = serverEnviron(e.Environ)
	cmd.WaitDelay = time.Second
	output, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return "", fmt.Errorf("run llama-server %s: %w", strings.Join(args, " "), ctx.Err())
	}
	if err != nil {
		return "", diagnose(err, string(output))
	}
	return string(output), nil
}

// Tuning returns the variables that a server runs with, unless the user sets them.
func Tuning() []string {
	return []string{
		// Clearing the cache in small pages is most of the time that loading takes.
		"GLIBC_TUNABLES=glibc.malloc.hugetlb=1",
		// Threads that spin long for each other crawl as soon as a build or a test wants the cores too.
		"GOMP_SPINCOUNT=2000",
	}
}

// serverEnviron drops the variables through which llama-server takes options:
// left from another use, they could open a port or switch on its shell tool.
func serverEnviron(environ []string) []string {
	return slices.DeleteFunc(append([]string{}, environ...), func(variable string) bool {
		return slices.ContainsFunc([]string{"LLAMA_ARG_", "LLAMA_API_KEY=", "LLAMA_SERVER_", "LLAMA_LOG_", "AIP_"},
			func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
}

// stamp stands for a file's contents without reading them.
func stamp(path string) string {
	info, err := os.Stat(path)
	if err != nil || info.IsDir() {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

func digest(values ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", values))
	return fmt.Sprintf("%x", sum[:8])
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && path != "" {
		return full
	}
	return path
}
