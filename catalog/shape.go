package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	gguf "github.com/gpustack/gguf-parser-go"
	"github.com/gpustack/gguf-parser-go/util/anyx"

	"homecode/llama"
)

// Shape is what decides a model's use of memory. Sizes are in bytes.
type Shape struct {
	Class        llama.Class `json:"class" toml:"class"`
	Layers       int         `json:"layers" toml:"layers"`
	TrainContext int         `json:"train_context" toml:"train_context"`
	Bytes        int64       `json:"bytes" toml:"-"`
	// LookupBytes are embedding tables, which always stay in RAM.
	LookupBytes int64 `json:"lookup_bytes" toml:"lookup_bytes,omitempty"`
	// ExpertBytes are a mixture's experts, of which a token uses ExpertShare.
	ExpertBytes int64   `json:"expert_bytes" toml:"expert_bytes,omitempty"`
	ExpertShare float64 `json:"expert_share" toml:"expert_share,omitempty"`
	// TokenBytes is the f16 cache for one token. SlidingBytes of it belong to
	// layers that look back only SlidingWindow tokens.
	TokenBytes    int64 `json:"token_bytes" toml:"token_bytes"`
	SlidingBytes  int64 `json:"sliding_bytes" toml:"sliding_bytes,omitempty"`
	SlidingWindow int64 `json:"sliding_window" toml:"sliding_window,omitempty"`
	// StateBytes is the recurrent state of one slot.
	StateBytes int64 `json:"state_bytes" toml:"state_bytes,omitempty"`
	DraftHead  bool  `json:"draft_head" toml:"draft_head,omitempty"`
	// OnlyF16 means that the heads do not divide into q8_0's blocks of 32.
	OnlyF16 bool `json:"only_f16" toml:"only_f16,omitempty"`
	// Sampling is the header's own recommendation, if it has one.
	Sampling llama.Sampling `json:"-" toml:"-"`
	// Files are the shards that were read, in order.
	Files []File `json:"files" toml:"-"`
}

// File identifies one version of a file.
type File struct {
	Path     string `json:"path"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"` // Unix nanoseconds
}

func statFile(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return File{}, fmt.Errorf("%s is empty or not a regular file", path)
	}
	return File{path, info.Size(), info.ModTime().UnixNano()}, nil
}

// guessShape describes an ordinary dense model of a size. It assumes the class
// that promises least about rewinding.
func guessShape(bytes int64) Shape {
	return Shape{Class: llama.Hybrid, Layers: 64, Bytes: bytes, TokenBytes: 128 << 10}
}

func (s Shape) check() error {
	switch {
	case !slices.Contains(llama.Classes(), s.Class):
		return errors.New("the shape's class is not plain, sliding-window or hybrid")
	case s.Layers < 1 || s.Layers > 4096 || s.TokenBytes > 1<<30 || s.StateBytes > 1<<40 ||
		s.SlidingBytes > s.TokenBytes || s.SlidingWindow > 1<<24 ||
		min(s.TokenBytes, s.SlidingBytes, s.SlidingWindow, s.StateBytes, s.LookupBytes, s.ExpertBytes, int64(s.TrainContext)) < 0 ||
		s.LookupBytes+s.ExpertBytes > s.Bytes || s.ExpertShare < 0 || s.ExpertShare > 1:
		return errors.New("the shape's sizes are impossible")
	}
	return nil
}

// ReadShape reads the header of a GGUF file, or of all shards given any one.
func ReadShape(path string) (Shape, error) {
	files, err := shards(path)
	if err != nil {
		return Shape{}, fmt.Errorf("read model: %w", err)
	}
	shape, err := readHeader(files)
	if err != nil {
		return Shape{}, fmt.Errorf("read model %s: %w", path, err)
	}
	shape.Files = files
	return shape, nil
}

// shards leaves symlinks unresolved: in the Hugging Face cache, only the links
// bear the names by which shards find each other.
func shards(path string) ([]File, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	paths := gguf.CompleteShardGGUFFilename(path)
	if len(paths) == 0 {
		paths = []string{path}
	}
	files := make([]File, len(paths))
	for i, shard := range paths {
		if files[i], err = statFile(shard); err != nil {
			return nil, err
		}
	}
	return files, nil
}

var errCutShort = errors.New("the file is cut short; download it again")

func readHeader(files []File) (Shape, error) {
	var size int64
	for _, file := range files {
		size += file.Size
	}
	parsed, err := gguf.ParseGGUFFile(files[0].Path, gguf.UseMMap(), gguf.SkipLargeMetadata())
	says := func(words string) bool { return strings.Contains(err.Error(), words) }
	switch {
	case err == nil:
	case errors.Is(err, gguf.ErrGGUFFileInvalidFormat):
		return Shape{}, errors.New("this is not a GGUF file")
	case errors.Is(err, os.ErrPermission):
		return Shape{}, err
	case says("quantized type is currently unsupported"):
		return guessShape(size), nil // llama.cpp may be newer than the parser.
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), says("follow the header"), says("remaining bytes"):
		return Shape{}, errCutShort
	default:
		return Shape{}, fmt.Errorf("the header is damaged or too new: %w", err)
	}
	if parsed.TensorInfos.Bytes() > uint64(parsed.ModelSize) {
		return Shape{}, errCutShort
	}
	return newHeader(parsed).shape(size)
}

type header struct {
	*gguf.GGUFFile
	architecture string
}

func newHeader(file *gguf.GGUFFile) header {
	h := header{GGUFFile: file}
	if kv, ok := file.Header.MetadataKV.Get("general.architecture"); ok {
		h.architecture = kv.ValueString()
	}
	return h
}

