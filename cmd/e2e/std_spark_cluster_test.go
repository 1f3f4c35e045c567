package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	core "k8s.io/api/core/v1"

	"dagc/spec/testutil/testenv"
)

// newSparkClusterProject returns a project whose Spark configuration logs only errors, as on many clusters.
func newSparkClusterProject(t *testing.T) *stdProject {
	p := newStdProject(t, "spark")
	p.writeFile("conf/log4j2.properties", "rootLogger.level = error\n")
	p.env = append(p.env, "SPARK_LOCAL_IP=127.0.0.1", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1",
		"SPARK_CONF_DIR="+filepath.Join(p.dir, "conf"), "KUBECONFIG="+filepath.Join(p.dir, "absent"))
	p.forbidSecretInArguments("spark-submit")
	return p
}

func TestStdSpark_WaitsForStandaloneDriver(t *testing.T) {
	sparkClass := testenv.RequireProgram(t, sparkInstallHint, "spark-class")
	p := newSparkClusterProject(t)
	startDaemon := func(readyMessage string, args ...string) {
		cmd := exec.Command(sparkClass, append(args, "--host", "127.0.0.1", "--webui-port", testenv.ReservePort(t))...)
		cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "SPARK_SCALA_VERSION=2.13",
			"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1", "SPARK_MASTER_OPTS=-Dspark.master.rest.enabled=false")
		testenv.StartServer(t, cmd, readyMessage, syscall.SIGKILL)
	}
	port := testenv.ReservePort(t)
	master := "spark://127.0.0.1:" + port
	startDaemon("I have been elected leader", "org.apache.spark.deploy.master.Master", "--port", port)
	startDaemon("Successfully registered", "org.apache.spark.deploy.worker.Worker", master,
		"--cores", "2", "--memory", "2g", "--work-dir", filepath.Join(p.dir, "work"))

	// A standalone cluster runs only JVM drivers, so Spark's PythonRunner is the main class and the jar is empty.
	jar := p.writeFile("empty.jar", "PK\x05\x06"+strings.Repeat("\x00", 18))
	script := p.writeFile("driver.py", "import os, sys\nopen(sys.argv[1], 'w').write(os.environ['TOKEN'])\nsys.exit(int(sys.argv[2]))")
	submit := func(name string, exitCode int) string {
		return fmt.Sprintf(`spark.submit(%q, %q, [%q, "", %q, %d], env = {TOKEN: secrets.token},
			options = ["--deploy-mode", "cluster", "--class", "org.apache.spark.deploy.PythonRunner"]) as %s`+"\n",
			jar, master, script, filepath.Join(p.dir, name), exitCode, name)
	}
	p.runDag(1, submit("good", 0)+submit("bad", 3), "is FINISHED", "is FAILED", "the Spark driver did not succeed", "good: success", "bad: failed")
	p.assertEqual(p.readFile("good"), stdSecret)
}

// startKubernetesMock starts an API server that reports the first Pod created as ended in phase, and then sends that
// Pod to the returned channel.
func startKubernetesMock(t *testing.T, phase core.PodPhase) (url string, endedPods chan core.Pod) {
	createdPods := make(chan core.Pod, 1)
	endedPods = make(chan core.Pod, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body, _ := io.ReadAll(r.Body)
		switch {
		case r.Header.Get("Upgrade") != "": // A 200 makes the client watch over HTTP instead of a WebSocket.
		case r.URL.Query().Has("watch"):
			select {
			case pod := <-createdPods:
				pod.Status.Phase = phase
				endedPods <- pod
				_ = json.NewEncoder(w).Encode(map[string]any{"type": "MODIFIED", "object": pod})
			case <-r.Context().Done():
			}
		case r.Method == http.MethodGet:
			http.NotFound(w, r)
		default:
			var pod core.Pod
			if json.Unmarshal(body, &pod) == nil && pod.Kind == "Pod" {
				createdPods <- pod
			}
			_, _ = w.Write(body)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, endedPods
}

func TestStdSpark_ReportsKubernetesDriverPhase(t *testing.T) {
	testenv.RequireProgram(t, sparkInstallHint, "spark-submit")
	p := newSparkClusterProject(t)
	p.writeFile("conf/spark-defaults.conf", "spark.submit.deployMode cluster\nspark.kubernetes.container.image spark\n")
	for phase, exitCode := range map[core.PodPhase]int{core.PodSucceeded: 0, core.PodFailed: 1} {
		url, endedPods := startKubernetesMock(t, phase)
		p.runDag(exitCode, fmt.Sprintf(`defaults { timeout = 3m }
			spark.submit("local:///job.py", "k8s://%s", env = {TOKEN: secrets.token, TEXT: params.text + "\n"})`, url),
			"phase: "+string(phase))
		if len(endedPods) == 0 {
			t.Fatal("spark-submit created no Pod")
		}
		driverEnv := map[string]string{}
		for _, variable := range (<-endedPods).Spec.Containers[0].Env {
			driverEnv[variable.Name] = variable.Value
		}
		p.assertEqual([]string{driverEnv["TOKEN"], driverEnv["TEXT"]}, []string{stdSecret, stdText + "\n"})
	}
}
