package airflow

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// previousTickByCron contains the expression for the previous tick, for cron strings with a period of one
// unit.
var previousTickByCron = []struct{ pattern, previous string }{
	{`^\d+ \* \* \* \*$`, "(logical_date - 1h)"},
	{`^\d+ \d+ \* \* \*$`, "add_days(logical_date, -1)"},
	{`^\d+ \d+ \* \* \w+$`, "add_days(logical_date, -7)"},
	{`^\d+ \d+ (1?\d|2[0-8]) \* \*$`, "add_months(logical_date, -1)"},
}

func (s schedule) isContinuous() bool { return s.Timetable == "ContinuousTimetable" }

func (d *dag) translateSchedule() {
	s := d.Schedule
	d.hasIntervals = strings.HasSuffix(s.Timetable, "DataIntervalTimetable") || s.isContinuous()
	preparePartitions(d)
	zone := d.resolveTimezone()
	schedule := d.translateOrTodo("schedule", d.formatSchedule)
	if schedule != "" {
		d.keys.set("schedule", schedule)
	}
	if d.hasIntervals && !s.isContinuous() {
		d.keys.set("timetable", quote(string(ir.IntervalTimetable)))
	}
	if d.location != time.UTC || strings.HasPrefix(zone, "todo") {
		d.keys.set("timezone", zone)
	}
	for _, key := range []string{"start_date", "end_date"} {
		if date := d.Settings.get(key); date.isKind("time") && (s.isPeriodic() || s.isOnce() || s.isContinuous()) {
			d.keys.set(key, d.formatTimestamp(date.Text))
		}
	}
	if s.Sampled != "" {
		d.addNote("", fmt.Sprintf("the timetable %s is replaced by the interval that all its runs of ten years have", s.Sampled))
	}
	if d.Schedule.isPeriodic() {
		if d.Settings.get("catchup").isSet() {
			d.keys.set("catchup", "true")
			d.addNote("", "Airflow's runs are not carried over, so with catch-up it makes them all again: move start_date before you unpause it")
		} else if s.Every.isKind("duration") && s.Sampled == "" {
			d.addNote("", "without catch-up, its runs are now counted from start_date, not from when the scheduler started")
		}
		if s.Every.isKind("duration") && d.keys.get("start_date") == "" {
			d.keys.set("start_date", d.addTodo("schedule", "a duration needs a start_date to count from"))
		}
	}
	if schedule != "" {
		d.keys.set("paused", "true")
	}
}

// resolveTimezone sets the dag's timezone, and returns the code for it.
func (d *dag) resolveTimezone() string {
	zone := d.Schedule.Timezone
	if offset := regexp.MustCompile(`^([+-]\d\d):00$`).FindStringSubmatch(zone); offset != nil {
		hours, _ := strconv.Atoi(offset[1]) // The pattern has checked it.
		zone = fmt.Sprintf("Etc/GMT%+d", -hours)
	}
	location, err := timetable.Location(zone)
	d.location = location
	if err != nil || zone == "UTC" || zone == "Etc/GMT+0" {
		d.location = time.UTC
	}
	if err != nil {
		return d.addTodo("timezone", fmt.Sprintf("%s is not the name of a timezone", zone))
	}
	return quote(zone)
}

func (d *dag) formatSchedule() string {
	s := d.Schedule
	var parts []string
	switch {
	case s.Custom:
		panicUnsupported("the timetable %s is Python code", s.Timetable)
	case s.Interval != nil:
		panicUnsupported("%s has an interval of its own, which moves the logical date", s.Timetable)
	case s.Every.isKind("text"):
		cron := s.Every.Text
		for _, step := range previousTickByCron {
			if regexp.MustCompile(step.pattern).MatchString(cron) {
				d.previousDateCode = step.previous
			}
		}
		if position := slices.IndexFunc(timetable.Presets, func(p timetable.Preset) bool { return p.Cron == cron }); position >= 0 {
			cron = timetable.Presets[position].Name
		}
		parts = append(parts, quote(cron))
	case s.Every.isKind("duration"):
		period := newConstant(s.Every.asDuration()).code
		d.previousDateCode = "(logical_date - " + period + ")"
		parts = append(parts, period)
	case s.Every.isKind("list"):
		var crons []string
		for _, cron := range s.Every.Items {
			crons = append(crons, quote(cron.Text))
		}
		parts = append(parts, "["+strings.Join(crons, ", ")+"]")
	case s.isContinuous():
		d.addNote("", "the logical date of a continuous run is now the end of its data interval, not the start")
		parts = append(parts, quote("@continuous"))
	case s.Every != nil:
		panicUnsupported("it repeats after %s; write it as a cron string", s.Every.Text)
	case d.Schedule.isOnce():
		d.addNote("", "Airflow's runs are not carried over, so it runs once more when you unpause it")
		parts = append(parts, quote("@once"))
	case s.Timetable != "NullTimetable" && s.Timetable != "PartitionedAtRuntime" && s.Assets == nil:
		panicUnsupported("%s has no counterpart", s.Timetable)
	}
	translatePartitions(d)
	if s.Assets != nil {
		parts = append(parts, d.translateAssets(s.Assets).code)
		translateWatchers(d, s.Assets)
	}
	return strings.Join(parts, " | ")
}

// translateAssets translates an asset, or a condition on several.
func (d *dag) translateAssets(condition *pythonValue) expr {
	switch condition.Kind {
	case "asset":
		return expr{code: d.file.declareAsset(condition)}
	case "alias":
		return expr{code: d.file.declareAlias(condition.Text)}
	case "all", "any":
		x := d.translateAssets(condition.Items[0])
		for i, item := range condition.Items[1:] {
			x.needsParens = x.needsParens && i == 0
			x = newInfix("", x, map[string]string{"all": "&", "any": "|"}[condition.Kind], d.translateAssets(item))
		}
		return x
	}
	panicUnsupported("%s stands for assets that are known only at run time", strings.TrimPrefix(condition.Text, "a value of type "))
	return expr{}
}

// declareAsset declares an asset, and returns its name.
func (f *file) declareAsset(a *pythonValue) string {
	if markerPattern().MatchString(a.Text) {
		panicUnsupported("the URI of an asset contains a secret")
	}
	for _, declared := range f.assets {
		if strings.HasPrefix(declared.code, quote(a.Text)) {
			return declared.key
		}
	}
	label := a.Key
	if !ir.IsIdentifier(label) {
		label = strings.TrimSuffix(path.Base(a.Text), path.Ext(a.Text))
	}
	label = makeUniqueName(toIdentifier(label), f.isTaken)
	f.assets.set(label, quote(a.Text))
	return label
}
