package airflow

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"dagc/spec/ir"
)

const (
	day             = 24 * time.Hour
	wallClockLayout = "%Y-%m-%dT%H:%M:%S"
)

// timestampLayouts contains the formats of Airflow's timestamps, which are both context names and filters.
var timestampLayouts = map[string]string{
	"ds": "%Y-%m-%d", "ds_nodash": "%Y%m%d", "ts": wallClockLayout + "%:z", "ts_nodash": "%Y%m%dT%H%M%S", "ts_nodash_with_tz": "%Y%m%dT%H%M%S%z",
}

// translateDateName translates a name of the context that is a time, or is made from one. Airflow's are all in UTC.
func (d *dag) translateDateName(key string) (expr, bool) {
	newTimeExpr := func(code string) expr { return expr{kind: ir.KindTime, code: code, zone: "UTC"} }
	start, end := newTimeExpr("data_interval_start"), newTimeExpr("data_interval_end")
	if !d.hasIntervals {
		start = newTimeExpr("logical_date")
		end = newTimeExpr("logical_date")
	}
	switch key {
	case "logical_date", "execution_date":
		return newTimeExpr("logical_date"), true
	case "prev_execution_date":
		return newTimeExpr(d.previousDateCode), d.previousDateCode != ""
	case "data_interval_start":
		return start, true
	case "data_interval_end", "next_execution_date", "run_after":
		return end, key != "next_execution_date" || d.hasIntervals || !d.Schedule.isPeriodic()
	}
	if layout := timestampLayouts[key]; layout != "" {
		if d.location == time.UTC && isBuiltin(key) {
			return expr{kind: ir.KindString, code: key}, true
		} else if d.location == time.UTC {
			return d.strftime(newTimeExpr("logical_date"), layout), true
		}
		return d.declareLet("utc_"+key, d.strftime(newTimeExpr("logical_date"), layout)), true
	}
	relativePrefix, layoutName, _ := strings.Cut(key, "_")
	if layoutName != "ds" && layoutName != "ds_nodash" {
		return expr{}, false
	}
	switch relativePrefix {
	case "yesterday":
		return d.strftime(newInfix(ir.KindTime, newTimeExpr("logical_date"), "-", newConstant(day)), timestampLayouts[layoutName]), true
	case "tomorrow":
		return d.strftime(newInfix(ir.KindTime, newTimeExpr("logical_date"), "+", newConstant(day)), timestampLayouts[layoutName]), true
	case "next":
		return d.strftime(end, timestampLayouts[layoutName]), d.hasIntervals || !d.Schedule.isPeriodic()
	case "prev":
		return d.strftime(newTimeExpr(d.previousDateCode), timestampLayouts[layoutName]), d.previousDateCode != ""
	}
	return expr{}, false
}

func (d *dag) strftime(x expr, layout string) expr {
	if x.zone == d.location.String() {
		return formatExpr(ir.KindString, "strftime(%s, %s)", x, quote(layout))
	}
	return formatExpr(ir.KindString, "strftime(%s, %s, %s)", x, quote(layout), quote(x.zone))
}

// parseTime parses text in the format wallClockLayout, in timezone zone.
func (d *dag) parseTime(text expr, zone string) expr {
	x := formatExpr(ir.KindTime, "date(%s)", text)
	if zone != d.location.String() {
		x = formatExpr(ir.KindTime, `date(%s, "2006-01-02T15:04:05", %s)`, text, quote(zone))
	}
	x.zone = zone
	return x
}

var strftimeDirectives = map[string]string{"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M", "second": "%S"}

func (j jinjaTranslator) translateTimeField(x expr, key string) expr {
	if key == "int_timestamp" {
		return formatExpr(ir.KindInt, "unix(%s)", x)
	}
	directive := strftimeDirectives[key]
	if directive == "" {
		panicUnsupported("a template reads `%s` of a time", key)
	}
	return formatExpr(ir.KindInt, "int(%s)", j.dag.strftime(x, directive))
}

var durationUnits = map[string]time.Duration{"weeks": 7 * day, "days": day, "hours": time.Hour, "minutes": time.Minute, "seconds": time.Second}

