package process

import "golang.org/x/sys/unix"

// DisableDumps prevents non-root tasks from reading this process's memory and
// environment, which contain its credentials and the secrets of other tasks.
func DisableDumps() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
