package e2e

import (
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestImport_KeepsAirflowIntervalConfAndBashResult(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	m := newImportFixture(t)
	reports := m.importDags("testdata/airflow/context")
	m.requireSuccess(reports["nightly"])
	m.requireSuccess(reports["intervals"])

	// The conf of a scheduled run is empty, and only `airflow_task` omits the defaults of params from it.
	if actual := reports["conf_keys"].AirflowTaskCount; actual != 2 {
		t.Errorf("expected 2 of the action airflow_task, actual %d:\n%s", actual, m.readOutputFile("nightly.dag"))
	}
}
