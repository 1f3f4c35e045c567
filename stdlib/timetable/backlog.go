package timetable

import (
	"math/bits"
	"time"
)

// CountBacklog counts, up to limit, the runs that are already due when a scheduler first loads the dag at
// now.
func (t *Timetable) CountBacklog(now time.Time, limit int) int {
	first, found := t.First(now)
	if !found || first.RunAfter.After(now) {
		return 0
	}
	if !t.isRecurring() {
		return min(1, limit)
	}
	to := t.latestDueDate(now)
	if end := t.schedule.EndDate; !end.IsZero() && end.Before(to) {
		to = end
	}
	count := 0
	for tick := first.LogicalDate; found && !tick.After(to) && count < limit; {
		count++
		if c, isCron := t.ticker.(*cron); isCron {
			if laterCount, last := c.countRestOfDay(tick); !last.After(to) {
				count += laterCount
				tick = last
			}
		}
		tick, found = t.findLogicalDate(tick.Add(time.Nanosecond), forward)
	}
	return min(count, limit)
}

// countRestOfDay returns the number of ticks after tick on its day, and the day's last tick. Near a DST transition,
// where wall times and instants do not correspond, it returns 0 and tick.
func (c *cron) countRestOfDay(tick time.Time) (count int, last time.Time) {
	local := tick.In(c.loc)
	zoneStart, zoneEnd := local.ZoneBounds()
	if tick.Sub(zoneStart) < 2*day || !zoneEnd.IsZero() && zoneEnd.Sub(tick) < 2*day {
		return 0, tick
	}
	hour, minute, _ := local.Clock()
	hours := (c.hours &^ starBit) >> hour // Bit 0 is the hour of tick.
	minutes := c.minutes &^ starBit
	count = (bits.OnesCount64(hours)-1)*bits.OnesCount64(minutes) + bits.OnesCount64(minutes>>minute) - 1
	minutesToLast := (bits.Len64(hours)-1)*60 + bits.Len64(minutes) - 1 - minute
	return count, tick.Add(time.Duration(minutesToLast) * time.Minute)
}
