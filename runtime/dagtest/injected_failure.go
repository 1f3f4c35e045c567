package dagtest

import (
	"cmp"
	"errors"
	"slices"

	"dagc/runtime/engine"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/action"
)

const injectedFailureMessage = "the test tells it to fail"

// findInjectedFailure returns the first `fail` statement that applies to a, or nil.
func (t *testExecutor) findInjectedFailure(a engine.Attempt) *ir.Fail {
	index := slices.IndexFunc(t.test.Fails, func(f ir.Fail) bool {
		return f.Task == a.Task && (f.Element == ir.EveryElement || f.Element == a.Index) && (f.Times == 0 || a.Try <= f.Times)
	})
	if index < 0 || a.Hook != "" {
		return nil
	}
	return &t.test.Fails[index]
}

func newInjectedError(fail *ir.Fail) error {
	return action.DetailedError{Err: errors.New(cmp.Or(fail.Message, injectedFailureMessage)), Details: fail.Details}
}

// newInjectedResult returns the result of an attempt that fails without calling an action.
func newInjectedResult(fail *ir.Fail, rendering worker.Rendering) worker.Result {
	return worker.Result{
		Outcome: engine.Errored, Message: newInjectedError(fail).Error(), FailureDetails: fail.Details, Rendering: rendering,
	}
}
