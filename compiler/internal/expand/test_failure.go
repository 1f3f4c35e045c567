package expand

import (
	"slices"
	"strings"

	"dagc/lang"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/value"
)

// injectableFields lists the fields of `failure` that a `fail` statement may set.
var injectableFields = []string{"error", "exit_code", "http_status", "sql_state", "exception_type", "exception_types", "is_timeout"}

// compileFailureFields sets in fail the fields of e, the record in `fail task = {…}`.
func (t *test) compileFailureFields(e lang.Expr, fail *ir.Fail) {
	record := t.c.RequireConstant(t.c.Value(e), ir.MapOf(ir.AnyType), "the failure")
	if record == nil {
		return
	}
	entries := record.Value.(map[string]value.Value)
	fields := map[string]value.Value{}
	for _, name := range value.Keys(entries) {
		if !slices.Contains(injectableFields, name) {
			t.c.Errorf(record.Span, "unknown-field", "`fail` cannot set `%s`", name).
				Helpf("the fields are %s", strings.Join(injectableFields, ", "))
			continue
		}
		field := t.c.RequireConstant(t.c.Constant(entries[name], record.Span), eval.FailureType.Field(name), "`"+name+"`")
		if field != nil {
			fields[name] = field.Value
		}
	}
	details := &fail.Details
	fail.Message, _ = fields["error"].(string)
	details.ExitCode, _ = fields["exit_code"].(int)
	details.HTTPStatus, _ = fields["http_status"].(int)
	details.SQLState, _ = fields["sql_state"].(string)
	details.IsTimeout, _ = fields["is_timeout"].(bool)
	if name, isSet := fields["exception_type"].(string); isSet {
		details.ExceptionTypes = []string{name}
	}
	typeNames, _ := fields["exception_types"].([]value.Value)
	for _, name := range typeNames {
		details.ExceptionTypes = append(details.ExceptionTypes, name.(string))
	}
	details.ExceptionTypes = slices.Compact(details.ExceptionTypes)
}
