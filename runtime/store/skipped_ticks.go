package store

import (
	"fmt"
	"slices"
	"time"
)

// maxSkippedDates bounds SkippedTicks.Dates.
const maxSkippedDates = 20

// SkippedTicks describes the ticks of a dag that created no run because of `overlap = "skip"`.
type SkippedTicks struct {
	Count int `json:"count"`
	// Dates contains the logical dates of the latest ones, the newest first.
	Dates []time.Time `json:"latest_dates"`
}

// Add records the tick with logicalDate.
func (s *SkippedTicks) Add(logicalDate time.Time) {
	s.Count++
	s.Dates = slices.Concat([]time.Time{logicalDate.UTC()}, s.Dates[:min(len(s.Dates), maxSkippedDates-1)])
}

// Remove deletes the tick with logicalDate, if it is in s.Dates.
func (s *SkippedTicks) Remove(logicalDate time.Time) {
	if index := slices.IndexFunc(s.Dates, logicalDate.Equal); index >= 0 {
		s.Count--
		s.Dates = slices.Concat(s.Dates[:index], s.Dates[index+1:])
	}
}

// String returns the count and the latest date, or "" if no tick was skipped.
func (s SkippedTicks) String() string {
	if len(s.Dates) == 0 {
		return ""
	}
	return fmt.Sprintf("%d, the latest for %s", s.Count, s.Dates[0].Format(time.RFC3339))
}
