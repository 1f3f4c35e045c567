package timetable

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"
)

// CronError is an error in a cron expression.
type CronError struct {
	Message string
	// Start and End are the byte range of the invalid field, or of the whole text.
	Start, End int
}

func (e *CronError) Error() string { return e.Message }

// ValidateCron returns a *CronError unless text is a preset such as "@daily" or
// five valid fields. An expression that never fires is valid: see NeverFires.
func ValidateCron(text string) error {
	_, err := parseCron(text, time.UTC)
	return err
}

// Preset is a name for a cron expression.
type Preset struct{ Name, Cron string }

// Presets lists the presets.
var Presets = []Preset{
	{"@hourly", "0 * * * *"}, {"@daily", "0 0 * * *"}, {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
	{"@monthly", "0 0 1 * *"}, {"@quarterly", "0 0 1 */3 *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"},
}

// parseCron parses Airflow's cron dialect: the standard syntax, plus `L`, `W`, `#`, wrapping ranges and 7 for Sunday.
func parseCron(text string, loc *time.Location) (*cron, error) {
	texts, err := splitCronFields(text)
	if err != nil {
		return nil, &CronError{err.Error(), 0, len(text)}
	}
	var starts [5]int
	newFieldError := func(index int, err error) error {
		return &CronError{err.Error(), starts[index], min(starts[index]+len(texts[index]), len(text))}
	}
	c := &cron{loc: loc}
	end := 0
	for i, set := range []*uint64{&c.minutes, &c.hours, &c.days, &c.months, &c.weekdays} {
		starts[i] = end + max(strings.Index(text[end:], texts[i]), 0)
		end = min(starts[i]+len(texts[i]), len(text))
		if *set, err = c.parseField(i, strings.ToLower(texts[i])); err != nil {
			return nil, newFieldError(i, err)
		}
	}
	// As in Airflow, a field that lists every day counts as `*` only if the other day field contains a `*` too.
	isUnrestricted := func(set uint64, size int, otherField string) bool {
		return set&starBit != 0 || bits.OnesCount64(set) == size && strings.Contains(otherField, "*")
	}
	c.matchEitherDayField = !isUnrestricted(c.days, 31, texts[weekdayField]) &&
		!isUnrestricted(c.weekdays, 7, texts[dayField])
	c.hourly = c.hourCount() == 24
	// Airflow rejects these combinations or silently ignores a part of them, so no interpretation is safe.
	switch {
	case c.nearestWeekday != 0 && (c.matchEitherDayField || strings.Contains(texts[dayField], ",")):
		return nil, newFieldError(dayField, errors.New("a day with `W` must stand alone, with `*` for the day of the week"))
	case c.nthWeekdays != [6]uint64{} && (c.matchEitherDayField || c.weekdays != 0):
		return nil, newFieldError(weekdayField,
			errors.New("a day of the week with `#` or `L` goes only with others like it, and with `*` for the day of the month"))
	}
	return c, nil
}

func (c *cron) hourCount() int { return bits.OnesCount64(c.hours &^ starBit) }

func splitCronFields(text string) ([]string, error) {
	texts := strings.Fields(text)
	switch {
	case len(texts) > 0 && strings.HasPrefix(texts[0], "@"):
		for _, preset := range Presets {
			if len(texts) == 1 && strings.EqualFold(texts[0], preset.Name) {
				return strings.Fields(preset.Cron), nil
			}
		}
		return nil, fmt.Errorf("there is no preset %.40q; use @once, @hourly, @daily, @weekly, @monthly, @quarterly, @yearly or a duration such as 90m", text)
	case strings.Contains(text, "TZ="):
		return nil, errors.New("a cron expression names no timezone; set the dag's `timezone`")
	case len(texts) == 6:
		return nil, errors.New("a cron expression has 5 fields, and none for seconds or years; to run more often than each minute, use a duration such as 30s")
	case len(texts) != 5:
		return nil, fmt.Errorf("a cron expression has 5 fields (minute, hour, day of the month, month, day of the week), and this has %d", len(texts))
	}
	return texts, nil
}

// parseField returns the bit set of the field at index. It stores items with `L`, `W` or `#` in c instead.
func (c *cron) parseField(index int, text string) (uint64, error) {
	parseItem := fields[index].parseItem
	switch index {
	case dayField:
		parseItem = c.parseDayItem
	case weekdayField:
		parseItem = c.parseWeekdayItem
	}
	if text == "?" && (index == dayField || index == weekdayField) {
		text = "*"
	}
	var set uint64
	for item := range strings.SplitSeq(text, ",") {
		itemSet, err := parseItem(item)
		if err != nil {
			return 0, err
		}
		set |= itemSet
	}
	return set, nil
}

func (c *cron) parseDayItem(item string) (uint64, error) {
	if item == "l" {
		c.lastDay = true
		return 0, nil
	}
	if day := strings.Trim(item, "w"); len(day) == len(item)-1 {
		n, err := fields[dayField].parseValue(day)
		c.nearestWeekday = n
		return 0, err
	}
	return fields[dayField].parseItem(strings.Replace(item, "-l", "-31", 1))
}

func (c *cron) parseWeekdayItem(item string) (uint64, error) {
	days, weekText, isNth := strings.Cut(item, "#")
	week, _ := strconv.Atoi(weekText)
	lastDays, isLast := strings.CutPrefix(item, "l")
	switch {
	case isNth && (week < 1 || week > 5):
		return 0, fmt.Errorf("a month has weeks 1 to 5, so `#%.20s` names none; write L5 for the last Friday", weekText)
	case !isNth && isLast:
		days = lastDays
		week = lastWeek
	case !isNth:
		return fields[weekdayField].parseItem(item)
	}
	set, err := fields[weekdayField].parseItem(days)
	c.nthWeekdays[week] |= set
	return 0, err
}
