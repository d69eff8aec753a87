package walk

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"homecode/tools"
)

// maxIncludes is how deep git follows includes.
const maxIncludes = 10

// GlobalExcludes returns the text of the ignore file that a user keeps for all
// repositories. xdgConfig is the folder that ~/.config is by default. It reads
// git's configuration itself, since a git on PATH might be the project's.
func GlobalExcludes(home, xdgConfig string) string {
	path := cmp.Or(excludesFile(home+"/.gitconfig", home, 0), excludesFile(xdgConfig+"/git/config", home, 0), xdgConfig+"/git/ignore")
	return readRegular(tools.Real(path))
}

// excludesFile returns the last core.excludesFile of a configuration and its plain includes, or "".
func excludesFile(config, home string, depth int) (path string) {
	setting := regexp.MustCompile(`^\s*(?:\[([^\]]*)\])?\s*(?:([\w-]+)\s*=\s*((?:"[^"]*"|[^"#;])*))?`)
	from := tools.Workspace{Dir: filepath.Dir(config), Home: home}
	var section string
	for line := range strings.Lines(readRegular(tools.Real(config))) {
		parts := setting.FindStringSubmatch(line)
		section = cmp.Or(parts[1], section)
		value := strings.ReplaceAll(strings.TrimSpace(parts[3]), `"`, "")
		switch key := strings.ToLower(section + "." + parts[2]); {
		case key == "core.excludesfile":
			path = from.Abs(value)
		case key == "include.path" && depth < maxIncludes:
			path = cmp.Or(excludesFile(from.Abs(value), home, depth+1), path)
		}
	}
	return path
}
