package controller_test

import (
	"fmt"
	"strings"
	"testing"

	"dagc/runtime/engine"
	"dagc/runtime/request"
)

func TestFailureHook_ReportsTaskWithoutHookWhenAnotherHasOne(t *testing.T) {
	const source = `
@task cleanup { bash = "true" }
dag d {
  @task first { bash = "false"; on_failure = cleanup() }
  @task second { bash = "false"; %s }
  @task downstream { bash = "true" }
  first >> downstream
}
dag alert {
  param task_id: string
  @task send { bash = "echo {{ params.task_id }}" }
}`
	for secondKey, expected := range map[string]string{
		"retries = 0":            `{"task_id":"second"}`,
		"on_failure = cleanup()": "",
		"allow_failure = true":   "",
	} {
		f := newFixture(t, fmt.Sprintf(source, secondKey))
		f.failureDagID = "alert"
		f.restart()
		f.sendRequest(request.Trigger{DagID: "d"})
		for len(f.pending) > 0 {
			f.finishAttempt(0, engine.Errored)
			f.stepUntilIdle()
		}
		assertEqual(t, "state", f.listRuns("d")[0].Status.State, engine.RunFailed)
		var params []string
		for _, run := range f.listRuns("alert") {
			params = append(params, string(run.Params))
		}
		assertEqual(t, secondKey, strings.Join(params, " "), expected)
	}
}
