package process

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"dagc/stdlib/action"
)

// Stop terminates the remaining processes of a try that a crashed dagc had started.
// If it returns nil, none is left. It never signals a process that is not the try's.
func (r *Runner) Stop(ctx context.Context, id string) error {
	tags, err := r.locks.listActiveTags()
	if err != nil {
		return err
	}
	// Without a lock file, only the token identifies the processes.
	tag := r.locks.newTag(hashID(id), "")
	if i := slices.IndexFunc(tags, func(t processTag) bool { return t.tryHash == tag.tryHash }); i >= 0 {
		tag = tags[i]
	}
	return r.stopTry(ctx, tag)
}

// StopAll is Stop for every try that was started with the runner's directory.
func (r *Runner) StopAll(ctx context.Context) error {
	tags, err := r.locks.listActiveTags()
	if err != nil {
		return err
	}
	var group errgroup.Group
	for _, tag := range tags {
		group.Go(func() error { return r.stopTry(ctx, tag) })
	}
	return group.Wait()
}

func (r *Runner) stopTry(ctx context.Context, tag processTag) error {
	for deadline := time.Now().Add(r.gracePeriod); ; time.Sleep(maxPollInterval) {
		sessions, hasUnidentified, err := tag.findSessions()
		if err != nil {
			return err
		}
		for _, session := range sessions {
			if err := r.stopSession(session); err != nil {
				return err
			}
		}
		switch {
		case !hasUnidentified:
			tag.removeFiles()
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Now().After(deadline):
			return fmt.Errorf("a process of the interrupted try still runs, and cannot be identified; "+
				"terminate the one that has locked %s", tag.lockPath)
		}
	}
}

// findSessions returns the live sessions of the try. hasUnidentified is true if its file
// is locked but no process has its token, as happens between fork and exec.
func (t processTag) findSessions() (sessions []int, hasUnidentified bool, err error) {
	recordedSession, isLocked, err := t.readLockState()
	if err != nil {
		return nil, false, err
	}
	pids, err := listPIDs()
	if err != nil {
		return nil, false, err
	}
	entry := []byte(action.TryVariable + "=" + t.token + "\x00")
	for _, pid := range pids {
		if bytes.Contains(readEnviron(pid), entry) {
			if session := getSessionID(pid); session > 0 && !slices.Contains(sessions, session) {
				sessions = append(sessions, session)
			}
		}
	}
	isLockHolder := func(pid int) bool { return getSessionID(pid) == recordedSession && mayHoldLock(pid, t.lockPath) }
	switch {
	case recordedSession == 0:
		return sessions, isLocked && sessions == nil, nil
	case slices.Contains(sessions, recordedSession):
		return []int{recordedSession}, false, nil
	case isLocked && slices.ContainsFunc(pids, isLockHolder):
		// The try has cleared its environment.
		return []int{recordedSession}, false, nil
	default:
		return nil, false, nil
	}
}
