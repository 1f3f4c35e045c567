package expand

import (
	"errors"
	"strings"
	"time"

	"dagc/compiler/internal/typecheck"
	"dagc/lang/diag"
	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// loadLocationOrUTC returns the timezone of that name, or UTC for one that has an error.
func loadLocationOrUTC(name string) *time.Location {
	if loc, err := timetable.Location(name); err == nil {
		return loc
	}
	return time.UTC
}

func (d *dag) isScheduled() bool { return d.isTimeScheduled() || d.Schedule.Assets != nil }

func (d *dag) isTimeScheduled() bool {
	return len(d.Schedule.ListCrons()) > 0 || d.Schedule.Every != 0 || d.Schedule.Once || d.Schedule.Continuous
}

func (d *dag) compileSchedule() {
	r := d.newKeyReader()
	s := &d.Schedule
	*s = ir.Schedule{
		Timetable: ir.Timetable(r.read[string]("timetable")), Timezone: r.read[string]("timezone"), Catchup: r.read[bool]("catchup"),
		StartDate: r.read[time.Time]("start_date"), EndDate: r.read[time.Time]("end_date"), SkipDates: sortedSet(r.readStrings("skip_dates")),
	}
	errorf := func(key, code, format string, args ...any) *diag.Diagnostic {
		return d.errorf(d.settings.get(key).scope.frame, d.Keys[key], code, format, args...)
	}
	if _, err := timetable.Location(s.Timezone); err != nil || s.Timezone == "" {
		errorf("timezone", "bad-timezone", "%q is not a timezone", s.Timezone).Helpf("use an IANA name such as \"Europe/Paris\" or \"America/New_York\"")
	}
	for _, day := range s.SkipDates {
		if _, err := time.Parse(time.DateOnly, day); err != nil {
			errorf("skip_dates", "bad-value", "%q is not a day written as YYYY-MM-DD", day)
		}
	}
	if !s.EndDate.IsZero() && s.EndDate.Before(s.StartDate) {
		errorf("end_date", "bad-value", "`end_date` comes before `start_date`").AddRelated(d.Keys["start_date"], "it starts here")
	}
	before := len(d.reported)
	if setting := d.settings.get("schedule"); setting != nil {
		c := d.newChecker(setting.scope, d)
		if x := c.Expr(setting.Value); !x.IsConstant || x.Value != nil {
			when := toTriggers(c, x)
			s.Assets = when.assets
			d.useAssets(when.declarations, setting.Value.Span())
			d.setTimeSchedule(c, when.timeSchedule)
		}
	}
	if len(d.reported) == before {
		overlapCompiler{d}.compileOverlap()
	}
	if _, hasStartDate := d.Keys["start_date"]; !hasStartDate && s.Every != 0 {
		errorf("schedule", "missing-key", "a duration ticks from `start_date`, and this dag has none").Helpf("add `start_date = \"2026-01-01\"`")
	} else if !hasStartDate && s.Catchup && d.isTimeScheduled() {
		errorf("catchup", "missing-key", "`catchup` makes the runs since `start_date`, and this dag has none")
	}
	if !d.isTimeScheduled() && len(d.reported) == before {
		for key, set := range map[string]bool{"catchup": s.Catchup, "timetable": s.Timetable != ir.TriggerTimetable, "skip_dates": s.SkipDates != nil} {
			if set {
				errorf(key, "no-effect", "`%s` has no effect without a cron or duration `schedule`", key).AsWarning()
			}
		}
	}
}

func (d *dag) setTimeSchedule(c *typecheck.Checker, x *typecheck.Operand) {
	if x == nil {
		return
	}
	if every, ok := x.Value.(time.Duration); ok {
		d.Schedule.Every = ir.Duration(every)
		if every < time.Second {
			c.Errorf(x.Span, "bad-schedule", "a schedule's duration is at least 1s")
		}
		return
	}
	if elements, ok := x.Value.([]value.Value); ok {
		setCronList(&d.Schedule, c, x.Span, elements)
		return
	}
	text := normalizeCron(x.Value.(string))
	d.Schedule.Once = text == "@once"
	d.Schedule.Continuous = text == "@continuous"
	if d.Schedule.Once || d.Schedule.Continuous {
		return
	}
	problem, isInvalid := errors.AsType[*timetable.CronError](timetable.ValidateCron(x.Value.(string)))
	if !isInvalid {
		d.Schedule.Cron = text
		return
	}
	span := x.Span
	if x.Literal != nil && len(x.Interpolations) == 0 && problem.End-problem.Start < len(text) {
		span = findProblemSpan(x, &action.TextOffset{Byte: problem.Start})
	}
	reported := c.Errorf(span, "bad-schedule", "%s", problem.Message)
	if _, err := ir.ParseDuration(text); err == nil {
		reported.Helpf("a duration has no quotes").ProposeFix(text)
	}
}

func normalizeCron(text string) string { return strings.Join(strings.Fields(text), " ") }

// setCronList sets schedule to elements, the values of the list at span.
func setCronList(schedule *ir.Schedule, c *typecheck.Checker, span diag.Span, elements []value.Value) {
	var crons []string
	for _, element := range elements {
		text, isText := element.(string)
		if !isText {
			c.Errorf(span, "bad-schedule", "a list in a schedule contains only cron strings, or only assets")
			return
		}
		if err := timetable.ValidateCron(text); err != nil {
			c.Errorf(span, "bad-schedule", "%q cannot be in a list of cron strings: %v", text, err)
			return
		}
		crons = append(crons, normalizeCron(text))
	}
	switch crons = sortedSet(crons); len(crons) {
	case 0:
		c.Errorf(span, "bad-schedule", "the list of this schedule is empty").Helpf("for manual runs only, omit `schedule`")
	case 1:
		schedule.Cron = crons[0]
	default:
		schedule.Crons = crons
	}
}
