package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"

	"homecode/tools"
)

const maxPackages = 100

// manager is a package manager.
type manager struct {
	name string
	// signs are the files that show a folder to use it.
	signs string
	// verb is its subcommand for adding packages.
	verb string
	// refines names the more general manager that its signs overrule.
	refines string
}

func managers() []manager {
	return []manager{
		{"go", "go.mod", "get", ""},
		{"cargo", "Cargo.toml", "add", ""},
		{"npm", "package.json", "install", ""},
		{"pnpm", "pnpm-lock.yaml", "add", "npm"},
		{"yarn", "yarn.lock", "add", "npm"},
		{"bun", "bun.lock bun.lockb", "add", "npm"},
		{"pip", "requirements.txt pyproject.toml setup.py .venv venv", "install", ""},
		{"uv", "uv.lock", "add", "pip"},
		{"brew", "", "install", ""},
	}
}

func managerNames(list []manager) string {
	names := make([]string, len(list))
	for i, m := range list {
		names[i] = m.name
	}
	return strings.Join(names, ", ")
}

func (s *Shell) installTool() tools.Tool {
	return tools.Tool{
		Name:    "pkg_install",
		Summary: "Add packages with the project's package manager.",
		Params: []tools.Param{
			{Name: "packages", Type: tools.List, Help: "names, each with a version if one is needed"},
			{Name: "manager", Optional: true, Help: "one of " + managerNames(managers()) + "; leave it out to detect it"},
		},
		Plan: func(_ context.Context, args tools.Args) (tools.Action, error) {
			return s.planInstall(args.Texts("packages"), strings.ToLower(strings.TrimSpace(args.Text("manager"))))
		},
	}
}

func (s *Shell) planInstall(packages []string, name string) (tools.Action, error) {
	if len(packages) == 0 || len(packages) > maxPackages {
		return tools.Action{}, fmt.Errorf("give between 1 and %d packages", maxPackages)
	}
	for _, pkg := range packages {
		if pkg == "" || pkg[0] == '-' || strings.ContainsFunc(pkg, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
			return tools.Action{}, fmt.Errorf("%q is not a package's name; give one name an item, and use bash for options", pkg)
		}
	}
	m, err := s.chooseManager(name)
	if err != nil {
		return tools.Action{}, err
	}
	start := s.installer(m)
	program := s.environ.lookPath(start[0])
	if strings.Contains(start[0], "/") {
		program = filepath.Join(s.options.Workspace.Dir, start[0])
	}
	if program == "" {
		return tools.Action{}, fmt.Errorf("%s is not installed; name another manager, or ask the user to install it", start[0])
	}
	words := slices.Concat(start, packages)
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i], _ = syntax.Quote(word, syntax.LangBash) // It refuses only unprintable text.
	}
	action := tools.Action{Target: strings.Join(shown, " "), Parts: []tools.Part{{Words: words, Key: strings.Join(start, " ")}}, Anywhere: true}
	action.Run = func(ctx context.Context) (tools.Outcome, error) {
		return s.run(ctx, request{action: action, argv: append([]string{program}, words[1:]...), confined: true})
	}
	return action, nil
}

// projectFolders returns the working folder and those above it, up to the project's root.
func (s *Shell) projectFolders() []string {
	dirs := []string{s.options.Workspace.Dir}
	for dir := dirs[0]; dir != "/" && tools.Within(s.options.Workspace.Project, filepath.Dir(dir)); dir = filepath.Dir(dir) {
		dirs = append(dirs, filepath.Dir(dir))
	}
	return dirs
}

func (m manager) usedIn(dir string) bool {
	return slices.ContainsFunc(below(dir, m.signs), tools.Exists)
}

// chooseManager returns the named manager, or else the one that the nearest folder shows signs of.
func (s *Shell) chooseManager(name string) (manager, error) {
	all, dirs := managers(), s.projectFolders()
	if name != "" {
		if i := slices.IndexFunc(all, func(m manager) bool { return m.name == strings.TrimSuffix(name, "3") }); i >= 0 {
			return all[i], nil
		}
		return manager{}, fmt.Errorf("there is no manager %q; use one of %s", name, managerNames(all))
	}
	for _, dir := range dirs {
		found := slices.DeleteFunc(managers(), func(m manager) bool { return m.refines != "" || !m.usedIn(dir) })
		for i, general := range found {
			for _, m := range all { // In a workspace the lock file lies further up.
				if m.refines == general.name && slices.ContainsFunc(dirs, m.usedIn) {
					found[i] = m
				}
			}
		}
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return manager{}, fmt.Errorf("this project uses several managers; set manager to one of %s", managerNames(found))
		}
	}
	return manager{}, errors.New("no manager could be detected; set manager to one of " + managerNames(all))
}

// installer returns the words that come before the packages.
func (s *Shell) installer(m manager) []string {
	dirs := s.projectFolders()
	if m.name == "uv" && !slices.ContainsFunc(dirs, manager{signs: "pyproject.toml"}.usedIn) {
		return []string{"uv", "pip", "install"}
	}
	if m.name != "pip" {
		return []string{m.name, m.verb}
	}
	python := ""
	for _, dir := range dirs {
		for _, path := range below(dir, ".venv/bin/python venv/bin/python") {
			if rel, err := filepath.Rel(dirs[0], path); err == nil && tools.Exists(path) {
				python = cmp.Or(python, rel)
			}
		}
	}
	return []string{cmp.Or(python, "python3"), "-m", "pip", m.verb}
}
