// Package timetable computes the runs of an ir.Schedule and their dates.
//
// It does not read the clock: the current time is always an argument. Each tick produces one run, logical
// dates strictly increase, and the intervals of successive ticks are contiguous, even across DST
// transitions. Times are returned in the dag's timezone.
package timetable

import (
	"errors"
	"iter"
	"slices"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// Run contains the dates of a run.
type Run struct {
	LogicalDate   time.Time `json:"logical_date"`
	IntervalStart time.Time `json:"interval_start"`
	IntervalEnd   time.Time `json:"interval_end"`
	// RunAfter is when the run is due.
	RunAfter time.Time `json:"run_after"`
}

// In returns r with its dates converted to loc.
func (r Run) In(loc *time.Location) Run {
	return Run{r.LogicalDate.In(loc), r.IntervalStart.In(loc), r.IntervalEnd.In(loc), r.RunAfter.In(loc)}
}

// Timetable is a validated schedule. It is immutable.
type Timetable struct {
	schedule ir.Schedule
	loc      *time.Location
	ticker   ticker
	// usesDataInterval is true if a run's logical date is the start of its interval.
	usesDataInterval bool
}

// New validates s. A schedule without a cron expression, duration or @once is valid, and has no time-based
// runs.
func New(s ir.Schedule) (*Timetable, error) {
	loc, err := Location(s.Timezone)
	if err != nil {
		return nil, err
	}
	t := &Timetable{schedule: s, loc: loc, ticker: emptyTicker{}}
	switch {
	case s.Cron != "":
		if t.ticker, err = parseCron(s.Cron, loc); err != nil {
			return nil, err
		}
	case len(s.Crons) > 0:
		if t.ticker, err = parseCronList(s.Crons, loc); err != nil {
			return nil, err
		}
	case s.Every < 0:
		return nil, errors.New("the duration of a schedule must be positive")
	case s.Every > 0 && s.StartDate.IsZero():
		return nil, errors.New("a schedule that is a duration needs a start_date to count from")
	case s.Every > 0:
		t.ticker = periodicTicker{s.StartDate, s.Every.Std()}
	case s.Once && !s.StartDate.IsZero():
		t.ticker = singleTicker{s.StartDate}
	}
	t.usesDataInterval = s.Timetable == ir.IntervalTimetable && t.isRecurring()
	return t, nil
}

func (t *Timetable) isRecurring() bool {
	return t.schedule.Cron != "" || len(t.schedule.Crons) > 0 || t.schedule.Every > 0
}

// Location returns the dag's timezone.
func (t *Timetable) Location() *time.Location { return t.loc }

// IsTimeBased reports whether the schedule has ticks. A continuous schedule has none.
func (t *Timetable) IsTimeBased() bool { return t.isRecurring() || t.schedule.Once }

// First returns the first run of a scheduler that has no history at now. It may
// not be due yet. Without catch-up or a start date it is the latest that is due.
func (t *Timetable) First(now time.Time) (Run, bool) {
	s := t.schedule
	switch {
	case s.Continuous:
		return t.findContinuousRun(nil, now)
	case s.Once && s.StartDate.IsZero():
		return t.ManualRun(now), s.EndDate.IsZero() || !now.After(s.EndDate)
	case !s.StartDate.IsZero() && (s.Catchup || s.Once):
		return t.findRun(s.StartDate, forward)
	default:
		return t.findRun(t.latestDueDate(now), forward)
	}
}

// Next returns the run that a scheduler creates at now if last was its last scheduled run, under this
// schedule or an earlier one. Without catch-up it skips all due runs but the latest.
func (t *Timetable) Next(last Run, now time.Time) (Run, bool) {
	if t.schedule.Continuous {
		return t.findContinuousRun(&last, now)
	}
	if !t.isRecurring() {
		return Run{}, false
	}
	from := last.LogicalDate.Add(time.Nanosecond)
	if t.usesDataInterval && last.IntervalEnd.After(from) {
		from = maxTime(from, t.floorTick(last.IntervalEnd))
	}
	if !t.schedule.Catchup {
		from = maxTime(from, t.latestDueDate(now))
	}
	return t.findRun(from, forward)
}

// Upcoming returns the runs that a scheduler with no history at now would create. For a continuous schedule, only
// the first is known.
func (t *Timetable) Upcoming(now time.Time) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for run, ok := t.First(now); ok && yield(run) && !t.schedule.Continuous; {
			run, ok = t.Next(run, now)
		}
	}
}

// Between returns the runs whose logical dates are in the closed range [from, to], whether or not they are
// due.
func (t *Timetable) Between(from, to time.Time) iter.Seq[Run] {
	return func(yield func(Run) bool) {
		for run, ok := t.findRun(from, forward); ok && !run.LogicalDate.After(to) && yield(run); {
			run, ok = t.findRun(run.LogicalDate.Add(time.Nanosecond), forward)
		}
	}
}

// Latest returns the last run of the schedule that is due at now.
func (t *Timetable) Latest(now time.Time) (Run, bool) {
	return t.findRun(t.latestDueDate(now), backward)
}

