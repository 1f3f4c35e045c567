package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The requests that are generated for every route have no valid body for these, which name their targets in it.
func TestREST_OutsiderCannotChangeInBulk(t *testing.T) {
	t.Parallel()
	s := newTeamsServer(t)
	s.start()
	s.createTeamData("finance")
	outsider := s.withToken(s.createLocalUser("sam", "none").token)
	viewer := s.withToken(s.createLocalUser("vera", "viewer").token)
	before := s.captureFinance()
	const run = `"dag_id": "finance_main", "dag_run_id": "finance_main"`
	for _, user := range []*restServer{outsider, viewer} {
		for _, c := range [][3]string{
			{"bulk_variables", "", `{"key": "finance_main", "value": "changed"}`},
			{"bulk_connections", "", `{"connection_id": "finance_main", "conn_type": "ftp"}`},
			{"bulk_pools", "", `{"name": "finance_main", "slots": 9}`},
			{"bulk_dags", "", `{"dag_id": "finance_main", "is_paused": true}`},
			{"bulk_dag_runs", "~", `{` + run + `, "state": "failed"}`},
			{"bulk_task_instances", "~ ~", `{` + run + `, "task_id": "finance_main", "new_state": "failed"}`},
		} {
			for _, action := range []string{`create", "action_on_existence": "overwrite`, "update", "delete"} {
				name, _, _ := strings.Cut(action, `"`)
				response := user.callOperation(c[0], c[1], `{"actions": [{"action": "`+action+`", "entities": [`+c[2]+`]}]}`, 200)
				if status := response.getField(name + ".errors.0.status_code"); !strings.Contains(" 403 404 405 ", " "+status+" ") {
					t.Errorf("%s: %s was not rejected: %s", response.url, name, response.body)
				}
			}
		}
		user.callOperation("test_connection", "", `{"connection_id": "finance_main"}`, 403)
	}
	const clearBody = `{"dry_run": false, "dag_runs": [{` + run + `}]}`
	outsider.callOperation("clear_dag_runs", "~", clearBody, 404)
	viewer.callOperation("clear_dag_runs", "~", clearBody, 403)
	if diff := cmp.Diff(before, s.captureFinance()); diff != "" {
		t.Errorf("an outsider has changed finance (-before +after):\n%s", diff)
	}
	s.get("get_dag_runs", "~?teams=finance&run_id_pattern=main").assertFields("dag_runs.*.dag_id", "finance_main")
	s.get("get_variable", "finance_main").assertFields("team_name", "finance")
}
