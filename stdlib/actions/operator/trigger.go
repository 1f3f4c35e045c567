package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"dagc/stdlib/action"
	"dagc/stdlib/actions/operator/triggerhost"
)

// stateQueryTimeout bounds the query of a cancelled task's state, since the scheduler may be stopping.
const stateQueryTimeout = 5 * time.Second

// triggerHosts contains the trigger processes of this process.
var triggerHosts triggerhost.Pool

// getHostCode returns the Python source of a trigger process.
var getHostCode = sync.OnceValue(func() []byte {
	return fmt.Appendf(nil, "%s\nimport dagc_operator.trigger_host\ndagc_operator.trigger_host.run_host(%d)\n", getInstallCode(), action.ChannelFD)
})

// awaitTrigger implements action.AwaitTriggerFunc.
func awaitTrigger(ctx context.Context, try *action.Try, spec json.RawMessage) (json.RawMessage, error) {
	if question := decodeQuestion(try); question != nil {
		return awaitAnswer(ctx, try, *question)
	}
	// A trigger that has timed out while dagc was stopped still starts, so that it can clean up.
	input, err := buildRequest(context.WithoutCancel(ctx), try)
	if err != nil {
		return nil, err
	}
	paths := input.sourcePaths
	paths.File = ""
	settings, err := json.Marshal(paths)
	if err != nil {
		return nil, err
	}
	// The process has a cold start, since it must replace sys.stdout before it imports Airflow.
	cmd, err := newCommand(ctx, try, fmt.Sprintf("import sys; sys.path[:] = filter(None, sys.path); exec(open(%d, 'rb').read())", action.InputFD))
	if err != nil {
		return nil, err
	}
	cmd.Preload = nil
	cmd.Input = getHostCode()
	server := &requestServer{try: try, input: input}
	return triggerHosts.Await(ctx, triggerhost.Config{Command: cmd, Settings: settings, RunShared: try.RunShared}, triggerhost.Trigger{
		Spec: spec, Log: try.Log, HandleRequest: server.handleEncodedCall,
		IsCancellationFinal: func() bool { return isCancellationFinal(ctx, try) },
	})
}

// handleEncodedCall returns the JSON response to a JSON call.
func (s *requestServer) handleEncodedCall(ctx context.Context, data json.RawMessage) json.RawMessage {
	var c call
	err := json.Unmarshal(data, &c)
	if err == nil {
		data, err = json.Marshal(newResponse(s.handleCall(ctx, c)))
	}
	if err != nil {
		data, _ = json.Marshal(newResponse(nil, err)) // It contains only a string.
	}
	return data
}

// isCancellationFinal reports whether ctx, which is done, ends the wait of try for good. A task that is still deferred
// is only moving to another process, and its trigger must leave its external job running.
func isCancellationFinal(ctx context.Context, try *action.Try) bool {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stateQueryTimeout)
	defer cancel()
	instances, err := try.Runtime.ListInstances(ctx, action.InstanceQuery{
		Runs: action.RunQuery{RunIDs: []string{try.Context.RunID}}, TaskIDs: []string{try.Context.TaskID}, MapIndex: &try.Context.MapIndex,
	})
	return err == nil && len(instances) == 1 && instances[0].State != "deferred"
}
