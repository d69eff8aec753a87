// Package catalog lists the models that homecode knows, rates them for a
// machine, and turns a machine and a model into a launch plan.
package catalog

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"

	"homecode/llama"
)

//go:embed models.toml
var bundled string

const (
	listVersion  = 1
	maxRefLength = 4096
	gb           = 1e9
)

// Catalog is the bundled models followed by the user's.
type Catalog struct{ Models []Model }

// Model is a catalog entry, or what a reference outside the catalog resolves to.
// Either Repo or Path is set.
type Model struct {
	Name string `json:"name" toml:"name"`
	// Ref is `owner/repo[:quant]` or the absolute path of a GGUF file.
	Ref     string  `json:"ref" toml:"ref"`
	Repo    string  `json:"repo,omitempty" toml:"-"`
	Quant   string  `json:"quant,omitempty" toml:"-"`
	Path    string  `json:"path,omitempty" toml:"-"`
	About   string  `json:"about,omitempty" toml:"about,omitempty"`
	License string  `json:"license,omitempty" toml:"license,omitempty"`
	SizeGB  float64 `json:"size_gb,omitempty" toml:"size_gb,omitempty"`
	// Score is its skill at coding, from 0 to 100. Without one it ranks last.
	Score float64 `json:"score,omitempty" toml:"score,omitempty"`
	// SharedMemoryGB is the least memory at which the model is recommended for
	// a GPU that shares RAM, where it cannot be paged out for other programs.
	SharedMemoryGB float64        `json:"-" toml:"shared_memory_gb,omitempty"`
	Sampling       llama.Sampling `json:"-" toml:"sampling,omitempty"`
	Shape          Shape          `json:"-" toml:"shape,omitempty"`
	// User marks an entry from the user's own list.
	User bool `json:"user,omitempty" toml:"-"`
}

// Size is the expected download in bytes, or 0 if that is unknown.
func (m Model) Size() int64 { return int64(m.SizeGB * gb) }

type list struct {
	Version int     `toml:"version,omitempty"`
	Models  []Model `toml:"model"`
}

// Load returns the bundled catalog with the entries in the text of the user's
// models.toml. An entry replaces a bundled one of the same name.
func Load(userText string) (Catalog, error) {
	models, err := parseList(bundled)
	if err != nil {
		return Catalog{}, fmt.Errorf("bundled catalog: %w", err)
	}
	own, err := parseList(userText)
	if err == nil {
		err = keepStatedZeros(userText, own)
	}
	if err != nil {
		return Catalog{}, fmt.Errorf("models.toml: %w", err)
	}
	base := Catalog{slices.Clone(models)}
	for _, model := range own {
		model.User = true
		models = append(slices.DeleteFunc(models, named(model.Name)), base.completed(model))
	}
	return Catalog{models}, nil
}

func named(name string) func(Model) bool {
	return func(m Model) bool { return strings.EqualFold(m.Name, strings.TrimSpace(name)) }
}

func parseList(text string) ([]Model, error) {
	var l list
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&l)
	if l.Version > listVersion {
		return nil, fmt.Errorf("format %d is from a newer homecode; run homecode --update", l.Version)
	}
	if fault, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := fault.Position()
		if key := fault.Key(); len(key) > 0 {
			return nil, fmt.Errorf("line %d: %q: %w", line, strings.Join(key, "."), fault)
		}
		return nil, fmt.Errorf("line %d: %w", line, fault)
	} else if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for i := range l.Models {
		model := &l.Models[i]
		if err := model.normalize(); err != nil {
			return nil, fmt.Errorf("model %d (%q): %w", i+1, model.Name, err)
		}
		if seen[strings.ToLower(model.Name)] {
			return nil, fmt.Errorf("two models are named %q", model.Name)
		}
		seen[strings.ToLower(model.Name)] = true
	}
	return l.Models, nil
}

// keepStatedZeros says in other values what a written 0 means, since withDefaults takes 0 as left out.
func keepStatedZeros(text string, models []Model) error {
	var stated struct {
		Model []struct {
			Sampling struct {
				Temperature *float64
				TopP        *float64 `toml:"top_p"`
				TopK        *int     `toml:"top_k"`
			}
		}
	}
	err := toml.Unmarshal([]byte(text), &stated)
	for i, entry := range stated.Model {
		switch s := entry.Sampling; {
		case s.Temperature != nil && *s.Temperature == 0, s.TopP != nil && *s.TopP == 0:
			models[i].Sampling.TopK = 1 // greedy
		case s.TopK != nil && *s.TopK == 0:
			models[i].Sampling.TopK = math.MaxInt32 // no limit
		}
	}
	return err
}

// normalize checks an entry and fills in what follows from its fields.
func (m *Model) normalize() error {
	m.Name = strings.TrimSpace(m.Name)
	upTo := func(value, most float64) bool { return value >= 0 && value <= most }
	s := m.Sampling
	switch {
	case m.Name == "" || len(m.Name) > 100 || strings.ContainsFunc(m.Name, notInName) || isFile(m.Name):
		return errors.New("a name is up to 100 letters, digits, dots, hyphens and underscores, and does not end in .gguf")
	case strings.ContainsFunc(m.About+m.License+m.Ref, unicode.IsControl):
		return errors.New("ref, about and license are each one line of plain text")
	case !upTo(m.SizeGB, 1e4) || !upTo(m.Score, 100):
		return errors.New("size_gb is from 0 to 10000 and score from 0 to 100")
	case !upTo(s.Temperature, 5) || !upTo(s.TopP, 1) || !upTo(s.MinP, 1) || s.TopK < 0:
		return errors.New("temperature is from 0 to 5, top_p and min_p from 0 to 1, and top_k at least 0")
	}
	m.Shape.Bytes = m.Size()
	if m.Shape.Layers != 0 {
		if err := m.Shape.check(); err != nil {
			return err
		}
	}
	return m.parseRef()
}

