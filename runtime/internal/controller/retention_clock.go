package controller

import (
	"context"
	"time"

	"dagc/runtime/store"
)

// maxRetentionGap is the longest time between two periodic cleans that does not postpone the retention.
const maxRetentionGap = 24 * time.Hour

// advanceRetentionClock records a periodic clean at now, and reports whether it must delete nothing.
//
// A clock that is set ahead is indistinguishable from an outage, and would make every run expire. So a gap between two
// cleans postpones the retention by its own length, up to the retention, after which the earlier runs have expired
// under any clock. A step back counts towards the delay, so that correcting the clock ends it.
func (m *retentionManager) advanceRetentionClock(ctx context.Context, now time.Time) (isPostponed bool, err error) {
	clock, err := m.cfg.Store.GetRetentionClock(ctx)
	if err != nil {
		return false, err
	}
	if gap := now.Sub(clock.CheckedAt); gap <= maxRetentionGap {
		clock.Delay = max(0, min(clock.Delay, m.cfg.Retention)-gap.Abs())
	} else if !clock.CheckedAt.IsZero() {
		clock.Delay += min(gap, m.cfg.Retention-clock.Delay)
	}
	clock.CheckedAt = now
	if clock.Delay > 0 {
		m.cfg.Log.Warn("retention is postponed after an outage or a jump of the clock; `dagc db clean` removes old runs at once",
			"until", now.Add(clock.Delay))
	}
	return clock.Delay > 0, m.commit(ctx, func(tx *store.Tx) error { return tx.PutRetentionClock(clock) })
}
