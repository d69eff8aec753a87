package walk

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"homecode/tools/textfile"
)

const maxIgnoreFile = 4 << 20

// rules holds the patterns of one folder, and links to those above it. The nil value has none.
type rules struct {
	parent   *rules
	dir      string
	patterns []pattern
}

// pattern is one line of an ignore file.
type pattern struct {
	glob string
	// prefix and suffix are the glob's literal ends, which settle most names cheaply.
	prefix, suffix string
	// anchored patterns match the path from their folder, and the others a name.
	anchored, onlyDirs, negated bool
}

// enter returns the rules that hold in the folder rel, given those of its parent.
func (r *rules) enter(t Tree, rel string) *rules {
	dir := filepath.Join(t.Root, rel)
	var text string
	if git, isRepository := gitFolder(dir); isRepository {
		r = nil
		text = t.Excludes + "\n" + readRegular(git+"/info/exclude") + "\n"
	}
	if text += readRegular(dir + "/.gitignore"); text == "" {
		return r
	}
	within := &rules{parent: r, dir: rel}
	for line := range strings.SplitSeq(text, "\n") {
		if parsed, ok := parse(line); ok {
			within.patterns = append(within.patterns, parsed)
		}
	}
	// The last pattern that matches decides.
	slices.Reverse(within.patterns)
	return within
}

// gitFolder returns where git keeps the data of a repository, worktree or submodule at dir.
func gitFolder(dir string) (git string, found bool) {
	git = dir + "/.git"
	info, err := os.Stat(git)
	if err != nil || info.IsDir() {
		return git, err == nil
	}
	follow := func(from, link string) string {
		if link = strings.TrimSpace(link); filepath.IsAbs(link) {
			return link
		}
		return filepath.Join(from, link)
	}
	git = follow(dir, strings.TrimPrefix(readRegular(git), "gitdir:"))
	return follow(git, readRegular(git+"/commondir")), true
}

// readRegular returns a file's text, or "" for anything that git would not read either.
func readRegular(path string) string {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	text, _ := textfile.Read(path, maxIgnoreFile)
	return text
}

func parse(line string) (p pattern, ok bool) {
	trimmed := strings.TrimRight(line, " ")
	if escapes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); escapes%2 == 1 && trimmed != line {
		trimmed += " "
	}
	if strings.HasPrefix(trimmed, "#") {
		return p, false
	}
	line, p.negated = strings.CutPrefix(trimmed, "!")
	line, p.onlyDirs = strings.CutSuffix(line, "/")
	p.anchored = strings.Contains(line, "/")
	line = strings.TrimPrefix(line, "/")
	if strings.HasSuffix(line, "/**") {
		line += "/*" // to git, "a/**" does not match "a"
	}
	if name, found := strings.CutPrefix(line, "**/"); found && !strings.Contains(name, "/") {
		line, p.anchored = name, false
	}
	p.glob = toDoublestar(line)
	const special = `*?[]\`
	p.prefix = line
	if first := strings.IndexAny(line, special); first >= 0 {
		p.prefix = line[:first]
		p.suffix = strings.TrimPrefix(line[strings.LastIndexAny(line, special)+1:], "/")
	}
	return p, line != "" && doublestar.ValidatePattern(p.glob)
}

// toDoublestar bridges the two dialects: git has named classes, and no braces.
func toDoublestar(glob string) string {
	if !strings.ContainsAny(glob, "{}:") {
		return glob
	}
	return strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
		"[:digit:]", "0-9", "[:lower:]", "a-z", "[:upper:]", "A-Z", "[:alpha:]", "a-zA-Z",
		"[:alnum:]", "a-zA-Z0-9", "[:xdigit:]", "a-fA-F0-9", "[:space:]", " \t\r\n", "[:blank:]", " \t").Replace(glob)
}

// ignore reports whether to leave out a name in the folder dir.
func (r *rules) ignore(root, dir, name string, isDir bool) bool {
	if name == ".git" {
		return true
	}
	for ; r != nil; r = r.parent {
		path := ""
		for i := range r.patterns {
			p, subject := &r.patterns[i], name
			if p.onlyDirs && !isDir {
				continue
			}
			if p.anchored {
				if path == "" {
					path = Join(strings.TrimPrefix(dir[len(r.dir):], "/"), name)
				}
				subject = path
			}
			if strings.HasPrefix(subject, p.prefix) && strings.HasSuffix(subject, p.suffix) && doublestar.MatchUnvalidated(p.glob, subject) {
				return !p.negated
			}
		}
	}
	return isDir && holdsDependencies(root, dir, name)
}

// holdsDependencies recognises folders that a package manager or compiler can fill again.
func holdsDependencies(root, dir, name string) bool {
	holds := func(marker string) bool {
		_, err := os.Lstat(filepath.Join(root, dir, name, marker))
		return err == nil
	}
	switch name {
	case "node_modules", "bower_components", "__pycache__", ".venv", ".tox", ".nox", ".mypy_cache",
		".pytest_cache", ".ruff_cache", ".gradle", ".next", ".nuxt", ".terraform", ".hg", ".svn", ".jj":
		return true
	case "target":
		return holds("CACHEDIR.TAG") || holds("maven-status")
	}
	return strings.Contains(strings.ToLower(name), "env") && (holds("pyvenv.cfg") || holds("conda-meta"))
}
