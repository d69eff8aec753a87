package config

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// Paths holds every place where homecode keeps something. All are absolute.
type Paths struct {
	Home    string
	Engine  string // llama.cpp's folder
	Log     string // llama-server's log
	History string // the REPL's input history
	Config  string // the folder of config.toml, models.toml, personas and roles
	State   string
	Cache   string // saved prompt caches
	Hub     string // the root of the Hugging Face cache
}

// ConfigFile is the path of config.toml.
func (p Paths) ConfigFile() string { return filepath.Join(p.Config, "config.toml") }

// ModelsFile is the path of the user's catalog entries.
func (p Paths) ModelsFile() string { return filepath.Join(p.Config, "models.toml") }

// PlanFile is the path of the saved launch plan.
func (p Paths) PlanFile() string { return filepath.Join(p.State, "plan.json") }

// ProjectState names the folder that holds the state of the project at root.
// A project reached through a symlink gets the same folder.
func (p Paths) ProjectState(root string) string {
	root = filepath.Clean(root)
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, filepath.Base(root))
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(p.State, "projects", fmt.Sprintf("%.40s-%x", name, sum[:6]))
}

// CreatePrivate makes State and Cache, and closes them to other users: both
// hold the text of conversations.
func (p Paths) CreatePrivate() error {
	for _, folder := range []string{p.State, p.Cache} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return fmt.Errorf("create private folder: %w", err)
		}
		if err := os.Chmod(folder, 0o700); err != nil {
			return fmt.Errorf("make folder private: %w", err)
		}
	}
	return nil
}

// environment maps variables to values. An empty variable counts as unset.
type environment map[string]string

func newEnvironment(environ []string) environment {
	env := make(environment, len(environ))
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = strings.TrimSpace(value)
	}
	return env
}

func (env environment) paths() (Paths, error) {
	home := filepath.Clean(env["HOME"])
	if !filepath.IsAbs(home) {
		return Paths{}, errors.New("HOME must be set to the full path of your home folder")
	}
	engine := filepath.Join(home, ".llama")
	return Paths{
		Home:    home,
		Engine:  engine,
		Log:     filepath.Join(engine, "llama.log"),
		History: filepath.Join(home, ".homecode_history"),
		Config:  env.xdg("XDG_CONFIG_HOME", ".config", "homecode"),
		State:   env.xdg("XDG_STATE_HOME", ".local/state", "homecode"),
		Cache:   env.xdg("XDG_CACHE_HOME", ".cache", "homecode"),
		Hub: cmp.Or(env.path("LLAMA_CACHE"), env.path("HF_HUB_CACHE"), env.path("HUGGINGFACE_HUB_CACHE"),
			filepath.Join(env.hfHome(), "hub")),
	}, nil
}

// xdg ignores a relative value, as the XDG specification asks.
func (env environment) xdg(variable, fallback, name string) string {
	if filepath.IsAbs(env[variable]) {
		return filepath.Join(env[variable], name)
	}
	return filepath.Join(env["HOME"], fallback, name)
}

func (env environment) hfHome() string {
	return cmp.Or(env.path("HF_HOME"), env.xdg("XDG_CACHE_HOME", ".cache", "huggingface"))
}

// path reads a variable as an absolute path, since the server runs in another folder.
func (env environment) path(variable string) string {
	path := expandHome(env[variable], env["HOME"])
	if absolute, err := filepath.Abs(path); path != "" && err == nil {
		return absolute
	}
	return path
}

func expandHome(path, home string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(home, path[1:])
	}
	return path
}
