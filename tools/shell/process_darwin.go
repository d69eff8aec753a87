package shell

import (
	"os"

	"golang.org/x/sys/unix"
)

func processes() []int {
	own, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", os.Getuid())
	var pids []int
	for i := range own {
		if pid := int(own[i].Proc.P_pid); pid > 1 && pid != os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// environOf returns the arguments too, which come first.
func environOf(pid int) []byte {
	environ, _ := unix.SysctlRaw("kern.procargs2", pid)
	return environ
}

func isZombie(pid int) bool {
	const zombie = 5
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err != nil || info.Proc.P_stat == zombie
}

// hideOwnKeys can do nothing on macOS.
func hideOwnKeys() {}
