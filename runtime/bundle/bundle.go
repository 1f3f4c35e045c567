// Package bundle packs a directory into an immutable archive, and caches the extracted archives of a machine.
//
// An archive is a gzip-compressed tar stream of regular files and symbolic links. Its hash is the SHA-256 of the
// uncompressed stream, which depends only on the paths, contents, executable bits and link targets. No path or link
// in an extracted bundle leads outside it.
package bundle

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"strings"

	"dagc/runtime/errcode"
)

const (
	// MaxBytes limits the total size of a bundle's files.
	MaxBytes = 64 << 20
	// MaxFileCount limits the number of a bundle's files.
	MaxFileCount = 20_000
	// MaxArchiveBytes limits an archive, compressed or not. It allows for the tar headers of long paths.
	MaxArchiveBytes = MaxBytes + MaxFileCount*(2<<10)

	locationPrefix = "bundle:"
)

// Archive is a packed bundle.
type Archive struct {
	Hash string
	Data []byte
}

// FormatLocation returns the name of the root of the bundle hash. With a relative path appended, it replaces the
// absolute path of a task's directory, which differs between machines.
func FormatLocation(hash string) string { return locationPrefix + hash }

// ParseLocation splits location into a hash and a relative path. isBundle is false for an ordinary path.
func ParseLocation(location string) (hash, relativePath string, isBundle bool) {
	remainder, hasPrefix := strings.CutPrefix(location, locationPrefix)
	hash, relativePath, _ = strings.Cut(remainder, "/")
	if digest, err := hex.DecodeString(hash); !hasPrefix || err != nil || len(digest) != sha256.Size {
		return "", "", false
	}
	return hash, relativePath, true
}

func newInvalidError(format string, args ...any) error {
	return errcode.New(errcode.ErrInvalid, format, args...)
}

// sizeCounter enforces MaxBytes and MaxFileCount.
type sizeCounter struct {
	byteCount int64
	fileCount int
}

func (c *sizeCounter) addFile(name string, size int64) error {
	const hint = "list what tasks do not need in .dagcignore"
	if size > MaxBytes-c.byteCount {
		return newInvalidError("the bundle exceeds the limit of %d MiB at %s; %s", MaxBytes>>20, name, hint)
	}
	if c.fileCount == MaxFileCount {
		return newInvalidError("the bundle exceeds the limit of %d files at %s; %s", MaxFileCount, name, hint)
	}
	c.byteCount += size
	c.fileCount++
	return nil
}

// checkLink rejects the symbolic link name unless it resolves to a file or directory inside root.
func checkLink(root *os.Root, name, target string) error {
	_, err := root.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return newInvalidError("the link %s points to %s, which is missing or ignored", name, target)
	} else if err != nil {
		return newInvalidError("the link %s points to %s, which is not a relative path inside the bundle", name, target)
	}
	return nil
}
