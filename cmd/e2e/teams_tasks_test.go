package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

// assertTaskResults runs dagID, and asserts that each task in expected fails with a message that contains its text,
// or succeeds if the text is empty.
func (s *teamsServer) assertTaskResults(dagID string, expected map[string]string) {
	s.t.Helper()
	s.callOperation("trigger_dag_run", dagID, `{"dag_run_id": "test", "logical_date": null}`, 200)
	s.waitForField("get_dag_run", dagID+" test", "state", "failed")
	var run struct {
		Tasks []struct{ ID, State, Message string }
	}
	output, _ := s.newCommand("runs", "show", dagID, "test", "--json").Output()
	if err := json.Unmarshal(output, &run); err != nil || len(run.Tasks) != len(expected) {
		s.t.Fatalf("expected %d tasks, actual %s, error %v", len(expected), output, err)
	}
	for _, task := range run.Tasks {
		if message := expected[task.ID]; (task.State == "success") != (message == "") || !strings.Contains(task.Message, message) {
			s.t.Errorf("the task %s is %s with the message %q, expected the message %q", task.ID, task.State, task.Message, message)
		}
	}
}

func TestTeams_DagCannotUseResourcesOfAnotherTeam(t *testing.T) {
	t.Parallel()
	s := newTeamsServer(t)
	s.env = append(s.env, "AIRFLOW_CONN_FINANCE_ENV=http://finance_host", "DAGC_SECRET_FINANCE_KEY=finance_secret")
	s.writeFile("dags/sales/foreign.dag", readTeamsFixture("foreign.dag"))
	s.writeFile("dags/sales/pools.dag", "pool finance_main { slots = 1 }")
	s.writeFile("dags/tagged.dag", `dag tagged { tags = ["accounting"]; @task read { value = conns.finance_main.host } }`)
	s.writeFile("dags/unowned.dag", `dag unowned { @task read { value = conns.finance_main.host } }`)
	s.start()
	s.createTeamData("finance")
	s.createTeamData("sales")
	s.callOperation("post_variable", "", `{"key": "shared", "value": "1"}`, 201)

	s.assertTaskResults("sales_foreign", map[string]string{
		"own_connection": "", "shared_variable": "", "own_dag": "",
		"connection":   "the connection `finance_main` belongs to the team `finance`",
		"other_case":   "the connection `FINANCE_ENV` belongs to the team `finance`",
		"variable":     "the variable `finance_main` belongs to the team `finance`",
		"secret":       "the secret `finance_key` belongs to the team `finance`",
		"foreign_pool": "the pool `finance_main` belongs to the team `finance`",
		"trigger":      "the team `sales` has no dag `finance_approval`",
		"sensor":       "the team `sales` has no dag `finance_main`",
	})
	s.assertTaskResults("unowned", map[string]string{"read": "belongs to the team `finance`"})
	s.get("get_import_errors", "").assertBodyContains("the pool `finance_main` does not belong to the team `sales`")

	// A member's roles cover the dags of a tag, and the team's settings.
	member := s.withToken(s.createLocalUser("fiona", "none").token)
	member.get("get_dags", "").assertFields("dags.*.dag_id", "finance_approval finance_consumer finance_main finance_nightly tagged")
	member.callOperation("trigger_dag_run", "tagged", `{"dag_run_id": "test", "logical_date": null}`, 200)
	member.waitForField("get_dag_run", "tagged test", "state", "success")
	member.callOperation("patch_pool", "finance_main", `{"slots": 5}`, 200)
	member.callOperation("post_variable", "", `{"key": "finance_new", "value": "1"}`, 201)
	member.callOperation("delete_connection", "finance_main", "", 204)
	member.callOperation("delete_variable", "shared", "", 403)
	target := s.findFinanceTarget("_main")
	member.callOperation("create_asset_event", "", `{"asset_id": `+target.assetID+`}`, 200)
	member.callOperation("cancel_backfill", target.backfillID, "", 200)
	member.get("get_task_instances", "~ ~?order_by=-end_date&limit=1").assertBodyContains("task_id")

	// The id of a removed dag gives its history to another team only if that team adopts it.
	s.stopServer()
	testenv.Must(0, os.Remove(filepath.Join(s.dir, "dags/tagged.dag")))
	s.writeFile("dags/sales/tagged.dag", `dag tagged { @task read {} }`)
	s.start()
	outsider := s.withToken(s.createLocalUser("sam", "none").token)
	outsider.callOperation("get_dag_run", "tagged test", "", 404)
	outsider.get("get_import_errors", "").assertBodyContains("adopted_dags")
	s.stopServer()
	s.writeFile("access.yaml", readTeamsFixture("access.yaml")+"    adopted_dags: [tagged]\n")
	s.start()
	outsider.get("get_dag_run", "tagged test")
	member.callOperation("get_dag_run", "tagged test", "", 404)

	// A restart applies a changed access file to the dags that have not changed.
	s.stopServer()
	s.writeFile("access.yaml", "teams: {finance: {directories: [sales], users: {fiona: viewer}}}")
	s.start()
	member.get("get_dag", "sales_main")
	member.callOperation("get_dag", "finance_main", "", 404)
	member.callOperation("patch_dag", "sales_main", `{"is_paused": true}`, 403)
}

func TestTeams_OperatorCannotRequestConnectionOfAnotherTeam(t *testing.T) {
	t.Parallel()
	s := newTeamsServer(t)
	s.env = append(s.env, "PATH="+findAirflowDirectory(t)+":"+os.Getenv("PATH"),
		"AIRFLOW_CONN_FINANCE_MAIN=http://finance_host", "AIRFLOW_CONN_SALES_MAIN=http://sales_host")
	s.writeFile("dags/sales/operator.dag", readTeamsFixture("operator.dag"))
	s.writeFile("dags/sales/custom.py", string(testenv.Must(os.ReadFile("testdata/operator/custom.py"))))
	s.start()
	const denial = "the connection `finance_main` belongs to the team `finance`"
	s.assertTaskResults("sales_operator", map[string]string{"own": "", "allowed": denial, "computed": denial})
}
