package store

import (
	"context"
	"time"
)

// RetentionClock is the state by which a server's retention detects a jump of the clock.
type RetentionClock struct {
	// CheckedAt is the time of the latest periodic clean.
	CheckedAt time.Time
	// Delay is how long after CheckedAt the periodic cleans delete nothing.
	Delay time.Duration
}

// GetRetentionClock returns the stored clock. Before the first is stored, CheckedAt is the creation time of the newest
// run, or zero.
func (q Queries) GetRetentionClock(ctx context.Context) (RetentionClock, error) {
	fields := func(c *RetentionClock) []any { return []any{unixMicros{&c.CheckedAt}, &c.Delay} }
	clocks, err := q.queryAll(ctx, fields, `SELECT checked_at, delay_ns FROM retention_clock`)
	if err == nil && len(clocks) == 0 {
		clocks, err = q.queryAll(ctx, fields, `SELECT created_at, 0 FROM runs ORDER BY id DESC LIMIT 1`)
	}
	if len(clocks) == 0 {
		return RetentionClock{}, err
	}
	return clocks[0], err
}

// PutRetentionClock replaces the stored clock.
func (tx *Tx) PutRetentionClock(clock RetentionClock) error {
	if _, err := tx.exec(`DELETE FROM retention_clock`); err != nil {
		return err
	}
	_, err := tx.exec(`INSERT INTO retention_clock (checked_at, delay_ns) VALUES (?, ?)`, clock.CheckedAt.UnixMicro(), int64(clock.Delay))
	return err
}
