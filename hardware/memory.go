package hardware

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v3/mem"
)

type memory struct{ total, free int64 }

// FreeRAM returns the bytes that a new process could take without swapping,
// within container limits, or 0 if that is unknown. It is cheap enough for
// every launch.
func FreeRAM() int64 {
	return systemMemory().limited(os.DirFS("/")).free
}

func systemMemory() memory {
	if ram, ok := kernelMemory(); ok {
		return ram
	}
	stat, err := mem.VirtualMemory()
	if err != nil {
		return memory{}
	}
	return memory{int64(stat.Total), int64(stat.Available)}
}

// limited applies the tightest cgroup limit. A cgroup's usage includes its file
// cache, which the kernel gives back on demand.
func (m memory) limited(files fs.FS) memory {
	for _, folder := range cgroups(files, "memory") {
		read := func(name string) string { return readText(files, path.Join(folder, name)) }
		limit := number(cmp.Or(read("memory.max"), read("memory.limit_in_bytes")))
		if limit == 0 || limit >= 1<<60 {
			continue
		}
		used, stat := number(cmp.Or(read("memory.current"), read("memory.usage_in_bytes"))), read("memory.stat")
		for _, cache := range []string{"active_file", "inactive_file"} {
			used -= number(cmp.Or(field(stat, "total_"+cache), field(stat, cache)))
		}
		m.total = min(m.total, limit)
		m.free = min(m.free, m.total, max(limit-used, 1))
	}
	return m
}

// cpuQuota returns how many cores' worth of time the cgroups allow, or 0 for no limit.
func cpuQuota(files fs.FS) int {
	var cores []int
	for _, folder := range cgroups(files, "cpu") {
		read := func(name string) string { return readText(files, path.Join(folder, name)) }
		quota, period, _ := strings.Cut(cmp.Or(read("cpu.max"), read("cpu.cfs_quota_us")+" "+read("cpu.cfs_period_us")), " ")
		if number(quota) > 0 && number(period) > 0 {
			cores = append(cores, int(max(number(quota)/number(period), 1)))
		}
	}
	if len(cores) == 0 {
		return 0
	}
	return slices.Min(cores)
}

// cgroups lists this process's folders for a controller, under v1 and v2, with
// their ancestors: any of them may hold the limit, and a container often sees
// its own cgroup at the root.
func cgroups(files fs.FS, controller string) []string {
	var folders []string
	for line := range strings.Lines(readText(files, "proc/self/cgroup")) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 {
			continue
		}
		root := "sys/fs/cgroup"
		if slices.Contains(strings.Split(parts[1], ","), controller) {
			root = path.Join(root, controller)
		} else if parts[1] != "" {
			continue
		}
		for group := path.Join("/", parts[2]); group != "/"; group = path.Dir(group) {
			folders = append(folders, root+group)
		}
		folders = append(folders, root)
	}
	return folders
}
