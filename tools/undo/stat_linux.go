package undo

import (
	"time"

	"golang.org/x/sys/unix"
)

func permissions(stat *unix.Stat_t) uint32 { return stat.Mode &^ unix.S_IFMT }

// birthTime returns when a file was created, or else when it was last written.
func birthTime(path string) (int64, error) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_MTIME, &stat)
	born := stat.Btime
	if stat.Mask&unix.STATX_BTIME == 0 {
		born = stat.Mtime
	}
	return time.Unix(born.Sec, int64(born.Nsec)).UnixNano(), err
}