// translateTimedelta translates the arguments of a timedelta.
func translateTimedelta(args arguments) expr {
	names := []string{"days", "seconds", "microseconds", "milliseconds", "minutes", "hours", "weeks"}
	total := newConstant(time.Duration(0))
	for i, count := range args.bindTo(names...) {
		n, isInt := count.value.(int)
		switch unit := durationUnits[names[i]]; {
		case count.isNil():
		case unit == 0:
			panicUnsupported("a template counts %s", names[i])
		case isInt && total.isConstant:
			total = newConstant(total.value.(time.Duration) + time.Duration(n)*unit)
		default:
			total = newInfix(ir.KindDuration, total, "+", newInfix(ir.KindDuration, count, "*", newConstant(unit)))
		}
	}
	return total
}

// unitStartLayouts contains the format of the start of each unit of the calendar.
var unitStartLayouts = map[string]string{
	"year": "%Y-01-01T00:00:00", "month": "%Y-%m-01T00:00:00", "day": "%Y-%m-%dT00:00:00", "hour": "%Y-%m-%dT%H:00:00", "minute": "%Y-%m-%dT%H:%M:00",
}

func (j jinjaTranslator) translateTimeMethod(x expr, method string, args arguments) expr {
	d := j.dag
	layout := map[string]string{
		"isoformat": timestampLayouts["ts"], "to_date_string": timestampLayouts["ds"], "date": timestampLayouts["ds"], "to_datetime_string": "%Y-%m-%d %H:%M:%S", "to_time_string": "%H:%M:%S",
	}[method]
	switch method {
	case "strftime":
		layout = requireConstant[string](args.bindTo("format")[0])
	case "format":
		layout = convertPendulumFormat(requireConstant[string](args.bindTo("fmt")[0]))
	case "in_timezone", "in_tz", "astimezone":
		x.zone = requireConstant[string](args.bindTo("tz")[0])
		return x
	case "timestamp":
		return formatExpr(ir.KindFloat, "float(unix(%s))", x)
	case "isoweekday":
		return formatExpr(ir.KindInt, "int(%s)", d.strftime(x, "%u"))
	case "weekday":
		return newArithmetic(j.translateTimeMethod(x, "isoweekday", args), "-", newConstant(1))
	case "add", "subtract":
		return d.translateTimeShift(x, map[string]string{"add": "+", "subtract": "-"}[method], args)
	case "start_of":
		unit := requireConstant[string](args.bindTo("unit")[0])
		if x.zone == d.location.String() {
			return expr{kind: ir.KindTime, code: formatExpr("", "start_of(%s, %s)", x, quote(unit)).code, zone: x.zone}
		} else if unitStartLayouts[unit] != "" {
			return d.parseTime(d.strftime(x, unitStartLayouts[unit]), x.zone)
		}
	case "replace":
		format := wallClockLayout
		args.bindTo(append(slices.Collect(maps.Keys(strftimeDirectives)), "microsecond")...)
		for part, number := range args.named {
			if part != "microsecond" {
				format = strings.Replace(format, strftimeDirectives[part], fmt.Sprintf("%02d", requireConstant[int](number)), 1)
			}
		}
		return d.parseTime(d.strftime(x, format), x.zone)
	default:
		args.bindTo()
	}
	if layout == "" {
		panicUnsupported("a template calls `%s` on a time", method)
	}
	return d.strftime(x, layout)
}

// translateTimeShift translates pendulum's add and subtract, whose days and months follow the calendar.
func (d *dag) translateTimeShift(x expr, sign string, args arguments) expr {
	for _, unit := range []string{"months", "days"} {
		count, isSupplied := args.named[unit]
		if !isSupplied || unit == "days" && x.zone == "UTC" {
			continue
		} else if x.zone != d.location.String() {
			panicUnsupported("a template adds %s in %s, which is not the dag's timezone", unit, x.zone)
		}
		delete(args.named, unit)
		if sign == "-" {
			count = newArithmetic(newConstant(0), sign, count)
		}
		x.code = formatExpr("", "add_%s(%s, %s)", unit, x, count).code
		x.needsParens = false
	}
	if len(args.named)+len(args.positional) == 0 {
		return x
	}
	return newArithmetic(x, sign, translateTimedelta(args))
}

var pendulumTokens = map[string]string{
	"YYYY": "%Y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "DD": "%d", "dddd": "%A", "ddd": "%a", "HH": "%H", "mm": "%M", "ss": "%S", "T": "T",
}

func convertPendulumFormat(format string) string {
	return regexp.MustCompile(`Y+|M+|D+|d+|H+|m+|s+|[A-Za-z%\[]`).ReplaceAllStringFunc(format, func(token string) string {
		if pendulumTokens[token] == "" {
			panicUnsupported("a template formats a time as %q", format)
		}
		return pendulumTokens[token]
	})
}
