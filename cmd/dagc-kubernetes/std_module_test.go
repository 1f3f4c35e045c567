package main

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	core "k8s.io/api/core/v1"

	"dagc/cmd/internal/testcluster"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const podDags = `import "std/kubernetes"

@task pod(image: string, command: list<any>, env: map<any> = {}, start_timeout: duration = 10m) = kubernetes.run(
  image, command, env, namespace = "dagc-tasks", start_timeout = start_timeout,
  spec = {nodeName: "node", securityContext: {runAsNonRoot: true, seccompProfile: {type: "RuntimeDefault"}}},
  container = {securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: ["ALL"]}}},
)

dag good {
  pod("good", ["sh", "-c", 'printf "%s|" "$@" "$TOKEN" "$N" >received; echo first; sleep 2; echo second', "sh",
    "$(TOKEN) it's", secrets.token, ""], {TOKEN: secrets.token, N: 1})
}

dag bad {
  pod("failing", ["sh", "-c", "exit 3"]) as failing
  pod("example.com/missing", ["true"], start_timeout = 2s) as missing
  pod("example.com/hungry", ["true"]) as hungry
  pod(" invalid", ["true"]) as invalid
}

let wait = ["sh", "-c", 'echo started >>"$1.starts"; echo underway; until test -e "$1.go" -o ! -d $SCRATCH; do sleep 0.05; done', "sh"]
dag lost { pod("slow", concat(wait, [dag_id])) }
dag interrupted { pod("slow", concat(wait, [dag_id])) }
`

// registerNode creates the Node to which the API server forwards log requests. Each response ends after the lines
// so far, like a dropped connection.
func (k *fakeKubelet) registerNode() {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		podName := path.Base(path.Dir(r.URL.Path)) // The path is /containerLogs/NAMESPACE/POD/CONTAINER.
		lineIndex := 0
		for line := range strings.Lines(k.ReadFile(podName + ".log")) {
			fmt.Fprintf(w, "2026-01-01T00:00:00.%09dZ %s", lineIndex, line)
			lineIndex++
		}
	}))
	k.t.Cleanup(server.Close)
	testenv.Must(0, k.sendRequest("POST", "/api/v1/nodes", fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: node}, status: {
		addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}}}`,
		server.Listener.Addr().(*net.TCPAddr).Port), nil))
}

// finalizePods removes the terminating Pods whose process has exited.
func (k *fakeKubelet) finalizePods() {
	var list core.PodList
	testenv.Must(0, k.sendRequest("GET", tasksPath+"pods", "", &list))
	for _, pod := range list.Items {
		if process := k.pods[pod.Name]; pod.DeletionTimestamp != nil && (process == nil || process.HasExited()) {
			_ = k.sendRequest("DELETE", tasksPath+"pods/"+pod.Name+"?gracePeriodSeconds=0", "", nil) // It may be gone.
		}
	}
}

func TestStdKubernetes_RunsPods(t *testing.T) {
	kubectl := testenv.RequireProgram(t, "micromamba install -c conda-forge kubernetes-client", "kubectl")
	c := testcluster.New(t, filepath.Join(t.TempDir(), "dagc"), testdb.Postgres(t), map[string]string{"pods.dag": podDags})
	k := newFakeKubelet(t, c)
	k.applyManifests()
	k.registerNode()
	const secret = `t0ken "$(N)"`
	c.WriteFile("bin/kubectl", fmt.Sprintf("#!/bin/sh\necho \"$@\" >>$SCRATCH/arguments\nexec %s \"$@\"\n", kubectl))
	env := c.Env("local", "KUBECONFIG="+k.writeKubeconfig("user", adminToken), "DAGC_SECRET_TOKEN="+secret)
	env[0] = strings.Replace(env[0], "PATH=", "PATH="+c.Dir+"/bin:", 1)

	startRun := func(name, dag string, flags ...string) *testcluster.Process {
		return c.Start(name, env, append([]string{c.Dagc, "run", "dags/pods.dag", "--dag", dag}, flags...)...)
	}
	waitUntil := func(description string, condition func() bool) {
		t.Helper()
		c.WaitUntil(description, func() bool { k.reconcilePods(); k.finalizePods(); return condition() })
	}
	waitForLog := func(run *testcluster.Process, text string) {
		t.Helper()
		waitUntil(text, func() bool { return strings.Contains(run.Log(), text) })
	}
	assertExit := func(run *testcluster.Process, expectedStatus int, texts ...string) {
		t.Helper()
		waitUntil("the end of "+run.Name, run.HasExited)
		for _, text := range texts {
			if !strings.Contains(run.Log(), text) {
				t.Errorf("no %q in:\n%s", text, run.Log())
			}
		}
		if actual := run.Wait(); actual != expectedStatus {
			t.Fatalf("%s exited with %d, expected %d", run.Name, actual, expectedStatus)
		}
		waitUntil("the cleanup", func() bool { return k.countObjects(tasksPath+"pods")+k.countObjects(tasksPath+"secrets") == 0 })
	}

	good := startRun("good", "good")
	assertExit(good, 0, "| pod/dagc-", "| first\n", "| second\n")
	if actual, expected := c.ReadFile("received"), "$(TOKEN) it's|"+secret+"||"+secret+"|1|"; actual != expected {
		t.Errorf("the container received %q, expected %q", actual, expected)
	}
	if count := strings.Count(good.Log(), "| first"); count != 1 {
		t.Errorf("a line was logged %d times", count)
	}
	if text := string(testenv.Must(json.Marshal(k.lastPodByImage["good"]))) + c.ReadFile("arguments"); strings.Contains(text, "t0ken") {
		t.Errorf("the secret is in the Pod or in kubectl's arguments: %s", text)
	}

	assertExit(startRun("bad", "bad"), 1, "exit code 3", "code 137: OOMKilled", "(2s): ImagePullBackOff", "cannot create the Pod")

	lost := startRun("lost", "lost")
	waitForLog(lost, "| underway")
	lost.Kill()
	resumed := startRun("resumed", "lost", "--resume")
	waitForLog(resumed, "reattaching")
	c.WriteFile("lost.go", "")
	assertExit(resumed, 0, "| underway")
	if actual := c.ReadFile("lost.starts"); actual != "started\n" {
		t.Errorf("actual starts %q, expected one", actual)
	}

	interrupted := startRun("interrupted", "interrupted")
	waitForLog(interrupted, "| underway")
	interrupted.Signal(syscall.SIGINT)
	assertExit(interrupted, 1, "remove: success")
}

// newFakeKubelet builds dagc and starts a control plane.
func newFakeKubelet(t *testing.T, c *testcluster.Cluster) *fakeKubelet {
	if output, err := exec.Command("go", "build", "-o", c.Dagc, "dagc/cmd/dagc").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return &fakeKubelet{
		controlPlane: startControlPlane(t, c), pods: map[string]*testcluster.Process{},
		lastPodByImage: map[string]core.Pod{}, firstPullFailure: map[string]time.Time{},
	}
}
