package sandbox

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
)

const sandboxExec = "/usr/bin/sandbox-exec"

// Sandbox starts commands under a policy.
type Sandbox struct{}

// New returns the system's sandbox, or an error that says why there is none.
func New(Options) (*Sandbox, error) {
	sandbox := &Sandbox{}
	trial, _ := sandbox.Command(Policy{{Path: "/private/tmp", Access: Write}}, []string{"/usr/bin/true"})
	if output, err := trial.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("try Seatbelt: %w: %s", err, bytes.TrimSpace(output))
	}
	return sandbox, nil
}

// Name says which mechanisms are in use.
func (*Sandbox) Name() string { return "Seatbelt" }

// CanCreate reports whether commands can make new files directly in dir.
func (*Sandbox) CanCreate(policy Policy, dir string) bool { return policy.Access(dir) == Write }

// Command returns a command that runs argv, whose first word is an absolute path.
func (*Sandbox) Command(policy Policy, argv []string) (Command, error) {
	return Command{Cmd: exec.Command(sandboxExec, append(policy.Seatbelt(), argv...)...)}, nil
}

// Enter has no work on macOS, where sandbox-exec is the helper.
func Enter(_, _ []string) error { return errors.ErrUnsupported }
