package personas

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"homecode/tools"
	"homecode/tools/textfile"
)

// Chat is the role that homecode plays unless it is given another.
const Chat = "chat"

// The words for what a role may read and write.
const (
	Nowhere  = "none"
	Own      = "own"
	Project  = "project"
	Anywhere = "anywhere"
)

// Role is a job description, a tool grant and a folder: all that makes an agent.
type Role struct {
	Name   string
	Prompt string
	// Tools are declared in the prompt; MoreTools stand behind the "tool" tool.
	Tools, MoreTools []string
	// Writes is Nowhere, Own, Project or a folder of the project.
	Writes string
	// Reads is Own, Project or Anywhere, which asks before it leaves the project.
	Reads string
	// Voice means that the role speaks as the active persona.
	Voice bool
	// Guide is the text of the role's own guide, if it brings one.
	Guide string
}

// Role reads a role. known lists the tools that it may name.
func (l Library) Role(name string, known []string) (Role, error) {
	entry, err := l.Get(name)
	if err != nil {
		return Role{}, err
	}
	parser := roleParser{role: Role{Name: entry.Name, Writes: Own, Reads: Project}, known: known, dir: l.dir}
	if err := parser.parse(entry.Text); err != nil {
		return Role{}, fmt.Errorf("%s, line %d: %w", cmp.Or(entry.Path, entry.Name), parser.line, err)
	}
	return parser.role, nil
}

type roleParser struct {
	role  Role
	known []string
	dir   string
	// line is where the parser is, for errors.
	line int
}

func (p *roleParser) parse(text string) error {
	lines := strings.Split(text, "\n")
	isRule := func(line string) bool { return strings.TrimSpace(line) == "---" }
	start := slices.IndexFunc(lines, func(line string) bool { return strings.TrimSpace(line) != "" })
	length := slices.IndexFunc(lines[start+1:], isRule)
	if p.line = start + 1; !isRule(lines[start]) || length < 0 {
		return errors.New(`a role starts with its settings between two "---" lines`)
	}
	end := start + 1 + length
	// Blank lines in place of what comes before keep YAML's line numbers true.
	settings := strings.Repeat("\n", start+1) + strings.NewReplacer("\t", "  ", "\u00a0", " ").Replace(strings.Join(lines[start+1:end], "\n"))
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(settings), &document); err != nil {
		return fmt.Errorf("the settings that start here are not valid: %w", err)
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return errors.New(`the settings must be "key: value" lines, such as "tools: read_file, grep"`)
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		key := strings.ToLower(pair[0].Value)
		if p.line = pair[0].Line; seen[key] {
			return fmt.Errorf("%s is set twice", key)
		}
		seen[key] = true
		if err := p.set(key, pair[1]); err != nil {
			return err
		}
	}
	if p.role.Prompt = strings.TrimSpace(strings.Join(lines[end+1:], "\n")); p.role.Prompt == "" {
		p.line = end + 1
		return errors.New("the job description is missing after the settings")
	}
	return nil
}

func (p *roleParser) set(key string, node *yaml.Node) (err error) {
	word := strings.ToLower(node.Value)
	switch key {
	case "tools":
		p.role.Tools, err = p.tools(node)
	case "more_tools":
		p.role.MoreTools, err = p.tools(node)
	case "writes":
		if p.role.Writes = word; word != Nowhere && word != Own && word != Project {
			if p.role.Writes = filepath.Clean(node.Value); !filepath.IsLocal(node.Value) || strings.HasPrefix(word, "~") {
				err = fmt.Errorf("writes is %q; it takes none, own, project or a folder inside the project", node.Value)
			}
		}
	case "reads":
		if p.role.Reads = word; word != Own && word != Project && word != Anywhere {
			err = fmt.Errorf("reads is %q; it takes own, project or anywhere", node.Value)
		}
	case "voice":
		if node.Decode(&p.role.Voice) != nil {
			err = fmt.Errorf("voice is %q; it takes true or false", node.Value)
		}
	case "guide":
		if !filepath.IsLocal(node.Value) {
			return fmt.Errorf("guide is %q; it takes a file inside %s", node.Value, p.dir)
		}
		p.role.Guide, err = textfile.Read(filepath.Join(p.dir, node.Value), maxFile)
	case "name", "description": // for people
	default:
		err = fmt.Errorf("unknown setting %q; there are tools, more_tools, writes, reads, voice and guide", key)
	}
	return err
}

// tools reads a YAML list of names, or names parted by commas or spaces.
func (p *roleParser) tools(node *yaml.Node) ([]string, error) {
	var names []string
	for _, item := range append([]*yaml.Node{node}, node.Content...) {
		for name := range strings.FieldsSeq(strings.ReplaceAll(item.Value, ",", " ")) {
			i := slices.IndexFunc(p.known, func(known string) bool { return strings.EqualFold(known, name) })
			if i >= 0 {
				names = append(names, p.known[i])
				continue
			}
			p.line = item.Line
			if nearest := tools.Nearest(name, p.known); nearest != "" {
				return nil, fmt.Errorf("unknown tool %q; did you mean %s?", name, nearest)
			}
			return nil, fmt.Errorf("unknown tool %q; there are %s", name, strings.Join(p.known, ", "))
		}
	}
	return names, nil
}
