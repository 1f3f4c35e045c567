package partition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"dagc/spec/ir"
)

// keySeparator separates the period from the key in a name.
const keySeparator = "|"

const (
	hourLayout = "2006-01-02T15:04Z07:00"
	// exactHourLayout is for the UTC offsets with seconds that timezones had until 1972.
	exactHourLayout = time.RFC3339 + ":00"
	monthLayout     = "2006-01"
	weekFormat      = "%04d-W%02d"
	// minYear and maxYear bound the years that a run's dates may have.
	minYear, maxYear = 1000, 9998
)

// localLayouts are the accepted forms of a period's start that have no UTC offset.
var localLayouts = []string{time.DateOnly, monthLayout, "2006-01-02T15", "2006-01-02T15:04", "2006-01-02T15:04:05", time.DateTime}

// offsetLayouts are the accepted forms that have a UTC offset. The last two are those of a SQL timestamp.
var offsetLayouts = []string{hourLayout, exactHourLayout, time.RFC3339, time.DateTime + "Z07:00", time.DateTime + "Z07"}

// ReadNameField returns the field `partition` of the JSON object data, or "" if that is absent or null. Any value but a
// string is returned as its JSON text, so that Parse accepts a numeric key and rejects the rest.
func ReadNameField(data json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(data, &fields) != nil {
		return ""
	}
	var name string
	if json.Unmarshal(fields["partition"], &name) != nil {
		return string(fields["partition"])
	}
	return name
}

func (s *Scheme) formatPeriod(start time.Time) string {
	switch s.definition.Period {
	case ir.Hourly:
		if _, offsetSeconds := start.Zone(); offsetSeconds%60 != 0 || start.Second() != 0 {
			return start.Format(exactHourLayout)
		}
		return start.Format(hourLayout)
	case ir.Weekly:
		year, week := start.ISOWeek()
		return fmt.Sprintf(weekFormat, year, week)
	case ir.Monthly:
		return start.Format(monthLayout)
	default:
		return start.Format(time.DateOnly)
	}
}

// Parse returns the partition that name identifies. A period is given by its canonical name or by its start, which
// is in the scheme's timezone unless it has a UTC offset.
func (s *Scheme) Parse(name string) (Partition, error) {
	part, err := s.parseName(name)
	if err != nil {
		return Partition{}, fmt.Errorf("%.150q is not a partition: %w", name, err)
	}
	return part, nil
}

func (s *Scheme) parseName(name string) (Partition, error) {
	periodText, key, hasSeparator := strings.Cut(name, keySeparator)
	hasKeys := len(s.Keys()) > 0
	switch {
	case hasSeparator != (s.HasTime() && hasKeys), !s.HasTime() && !hasKeys && name != AllName:
		return Partition{}, s.newFormatError()
	case !s.HasTime():
		key = name
	}
	if hasKeys && !s.HasKey(key) {
		return Partition{}, fmt.Errorf("the keys are %s", formatKeys(s.Keys()))
	}
	if !s.HasTime() {
		return s.At(time.Time{}, key), nil
	}
	start, err := s.parseStart(periodText)
	if err != nil {
		return Partition{}, err
	}
	part := s.At(start, key)
	switch {
	case start.Year() < minYear || start.Year() > maxYear:
		return Partition{}, fmt.Errorf("the year %d is not between %d and %d", start.Year(), minYear, maxYear)
	case !part.Start.Equal(start):
		return Partition{}, fmt.Errorf("that time is inside the partition %s", part.Name)
	}
	return part, nil
}

// parseStart parses the start of a period. It rejects the name of a longer period, such as a day for an hour.
func (s *Scheme) parseStart(text string) (time.Time, error) {
	period := s.definition.Period
	for _, layout := range offsetLayouts {
		if start, err := time.Parse(layout, text); err == nil {
			return start, nil
		}
	}
	if monday, isWeek := parseWeek(text); isWeek && period == ir.Weekly {
		return s.findDayStart(monday), nil
	}
	for _, layout := range localLayouts {
		clock, err := time.Parse(layout, text)
		switch {
		case err != nil, layout == monthLayout && period != ir.Monthly, layout == time.DateOnly && period == ir.Hourly:
		case period != ir.Hourly && clock.Equal(clock.Truncate(24*time.Hour)):
			if start := s.findDayStart(clock); start.Day() == clock.Day() {
				return start, nil
			}
			return time.Time{}, fmt.Errorf("%s skips that day", s.location)
		default:
			return s.resolveLocalTime(clock)
		}
	}
	return time.Time{}, s.newFormatError()
}

// parseWeek returns the Monday of an ISO week, in UTC.
func parseWeek(text string) (monday time.Time, isWeek bool) {
	var year, week int
	if _, err := fmt.Sscanf(text, "%4d-W%2d", &year, &week); err != nil {
		return monday, false
	}
	inFirstWeek := time.Date(year, time.January, 4, 0, 0, 0, 0, time.UTC)
	monday = inFirstWeek.AddDate(0, 0, 7*(week-1)-(int(inFirstWeek.Weekday())+6)%7)
	year, week = monday.ISOWeek()
	return monday, fmt.Sprintf(weekFormat, year, week) == text
}

// resolveLocalTime returns the only instant at which the local clock shows clock, a UTC time.
func (s *Scheme) resolveLocalTime(clock time.Time) (time.Time, error) {
	var instants []time.Time
	for _, shift := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := clock.Add(shift).In(s.location).Zone()
		instant := clock.Add(-time.Duration(offset) * time.Second).In(s.location)
		if _, actualOffset := instant.Zone(); actualOffset == offset {
			instants = append(instants, instant)
		}
	}
	switch {
	case len(instants) == 0:
		return time.Time{}, fmt.Errorf("%s skips that time", s.location)
	case len(instants) == 2 && !instants[0].Equal(instants[1]):
		return time.Time{}, fmt.Errorf("%s has that time twice; write %s or %s",
			s.location, instants[0].Format(hourLayout), instants[1].Format(hourLayout))
	}
	return instants[0], nil
}

func (s *Scheme) newFormatError() error {
	return fmt.Errorf("the partitions are %s, with names like %s", Describe(s.definition), s.FormatExample())
}

// FormatExample returns the name of one partition, for a message.
func (s *Scheme) FormatExample() string {
	var key string
	if len(s.Keys()) > 0 {
		key = s.Keys()[0]
	}
	return s.At(time.Date(2026, time.January, 15, 12, 0, 0, 0, time.UTC), key).Name
}

// Describe returns definition as text, such as "daily in Europe/Paris by key (eu, us)". definition may be nil.
func Describe(definition *ir.Partitioning) string {
	if definition == nil {
		return "not partitioned"
	}
	var parts []string
	if definition.Period != "" {
		parts = append(parts, fmt.Sprintf("%s in %s", definition.Period, definition.Timezone))
	}
	if len(definition.Keys) > 0 {
		parts = append(parts, "by key ("+formatKeys(definition.Keys)+")")
	}
	return cmp.Or(strings.Join(parts, " "), "for all keys")
}

func formatKeys(keys []string) string {
	const maxShown = 10
	if len(keys) > maxShown {
		return fmt.Sprintf("%s and %d more", strings.Join(keys[:maxShown], ", "), len(keys)-maxShown)
	}
	return strings.Join(keys, ", ")
}
