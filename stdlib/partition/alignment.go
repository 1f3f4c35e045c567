package partition

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"dagc/spec/ir"
)

// MaxOverlapCount is the maximum number of partitions of one scheme that may overlap one partition of another.
const MaxOverlapCount = 100_000

// maxHourCounts contains the maximum length of each period.
var maxHourCounts = map[ir.Period]int{ir.Hourly: 1, ir.Daily: 25, ir.Weekly: 7*24 + 1, ir.Monthly: 31*24 + 1}

// ComparePeriods orders periods by length. The empty period is the shortest.
func ComparePeriods(a, b ir.Period) int { return maxHourCounts[a] - maxHourCounts[b] }

// CheckDependency returns an error unless each partition of consumer has a finite, non-empty set of input
// partitions, and the periods of one scheme nest in those of the other.
func CheckDependency(input, consumer *Scheme) error {
	if input.HasTime() != consumer.HasTime() {
		return errors.New("only one of them has a period")
	}
	if index := slices.IndexFunc(consumer.Keys(), func(key string) bool { return !input.HasKey(key) }); index >= 0 && len(input.Keys()) > 0 {
		return fmt.Errorf("only one of them has the key %q", consumer.Keys()[index])
	}
	if max(countOverlaps(input, consumer), countOverlaps(consumer, input)) > MaxOverlapCount {
		return fmt.Errorf("one partition would correspond to more than %d others", MaxOverlapCount)
	}
	if !input.HasTime() {
		return nil
	}
	shorter := slices.MinFunc([]ir.Period{input.definition.Period, consumer.definition.Period}, ComparePeriods)
	if shorter == ir.Weekly && input.definition.Period != consumer.definition.Period {
		return errors.New("a week can span two months")
	}
	return CheckTimezones(shorter, input.location, consumer.location)
}

// countOverlaps estimates the maximum number of partitions of s that overlap one partition of other.
func countOverlaps(s, other *Scheme) int {
	count := 1
	if s.HasTime() {
		count += maxHourCounts[other.definition.Period] / maxHourCounts[s.definition.Period]
	}
	if len(other.Keys()) == 0 {
		count *= max(1, len(s.Keys()))
	}
	return count
}

// CheckTimezones returns an error unless period starts at the same instants in a and b. It compares a fixed range of
// years, so that the result does not depend on the clock.
func CheckTimezones(period ir.Period, a, b *time.Location) error {
	const firstYear, lastYear, secondsPerHour = 2024, 2036, 3600
	for instant := time.Date(firstYear, time.January, 1, 0, 0, 0, 0, time.UTC); instant.Year() <= lastYear; {
		_, offsetA := instant.In(a).Zone()
		_, offsetB := instant.In(b).Zone()
		if period == ir.Hourly && (offsetA-offsetB)%secondsPerHour != 0 {
			return fmt.Errorf("hours start at different times in %s and %s", a, b)
		} else if period != ir.Hourly && offsetA != offsetB {
			return fmt.Errorf("days start at different times in %s and %s", a, b)
		}
		next := instant.AddDate(1, 0, 0)
		for _, location := range []*time.Location{a, b} {
			if _, zoneEnd := instant.In(location).ZoneBounds(); zoneEnd.After(instant) && zoneEnd.Before(next) {
				next = zoneEnd
			}
		}
		instant = next
	}
	return nil
}
