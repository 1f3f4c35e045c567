package expand

import (
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// overlapCompiler compiles the keys that decide whether the runs of a dag overlap.
type overlapCompiler struct{ *dag }

// compileOverlap sets the policy for a tick that finds a run in progress. It requires the rest of the schedule.
func (d overlapCompiler) compileOverlap() {
	overlap := ir.Overlap(d.newKeyReader().read[string]("overlap"))
	s := &d.Schedule
	switch {
	case s.Continuous:
		d.checkContinuousKeys()
		d.MaxActiveRuns = 1
	case overlap == "":
	case len(s.ListCrons()) == 0 && s.Every == 0:
		d.reportScheduleKey("overlap", "`overlap` needs a cron or duration `schedule`").
			Helpf("to limit other runs, set `max_active_runs`")
	case overlap != ir.OverlapQueue && s.Catchup:
		d.reportScheduleKey("overlap", "`catchup` runs every tick, so `overlap` cannot be %q", overlap)
	default:
		d.MaxActiveRuns = max(d.MaxActiveRuns, 1)
		if overlap != ir.OverlapQueue {
			s.Overlap = overlap
		}
	}
}

// checkContinuousKeys reports each key whose value contradicts `@continuous`.
func (d overlapCompiler) checkContinuousKeys() {
	s := &d.Schedule
	if s.Assets != nil {
		d.reportScheduleKey("schedule", "`@continuous` cannot be joined with assets, since a run is always in progress")
	}
	if d.MaxActiveRuns > 1 {
		d.reportScheduleKey("max_active_runs", "`@continuous` has one run at a time, so `max_active_runs` must be 1")
	}
	for key, isSet := range map[string]bool{
		"catchup": s.Catchup, "timetable": s.Timetable != ir.TriggerTimetable, "skip_dates": s.SkipDates != nil,
		"overlap": d.settings.get("overlap") != nil,
	} {
		if isSet {
			d.reportScheduleKey(key, "`%s` needs ticks, and `@continuous` has none", key)
		}
	}
}

func (d overlapCompiler) reportScheduleKey(key, format string, args ...any) *diag.Diagnostic {
	return d.errorf(d.settings.get(key).scope.frame, d.Keys[key], "bad-schedule", format, args...)
}
