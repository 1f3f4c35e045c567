package timetable_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

func TestCountBacklog_EqualsNumberOfDueRuns(t *testing.T) {
	zones := []string{"UTC", "Europe/Paris", "Australia/Lord_Howe", "America/Sao_Paulo", "Pacific/Apia", "Antarctica/Troll"}
	schedules := []ir.Schedule{
		{Cron: "@hourly"}, {Cron: "*/20 * * * *"}, {Cron: "5,50 0-3,23 * * MON-FRI"}, {Cron: "30 2 * * *"}, {Cron: "0 0 30 2 *"},
		{Crons: []string{"0 */2 * * *", "0 */3 * * *"}}, {Every: ir.Duration(7 * time.Hour)}, {Once: true}, {Continuous: true}, {},
	}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		pickOffset := func() time.Duration { return time.Duration(random.IntN(8*24*6)) * 10 * time.Minute }
		schedule := schedules[random.IntN(len(schedules))]
		schedule.Timezone = zones[random.IntN(len(zones))]
		loc, _ := timetable.Location(schedule.Timezone)
		center := time.Date(2011, time.Month(1+random.IntN(24)), 1, 0, 0, 0, 0, loc)
		if _, transition := center.ZoneBounds(); !transition.IsZero() {
			center = transition
		}
		schedule.StartDate = center.Add(-pickOffset())
		schedule.Catchup = random.IntN(5) > 0
		if random.IntN(2) == 0 {
			schedule.Timetable = ir.IntervalTimetable
		}
		if random.IntN(3) == 0 {
			schedule.EndDate = center.Add(pickOffset())
		}
		if random.IntN(3) == 0 {
			schedule.SkipDates = []string{center.Add(pickOffset()).Format(time.DateOnly)}
		}
		now := center.Add(pickOffset() - 24*time.Hour)
		limit := random.IntN(1000)
		table := newTimetable(t, schedule)
		expected := 0
		for run := range table.Upcoming(now) {
			if expected == limit || run.RunAfter.After(now) {
				break
			}
			expected++
		}
		if actual := table.CountBacklog(now, limit); actual != expected {
			t.Errorf("seed %d: expected %d runs of %+v at %v, actual %d", seed, expected, schedule, now, actual)
		}
	}
}
