package timetable_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

func mustParseTime(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

func formatRun(r timetable.Run) string {
	const layout = "01-02 15:04"
	return fmt.Sprintf("%s [%s, %s]", r.LogicalDate.Format(layout), r.IntervalStart.Format(layout), r.IntervalEnd.Format(layout))
}

func formatDays(runs []timetable.Run) string {
	var texts []string
	for _, r := range runs {
		texts = append(texts, r.LogicalDate.Format("01-02"))
	}
	return strings.Join(texts, " ")
}

func assertEqual[T comparable](t *testing.T, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("actual %v, expected %v", actual, expected)
	}
}

func TestValidateCron_ReportsFieldAndCause(t *testing.T) {
	for _, c := range [][3]string{
		{"0 25 * * *", "25", "there is no hour 25; use 0 to 23"},
		{"0  0 0 * *", "0", "there is no day of the month 0"},
		{"0 0 * * MONDAY", "MONDAY", `there is no day of the week "monday"; use 0 to 6 or SUN to SAT`},
		{"*/0 * * * *", "*/0", "the step after `/`"},
		{"1, * * * *", "1,", "the minute is missing"},
		{"0 9-9 * * *", "9-9", "starts and ends at the same hour"},
		{"0 0 * * 1#6", "1#6", "a month has weeks 1 to 5"},
		{"0 0 * * L", "L", "day of the week"},
		{"0 0 15 * MON#1", "MON#1", "with `*` for the day of the month"},
		{"0 0 * * MON,L5", "MON,L5", "only with others like it"},
		{"0 0 1W * MON", "1W", "must stand alone"},
		{"0 0 * *", "0 0 * *", "this has 4"},
		{"0 0 * * * *", "0 0 * * * *", "none for seconds"},
		{"@dayly", "@dayly", "there is no preset"},
		{"TZ=UTC", "TZ=UTC", "set the dag's `timezone`"},
	} {
		cronErr, ok := errors.AsType[*timetable.CronError](timetable.ValidateCron(c[0]))
		if !ok || c[0][cronErr.Start:cronErr.End] != c[1] || !strings.Contains(cronErr.Message, c[2]) {
			t.Errorf("%s: actual %+v", c[0], cronErr)
		}
	}
}

func TestCron_MatchesExtendedDaySyntax(t *testing.T) {
	for text, expected := range map[string]string{
		"0 0 1W * *":       "01-01 02-02 03-02 04-01",
		"0 0 31W * *":      "01-30 02-27 03-31 04-30",
		"0 0 ? * 0-7":      "01-01 01-02 01-03 01-04",
		"0 0 * * MON#1,L5": "01-05 01-30 02-02 02-27",
		"0 0 * * 1-7/2":    "01-02 01-04 01-05 01-07",
		"0 0 30-L * *":     "01-30 01-31 03-30 03-31",
		"@quarterly":       "01-01 04-01 07-01 10-01",
		"0 0 * FEB MON#5":  "02-29 02-29 02-29 02-29",
		"0 0 30 2 *":       "",
	} {
		table := newTimetable(t, ir.Schedule{Cron: text, StartDate: mustParseTime("2026-01-01 00:00"), Catchup: true})
		if actual := formatDays(takeRuns(table.Upcoming(time.Time{}), 4)); actual != expected {
			t.Errorf("%s: actual %s, expected %s", text, actual, expected)
		}
	}
}

func TestTimetable_ComputesManualRunDates(t *testing.T) {
	trigger := newTimetable(t, ir.Schedule{Cron: "0 2,14 * * MON-FRI", Timezone: "Europe/Paris"})
	interval := newTimetable(t, ir.Schedule{Cron: "0 2 * * *", Timetable: ir.IntervalTimetable})
	manual := newTimetable(t, ir.Schedule{Timezone: "Asia/Tokyo"})
	for _, c := range []struct {
		table          *timetable.Timetable
		date, expected string
	}{
		{trigger, "2026-03-02", "03-02 02:00 [02-27 14:00, 03-02 02:00]"},
		{trigger, "2026-03-01", "03-01 00:00 [02-27 14:00, 03-01 00:00]"},
		{trigger, "2026-03-02T13:00:00Z", "03-02 14:00 [03-02 02:00, 03-02 14:00]"},
		{interval, "2026-03-02", "03-02 02:00 [03-02 02:00, 03-03 02:00]"},
		{manual, "2026-03-02", "03-02 00:00 [03-02 00:00, 03-02 00:00]"},
	} {
		run, err := c.table.ForDate(c.date)
		assertEqual(t, err, nil)
		assertEqual(t, formatRun(run), c.expected)
	}
	now := mustParseTime("2026-03-02 10:00")
	assertEqual(t, formatRun(trigger.ManualRun(now)), "03-02 11:00 [03-02 02:00, 03-02 11:00]")
	assertEqual(t, formatRun(interval.ManualRun(now)), "03-02 10:00 [03-01 02:00, 03-02 02:00]")
	assertEqual(t, len(takeRuns(manual.Upcoming(now), 1)), 0)
}

