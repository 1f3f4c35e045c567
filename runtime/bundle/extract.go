package bundle

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
)

// maxPathBytes is Linux's limit for a whole path. It also limits the directories that one entry creates.
const maxPathBytes = 4096

// Extract writes the files of archive, which may be any gzip-compressed tar stream, into the empty directory dir, and
// returns the stream's hash. An error in the archive's content is an errcode.ErrInvalid.
func Extract(archive io.Reader, dir string) (hash string, err error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	decompressed, err := gzip.NewReader(archive)
	if err != nil {
		return "", newMalformedError(err)
	}
	hasher := sha256.New()
	limited := &io.LimitedReader{R: decompressed, N: MaxArchiveBytes + 1}
	stream := io.TeeReader(limited, hasher)
	e := extractor{root: root, reader: tar.NewReader(stream)}
	defer e.closeDirectory()
	if err = e.extractEntries(); err == nil {
		// The gzip checksum follows the padding of the tar stream.
		if _, err = io.Copy(io.Discard, stream); err != nil {
			err = newMalformedError(err)
		}
	}
	if limited.N == 0 {
		err = newInvalidError("the archive exceeds the limit of %d MiB when it is decompressed", MaxArchiveBytes>>20)
	}
	return hex.EncodeToString(hasher.Sum(nil)), err
}

func newMalformedError(cause error) error {
	return newInvalidError("the archive is not a complete .tar.gz file: %v", cause)
}

type extractor struct {
	root   *os.Root
	reader *tar.Reader
	size   sizeCounter
	// directory contains the latest entry, and is nil before the first. It stays open, since root resolves each
	// segment of a path by a system call.
	directory     *os.Root
	directoryName string
	// links contains the symbolic links. They are created last, so that no file is written through one.
	links []*tar.Header
}

func (e *extractor) extractEntries() error {
	for {
		header, err := e.reader.Next()
		if errors.Is(err, io.EOF) {
			return e.createLinks()
		} else if err != nil {
			return newMalformedError(err)
		}
		if err := e.extractEntry(header); err != nil {
			return explainEntryError(header.Name, err)
		}
	}
}

// explainEntryError converts err to an errcode.ErrInvalid if the archive caused it, rather than the disk.
func explainEntryError(name string, err error) error {
	_, isPathError := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, fs.ErrExist) || errors.Is(err, syscall.ENOTDIR):
		return newInvalidError("the path %q conflicts with another path in the archive", name)
	case errors.Is(err, syscall.ENAMETOOLONG):
		return newInvalidError("the path %.200q is too long", name)
	case !isPathError && errors.Is(err, io.ErrUnexpectedEOF):
		return newMalformedError(err)
	}
	return err
}

func (e *extractor) extractEntry(header *tar.Header) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if !filepath.IsLocal(header.Name) {
		return newInvalidError("the path %q leads outside the bundle", header.Name)
	}
	if header.Typeflag == tar.TypeDir {
		return nil
	}
	header.Name = path.Clean(header.Name)
	if len(header.Name) >= maxPathBytes {
		return syscall.ENAMETOOLONG
	}
	// A link's size may be negative.
	if err := e.size.addFile(header.Name, max(0, header.Size)); err != nil {
		return err
	}
	if err := e.enterDirectory(path.Dir(header.Name)); err != nil {
		return err
	}
	switch header.Typeflag {
	case tar.TypeReg:
		return e.writeFile(header)
	case tar.TypeSymlink:
		if header.Linkname == "" {
			return newInvalidError("the link %s has no target", header.Name)
		}
		e.links = append(e.links, header)
		return nil
	case tar.TypeLink:
		if info, err := e.root.Stat(header.Linkname); err != nil {
			return newInvalidError("the link %s points to %s, which is not in the bundle", header.Name, header.Linkname)
		} else if info.IsDir() {
			return newInvalidError("the hard link %s points to the directory %s", header.Name, header.Linkname)
		}
		return e.root.Link(header.Linkname, header.Name)
	default:
		return newInvalidError("%s is not a file, directory or link", header.Name)
	}
}

// enterDirectory creates the directory name if necessary, and opens it as e.directory.
func (e *extractor) enterDirectory(name string) (err error) {
	if name == e.directoryName {
		return nil
	}
	e.closeDirectory()
	if err := e.root.MkdirAll(name, 0o755); err != nil {
		return err
	}
	e.directoryName = name
	e.directory, err = e.root.OpenRoot(name)
	return err
}

func (e *extractor) closeDirectory() {
	if e.directory != nil {
		_ = e.directory.Close() // It has no buffered data.
	}
}

func (e *extractor) writeFile(header *tar.Header) error {
	mode := fs.FileMode(0o644)
	if header.Mode&0o100 != 0 {
		mode = 0o755
	}
	file, err := e.directory.OpenFile(path.Base(header.Name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, e.reader)
	return errors.Join(err, file.Close())
}

func (e *extractor) createLinks() error {
	for _, link := range e.links {
		if err := e.root.Symlink(link.Linkname, link.Name); err != nil {
			return explainEntryError(link.Name, err)
		}
	}
	for _, link := range e.links {
		if err := checkLink(e.root, link.Name, link.Linkname); err != nil {
			return err
		}
	}
	return nil
}
