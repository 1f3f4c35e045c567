package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const dags = `
dag good {
  @task extract -> int { bash = "./extract.sh"; image = "python:3.13"; resources = {cpu: 0.5, memory: "1Gi"} }
  @task load(n: int) -> string { bash = "echo loading; echo {{ n + len(secrets.token) }}" }
  @task flaky { bash = "sleep 3"; image = "example.com/flaky" }
  load(extract())
}

dag bad {
  @task missing { bash = "true"; image = "example.com/missing" }
  @task hungry { bash = "true"; image = "example.com/hungry" }
  @task invalid { bash = "true"; resources = {"kubernetes.io/a b": 1} }
  @task failing { bash = "exit 3" }
}

dag slow {
  @task wait { bash = "touch $SCRATCH/{{ run_id }}.started; until test -e $SCRATCH/{{ run_id }}.go -o ! -d $SCRATCH; do sleep 0.05; done"; image = "slow" }
}

dag stuck {
  @task huge { bash = "true"; image = "example.com/huge"; queue = "impatient" }
}`

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "dagc-kubernetes" {
		main()
		return
	}
	m.Run()
}

func TestDagc_DoesNotLinkClientGo(t *testing.T) {
	if deps := string(testenv.Must(exec.Command("go", "list", "-deps", "dagc/cmd/dagc").Output())); strings.Contains(deps, "k8s.io") {
		t.Error("cmd/dagc imports a package from k8s.io")
	}
}

func TestLauncher_RunsTriesAsJobs(t *testing.T) {
	bin := t.TempDir()
	launcherPath := filepath.Join(bin, "dagc-kubernetes")
	testenv.Must(0, os.Symlink(testenv.Must(os.Executable()), launcherPath))
	c := testcluster.New(t, filepath.Join(bin, "dagc"), testdb.Postgres(t), map[string]string{"all.dag": dags, "extract.sh": "#!/bin/sh\necho 30\n"})
	k := newFakeKubelet(t, c)
	for _, pod := range k.applyManifests() {
		container := pod.Spec.Containers[0]
		program := filepath.Join(bin, append(container.Command, "dagc")[0])
		if output, err := exec.Command(program, append(container.Args, "--help")...).CombinedOutput(); err != nil {
			t.Errorf("the arguments of %s: %s", container.Name, output)
		}
	}
	setSecret := c.Command("secrets", "set", "token")
	setSecret.Stdin = strings.NewReader("twelve-chars")
	testenv.Must(setSecret.Output())
	server, kubeconfig := c.StartServer("server", "--nats=embedded"), "--kubeconfig="+k.writeLauncherKubeconfig()
	launcher := c.Join("launcher", "default", launcherPath, kubeconfig, "--pull-timeout=3s")
	c.Join("impatient", "impatient", launcherPath, kubeconfig, "--start-timeout=3s")

	waitUntil := func(description string, condition func() bool) {
		t.Helper()
		c.WaitUntil(description, func() bool { k.reconcilePods(); return condition() })
	}
	waitForRun := func(dag, run string, expected engine.RunState) map[string]store.InstanceRow {
		t.Helper()
		waitUntil("the end of "+run, func() bool { record, _ := c.GetTaskStates(dag, run); return record.Status.Done })
		return c.WaitForRun(dag, run, expected)
	}
	startSlow := func(run string) {
		c.Trigger(server, "slow", run)
		waitUntil(run+" to start", func() bool { _, err := os.Stat(filepath.Join(c.Dir, run+".started")); return err == nil })
	}
	assertContains := func(actual, expected string) {
		t.Helper()
		if !strings.Contains(actual, expected) {
			t.Errorf("actual %q, expected it to contain %q", actual, expected)
		}
	}

	c.Trigger(server, "stuck", "stuck")
	c.Trigger(server, "good", "good")
	assertContains(string(waitForRun("good", "good", engine.RunSuccess)["load"].Output), `"42"`)
	if log := c.Run("tasks", "logs", "good", "good", "extract"); log != "30" {
		t.Errorf("the log is %q", log)
	}
	resources := k.lastPodByImage["python:3.13"].Spec.Containers[0].Resources
	assertContains(resources.Requests.Cpu().String()+" "+resources.Limits.Memory().String(), "500m 1Gi")

	c.Trigger(server, "bad", "bad")
	tasks := waitForRun("bad", "bad", engine.RunFailed)
	assertContains(tasks["missing"].Message, "cannot pull the image example.com/missing (ErrImagePull): manifest unknown")
	assertContains(tasks["hungry"].Message, "ran out of memory")
	assertContains(tasks["invalid"].Message, "cannot create the Job")
	assertContains(tasks["failing"].Message, "3")
	assertContains(waitForRun("stuck", "stuck", engine.RunFailed)["huge"].Message, "did not start within 3s: 0/0 nodes are available")

	// A new launcher takes over the Job of the last, and reports its eviction.
	startSlow("evicted")
	pod := k.lastPodByImage["slow"]
	var job batch.Job
	testenv.Must(0, k.sendRequest("GET", jobsPath+"/"+pod.Labels[batch.JobNameLabel], "", &job))
	if *job.Spec.BackoffLimit != 0 || slices.ContainsFunc(pod.Spec.Containers[0].Env, func(v core.EnvVar) bool { return v.Name == "DAGC_HANDOFF" && v.Value != "" }) {
		t.Errorf("the Job may retry, or shows its token: %v", job.Spec)
	}
	launcher.Restart()
	waitUntil("the new launcher", func() bool { return strings.Count(launcher.Log(), "msg=joined") == 2 })
	startSlow("spared")
	testenv.Must(0, k.sendRequest("POST", tasksPath+"pods/"+pod.Name+"/eviction", `{apiVersion: policy/v1, kind: Eviction, metadata: {name: `+pod.Name+`}}`, nil))
	assertContains(waitForRun("slow", "evicted", engine.RunFailed)["wait"].Message, "the Pod was evicted (EvictionByEvictionAPI)")

	// A Pod needs no launcher to finish.
	launcher.Kill()
	c.WriteFile("spared.go", "")
	waitForRun("slow", "spared", engine.RunSuccess)
	launcher.Restart()

	startSlow("cancelled")
	c.Run("runs", "cancel", "slow", "cancelled")
	waitForRun("slow", "cancelled", engine.RunFailed)

	// A Pod keeps its result while the server is down for longer than the lease.
	launcher.Kill()
	server.Signal(syscall.SIGTERM)
	server = c.StartServer("hasty", "--nats=embedded", "--try-lease=6s")
	launcher = c.Join("patient", "default", launcherPath, kubeconfig)
	startSlow("outage")
	server.Kill()
	c.WriteFile("outage.go", "")
	waitUntil("the launcher's lease to end", func() bool { return strings.Contains(launcher.Log(), "keeping the Job") })
	server.Restart()
	waitForRun("slow", "outage", engine.RunSuccess)
	waitUntil("everything to be cleaned up", func() bool {
		return k.countObjects(jobsPath)+k.countObjects(tasksPath+"pods")+k.countObjects(tasksPath+"secrets") == 0
	})
}
