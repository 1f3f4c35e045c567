package home

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
)

// Owner identifies a process that executes local runs. It is a file lock, so it lasts until it is released or the
// process exits for any reason.
type Owner struct {
	// Name is stored in each run of the owner. It starts with the process id and a dash.
	Name string
	lock *os.File
}

func (h Home) getOwnerLockPath(name string) string { return h.Path("owners", name) }

// getOwnerSuffix distinguishes the state directories that share a database.
func (h Home) getOwnerSuffix() string {
	if h.Database == "" {
		return ""
	}
	host, _ := os.Hostname()
	sum := sha256.Sum256([]byte(host + "\x00" + h.Dir))
	return fmt.Sprintf("@%x", sum[:8])
}

// NewOwner returns an owner with a unique name.
func (h Home) NewOwner() (*Owner, error) {
	name := fmt.Sprintf("%d-%s", os.Getpid(), strings.ToLower(rand.Text()[:12])) + h.getOwnerSuffix()
	if err := os.MkdirAll(h.getOwnerLockPath(""), 0o700); err != nil {
		return nil, fmt.Errorf("cannot write to the state directory: %w", err)
	}
	lock, err := os.OpenFile(h.getOwnerLockPath(name), os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the state directory: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot lock %s: %w", lock.Name(), err), lock.Close())
	}
	return &Owner{Name: name, lock: lock}, nil
}

// Release releases the lock, and with it every run of the owner.
func (o *Owner) Release() error {
	return errors.Join(os.Remove(o.lock.Name()), o.lock.Close())
}

// IsOwnerAlive reports whether the owner called name still holds its lock. An owner of another state directory is
// assumed to be alive, since its lock file is not accessible.
func (h Home) IsOwnerAlive(name string) bool {
	if name == "" {
		return false
	}
	if _, directoryID, isShared := strings.Cut(name, "@"); isShared && "@"+directoryID != h.getOwnerSuffix() {
		return true
	}
	return h.IsLocalOwnerAlive(name)
}

// IsLocalOwnerAlive reports whether the owner called name holds a lock in this state directory.
func (h Home) IsLocalOwnerAlive(name string) bool {
	lock, err := os.Open(h.getOwnerLockPath(name))
	if err != nil {
		return !errors.Is(err, os.ErrNotExist)
	}
	defer lock.Close()
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil {
		return true
	}
	// The lock file of a dead owner is unused, so a failure to remove it is harmless.
	_ = os.Remove(lock.Name())
	return false
}
