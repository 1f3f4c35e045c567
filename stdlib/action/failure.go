package action

import "dagc/spec/ir"

// DetailedError is an error with the details that `retry_when` and hooks read from `failure`.
type DetailedError struct {
	Err     error
	Details ir.FailureDetails
}

func (d DetailedError) Error() string { return d.Err.Error() }
func (d DetailedError) Unwrap() error { return d.Err }
