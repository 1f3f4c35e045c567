package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// In runSecretsDag, secrets reach the tasks print and fail only through a file.
const runSecretsDag = `dag leak {
  @task mint -> secret { bash = "echo minted-$((6 * 7)) | tee $SCRATCH/minted" }
  @task write { bash = "echo token={{ secrets.token }} {{ upper(secrets.token) }} >$SCRATCH/config" }
  @task print -> string { bash = "cat $SCRATCH/minted $SCRATCH/config >&2; cat $SCRATCH/config" }
  @task fail { python = "import os; raise ValueError(open(os.environ['SCRATCH'] + '/config').read())" }
  mint >> write >> print >> fail
}`

func assertRunSecretsMasked(t *testing.T, source, text string) {
	t.Helper()
	if !strings.Contains(text, "token=***") || strings.Contains(strings.ToLower(text), "hunter2") || strings.Contains(text, "minted-42") {
		t.Errorf("%s is not masked:\n%s", source, text)
	}
}

func TestRunSecrets_AreMaskedForEveryLocalTask(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	testenv.Must(0, os.WriteFile(filepath.Join(directory, "leak.dag"), []byte(runSecretsDag), 0o600))
	for _, args := range []string{"run leak.dag", "tasks logs leak print", "runs show leak --json"} {
		cmd := exec.Command("dagc", strings.Fields(args)...)
		cmd.Dir = directory
		cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(directory, "home"), "SCRATCH="+directory,
			"DAGC_SECRET_TOKEN=hunter2-hunter2")
		output, _ := cmd.CombinedOutput() // The run is expected to fail.
		assertRunSecretsMasked(t, args, string(output))
	}
}

func TestRunSecrets_AreMaskedForRemoteWorkers(t *testing.T) {
	t.Parallel()
	database := testdb.NewSchema(t, testdb.Postgres(t))
	c := testcluster.New(t, "dagc", database, map[string]string{"leak.dag": runSecretsDag})
	setSecret := c.Command("secrets", "set", "token")
	setSecret.Stdin = strings.NewReader("hunter2-hunter2")
	testenv.Must(setSecret.Output())
	leader := c.StartServer("leader", "--nats=embedded")
	c.WaitUntil("a leader", func() bool { return c.FindLeader() == leader })
	c.StartWorker("worker", "default")

	c.Trigger(leader, "leak", "r")
	tasks := c.WaitForRun("leak", "r", engine.RunFailed)
	assertRunSecretsMasked(t, "the output", string(tasks["print"].Output))
	assertRunSecretsMasked(t, "the error", tasks["fail"].Message)
	for _, task := range []string{"print", "fail"} {
		assertRunSecretsMasked(t, "the log of "+task, c.Run("tasks", "logs", "leak", "r", task))
	}
}
