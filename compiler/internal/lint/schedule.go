package lint

import (
	"fmt"
	"strings"
	"time"

	"dagc/stdlib/timetable"
)

// backlogThreshold is the number of overdue runs from which catchup is probably unintended.
const backlogThreshold = 500

func (l *linter) checkSchedule(now time.Time) {
	table, err := timetable.New(l.Schedule)
	if err != nil || !table.IsTimeBased() {
		return
	}
	if table.NeverFires() {
		l.warnf(l.Keys["schedule"], "never-fires", "this schedule never makes a run").
			Helpf("its day does not exist in its months, or no tick falls between `start_date` and `end_date`")
		return
	}
	for _, cron := range l.Schedule.ListCrons() {
		l.checkCron(cron)
	}
	if excludedDate, found := table.FirstExcludedDate(); found && !strings.Contains(l.Keys["end_date"].Text(), ":") {
		l.warnf(l.Keys["end_date"], "end-at-midnight", "`end_date` is the start of that day, so the run for %s is not made", excludedDate.Format("2006-01-02 15:04")).
			Helpf("write \"%[1]sT23:59:59\" to take in the whole day, or \"%[1]sT00:00\" if this is meant", excludedDate.Format(time.DateOnly))
	}
	if l.Schedule.Catchup && !now.IsZero() && table.CountBacklog(now, backlogThreshold) == backlogThreshold {
		l.warnf(l.Keys["catchup"], "catchup-flood", "a server that loads this dag for the first time makes %d runs or more to catch up", backlogThreshold).
			AddRelated(l.Keys["start_date"], "from here").Helpf("move `start_date` forward, and use `dagc backfill` for the history that you need")
	}
}

// checkCron checks one cron expression of the schedule.
func (l *linter) checkCron(cron string) {
	schedule := l.Schedule
	schedule.Cron = cron
	schedule.Crons = nil
	table, err := timetable.New(schedule)
	if err != nil {
		return
	}
	if table.NeverFires() {
		l.warnf(l.Keys["schedule"], "never-fires", "the cron string %q never makes a run", cron)
	}
	if step, found := table.FindOversizedStep(); found {
		l.warnf(l.Keys["schedule"], "cron-step", "the step of `%s` is longer than its field of %d %s, so it matches only the first value",
			step.Item, step.FieldLength, step.Unit).
			Helpf("a step restarts with its field; for a fixed interval, use a duration such as `schedule = 90m` with a `start_date`")
	}
	if change, found := table.ClockChange(); found {
		transitionFormat := "show %s twice"
		if change.Skipped {
			transitionFormat = "skip %s"
		}
		l.warnf(l.Keys["schedule"], "clock-change", "the clocks of %s %s, so that run starts once, at %s", l.Schedule.Timezone,
			fmt.Sprintf(transitionFormat, change.WallTime), change.RunsAt.Format("15:04 MST")).
			Helpf("choose an hour that every day has once, or schedule in UTC")
	}
}