func notInName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._-", r)
}

func isFile(ref string) bool { return strings.EqualFold(filepath.Ext(ref), ".gguf") }

func (m *Model) parseRef() error {
	m.Ref = strings.TrimSpace(m.Ref)
	if isFile(m.Ref) {
		if !filepath.IsAbs(m.Ref) {
			return fmt.Errorf("%q is not a full path, starting with /", m.Ref)
		}
		m.Path = m.Ref
		return nil
	}
	match := hubRef().FindStringSubmatch(m.Ref)
	if match == nil {
		return fmt.Errorf("%q is neither owner/repo[:quant] nor the path of a .gguf file", m.Ref)
	}
	m.Repo, m.Quant = match[1], match[2]
	m.Ref = strings.TrimSuffix(m.Repo+":"+m.Quant, ":")
	return nil
}

// hubRef also admits a repository's address as copied from a browser.
var hubRef = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:https://)?(?:huggingface\.co/|hf\.co/)?(\w[\w.-]*/\w[\w.-]*)(?:/|/tree/main)?(?::([\w.-]+))?$`)
})

// Resolve finds the model meant by a catalog name, `owner/repo[:quant]` or the
// path of a GGUF file.
func (c Catalog) Resolve(ref string) (Model, error) {
	ref = strings.TrimSpace(ref)
	if len(ref) > maxRefLength {
		return Model{}, fmt.Errorf("a model reference is at most %d bytes long", maxRefLength)
	}
	if i := slices.IndexFunc(c.Models, named(ref)); i >= 0 {
		return c.Models[i], nil
	}
	model := Model{Ref: ref}
	switch {
	case isFile(ref):
		path, err := filepath.Abs(ref)
		if err == nil {
			_, err = os.Stat(path)
		}
		if err != nil {
			return Model{}, fmt.Errorf("find model file: %w", err)
		}
		model.Ref = path
	case !strings.Contains(ref, "/"):
		return Model{}, fmt.Errorf("no model is named %q; the nearest is %s, and `homecode models` lists them all", ref, c.nearest(ref))
	}
	if err := model.parseRef(); err != nil {
		return Model{}, err
	}
	// The user's entries come last, and win.
	for _, known := range slices.Backward(c.Models) {
		if known.sameFile(model) {
			return known, nil
		}
	}
	model.Name = model.shortName()
	return c.completed(model), nil
}

func (m Model) sameFile(other Model) bool {
	return m.Path == other.Path && strings.EqualFold(m.Ref, other.Ref)
}

// shortName makes a valid entry name from the file or repository.
func (m Model) shortName() string {
	name := strings.TrimSuffix(strings.ToLower(filepath.Base(cmp.Or(m.Path, m.Repo))), ".gguf")
	name = strings.TrimSuffix(name, "-gguf") + " " + strings.ToLower(m.Quant)
	return strings.Join(strings.FieldsFunc(name, notInName), "-")
}

// completed lends a model what the catalog knows of the same file, and the
// sampling of its family, which holds for every quant and publisher.
func (c Catalog) completed(m Model) Model {
	for _, known := range c.Models {
		family := Model{Repo: known.Repo}.shortName()
		if known.Repo != "" && strings.Contains(Model{Repo: m.Repo, Path: m.Path}.shortName(), family) {
			m.Sampling = withDefaults(m.Sampling, known.Sampling)
		}
		if known.sameFile(m) && m.SizeGB == 0 {
			m.SizeGB, m.Shape = known.SizeGB, known.Shape
		}
	}
	return m
}

// withDefaults takes each setting that s leaves out from the first that has it.
// Headers and users often give only some, and a temperature of 0 makes a model
// loop. A min_p of 0 is a real choice, so it stays beside any other setting.
func withDefaults(s llama.Sampling, defaults ...llama.Sampling) llama.Sampling {
	for _, d := range defaults {
		s = cmp.Or(s, d)
		s.Temperature, s.TopP, s.TopK = cmp.Or(s.Temperature, d.Temperature), cmp.Or(s.TopP, d.TopP), cmp.Or(s.TopK, d.TopK)
		s.ReasoningEffort = cmp.Or(s.ReasoningEffort, d.ReasoningEffort)
	}
	return s
}

// nearest prefers a name that contains the word to one that is spelled like it.
func (c Catalog) nearest(word string) string {
	word = strings.ToLower(word)
	distance := func(m Model) int {
		name := strings.ToLower(m.Name)
		if strings.Contains(name, word) {
			return 0
		}
		return levenshtein.ComputeDistance(word, name)
	}
	return slices.MinFunc(c.Models, func(a, b Model) int { return cmp.Compare(distance(a), distance(b)) }).Name
}
