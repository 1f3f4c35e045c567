package store

import (
	"context"
	"fmt"
	"time"
)

// ClockTolerance is the largest step back of the clock that needs no correction.
const ClockTolerance = time.Minute

// IsScheduleInFuture reports whether the last tick of the dag's schedule is not
// due at now, as after a start with the clock set ahead.
func (d *Dag) IsScheduleInFuture(now time.Time) bool {
	isUndatedOnce := d.Schedule.Once && d.Schedule.StartDate.IsZero()
	return d.LastTick != nil && !isUndatedOnce && !d.Schedule.Continuous && d.LastTick.RunAfter.Sub(now) > ClockTolerance
}

// DescribeFutureSchedule returns the cause and the fix if IsScheduleInFuture, and otherwise "".
func (d *Dag) DescribeFutureSchedule(now time.Time) string {
	if !d.IsScheduleInFuture(now) {
		return ""
	}
	return fmt.Sprintf("the schedule of %s has already run up to %s, which is in the future, so it creates no runs; "+
		"check the clock, and if it is correct now, run `dagc dags reset-schedule %[1]s`", d.ID, d.LastTick.RunAfter.UTC().Format(time.RFC3339))
}

// HasAllRuns reports whether the run ids have no gap, which a deleted run leaves unless it was the newest.
func (q Queries) HasAllRuns(ctx context.Context) (bool, error) {
	gapCount, err := q.queryOne(ctx, singleColumn[int64], `SELECT COALESCE(MAX(id), 0) - COUNT(*) FROM runs`)
	return err == nil && *gapCount == 0, err
}
