package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"dagc/spec/testutil/testenv"
)

// loggingDag has no retries. Its first task prints its secret before and after it waits for the file go.
const loggingDag = `dag d {
  @task first -> int {
    env  = {TOKEN: secrets.token}
    bash = "echo $PPID >> pids; echo before $TOKEN; until test -e go; do sleep 0.02; done; echo after $TOKEN; echo 7"
  }
  @task second { bash = "test {{ first.output }} = 7" }
}`

func (s *serveFixture) startLoggingRun(flags ...string) {
	s.writeFile("dags/d.dag", loggingDag)
	s.runShell("printf hunter2-token | dagc secrets set token")
	s.startServer("dags", flags...)
	s.triggerRun("d")
	s.runShell("until test -s dags/pids; do sleep 0.02; done")
}

func (s *serveFixture) stopServer(signal syscall.Signal) {
	s.t.Helper()
	s.requireNoError(s.process.Process.Signal(signal))
	if err := s.process.Wait(); signal != syscall.SIGKILL {
		s.requireNoError(err)
	}
}

// waitForNoSupervisor waits until every supervisor of the state directory has exited normally.
func (s *serveFixture) waitForNoSupervisor() {
	s.t.Helper()
	s.waitForValue("[]", func() string {
		return fmt.Sprint(testenv.Must(filepath.Glob(filepath.Join(s.dir, "state/supervisor/supervisors/*"))))
	})
}

func (s *serveFixture) readOutput(args ...string) string {
	out, _ := s.newCommand("dagc", args...).CombinedOutput()
	return string(out)
}

func (s *serveFixture) requireOutput(expected string, args ...string) {
	s.t.Helper()
	if actual := s.readOutput(args...); !strings.Contains(actual, expected) {
		s.t.Fatalf("dagc %v prints %q, expected it to contain %q", args, actual, expected)
	}
}

func (s *serveFixture) requireSingleSuccess() {
	s.t.Helper()
	s.waitForValue("first:success:1 second:success:1", s.describeTasks)
	s.requireOutput("before ***\nafter ***\n7\n", "tasks", "logs", "d", "latest", "first")
	s.runShell("test $(wc -l < dags/pids) = 1")
}

func TestServe_AdoptsRunningTry(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			s := newServeFixture(t)
			s.startLoggingRun()
			s.stopServer(signal)
			s.startServer("dags")
			s.writeFile("dags/go", "")
			s.requireSingleSuccess()
			s.stopServer(syscall.SIGTERM)
			s.waitForNoSupervisor()
		})
	}
}

func TestServe_TakesResultThatEndedWithoutServer(t *testing.T) {
	s := newServeFixture(t)
	s.startLoggingRun()
	s.stopServer(syscall.SIGKILL)
	s.writeFile("dags/go", "")
	s.waitForNoSupervisor()
	s.startServer("dags")
	s.requireSingleSuccess()
}

func TestServe_SwapsBinaryUnderRunningTask(t *testing.T) {
	s := newServeFixture(t)
	s.program = filepath.Join(s.dir, "bin", "dagc")
	s.runShell(`mkdir bin; cp "$(command -v dagc)" bin/dagc`)
	s.startLoggingRun()
	// The appended bytes make it another build.
	s.runShell(`cp bin/dagc bin/next; echo next >> bin/next; mv bin/next bin/dagc`)
	s.stopServer(syscall.SIGTERM)
	s.startServer("dags")
	s.writeFile("dags/go", "")
	s.requireSingleSuccess()
}

func TestServe_EnforcesTimeoutAndCompletesHTTPWithoutServer(t *testing.T) {
	s := newServeFixture(t)
	received, release := make(chan struct{}), make(chan struct{})
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(received)
		<-release
	}))
	defer target.Close()
	s.writeFile("dags/d.dag", `dag d {
  @task call { http = "`+target.URL+`" }
  @task slow { bash = "touch started; sleep 600"; timeout = 2s }
}`)
	s.startServer("dags")
	s.triggerRun("d")
	<-received
	s.runShell("until test -e dags/started; do sleep 0.02; done")
	s.stopServer(syscall.SIGKILL)
	close(release)
	s.waitForNoSupervisor()
	s.startServer("dags")
	s.waitForValue("call:success:1 slow:failed:1", s.describeTasks)
	s.requireOutput("timed out after 2s", "runs", "show", "d")
}