// value reads a number, or one layer's entry in a list of numbers or switches.
// Anything else is 0.
func (h header) value(key string, layer int) float64 {
	kv, ok := h.Header.MetadataKV.Get(key)
	switch {
	case ok && kv.ValueType.IsNumeric():
		return gguf.ValueNumeric[float64](kv)
	case ok && kv.ValueType == gguf.GGUFMetadataValueTypeArray && layer < len(kv.ValueArray().Array):
		return anyx.Number[float64](kv.ValueArray().Array[layer])
	}
	return 0
}

func (h header) at(key string, layer int) int64 {
	return int64(h.value(h.architecture+"."+key, layer))
}

func (h header) get(key string) int64 { return h.at(key, 0) }

func (h header) hasTensor(part string) bool {
	return slices.ContainsFunc(h.TensorInfos, func(t gguf.GGUFTensorInfo) bool { return strings.Contains(t.Name, part) })
}

func (h header) shape(size int64) (Shape, error) {
	s := Shape{
		Class:        llama.Plain,
		Layers:       int(h.get("block_count")),
		TrainContext: int(h.get("context_length")),
		Bytes:        size,
		// Other families have such heads too, but not every llama.cpp can run them.
		DraftHead: strings.HasPrefix(h.architecture, "qwen35") && h.get("nextn_predict_layers") > 0 && h.hasTensor(".nextn."),
		Sampling: llama.Sampling{
			Temperature: h.value("general.sampling.temp", 0),
			TopP:        h.value("general.sampling.top_p", 0),
			TopK:        int(h.value("general.sampling.top_k", 0)),
			MinP:        h.value("general.sampling.min_p", 0),
		},
	}
	if s.Layers == 0 || !h.hasTensor("token_embd") {
		return Shape{}, errors.New("it holds no language model; it may be an adapter, a vocabulary or an image projector")
	}
	if s.SlidingWindow = h.get("attention.sliding_window"); s.SlidingWindow > 0 {
		s.Class = llama.SlidingWindow
	}
	h.addCache(&s, h.addWeights(&s))
	return s, s.check()
}

// layerKind says which kinds of tensor a layer has. Hybrid families each mark
// their recurrent layers differently in metadata, but alike in tensor names.
type layerKind struct{ recurrent, attends bool }

func (h header) addWeights(s *Shape) map[int]layerKind {
	kinds := map[int]layerKind{}
	// Without an output matrix of its own, a model multiplies by its token table.
	_, untied := h.TensorInfos.Get("output.weight")
	for _, tensor := range h.TensorInfos {
		var layer int
		var part string
		if _, err := fmt.Sscanf(tensor.Name, "blk.%d.%s", &layer, &part); err != nil {
			if tensor.Name == "per_layer_token_embd.weight" || (untied && tensor.Name == "token_embd.weight") {
				s.LookupBytes += int64(tensor.Bytes())
			}
			continue
		}
		kind := kinds[layer]
		switch family, _, _ := strings.Cut(part, "_"); {
		case strings.Contains(part, "_exps."):
			s.ExpertBytes += int64(tensor.Bytes())
		case family == "ssm", family == "time", strings.HasPrefix(part, "shortconv"):
			kind.recurrent = true
		case part == "attn_output.weight":
			kind.attends = true
		}
		kinds[layer] = kind
	}
	if experts := h.get("expert_count"); experts > 0 {
		s.ExpertShare = float64(h.get("expert_used_count")) / float64(experts)
	}
	return kinds
}

func (h header) addCache(s *Shape, kinds map[int]layerKind) {
	const f16, f32 = 2, 4
	inner, state := h.get("ssm.inner_size"), h.get("ssm.state_size")
	convolution := max(h.get("ssm.conv_kernel")-1, 0) * (inner + 2*h.get("ssm.group_count")*state)
	for layer := range s.Layers - int(max(h.get("attention.shared_kv_layers"), 0)) {
		if kinds[layer].recurrent {
			s.Class = llama.Hybrid
			s.StateBytes += (inner*state + convolution) * f32
		}
		if !kinds[layer].attends {
			continue
		}
		heads := max(h.at("attention.head_count", layer), 1)
		key := cmp.Or(h.get("attention.key_length"), h.get("embedding_length")/heads)
		value := cmp.Or(h.get("attention.value_length"), key)
		slides := s.SlidingWindow > 0 && h.slides(layer)
		if slides {
			key, value = cmp.Or(h.get("attention.key_length_swa"), key), cmp.Or(h.get("attention.value_length_swa"), value)
		}
		bytes := cmp.Or(h.at("attention.head_count_kv", layer), heads) * (key + value) * f16
		if s.TokenBytes += bytes; slides {
			s.SlidingBytes += bytes
		}
		s.OnlyF16 = s.OnlyF16 || key%32 != 0 || value%32 != 0
	}
}

// slides reports whether a layer is known to look back only a window. A header
// marks each such layer, or gives the period at which one sees everything, or
// leaves that period to llama.cpp's knowledge of the family.
func (h header) slides(layer int) bool {
	const key = "attention.sliding_window_pattern"
	if kv, ok := h.Header.MetadataKV.Get(h.architecture + "." + key); ok && kv.ValueType == gguf.GGUFMetadataValueTypeArray {
		return h.at(key, layer) != 0
	}
	families := map[string]int64{"gemma2": 2, "gemma3": 6, "gemma3n": 5, "gpt-oss": 2, "cohere2": 4, "mellum": 4}
	period := cmp.Or(h.get(key), families[h.architecture], 1)
	return int64(layer+1)%period != 0
}
