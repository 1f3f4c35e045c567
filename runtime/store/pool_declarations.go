package store

import (
	"context"
	"fmt"
	"time"

	"dagc/spec/ir"
)

// PoolDeclaration is what the served source says about a pool.
type PoolDeclaration struct {
	// Slots is -1 for no limit.
	Slots int     `json:"slots"`
	Rate  ir.Rate `json:"rate,omitzero"`
	// Files maps each loaded file that has the declaration to the file that contains it: itself, or one that it imports.
	Files map[string]string `json:"files"`
	// File contains the declaration that was loaded last.
	File string `json:"file"`
}

// GetRate returns the pool's rate, which is zero for no limit.
func (p Pool) GetRate() ir.Rate {
	if p.Declaration == nil {
		return ir.Rate{}
	}
	return p.Declaration.Rate
}

// IsOverridden reports whether a request has replaced the declared slots of the pool.
func (p Pool) IsOverridden() bool { return p.Declaration != nil && p.Slots != p.Declaration.Slots }

// DescribeSource says where the pool is declared and which number of slots is in effect, or returns "".
func (p Pool) DescribeSource() string {
	switch {
	case p.Declaration == nil:
		return ""
	case p.IsOverridden() && p.Declaration.Slots < 0:
		return fmt.Sprintf("slots = %d overrides the unlimited slots declared in %s", p.Slots, p.Declaration.File)
	case p.IsOverridden():
		return fmt.Sprintf("slots = %d overrides the %d declared in %s", p.Slots, p.Declaration.Slots, p.Declaration.File)
	default:
		return "declared in " + p.Declaration.File
	}
}

// ReservePoolStart records a start in pool at now if rate allows one, and returns the zero time. Otherwise it returns
// the earliest time at which rate may allow one.
func (tx *Tx) ReservePoolStart(ctx context.Context, pool string, rate ir.Rate, now time.Time) (time.Time, error) {
	period := rate.Period.Std()
	if _, err := tx.exec(`DELETE FROM pool_starts WHERE pool = ? AND started_at <= ?`, pool, now.Add(-period).UnixMicro()); err != nil {
		return time.Time{}, err
	}
	// After the clock is set back, the pool waits for one period at most.
	_, err := tx.exec(`UPDATE pool_starts SET started_at = ? WHERE pool = ? AND started_at > ?`, now.UnixMicro(), pool, now.UnixMicro())
	if err != nil {
		return time.Time{}, err
	}
	limitingStarts, err := tx.queryAll(ctx, singleColumn[int64],
		`SELECT started_at FROM pool_starts WHERE pool = ? ORDER BY started_at DESC LIMIT 1 OFFSET ?`, pool, rate.Count-1)
	if err != nil {
		return time.Time{}, err
	}
	if len(limitingStarts) > 0 {
		return time.UnixMicro(limitingStarts[0]).UTC().Add(period), nil
	}
	_, err = tx.exec(`INSERT INTO pool_starts (pool, started_at) VALUES (?, ?)`, pool, now.UnixMicro())
	return time.Time{}, err
}
