package guard

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"homecode/tools"
)

// gitCall is a git that runs unasked. Verdict.gits holds it under the offset where its program's name ends.
type gitCall struct {
	// flags go at the offset where its subcommand ends.
	flags string
	at    uint
}

// gitSettings keep a repository's config from starting programs.
const gitSettings = ` --no-pager --no-optional-locks -c core.fsmonitor=false -c core.hooksPath=/dev/null -c log.showSignature=false` +
	` -c gpg.program=false -c gpg.ssh.program=false -c gpg.x509.program=false -c protocol.allow=never -c safe.bareRepository=explicit` +
	` -c diff.submodule=short -c status.submoduleSummary=false`

// Script returns the command line to run: the one judged, with each unasked git
// kept from starting programs. options, which need no quoting, are added to those gits.
func (v Verdict) Script(options []string) string {
	insertions := map[uint]string{}
	for at, call := range v.gits {
		insertions[at] = strings.TrimRight(gitSettings+" "+strings.Join(options, " "), " ")
		insertions[call.at] = call.flags
	}
	var script strings.Builder
	var done uint
	for _, at := range slices.Sorted(maps.Keys(insertions)) {
		script.WriteString(v.source[done:at] + insertions[at])
		done = at
	}
	return script.String() + v.source[done:]
}

func (g *guard) git(args []arg, ends []uint) {
	defer func(before state) { g.dir, g.lost = before.dir, before.lost }(g.state)
	at, plain := 1, allSure(args) && !g.exported
	for ; at < len(args) && strings.HasPrefix(args[at].text, "-"); at++ {
		option := args[at].text
		plain = plain && oneOf(option, "-C --no-pager -P --no-optional-locks")
		if oneOf(option, "-C -c --git-dir --work-tree --namespace --config-env") && at+1 < len(args) {
			if at++; option == "-C" {
				g.dir = g.resolve(args[at].text)
			}
		}
		if oneOf(option, "-c --config-env") || strings.HasPrefix(option, "--config-env=") || strings.HasPrefix(option, "--exec-path") {
			g.opaque(wordsOf(args)...)
			g.gitAlias(args[at].text)
		}
	}
	if at == len(args) {
		g.run(args)
		return
	}
	sub, rest := args[at].text, args[at+1:]
	if !args[at].sure {
		g.insist("It is not clear what it has git do.")
	} else if warning := g.gitLoss(sub, rest); warning != "" {
		g.insist(warning)
	}
	flags, reads := gitReads(sub, textsOf(rest))
	ends = ends[max(len(ends)-len(args), 0):]
	if !plain || !reads || len(ends) != len(args) || ends[0] == 0 || ends[at] == 0 || g.lost || !g.inOwnRepository() || !g.tame(ends[0], gitCall{flags, ends[at]}, sub) {
		g.run(args)
		return
	}
	paths := []arg{sure("."), sure(g.workspace.Project)}
	for _, a := range rest {
		if _, value, joined := strings.Cut(a.text, "="); joined && strings.HasPrefix(a.text, "--") {
			paths = append(paths, g.existing(value)...)
		}
		paths = append(paths, g.existing(a.text)...)
		if strings.HasPrefix(a.text, "-") && len(a.text) > 1 {
			paths = append(paths, g.joinedValues(a.text)...)
		}
	}
	if g.check(paths, true) == inside && !slices.Contains(g.verdict.GitDirs, g.dir) {
		g.verdict.GitDirs = append(g.verdict.GitDirs, g.dir)
	}
	g.reads(args, paths, true)
}

// tame notes where a git is to get its settings. It fails if the line does not
// spell the subcommand out there, as when a loop supplies it.
func (g *guard) tame(at uint, call gitCall, sub string) bool {
	source := g.verdict.source
	if int(call.at) > len(source) || !strings.HasSuffix(source[:at], "git") || !strings.HasSuffix(source[:call.at], " "+sub) {
		return false
	}
	g.verdict.gits[at] = call
	return true
}

// gitAlias applies the deny list to a setting that makes git run a command.
func (g *guard) gitAlias(setting string) {
	if _, command, found := strings.Cut(setting, "=!"); found {
		g.subshell(func() { g.script(command) })
	}
}

// inOwnRepository reports whether git would not find a repository that reaches beyond the project.
func (g *guard) inOwnRepository() bool {
	for dir := g.dir; ; dir = filepath.Dir(dir) {
		if tools.Exists(dir + "/.git") {
			return tools.Within(g.workspace.Project, dir)
		}
		if dir == "/" {
			return true
		}
	}
}

