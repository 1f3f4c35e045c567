package web

import (
	"errors"
	"net/http"

	"dagc/runtime/errcode"
)

// Status returns the HTTP status for the error code of err, or 500 if err has no code.
func Status(err error) int {
	switch code, _ := errors.AsType[errcode.Code](err); code {
	case errcode.ErrInvalid:
		return http.StatusBadRequest
	case errcode.ErrUnauthenticated:
		return http.StatusUnauthorized
	case errcode.ErrForbidden:
		return http.StatusForbidden
	case errcode.ErrNotFound:
		return http.StatusNotFound
	case errcode.ErrConflict:
		return http.StatusConflict
	case errcode.ErrRateLimited:
		return http.StatusTooManyRequests
	default:
		return http.StatusInternalServerError
	}
}
