package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"dagc/runtime/home"
	"dagc/runtime/internal/diskspace"
	"dagc/runtime/request"
)

// stateCheckInterval bounds how long an idle server outlives its state. Each commit checks the database too.
const stateCheckInterval = time.Second

// watchState returns an error once the database or the server lock is removed or replaced, since a second server could
// then start. It returns nil when ctx is cancelled.
func (s *Service) watchState(ctx context.Context, serverLock *home.ServerLock) error {
	for ticks := time.Tick(stateCheckInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := cmp.Or(s.store.VerifyFiles(), serverLock.VerifyLock()); err != nil {
			return err
		}
	}
}

// findDiskProblems reports a state directory whose disk has less free space than the database's headroom.
func (s *Service) findDiskProblems() []request.Problem {
	usage, err := diskspace.Measure(s.home.Dir)
	if err != nil || s.store.IsShared() || !usage.IsBelow(usage.Headroom()) {
		return nil
	}
	return []request.Problem{{Kind: request.DiskLow, Message: fmt.Sprintf(
		"the disk of the state directory has only %s free; run `dagc db clean` or `dagc runs delete`", humanize.IBytes(uint64(usage.Free)))}}
}
