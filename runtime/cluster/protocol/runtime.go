package protocol

import (
	"errors"

	"dagc/stdlib/action"
)

// RuntimePath is followed by one of the Runtime constants. Such a call takes a try token and the argument of that
// method of worker.RuntimeServer, and returns a RuntimeResponse.
const RuntimePath = Root + "v1/try/runtime/"

// The methods of worker.RuntimeServer.
const (
	RuntimeGetConnection   = "get-connection"
	RuntimeGetVariable     = "get-variable"
	RuntimeListVariables   = "list-variables"
	RuntimeChangeVariable  = "change-variable"
	RuntimeListXComs       = "list-xcoms"
	RuntimeListRuns        = "list-runs"
	RuntimeListInstances   = "list-instances"
	RuntimeListTasks       = "list-tasks"
	RuntimeTriggerRun      = "trigger-run"
	RuntimeAsk             = "ask"
	RuntimeGetState        = "get-state"
	RuntimeChangeState     = "change-state"
	RuntimeListAssetEvents = "list-asset-events"
)

// RuntimeResponse is the result of a method of worker.RuntimeServer, or its error.
type RuntimeResponse[T any] struct {
	Result T             `json:"result,omitzero"`
	Error  *RuntimeError `json:"error,omitempty"`
}

// RuntimeError is an error that the try must handle. It wraps the same error of package action as its original.
type RuntimeError struct {
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

var runtimeErrorsByCode = map[string]error{
	"not_found": action.ErrNotFound, "not_allowed": action.ErrNotAllowed, "already_exists": action.ErrAlreadyExists,
}

// NewRuntimeError returns the wire format of err.
func NewRuntimeError(err error) *RuntimeError {
	encoded := &RuntimeError{Message: err.Error()}
	for code, target := range runtimeErrorsByCode {
		if errors.Is(err, target) {
			encoded.Code = code
		}
	}
	return encoded
}

func (e *RuntimeError) Error() string { return e.Message }
func (e *RuntimeError) Unwrap() error { return runtimeErrorsByCode[e.Code] }
