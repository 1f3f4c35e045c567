package e2e

import (
	"path/filepath"
	"testing"

	"dagc/compiler/airflow"
	"dagc/spec/testutil/testenv"
)

func TestImport_TranslatesTaskLoops(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	m := newImportFixture(t, airflowEnv...)
	source := testenv.Must(filepath.Abs("testdata/airflow/loops"))
	stdout, stderr, _ := m.runProgram("dagc", "import", "airflow", source, "-o", "out")
	m.requireText(stdout+stderr, "refine: write the loop's `until`", "refine.step: it reads Airflow's `loop`")
	m.requireText(m.readOutputFile("conditional.dag"), "max_iterations = 10", "repeat_until   = todo(")

	states, log := m.runDag(airflow.Report{Dag: "fixed", File: "fixed.dag"})
	m.requireText(states["after"]+log, "success", "thrice.repeat_until: success (iteration 3)")
}
