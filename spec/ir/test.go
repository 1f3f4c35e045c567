package ir

import (
	"encoding/json/jsontext"
	"time"
)

// Test is a compiled `test` block. Tests are never serialized.
type Test struct {
	Name string
	Dag  *Dag
	Span Span
	// Date is what `dagc run --date` would be given, or empty.
	Date    string
	Params  map[string]jsontext.Value
	Vars    map[string]string
	Secrets map[string]string
	// Partition is the name of the run's partition, or empty.
	Partition string
	Events    []TestEvent
	// Conns contains connections in their URI or JSON form.
	Conns map[string]string
	Mocks []Mock
	// Real lists the tasks whose action really runs.
	Real    []string
	Fails   []Fail
	Asserts []Assert
}

// TestEvent is an asset event that a test supplies. Only URI is required.
type TestEvent struct {
	URI, Partition       string
	Time, LogicalDate    time.Time
	DagID, RunID, TaskID string
	Output               jsontext.Value
}

// EveryElement is the Element of a Mock or Fail that names a whole task.
const EveryElement = -1

// Mock gives the output of a task, or of one element of a mapped one. Several for one instance apply to
// successive iterations of its loop.
type Mock struct {
	Task    string
	Element int
	Output  jsontext.Value
}

// Fail makes the first Times tries of a task fail, or all of them if Times is zero.
type Fail struct {
	Task    string
	Element int
	Times   int
	// Message, unless it is empty, and Details describe the failure.
	Message string
	Details FailureDetails
}

// Assert is a condition on the finished run. Beside the run's context it reads
// `run_state`, and the `output`, `state`, `tries` and `rendered` of `task("id")`.
type Assert struct {
	Span Span
	// Checks contains the operands of the condition's outermost `&&`, in order.
	Checks []Check
	Needs  Needs
}

// Check is a condition with the parts to show when it is false.
type Check struct {
	Text      string
	Condition Expr
	// Sides contains the two operands of a comparison, and is otherwise empty.
	Sides []Side
}

// Side is one side of a comparison.
type Side struct {
	Text  string
	Value Expr
}
