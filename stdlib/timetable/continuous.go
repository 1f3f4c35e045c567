package timetable

import "time"

// minContinuousInterval is the least time between two runs of a continuous schedule, so that a dag that fails at once
// does not fill the store.
const minContinuousInterval = time.Second

// findContinuousRun returns the run of a continuous schedule that starts at now or as soon as allowed. Its interval
// starts at the logical date of last, which is nil for the first run. The caller waits until no run is in progress.
func (t *Timetable) findContinuousRun(last *Run, now time.Time) (Run, bool) {
	date := maxTime(now, t.schedule.StartDate)
	intervalStart := date
	// A last run that is far in the future is ignored, since the clock has been set back.
	if last != nil && last.LogicalDate.Sub(now) <= time.Minute {
		intervalStart = last.LogicalDate
		date = maxTime(date, last.LogicalDate.Add(minContinuousInterval))
	}
	return Run{date, intervalStart, date, date}.In(t.loc), t.schedule.EndDate.IsZero() || !date.After(t.schedule.EndDate)
}
