package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o640))
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func load(t *testing.T, text string, environ ...string) (Config, error) {
	t.Helper()
	home := t.TempDir()
	write(t, filepath.Join(home, ".config/homecode/config.toml"), text)
	return Load(append(environ, "HOME="+home))
}

func TestDefaults(t *testing.T) {
	home := t.TempDir()
	c, err := Load([]string{"HOME=" + home})
	must(t, err)
	if c.Think != ThinkLow || !c.AutoCompact || c.CacheBytes != 2e9 || c.CommandTimeout != 2*time.Minute || c.MaxTokens != 0 {
		t.Errorf("defaults: %+v", c)
	}
	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		t.Errorf("Load created %v", entries)
	}
	if _, err := Load(nil); err == nil {
		t.Error("no error without HOME")
	}
}

func TestFileReadsTheSameHoweverSaved(t *testing.T) {
	sample := read(t, "testdata/config.toml")
	for name, text := range map[string]string{
		"clean":  sample,
		"pasted": strings.ReplaceAll(sample, "--alias ", "--alias\u00a0"),
		"BOM":    "\uFEFF" + strings.ReplaceAll(sample, "\n", "\r\n"),
		"case":   strings.NewReplacer("think", "Think", `"high"`, `"HIGH"`, "max_tokens", "max-tokens", "false", `"off"`).Replace(sample),
	} {
		got, err := load(t, text)
		must(t, err)
		want := defaults(got.Paths)
		want.Model, want.ModelParams, want.Context = "qwen3.5-9b", []string{"--alias", "my model"}, 65536
		want.Think, want.MaxTokens, want.AutoCompact, want.CacheBytes = ThinkHigh, 2000, false, 5e8
		want.MCP = map[string]MCPServer{
			"Files": {Command: "npx", Args: []string{"-y", "files"}, Env: map[string]string{"PORT": "80"}},
			"docs":  {URL: "https://example.com/mcp/", Headers: map[string]string{"Authorization": "Bearer x"}},
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", name, got, want)
		}
	}
}

func TestVariables(t *testing.T) {
	hf := t.TempDir()
	write(t, filepath.Join(hf, "token"), "hf_file\n")
	c, err := load(t, "model = 'file'\napi = 'http://file'", "HOMECODE_MODEL_ID=variable", "HOMECODE_URL=", "HF_HOME="+hf,
		`HOMECODE_MODEL_PARAMS=-a '{"b": 1}' $HOME $(id) * "c d"`, "HF_HUB_OFFLINE=TRUE", "NO_COLOR=0", "HF_ENDPOINT=http://mirror/")
	must(t, err)
	if c.Model != "variable" || c.API != "http://file" || c.HFToken != "hf_file" || !c.HFOffline || !c.NoColor || c.HFEndpoint != "http://mirror" {
		t.Errorf("got %+v", c)
	}
	if want := []string{"-a", `{"b": 1}`, "$HOME", "$(id)", "*", "c d"}; !slices.Equal(c.ModelParams, want) {
		t.Errorf("params %q, want %q", c.ModelParams, want)
	}
	if _, err := load(t, "", "HOMECODE_MODEL_PARAMS='open"); err == nil || !strings.Contains(err.Error(), "HOMECODE_MODEL_PARAMS") {
		t.Errorf("open quote: %v", err)
	}
}

func TestPaths(t *testing.T) {
	environ := []string{"HOME=/h", "XDG_CONFIG_HOME=relative", "XDG_STATE_HOME=/s"}
	for _, step := range [][2]string{
		{"", "/h/.cache/huggingface/hub"}, {"XDG_CACHE_HOME=/x", "/x/huggingface/hub"}, {"HF_HOME=~/hf", "/h/hf/hub"},
		{"HUGGINGFACE_HUB_CACHE=/a", "/a"}, {"HF_HUB_CACHE=/b", "/b"}, {"LLAMA_CACHE=/c", "/c"},
	} {
		environ = append(environ, step[0])
		p, err := newEnvironment(environ).paths()
		if err != nil || p.Hub != step[1] || p.Config != "/h/.config/homecode" || p.State != "/s/homecode" {
			t.Errorf("with %s: %+v, %v", step[0], p, err)
		}
	}
}

func TestProjectState(t *testing.T) {
	p, root := Paths{State: "/s"}, t.TempDir()
	must(t, os.Mkdir(root+"/my app", 0o755))
	must(t, os.Symlink(root+"/my app", root+"/link"))
	got := p.ProjectState(root + "/my app/")
	if !strings.HasPrefix(got, "/s/projects/my_app-") || got != p.ProjectState(root+"/link") || got == p.ProjectState("/other/my app") {
		t.Errorf("got %s", got)
	}
}

