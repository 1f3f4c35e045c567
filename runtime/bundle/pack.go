package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// Pack returns the archive of dir, without the paths that the files named ignoreFileNames match. An error in the
// directory's content is an errcode.ErrInvalid.
func Pack(dir string, ignoreFileNames ...string) (*Archive, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	rules, err := newIgnoreRules(dir, ignoreFileNames)
	if err != nil {
		return nil, err
	}
	p := packer{root: root, rules: rules}
	if err := p.listDirectory("."); err != nil {
		return nil, err
	}
	return p.writeArchive()
}

// packer lists every file before it reads one, so that it rejects an oversized directory quickly.
type packer struct {
	root    *os.Root
	rules   *ignoreRules
	size    sizeCounter
	headers []*tar.Header
}

func (p *packer) listDirectory(directory string) error {
	if err := p.rules.enterDirectory(directory); err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(p.root.Name(), directory))
	for i := 0; i < len(entries) && err == nil; i++ {
		switch name := path.Join(directory, entries[i].Name()); {
		case p.rules.isIgnored(name, entries[i].IsDir()):
		case entries[i].IsDir():
			err = p.listDirectory(name)
		default:
			err = p.listFile(name, entries[i])
		}
	}
	return err
}

func (p *packer) listFile(name string, entry fs.DirEntry) error {
	info, err := entry.Info()
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Mode: 0o644}
	switch {
	case info.Mode().IsRegular():
		header.Typeflag = tar.TypeReg
		header.Size = info.Size()
		if info.Mode()&0o100 != 0 {
			header.Mode = 0o755
		}
	case info.Mode()&fs.ModeSymlink != 0:
		header.Typeflag = tar.TypeSymlink
		if header.Linkname, err = p.root.Readlink(name); err != nil {
			return err
		}
		if err := checkLink(p.root, name, header.Linkname); err != nil {
			return err
		}
	default:
		return newInvalidError("%s is not a file, directory or link; list it in .dagcignore", name)
	}
	p.headers = append(p.headers, header)
	return p.size.addFile(name, header.Size)
}

func (p *packer) writeArchive() (*Archive, error) {
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	hasher := sha256.New()
	writer := tar.NewWriter(io.MultiWriter(compressor, hasher))
	for _, header := range p.headers {
		if err := p.writeFile(writer, header); err != nil {
			return nil, fmt.Errorf("cannot pack %s: %w", header.Name, err)
		}
	}
	if err := errors.Join(writer.Close(), compressor.Close()); err != nil {
		return nil, err
	}
	return &Archive{Hash: hex.EncodeToString(hasher.Sum(nil)), Data: compressed.Bytes()}, nil
}

func (p *packer) writeFile(writer *tar.Writer, header *tar.Header) error {
	if err := writer.WriteHeader(header); err != nil || header.Typeflag != tar.TypeReg {
		return err
	}
	file, err := p.root.Open(header.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := io.Copy(writer, file)
	if errors.Is(err, tar.ErrWriteTooLong) || err == nil && size != header.Size {
		return errors.New("it changed while it was read")
	}
	return err
}
