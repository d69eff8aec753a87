package guard

import (
	"slices"
	"strings"
)

// find judges the program of that name, whose arguments are a language of their own.
func (g *guard) find(args []arg) {
	rest := args[1:]
	for len(rest) > 0 && oneOf(rest[0].text, "-P -E") {
		rest = rest[1:]
	}
	start := slices.IndexFunc(rest, func(a arg) bool { return strings.IndexAny(a.text, "-(!") == 0 })
	if start < 0 {
		start = len(rest)
	}
	paths, harmless, filtered := slices.Clone(rest[:start]), allSure(args), false
	if len(paths) == 0 {
		paths = []arg{sure(".")}
	}
	roots := paths
	for i := start; i < len(rest); i++ {
		switch primary := rest[i].text; {
		case oneOf(primary, "-print -print0 -ls -depth -xdev -quit -true -false -not ! ( ) -o -or -a -and"):
		case oneOf(primary, "-empty -prune -readable -executable -writable"):
			filtered = true
		case oneOf(primary, "-maxdepth -mindepth -printf -regextype -type"):
			i++
		case oneOf(primary, "-name -iname -path -ipath -wholename -regex -iregex -size -mtime -mmin -atime -ctime -perm -user -group -links"):
			i, filtered = i+1, true
		case primary == "-newer" && i+1 < len(rest):
			i, filtered, paths = i+1, true, append(slices.Clone(paths), rest[i+1])
		case oneOf(primary, "-exec -execdir -ok -okdir"):
			command := rest[i+1:]
			if end := slices.IndexFunc(command, func(a arg) bool { return a.text == ";" || a.text == "+" }); end >= 0 {
				command = command[:end]
			}
			i += len(command) + 1
			g.findRuns(command, roots, filtered, primary != "-exec")
		default:
			harmless = false
			if primary == "-delete" && !filtered {
				for _, root := range roots {
					g.denyTree("Deleting all", root, false)
				}
			}
		}
	}
	if harmless {
		g.reads(args, paths, true)
	} else {
		g.run(args)
	}
}

// findRuns judges a command that find runs on what it finds. Without a filter, rm gets the roots.
func (g *guard) findRuns(command, roots []arg, filtered, elsewhere bool) {
	for _, root := range roots {
		if filtered || len(command) > 0 && command[0].text != "rm" {
			root.text = unknownText
		}
		g.subshell(func() {
			g.lost = g.lost || elsewhere
			g.call(substitute(command, "{}", root.text), nil)
		})
	}
}
