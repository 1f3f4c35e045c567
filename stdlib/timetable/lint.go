package timetable

import (
	"strconv"
	"strings"
	"time"

	"dagc/stdlib/value"
)

// referenceDate replaces the current time for a schedule without a start date, because the compiler does not
// read the clock.
func referenceDate() time.Time { return time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC) }

// NeverFires reports whether a time-based schedule creates no run: its day does not exist, or no tick lies
// between its start and end dates.
func (t *Timetable) NeverFires() bool {
	from := t.schedule.StartDate
	if from.IsZero() {
		if !t.isRecurring() {
			return false
		}
		from = time.Unix(0, 0)
	}
	_, fires := t.findRun(from, forward)
	return t.IsTimeBased() && !fires
}

// FirstExcludedDate returns the first logical date on the day of the end date that is excluded because the
// end date is at midnight.
func (t *Timetable) FirstExcludedDate() (time.Time, bool) {
	end := t.schedule.EndDate.In(t.loc)
	if end.IsZero() || !t.isRecurring() || end.Format(time.TimeOnly) != "00:00:00" {
		return time.Time{}, false
	}
	unbounded := *t
	unbounded.schedule.EndDate = time.Time{}
	run, ok := unbounded.findRun(end.Add(time.Nanosecond), forward)
	return run.LogicalDate, ok && run.LogicalDate.Format(time.DateOnly) == end.Format(time.DateOnly)
}

// ClockChange is a wall time of a cron expression that a DST transition skips or repeats.
type ClockChange struct {
	// WallTime is the time that the expression specifies, such as "2026-03-29 02:30".
	WallTime string
	// Skipped is true if the transition skips the wall time, and false if it repeats it.
	Skipped bool
	// RunsAt is the instant of the tick.
	RunsAt time.Time
}

// frequentHourCount is the number of matching hours per day from which an expression is considered periodic,
// so that no single wall time matters.
const frequentHourCount = 4

// ClockChange returns the first skipped or repeated wall time in the eight years from the start date, or
// from 2026 if that is later. It returns false for an expression with at least frequentHourCount hours.
func (t *Timetable) ClockChange() (ClockChange, bool) {
	c, isCron := t.ticker.(*cron)
	if !isCron || c.hourCount() >= frequentHourCount {
		return ClockChange{}, false
	}
	from := maxTime(t.schedule.StartDate, referenceDate()).In(t.loc)
	limit := from.AddDate(8, 0, 0)
	if end := t.schedule.EndDate; !end.IsZero() && end.Before(limit) {
		limit = end
	}
	for ; from.Before(limit); from = from.Add(day) {
		_, transition := from.ZoneBounds()
		if transition.IsZero() || transition.After(limit) {
			break
		}
		// The wall times between low and high are skipped or repeated.
		low, high := c.extremeWallTime(transition, backward), c.extremeWallTime(transition, forward)
		if wall, ok := c.nextWallTime(low.Add(-time.Nanosecond), forward); ok && wall.Before(high) {
			first, last := value.FindInstants(wall, t.loc)
			return ClockChange{wall.Format("2006-01-02 15:04"), first.Equal(last), last}, true
		}
		from = transition
	}
	return ClockChange{}, false
}

// OversizedStep is a cron step that is longer than its field, so that it matches only its first value.
type OversizedStep struct {
	// Item is the list item that has the step, such as "*/90".
	Item string
	// Unit is the plural unit of the field, and FieldLength the number of its values.
	Unit        string
	FieldLength int
}

// FindOversizedStep returns the first step of the cron expression that is longer than its field.
func (t *Timetable) FindOversizedStep() (OversizedStep, bool) {
	units := [...]string{"minutes", "hours", "days", "months", "days"}
	lengths := [...]int{60, 24, 31, 12, 7}
	words := strings.Fields(t.schedule.Cron)
	for index, word := range words[:min(len(words), len(lengths))] {
		for item := range strings.SplitSeq(word, ",") {
			_, stepText, _ := strings.Cut(item, "/")
			if step, err := strconv.Atoi(stepText); err == nil && step > lengths[index] {
				return OversizedStep{item, units[index], lengths[index]}, true
			}
		}
	}
	return OversizedStep{}, false
}

// maxDisjointSteps bounds the search of IsDisjoint. It covers more than a year of two hourly schedules.
const maxDisjointSteps = 20_000

// IsDisjoint reports whether two repeating schedules have no logical date in common. It searches eight years
// from the later start date, or from 2026, and returns false if either schedule ends before the search does.
func (t *Timetable) IsDisjoint(other *Timetable) bool {
	if !t.isRecurring() || !other.isRecurring() {
		return false
	}
	start := maxTime(maxTime(t.schedule.StartDate, other.schedule.StartDate), referenceDate())
	limit := start.AddDate(8, 0, 0)
	tables := [2]*Timetable{t, other}
	date := start
	for step := 0; step < maxDisjointSteps && date.Before(limit); step++ {
		run, found := tables[step%2].findRun(date, forward)
		if !found || step > 0 && run.LogicalDate.Equal(date) {
			return false
		}
		date = run.LogicalDate
	}
	return true
}
