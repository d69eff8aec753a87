package llama

import "syscall"

// serverAttributes has the kernel end the server when the thread that started it ends.
func serverAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
