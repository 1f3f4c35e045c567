package airflow

import (
	"slices"
	"strconv"
	"strings"
)

// translateRetryPolicy sets `retry_when` for a native task. Airflow applies the policy of any other.
func (t *task) translateRetryPolicy() {
	policy := t.Settings.get("retry_policy")
	switch {
	case !policy.isSet() || !t.Settings.get("retries").isSet() || t.dag.fallbacks[t.ID] != "":
	case policy.isKind("map") && slices.Contains(t.Bases, "PythonOperator"):
		t.common.set("retry_when", formatRetryCondition(policy.Fields))
	default:
		t.addNote("`retry_policy` is left out; write it as `retry_when`")
	}
}

// formatRetryCondition returns the condition for the result of describe_policy. The first matching rule decides.
func formatRetryCondition(policy fields) string {
	condition := strconv.FormatBool(policy.get("is_retried").isSet())
	for _, rule := range slices.Backward(policy.get("rules").asList()) {
		var tests []string
		for _, name := range rule.Fields.get("names").asList() {
			if rule.Fields.get("subclasses").isSet() {
				tests = append(tests, quote(name.Text)+" in failure.exception_types")
			} else {
				tests = append(tests, "failure.exception_type == "+quote(name.Text))
			}
		}
		match := strings.Join(tests, " || ")
		switch isRetried := rule.Fields.get("is_retried").isSet(); {
		case len(tests) == 0 || condition == strconv.FormatBool(isRetried):
		case isRetried && condition == "false":
			condition = match
		case isRetried:
			condition = match + " || " + condition
		case condition == "true":
			condition = "!(" + match + ")"
		default:
			condition = "!(" + match + ") && (" + condition + ")"
		}
	}
	return condition
}
