package lint

import (
	"dagc/compiler/internal/expand"
	"dagc/stdlib/timetable"
)

// checkExternalSchedules warns of each `external` sensor without a `date` whose target is never scheduled at
// a logical date of the sensor's dag. It skips a target that another dag starts, whose runs may have any date.
func (f *crossDagLinter) checkExternalSchedules(dags []*expand.Dag) {
	isTriggered := map[*expand.Dag]bool{}
	for _, edges := range f.triggerEdges {
		for _, edge := range edges {
			isTriggered[edge.to] = true
		}
	}
	for _, dag := range dags {
		for _, sensor := range dag.CrossDagTasks() {
			if _, hasDate := sensor.Fields["date"]; sensor.Action != "external" || hasDate {
				continue
			}
			targetID, _ := getConstantField(sensor.Task, "external")
			target := f.dags[targetID]
			if target == nil || isTriggered[target] || !haveDisjointSchedules(dag, target) {
				continue
			}
			f.warnings.Errorf(sensor.Span, "disjoint-schedules",
				"the schedules of `%s` and `%s` share no logical date, so this sensor waits for a run that is never scheduled", dag.ID, targetID).
				AsWarning().AddRelated(target.Keys["schedule"], "the other schedule").
				Helpf("set `date` to the logical date of the other run, as in `date = logical_date - 1h`")
		}
	}
}

func haveDisjointSchedules(first, second *expand.Dag) bool {
	firstTable, err := timetable.New(first.Schedule)
	if err != nil {
		return false
	}
	secondTable, err := timetable.New(second.Schedule)
	return err == nil && firstTable.IsDisjoint(secondTable)
}