func TestTimetable_AppliesStartEndAndSkipDates(t *testing.T) {
	s := ir.Schedule{Cron: "0 2 * * *", StartDate: mustParseTime("2026-03-01 00:00"), EndDate: mustParseTime("2026-03-06 02:00"), SkipDates: []string{"2026-03-03", "2026-03-04"}}
	table, now := newTimetable(t, s), mustParseTime("2026-03-04 12:00")
	assertEqual(t, formatDays(takeRuns(table.Upcoming(now), 9)), "03-05 03-06")
	latest, _ := table.Latest(now)
	assertEqual(t, formatRun(latest), "03-02 02:00 [03-01 02:00, 03-02 02:00]")
	assertEqual(t, table.IsLatest(mustParseTime("2026-03-02 02:00"), now), true)
	assertEqual(t, table.IsLatest(mustParseTime("2026-03-01 02:00"), now), false)
	from, to, err := table.ParseRange("2026-01-01", "2026-03-05")
	assertEqual(t, err, nil)
	assertEqual(t, formatDays(slices.Collect(table.Between(from, to))), "03-01 03-02 03-05")
	assertEqual(t, table.CountBacklog(mustParseTime("2026-03-05 12:00"), 10), 1)
	s.Catchup = true
	assertEqual(t, newTimetable(t, s).CountBacklog(mustParseTime("2026-03-05 12:00"), 10), 3)
	assertEqual(t, newTimetable(t, s).CountBacklog(mustParseTime("2026-03-05 12:00"), 2), 2)
}

func TestOnce_CreatesOneRun(t *testing.T) {
	now := mustParseTime("2026-03-04 12:00")
	assertEqual(t, formatDays(takeRuns(newTimetable(t, ir.Schedule{Once: true, StartDate: mustParseTime("2026-01-01 00:00")}).Upcoming(now), 3)), "01-01")
	assertEqual(t, formatDays(takeRuns(newTimetable(t, ir.Schedule{Once: true}).Upcoming(now), 3)), "03-04")
}

func TestNext_ContinuesFromLastIntervalAfterScheduleChange(t *testing.T) {
	last := newTimetable(t, ir.Schedule{Cron: "@daily", Timetable: ir.IntervalTimetable}).At(mustParseTime("2026-03-01 00:00"))
	hourly := newTimetable(t, ir.Schedule{Cron: "@hourly", Timetable: ir.IntervalTimetable, Catchup: true})
	next, _ := hourly.Next(last, mustParseTime("2026-04-01 00:00"))
	assertEqual(t, formatRun(next), "03-02 00:00 [03-02 00:00, 03-02 01:00]")
}

func TestFirst_CountsDurationFromDistantStart(t *testing.T) {
	run, _ := newTimetable(t, ir.Schedule{Every: ir.Duration(time.Hour), StartDate: mustParseTime("1026-01-01 00:20")}).First(mustParseTime("2026-03-04 12:00"))
	assertEqual(t, run.LogicalDate, mustParseTime("2026-03-04 11:20"))
}

func TestLints_DetectNeverFiringAndDSTSchedules(t *testing.T) {
	assertEqual(t, newTimetable(t, ir.Schedule{Cron: "0 0 31 4 *"}).NeverFires(), true)
	assertEqual(t, newTimetable(t, ir.Schedule{Cron: "0 0 29 2 *"}).NeverFires(), false)
	assertEqual(t, newTimetable(t, ir.Schedule{Cron: "@yearly", StartDate: mustParseTime("2026-02-01 00:00"), EndDate: mustParseTime("2026-12-01 00:00")}).NeverFires(), true)
	assertEqual(t, newTimetable(t, ir.Schedule{StartDate: mustParseTime("2026-02-01 00:00")}).NeverFires(), false)
	for _, c := range [][3]string{
		{"30 2 * * *", "Europe/Paris", "2026-03-29 02:30 true 03:30+02"},
		{"0 2 * * *", "Europe/Paris", "2026-03-29 02:00 true 03:00+02"},
		{"30 1 * * *", "America/New_York", "2026-11-01 01:30 false 01:30-05"},
		{"0 3 * * *", "Europe/Paris", ""},
		{"30 2 * * MON-FRI", "Europe/Paris", ""},
		{"30 * * * *", "Europe/Paris", ""},
		{"0 */2 * * *", "Europe/Paris", ""},
		{"*/5 0-6 * * *", "America/New_York", ""},
		{"0 */6 * * *", "America/Havana", ""},
		{"0 2,14 * * *", "Europe/Paris", "2026-03-29 02:00 true 03:00+02"},
		{"*/10 2 * * *", "Europe/Paris", "2026-03-29 02:00 true 03:00+02"},
		{"30 2 * * *", "UTC", ""},
	} {
		actual := ""
		if change, ok := newTimetable(t, ir.Schedule{Cron: c[0], Timezone: c[1]}).ClockChange(); ok {
			actual = fmt.Sprint(change.WallTime, " ", change.Skipped, " ", change.RunsAt.Format("15:04-07"))
		}
		assertEqual(t, actual, c[2])
	}
}

func TestLocation_RejectsHostDependentNames(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "posixrules", "right/UTC", "../etc/localtime", "Europe", "Paris", "+02:00"} {
		if _, err := timetable.Location(name); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestDescribe_FormatsSchedules(t *testing.T) {
	assets := ir.AssetCondition{All: []ir.AssetCondition{{URI: "b"}, {Any: []ir.AssetCondition{{URI: "a"}, {URI: "b"}}}}}
	assertEqual(t, timetable.Describe(ir.Schedule{Timezone: "UTC"}), "manual")
	assertEqual(t, timetable.Describe(ir.Schedule{Every: ir.Duration(90 * time.Minute)}), "every 1h30m")
	assertEqual(t, timetable.Describe(ir.Schedule{Cron: "@daily", Timezone: "Asia/Tokyo", Assets: &assets}), "@daily (Asia/Tokyo) | b & (a | b)")
	assertEqual(t, strings.Join(timetable.Assets(assets), " "), "a b")
}
