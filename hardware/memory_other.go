//go:build !darwin

package hardware

// kernelMemory has nothing to add to gopsutil, which reads MemAvailable.
func kernelMemory() (memory, bool) { return memory{}, false }
