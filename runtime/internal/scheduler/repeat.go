package scheduler

import (
	"context"
	"fmt"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
)

// loadRepeatInputs sets in w what the instance or expansion key reads of its repeated groups.
func (r *run) loadRepeatInputs(ctx context.Context, cfg *Config, key engine.Key, needs ir.Needs, w *worker.Workload) error {
	position := r.Engine.GetRepeatPosition(key)
	w.Env.Context.Iteration = position.Iteration
	w.Env.Context.GroupRetryCount = position.RetryCount
	if !needs.PreviousResult || position.PreviousTry == 0 {
		return nil
	}
	result := r.previousResults[position.Gate]
	if result.try != position.PreviousTry {
		stored, err := cfg.Store.GetTryPayload(ctx, r.Record.ID, position.Gate, position.PreviousTry)
		if err == nil {
			outputType := r.plan().Task(position.Gate).Output
			result.value, result.secrets, err = Decode(ctx, cfg.Vault, r.plan().Dag(), outputType, *stored)
		}
		if err != nil {
			return fmt.Errorf("cannot read `previous_result`: %w", err)
		}
		result.try = position.PreviousTry
		r.cachePreviousResult(position.Gate, result)
	}
	w.Env.PreviousResult = result.value
	w.Secrets = append(w.Secrets, result.secrets...)
	return nil
}

// recordIterationResult caches the output of a, if that is the try of a gate that has started another iteration. The
// iteration may read it before it is committed.
func (r *run) recordIterationResult(a engine.Attempt, result *worker.Result) {
	if r.plan().Task(a.Key).Loop != nil && r.Engine.GetRepeatPosition(a.Key).PreviousTry == a.Try {
		r.cachePreviousResult(a.Key, cachedOutput{try: a.Try, value: result.Output, secrets: result.Secrets})
	}
}

func (r *run) cachePreviousResult(gate engine.Key, result cachedOutput) {
	if r.previousResults == nil {
		r.previousResults = map[engine.Key]cachedOutput{}
	}
	r.previousResults[gate] = result
}

// hasReachedMaxIterations reports whether the instance key is a gate that has computed its output, and failed only
// because its condition is false. The output is stored, so that marking the gate as a success accepts it.
func (r *run) hasReachedMaxIterations(key engine.Key) bool {
	if r.plan().Task(key).Loop == nil {
		return false
	}
	instance, _ := r.Engine.Instance(key)
	return instance.Cause == engine.ByMaxIterations
}
