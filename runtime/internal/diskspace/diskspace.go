// Package diskspace measures a file system, and defines how much of it is kept for the database.
package diskspace

import (
	"io/fs"
	"syscall"
)

const maxHeadroomBytes = 64 << 20

// Usage is the size of a file system and the space available to an unprivileged user, in bytes.
type Usage struct{ Total, Free int64 }

// Measure returns the usage of the file system that contains path.
func Measure(path string) (Usage, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return Usage{}, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	blockSize := uint64(stat.Bsize)
	return Usage{Total: int64(stat.Blocks * blockSize), Free: int64(stat.Bavail * blockSize)}, nil
}

// Headroom returns the free space that large logs must leave: 64 MiB, or an eighth of a smaller file system.
func (u Usage) Headroom() int64 { return min(maxHeadroomBytes, u.Total/8) }

// IsBelow reports whether fewer than byteCount bytes are free. It is false for a file system that reports no size.
func (u Usage) IsBelow(byteCount int64) bool { return u.Total > 0 && u.Free < byteCount }
