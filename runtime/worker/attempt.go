package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"dagc/runtime/bundle"
	"dagc/runtime/engine"
	"dagc/runtime/logs"
	"dagc/runtime/process"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

var (
	errTimeout   = errors.New("timed out")
	errWhenFalse = errors.New("`when` is false")
)

// attempt is one call of Worker.Run.
type attempt struct {
	inputs
	log    *tryLog
	result Result
	// runtime is nil unless the action sets Access.
	runtime *tryRuntime
	// bundleLease and dataDirErr are set by prepareDirectories.
	bundleLease *bundle.Lease
	dataDirErr  error
}

func (a *attempt) runWithRecover(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			a.mergeRuntimeSecrets()
			a.log.writeNotice(a.masker.String(string(debug.Stack())))
			err = fmt.Errorf("the `%s` action panicked: %v", a.workload.Task.Action, cause)
		}
	}()
	return a.run(ctx)
}

func (a *attempt) run(ctx context.Context) error {
	err := a.evaluate()
	a.result.Rendering = a.render()
	if err != nil {
		return err
	}
	if a.workload.OnRendered != nil {
		a.workload.OnRendered(a.result.Rendering)
	}
	if a.action == nil {
		return a.processResult(nil)
	}
	a.warnIgnoredKeys()
	try := a.buildTry()
	releaseBundle, err := a.prepareDirectories(ctx, try)
	if err != nil {
		return err
	}
	defer releaseBundle()
	if a.workload.Task.Cache > 0 && a.workload.Cache != nil && !a.workload.IsTriggerWait() {
		if err := a.lookupCache(ctx, try); err != nil || a.result.Cached {
			return err
		}
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if try.Output != nil && try.Output.Contains(ir.KindSecret) {
		a.log.startBuffering()
	}
	stream := a.log.newStream(a.buildLogMasker(), a.log)
	defer stream.flush()
	try.Log = stream
	a.attachRuntime(try)
	if suspension := a.workload.Suspension; suspension != nil {
		try.Continuation = suspension.Continuation
		try.TriggerResult = suspension.TriggerResult
	}
	if a.workload.IsTriggerWait() {
		return a.awaitTrigger(ctx, try)
	}
	result, err := a.action.Run(ctx, try)
	a.mergeRuntimeSecrets()
	if err := a.verifyBundle(err); err != nil {
		return a.convertToSuspension(err)
	}
	return a.processResult(result)
}

// warnIgnoredKeys logs, once per try, the keys that have no effect on this worker.
func (a *attempt) warnIgnoredKeys() {
	task, config := a.workload.Task, &a.worker.config
	if !a.workload.FirstPokeTime.IsZero() {
		return
	}
	if task.Queue != "" && !config.Queue {
		a.log.writeNotice("`queue` has no effect, since there are no workers: the task runs on this machine")
	}
	if (task.Image != "" || len(task.Resources) > 0) && !config.Pod {
		a.log.writeNotice("`image` and `resources` take effect only on a queue that Kubernetes serves: the task runs without them")
	}
}

func (a *attempt) buildTry() *action.Try {
	now := a.worker.config.Now()
	return &action.Try{
		Task: a.workload.Task, Fields: a.fields, Args: a.env.Args, Output: a.expectedOutputType(),
		Context: &a.env.Context, Location: a.location, Conns: a.workload.Conns,
		Now: now, FirstPokeTime: cmp.Or(a.workload.FirstPokeTime, now), Dir: a.workload.Dir,
		Mask: func(text string) string { return a.masker.String(text) }, EvaluateCallback: a.evaluateCallback,
		AddSecret: func(text string) { *a.masker = a.masker.With(text) },
		Processes: tryProcesses{a}, Checkpoint: tryCheckpoint{a, actionCheckpointKey}, CrossDag: a.workload.CrossDag,
		RunShared: a.runShared, CheckOutput: a.checkOutput, WillRetry: a.workload.WillRetry,
	}
}

// setOutcome sets the result's outcome and message from err.
func (a *attempt) setOutcome(ctx context.Context, err error) {
	r := &a.result
	if err == nil {
		r.Outcome = engine.Succeeded
		return
	}
	*r = Result{Rendering: r.Rendering, Outcome: engine.Errored, Message: err.Error()}
	if detailed, ok := errors.AsType[action.DetailedError](err); ok {
		r.FailureDetails = detailed.Details
	}
	if errors.Is(err, errWhenFalse) {
		r.Outcome = engine.WhenFalse
	} else if killErr, ok := errors.AsType[process.KillFailedError](err); ok {
		r.Outcome, r.Message = engine.Fatal, killErr.Error()+", so a retry would overlap this try"
	} else if errors.Is(context.Cause(ctx), errTimeout) {
		r.Outcome, r.Message = engine.TimedOut, fmt.Sprintf("%v after %s", errTimeout, a.workload.Task.Timeout)
		r.FailureDetails.IsTimeout = true
	} else if ctx.Err() != nil {
		r.Outcome, r.Message = engine.Stopped, "stopped"
	} else if suspended, ok := errors.AsType[suspendedError](err); ok {
		r.Outcome = suspended.outcome
		r.Message = suspended.reason
		r.NotBefore = suspended.notBefore
		r.Suspension = suspended.suspension
	} else if skip, ok := errors.AsType[action.Skip](err); ok {
		r.Outcome, r.Message = engine.SelfSkip, skip.Reason
	} else if wait, ok := errors.AsType[action.NotReady](err); ok && a.workload.Task.Role == ir.RoleSensor {
		r.Outcome, r.Message, r.NotBefore = engine.NotReady, wait.Reason, wait.Until
	} else if wait, ok := errors.AsType[action.Deferred](err); ok {
		r.Outcome, r.Message, r.Deadline = engine.Defer, wait.Reason, wait.Until
	} else if errors.As(err, new(action.Fatal)) {
		r.Outcome = engine.Fatal
	} else if retry, ok := errors.AsType[action.RetryAfter](err); ok {
		r.NotBefore = a.worker.config.Now().Add(retry.Delay)
	}
	r.Message = a.formatForDisplay(r.Message)
}

// closeLog completes the log, which ends with the reason for a failure.
func (a *attempt) closeLog() error {
	succeeded := a.result.Outcome == engine.Succeeded
	a.log.flushBuffers(*a.masker, succeeded)
	if logs.IsDiskFull(a.log.err) && a.result.Outcome != engine.Fatal {
		a.result = NewLogFailure(a.result.Rendering, a.log.err)
		succeeded = false
	}
	if !succeeded {
		a.result.LogTail = a.log.lastLines()
	}
	switch a.result.Outcome {
	case engine.Errored, engine.Fatal, engine.TimedOut, engine.Stopped:
		a.logDataDirError()
		return a.log.close(a.result.Message)
	case engine.NotReady:
		a.log.endLine()
		a.log.limit.discardEnd()
		return a.log.close("")
	default:
		return a.log.close("")
	}
}

// tryProcesses runs processes whose output goes to an attempt's log.
type tryProcesses struct{ *attempt }

func (p tryProcesses) Run(ctx context.Context, cmd action.Command) (action.Exit, error) {
	if cmd.HasStateFile {
		return p.runWithStateFile(ctx, cmd)
	}
	return p.runProcess(ctx, cmd)
}

func (p tryProcesses) runProcess(ctx context.Context, cmd action.Command) (action.Exit, error) {
	combined := p.log.newStream(p.buildLogMasker(), p.log)
	defer combined.flush()
	var stdout, stderr io.Writer = combined, nil
	if cmd.Result == action.FromFileOrStdout {
		resultStream := p.log.newStream(p.buildLogMasker(), p.log.resultWriter())
		defer resultStream.flush()
		stdout, stderr = resultStream, combined
	}
	cmd.ContainsSecret = func(text string) bool { return p.buildLogMasker().String(text) != text }
	return p.worker.processes.Run(ctx, formatProcessID(p.workload.Key), p.addDirectoryVariables(cmd), stdout, stderr)
}
