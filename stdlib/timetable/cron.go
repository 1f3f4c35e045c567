package timetable

import (
	"time"

	"dagc/stdlib/value"
)

// cron is a parsed expression. In each bit set, bit n represents the value n.
//
// Its ticks are the instants at which the wall time in loc matches. A wall time that a DST transition skips
// moves forward by the gap. A repeated wall time ticks at its second occurrence, or at both if every hour
// matches.
type cron struct {
	loc                                    *time.Location
	minutes, hours, days, months, weekdays uint64
	lastDay                                bool      // L
	nearestWeekday                         int       // 15W
	nthWeekdays                            [6]uint64 // FRI#3 at 3, L5 at lastWeek
	// matchEitherDayField is true if both day fields are restricted, in which case a match of either suffices.
	matchEitherDayField bool
	hourly              bool
}

const (
	lastWeek = 0
	day      = 24 * time.Hour
	// searchHorizon exceeds the longest gap between matches, which is that of a fifth Monday of February.
	searchHorizon = 50 * 366 * day
)

func hasBit(set uint64, n int) bool { return set>>n&1 != 0 }

func (c *cron) nextTick(from time.Time, dir direction) (nearest time.Time, found bool) {
	// Near a DST transition, wall times and instants are ordered differently, so test every wall time that could
	// map to an instant between from and nearest.
	wall := c.extremeWallTime(from, -dir)
	for {
		var ok bool
		wall, ok = c.nextWallTime(wall, dir)
		if !ok || found && !dir.precedes(wall, c.extremeWallTime(nearest, dir)) {
			return nearest, found
		}
		first, last := value.FindInstants(wall, c.loc)
		if !c.hourly {
			first = last
		}
		for _, t := range [2]time.Time{first, last} {
			if dir.precedes(from, t) && (!found || dir.precedes(t, nearest)) {
				nearest = t
				found = true
			}
		}
		if found && !dir.precedes(wall, c.extremeWallTime(nearest, dir)) {
			return nearest, true
		}
	}
}

// extremeWallTime returns the wall time of t that is furthest in direction dir, among the UTC offsets in
// effect within a day of t.
func (c *cron) extremeWallTime(t time.Time, dir direction) time.Time {
	wallBefore := value.WallClock(t.Add(-day).In(c.loc)).Add(day)
	wallAfter := value.WallClock(t.Add(day).In(c.loc)).Add(-day)
	if dir.precedes(wallBefore, wallAfter) {
		return wallAfter
	}
	return wallBefore
}

// nextWallTime returns the nearest matching wall time strictly after from in direction dir.
func (c *cron) nextWallTime(from time.Time, dir direction) (time.Time, bool) {
	wall := from.Truncate(time.Minute)
	if !dir.precedes(from, wall) {
		wall = wall.Add(time.Duration(dir) * time.Minute)
	}
	for limit := from.Add(time.Duration(dir) * searchHorizon); dir.precedes(wall, limit); {
		unit := time.Hour
		if !c.matchesDay(wall) {
			unit = day
		} else if offset, ok := c.offsetToMinute(wall.Minute(), dir); ok && hasBit(c.hours, wall.Hour()) {
			return wall.Add(offset), true
		}
		if dir == forward {
			wall = wall.Truncate(unit).Add(unit)
		} else {
			wall = wall.Truncate(unit).Add(-time.Minute)
		}
	}
	return time.Time{}, false
}

// offsetToMinute returns the signed duration from the minute from to the nearest matching minute of the same
// hour.
func (c *cron) offsetToMinute(from int, dir direction) (time.Duration, bool) {
	for minute := from; 0 <= minute && minute < 60; minute += int(dir) {
		if hasBit(c.minutes, minute) {
			return time.Duration(minute-from) * time.Minute, true
		}
	}
	return 0, false
}

func (c *cron) matchesDay(wall time.Time) bool {
	year, month, n := wall.Date()
	if !hasBit(c.months, int(month)) {
		return false
	}
	weekday := wall.Weekday()
	monthLength := time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
	matchesDate := hasBit(c.days, n) || c.lastDay && n == monthLength || c.isNearestWeekday(n, weekday, monthLength)
	matchesWeekday := hasBit(c.weekdays|c.nthWeekdays[(n+6)/7], int(weekday)) || n+7 > monthLength && hasBit(c.nthWeekdays[lastWeek], int(weekday))
	return matchesDate && matchesWeekday || c.matchEitherDayField && (matchesDate || matchesWeekday)
}

// isNearestWeekday reports whether day n is the weekday (Monday to Friday) of the same month that is nearest
// to c.nearestWeekday, which is clamped to monthLength.
func (c *cron) isNearestWeekday(n int, weekday time.Weekday, monthLength int) bool {
	targetDay := min(c.nearestWeekday, monthLength)
	switch {
	case targetDay == 0 || weekday == time.Saturday || weekday == time.Sunday:
		return false
	case weekday == time.Friday:
		return n == targetDay || n+1 == targetDay || n+2 == targetDay && targetDay == monthLength
	case weekday == time.Monday:
		return n == targetDay || n-1 == targetDay || n == 3 && targetDay == 1
	default:
		return n == targetDay
	}
}
