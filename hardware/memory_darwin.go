package hardware

import "golang.org/x/sys/unix"

// kernelMemory uses the figure behind macOS's own memory pressure. Counting
// free and inactive pages, as gopsutil does, makes every busy Mac look full.
func kernelMemory() (memory, bool) {
	total, err := unix.SysctlUint64("hw.memsize")
	if err != nil {
		return memory{}, false
	}
	percent, err := unix.SysctlUint32("kern.memorystatus_level")
	return memory{int64(total), int64(total) / 100 * int64(percent)}, err == nil
}
