package logs

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Dir is a Store in a directory, with a subdirectory for each run and a file for each try. Nothing is
// created before the first Append.
type Dir string

// Path returns the path of the log file for key.
func (d Dir) Path(key Key) string {
	return filepath.Join(string(d), EncodeFileName(key.Run), key.FileName())
}

// FileName returns a file name that is unique among the logs of k's run.
func (k Key) FileName() string {
	name := EncodeFileName(k.Task)
	if k.MapIndex >= 0 {
		name += "@" + strconv.Itoa(k.MapIndex)
	}
	return name + "." + strconv.Itoa(k.Try) + ".log"
}

// Append implements Sink. A write that would nearly fill the disk fails with an error that IsDiskFull accepts.
func (d Dir) Append(key Key) (io.WriteCloser, error) {
	const flags = os.O_WRONLY | os.O_APPEND | os.O_CREATE
	path := d.Path(key)
	file, err := os.OpenFile(path, flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = os.OpenFile(path, flags, 0o600)
		}
	}
	if err != nil {
		return nil, err
	}
	return newGuardedFile(file)
}

// Open implements Store.
func (d Dir) Open(key Key) (Log, error) {
	file, err := os.Open(d.Path(key))
	if errors.Is(err, fs.ErrNotExist) {
		empty := strings.NewReader("")
		return Log{io.NewSectionReader(empty, 0, 0), io.NopCloser(empty)}, nil
	} else if err != nil {
		return Log{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return Log{}, errors.Join(err, file.Close())
	}
	return Log{io.NewSectionReader(file, 0, info.Size()), file}, nil
}

// Sync makes the log key durable.
func (d Dir) Sync(key Key) error {
	for _, path := range []string{d.Path(key), filepath.Dir(d.Path(key))} {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Remove implements Store.
func (d Dir) Remove(key Key) error { return os.RemoveAll(d.Path(key)) }

// RemoveRun implements Store.
func (d Dir) RemoveRun(run string) error {
	return os.RemoveAll(filepath.Join(string(d), EncodeFileName(run)))
}

// EncodeFileName returns a short file name that is unique to id, even on a file system that ignores case or
// normalises accents. An id of only safe characters is returned unchanged.
func EncodeFileName(id string) string {
	const maxNameLength = 100
	name := []byte(id[:min(len(id), maxNameLength)])
	for i, c := range name {
		switch {
		case 'A' <= c && c <= 'Z':
			name[i] += 'a' - 'A'
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9', i > 0 && (c == '-' || c == '.'):
		default:
			name[i] = '_'
		}
	}
	if id != "" && string(name) == id {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return string(name) + "~" + hex.EncodeToString(sum[:8])
}
