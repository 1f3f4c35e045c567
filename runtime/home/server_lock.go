package home

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"

	"dagc/runtime/store"
)

// ErrServerLocked means that another process holds the ServerLock.
var ErrServerLocked = errors.New("the state directory is locked by another process")

// ErrNoServer means that no server listens on the socket of the state directory.
var ErrNoServer = errors.New("no server is running")

// ServerLock is the exclusive lock on served dags and runs. A server holds it while it schedules, and a command holds
// it for one request when there is no server. It is a file lock, so it is released when its process exits.
type ServerLock struct {
	home Home
	lock *os.File
	// lockIdentity detects the removal of lock's path.
	lockIdentity []store.FileIdentity
	isListening  bool
}

// AcquireServerLock acquires the lock without blocking, or returns ErrServerLocked.
func (h Home) AcquireServerLock() (*ServerLock, error) {
	// The mode of this directory controls access to the server's socket.
	if err := os.MkdirAll(h.Path("server"), 0o700); err != nil {
		return nil, fmt.Errorf("cannot write to the state directory: %w", err)
	}
	lock, err := os.OpenFile(h.Path("server", "lock"), os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write to the state directory: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrServerLocked
		}
		return nil, errors.Join(err, lock.Close())
	}
	return &ServerLock{home: h, lock: lock, lockIdentity: store.IdentifyFiles(lock.Name())}, nil
}

// VerifyLock returns store.ErrFileRemoved if the lock file was unlinked, and so excludes no other process.
func (s *ServerLock) VerifyLock() error { return store.VerifyFiles(s.lockIdentity) }

func (h Home) getSocketPath() string { return h.Path("server", "socket") }

// Listen opens the socket that DialServer connects to. Only the owner of the state directory can connect.
func (s *ServerLock) Listen() (net.Listener, error) {
	s.isListening = true
	return ListenSocket(s.home.getSocketPath())
}

// Release releases the lock.
func (s *ServerLock) Release() {
	if s.isListening && s.VerifyLock() == nil {
		RemoveSocket(s.home.getSocketPath())
	}
	_ = s.lock.Close() // It releases the lock even if it fails.
}

// DialServer connects to the server that holds the ServerLock, or returns ErrNoServer.
func (h Home) DialServer() (net.Conn, error) { return DialSocket(h.getSocketPath()) }

func isOwnedByCurrentUser(info fs.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
