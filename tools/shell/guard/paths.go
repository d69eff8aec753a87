package guard

import (
	"path/filepath"
	"slices"
	"strings"

	"homecode/tools"
)

// reach says how far the paths that a command reads may go.
type reach int

const (
	inside reach = iota
	outside
	secret
)

// resolve returns the place that a path means, through symlinks.
func (g *guard) resolve(path string) string {
	if !filepath.IsAbs(path) {
		path = g.dir + "/" + path
	}
	// Following a path that does not exist takes time by the square of its depth.
	if depth := strings.Count(path, "/"); len(path) > maxValue || !g.step(depth*depth/100) {
		return "/" + unknownText
	}
	return tools.Real(path)
}

// viaProcess reports whether a path may lead through /proc/self, which means
// homecode now and the command later.
func (g *guard) viaProcess(path string) bool {
	path = strings.TrimPrefix(path, g.workspace.Project+"/")
	return !filepath.IsLocal(path) && slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return name == "proc" || name == "fd" })
}

// holdsSecret reports whether a path is a secret or, for a command that descends, lies above one.
func (g *guard) holdsSecret(path string, descends bool) bool {
	if tools.WithinAny(g.workspace.Secret, path) && g.workspace.ReadNeed(path) == tools.Never {
		g.warn("It names a place that holds credentials.")
		return true
	}
	return descends && slices.ContainsFunc(g.workspace.Secret, func(s string) bool { return tools.Within(path, s) && tools.Exists(s) })
}

// check returns the furthest reach among paths that are read.
func (g *guard) check(paths []arg, descends bool) reach {
	furthest := inside
	for _, a := range paths {
		if a.sure && (a.text == "-" || isStream(a.text)) {
			continue
		}
		path := g.resolve(a.text)
		g.noteGit(path)
		known := a.sure && !a.private && (!g.lost || filepath.IsAbs(a.text)) && !g.viaProcess(a.text)
		switch need := g.workspace.ReadNeed(path); {
		case g.holdsSecret(path, descends):
			furthest = secret
		case need == tools.Never:
			g.forbid("In this role, reading outside the project")
		case need != tools.Nothing || !known:
			furthest = max(furthest, outside)
		}
	}
	return furthest
}

// reads judges a command that does no more than read these paths.
func (g *guard) reads(args, paths []arg, descends bool) {
	reach := g.check(paths, descends)
	switch {
	case reach == secret:
		g.ask("", wordsOf(args)...)
	case g.exported:
		g.change(grantKey(args), wordsOf(args)...)
	case reach == outside || slices.ContainsFunc(args, func(a arg) bool { return a.private }) || g.verdict.Need == tools.FreshApproval:
		g.ask(grantKey(args), wordsOf(args)...)
	}
}

// names notes the paths among the arguments of a command that may change them,
// and reports whether one is a secret.
func (g *guard) names(args []arg) (secret bool) {
	for i, a := range args {
		if a.text == "" || strings.Contains(a.text, "\n") || isExclusion(a.text) || i > 0 && isExclusion(args[i-1].text) && !strings.Contains(args[i-1].text, "=") {
			continue
		}
		text := a.text
		if name, value, found := strings.Cut(text, "="); found && !strings.Contains(name, "/") && value != "" {
			text = value
		}
		path := g.resolve(text)
		secret = g.holdsSecret(path, false) || secret
		if !strings.Contains(text, " ") || tools.Exists(path) {
			g.noteGit(path)
		}
		if tools.Within(g.workspace.Project, path) && path != g.workspace.Project && len(g.verdict.Named) < maxNamed &&
			tools.Exists(path) && !slices.Contains(g.verdict.Named, path) {
			g.verdict.Named = append(g.verdict.Named, path)
		}
	}
	return secret
}

// isExclusion reports whether an option names something to leave alone.
func isExclusion(option string) bool {
	return strings.HasPrefix(option, "--exclude") || strings.HasPrefix(option, "--ignore") || oneOf(option, "-x -path -name --glob")
}

// noteGit makes a line that names a path in .git ask.
func (g *guard) noteGit(path string) {
	if tools.Within(g.workspace.Project, path) {
		path = path[len(g.workspace.Project):]
	}
	if strings.Contains(strings.ToLower(path)+"/", "/.git/") {
		g.insist("It names a path in .git, which undo does not cover.")
	}
}
