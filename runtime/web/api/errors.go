package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/web"
)

const unsupportedMessage = "dagc does not support it"

// problem is Airflow's error response.
type problem struct {
	status  int
	headers http.Header
	// Detail is a message, or for 422 a list of fieldError.
	Detail any `json:"detail" doc:"A message, or for 422 a list of {loc, msg, type}."`
}

// fieldError describes one invalid field. It never includes the value, which may be a secret.
type fieldError struct {
	Location []string `json:"loc"`
	Message  string   `json:"msg"`
	Type     string   `json:"type"`
}

func (p *problem) Error() string {
	fields, _ := p.Detail.([]fieldError)
	if fields == nil {
		return fmt.Sprint(p.Detail)
	}
	return strings.Join(mapSlice(fields, func(f fieldError) string { return strings.Join(f.Location, ".") + ": " + f.Message }), "; ")
}

func (p *problem) GetStatus() int          { return p.status }
func (p *problem) GetHeaders() http.Header { return p.headers }

func (p *problem) write(w http.ResponseWriter) {
	for name := range p.headers {
		w.Header().Set(name, p.headers.Get(name))
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(p.status)
	_ = json.NewEncoder(w).Encode(p) // A write error means that the client disconnected.
}

func newProblem(status int, format string, args ...any) *problem {
	return &problem{status: status, Detail: fmt.Sprintf(format, args...)}
}

// newValidationError returns a 422 response for the field at location, such as body.slots.
func newValidationError(location, message string) *problem {
	return &problem{status: http.StatusUnprocessableEntity, Detail: []fieldError{describeField(location, message)}}
}

// newUnsupportedError rejects the field at location, which only Airflow supports.
func newUnsupportedError(location string) *problem {
	return newValidationError(location, unsupportedMessage)
}

func describeField(location, message string) fieldError {
	if name, ok := strings.CutPrefix(message, "expected required property "); ok {
		location += "." + strings.TrimSuffix(name, " to be present")
		message = "it is required"
	}
	if message == validation.MsgExpectedNotMatchSchema { // From onlyNull, onlyFalse or onlyTrue.
		message = unsupportedMessage
	}
	return fieldError{strings.Split(location, "."), message, "value_error"}
}

// toProblem converts err to a response. The details of an internal error are only logged.
func (a *API) toProblem(ctx context.Context, route string, err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	p := newProblem(web.Status(err), "%v", err)
	var (
		rateLimitErr auth.RateLimitError
		codedErr     = errcode.AsError(err)
	)
	switch {
	case p.status == http.StatusInternalServerError:
		if ctx.Err() == nil {
			a.log.ErrorContext(ctx, "a request failed", "route", route, "error", err)
		}
		p.Detail = "the request failed; see the server's log for the cause"
	case p.status == http.StatusUnauthorized:
		p.headers = http.Header{"Www-Authenticate": {"Bearer"}}
	case errors.As(err, &rateLimitErr):
		p.headers = http.Header{"Retry-After": {strconv.Itoa(rateLimitErr.Seconds())}}
	case codedErr != nil && codedErr.Field != "":
		p.Detail = toAirflowFieldName(codedErr.Field) + ": " + err.Error()
	}
	return p
}

// toAirflowFieldName returns the name in Airflow's API of a service request field.
func toAirflowFieldName(field string) string {
	if name, ok := map[string]string{"run_id": "dag_run_id", "tasks": "task_ids", "answer": "chosen_options", "to": "end_date"}[field]; ok {
		return name
	}
	if suffix, ok := strings.CutPrefix(field, "params"); ok {
		return "conf" + suffix
	}
	return field
}

// useAirflowErrors converts huma's validation errors to Airflow's format. huma offers only a global hook for
// this.
var useAirflowErrors = sync.OnceFunc(func() {
	huma.NewError = func(status int, message string, errs ...error) huma.StatusError {
		if status == http.StatusUnsupportedMediaType {
			return newProblem(status, "send the body as JSON, with `Content-Type: application/json`")
		}
		if status != http.StatusBadRequest && status != http.StatusUnprocessableEntity {
			return newProblem(status, "%s", message)
		}
		var fields []fieldError
		for _, err := range errs {
			detail, ok := errors.AsType[*huma.ErrorDetail](err)
			if !ok {
				detail = &huma.ErrorDetail{Message: err.Error()}
			}
			fields = append(fields, describeField(cmp.Or(detail.Location, "body"), detail.Message))
		}
		if fields == nil {
			return newValidationError("body", message)
		}
		return &problem{status: http.StatusUnprocessableEntity, Detail: fields}
	}
})
