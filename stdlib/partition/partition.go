// Package partition names the partitions of an ir.Partitioning, and maps them to those of another.
//
// The periods of a scheme cover all time without gaps or overlaps, in the calendar of its timezone: a day has 23 or
// 25 hours when the clocks change. Each partition has one canonical name. Nothing here reads a clock.
package partition

import (
	"iter"
	"slices"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// AllName is the name of the only partition of a scheme with neither a period nor keys.
const AllName = "all"

// Partition is one period, one key, or one key of one period.
type Partition struct {
	// Name is canonical, such as "2026-03-29T03:00+02:00", "2026-03-29", "2026-W13", "2026-03", "eu" or "2026-03|eu".
	Name string
	// Key is empty in a scheme without keys.
	Key string
	// Start is inclusive and End exclusive. They are zero in a scheme without a period.
	Start, End time.Time
}

// Scheme computes the partitions of one partitioning. It is safe for concurrent use.
type Scheme struct {
	definition *ir.Partitioning
	location   *time.Location
}

// NewScheme returns the scheme of definition, which must not be nil.
func NewScheme(definition *ir.Partitioning) (*Scheme, error) {
	location, err := timetable.Location(definition.Timezone)
	if err != nil {
		return nil, err
	}
	return &Scheme{definition: definition, location: location}, nil
}

// HasTime reports whether the scheme has a period.
func (s *Scheme) HasTime() bool { return s.definition.Period != "" }

// Keys returns the sorted keys of the scheme. The caller must not modify them.
func (s *Scheme) Keys() []string { return s.definition.Keys }

// HasKey reports whether key is one of the scheme's keys.
func (s *Scheme) HasKey(key string) bool {
	_, isFound := slices.BinarySearch(s.Keys(), key)
	return isFound
}

// Location returns the timezone in which periods start.
func (s *Scheme) Location() *time.Location { return s.location }

// At returns the partition of key that contains instant. It ignores an argument that the scheme does not divide by.
func (s *Scheme) At(instant time.Time, key string) Partition {
	var period Partition
	if !s.HasTime() {
		period.Name = AllName
	} else {
		period.Start, period.End = s.findBounds(instant.In(s.location))
		period.Name = s.formatPeriod(period.Start)
	}
	return s.attachKey(period, key)
}

func (s *Scheme) attachKey(period Partition, key string) Partition {
	switch {
	case len(s.Keys()) == 0:
		return period
	case s.HasTime():
		return Partition{Name: period.Name + keySeparator + key, Key: key, Start: period.Start, End: period.End}
	default:
		return Partition{Name: key, Key: key}
	}
}

// Range yields the partitions that overlap [from, to), by time and then by key. Without a period it yields each key.
func (s *Scheme) Range(from, to time.Time) iter.Seq[Partition] { return s.iterate(from, to, s.Keys()) }

func (s *Scheme) iterate(from, to time.Time, keys []string) iter.Seq[Partition] {
	if len(keys) == 0 {
		keys = []string{""}
	}
	periods := Scheme{definition: &ir.Partitioning{Period: s.definition.Period}, location: s.location}
	return func(yield func(Partition) bool) {
		for instant := from; !s.HasTime() || instant.Before(to); {
			period := periods.At(instant, "")
			for _, key := range keys {
				if !yield(s.attachKey(period, key)) {
					return
				}
			}
			if !s.HasTime() {
				return
			}
			instant = period.End
		}
	}
}

// Overlapping returns the partitions that overlap other, which may belong to another scheme: those that intersect
// its period, and have its key if both have keys. These are the inputs of other, or its dependents.
func (s *Scheme) Overlapping(other Partition) []Partition {
	keys := s.Keys()
	if other.Key != "" && len(keys) > 0 {
		if !s.HasKey(other.Key) {
			return nil
		}
		keys = []string{other.Key}
	}
	return slices.Collect(s.iterate(other.Start, other.End, keys))
}

// findBounds returns the start and the end of the period that contains local.
func (s *Scheme) findBounds(local time.Time) (start, end time.Time) {
	year, month, day := local.Date()
	var monthCount, dayCount int
	switch s.definition.Period {
	case ir.Hourly:
		return findHourBounds(local)
	case ir.Daily:
		dayCount = 1
	case ir.Weekly:
		day -= (int(local.Weekday()) + 6) % 7
		dayCount = 7
	case ir.Monthly:
		day = 1
		monthCount = 1
	}
	first := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	start = s.findDayStart(first)
	end = s.findDayStart(first.AddDate(0, monthCount, dayCount))
	if !end.After(local) { // The clocks went back across midnight, after the next period had started.
		return end, s.findDayStart(first.AddDate(0, 2*monthCount, 2*dayCount))
	}
	return start, end
}

// findHourBounds returns the bounds of the hour that contains local. A change of the UTC offset also ends an hour.
func findHourBounds(local time.Time) (start, end time.Time) {
	_, offsetSeconds := local.Zone()
	offset := time.Duration(offsetSeconds) * time.Second
	start = local.Add(offset).Truncate(time.Hour).Add(-offset)
	end = start.Add(time.Hour)
	zoneStart, zoneEnd := local.ZoneBounds()
	if _, startOffset := start.Zone(); startOffset != offsetSeconds {
		start = zoneStart
	}
	if _, endOffset := end.Add(-time.Nanosecond).Zone(); endOffset != offsetSeconds {
		end = zoneEnd
	}
	return start, end
}

// findDayStart returns the first instant at which the local clock shows midnight, a UTC time, or a later time.
func (s *Scheme) findDayStart(midnight time.Time) time.Time {
	before := midnight.Add(-24 * time.Hour).In(s.location)
	_, offsetBefore := before.Zone()
	start := midnight.Add(-time.Duration(offsetBefore) * time.Second).In(s.location)
	_, offsetAfter := start.Zone()
	if offsetAfter == offsetBefore {
		return start
	}
	transition, _ := start.ZoneBounds()
	start = midnight.Add(-time.Duration(offsetAfter) * time.Second).In(s.location)
	if start.Before(transition) { // The clocks skipped midnight.
		return transition
	}
	return start
}
