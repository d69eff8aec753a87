// Package tiny writes language models of a few hundred kilobytes that a real
// llama-server loads, so that an engine can be tried without a download.
package tiny

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"
)

// width is the size of every model's embedding and feed-forward layers.
const width = 64

// Model is a model in memory.
type Model struct {
	// Template is the Jinja chat template that the file carries.
	Template string

	architecture string
	sizes        map[string]any // keys lack the architecture's prefix
	vocabulary   []string
	tensors      map[string]tensor
}

// tensor holds float32 values row by row. A vector has no rows.
type tensor struct {
	rows, columns int
	values        []float32
}

func constant(value float32, rows, columns int) tensor {
	return tensor{rows, columns, slices.Repeat([]float32{value}, max(rows, 1)*columns)}
}

func (t tensor) set(row, column int, value float32) { t.values[row*t.columns+column] = value }

func (t tensor) times(factor float32) tensor {
	for i := range t.values {
		t.values[i] *= factor
	}
	return t
}

// Write stores the model at path as a GGUF file.
func (m Model) Write(path string) error {
	var file encoder
	metadata := m.metadata()
	file.WriteString("GGUF")
	file.put(uint32(3), uint64(len(m.tensors)), uint64(len(metadata)))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		file.text(key)
		file.value(metadata[key])
	}
	var data encoder
	for _, name := range slices.Sorted(maps.Keys(m.tensors)) {
		t := m.tensors[name]
		shape := []uint64{uint64(t.columns)}
		if t.rows > 0 {
			shape = append(shape, uint64(t.rows))
		}
		const float32Elements = uint32(0)
		file.text(name)
		file.put(uint32(len(shape)), shape, float32Elements, uint64(data.Len()))
		data.put(t.values)
		data.align()
	}
	file.align()
	if err := os.WriteFile(path, append(file.Bytes(), data.Bytes()...), 0o600); err != nil {
		return fmt.Errorf("write a tiny model: %w", err)
	}
	return nil
}

func (m Model) metadata() map[string]any {
	metadata := map[string]any{
		"general.architecture":         m.architecture,
		"tokenizer.chat_template":      m.Template,
		"tokenizer.ggml.model":         "gpt2",
		"tokenizer.ggml.pre":           "qwen2",
		"tokenizer.ggml.tokens":        m.vocabulary,
		"tokenizer.ggml.token_type":    tokenTypes(m.vocabulary),
		"tokenizer.ggml.merges":        merges(),
		"tokenizer.ggml.bos_token_id":  slices.Index(m.vocabulary, endOfText),
		"tokenizer.ggml.eos_token_id":  slices.Index(m.vocabulary, endOfTurn),
		"tokenizer.ggml.add_bos_token": false,
	}
	sizes := map[string]any{
		"context_length":                   32768,
		"embedding_length":                 width,
		"feed_forward_length":              width,
		"attention.layer_norm_rms_epsilon": 1e-6,
	}
	maps.Copy(sizes, m.sizes)
	for key, value := range sizes {
		metadata[m.architecture+"."+key] = value
	}
	return metadata
}

// GGUF's tags for the types of metadata.
const (
	tagUint32  uint32 = 4
	tagInt32   uint32 = 5
	tagFloat32 uint32 = 6
	tagBool    uint32 = 7
	tagString  uint32 = 8
	tagArray   uint32 = 9
)

type encoder struct{ bytes.Buffer }

func (e *encoder) put(values ...any) {
	for _, value := range values {
		_ = binary.Write(e, binary.LittleEndian, value) // fixed-size values into memory cannot fail
	}
}

func (e *encoder) text(s string) {
	e.put(uint64(len(s)))
	e.WriteString(s)
}

func (e *encoder) align() { e.Write(make([]byte, -e.Len()&31)) }

func (e *encoder) value(value any) {
	switch v := value.(type) {
	case int:
		e.put(tagUint32, uint32(v))
	case float64:
		e.put(tagFloat32, float32(v))
	case bool:
		e.put(tagBool, v)
	case string:
		e.put(tagString)
		e.text(v)
	case []int32:
		e.put(tagArray, tagInt32, uint64(len(v)), v)
	case []string:
		e.put(tagArray, tagString, uint64(len(v)))
		for _, s := range v {
			e.text(s)
		}
	default:
		panic(fmt.Sprintf("tiny: no GGUF type for %T", value))
	}
}
