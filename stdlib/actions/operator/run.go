package operator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"sync"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/python"
	"dagc/stdlib/value"
)

const tryCode = "import dagc_operator.main; dagc_operator.main.run_try()"

// invalidIDPattern matches a character that dagc allows in an id, and Airflow does not.
var invalidIDPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^\pL\pN_.-]`) })

// request is the input of main.py.
type request struct {
	sourcePaths
	Class      string          `json:"class"`
	Args       json.RawMessage `json:"args"`
	Callback   string          `json:"callback"`
	CheckGraph bool            `json:"check_graph"`
	// DagID and TaskID are the ids in Airflow. Context has dagc's.
	DagID   string         `json:"dag_id"`
	TaskID  string         `json:"task_id"`
	Context map[string]any `json:"context"`
	Run     action.RunInfo `json:"run"`

	Role           ir.Role  `json:"role"`
	Output         *ir.Type `json:"output"`
	Outlets        []string `json:"outlets"`
	TimeoutSeconds float64  `json:"timeout_seconds"`
	Retries        int      `json:"retries"`
	MaxTries       int      `json:"max_tries"`
	WillRetry      bool     `json:"will_retry"`

	StartTime     time.Time             `json:"start_time"`
	Continuation  continuation          `json:"continuation"`
	TriggerResult *action.TriggerResult `json:"trigger_result"`
}

// continuation is the state that a try keeps across deferrals and reschedules.
type continuation struct {
	RescheduleCount int `json:"reschedule_count"`
	// Method is the operator's method that resumes a deferred try.
	Method       string          `json:"method,omitempty"`
	MethodKwargs json.RawMessage `json:"method_kwargs,omitempty"`
	// Question is set if the try waits for an answer instead of a trigger.
	Question *action.Question `json:"question,omitempty"`
}

// reply is the outcome that main.py reports.
type reply struct {
	// State is Airflow's state of the task instance.
	State   string `json:"state"`
	Message string `json:"message"`
	IsFatal bool   `json:"is_fatal"`
	// ExceptionTypes is as in ir.FailureDetails.
	ExceptionTypes []string `json:"exception_types"`
	// Output is JSON text, or empty if the try has no use for the return value.
	Output            string    `json:"output"`
	RetryDelaySeconds float64   `json:"retry_delay_seconds"`
	RescheduleTime    time.Time `json:"reschedule_time"`
	Deferral          deferral  `json:"deferral"`
}

type deferral struct {
	continuation
	Classpath      string          `json:"classpath"`
	Kwargs         json.RawMessage `json:"kwargs"`
	TimeoutSeconds *float64        `json:"timeout_seconds"`
}

func runOperator(ctx context.Context, try *action.Try) (value.Value, error) {
	input, err := buildRequest(ctx, try)
	if err != nil {
		return nil, err
	}
	if err := recheckAnswer(ctx, try, input); err != nil {
		return nil, err
	}
	server := &requestServer{try: try, input: input}
	cmd, err := newCommand(ctx, try, tryCode)
	if err != nil {
		return nil, err
	}
	cmd.ServeChannel = func(conn net.Conn) { server.serve(ctx, conn) }
	exit, err := try.Processes.Run(ctx, cmd)
	switch {
	case err != nil:
		return nil, err
	case server.reply == nil:
		return nil, fmt.Errorf("the interpreter ended with %s before the operator returned", exit)
	case server.reply.State != "success":
		return nil, server.reply.toError(try, input.Continuation)
	case server.reply.Output == "":
		return nil, nil
	}
	output, err := value.FromJSON([]byte(server.reply.Output))
	if err != nil {
		return nil, fmt.Errorf("the return value: %w", err)
	}
	if try.Task.Output != nil && isSameJSON(output, server.returnValue) {
		try.Runtime.DeleteXCom(action.ReturnValueKey) // The output serves as this XCom.
	}
	return output, nil
}

func isSameJSON(v value.Value, data json.RawMessage) bool {
	var compacted bytes.Buffer
	encoded, err := value.ToJSON(v)
	return err == nil && json.Compact(&compacted, data) == nil && bytes.Equal(encoded, compacted.Bytes())
}

func buildRequest(ctx context.Context, try *action.Try) (_ *request, err error) {
	task, runContext := try.Task, try.Context
	r := &request{
		sourcePaths: resolveSourcePaths(try),
		Class:       try.String("operator"), Callback: try.String("callback"), CheckGraph: try.Bool("check_graph"),
		DagID:  cmp.Or(try.String("dag"), invalidIDPattern().ReplaceAllString(runContext.DagID, "_")),
		TaskID: cmp.Or(try.String("task"), invalidIDPattern().ReplaceAllString(runContext.TaskID, "_")),
		Role:   task.Role, Output: try.Output, Outlets: append([]string{}, task.Outlets...),
		TimeoutSeconds: time.Duration(task.Timeout).Seconds(),
		Retries:        task.Retry.Count, WillRetry: try.WillRetry,
		StartTime: try.FirstPokeTime, TriggerResult: try.TriggerResult,
	}
	r.MaxTries = runContext.TryNumber - 1
	if r.WillRetry {
		r.MaxTries = max(task.Retry.Count, runContext.TryNumber)
	}
	if r.Args, err = python.EncodeArguments(getArguments(try)); err != nil {
		return nil, fmt.Errorf("`args`: %w", err)
	}
	if r.Context, err = encodeContext(try); err != nil {
		return nil, err
	}
	if try.Continuation != nil {
		if err := json.Unmarshal(try.Continuation, &r.Continuation); err != nil {
			return nil, fmt.Errorf("decoding the continuation: %w", err)
		}
	}
	r.Run, err = getOwnRun(ctx, try)
	return r, err
}

// encodeContext returns the values of the run's context that main.py reads.
func encodeContext(try *action.Try) (map[string]any, error) {
	c := try.Context
	params, err := value.ToJSON(c.Params)
	return map[string]any{
		"partition": c.Partition, "partition_key": c.PartitionKey,
		"dag_id": c.DagID, "run_id": c.RunID, "run_type": c.RunType, "task_id": c.TaskID, "logical_date": c.LogicalDate,
		"try_number": c.TryNumber, "map_index": c.MapIndex,
		"params": json.RawMessage(params), "events": c.Events, "failure": c.Failure,
	}, err
}

// getOwnRun describes the try's run. The run of a dag test is not stored, and has only its context.
func getOwnRun(ctx context.Context, try *action.Try) (action.RunInfo, error) {
	c := try.Context
	run := action.RunInfo{
		DagID: c.DagID, RunID: c.RunID, Type: c.RunType, State: cmp.Or(c.RunState, "running"),
		LogicalDate: c.LogicalDate, DataIntervalStart: c.IntervalStart, DataIntervalEnd: c.IntervalEnd,
	}
	stored, err := try.Runtime.ListRuns(ctx, action.RunQuery{RunIDs: []string{c.RunID}})
	if len(stored) > 0 {
		run.RunAfter = stored[0].RunAfter
		run.Started = stored[0].Started
		run.Ended = stored[0].Ended
	}
	return run, err
}

// toError converts a reply other than a success to the error that gives the try the same outcome.
func (r *reply) toError(try *action.Try, previous continuation) error {
	failure := action.DetailedError{
		Err:     errors.New(cmp.Or(r.Message, "the operator ended in the state "+r.State)),
		Details: ir.FailureDetails{ExceptionTypes: r.ExceptionTypes},
	}
	switch {
	case r.State == "skipped":
		return action.Skip{Reason: cmp.Or(r.Message, "the operator skipped the task")}
	case r.State == "up_for_reschedule":
		next, err := json.Marshal(continuation{RescheduleCount: previous.RescheduleCount + 1})
		wait := action.NotReady{Reason: "the operator was rescheduled", Continuation: next}
		if !try.IsSensor() {
			wait.Until = r.RescheduleTime
		}
		return cmp.Or[error](err, wait)
	case r.State == "deferred":
		r.Deferral.RescheduleCount = previous.RescheduleCount
		if err := maskQuestion(try, r.Deferral.Question); err != nil {
			return err
		}
		return r.Deferral.toError()
	case r.IsFatal:
		return action.Fatal{Err: failure}
	case r.RetryDelaySeconds > 0:
		return action.RetryAfter{Err: failure, Delay: secondsToDuration(r.RetryDelaySeconds)}
	}
	return failure
}

func (d *deferral) toError() error {
	spec, specErr := json.Marshal(map[string]any{"classpath": d.Classpath, "kwargs": d.Kwargs})
	next, err := json.Marshal(d.continuation)
	trigger := &action.Trigger{Spec: spec}
	if d.TimeoutSeconds != nil {
		trigger.Deadline = time.Now().Add(secondsToDuration(*d.TimeoutSeconds))
	}
	reason := d.Classpath
	if d.Question != nil {
		reason = "an answer to: " + d.Question.Text
	}
	return cmp.Or[error](specErr, err, action.Deferred{Reason: reason, Trigger: trigger, Continuation: next})
}

// secondsToDuration converts seconds, and limits the result to a century so that it cannot overflow.
func secondsToDuration(seconds float64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(seconds, century.Seconds()) * float64(time.Second))
}
