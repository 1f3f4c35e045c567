package e2e

import (
	"syscall"
	"testing"
)

// storeSecretResult leaves a result with a secret output in the state directory, and no server or supervisor.
func (s *serveFixture) storeSecretResult() {
	s.writeFile("dags/d.dag", `dag d {
  @task first -> secret { bash = "touch started; until test -e go; do sleep 0.02; done; echo hunter$((1+1))-token" }
  @task second { env = {TOKEN: first.output}; bash = "test $TOKEN = hunter$((1+1))-token" }
}`)
	s.startServer("dags")
	s.triggerRun("d")
	s.runShell("until test -e dags/started; do sleep 0.02; done")
	s.stopServer(syscall.SIGKILL)
	s.writeFile("dags/go", "")
	s.waitForNoSupervisor()
}

func TestSupervisor_EncryptsStoredSecretOutput(t *testing.T) {
	s := newServeFixture(t)
	s.storeSecretResult()
	s.runShell(`test -s state/supervisor/results/* && ! grep -r -e hunter2-token -e "$(printf '"hunter2-token"' | base64)" state`)
	s.startServer("dags")
	s.waitForValue("first:success:1 second:success:1", s.describeTasks)
}

func TestServe_FailsTryWhoseStoredResultHasLostItsKey(t *testing.T) {
	s := newServeFixture(t)
	s.storeSecretResult()
	s.runShell("rm state/vault.key")
	s.startServer("dags")
	s.waitForValue("first:failed:1 second:upstream_failed:0", s.describeTasks)
	s.requireOutput("cannot decrypt the stored result", "runs", "show", "d")
}
