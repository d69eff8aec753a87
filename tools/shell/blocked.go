package shell

import (
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"homecode/tools"
	"homecode/tools/shell/sandbox"
)

var (
	denial = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)permission denied|operation not permitted|read-only file system|resource busy|not writ[e]?able|\bE(ACCES|PERM|ROFS)\b`)
	})
	missingCredential = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)Permission denied \(|Host key verification failed|Bad owner or permissions|failed to sign the data|` +
			`could not read Username|Unable to locate credentials|gh auth login|\bE(NEEDAUTH|401)\b`)
	})
	pathInText = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`[^\s'"‘’` + "`" + `:,()\[\]]*/[^\s'"‘’` + "`" + `:,()\[\]]*`)
	})
)

// blocked guesses from a command's output whether the sandbox stood in its way.
// The kernel does not say so, and its errors are the ordinary ones.
func (s *Shell) blocked(policy sandbox.Policy, r request, outcome tools.Outcome) bool {
	if r.action.Need == tools.Nothing {
		return false
	}
	if outcome.Failed && missingCredential().MatchString(outcome.Output) {
		return true
	}
	for line := range strings.Lines(outcome.Output) {
		denied, absent := denial().MatchString(line), strings.Contains(strings.ToLower(line), "no such file")
		if !denied && !absent {
			continue
		}
		paths := pathInText().FindAllString(line, -1)
		if len(paths) > 0 && strings.HasPrefix(line, paths[0]+": ") && strings.HasSuffix(paths[0], "sh") {
			paths = paths[1:] // The shell's own name.
		}
		// A folder that is held in place is busy, though it can be written.
		if denied && outcome.Failed && (len(paths) == 0 || strings.Contains(line, "resource busy")) {
			return true
		}
		for _, path := range paths {
			path = s.options.Workspace.Abs(path)
			if policy.Access(path) == sandbox.None || denied && !s.canWrite(policy, path) {
				return true
			}
		}
	}
	return false
}

func (s *Shell) canWrite(policy sandbox.Policy, path string) bool {
	box, _ := s.sandbox()
	if tools.Exists(path) {
		return policy.Access(path) == sandbox.Write
	}
	return box.CanCreate(policy, filepath.Dir(path))
}

var configComplaint = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^error: could not write config file .*\nwarning: [Uu]pdate of config-file failed\n`)
})

// withoutFalseAlarm removes what git says after deleting a branch in the sandbox.
// It rewrites its config even if that has nothing on the branch, and the branch
// is gone all the same, so running the command again outside could only fail.
func withoutFalseAlarm(output string) string { return configComplaint().ReplaceAllString(output, "") }
