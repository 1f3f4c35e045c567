package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
)

func TestCheckpoint_SurvivesKilledServerAndSupervisor(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/d.dag", `dag d {
  @task load {
    bash = 'if grep -x 41 "$DAGC_STATE"; then exit; fi; touch started; until test -e go; do sleep 0.02; done; echo 41 > "$DAGC_STATE"; kill -9 $PPID; touch killed'
    retries = 1; retry_delay = 0s
  }
}`)
	s.startServer("dags")
	s.triggerRun("d")
	s.runShell("until test -e dags/started; do sleep 0.02; done")
	s.stopServer(syscall.SIGKILL)
	s.writeFile("dags/go", "")
	s.runShell("until test -e dags/killed; do sleep 0.02; done")
	s.startServer("dags")
	s.waitForValue("load:success:2", s.describeTasks)
}

const remoteRetriesDag = `dag d {
  param token: secret
  @task load {
    bash = 'echo $TOKEN; if grep -x 41 "$DAGC_STATE"; then exit; fi; echo 41 > "$DAGC_STATE"; until test -e "$SCRATCH/go"; do sleep 0.02; done; exit 75'
    queue = "remote"; retries = 1; retry_delay = 0s; retry_when = failure.exit_code == 75
  }
  @task keep { bash = 'echo $TOKEN > "$DAGC_STATE"; test ${#TOKEN} = 13'; queue = "remote" }
  defaults { env = {TOKEN: params.token}; retries = 1; retry_delay = 0s; retry_when = failure.http_status != 404 && failure.sql_state != "22012" }
  @task fetch { http = "HTTP_URL"; queue = "remote"; allow_failure = true }
  @task query { sql = "select 1 / 0"; conn = "database"; queue = "remote"; allow_failure = true }
}`

func TestCluster_KeepsCheckpointsAndSecretParams(t *testing.T) {
	t.Parallel()
	const token, runPath = "hunter2-token", "/api/v2/dags/d/dagRuns/r"
	missingPage := httptest.NewServer(http.NotFoundHandler())
	defer missingPage.Close()
	database := testdb.Postgres(t)
	c := testcluster.New(t, "dagc", database, map[string]string{"d.dag": strings.Replace(remoteRetriesDag, "HTTP_URL", missingPage.URL, 1)})
	server := c.StartServer("a", "--nats=embedded")
	c.Run("connections", "add", "database", "--conn-uri", database)
	c.StartWorker("worker", "remote", "--slots=4")
	c.WaitUntil("the run", func() bool {
		body := map[string]any{"dag_run_id": "r", "logical_date": nil, "conf": map[string]string{"token": token}}
		status, _ := c.RequestAsAdmin(server, "POST", "/api/v2/dags/d/dagRuns", body)
		return status == http.StatusOK
	})
	getReply := func(path string) string {
		_, text := c.RequestAsAdmin(server, "GET", path, nil)
		return text
	}
	c.WaitUntil("the checkpoint of the running try", func() bool {
		return strings.Contains(getReply(runPath+"/taskInstances/load/state-store"), `"value":"41\n"`)
	})
	c.WriteFile("go", "")
	tasks := c.WaitForRun("d", "r", engine.RunSuccess)
	for name, expected := range map[string]int{"load": 2, "keep": 1, "fetch": 1, "query": 1} {
		if actual := tasks[name].Try; actual != expected {
			t.Errorf("%s has %d tries, expected %d: %s", name, actual, expected, tasks[name].Message)
		}
	}
	record, _ := c.GetTaskStates("d", "r")
	for name, text := range map[string]string{
		"record": string(record.Params) + string(record.SealedParams), "run": getReply(runPath),
		"log": getReply(runPath + "/taskInstances/load/logs/1"), "state": getReply(runPath + "/taskInstances/keep/state-store"),
		"JSON": c.Run("runs", "show", "d", "r", "--json"),
	} {
		if strings.Contains(text, token) || !strings.Contains(text, "***") {
			t.Errorf("the %s does not mask the param: %s", name, text)
		}
	}
	if text := c.Run("audit", "--json") + server.Log(); strings.Contains(text, token) {
		t.Errorf("the audit log or the server's log contains the param: %s", text)
	}
}
