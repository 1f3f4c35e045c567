package service_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib"
	"dagc/stdlib/action"
	"dagc/stdlib/value"
)

const serializedProgram = `{"format": 1, "dags": [{
	"id": "greeting", "fail_on": "any", "schedule": {"timetable": "trigger", "timezone": "UTC"},
	"tasks": [{
		"id": "greet", "upstream": [], "trigger_rule": "all_success", "pool_slots": 1, "priority_weight": 1,
		"action": "shout", "fields": {"shout": {"code": "'hello ' + ds"}}, "output": {"kind": "string"}
	}]
}]}`

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

// This example runs a dag with a custom action.
func ExampleService_Run() {
	shout := &action.Action{
		Keys: []action.Key{{Name: "shout", Type: ir.StringType}},
		Run: func(_ context.Context, try *action.Try) (value.Value, error) {
			return strings.ToUpper(try.String("shout")), nil
		},
	}
	ctx := context.Background()
	dir := must(os.MkdirTemp("", "state"))
	defer os.RemoveAll(dir)
	svc := must(service.Open(ctx, must(home.At(dir))))
	defer svc.Close()

	dag := must(ir.Decode([]byte(serializedProgram))).Dags[0]
	run := must(svc.Run(ctx, service.RunRequest{Dag: dag, File: "greeting.json", Date: "2026-03-01", Actions: stdlib.Actions().With(shout)}))
	tasks := must(svc.Tasks(ctx, run, store.InstanceFilter{Outputs: true}))
	fmt.Println(run.State, tasks[0].ID, string(tasks[0].Output))
	// Output: success greet "HELLO 2026-03-01"
}