// gitReads reports whether a subcommand only reads, and gives the flags that keep it from starting programs.
func gitReads(sub string, args []string) (flags string, reads bool) {
	// --text is an option of its own, not short for --textconv.
	others := slices.DeleteFunc(slices.Clone(args), func(text string) bool { return text == "--text" || text == "--" })
	if hasOption(others, "", "output ext-diff textconv filters open-files-in-pager no-index show-signature submodule remerge-diff diff-merges help alternate-refs") {
		return "", false
	}
	only := func(options string, operands bool) bool {
		return !slices.ContainsFunc(args, func(text string) bool {
			name, _, _ := strings.Cut(text, "=")
			return !oneOf(name, options) && (!operands || strings.HasPrefix(text, "-"))
		})
	}
	switch sub {
	case "diff", "log", "show":
		return " --no-ext-diff --no-textconv", true
	case "blame":
		return " --no-textconv", true
	case "grep":
		return " --no-textconv", !hasOption(args, "O", "recurse-submodules")
	case "status":
		return "", !hasOption(args, "v", "verbose")
	case "rev-parse": // The settings would change where it says that hooks are.
		return "", !slices.Contains(args, "--git-path")
	case "ls-files", "ls-tree", "merge-base", "show-ref", "check-ignore", "describe", "cat-file", "for-each-ref", "version":
		return "", true
	case "rev-list", "shortlog":
		return "", !hasOption(args, "SG", "")
	case "branch", "tag":
		listing := slices.ContainsFunc(args, func(text string) bool {
			return oneOf(text, "--list --contains --merged --no-merged") || sub == "tag" && text == "-l"
		})
		options := "--list --contains --merged --no-merged --sort --format --no-color -l"
		if sub == "branch" {
			options += " -a -r -v -vv -av -avv --all --remotes --verbose --show-current"
		}
		return "", only(options, listing)
	case "remote":
		return "", only("-v --verbose", false)
	case "stash", "worktree":
		return "", slices.Equal(args, []string{"list"})
	case "reflog":
		return "", len(args) == 0
	}
	return "", false
}

// gitLoss returns a warning if a subcommand publishes, or discards what undo cannot bring back.
func (g *guard) gitLoss(sub string, args []arg) string {
	texts := textsOf(args)
	has := func(list string) bool { return anyOf(texts, list) }
	// An option that is not known beforehand may be any.
	option := func(short, long string) bool { return hasOption(texts, short, long) || !allSure(args) }
	discards := false
	switch sub {
	case "push", "send-pack":
		return "It pushes, which cannot be taken back."
	case "subtree", "lfs":
		if has("push") {
			return g.gitLoss("push", nil)
		}
	case "reset":
		discards = option("", "hard merge keep") || !has("--") && slices.ContainsFunc(args, func(a arg) bool {
			return !strings.HasPrefix(a.text, "-") && a.text != "HEAD" && !tools.Exists(g.resolve(a.text))
		})
	case "clean":
		discards = !hasOption(texts, "n", "dry-run") || hasOption(texts, "e", "no-dry-run")
	case "checkout":
		discards = has("--") || option("fBp", "force patch ours theirs pathspec-from-file") || !has("-b") && slices.ContainsFunc(args, func(a arg) bool {
			return tools.Exists(g.resolve(a.text)) || strings.ContainsAny(a.text, "*:")
		})
	case "restore":
		discards = !hasOption(texts, "S", "staged") || option("W", "worktree")
	case "switch":
		discards = option("fC", "force discard-changes force-create")
	case "branch":
		discards = hasOption(texts, "DMCf", "force")
	case "tag":
		discards = hasOption(texts, "df", "delete force")
	case "stash":
		discards = has("drop clear")
	case "reflog":
		discards = has("expire delete drop")
	case "rm", "worktree", "submodule", "checkout-index":
		discards = hasOption(texts, "f", "force")
	case "gc":
		discards = option("", "prune")
	case "rebase", "merge", "cherry-pick", "revert", "am":
		discards = has("--abort --skip")
	case "prune", "update-ref", "filter-branch", "filter-repo", "read-tree":
		discards = true
	}
	if discards {
		return "It discards git state, which undo does not cover."
	}
	return ""
}
