package shell

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"homecode/tools"
)

// environment is a list of NAME=value, in which the last of a name counts.
type environment []string

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

func (e environment) with(entries ...string) environment { return slices.Concat(e, entries) }

// without drops the entries that start with one of the prefixes.
func (e environment) without(prefixes ...string) environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return hasAnyPrefix(entry, prefixes) })
}

func hasAnyPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// lookPath returns the program of that name in the absolute folders on PATH, or "".
func (e environment) lookPath(name string) string {
	for _, dir := range filepath.SplitList(e.get("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path
		}
	}
	return ""
}

// LookPath finds a program on an environment's own PATH, or returns "". It
// skips relative folders, through which a project could plant a program.
func LookPath(environ []string, name string) string { return environment(environ).lookPath(name) }

// keyEntries returns the starts of the entries that no command may see.
// Extra server flags are among them, as they can hold a key.
func keyEntries() []string {
	return []string{"HOMECODE_API_KEY=", "HOMECODE_MODEL_PARAMS=", "LLAMA_API_KEY=", "LLAMA_ARG_API_KEY=", "TAVILY_API_KEY=",
		"HF_TOKEN=", "HF_API_TOKEN=", "HF_HUB_TOKEN=", "HUGGING_FACE_HUB_TOKEN=", "HUGGINGFACE_HUB_TOKEN=",
		"HUGGINGFACE_TOKEN=", "HUGGINGFACEHUB_API_TOKEN="}
}

// WithoutKeys returns an environment less homecode's own keys, for any program that it starts.
func WithoutKeys(environ []string) []string { return environment(environ).without(keyEntries()...) }

// forCommands removes the keys, and the settings under which bash would read a
// command otherwise than the guard did. It tells programs that nobody is there.
func forCommands(environ environment) environment {
	return environ.without(keyEntries()...).without("CDPATH=", "BASHOPTS=", "SHELLOPTS=", "GLOBIGNORE=", "GPG_TTY=").with(
		"PATH="+cmp.Or(environ.get("PATH"), "/usr/local/bin:/usr/bin:/bin"),
		"TERM=dumb", "NO_COLOR=1", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "GH_PAGER=cat",
		"EDITOR=true", "VISUAL=true", "GIT_EDITOR=true", "GIT_SEQUENCE_EDITOR=true", "GIT_TERMINAL_PROMPT=0",
		"DEBIAN_FRONTEND=noninteractive", "PYTHONUNBUFFERED=1")
}

// trusted is the environment of commands that only read: no program comes from
// the project, and no setting adds options behind the guard's back.
func (s *Shell) trusted() environment {
	project := s.options.Workspace.Project
	holdsHome := tools.Within(project, s.options.Workspace.Home)
	path := slices.DeleteFunc(filepath.SplitList(s.environ.get("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || !holdsHome && tools.Within(project, tools.Real(dir))
	})
	return s.environ.without("BASH_ENV=", "BASH_FUNC_", "RIPGREP_CONFIG_PATH=", "GREP_OPTIONS=").
		with("PATH=" + cmp.Or(strings.Join(path, ":"), "/usr/bin:/bin"))
}

// below joins each of the names, which white space separates, to dir.
func below(dir, names string) []string {
	paths := strings.Fields(names)
	for i, name := range paths {
		paths[i] = filepath.Join(dir, name)
	}
	return paths
}

// resolved returns the absolute ones among paths, free of symlinks and repeats.
// Devices are left out, as people set variables to /dev/null to mean no file.
func resolved(paths []string) []string {
	var kept []string
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			continue
		}
		if path = tools.Real(path); path != os.DevNull && !slices.Contains(kept, path) {
			kept = append(kept, path)
		}
	}
	return kept
}
