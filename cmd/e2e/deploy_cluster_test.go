package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/bundle"
	"dagc/runtime/engine"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// releaseDag has the release's name as inline code. Its first task waits until the test creates $SCRATCH/proceed.
const releaseDag = `dag d {
  @task first -> string { bash = "touch $SCRATCH/started; until [ -e $SCRATCH/proceed ]; do sleep .05; done; ./print.sh" }
  @task second -> string { bash = "echo inline %s, $(./print.sh) on $MACHINE"; queue = "other" }
  first >> second
}`

func TestDeploy_BetweenTasksOnWorkersWithoutCheckout(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), nil)
	t.Cleanup(func() { _ = bundle.RemoveTree(filepath.Join(c.Dir, "homes")) })
	leader := c.StartBundleServer("leader", "--nats=embedded")
	follower := c.StartBundleServer("follower", "--nats=embedded")
	c.StartWorker("a", "default")
	c.StartWorker("b", "other")
	token := c.Run("users", "tokens", "create", "--name", "ci", "--username", "admin")
	// Random data makes an archive of several chunks that exceeds the API's ordinary body limit.
	data := make([]byte, 5<<20)
	testenv.Must(rand.Read(data))
	deploy := func(release string) string {
		c.WriteFile("checkout/team/d.dag", fmt.Sprintf(releaseDag, release))
		c.WriteFile("checkout/team/print.sh", "#!/bin/sh\necho script "+release)
		c.WriteFile("checkout/data.bin", string(data))
		defer os.RemoveAll(filepath.Join(c.Dir, "checkout"))
		cmd := exec.Command("dagc", "deploy", "checkout", "--server", follower.URL, "--ca", c.Cert, "--commit", "commit-"+release)
		cmd.Dir = c.Dir
		cmd.Env = c.Env("ci", "DAGC_TOKEN="+token)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	assertRelease := func(run, release string) {
		t.Helper()
		tasks := c.WaitForRun("d", run, engine.RunSuccess)
		actual := string(tasks["first"].Output) + string(tasks["second"].Output)
		if expected := fmt.Sprintf(`"script %s""inline %[1]s, script %[1]s on b"`, release); actual != expected {
			t.Errorf("run %s: actual %s, expected %s", run, actual, expected)
		}
		assertContains(t, c.GetPage(follower, "/dags/d/runs/"+run), "commit-"+release)
	}

	deploy("r1")
	c.Trigger(follower, "d", "old")
	c.WaitUntil("the first task to start", func() bool {
		_, err := os.Stat(filepath.Join(c.Dir, "started"))
		return err == nil
	})
	assertContains(t, deploy("r2"), "inline r1", "inline r2", "Deployed bundle")
	c.WriteFile("proceed", "")
	assertRelease("old", "r1")
	c.Trigger(follower, "d", "new")
	assertRelease("new", "r2")
	assertContains(t, c.GetPage(leader, "/dags/d"), "commit-r2")

	// The next leader serves the old bundle from the store, to a worker that has lost its cache.
	leader.Kill()
	cacheDir := filepath.Join(c.Dir, "homes/b/bundles")
	testenv.Must(0, bundle.RemoveTree(cacheDir))
	c.WaitUntil("the failover", func() bool { return strings.Contains(follower.Log(), "msg=scheduling") })
	c.Run("tasks", "clear", "d", "old", "second", "--yes")
	assertRelease("old", "r1")

	c.Run("users", "create", "--username", "olive", "--role", "operator", "--password", "a-long-test-password")
	operatorToken := c.Run("users", "tokens", "create", "--name", "ci", "--username", "olive")
	for _, path := range []string{"/api/v2/deployments", "/api/v2/deployments/rollback"} {
		if status, body := c.Request(follower, "POST", path, operatorToken, nil); status != http.StatusForbidden {
			t.Errorf("an operator's POST to %s got %d %s", path, status, body)
		}
	}
	_, body := c.RequestAsAdmin(follower, "POST", "/api/v2/deployments/rollback", nil)
	assertContains(t, body, `"commit":"commit-r1"`, `"deployed_by":"admin"`)
	assertContains(t, c.Run("audit", "--username", "admin"), "bundle.rollback", "bundle.deploy", "commit-r2")

	c.Run("db", "clean", "--clean-before-timestamp", "2100-01-01", "--yes")
	_, body = c.RequestAsAdmin(follower, "GET", "/api/v2/deployments", nil)
	assertContains(t, body, `"total_entries":3`)
}

func TestServe_MapsLinkTargetToWorkerCopy(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), nil)
	c.WriteFile("r1/team/d.dag", `dag d { @task t -> string { bash = "cat owner" } }`)
	c.WriteFile("r1/team/owner", "server")
	c.WriteFile("copy/team/owner", "worker")
	testenv.Must(0, os.Symlink("r1", filepath.Join(c.Dir, "dags")))
	server := c.StartServer("server", "--nats=embedded")
	c.StartWorker("a", "default", "--dags", "copy")
	c.Trigger(server, "d", "run")
	if actual := string(c.WaitForRun("d", "run", engine.RunSuccess)["t"].Output); actual != `"worker"` {
		t.Errorf("actual output %s, expected that of the worker's copy", actual)
	}
}