// IsLatest reports whether no run after logicalDate is due at now.
func (t *Timetable) IsLatest(logicalDate, now time.Time) bool {
	latest, ok := t.Latest(now)
	return !ok || !latest.LogicalDate.After(logicalDate)
}

// ForDate returns the run for `--date`. A date without a time means that day's first tick, or its midnight
// if it has none. The start, end and skipped dates do not apply.
func (t *Timetable) ForDate(text string) (Run, error) {
	date, err := value.ParseTime(text, t.loc)
	if err != nil {
		return Run{}, err
	}
	if _, isDateOnly := value.ParseDate(text, t.loc); isDateOnly {
		if tick, ok := t.ticker.nextTick(date.Add(-time.Nanosecond), forward); ok && tick.Before(t.startOfDay(date, 1)) {
			date = tick
		}
	}
	return t.At(date), nil
}

// At returns the run with the logical date date. Its interval starts at the previous tick or, with a
// data_interval timetable, ends at the next tick.
func (t *Timetable) At(date time.Time) Run {
	if t.usesDataInterval {
		end := t.nextTickOrSelf(date, forward)
		return Run{date, date, end, end}.In(t.loc)
	}
	return Run{date, t.nextTickOrSelf(date, backward), date, date}.In(t.loc)
}

// ManualRun returns the dates of a run that a user or an asset triggers at now. With a data_interval
// timetable it covers the last interval that has ended.
func (t *Timetable) ManualRun(now time.Time) Run {
	if t.usesDataInterval {
		return Run{now, t.latestDueDate(now), t.floorTick(now), now}.In(t.loc)
	}
	return t.At(now)
}

// ParseRange parses the bounds of a range of logical dates for Between. If toText has no time, the range
// includes that whole day.
func (t *Timetable) ParseRange(fromText, toText string) (from, to time.Time, err error) {
	if from, err = value.ParseTime(fromText, t.loc); err != nil {
		return from, to, err
	}
	if to, err = value.ParseTime(toText, t.loc); err != nil {
		return from, to, err
	}
	if _, isDateOnly := value.ParseDate(toText, t.loc); isDateOnly {
		to = t.startOfDay(to, 1).Add(-time.Nanosecond)
	}
	if to.Before(from) {
		err = errors.New("the range of dates ends before it starts")
	}
	return from, to, err
}

// findRun returns the nearest run whose logical date is at or after from in direction dir.
func (t *Timetable) findRun(from time.Time, dir direction) (Run, bool) {
	tick, found := t.findLogicalDate(from, dir)
	if !found {
		return Run{}, false
	}
	return t.At(tick), true
}

// findLogicalDate returns the logical date of the run that findRun returns.
func (t *Timetable) findLogicalDate(from time.Time, dir direction) (time.Time, bool) {
	s := t.schedule
	if dir == forward {
		from = maxTime(from, s.StartDate)
	} else if !s.EndDate.IsZero() && from.After(s.EndDate) {
		from = s.EndDate
	}
	for from = from.Add(-time.Duration(dir)); ; {
		tick, ok := t.ticker.nextTick(from, dir)
		if !ok || tick.Before(s.StartDate) || !s.EndDate.IsZero() && tick.After(s.EndDate) || tick.Year() >= 9999 {
			return time.Time{}, false
		}
		if !t.isSkipped(tick) {
			return tick, true
		}
		// Skip the rest of the day, and at least this tick if a DST transition moves the clock back across midnight.
		from = t.startOfDay(tick, 0)
		if dir == forward {
			from = maxTime(tick, t.startOfDay(tick, 1).Add(-time.Nanosecond))
		}
	}
}

func (t *Timetable) isSkipped(tick time.Time) bool {
	if len(t.schedule.SkipDates) == 0 {
		return false
	}
	_, skipped := slices.BinarySearch(t.schedule.SkipDates, tick.In(t.loc).Format(time.DateOnly))
	return skipped
}

// startOfDay returns the first instant of the day that is days after the day of instant.
func (t *Timetable) startOfDay(instant time.Time, days int) time.Time {
	first, _ := value.FindInstants(value.WallClock(instant.In(t.loc)).Truncate(day).AddDate(0, 0, days), t.loc)
	return first
}

// nextTickOrSelf returns the nearest tick of a recurring schedule after from in direction dir, or from if
// there is none.
func (t *Timetable) nextTickOrSelf(from time.Time, dir direction) time.Time {
	if tick, ok := t.ticker.nextTick(from, dir); ok && t.isRecurring() {
		return tick
	}
	return from
}

// floorTick returns the last tick that is not after instant, or instant if there is none.
func (t *Timetable) floorTick(instant time.Time) time.Time {
	if tick := t.nextTickOrSelf(instant.Add(time.Nanosecond), backward); tick.Before(instant) {
		return tick
	}
	return instant
}

// latestDueDate returns the logical date of the last tick that is due at now.
func (t *Timetable) latestDueDate(now time.Time) time.Time {
	if t.usesDataInterval {
		return t.nextTickOrSelf(t.floorTick(now), backward)
	}
	return t.floorTick(now)
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
