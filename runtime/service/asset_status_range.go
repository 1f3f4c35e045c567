package service

import (
	"slices"
	"time"

	"dagc/stdlib/timetable"
)

// findLastExpected returns the latest instant, up to limit, that a run of one of producers covers. That is limit unless
// each of them has an end_date.
func findLastExpected(producers []producer, limit time.Time) (time.Time, error) {
	var ends []time.Time
	for _, dag := range producers {
		if dag.Schedule.EndDate.IsZero() {
			return limit, nil
		}
		end, err := dag.findLastCovered()
		if err != nil || end.After(limit) {
			return limit, err
		}
		ends = append(ends, end)
	}
	if len(ends) == 0 {
		return limit, nil
	}
	return slices.MaxFunc(ends, time.Time.Compare), nil
}

// findLastCovered returns the last instant that the last run of the dag covers. The dag must have an end_date.
func (p producer) findLastCovered() (time.Time, error) {
	table, err := timetable.New(p.Schedule)
	if err != nil {
		return time.Time{}, err
	}
	last := p.Schedule.EndDate
	// With a data interval, the last run is due only when its interval ends.
	if run, hasTick := table.Latest(table.At(last).RunAfter); hasTick && p.Schedule.Assets == nil {
		last = run.LogicalDate
	}
	if p.scheme != nil && p.scheme.HasTime() {
		last = p.scheme.At(last, "").End.Add(-time.Nanosecond)
	}
	return last, nil
}
