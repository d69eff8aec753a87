package undo

import "golang.org/x/sys/unix"

func permissions(stat *unix.Stat_t) uint32 { return uint32(stat.Mode &^ unix.S_IFMT) }

// birthTime returns when a file was created.
func birthTime(path string) (int64, error) {
	var stat unix.Stat_t
	err := unix.Lstat(path, &stat)
	return stat.Btim.Nano(), err
}
