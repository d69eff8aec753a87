package sandbox

import (
	"fmt"
	"strings"
)

const seatbeltBase = `(version 1)
(allow default)
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/tty"))
(deny appleevent-send)
(deny lsopen)
(deny job-creation)
`

// Seatbelt returns the arguments that make macOS's sandbox-exec apply the
// policy. Paths travel as parameters, so no file name can alter the profile.
func (p Policy) Seatbelt() []string {
	var args []string
	var profile strings.Builder
	profile.WriteString(seatbeltBase)
	add := func(path string, forms ...string) {
		name := fmt.Sprintf("P%d", len(args)/2)
		args = append(args, "-D", name+"="+path)
		for _, form := range forms {
			fmt.Fprintf(&profile, form+"\n", name)
		}
	}
	// In a profile the last rule that matches wins.
	rules := p.effective()
	for _, rule := range rules {
		switch rule.Access {
		case Write:
			add(rule.Path, "(allow file-read-data file-write* (subpath (param %q)))")
		case Read:
			add(rule.Path, "(allow file-read-data (subpath (param %q)))", "(deny file-write* (subpath (param %q)))")
		case None:
			add(rule.Path, "(deny file-read-data file-write* (subpath (param %q)))")
		}
	}
	for _, folder := range rules.pinned() {
		add(folder, "(deny file-write-unlink (literal (param %q)))")
	}
	return append(args, "-p", profile.String())
}
