package partition

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"dagc/stdlib/value"
)

// ParseBound returns the interval [start, end) that text covers as an inclusive bound of a range. text is the name of a
// period, a date, which covers its whole day, or a time.
func (s *Scheme) ParseBound(text string) (start, end time.Time, err error) {
	if !s.HasTime() {
		return start, end, fmt.Errorf("the partitions are %s, so they have no dates", Describe(s.definition))
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		start = s.findDayStart(day)
		end = s.findDayStart(day.AddDate(0, 0, 1))
	} else {
		if start, err = s.parseStart(text); err != nil {
			if start, err = value.ParseTime(text, s.location); err != nil {
				return start, end, fmt.Errorf("%.150q is not a date, a time or the name of a period", text)
			}
		}
		end = start.Add(time.Nanosecond)
	}
	if start.Year() < minYear || start.Year() > maxYear {
		return start, end, fmt.Errorf("the year %d is not between %d and %d", start.Year(), minYear, maxYear)
	}
	return s.At(start, "").Start, s.At(end.Add(-time.Nanosecond), "").End, nil
}

// Select returns the partitions that overlap [from, to) and have one of keys, or any key if keys is empty. It fails if
// there are more than limit.
func (s *Scheme) Select(from, to time.Time, keys []string, limit int) (parts []Partition, err error) {
	for _, key := range keys {
		if !s.HasKey(key) {
			return nil, fmt.Errorf("there is no key %.150q: the partitions are %s", key, Describe(s.definition))
		}
	}
	if len(keys) == 0 {
		keys = s.Keys()
	}
	for part := range s.iterate(from, to, slices.Compact(slices.Sorted(slices.Values(keys)))) {
		if len(parts) == limit {
			return nil, fmt.Errorf("the range has more than %d partitions; choose a shorter one, or fewer keys", limit)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// ExtractKey returns the key in name, the canonical name of one of the scheme's partitions.
func (s *Scheme) ExtractKey(name string) string {
	if !s.HasTime() {
		return name
	}
	_, key, _ := strings.Cut(name, keySeparator)
	return key
}

// IsCoarserThan reports whether the period of s is longer than that of other.
func (s *Scheme) IsCoarserThan(other *Scheme) bool {
	return ComparePeriods(s.definition.Period, other.definition.Period) > 0
}
