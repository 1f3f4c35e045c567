package airflow

import (
	"strconv"
	"testing"
)

func TestRetryPolicy_FirstMatchingRuleDecides(t *testing.T) {
	newBool := func(b bool) *pythonValue {
		return &pythonValue{Kind: "constant", Constant: []byte(strconv.FormatBool(b))}
	}
	newRule := func(name string, isRetried, matchesSubclasses bool) *pythonValue {
		return &pythonValue{Kind: "map", Fields: fields{
			{"names", &pythonValue{Kind: "text", Text: name}}, {"is_retried", newBool(isRetried)}, {"subclasses", newBool(matchesSubclasses)},
		}}
	}
	rules := &pythonValue{Kind: "list", Items: []*pythonValue{newRule("PermissionError", false, false), newRule("OSError", true, true)}}
	for isRetriedByDefault, expected := range map[bool]string{
		true:  `!(failure.exception_type == "PermissionError")`,
		false: `!(failure.exception_type == "PermissionError") && ("OSError" in failure.exception_types)`,
	} {
		if actual := formatRetryCondition(fields{{"rules", rules}, {"is_retried", newBool(isRetriedByDefault)}}); actual != expected {
			t.Errorf("actual %s, expected %s", actual, expected)
		}
	}
}

func TestPasswordParam_IsSecretUnlessItHasDefault(t *testing.T) {
	schema := fields{{"format", &pythonValue{Kind: "text", Text: "password"}}}
	for defaultText, expected := range map[string]string{"": "secret?", "hunter2": "string?"} {
		p := param{Schema: schema, Default: &pythonValue{Kind: "text", Text: defaultText}}
		if actual := p.applyPasswordFormat("string?"); actual != expected {
			t.Errorf("with the default %q: actual %s, expected %s", defaultText, actual, expected)
		}
	}
}
