//go:build !linux

package llama

import "syscall"

// serverAttributes cannot tie the server to its keeper here. The next launch ends a leftover.
func serverAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