func TestFaultsNameKeyAndLine(t *testing.T) {
	for text, want := range map[string]string{
		"\n\nmodl = 'x'":                      `line 3: "modl": unknown key; did you mean "model"?`,
		"# c\nthink = 'lots'":                 `line 2: "think": "lots" is not off, low or high`,
		"max_tokens = -5":                     `line 1: "max_tokens": "-5" is not auto`,
		"cache_gb = nan":                      `"cache_gb": "NaN" is not a number`,
		"model = 3":                           `"model": expected text`,
		"searxng = 'localhost:8888'":          "starts with http://",
		"[mcp.a]\ncommand = 'x'\nargz = []":   `line 3: "mcp.a.argz": unknown key; did you mean "args"?`,
		"\n[mcp.a]\n":                         `line 2: "mcp.a": give either`,
		"\nmcp = {a = {url = 1}}":             `line 2: "mcp.a.url"`,
		"think = 'low'\nThink = 'off'":        "also set as",
		"\nmodel = qwen":                      "line 2",
		"a_future_key = 1\nversion = 2":       "newer homecode",
		"[mcp.a]\ncommand='x'\nthink = 'off'": `line 3: "mcp.a.think"`,
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestSaveChangesOneKey(t *testing.T) {
	for before, want := range map[string]string{
		"":                                     "version = 1\nthink = 'off'\n",
		"# mine\nThink  =  \"high\" # why\n":   "# mine\nThink  =  'off' # why\n",
		"\uFEFFmodel = 'a' # b\r\n\r\n# c\r\n": "\uFEFFmodel = 'a' # b\r\nthink = 'off'\r\n\r\n# c\r\n",
		"model = 'a'":                          "model = 'a'\nthink = 'off'\n",
		"[mcp.a]\ncommand='x'\n[mcp.a.env]\nthink='y'\n": "think = 'off'\n[mcp.a]\ncommand='x'\n[mcp.a.env]\nthink='y'\n",
		"model_params = '''\nthink = 1\n'''\n":           "model_params = '''\nthink = 1\n'''\nthink = 'off'\n",
	} {
		c, err := load(t, before)
		must(t, err)
		must(t, Save(c.Paths, "think", ThinkOff))
		if got := read(t, c.Paths.ConfigFile()); got != want {
			t.Errorf("%q became %q, want %q", before, got, want)
		}
	}
}

func TestSaveRefusesWithoutWriting(t *testing.T) {
	for _, test := range [][3]string{
		{"# a\n", "think", "lots"}, {"# a\n", "thnik", "off"}, {"broken", "think", "off"},
		{"version = 2\n", "think", "off"}, {"# caf\xe9\n", "think", "off"}, {"# a\n", "persona", "x\napi = 'y'"},
	} {
		c, _ := load(t, test[0])
		if err := Save(c.Paths, test[1], test[2]); err == nil || read(t, c.Paths.ConfigFile()) != test[0] {
			t.Errorf("%q: error %v, file %q", test, err, read(t, c.Paths.ConfigFile()))
		}
	}
}

func TestConcurrentSavesKeepLinkAndMode(t *testing.T) {
	c, _ := load(t, "# mine\n")
	target := filepath.Join(c.Paths.Home, "dotfile.toml")
	must(t, os.Rename(c.Paths.ConfigFile(), target))
	must(t, os.Symlink(target, c.Paths.ConfigFile()))
	var saves sync.WaitGroup
	for key, value := range map[string]any{"persona": `it's "me"`, "timings": true, "max_tokens": 9, "found_model": "m"} {
		saves.Go(func() {
			if err := Save(c.Paths, key, value); err != nil {
				t.Error(err)
			}
		})
	}
	saves.Wait()
	c, err := load(t, read(t, target))
	if err != nil || c.Persona != `it's "me"` || !c.Timings || c.MaxTokens != 9 || c.FoundModel != "m" {
		t.Errorf("got %+v, %v", c, err)
	}
	for path, want := range map[string]os.FileMode{target: 0o640, filepath.Dir(target) + "/.local/state/homecode": 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestEveryKeyIsDocumented(t *testing.T) {
	page := read(t, "../../../docs/configuration.md")
	for _, s := range new(Config).settings() {
		if !strings.Contains(page, fmt.Sprintf("| `%s` |", s.key)) || !strings.Contains(page, s.variable) {
			t.Errorf("%s %s is not in the manual", s.key, s.variable)
		}
	}
}
