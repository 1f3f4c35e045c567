package process

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// zombieState is SZOMB in <sys/proc.h>.
const zombieState = 5

func listPIDs() (pids []int, err error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for i := range table {
		if pid := int(table[i].Proc.P_pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// readEnviron returns a process's arguments and initial environment as NUL-terminated entries, if they are readable.
func readEnviron(pid int) []byte {
	environ, _ := unix.SysctlRaw("kern.procargs2", pid)
	return environ
}

func isZombie(pid int) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err != nil || info.Proc.P_stat == zombieState
}

// mayHoldLock reports whether a process may have inherited the lock at path.
// It returns false if the leader of its session started after the lock file was written.
func mayHoldLock(pid int, path string) bool {
	lock, err := os.Stat(path)
	if err != nil {
		return false
	}
	leader, err := unix.SysctlKinfoProc("kern.proc.pid", getSessionID(pid))
	return err != nil || time.Unix(leader.Proc.P_starttime.Unix()).Before(lock.ModTime().Add(time.Second))
}

// HasChildren reports false: it serves to detect fork servers, which macOS does not have.
func HasChildren(int) bool { return false }
