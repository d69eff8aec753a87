package workbench

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"homecode/personas"
	"homecode/tools"
	"homecode/tools/files"
	"homecode/tools/memory"
	"homecode/tools/search"
	"homecode/tools/web"
)

// toolset holds what each name in a role file stands for: one tool, a family
// of them, or none where the service behind it is not configured.
type toolset map[string][]tools.Tool

func (s toolset) add(added ...tools.Tool) {
	for _, tool := range added {
		s[tool.Name] = []tools.Tool{tool}
	}
}

func (s toolset) names() []string { return slices.Sorted(maps.Keys(s)) }

// toolset builds every tool there is, bound to one worker's folder. None costs anything before it is used.
func (k *Worker) toolset(inRoom bool) (toolset, error) {
	w, role := k.bench, k.Role
	set := toolset{"help": nil, tools.Dispatcher: nil, "web_search": nil, "mcp": nil, "personas": w.Voice.Tools()}
	set.add(slices.Concat(search.Tools(k.workspace, k.files.Declared), w.Voice.Tools(), memory.Open(w.RoleDir(role.Name)).Tools(), w.Board.Tools(inRoom))...)
	for _, tool := range k.files.Tools() {
		set.add(adjusted(tool, k.trustNotes))
	}
	for _, tool := range k.shell.Tools() {
		set.add(adjusted(tool, k.confine))
	}
	set.add(personas.GuideTool(role.Guide), web.Fetch(web.FetchOptions{Version: w.Version}), w.wikipedia, k.character.Tool())
	if service := Search(w.Options); service.Configured() {
		set.add(service.Tool())
	}
	if err := w.servers.Check(set.names()); err != nil {
		return nil, fmt.Errorf("%s: %w", w.Config.Paths.ConfigFile(), err)
	}
	set["mcp"] = w.servers.Tools()
	set.add(set["mcp"]...)
	return set, nil
}

// everyTool returns the tools as no role has them, for their names.
func (w *Workbench) everyTool() (toolset, error) {
	return (&Worker{bench: w, workspace: w.Workspace, files: files.New(w.Workspace), shell: w.Shell}).toolset(false)
}

func (k *Worker) has(tool string) bool { return slices.Contains(k.Tools.Names(), tool) }

// box grants a role the tools that it names.
func (s toolset) box(role personas.Role) *tools.Box {
	var declared, others []tools.Tool
	granted := map[string]bool{}
	for i, name := range slices.Concat(role.Tools, role.MoreTools) {
		for _, tool := range s[name] {
			switch {
			case granted[tool.Name]:
			case i < len(role.Tools) && tool.Members == nil:
				declared = append(declared, tool)
			default:
				others = append(others, tool)
			}
			granted[tool.Name] = true
		}
	}
	return tools.NewBox(declared, others)
}

// Search returns the web search that the user has configured.
func Search(options Options) web.Search {
	return web.Search{TavilyKey: options.Config.TavilyKey, SearXNG: options.Config.SearXNG}
}

// Wikipedia returns the tool that looks things up there.
func Wikipedia(options Options) tools.Tool {
	return web.Wikipedia{Contact: options.Config.Contact, Version: options.Version}.Tool()
}

// RoleDir returns a role's own folder, which all projects share.
func (w *Workbench) RoleDir(name string) string {
	return tools.Real(filepath.Join(w.Config.Paths.State, "roles", name))
}

// workspace returns where a role may read and write.
func (w *Workbench) workspace(role personas.Role) (tools.Workspace, error) {
	workspace, own := w.Workspace, w.RoleDir(role.Name)
	workspace.Sealed = role.Reads != personas.Anywhere
	switch role.Writes {
	case personas.Project:
	case personas.Own:
		workspace.Writable = own
	case personas.Nowhere:
		workspace.Writable = ""
	default:
		if workspace.Writable = tools.Real(filepath.Join(workspace.Project, role.Writes)); !tools.Within(workspace.Project, workspace.Writable) {
			return workspace, fmt.Errorf("the role %s writes to %s, which leads out of the project", role.Name, role.Writes)
		}
	}
	if role.Reads == personas.Own {
		if workspace.Writable != own && workspace.Writable != "" {
			return workspace, fmt.Errorf("the role %s writes to the project, so it needs \"reads: project\"", role.Name)
		}
		workspace.Project, workspace.Dir = own, own
		// Its folder is its whole project, and the seal covers the rest of the state folder.
		workspace.Secret = slices.DeleteFunc(slices.Clone(workspace.Secret), func(secret string) bool { return tools.Within(secret, own) })
	}
	if workspace.Writable == own || workspace.Dir == own {
		if err := os.MkdirAll(own, 0o700); err != nil {
			return workspace, fmt.Errorf("make the folder of the role %s: %w", role.Name, err)
		}
	}
	return workspace, nil
}
