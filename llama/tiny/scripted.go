package tiny

import (
	"fmt"
	"math"
	"slices"
)

// Answer is what a Scripted model says once it has a tool's result.
const Answer = "All done."

// What the columns of a scripted model's embedding mean.
const (
	always       = iota // set for every token
	isResult            // this token is the marker of a tool result
	sawResult           // attention found that marker earlier in the prompt
	outsideReply        // this token is no piece of a reply
	firstPiece          // from here on, one column for each piece of a reply
)

// Scripted returns a one-layer model whose weights are set rather than
// trained. It calls tool with arguments, which is JSON text, and says Answer
// whenever its prompt holds a tool result.
//
// Each piece of a reply is a token whose embedding selects the next piece.
func Scripted(tool, arguments string) Model {
	m := Model{
		Template:     defaultTemplate,
		architecture: "llama",
		vocabulary:   baseVocabulary(),
		sizes: map[string]any{
			"block_count":             1,
			"attention.head_count":    1,
			"attention.head_count_kv": 1,
			"rope.freq_base":          1e9, // leaves the head's last column unrotated
		},
	}
	firstToken := len(m.vocabulary)
	call := m.addPieces("<tool_call>\n", fmt.Sprintf(`{"name": %q, `, tool), `"arguments": `+arguments+"}", "\n</tool_call>")
	answer := m.addPieces(Answer[:4], Answer[4:])

	embedding, output := constant(0, len(m.vocabulary), width), constant(0, len(m.vocabulary), width)
	for token := range m.vocabulary {
		embedding.set(token, always, 1)
		if token < firstToken {
			embedding.set(token, outsideReply, 1)
		}
	}
	embedding.set(slices.Index(m.vocabulary, resultMarker), isResult, 1)
	for _, reply := range [][]int{call, answer} {
		successors := append(slices.Clone(reply[1:]), slices.Index(m.vocabulary, endOfTurn))
		for i, token := range reply {
			column := firstPiece + token - firstToken
			embedding.set(token, column, 1)
			output.set(successors[i], column, 20)
		}
	}
	output.set(call[0], outsideReply, 8)
	output.set(answer[0], outsideReply, 5)
	output.set(answer[0], sawResult, 8)
	m.tensors = outerTensors(embedding, output)
	m.addResultDetector()
	return m
}

func (m *Model) addPieces(pieces ...string) (tokens []int) {
	for _, piece := range pieces {
		tokens = append(tokens, len(m.vocabulary))
		m.vocabulary = append(m.vocabulary, spell(piece))
	}
	return tokens
}

// addResultDetector adds a layer whose only effect is to set sawResult to one
// at every token after a result marker.
func (m Model) addResultDetector() {
	matrix := func(name string) tensor {
		t := constant(0, width, width)
		m.add(0, name+".weight", t)
		return t
	}
	matrix("attn_q").set(width-1, always, 3)
	matrix("attn_k").set(width-1, isResult, 3)
	// The marker has three columns set, which normalisation scales up.
	matrix("attn_v").set(0, isResult, float32(math.Sqrt(3.0/width)))
	matrix("attn_output").set(sawResult, 0, 1)
	matrix("ffn_gate")
	matrix("ffn_up")
	matrix("ffn_down")
	m.norms(0, width, "attn_norm", "ffn_norm")
}
