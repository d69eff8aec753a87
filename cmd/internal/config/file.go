package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"homecode/tools"
)

var errNotTable = errors.New("expected a table")

// setting binds a key, and perhaps a variable, to a field.
type setting struct {
	key      string
	variable string
	set      func(value any) error
}

func into[T any](field *T, convert func(any) (T, error)) func(any) error {
	return func(value any) error {
		converted, err := convert(value)
		if err == nil {
			*field = converted
		}
		return err
	}
}

// keyError is a fault in the value at a path of keys.
type keyError struct {
	path []string
	err  error
}

func (e *keyError) Error() string {
	return fmt.Sprintf("%q: %v", strings.Join(e.path, "."), e.err)
}

func (e *keyError) Unwrap() error { return e.err }

func under(key string, err error) error {
	if inner, ok := errors.AsType[*keyError](err); ok {
		return &keyError{append([]string{key}, inner.path...), inner.err}
	}
	return &keyError{[]string{key}, err}
}

// sameKey disregards letter case, hyphens and underscores.
func sameKey(a, b string) bool {
	bare := func(key string) string { return strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", "") }
	return strings.EqualFold(bare(a), bare(b))
}

func findSetting(settings []setting, key string) (setting, error) {
	var keys []string
	for _, s := range settings {
		if sameKey(s.key, key) {
			return s, nil
		}
		keys = append(keys, s.key)
	}
	if nearest := tools.Nearest(key, keys); nearest != "" {
		return setting{}, fmt.Errorf("unknown key; did you mean %q?", nearest)
	}
	return setting{}, fmt.Errorf("unknown key; the keys here are %s", strings.Join(keys, ", "))
}

func applyTable(value any, settings []setting) error {
	table, ok := value.(map[string]any)
	if !ok {
		return errNotTable
	}
	spellings := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		s, err := findSetting(settings, key)
		if err != nil {
			return under(key, err)
		}
		if earlier, twice := spellings[s.key]; twice {
			return under(key, fmt.Errorf("also set as %q", earlier))
		}
		spellings[s.key] = key
		if err := s.set(table[key]); err != nil {
			return under(key, err)
		}
	}
	return nil
}

func (c *Config) applyFile(text string) error {
	var table map[string]any
	err := toml.Unmarshal([]byte(text), &table)
	if version, ok := table["version"]; ok && err == nil && checkVersion(version) != nil {
		// The version explains any unknown key, so it is reported first.
		err = under("version", checkVersion(version))
	}
	if err == nil {
		err = applyTable(table, c.settings())
	}
	if err == nil {
		return nil
	}
	if line := lineOf(err, text); line > 0 {
		return fmt.Errorf("%s, line %d: %w", c.Paths.ConfigFile(), line, err)
	}
	return fmt.Errorf("%s: %w", c.Paths.ConfigFile(), err)
}

// lineOf finds the line that an error is about, or 0.
func lineOf(err error, text string) int {
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return line
	}
	fault, ok := errors.AsType[*keyError](err)
	if !ok {
		return 0
	}
	line, longest := 0, 0
	for _, s := range statements(text) {
		shared := min(len(s.path), len(fault.path))
		if shared > longest && slices.Equal(s.path[:shared], fault.path[:shared]) {
			line, longest = 1+strings.Count(text[:s.keyEnd], "\n"), shared
		}
	}
	return line
}

// statement is a table header or an assignment, with its offsets in the text.
type statement struct {
	path   []string
	keyEnd int
	end    int // of an assignment's value
}

// statements locates the statements of valid TOML.
func statements(text string) []statement {
	var (
		parser unstable.Parser
		found  []statement
		table  []string
	)
	parser.Reset([]byte(text))
	for parser.NextExpression() {
		node := parser.Expression()
		s := statement{end: int(node.Raw.Offset + node.Raw.Length)}
		for keys := node.Key(); keys.Next(); {
			key := keys.Node()
			s.path = append(s.path, string(key.Data))
			s.keyEnd = int(key.Raw.Offset + key.Raw.Length)
		}
		if node.Kind == unstable.KeyValue {
			s.path = slices.Concat(table, s.path)
		} else {
			table, s.end = s.path, 0
		}
		found = append(found, s)
	}
	return found
}
