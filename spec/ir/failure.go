package ir

// FailureDetails classifies the failure of a try. A field that does not apply is zero.
type FailureDetails struct {
	// ExitCode is 128 plus the signal's number for a process that a signal ended.
	ExitCode   int    `json:"exit_code,omitzero"`
	HTTPStatus int    `json:"http_status,omitzero"`
	SQLState   string `json:"sql_state,omitzero"`
	// ExceptionTypes contains the name of a Python exception's class, followed by those of its base classes.
	ExceptionTypes []string `json:"exception_types,omitempty"`
	IsTimeout      bool     `json:"is_timeout,omitzero"`
}
