package crossdag

import (
	"context"
	"fmt"
	"slices"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/inscheduler"
	"dagc/stdlib/value"
)

// External returns the `external` action.
func External() *action.Action {
	states := ir.ListOf(ir.EnumOf("success", "failed", "skipped", "upstream_failed", "running", "queued"))
	return inscheduler.NewAction(action.Action{
		Keys: []action.Key{
			{Name: "external", Type: ir.StringType, Required: true, Doc: "Waits for a run of the dag with this id."},
			{Name: "task", Type: ir.StringType, Doc: "Waits for this task of that run, and not for the whole run."},
			{Name: "date", Type: ir.TimeType, Doc: "The logical date of that run. Without it, this run's."},
			{Name: "allowed_states", Type: states, Default: []value.Value{"success"}, Doc: "The states that end the wait."},
			{Name: "failed_states", Type: states, Doc: "The states that fail this task immediately. Without them it keeps waiting, since a failed run may be cleared."},
		},
		SensorOnly: true, NoOutput: true,
		Run: runExternal,
	})
}

func runExternal(ctx context.Context, try *action.Try) (value.Value, error) {
	target := action.Target{Dag: try.String("external"), Task: try.String("task"), Date: try.Context.LogicalDate}
	if try.Has("date") {
		target.Date = try.Time("date")
	}
	subject := fmt.Sprintf("the run of %s for %s", target.Dag, target.Date.In(try.Location).Format(time.RFC3339Nano))
	if target.Task != "" {
		subject = target.Task + " in " + subject
	}
	switch state, err := try.CrossDag.State(ctx, target); {
	case err != nil:
		return nil, err
	case state == "":
		return nil, action.NotReady{Reason: subject + " does not exist yet"}
	case slices.Contains(try.Words("failed_states"), state):
		return nil, action.Fatal{Err: fmt.Errorf("the state of %s is %s", subject, state)}
	case slices.Contains(try.Words("allowed_states"), state):
		return nil, nil
	default:
		return nil, action.NotReady{Reason: fmt.Sprintf("the state of %s is %s", subject, state)}
	}
}
