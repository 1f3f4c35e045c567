package compiler_test

import (
	"encoding/json"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestCompile_RejectsMaxPagesWithoutItems(t *testing.T) {
	for keys, expected := range map[string]bool{"max_pages = 2": true, "max_pages = 2; items = reply.body": false} {
		result := compileText(t, "paging.dag", `dag d { @task a { http = "/"; conn = "api"; `+keys+` } }`)
		text := formatDiagnostics(result.Diagnostics)
		if result.Diagnostics.HasErrors() != expected || strings.Contains(text, "`max_pages` needs `items`") != expected {
			t.Errorf("%s: expected an error: %t, actual:\n%s", keys, expected, text)
		}
	}
}

func TestDefaults_InterpreterLeavesSQLTaskUnchanged(t *testing.T) {
	encodeTask := func(defaults string, index int) string {
		result := compileText(t, "defaults.dag", `dag d {
			@task query { sql = "delete from items"; conn = "warehouse" }
			@task script { python = "pass" }
			`+defaults+`
		}`)
		if result.Diagnostics.HasErrors() {
			t.Fatal(formatDiagnostics(result.Diagnostics))
		}
		return string(testenv.Must(json.Marshal(result.Units[0].Dags[0].Tasks[index])))
	}
	const defaults = `defaults { interpreter = "venv/bin/python" }`
	if expected, actual := encodeTask("", 0), encodeTask(defaults, 0); actual != expected {
		t.Errorf("actual %s, expected %s", actual, expected)
	}
	if actual := encodeTask(defaults, 1); !strings.Contains(actual, "venv/bin/python") {
		t.Errorf("the python task lacks the default interpreter: %s", actual)
	}
}
