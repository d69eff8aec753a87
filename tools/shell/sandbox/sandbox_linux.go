package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
)

// Sandbox starts commands under a policy.
type Sandbox struct {
	// landlock is the kernel's version of the interface, or 0.
	landlock   int
	bubblewrap string
	helperArgs []string
	// helper is held open and run by descriptor, so that a command that
	// replaces the file cannot take the place of the next command's jailer.
	helper *os.File
}

// New returns the system's sandbox, or an error that says why there is none.
func New(options Options) (*Sandbox, error) {
	sandbox := &Sandbox{bubblewrap: options.Bubblewrap}
	noLandlock := sandbox.findLandlock(options.Helper)
	noBubblewrap := errors.New("bubblewrap is not installed")
	if sandbox.bubblewrap != "" {
		trial := exec.Command(sandbox.bubblewrap, append(sandbox.mounts(nil), "/bin/sh", "-c", ":")...)
		trial.Env = []string{}
		output, err := trial.CombinedOutput()
		if err == nil {
			return sandbox, nil
		}
		sandbox.bubblewrap = ""
		noBubblewrap = fmt.Errorf("bubblewrap does not work here (%w: %s)", err, bytes.TrimSpace(output))
	}
	if noLandlock != nil {
		return nil, fmt.Errorf("%w, and %w", noLandlock, noBubblewrap)
	}
	return sandbox, nil
}

// Name says which mechanisms are in use.
func (s *Sandbox) Name() string {
	switch {
	case s.bubblewrap == "":
		return "Landlock"
	case s.landlock == 0:
		return "bubblewrap"
	}
	return "Landlock and bubblewrap"
}

// CanCreate reports whether commands can make new files directly in dir.
func (s *Sandbox) CanCreate(policy Policy, dir string) bool {
	return policy.Access(dir) == Write && (s.bubblewrap != "" || !s.enforced(policy).holes(dir, Write))
}

// enforced returns the part of a policy that this sandbox applies.
func (s *Sandbox) enforced(policy Policy) Policy {
	policy = policy.existing()
	if s.bubblewrap == "" {
		policy = slices.DeleteFunc(policy, func(rule Rule) bool { return rule.Optional })
	}
	return policy.effective()
}

// Command returns a command that runs argv, whose first word is an absolute path.
func (s *Sandbox) Command(policy Policy, argv []string) (Command, error) {
	policy = s.enforced(policy)
	var ruleset *os.File
	if s.landlock > 0 {
		granted := slices.Clone(policy)
		if s.bubblewrap != "" { // The mounts make the holes.
			granted = slices.DeleteFunc(granted, func(rule Rule) bool { return rule.Access != Write })
		}
		var err error
		if ruleset, err = newRuleset(s.landlock, granted); err != nil {
			return Command{}, err
		}
		argv = slices.Concat([]string{"/proc/self/fd/" + strconv.Itoa(helperFD)}, s.helperArgs, argv)
	}
	if s.bubblewrap != "" {
		argv = slices.Concat([]string{s.bubblewrap}, s.mounts(policy), argv)
	}
	command := Command{Cmd: exec.Command(argv[0], argv[1:]...)}
	if ruleset != nil {
		command.ExtraFiles = []*os.File{ruleset, s.helper}
		command.files = []*os.File{ruleset}
	}
	return command, nil
}

// mounts returns bubblewrap's arguments for an effective policy.
func (s *Sandbox) mounts(policy Policy) []string {
	args := []string{"--ro-bind", "/", "/"}
	if s.landlock > 0 {
		args = append(args, "--dev-bind", "/dev", "/dev")
	} else {
		// Without Landlock, only a user namespace closes the way out through /proc/PID/root.
		args = append(args, "--unshare-user", "--dev", "/dev")
		for _, device := range accelerators() {
			args = append(args, "--dev-bind-try", device, device)
		}
	}
	if os.Geteuid() == 0 {
		args = append(args, "--cap-drop", "ALL")
		for _, name := range rootKeeps() {
			args = append(args, "--cap-add", name)
		}
	}
	rules := slices.Clone(policy)
	for _, folder := range policy.pinned() { // A mount point cannot be renamed.
		if !slices.ContainsFunc(policy, func(rule Rule) bool { return rule.Path == folder }) {
			rules = append(rules, Rule{Path: folder, Access: Write})
		}
	}
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Compare(a.Path, b.Path) })
	var last []string
	for _, rule := range rules {
		switch {
		case rule.Access == Write:
			args = append(args, "--bind", rule.Path, rule.Path)
		case rule.Access == Read:
			args = append(args, "--ro-bind", rule.Path, rule.Path)
		case isDir(rule.Path):
			args = append(args, "--tmpfs", rule.Path)
			last = append(last, "--remount-ro", rule.Path)
		default: // Such a mount allows no devices, so opening it is denied.
			args = append(args, "--ro-bind", os.DevNull, rule.Path)
		}
	}
	return slices.Concat(args, last, []string{"--"})
}

// accelerators returns the devices that a program opens for writing to use a GPU.
func accelerators() []string {
	nvidia, _ := filepath.Glob("/dev/nvidia*")
	return append(nvidia, "/dev/dri", "/dev/kfd", "/dev/dxg")
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
