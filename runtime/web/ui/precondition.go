package ui

import (
	"encoding/json"

	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// A form that acts on a run or a dag carries the state that it was rendered for, as a JSON
// request.Precondition in the hidden field `expected`. The scheduler checks it together with the change.

func encodePrecondition(expected request.Precondition) (string, error) {
	encoded, err := json.Marshal(expected)
	return string(encoded), err
}

// parsePrecondition sets rc.expected from the posted form.
func parsePrecondition(rc *requestContext) error {
	encoded := rc.r.PostForm.Get("expected")
	if encoded == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(encoded), &rc.expected); err != nil {
		return errcode.Invalid("expected", "the form field `expected` is malformed; reload the page")
	}
	return nil
}

// RunPrecondition requires that the run has not been reopened, and that the dag has no newer version.
func (f *runPageData) RunPrecondition() request.Precondition {
	expected := request.Precondition{RunNumber: f.Run.Record.ID, Round: max(f.Run.Record.Status.Round, 1)}
	if f.Dag != nil {
		expected.Version = f.Dag.Version
	}
	return expected
}

// RunRetryPrecondition also requires the run's state to be unchanged.
func (f *runPageData) RunRetryPrecondition() request.Precondition {
	expected := f.RunPrecondition()
	expected.RunState = f.Run.Record.Status.State
	return expected
}

// TaskRetryPrecondition also requires the task's state and try to be unchanged. A mapped task
// has neither, and its retry clears only the elements that are failed at that time.
func (f *taskPageData) TaskRetryPrecondition() request.Precondition {
	expected := f.RunPrecondition()
	if f.Task.Elements == 0 {
		expected.TaskState = f.Task.State
		expected.TaskTry = f.Task.Tries
	}
	return expected
}

// DagPrecondition requires the version whose params the form shows and, unless plan is nil, the previewed dates.
func (f *dagPageData) DagPrecondition(plan *request.BackfillPlan) request.Precondition {
	expected := request.Precondition{Version: f.Dag.Version}
	if plan != nil {
		expected.Preview = plan.Hash()
	}
	return expected
}

// ApprovalPrecondition requires that the pending question is the one that approval holds.
func (*requestContext) ApprovalPrecondition(approval store.Approval) request.Precondition {
	return request.Precondition{RunNumber: approval.Run, TaskTry: approval.Try}
}
