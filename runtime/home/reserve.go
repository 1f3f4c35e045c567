package home

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"

	"dagc/runtime/internal/diskspace"
)

// maxReserveBytes is enough for many commits of a recovery command, each of which reuses the write-ahead log.
const maxReserveBytes = 8 << 20

func (h Home) getReservePath() string { return h.Path("reserve") }

func getReserveSize(usage diskspace.Usage) int64 { return min(maxReserveBytes, usage.Headroom()/2) }

// CreateReserve allocates a file that OpenStore deletes on a full disk, so that
// a restart and `dagc db clean` can write. It does nothing if the file exists or space is low.
func (h Home) CreateReserve() error {
	usage, err := diskspace.Measure(h.Dir)
	if err != nil {
		return err
	}
	size := getReserveSize(usage)
	if _, err := os.Stat(h.getReservePath()); !errors.Is(err, fs.ErrNotExist) || usage.IsBelow(usage.Headroom()+size) {
		return nil
	}
	file, err := os.OpenFile(h.getReservePath(), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	// The bytes are random, since a compressing file system would allocate nothing for zeros.
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Close())
}

// releaseReserve deletes the reserve if the disk is almost full.
func (h Home) releaseReserve() {
	if usage, err := diskspace.Measure(h.Dir); err == nil && usage.IsBelow(getReserveSize(usage)) {
		_ = os.Remove(h.getReservePath()) // If this fails, the next write reports the full disk.
	}
}
