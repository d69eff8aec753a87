package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// AddEntry returns the text of the user's models.toml with a model from Resolve
// appended. A local file is measured, so that it can be rated.
func AddEntry(userText string, model Model) (string, error) {
	own, err := parseList(userText)
	if err != nil {
		return "", fmt.Errorf("models.toml: %w", err)
	}
	if slices.ContainsFunc(own, named(model.Name)) {
		return "", fmt.Errorf("your list already has a model named %q", model.Name)
	}
	if model.Path != "" {
		if model.Shape, err = ReadShape(model.Path); err != nil {
			return "", err
		}
		model.SizeGB = float64(model.Shape.Bytes) / gb
	}
	if err := model.normalize(); err != nil {
		return "", fmt.Errorf("add %q: %w", model.Name, err)
	}
	entry, err := toml.Marshal(list{Models: []Model{model}})
	if err != nil {
		return "", fmt.Errorf("add %q: %w", model.Name, err)
	}
	if strings.TrimSpace(userText) == "" {
		userText = fmt.Sprintf("version = %d", listVersion)
	}
	text := strings.TrimRight(userText, "\n") + "\n\n" + string(entry)
	if _, err := parseList(text); err != nil {
		return "", fmt.Errorf("add %q to models.toml, whose entries must be [[model]] tables: %w", model.Name, err)
	}
	return text, nil
}

// RemoveEntry returns the text of the user's models.toml without the named
// entry. Comments outside the entry stay.
func RemoveEntry(userText, name string) (string, error) {
	own, err := parseList(userText)
	if err != nil {
		return "", fmt.Errorf("models.toml: %w", err)
	}
	index := slices.IndexFunc(own, named(name))
	if index < 0 {
		return "", fmt.Errorf("your list has no model named %q", name)
	}
	spans := entrySpans(userText)
	if len(spans) != len(own) {
		return "", fmt.Errorf("remove %q from models.toml by hand: its entries are not [[model]] tables", name)
	}
	before := userText[:strings.LastIndexByte(userText[:spans[index].start], '\n')+1]
	_, after, _ := strings.Cut(userText[spans[index].end:], "\n")
	if strings.HasSuffix(before, "\n\n") {
		before = before[:len(before)-1]
	}
	return before + after, nil
}

// span runs from within an entry's first line to within its last.
type span struct{ start, end int }

func entrySpans(text string) []span {
	var (
		parser unstable.Parser
		spans  []span
	)
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		node := parser.Expression()
		last := node.Raw
		if node.Kind != unstable.KeyValue {
			last = node.Child().Raw
		}
		if node.Kind == unstable.ArrayTable {
			spans = append(spans, span{start: int(last.Offset)})
		}
		if len(spans) > 0 {
			spans[len(spans)-1].end = int(last.Offset + last.Length)
		}
	}
	return spans
}
