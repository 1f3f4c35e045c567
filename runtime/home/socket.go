package home

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

// maxSocketPathBytes is the limit of macOS, which is lower than that of Linux.
const maxSocketPathBytes = 103

// ListenSocket opens a Unix socket at path, in a private directory. If path is too long for a socket, it becomes a
// symbolic link to one in a temporary directory.
func ListenSocket(path string) (net.Listener, error) {
	RemoveSocket(path)
	if len(path) <= maxSocketPathBytes {
		return net.Listen("unix", path)
	}
	tempDir, err := os.MkdirTemp("/tmp", "dagc-")
	if err != nil {
		return nil, err
	}
	target := filepath.Join(tempDir, "socket")
	if err := os.Symlink(target, path); err != nil {
		return nil, errors.Join(err, os.Remove(tempDir))
	}
	return net.Listen("unix", target)
}

// RemoveSocket removes the files that ListenSocket has created for path. Leftover files are harmless.
func RemoveSocket(path string) {
	if target, isUsable := resolveSocket(path); isUsable && target != path {
		_ = os.Remove(target)
		_ = os.Remove(filepath.Dir(target))
	}
	_ = os.Remove(path)
}

// DialSocket connects to the socket that ListenSocket has opened for path, or returns ErrNoServer.
func DialSocket(path string) (net.Conn, error) {
	target, isUsable := resolveSocket(path)
	if !isUsable {
		return nil, ErrNoServer
	}
	conn, err := net.Dial("unix", target)
	if errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNoServer
	}
	return conn, err
}

func resolveSocket(path string) (target string, isUsable bool) {
	if target, err := os.Readlink(path); err == nil {
		path = target
	}
	// The symlink may outlive its server, and another user may then create its target in /tmp.
	info, err := os.Lstat(filepath.Dir(path))
	return path, err == nil && isOwnedByCurrentUser(info) && len(path) <= maxSocketPathBytes
}
