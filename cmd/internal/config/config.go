// Package config merges config.toml and the environment into plain values, and
// saves single settings back to the file.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"homecode/llama/chat"
	"homecode/tools/textfile"
)

// Config is every setting. The caller applies flags on top.
type Config struct {
	Paths Paths

	Model       string
	ModelParams []string // extra llama-server flags
	Context     int      // 0 lets the launch plan choose
	CacheBytes  int64    // the most that saved prompt caches may take

	API    string
	APIKey string
	// FoundAPI and FoundModel are the endpoint chosen on a first run.
	FoundAPI   string
	FoundModel string
	// ScanPorts are the loopback ports on which a first run and --scan look for servers.
	ScanPorts []int

	LlamaServer  string
	EngineSource string // "", "github" or "conda"
	GitHubMirror string
	UpdateURL    string
	HFToken      string
	HFEndpoint   string
	HFOffline    bool

	TavilyKey string
	SearXNG   string
	Contact   string // goes into the User-Agent sent to Wikipedia
	MCP       map[string]MCPServer

	Think          Think
	MaxTokens      int // 0 is auto
	Persona        string
	Evolve         bool
	Thoughts       bool
	Timings        bool
	AutoCompact    bool
	NoColor        bool
	CommandTimeout time.Duration
}

// MCPServer is a program to start, or else a URL to call.
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
	Headers map[string]string
}

const (
	formatVersion = 1
	maxFileSize   = 1 << 20
)

func defaults(paths Paths) Config {
	return Config{
		Paths:          paths,
		CacheBytes:     2e9,
		ScanPorts:      chat.UsualPorts(),
		HFEndpoint:     "https://huggingface.co",
		Think:          ThinkLow,
		AutoCompact:    true,
		CommandTimeout: 120 * time.Second,
	}
}

// Load reads config.toml, which need not exist, and then the variables, which
// beat it. It creates nothing. Paths is set even when a setting is refused.
func Load(environ []string) (Config, error) {
	env := newEnvironment(environ)
	paths, err := env.paths()
	if err != nil {
		return Config{}, err
	}
	c := defaults(paths)
	text, err := ReadFile(paths.ConfigFile())
	if err != nil {
		return c, err
	}
	if err = c.applyFile(text); err == nil || errors.Is(err, ErrNewer) {
		err = cmp.Or(c.applyEnvironment(env), err)
	}
	return c, err
}

// ReadFile returns the text of a file in the config folder, or "" when there is none.
func ReadFile(path string) (string, error) {
	text, err := textfile.Read(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return text, err
}

// settings lists the top-level keys of config.toml, each bound to its field of c.
func (c *Config) settings() []setting {
	return []setting{
		{"version", "", checkVersion},
		{"model", "HOMECODE_MODEL_ID", into(&c.Model, c.asPath)},
		{"model_params", "HOMECODE_MODEL_PARAMS", into(&c.ModelParams, asWords)},
		{"context", "", into(&c.Context, spelled(ParseContext))},
		{"cache_gb", "", into(&c.CacheBytes, asQuantity[int64](1e9, 0, 1e5))},
		{"api", "HOMECODE_URL", into(&c.API, asText)},
		{"api_key", "HOMECODE_API_KEY", into(&c.APIKey, asText)},
		{"found_api", "", into(&c.FoundAPI, asText)},
		{"found_model", "", into(&c.FoundModel, asText)},
		{"scan_ports", "HOMECODE_SCAN_PORTS", into(&c.ScanPorts, asPorts)},
		{"llama_server", "HOMECODE_LLAMA_SERVER", into(&c.LlamaServer, c.asPath)},
		{"engine_source", "HOMECODE_ENGINE_SOURCE", into(&c.EngineSource, spelled(parseEngineSource))},
		{"github_mirror", "HOMECODE_GITHUB_MIRROR", into(&c.GitHubMirror, asBaseURL)},
		{"update_url", "HOMECODE_UPDATE_URL", into(&c.UpdateURL, asBaseURL)},
		{"tavily_key", "TAVILY_API_KEY", into(&c.TavilyKey, asText)},
		{"searxng", "SEARXNG_URL", into(&c.SearXNG, asBaseURL)},
		{"contact", "", into(&c.Contact, asText)},
		{"mcp", "", into(&c.MCP, c.asServers)},
		{"think", "", into(&c.Think, spelled(ParseThink))},
		{"max_tokens", "", into(&c.MaxTokens, spelled(ParseMaxTokens))},
		{"persona", "", into(&c.Persona, asText)},
		{"evolve", "", into(&c.Evolve, spelled(ParseSwitch))},
		{"thoughts", "", into(&c.Thoughts, spelled(ParseSwitch))},
		{"timings", "", into(&c.Timings, spelled(ParseSwitch))},
		{"autocompact", "", into(&c.AutoCompact, spelled(ParseSwitch))},
		{"no_color", "", into(&c.NoColor, spelled(ParseSwitch))},
		{"command_timeout", "", into(&c.CommandTimeout, asQuantity(time.Second, 1, 86400))},
	}
}

func (c *Config) applyEnvironment(env environment) error {
	endpoint := setting{variable: "HF_ENDPOINT", set: into(&c.HFEndpoint, asBaseURL)}
	for _, s := range append(c.settings(), endpoint) {
		if s.variable == "" || env[s.variable] == "" {
			continue
		}
		if err := s.set(env[s.variable]); err != nil {
			return fmt.Errorf("%s: %w", s.variable, err)
		}
	}
	c.NoColor = c.NoColor || env["NO_COLOR"] != ""
	// Hugging Face's own tools take any other value, and a missing token file, as "no".
	c.HFOffline, _ = ParseSwitch(env["HF_HUB_OFFLINE"])
	if c.HFToken = env["HF_TOKEN"]; c.HFToken == "" {
		token, _ := ReadFile(cmp.Or(env.path("HF_TOKEN_PATH"), filepath.Join(env.hfHome(), "token")))
		c.HFToken = strings.TrimSpace(token)
	}
	return nil
}

func (c *Config) asPath(value any) (string, error) {
	path, err := asText(value)
	return expandHome(path, c.Paths.Home), err
}

func (c *Config) asServers(value any) (map[string]MCPServer, error) {
	return asMap(value, c.asServer)
}

func (c *Config) asServer(value any) (MCPServer, error) {
	var s MCPServer
	asTexts := func(value any) (map[string]string, error) { return asMap(value, asScalar) }
	err := applyTable(value, []setting{
		{key: "command", set: into(&s.Command, c.asPath)},
		{key: "args", set: into(&s.Args, asWords)},
		{key: "env", set: into(&s.Env, asTexts)},
		{key: "url", set: into(&s.URL, asURL)},
		{key: "headers", set: into(&s.Headers, asTexts)},
	})
	if err == nil && (s.Command == "") == (s.URL == "") {
		err = errors.New("give either a command or a url")
	}
	return s, err
}
