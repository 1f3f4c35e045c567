package ui

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/timetable"
)

func newTrend(task string, seconds ...float64) trend {
	t := trend{Task: task}
	start := time.Unix(1000, 0)
	for i, value := range seconds {
		end := start.Add(time.Duration(value * float64(time.Second)))
		t.addSummary(i, &service.Summary{State: engine.Success, Started: start, Ended: end})
	}
	t.computeStatistics()
	return t
}

func TestTrends_FlagOnlySustainedGrowth(t *testing.T) {
	trends := []trend{
		newTrend("never_succeeded"),
		newTrend("jitter", 0.002, 0.003, 0.002, 0.02, 0.03, 0.04),
		newTrend("outlier", 10, 10, 10, 10, 10, 900),
		newTrend("variable", 5, 60, 5, 5, 60, 5, 60, 5, 5, 12, 12, 12),
		newTrend("long", 600, 600, 600, 610, 610, 610),
		newTrend("step", 20, 21, 20, 60, 61, 60),
		newTrend("ramp", 10, 12, 14, 16, 18, 20, 22, 24, 26, 28),
		newTrend("faster", 90, 90, 90, 30, 30, 30),
		newTrend("new", 1, 100),
	}
	for _, trend := range trends {
		if expected := trend.Task == "step" || trend.Task == "ramp"; trend.IsSlower != expected {
			t.Errorf("%s: IsSlower is %v, expected %v", trend.Task, trend.IsSlower, expected)
		}
	}
	for order, expected := range map[string]string{
		"change": "step long ramp variable jitter outlier faster never_succeeded new",
		"median": "long new faster step ramp variable outlier jitter never_succeeded",
		"":       "never_succeeded jitter outlier variable long step ramp faster new",
	} {
		sorted := slices.Clone(trends)
		sortTrends(sorted, order)
		var tasks []string
		for _, trend := range sorted {
			tasks = append(tasks, trend.Task)
		}
		if actual := strings.Join(tasks, " "); actual != expected {
			t.Errorf("order %q: actual %s, expected %s", order, actual, expected)
		}
	}
	if points := trends[1].FormatPoints(6, 10*time.Minute); strings.Count(points, ",22.0 ") != 6 {
		t.Errorf("the sparkline of jitter is %s, expected a flat line", points)
	}
}

func TestGetElementLimit_SamplesOnlyLargeTasks(t *testing.T) {
	var summaries []service.Summary
	for _, count := range []int{100_000, 1000, 3000, 100_000} {
		summaries = append(summaries, service.Summary{State: engine.Success, Elements: count})
	}
	if actual := getElementLimit([][]service.Summary{summaries}); actual != 3000 {
		t.Errorf("the limit is %d elements, expected 3000", actual)
	}
}

func TestBuildScheduleRow_CountsRunsOfOneDay(t *testing.T) {
	now := time.Date(2026, 3, 2, 10, 20, 0, 0, time.UTC)
	for _, c := range []struct {
		schedule ir.Schedule
		expected int
	}{
		{ir.Schedule{Cron: "@hourly"}, 24},
		{ir.Schedule{Cron: "@hourly", Timetable: ir.IntervalTimetable}, 24},
		{ir.Schedule{Cron: "@hourly", SkipDates: []string{"2026-03-03"}}, 13},
		{ir.Schedule{Cron: "@hourly", EndDate: now.Add(2 * time.Hour)}, 2},
		{ir.Schedule{Every: ir.Duration(time.Second), StartDate: now}, maxCountedTicks},
		{ir.Schedule{Once: true, StartDate: now.Add(time.Hour)}, 1},
	} {
		table := testenv.Must(timetable.New(c.schedule))
		next, _ := table.First(now)
		if !next.RunAfter.After(now) {
			next, _ = table.Next(next, now)
		}
		row := testenv.Must(buildScheduleRow(&store.Dag{Schedule: c.schedule, Next: &next}, now))
		if row.RunCount != c.expected || strings.Count(row.Path, "M") > 600 {
			t.Errorf("%+v: %d runs and %d marks, expected %d runs", c.schedule, row.RunCount, strings.Count(row.Path, "M"), c.expected)
		}
	}
}

func TestGetDayRange_HandlesSkippedMidnight(t *testing.T) {
	for name, date := range map[string]string{"America/Santiago": "2026-09-06", "Asia/Beirut": "2026-03-29"} {
		day := getDayRange(testenv.Must(time.Parse(time.DateOnly, date)), testenv.Must(timetable.Location(name)))
		if actual := day.From.Format(time.DateTime); actual != date+" 01:00:00" || day.To.Sub(day.From) != 23*time.Hour-time.Microsecond {
			t.Errorf("%s: the day is from %s to %s, expected 23 hours from 01:00", name, actual, day.To)
		}
	}
}

func TestAuditPage_RejectsInvalidDates(t *testing.T) {
	s := newFixture(t)
	cookie := s.logIn(auth.Admin)
	for query, expected := range map[string]string{"from=yesterday": "expected a date", "from=2026-03-02&to=2026-03-01": "which is before"} {
		w := s.sendRequest("GET /audit?"+query, nil, "Cookie", cookie)
		if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), expected) {
			t.Errorf("%s: status %d, expected 400 and %q", query, w.Code, expected)
		}
	}
}