func TestServe_CancelsAdoptedTry(t *testing.T) {
	s := newServeFixture(t)
	s.startLoggingRun()
	s.stopServer(syscall.SIGTERM)
	s.startServer("dags")
	s.runShell("dagc runs cancel d latest")
	s.waitForLog(`msg="run ended"`)
	s.waitForNoSupervisor()
}

func TestServe_ReportsCauseOfLostTry(t *testing.T) {
	for name, c := range map[string]struct{ script, expected string }{
		"supervisor killed": {"kill -KILL $(cat dags/pids)", "the supervisor died while the try ran (signal: killed)"},
		"dagc stop":         {"dagc stop", "dagc was stopped while the try ran"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServeFixture(t)
			s.startLoggingRun()
			s.runShell(c.script)
			if name == "dagc stop" {
				s.requireNoError(s.process.Wait())
				s.requireOutput("no server or task is running", "stop")
				s.startServer("dags")
			}
			s.waitForValue("first:failed:1 second:upstream_failed:0", s.describeTasks)
			s.requireOutput(c.expected, "runs", "show", "d")
		})
	}
}

func TestSupervisor_ExitsWhenStateDirectoryIsRemoved(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/d.dag", `dag d { @task t { bash = "echo $PPID > pid; sleep 600" } }`)
	s.startServer("dags")
	s.triggerRun("d")
	s.runShell("until test -s dags/pid; do sleep 0.02; done")
	s.stopServer(syscall.SIGKILL)
	s.runShell("rm -r state; while ps -o stat= -p $(cat dags/pid) | grep -qv Z; do sleep 0.02; done; test ! -e state")
}

func TestServe_DrainsUnderSystemdUnlessDisabled(t *testing.T) {
	s := newServeFixture(t)
	s.env = []string{"INVOCATION_ID=1"}
	s.startLoggingRun("--no-drain")
	s.stopServer(syscall.SIGTERM)
	s.startServer("dags")
	s.requireNoError(s.process.Process.Signal(syscall.SIGTERM))
	s.waitForLog("msg=draining")
	s.writeFile("dags/go", "")
	s.requireNoError(s.process.Wait())
	s.waitForValue("first:success:1", func() string { return strings.Fields(s.describeTasks())[0] })
}

func TestServe_RunsTasksAsTaskUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing the user needs root")
	}
	s := newServeFixture(t)
	s.env = []string{"SERVER_PASSWORD=1"}
	s.requireNoError(os.Chmod(filepath.Dir(s.dir), 0o755))
	s.writeFile("dags/d.dag", `dag d {
  @task own -> string { bash = "echo $(id -un) ${SERVER_PASSWORD-unset} {{ secrets.token }}; echo out > $DAGC_OUTPUT" }
  @task other { bash = "id -un; echo {{ own.output }}"; run_as_user = "daemon" }
  @task key { bash = "cat ../state/vault.key" }
  @task database { sql = "select * from users"; conn = "state" }
  @task root { bash = "true"; run_as_user = "root" }
  @task unknown { bash = "true"; run_as_user = "no-such-user" }
}`)
	s.runShell(`chmod 755 . dags; printf hunter2-token | dagc secrets set token; dagc connections add state --conn-uri "sqlite:///$PWD/state/state.db"`)
	s.startServer("dags", "--task-user=nobody")
	s.triggerRun("d")
	s.waitForLog(`msg="run ended"`)
	for task, expected := range map[string]string{
		"own": "nobody unset ***\n", "other": "daemon\nout\n", "key": "Permission denied", "database": "permission denied",
		"root": "no task runs as root", "unknown": "no such user",
	} {
		s.requireOutput(expected, "tasks", "logs", "d", "latest", task)
	}
}

func TestServe_RejectsUnknownTaskUser(t *testing.T) {
	out, _ := exec.Command("dagc", "serve", t.TempDir(), "--task-user=no-such-user").CombinedOutput()
	if !strings.Contains(string(out), `--task-user: cannot run as "no-such-user"`) {
		t.Errorf("%s", out)
	}
}
