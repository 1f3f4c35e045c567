package process

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// HasChildren reports whether the process pid has a child process.
func HasChildren(pid int) bool {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid)) // The pattern is valid.
	return slices.ContainsFunc(paths, func(path string) bool {
		childPIDs, _ := os.ReadFile(path) // The thread may have exited.
		return len(childPIDs) > 0
	})
}

func listPIDs() (pids []int, err error) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// readEnviron returns a process's initial environment as NUL-terminated entries, or nil if it is unreadable.
func readEnviron(pid int) []byte {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return environ
}

func isZombie(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	// A process whose main thread has exited is reported as a zombie while its other threads run.
	return err != nil || bytes.Contains(status, []byte("\nState:\tZ")) && bytes.Contains(status, []byte("\nThreads:\t1\n"))
}

// mayHoldLock reports whether a process has inherited the lock at path. Without permission to check, it returns true.
func mayHoldLock(pid int, path string) bool {
	inheritedFile, err := os.Stat(fmt.Sprintf("/proc/%d/fd/%d", pid, lockFD))
	if err != nil {
		return os.IsPermission(err)
	}
	lockFile, err := os.Stat(path)
	return err == nil && os.SameFile(inheritedFile, lockFile)
}
