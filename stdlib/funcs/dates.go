package funcs

import (
	"fmt"
	"strings"
	"time"

	"github.com/ncruces/go-strftime"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// maxDays is more than the days from year 1 to year 9999.
const maxDays = 4_000_000

func dateFuncs() []*Func {
	s := ir.StringType
	t := ir.TimeType
	timeParam := newParam("time", ir.TimeType)
	zone := withCheck(newOptionalParam("timezone", s), func(name string) error {
		_, err := timetable.Location(name)
		return err
	})
	return []*Func{
		newFunc("date", "The time that a date or ISO 8601 text names, or text in a Go layout such as \"02/01/2006\". "+
			"Without an offset it is read in the given timezone, or else the dag's.", parseDate,
			newSignature(t, newStringParam("text"), newOptionalParam("layout", s), zone)),
		newFunc("duration", "The duration that text such as \"90s\", \"1h30m\" or \"7d\" names.", parseDuration,
			newSignature(ir.DurationType, newStringParam("text"))),
		newFunc("ds_add", "A YYYY-MM-DD date moved by some days: `ds_add(ds, -1)` is the day before.", dsAdd,
			newSignature(s, newStringParam("ds"), newIntParam("days"))),
		newFunc("ds_format", "A date rewritten from one strftime format to another: `ds_format(ds, \"%Y-%m-%d\", \"%d/%m/%Y\")`.",
			dsFormat, newSignature(s, newStringParam("text"), newStringParam("from"), withCheck(newStringParam("to"), checkFormat))),
		newFunc("strftime", "A time written with Python's directives, such as \"%Y/%m/%d %H:%M\", "+
			"in the given timezone or else the dag's.", formatTime, newSignature(s, timeParam, withCheck(newStringParam("format"), checkFormat), zone)),
		newFunc("add_days", "The same time of day, some calendar days later. Across a DST transition that is not a multiple of 24h.",
			addDays, newSignature(t, timeParam, newIntParam("days"))),
		newFunc("add_months", "The same day and time, some months later. A day that the month lacks becomes its last.",
			addMonths, newSignature(t, timeParam, newIntParam("months"))),
		newFunc("start_of", "The start of the unit that contains the time, in the dag's timezone. A week starts on Monday.",
			startOf, newSignature(t, timeParam, newParam("unit", ir.EnumOf("minute", "hour", "day", "week", "month", "quarter", "year")))),
		newFunc("unix", "The whole seconds from the start of 1970, UTC, to the time.", adaptUnary(func(t time.Time) int { return int(t.Unix()) }),
			newSignature(ir.IntType, timeParam)),
		newFunc("from_unix", "The time that many seconds after the start of 1970, UTC.", fromUnix, newSignature(t, newIntParam("seconds"))),
	}
}

// resolveTimezone returns the timezone named by the optional argument args[i], or the dag's timezone.
func (budget *Budget) resolveTimezone(args list, i int) (*time.Location, error) {
	if i < len(args) {
		return timetable.Location(args[i].(string))
	}
	return budget.Location, nil
}

func parseDate(budget *Budget, args list) (value.Value, error) {
	loc, err := budget.resolveTimezone(args, 2)
	if err != nil {
		return nil, err
	}
	text := args[0].(string)
	if len(args) == 1 {
		return value.ParseTime(text, loc)
	}
	layout := args[1].(string)
	t, err := time.ParseInLocation(layout, text, loc)
	if err != nil {
		return nil, fmt.Errorf("%s does not match the layout %q, which shows how 2006-01-02 15:04:05 would be written",
			value.Describe(text), layout)
	}
	// Only text without a zone parses differently in UTC. Resolve its DST transitions with FindInstants, not by
	// Go's rule.
	if wallClock, _ := time.ParseInLocation(layout, text, time.UTC); !wallClock.Equal(t) && wallClock.Location() == time.UTC {
		_, t = value.FindInstants(wallClock, loc)
	}
	return t, nil
}

func parseDuration(_ *Budget, args list) (value.Value, error) {
	text := args[0].(string)
	if len(text) > 100 {
		return nil, fmt.Errorf("%s is not a duration", value.Describe(text))
	}
	d, err := ir.ParseDuration(text)
	return d.Std(), err
}

func dsAdd(_ *Budget, args list) (value.Value, error) {
	day, err := time.Parse(time.DateOnly, args[0].(string))
	if err != nil {
		return nil, fmt.Errorf("%s is not a date such as 2026-03-01", value.Describe(args[0]))
	}
	day = day.AddDate(0, 0, clampDays(args[1]))
	if day.Year() < 1 || day.Year() > 9999 {
		return nil, errYearOutOfRange
	}
	return day.Format(time.DateOnly), nil
}

// clampDays limits count so that date arithmetic cannot overflow, while an out-of-range year remains out of
// range.
func clampDays(count value.Value) int { return min(max(count.(int), -maxDays), maxDays) }

func dsFormat(budget *Budget, args list) (value.Value, error) {
	inputFormat := args[1].(string)
	t, err := strftime.Parse(inputFormat, args[0].(string))
	if err != nil {
		return nil, fmt.Errorf("%s does not match the format %q", value.Describe(args[0]), inputFormat)
	}
	// Parse uses the host's timezone if the offset matches it.
	_, offset := t.Zone()
	return budget.strftime(t.In(time.FixedZone("", offset)), args[2].(string))
}

func formatTime(budget *Budget, args list) (value.Value, error) {
	loc, err := budget.resolveTimezone(args, 2)
	if err != nil {
		return nil, err
	}
	return budget.strftime(args[0].(time.Time).In(loc), args[1].(string))
}

func (budget *Budget) strftime(t time.Time, format string) (string, error) {
	if err := budget.ChargeEach(len(format), 1, 16); err != nil {
		return "", err
	}
	if err := checkFormat(format); err != nil {
		return "", err
	}
	return strftime.Format(format, t), nil
}

func checkFormat(format string) error {
	const directives = "aAbBcCdDeFfgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%"
	for remainder := format; strings.Contains(remainder, "%"); remainder = remainder[1:] {
		_, remainder, _ = strings.Cut(remainder, "%")
		directive := remainder
		if strings.HasPrefix(remainder, "-") || strings.HasPrefix(remainder, ":z") {
			remainder = remainder[1:]
		}
		if strings.IndexAny(remainder, directives) != 0 {
			return fmt.Errorf("the format has an unknown directive, %q; write %%%% for a percent sign", "%"+directive[:len(directive)-len(remainder)+findByteOffset(remainder, 1)])
		}
	}
	return nil
}

// adjustWallClock applies adjust to the wall-clock time of t in the dag's timezone.
func (budget *Budget) adjustWallClock(t value.Value, adjust func(wallClock time.Time) time.Time) time.Time {
	wallClock := value.WallClock(t.(time.Time).In(budget.Location))
	if adjusted := adjust(wallClock); !adjusted.Equal(wallClock) {
		_, last := value.FindInstants(adjusted, budget.Location)
		return last
	}
	return t.(time.Time)
}

func addDays(budget *Budget, args list) (value.Value, error) {
	return budget.adjustWallClock(args[0], func(wallClock time.Time) time.Time { return wallClock.AddDate(0, 0, clampDays(args[1])) }), nil
}

func addMonths(budget *Budget, args list) (value.Value, error) {
	return budget.adjustWallClock(args[0], func(wallClock time.Time) time.Time {
		adjusted := wallClock.AddDate(0, clampDays(args[1]), 0)
		if adjusted.Day() != wallClock.Day() {
			return adjusted.AddDate(0, 0, -adjusted.Day())
		}
		return adjusted
	}), nil
}

func startOf(budget *Budget, args list) (value.Value, error) {
	t := args[0].(time.Time).In(budget.Location)
	unit := args[1].(string)
	year, month, day := t.Date()
	hour, minute := 0, 0
	switch unit {
	case "minute":
		hour, minute = t.Hour(), t.Minute()
	case "hour":
		hour = t.Hour()
	case "week":
		day -= (int(t.Weekday()) + 6) % 7
	case "month":
		day = 1
	case "quarter":
		month -= (month - 1) % 3
		day = 1
	case "year":
		month, day = time.January, 1
	}
	first, last := value.FindInstants(time.Date(year, month, day, hour, minute, 0, 0, time.UTC), budget.Location)
	// In an hour repeated by a DST transition, each occurrence is a separate hour, but both belong to one day.
	if (unit == "minute" || unit == "hour") && !last.After(t) {
		return last, nil
	}
	return first, nil
}

func fromUnix(_ *Budget, args list) (value.Value, error) {
	seconds := args[0].(int)
	if days := seconds / 86400; days < -maxDays || days > maxDays {
		return nil, fmt.Errorf("%w; is %d in milliseconds?", errYearOutOfRange, seconds)
	}
	return time.Unix(int64(seconds), 0), nil
}
