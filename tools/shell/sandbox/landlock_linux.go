package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The descriptors that the helper inherits.
const (
	rulesetFD = 3
	helperFD  = 4
)

const (
	readRights = unix.LANDLOCK_ACCESS_FS_READ_FILE
	fileRights = readRights | unix.LANDLOCK_ACCESS_FS_WRITE_FILE | unix.LANDLOCK_ACCESS_FS_TRUNCATE
	treeRights = fileRights | unix.LANDLOCK_ACCESS_FS_REFER |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_SOCK | unix.LANDLOCK_ACCESS_FS_MAKE_FIFO
	neverGranted = unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK
)

// rootKeeps returns the capabilities that root's commands keep: enough to work
// on other users' files, and none that lifts a mount or reads another process.
func rootKeeps() map[uintptr]string {
	return map[uintptr]string{
		unix.CAP_CHOWN: "CAP_CHOWN", unix.CAP_DAC_OVERRIDE: "CAP_DAC_OVERRIDE", unix.CAP_FOWNER: "CAP_FOWNER",
		unix.CAP_SETGID: "CAP_SETGID", unix.CAP_SETUID: "CAP_SETUID", unix.CAP_KILL: "CAP_KILL",
		unix.CAP_NET_BIND_SERVICE: "CAP_NET_BIND_SERVICE",
	}
}

func (s *Sandbox) findLandlock(helper []string) error {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return fmt.Errorf("the kernel offers no Landlock (%w)", errno)
	}
	if version < 2 { // The first version refuses every move between folders, which breaks builds.
		return errors.New("the kernel's Landlock is too old (Linux 5.19 is needed)")
	}
	if len(helper) == 0 {
		return errors.New("no helper applies Landlock")
	}
	file, err := os.OpenFile(helper[0], unix.O_PATH, 0)
	if err != nil {
		return fmt.Errorf("open the Landlock helper: %w", err)
	}
	s.landlock, s.helper, s.helperArgs = int(version), file, helper[1:]
	return nil
}

// ruleset is a Landlock ruleset in the making. homecode builds it and hands it
// to the helper, since a command line could not hold all of its paths.
type ruleset struct {
	fd      uintptr
	handled uint64
	policy  Policy
}

func newRuleset(version int, policy Policy) (*os.File, error) {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: treeRights | neverGranted}
	if version < 3 {
		attr.Handled_access_fs &^= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return nil, fmt.Errorf("create a Landlock ruleset: %w", errno)
	}
	rules := ruleset{fd: fd, handled: attr.Handled_access_fs, policy: policy}
	rules.grantAround("/", Read, readRights)
	for _, rule := range policy {
		if rule.Access >= Read {
			rules.grantAround(rule.Path, Read, readRights)
		}
		if rule.Access == Write {
			rules.grantAround(rule.Path, Write, treeRights)
		}
	}
	for _, device := range append(accelerators(), "/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts") {
		rules.grant(device, fileRights)
	}
	return os.NewFile(fd, "landlock"), nil
}

// grantAround grants rights on all below path that the policy gives access to.
// Landlock can only allow, so a folder with a hole in it is granted entry by entry.
func (r ruleset) grantAround(path string, access Access, rights uint64) {
	if !r.policy.holes(path, access) {
		r.grant(path, rights)
		return
	}
	if r.policy.Access(path) < access {
		return
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		r.grantAround(filepath.Join(path, entry.Name()), access, rights)
	}
}

// grant adds one rule. A path that cannot be granted stays closed, and a
// symlink is left to the rule over its target.
func (r ruleset) grant(path string, rights uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT == unix.S_IFLNK {
		return
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	attr := unix.LandlockPathBeneathAttr{Allowed_access: rights & r.handled, Parent_fd: int32(fd)}
	_, _, _ = unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, r.fd, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&attr)), 0, 0, 0)
}

// Enter is the helper's body: it confines this process by the ruleset that it
// inherited and becomes argv. It returns only if that fails.
func Enter(argv, environ []string) error {
	if len(argv) == 0 {
		return errors.New("no command to confine")
	}
	runtime.LockOSThread() // Each step binds one thread, and exec keeps only that one.
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("give up new privileges: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, rulesetFD, 0, 0); errno != 0 {
		return fmt.Errorf("apply Landlock: %w", errno)
	}
	unix.CloseOnExec(rulesetFD)
	unix.CloseOnExec(helperFD)
	return fmt.Errorf("run %s: %w", argv[0], unix.Exec(argv[0], argv, environ))
}

// dropCapabilities keeps only rootKeeps. Without new privileges, exec cannot bring the others back.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	var kept uint32
	for capability := range rootKeeps() {
		kept |= 1 << capability
	}
	kept &= sets[0].Permitted
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}
