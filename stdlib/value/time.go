package value

import (
	"fmt"
	"strings"
	"time"
)

var (
	dateLayouts  = []string{time.DateOnly, "20060102"}
	clockLayouts = []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15", "20060102T150405", "20060102T1504"}
	zoneLayouts  = []string{"Z07:00", "Z0700", "Z07"}
)

// ParseTime parses a date or an ISO 8601 time, and returns it in loc. Text without an offset is a wall-clock
// time in loc; a date is the start of that day.
func ParseTime(text string, loc *time.Location) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.In(loc), nil
	}
	if day, ok := ParseDate(text, loc); ok {
		return day, nil
	}
	if len(text) < 64 {
		iso := strings.Replace(strings.Replace(text, " ", "T", 1), " ", "", 1)
		for _, clock := range clockLayouts {
			if wall, err := time.Parse(clock, iso); err == nil {
				_, last := FindInstants(wall, loc)
				return last, nil
			}
			for _, zone := range zoneLayouts {
				if t, err := time.Parse(clock+zone, iso); err == nil {
					return t.In(loc), nil
				}
			}
		}
	}
	return time.Time{}, fmt.Errorf("%s is not a real date or time, such as 2026-03-01 or 2026-03-01T06:30:00", Quote(text))
}

// ParseDate parses a date without a time of day, and returns the start of that day in loc.
func ParseDate(text string, loc *time.Location) (time.Time, bool) {
	for _, layout := range dateLayouts {
		if len(text) != len(layout) {
			continue
		}
		if wall, err := time.Parse(layout, text); err == nil {
			first, _ := FindInstants(wall, loc)
			return first, true
		}
	}
	return time.Time{}, false
}

// WallClock returns the wall-clock time of t as a time in UTC, where date arithmetic is unaffected by DST
// transitions.
func WallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// FindInstants returns the instants at which the wall-clock time in loc equals wall, which is a time in UTC.
// first and last differ only if a transition repeats that time. A time that a transition skips is moved
// forward by the length of the gap.
func FindInstants(wall time.Time, loc *time.Location) (first, last time.Time) {
	// No UTC offset is this large, and no zone has two transitions within this interval.
	const probeDistance = 24 * time.Hour
	resolveWithOffsetAt := func(probe time.Duration) (time.Time, bool) {
		_, offset := wall.Add(probe).In(loc).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(loc)
		return t, WallClock(t).Equal(wall)
	}
	before, isBeforeValid := resolveWithOffsetAt(-probeDistance)
	after, isAfterValid := resolveWithOffsetAt(probeDistance)
	switch {
	case !isAfterValid:
		return before, before
	case !isBeforeValid:
		return after, after
	default:
		return before, after
	}
}

func formatTime(t time.Time) (string, error) {
	if _, offset := t.Zone(); offset%60 != 0 {
		t = t.UTC() // RFC 3339 cannot write the seconds of an offset.
	}
	if t.Year() < 0 || t.Year() > 9999 {
		return "", fmt.Errorf("the year %d is out of range", t.Year())
	}
	return t.Format(time.RFC3339Nano), nil
}
