package eval

// The variables that only the expressions inside a loop can read.
const (
	IterationVariable      = "iteration"
	PreviousResultVariable = "previous_result"
)
