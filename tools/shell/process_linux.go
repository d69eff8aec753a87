package shell

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

func processes() []int {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	return numbers(names)
}

func environOf(pid int) []byte {
	environ, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return environ
}

// statOf returns the fields of a process's stat file from the third on.
func statOf(pid int) []string {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

func isZombie(pid int) bool {
	fields := statOf(pid)
	return len(fields) == 0 || fields[0] == "Z"
}

// hideOwnKeys blanks the keys in the environment that the kernel shows for this
// process, for the sake of commands that run unconfined. Go works from a copy.
func hideOwnKeys() {
	const envStartField = 50 - 3
	fields := statOf(os.Getpid())
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil || len(fields) <= envStartField {
		return
	}
	defer memory.Close()
	address, _ := strconv.ParseInt(fields[envStartField], 10, 64)
	for entry := range strings.SplitSeq(string(environOf(os.Getpid())), "\x00") {
		if name, value, _ := strings.Cut(entry, "="); hasAnyPrefix(entry, keyEntries()) {
			_, _ = memory.WriteAt(make([]byte, len(value)), address+int64(len(name)+1))
		}
		address += int64(len(entry) + 1)
	}
}
