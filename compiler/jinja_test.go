package compiler_test

import (
	"encoding/json"
	"testing"

	"dagc/lang"
)

func TestEscapeJinjaTags_CompilesToOriginalText(t *testing.T) {
	for _, expected := range []string{"{% if x %}a{% endif %}", "a {# note #} ${#b[@]}", "{%- set x = 1 -%}{# a #}"} {
		result := compileText(t, "escaped.dag", `dag d { @task t { value = "`+lang.EscapeJinjaTags(expected)+`" } }`)
		if len(result.Diagnostics) > 0 {
			t.Fatal(formatDiagnostics(result.Diagnostics))
		}
		var actual string
		err := json.Unmarshal(result.Units[0].Dags[0].Tasks[0].Fields["value"].Value, &actual)
		if err != nil || actual != expected {
			t.Errorf("actual %q (%v), expected %q", actual, err, expected)
		}
	}
}
