package e2e

import (
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestImport_WritesFactoryAsLoopsOfMappedTemplates(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	m := newImportFixture(t, "AIRFLOW_VAR_SOURCE=canary")
	m.writeOutputFile("lib/acme.dag", `@task copy(source: string) -> string { value = "the template copied {{ source }}" }`)
	reports := m.importDags("testdata/airflow_factory", "--map", "copying.CopyOperator=lib/acme.copy")
	for id, report := range reports {
		if len(report.Problems) > 0 {
			t.Errorf("%s: %v", id, report.Problems)
		}
	}
	source := m.readOutputFile("factory.dag")
	if strings.Count(source, "@task") != 5 || strings.Count(source, "acme.copy(") != 1 {
		t.Errorf("expected each of 5 kinds of task to be written once, actual:\n%s", source)
	}
	if source := m.readOutputFile("dynamic.dag"); strings.Contains(source, "canary") {
		t.Errorf("the output contains the value of a variable:\n%s", source)
	}
	if causes := reports["report"].NeedsAirflow; len(causes["--map cannot keep the callbacks of CopyOperator"]) != 1 {
		t.Errorf("expected a task with a callback to need Airflow, actual %v", causes)
	}
	m.assertCommand("check out/factory.dag", 0, "4 dags with 68 tasks")
	m.assertCommand("run out/team/report.dag --date 2026-03-04", 0, "result: the template copied s3://reports/2026-03-04")
}

func TestImport_RejectsInvalidMap(t *testing.T) {
	t.Parallel()
	m := newImportFixture(t)
	m.writeOutputFile("acme.dag", "@task copy {}")
	for entry, expected := range map[string]string{
		"CopyOperator=acme.copy":         "expected a dotted class path",
		"a.CopyOperator=copy":            "expected a dotted class path",
		"a.CopyOperator=../acme.copy":    "expected a dotted class path",
		"a.CopyOperator=other.copy":      "out/other.dag: no such file",
		"a.CopyOperator=acme.move":       "has no task template `move`",
		"a.B=acme.copy --map a.B=acme.x": "already mapped",
	} {
		m.assertCommand("import airflow . -o out --map "+entry, 1, expected)
	}
}
