package logs

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"github.com/dustin/go-humanize"

	"dagc/runtime/internal/diskspace"
)

// uncheckedBytes is the size up to which a log is written without a check of
// the free space. A rejected log gets as much again, for its last lines.
const uncheckedBytes = 64 << 10

// IsDiskFull reports whether err means that the disk has no space for a log.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// guardedFile is a log that takes at most half of the free space above the
// database's headroom, so that other tasks can still write theirs.
type guardedFile struct {
	file *os.File
	// Writes are checked once size would exceed checkThreshold.
	size, checkThreshold int64
}

func newGuardedFile(file *os.File) (io.WriteCloser, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &guardedFile{file: file, size: info.Size(), checkThreshold: uncheckedBytes}, nil
}

func (g *guardedFile) Write(p []byte) (int, error) {
	if newSize := g.size + int64(len(p)); newSize > g.checkThreshold {
		usage, err := diskspace.Measure(g.file.Name())
		if err != nil {
			return 0, err
		}
		if usage.IsBelow(usage.Headroom() + newSize + int64(len(p))) {
			g.checkThreshold = g.size + uncheckedBytes
			return 0, fmt.Errorf("%w: the log has %s, and the remaining %s are kept for the database and other tasks",
				syscall.ENOSPC, humanize.IBytes(uint64(g.size)), humanize.IBytes(uint64(usage.Free)))
		}
	}
	n, err := g.file.Write(p)
	g.size += int64(n)
	return n, err
}

func (g *guardedFile) Close() error { return g.file.Close() }
