package e2e

import (
	"os"
	"testing"
)

func TestDeploy_FailsTryThatModifiesBundle(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can write to a read-only bundle")
	}
	s := newServeFixture(t)
	s.writeFile("dags/version", "1\n")
	s.writeFile("dags/d.dag", `dag d {
  @task first { bash = "echo 2 > version; echo rows > data.csv" }
  @task second { bash = "test $(cat version) = 1 && test ! -e data.csv && test $DBT_TARGET_PATH = $DAGC_RUN_DIR/dbt/target"; trigger_rule = "all_done" }
  first >> second
}`)
	s.startBundleServer()
	s.runDagc(0, "deploy", "dags")
	s.triggerRun("d")
	s.waitForValue("first:failed:1 second:success:1", s.describeTasks)
	s.requireOutput(`the bundle was modified: "data.csv"`, "runs", "show", "d")
	s.runShell("cd state/bundles/modified-*/files && grep rows data.csv && test ! -e d.dag")
}
