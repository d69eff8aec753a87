package catalog

import (
	"os"
	"strings"
	"testing"

	"homecode/llama"
	"homecode/llama/llamatest"
)

func TestResolve(t *testing.T) {
	c := must(Load(""))
	for ref, want := range map[string]string{
		"QWEN3.5-4B": "qwen3.5-4b unsloth/Qwen3.5-4B-GGUF Q4_K_M",
		"bartowski/google_gemma-4-E4B-it-GGUF:q5_k_m": "gemma-4-e4b bartowski/google_gemma-4-E4B-it-GGUF Q5_K_M",
		"me/My-GGUF:Q8_0":                   "my-q8_0 me/My-GGUF Q8_0",
		"https://huggingface.co/me/My-GGUF": "my me/My-GGUF ",
	} {
		if m := must(c.Resolve(ref)); m.Name+" "+m.Repo+" "+m.Quant != want {
			t.Errorf("%s: got %+v", ref, m)
		}
	}
	for ref, want := range map[string]string{
		"qwen35-9b": "nearest is qwen3.5-9b,", "gemma": "nearest is gemma-4-e4b", "../up": "neither", "a/b/c": "neither",
		"a/b:": "neither", "gone.GGUF": "no such file", strings.Repeat("x", 5000): "at most",
	} {
		if _, err := c.Resolve(ref); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s: got %v, want %q", ref, err, want)
		}
	}
	if m := must(c.Resolve("other/Qwen3.8-27B-GGUF:Q8_0")); m.Sampling.ReasoningEffort != "medium" || m.SizeGB != 0 {
		t.Errorf("another quant of a known family: %+v", m)
	}
}

func TestUserEntries(t *testing.T) {
	c := must(Load(`
[[model]]
name = "unknown"
ref = "me/a"
[[model]]
name = "favourite"
ref = "me/b"
size_gb = 1
score = 99
[[model]]
Name = "Qwen3.5-4B"
ref = "me/c"
`))
	ranked := c.Rank(pc(16))
	if ranked[0].Model.Name != "favourite" || ranked[len(ranked)-1].Fit != Unrated || must(c.Resolve("qwen3.5-4b")).Repo != "me/c" {
		t.Errorf("got %+v", ranked)
	}
	const entry = "[[model]]\nname = 'a'\nref = 'me/a'\n"
	for text, want := range map[string]string{
		entry + "sise_gb = 3": `line 4: "model.sise_gb"`, entry + "size_gb = 'big'": "line 4", entry + "score = nan": "score from",
		entry + entry: "two models", "[[model]]\nname = 'a'\nref = 'a.gguf'": "full path", "[[model]]\nref = 'me/a'": "a name is",
		"version = 2\nfuture = 1": "newer homecode", entry + "shape = {layers = -1, class = 'plain'}": "impossible",
	} {
		if _, err := Load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAddAndRemove(t *testing.T) {
	const mine = "# Mine.\n[[model]]\nname = 'a' # first\nref = 'me/a'\n\n# The end.\n"
	c := must(Load(mine))
	local := must(c.Resolve(llamatest.Model(t, llama.Hybrid)))
	remote := must(c.Resolve("other/Qwen3.8-27B-GGUF:Q8_0"))
	text := must(AddEntry(must(AddEntry(mine, local)), remote))
	c = must(Load(text))
	if got := must(c.Resolve(local.Name)); got.Path != local.Path || got.Shape.Class != llama.Hybrid || !got.User {
		t.Errorf("got %+v from\n%s", got, text)
	}
	if _, err := AddEntry(text, remote); err == nil {
		t.Error("added twice")
	}
	if got := must(RemoveEntry(must(RemoveEntry(text, local.Name)), remote.Name)); got != mine {
		t.Errorf("got %q, want %q", got, mine)
	}
	if got, want := must(RemoveEntry(mine, "A")), "# Mine.\n\n# The end.\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if _, err := RemoveEntry(mine, "qwen3.5-4b"); err == nil {
		t.Error("removed a bundled model")
	}
}

func TestEveryModelIsDocumented(t *testing.T) {
	page := string(must(os.ReadFile("../docs/models.md")))
	for _, model := range must(Load("")).Models {
		if !strings.Contains(page, "| `"+model.Name+"` | `"+model.Ref+"` |") {
			t.Errorf("%s is not in the manual", model.Name)
		}
	}
}
