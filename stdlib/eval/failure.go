package eval

import (
	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// FailureType is the type of `failure`.
var FailureType = ir.RecordOf(
	ir.Field{Name: "task_id", Type: ir.StringType},
	ir.Field{Name: "error", Type: ir.StringType},
	ir.Field{Name: "log_tail", Type: ir.StringType},
	ir.Field{Name: "log_url", Type: ir.StringType},
	ir.Field{Name: "is_resumable", Type: ir.BoolType},
	ir.Field{Name: "is_timeout", Type: ir.BoolType},
	ir.Field{Name: "exit_code", Type: ir.IntType.OrNil()},
	ir.Field{Name: "http_status", Type: ir.IntType.OrNil()},
	ir.Field{Name: "sql_state", Type: ir.StringType.OrNil()},
	ir.Field{Name: "exception_type", Type: ir.StringType.OrNil()},
	ir.Field{Name: "exception_types", Type: ir.ListOf(ir.StringType)},
)

func readFailure(c *Context) value.Value {
	failure := c.Failure
	if failure == nil {
		return nil
	}
	details := &failure.Details
	exceptionTypes := make([]value.Value, len(details.ExceptionTypes))
	for i, name := range details.ExceptionTypes {
		exceptionTypes[i] = name
	}
	var exceptionType value.Value
	if len(exceptionTypes) > 0 {
		exceptionType = exceptionTypes[0]
	}
	return map[string]value.Value{
		"task_id": failure.TaskID, "error": failure.Error, "log_tail": failure.LogTail, "log_url": failure.LogURL,
		"is_resumable": failure.IsResumable, "is_timeout": details.IsTimeout,
		"exit_code": nilIfZero(details.ExitCode), "http_status": nilIfZero(details.HTTPStatus),
		"sql_state": nilIfZero(details.SQLState), "exception_type": exceptionType, "exception_types": exceptionTypes,
	}
}

func nilIfZero[T int | string](v T) value.Value {
	var zero T
	if v == zero {
		return nil
	}
	return v
}
