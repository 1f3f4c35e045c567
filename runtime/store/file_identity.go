package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// ErrFileRemoved means that a file in use is no longer at its path.
var ErrFileRemoved = errors.New("was removed or replaced while in use")

// FileIdentity records which file is at a path.
type FileIdentity struct {
	path string
	info fs.FileInfo
}

// IdentifyFiles returns the identities of the paths that exist. The caller keeps the files open.
func IdentifyFiles(paths ...string) []FileIdentity {
	var identities []FileIdentity
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			identities = append(identities, FileIdentity{path, info})
		}
	}
	return identities
}

// VerifyFiles returns ErrFileRemoved if a path has no file or a different one.
func VerifyFiles(identities []FileIdentity) error {
	for _, identity := range identities {
		info, err := os.Stat(identity.path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(info, identity.info) {
			return fmt.Errorf("%s %w; set DAGC_HOME to a directory that no cleanup or deployment deletes", identity.path, ErrFileRemoved)
		}
	}
	return nil
}

// VerifyFiles returns ErrFileRemoved if SQLite's files were unlinked. Commits to those succeed, and are lost.
func (s *Store) VerifyFiles() error { return VerifyFiles(s.files) }
