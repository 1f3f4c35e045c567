package process

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxPollInterval is the longest delay between two scans for processes that should exit.
const maxPollInterval = 50 * time.Millisecond

// KillFailedError reports a process group that SIGKILL did not terminate, such as another user's.
type KillFailedError struct{ Group int }

func (e KillFailedError) Error() string {
	return fmt.Sprintf("process group %d is still there after SIGKILL", e.Group)
}

// stopSession returns when no process of the session is left.
func (r *Runner) stopSession(session int) error {
	start := time.Now()
	delay := time.Millisecond
	for isFirstScan := true; ; isFirstScan = false {
		groups, err := listProcessGroups(session)
		if err != nil {
			_ = r.sendSignal(-session, syscall.SIGKILL)
			return fmt.Errorf("listing processes: %w", err)
		}
		if len(groups) == 0 {
			return nil
		}
		elapsed := time.Since(start)
		if elapsed > r.gracePeriod+r.killTimeout {
			return KillFailedError{groups[0]}
		}
		// A signal fails if the group has just exited, or is another user's. The next scan shows which.
		for _, group := range groups {
			if isFirstScan {
				_ = r.sendSignal(-group, syscall.SIGTERM)
				_ = r.sendSignal(-group, syscall.SIGCONT)
			} else if elapsed >= r.gracePeriod {
				_ = r.sendSignal(-group, syscall.SIGKILL)
			}
		}
		time.Sleep(delay)
		delay = min(2*delay, maxPollInterval)
	}
}

// listProcessGroups returns the process groups of a session that have a live member.
func listProcessGroups(session int) (groups []int, err error) {
	pids, err := listPIDs()
	for _, pid := range pids {
		if getSessionID(pid) != session || isZombie(pid) {
			continue
		}
		if group, err := syscall.Getpgid(pid); err == nil && !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	return groups, err
}

// getSessionID returns -1 for a process that no longer exists.
func getSessionID(pid int) int {
	session, err := unix.Getsid(pid)
	if err != nil {
		return -1
	}
	return session
}
