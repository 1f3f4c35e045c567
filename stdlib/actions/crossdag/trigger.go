package crossdag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/internal/inscheduler"
	"dagc/stdlib/value"
)

// TriggerDag returns the `trigger_dag` action.
func TriggerDag() *action.Action {
	return inscheduler.NewAction(action.Action{
		Keys: []action.Key{
			{Name: "trigger_dag", Type: ir.StringType, Required: true, Doc: "Starts a run of the dag with this id. A later try finds the run that an earlier one made."},
			{Name: "params", Type: ir.MapOf(ir.AnyType), Doc: "The params of that run."},
			{Name: "date", Type: ir.TimeType, Doc: "Its logical date, which no other run of that dag may have. Without it, the time at which it is triggered."},
			{Name: "wait", Type: ir.BoolType, Default: false, Doc: "Waits for that run to end, without occupying a slot, and fails if it fails."},
		},
		Output: ir.StringType, OutputDoc: "The id of the run.",
		Check: checkTrigger, Run: runTrigger,
	})
}

const (
	secretParamsMessage = "the params of a run are stored and shown in plain text, so they cannot hold a secret"
	secretHelp          = "let the other dag read the secret itself"
)

func checkTrigger(callSite action.CallSite) []action.Problem {
	if params := callSite.Keys["params"]; params != nil && params.Secret {
		return []action.Problem{{Code: "secret-in-clear", Message: secretParamsMessage, Help: secretHelp, Operand: params}}
	}
	return nil
}

func runTrigger(ctx context.Context, try *action.Try) (value.Value, error) {
	dag := try.String("trigger_dag")
	params, _ := try.Fields["params"].(map[string]value.Value)
	if containsSecret(try, params) {
		return nil, action.Fatal{Err: errors.New(secretParamsMessage + "; " + secretHelp)}
	}
	run := action.NewRun{Dag: dag, Params: params, OnCreated: !try.FirstPokeTime.Equal(try.Now)}
	if try.Has("date") {
		run.Date = try.Time("date").Format(time.RFC3339Nano)
	}
	id, err := try.CrossDag.Trigger(ctx, run)
	if err != nil {
		return nil, err
	}
	if !run.OnCreated {
		fmt.Fprintf(try.Log, "triggered run %s of %s\n", id, dag)
	}
	if !try.Bool("wait") {
		return id, nil
	}
	switch state, err := try.CrossDag.State(ctx, action.Target{Dag: dag, RunID: id}); {
	case err != nil:
		return nil, err
	case state == "success":
		return id, nil
	case state == "queued" || state == "running":
		return nil, action.Deferred{Reason: fmt.Sprintf("run %s of %s is %s", id, dag, state)}
	default:
		return nil, fmt.Errorf("run %s of `%s` did not succeed: it is %s", id, dag, cmp.Or(state, "deleted"))
	}
}

// containsSecret detects the secrets that the compiler cannot, such as one in a task's output.
func containsSecret(try *action.Try, v value.Value) bool {
	switch v := v.(type) {
	case string:
		return try.ContainsSecret(v)
	case []value.Value:
		return slices.ContainsFunc(v, func(element value.Value) bool { return containsSecret(try, element) })
	case map[string]value.Value:
		return slices.ContainsFunc(value.Keys(v), func(key string) bool { return try.ContainsSecret(key) || containsSecret(try, v[key]) })
	}
	return false
}
