package timetable_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// bruteForceTicks finds the ticks between from and to by testing every minute.
func bruteForceTicks(from, to time.Time, loc *time.Location, hourly bool, matches func(wall time.Time) bool) []time.Time {
	wallAt := func(t time.Time) time.Time {
		_, offset := t.In(loc).Zone()
		return t.UTC().Add(time.Duration(offset) * time.Second)
	}
	var ticks []time.Time
	lastOccurrence := map[time.Time]time.Time{}
	for t := from.Add(-48 * time.Hour); t.Before(to.Add(48 * time.Hour)); t = t.Add(time.Minute) {
		wall, expected := wallAt(t), wallAt(t.Add(-time.Minute)).Add(time.Minute)
		for skipped := expected; skipped.Before(wall); skipped = skipped.Add(time.Minute) {
			if matches(skipped) {
				ticks = append(ticks, t.Add(skipped.Sub(expected)))
			}
		}
		if matches(wall) {
			lastOccurrence[wall] = t
			if hourly {
				ticks = append(ticks, t)
			}
		}
	}
	for _, t := range lastOccurrence {
		ticks = append(ticks, t)
	}
	slices.SortFunc(ticks, time.Time.Compare)
	return slices.DeleteFunc(slices.CompactFunc(ticks, time.Time.Equal), func(t time.Time) bool { return t.Before(from) || t.After(to) })
}

func TestUpcoming_RunsEachTickOnceAcrossDSTTransitions(t *testing.T) {
	zones := []string{
		"Europe/Paris", "America/New_York", "Australia/Lord_Howe", "America/Sao_Paulo", "America/Havana",
		"Pacific/Apia", "Antarctica/Troll", "Africa/Casablanca", "Pacific/Chatham",
	}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		zone := zones[random.IntN(len(zones))]
		loc, _ := timetable.Location(zone)
		_, transition := time.Date(2011, time.Month(1+random.IntN(24)), 1, 0, 0, 0, 0, loc).ZoneBounds()
		minute, step, hour, secondHour := random.IntN(15), 7+random.IntN(60), random.IntN(4), random.IntN(24)
		hours, hourly := fmt.Sprint(hour, ",", secondHour, ",23"), random.IntN(3) == 0
		if hourly {
			hours = "*"
		}
		s := ir.Schedule{
			Cron: fmt.Sprintf("%d/%d %s * * *", minute, step, hours), Timezone: zone, Catchup: true,
			Timetable: []ir.Timetable{ir.TriggerTimetable, ir.IntervalTimetable}[random.IntN(2)],
			StartDate: transition.Add(time.Duration(90-random.IntN(600)) * time.Minute).UTC(), EndDate: transition.Add(26 * time.Hour),
		}
		expected := bruteForceTicks(s.StartDate, s.EndDate, loc, hourly, func(wall time.Time) bool {
			return wall.Minute() >= minute && (wall.Minute()-minute)%step == 0 && (hourly || slices.Contains([]int{hour, secondHour, 23}, wall.Hour()))
		})
		table := newTimetable(t, s)
		runs := slices.Collect(table.Upcoming(s.StartDate))
		if !slices.EqualFunc(runs, expected, func(r timetable.Run, tick time.Time) bool { return r.LogicalDate.Equal(tick) }) {
			t.Fatalf("seed %d, %+v:\nactual %v\nexpected %v", seed, s, runs, expected)
		}
		for i := 1; i < len(runs); i++ {
			latest, _ := table.Latest(runs[i].RunAfter.Add(-time.Second))
			if !runs[i].IntervalStart.Equal(runs[i-1].IntervalEnd) || latest != runs[i-1] {
				t.Fatalf("seed %d, %+v: %v does not follow %v, or %v is not that one", seed, s, runs[i], runs[i-1], latest)
			}
		}
	}
}

func FuzzCron(f *testing.F) {
	for _, text := range []string{"*/15 22-4/2 1,L nov-feb ?", "0 0 * * FRI#3,L5", "0 0 15W * *", "@daily", "TZ=UTC", "0 0 30 2 *"} {
		f.Add(text)
	}
	start := mustParseTime("2026-03-29 00:00")
	f.Fuzz(func(t *testing.T, text string) {
		if err := timetable.ValidateCron(text); err != nil {
			if cronErr, ok := errors.AsType[*timetable.CronError](err); !ok || cronErr.Start > cronErr.End || cronErr.End > len(text) {
				t.Fatalf("%#v", err)
			}
			return
		}
		runs := takeRuns(newTimetable(t, ir.Schedule{Cron: text, Timezone: "Europe/Paris", StartDate: start}).Upcoming(start), 4)
		for i := 1; i < len(runs); i++ {
			if !runs[i].LogicalDate.After(runs[i-1].LogicalDate) || !runs[i].IntervalStart.Equal(runs[i-1].LogicalDate) {
				t.Fatalf("%v follows %v", runs[i], runs[i-1])
			}
		}
	})
}
