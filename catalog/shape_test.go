package catalog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"homecode/llama"
	"homecode/llama/llamatest"
)

// encode writes a GGUF whose tensors each hold 32 bytes.
func encode(metadata map[string]any, tensors ...string) string {
	var out bytes.Buffer
	put := func(values ...any) {
		for _, value := range values {
			if text, ok := value.(string); ok {
				out.Write(append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...))
			} else {
				out.Write(must(binary.Append(nil, binary.LittleEndian, value)))
			}
		}
	}
	put([]byte("GGUF"), uint32(3), uint64(len(tensors)), uint64(len(metadata)))
	for key, value := range metadata {
		switch value := value.(type) {
		case int:
			put(key, uint32(4), uint32(value))
		case string:
			put(key, uint32(8), value)
		case []bool:
			put(key, uint32(9), uint32(7), uint64(len(value)), value)
		case []string:
			put(key, uint32(9), uint32(8), uint64(len(value)))
			for _, item := range value {
				put(item)
			}
		}
	}
	for i, name := range tensors {
		put(name, uint32(1), uint64(8), uint32(0), uint64(32*i))
	}
	put(make([]byte, (32-out.Len()%32)%32+32*len(tensors)))
	return out.String()
}

func metadata(architecture string, sizes map[string]any) map[string]any {
	all := map[string]any{"general.architecture": architecture}
	for key, value := range sizes {
		all[architecture+"."+key] = value
	}
	return all
}

func TestSplitMixtureWithDraftHead(t *testing.T) {
	folder := t.TempDir()
	first, second := filepath.Join(folder, "m-00001-of-00002.gguf"), filepath.Join(folder, "m-00002-of-00002.gguf")
	write(t, first, encode(metadata("qwen35moe", map[string]any{
		"block_count": 2, "context_length": 9000, "nextn_predict_layers": 1, "expert_count": 8, "expert_used_count": 2,
		"attention.head_count_kv": 2, "attention.key_length": 64, "ssm.inner_size": 10, "ssm.state_size": 3,
	}), "token_embd.weight", "blk.0.ssm_a", "blk.0.ffn_up_exps.weight"))
	if _, err := ReadShape(first); err == nil || !strings.Contains(err.Error(), second) {
		t.Errorf("a missing shard: %v", err)
	}
	rest := encode(nil, "blk.1.attn_output.weight", "blk.1.nextn.eh_proj.weight", "blk.1.ffn_up_exps.weight", "output.weight")
	write(t, second, rest)
	s := must(ReadShape(second))
	if s.Class != llama.Hybrid || !s.DraftHead || s.TrainContext != 9000 || s.TokenBytes != 512 || s.StateBytes != 120 ||
		s.ExpertBytes != 64 || s.ExpertShare != 0.25 || s.LookupBytes != 32 || s.Files[0].Path != first {
		t.Errorf("got %+v", s)
	}
	write(t, second, rest[:len(rest)-8])
	if _, err := ReadShape(first); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("a short shard: %v", err)
	}
}

func TestSharedAndSlidingLayers(t *testing.T) {
	path := filepath.Join(t.TempDir(), "m.gguf")
	write(t, path, encode(metadata("gemma4", map[string]any{
		"block_count": 3, "attention.shared_kv_layers": 1, "attention.sliding_window": 512, "attention.head_count_kv": 1,
		"attention.sliding_window_pattern": []bool{true, false, true}, "attention.key_length": 64,
		"attention.key_length_swa": 16, "attention.value_length_swa": 16,
	}), "token_embd.weight", "blk.0.attn_output.weight", "blk.1.attn_output.weight", "blk.2.attn_output.weight"))
	if s := must(ReadShape(path)); s.Class != llama.SlidingWindow || s.TokenBytes != 64+256 || s.SlidingBytes != 64 || !s.OnlyF16 || s.LookupBytes != 0 {
		t.Errorf("got %+v", s)
	}
}

func TestDamagedFiles(t *testing.T) {
	path := llamatest.Model(t, llama.Plain)
	whole := string(must(os.ReadFile(path)))
	for content, want := range map[string]string{
		"": "empty", "<!DOCTYPE html>": "not a GGUF", "GGUF\x09\x00\x00\x00": "too new", encode(nil): "no language model",
		whole[:6]: "cut short", whole[:900]: "cut short", whole[:len(whole)-100]: "cut short",
	} {
		write(t, path, content)
		if _, err := ReadShape(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d bytes: got %v, want %q", len(content), err, want)
		}
	}
}

func TestUnknownQuantIsLeftToTheEngine(t *testing.T) {
	const entry = "t\x01\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00"
	path := filepath.Join(t.TempDir(), "m.gguf")
	write(t, path, strings.Replace(encode(nil, "t"), entry+"\x00", entry+"\xf0", 1))
	if s := must(ReadShape(path)); s.Bytes != s.Files[0].Size || s.Layers == 0 {
		t.Errorf("got %+v", s)
	}
}

func TestCacheSizeMatchesTheServer(t *testing.T) {
	const tokens = 4096
	allocated := regexp.MustCompile(`(?:llama_kv_cache|llama_memory_recurrent): size = +([\d.]+) MiB`)
	for _, settings := range []llama.Settings{{Class: llama.Plain}, {Class: llama.Hybrid}, {Class: llama.SlidingWindow}, {Class: llama.SlidingWindow, FullWindow: true}} {
		class := settings.Class
		binary, path := llamatest.Binary(t), llamatest.Model(t, class)
		server := exec.CommandContext(t.Context(), binary, "-m", path, "-c", fmt.Sprint(tokens), "-np", "1",
			"--fit", "off", "--offline", "-v", "--host", "127.0.0.1", "--port", fmt.Sprint(llamatest.FreePort(t)))
		if settings.Context = tokens; settings.FullWindow {
			server.Args = append(server.Args, "--swa-full")
		}
		log := bufio.NewScanner(must(server.StderrPipe()))
		if err := server.Start(); err != nil {
			t.Fatal(err)
		}
		var want float64
		for log.Scan() && !strings.Contains(log.Text(), "model loaded") {
			if match := allocated.FindStringSubmatch(log.Text()); match != nil {
				want += must(strconv.ParseFloat(match[1], 64))
			}
		}
		_ = server.Process.Kill()
		_ = server.Wait()
		s := must(ReadShape(path))
		cache, _ := Plan{Settings: settings, Shape: s}.slotBytes()
		if got := float64(cache) / mib; s.Class != class || math.Abs(got-want) > 0.011 {
			t.Errorf("%s read as %s with %.3f MiB of cache; the server took %.3f", class, s.Class, got, want)
		}
	}
}

func BenchmarkReadShapeLargeVocabulary(b *testing.B) {
	all := metadata("llama", map[string]any{"block_count": 1})
	words := strings.Fields(strings.Repeat("token ", 150_000))
	all["tokenizer.ggml.tokens"], all["tokenizer.ggml.merges"] = words, words
	path := filepath.Join(b.TempDir(), "m.gguf")
	write(b, path, encode(all, "token_embd.weight"))
	for b.Loop() {
		must(ReadShape(path))
	}
}
