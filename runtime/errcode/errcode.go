// Package errcode defines the runtime's error codes.
//
// An operation that fails with one of these codes has changed nothing. Test for
// a code with errors.Is; use AsError to get the name of the invalid field.
package errcode

import (
	"errors"
	"fmt"
)

// Code classifies an error that the caller can correct.
type Code string

func (c Code) Error() string { return string(c) }

// The error codes.
const (
	ErrInvalid         Code = "invalid request"
	ErrNotFound        Code = "not found"
	ErrConflict        Code = "conflict with the current state"
	ErrUnauthenticated Code = "not logged in"
	ErrForbidden       Code = "forbidden"
	ErrRateLimited     Code = "too many failed logins"
)

// Error is a Code with a message for the user. Its JSON form is sent between processes.
type Error struct {
	Code Code `json:"reason"`
	// Field is the JSON name of the invalid request field, or empty.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Code }

// New returns an *Error with code and a formatted message.
func New(code Code, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns an *Error with code ErrInvalid for the request field named field.
func Invalid(field, format string, args ...any) error {
	return &Error{Code: ErrInvalid, Field: field, Message: fmt.Sprintf(format, args...)}
}

// AsError returns the first *Error in the chain of err, or nil.
func AsError(err error) *Error {
	coded, _ := errors.AsType[*Error](err)
	return coded
}
