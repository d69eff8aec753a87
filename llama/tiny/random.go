package tiny

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
)

// Window is how many tokens the local layers of SlidingWindow see.
const Window = 128

const headSize = width / 2

// Plain returns a model whose every layer attends to the whole context. Like
// the other random models, it babbles printable ASCII that depends on all of
// its prompt, and never ends a reply by itself.
func Plain(seed uint64) Model {
	b := newBuilder("llama", 4, seed)
	for layer := range 4 {
		b.attention(layer, width)
		b.norms(layer, width, "ffn_norm")
	}
	return b.Model
}

// SlidingWindow returns a random model of Gemma 3's architecture.
func SlidingWindow(seed uint64) Model {
	b := newBuilder("gemma3", 6, seed)
	b.sizes["attention.sliding_window"] = Window
	for layer := range 6 {
		b.attention(layer, width)
		b.queryKeyNorms(layer)
		b.norms(layer, width, "ffn_norm", "post_attention_norm", "post_ffw_norm")
	}
	return b.Model
}

// Hybrid returns a random model of Qwen3.5's architecture: three recurrent
// layers, then one with attention.
func Hybrid(seed uint64) Model { return hybrid(seed).Model }

// HybridWithDraftHead returns a Hybrid model that has a multi-token prediction head.
func HybridWithDraftHead(seed uint64) Model {
	const head = 4
	b := hybrid(seed)
	b.sizes["block_count"], b.sizes["nextn_predict_layers"] = head+1, 1
	b.feedForward(head)
	b.gatedAttention(head)
	b.weights(head, "nextn.eh_proj", width, 2*width)
	b.norms(head, width, "nextn.enorm", "nextn.hnorm", "nextn.shared_head_norm")
	return b.Model
}

func hybrid(seed uint64) *builder {
	b := newBuilder("qwen35", 4, seed)
	maps.Copy(b.sizes, map[string]any{
		"full_attention_interval": 4,
		"rope.dimension_sections": []int32{6, 5, 5, 0},
		"ssm.conv_kernel":         4,
		"ssm.group_count":         2,
		"ssm.inner_size":          width,
		"ssm.state_size":          headSize,
		"ssm.time_step_rank":      2,
	})
	for layer := range 3 {
		b.recurrence(layer)
	}
	b.gatedAttention(3)
	return b
}

type builder struct {
	Model
	random *rand.Rand
}

func newBuilder(architecture string, layers int, seed uint64) *builder {
	b := &builder{random: rand.New(rand.NewPCG(seed, 0)), Model: Model{
		Template:     defaultTemplate,
		architecture: architecture,
		vocabulary:   baseVocabulary(),
		sizes: map[string]any{
			"block_count":             layers,
			"attention.head_count":    2,
			"attention.head_count_kv": 1,
			"attention.key_length":    headSize,
			"attention.value_length":  headSize,
			"rope.dimension_count":    headSize,
		},
	}}
	embedding, output := b.noise(len(b.vocabulary), width).times(8), b.noise(len(b.vocabulary), width).times(4)
	// The first column is a large constant that keeps the output printable.
	for token := range b.vocabulary {
		embedding.set(token, 0, 30)
		output.set(token, 0, -4)
		if token >= ' ' && token <= '~' {
			output.set(token, 0, 4)
		}
	}
	b.tensors = outerTensors(embedding, output)
	for layer := range layers {
		b.feedForward(layer)
	}
	return b
}

func outerTensors(embedding, output tensor) map[string]tensor {
	return map[string]tensor{
		"token_embd.weight":  embedding,
		"output.weight":      output,
		"output_norm.weight": constant(1, 0, width),
	}
}

func (b *builder) attention(layer, queries int) {
	// Large weights make attention sharp and loud, so that one wrong token in a
	// cache changes what the model says.
	b.add(layer, "attn_q.weight", b.noise(queries, width).times(8))
	b.add(layer, "attn_k.weight", b.noise(headSize, width).times(8))
	b.add(layer, "attn_v.weight", b.noise(headSize, width).times(4))
	b.weights(layer, "attn_output", width, width)
}

func (b *builder) gatedAttention(layer int) {
	b.attention(layer, 2*width) // queries and their gate
	b.queryKeyNorms(layer)
	b.norms(layer, width, "post_attention_norm")
}

func (b *builder) queryKeyNorms(layer int) {
	b.add(layer, "attn_q_norm.weight", constant(2, 0, headSize))
	b.add(layer, "attn_k_norm.weight", constant(2, 0, headSize))
}

// feedForward adds what every layer has.
func (b *builder) feedForward(layer int) {
	b.norms(layer, width, "attn_norm")
	for _, name := range []string{"ffn_gate", "ffn_up", "ffn_down"} {
		b.weights(layer, name, width, width)
	}
}

func (b *builder) recurrence(layer int) {
	b.norms(layer, width, "post_attention_norm")
	b.weights(layer, "attn_qkv", 3*width, width)
	b.weights(layer, "attn_gate", width, width)
	b.weights(layer, "ssm_conv1d", 3*width, 4)
	b.weights(layer, "ssm_alpha", 2, width)
	b.weights(layer, "ssm_beta", 2, width)
	b.weights(layer, "ssm_out", width, width)
	b.norms(layer, headSize, "ssm_norm")
	b.add(layer, "ssm_dt.bias", b.noise(0, 2))
	b.add(layer, "ssm_a", constant(-0.02, 0, 2)) // slow decay, so that the state has a long memory
}

func (b *builder) weights(layer int, name string, rows, columns int) {
	b.add(layer, name+".weight", b.noise(rows, columns))
}

func (m Model) norms(layer, size int, names ...string) {
	for _, name := range names {
		m.add(layer, name+".weight", constant(1, 0, size))
	}
}

func (m Model) add(layer int, name string, t tensor) {
	m.tensors[fmt.Sprintf("blk.%d.%s", layer, name)] = t
}

func (b *builder) noise(rows, columns int) tensor {
	t := constant(0, rows, columns)
	for i := range t.values {
		if columns != width || i%width != 0 { // the constant column would drown the rest
			t.values[i] = float32(b.random.NormFloat64() / math.Sqrt(float64(columns)))
		}
	}
	return t
}
