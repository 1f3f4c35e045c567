package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/engine"
	"dagc/spec/conformance"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func assertContains(t *testing.T, actual string, substrings ...string) {
	t.Helper()
	for _, expected := range substrings {
		if !strings.Contains(strings.Join(strings.Fields(actual), " "), expected) {
			t.Errorf("expected %q in:\n%.2000s", expected, actual)
		}
	}
}

// TestCluster shares one PostgreSQL server among its subtests.
func TestCluster(t *testing.T) {
	t.Parallel()
	postgres := testdb.Postgres(t)
	for name, subtest := range map[string]func(*testing.T, string){
		"AirflowGraphs": testClusterAirflowGraphs, "Tasks": testClusterTasks, "Lifecycle": testClusterLifecycle,
		"LostLease": testClusterLostLease, "Credentials": testClusterCredentials, "Copy": testClusterCopy,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			subtest(t, testdb.NewSchema(t, postgres))
		})
	}
}

func testClusterAirflowGraphs(t *testing.T, database string) {
	cases, source := conformance.ReadGraphCases(t), ""
	for _, graph := range cases {
		// A task without an action would not be sent to a worker.
		for line := range strings.Lines(graph.Source()) {
			if strings.HasPrefix(line, "  @task") && !strings.Contains(line, "bash =") && !strings.Contains(line, "value =") {
				line = strings.Replace(line, "{ ", `{ bash = "true"; `, 1)
			}
			source += line
		}
	}
	c := testcluster.New(t, "dagc", database, map[string]string{"all.dag": source})
	server := c.StartServer("server", "--nats=embedded")
	c.StartWorker("a", "default")
	c.StartWorker("b", "default")
	for _, graph := range cases {
		c.Trigger(server, graph.Name, "r")
	}
	for _, graph := range cases {
		actual := map[string]string{}
		for name, task := range c.WaitForRun(graph.Name, "r", engine.RunState(graph.Expect.Run)) {
			actual[name] = string(task.State)
		}
		if !maps.Equal(actual, graph.Expect.Tasks) {
			t.Errorf("actual %v\nexpected %v\n%s", actual, graph.Expect.Tasks, graph.Source())
		}
	}
}

const clusterTasksDag = `
@task alert(text: string) { bash = "echo {{ text }} on $MACHINE > $SCRATCH/alert" }

dag all {
  timezone = "Europe/Paris"
  @task dates -> list<time> { bash = "./dates.sh" }
  @task day(at: time) -> string { bash = "echo {{ strftime(at, '%d %H') }}" }
  @task days(all: list<string>) { value = join(all, ",") }
  days(day(each dates()))

  @task.sensor poked { bash = "echo poke; echo >> $SCRATCH/pokes; test $(wc -l < $SCRATCH/pokes) -ge 3"; poke_interval = 10ms }
  @task cached -> int { bash = "echo 7"; cache = 1h; sources = ["dates.sh"] }
  @task issue -> secret { bash = "echo {{ secrets.token }}-more" }
  @task use(s: secret) -> int { bash = "echo {{ s }}; echo {{ len(s) }}" }
  use(issue())
  @task keys -> list<secret> { value = [secrets.token + "-1", secrets.token + "-22"] }
  use(each keys()) as each_key
  @task chatty { bash = "seq 500000" }
  @task large -> string { bash = "head -c 6000000 /dev/zero | tr '\\0' x > $DAGC_OUTPUT" }
  @task measure(text: string) -> int { bash = "echo {{ len(text) }}" }
  measure(large())
  @task slow { bash = "echo waiting; sleep 60"; timeout = 1s; allow_failure = true; on_failure = alert(failure.log_tail) }
  @task child { trigger_dag = "child"; wait = true }
  @task boxed { bash = "true"; image = "python:3.13" }
}

dag child { @task where -> string { bash = "echo $MACHINE $(basename $(dirname $PWD))" } }
dag unsent { @task it { bash = "./unsent.sh" } }
dag special { @task train -> string { bash = "echo $MACHINE"; queue = "gpu" } }`

func testClusterTasks(t *testing.T, database string) {
	const script = "#!/bin/sh\necho '[\"2026-03-01T23:30:00Z\", \"2026-07-01T10:00:00Z\"]'\n"
	c := testcluster.New(t, "dagc", database, map[string]string{"team/all.dag": clusterTasksDag})
	c.WriteFile("checkout/team/dates.sh", script)
	setSecret := c.Command("secrets", "set", "token")
	setSecret.Stdin = strings.NewReader("hunter2-hunter2")
	testenv.Must(setSecret.Output())
	leader := c.StartServer("leader", "--nats=embedded")
	c.WaitUntil("a leader", func() bool { return c.FindLeader() == leader })
	follower := c.StartServer("follower", "--nats=embedded")
	c.StartWorker("plain", "default", "--dags=checkout", "--server", follower.URL)

	c.Trigger(follower, "special", "r")
	c.Trigger(follower, "all", "first")
	tasks := c.WaitForRun("all", "first", engine.RunSuccess)
	assertContains(t, string(tasks["days"].Output), `"02 00,01 12"`)
	assertContains(t, string(tasks["measure"].Output), "6000000")
	assertContains(t, c.Run("tasks", "logs", "all", "first", "each_key[1]"), "*** 18")
	assertContains(t, c.ReadFile("alert"), "waiting dagc: timed out after 1s on plain")
	_, child := c.GetTaskStates("child", "")
	assertContains(t, string(child["where"].Output), `"plain checkout"`)
	for task, expected := range map[string]string{"poked": "poke poke poke", "use": "*** 20", "boxed": "`image` and `resources` take effect only"} {
		assertContains(t, c.Run("tasks", "logs", "all", "first", task), expected)
	}
	if log, expected := c.Run("tasks", "logs", "all", "first", "chatty"), testenv.Must(exec.Command("seq", "500000").Output()); log+"\n" != string(expected) {
		t.Errorf("the log has %d bytes, expected %d", len(log), len(expected))
	}
	_, log := c.RequestAsAdmin(follower, "GET", "/api/v2/dags/all/dagRuns/first/taskInstances/slow/logs/1", nil)
	assertContains(t, log, "waiting")
	c.Trigger(leader, "all", "second")
	if tasks = c.WaitForRun("all", "second", engine.RunSuccess); !tasks["cached"].Cached || string(tasks["cached"].Output) != "7" {
		t.Errorf("actual %+v", tasks["cached"])
	}

	c.Trigger(leader, "unsent", "r")
	c.WaitForRun("unsent", "r", engine.RunFailed)
	assertContains(t, c.Run("tasks", "logs", "unsent", "r", "it"), "unsent.sh: No such file", "this ran on a worker at", "checkout/team")

	assertContains(t, c.Run("tasks", "why", "special", "r", "train"), "train waits for the queue gpu, which has no worker")
	assertContains(t, c.Run("workers", "queues"), "default 1 16 0 0", "gpu 0 0 0 1")
	assertContains(t, c.Run("workers", "list"), "default plain process active 0 16")
	assertContains(t, c.GetPage(follower, "/workers"), ">plain<", ">gpu<", "no worker")
	_, metrics := c.RequestAsAdmin(follower, "GET", "/metrics", nil)
	assertContains(t, metrics, `dagc_queue_tasks{queue="gpu",state="waiting"} 1`, `dagc_queue_slots{queue="default"} 16`)
	testenv.Must(0, os.Mkdir(filepath.Join(c.Dir, "empty"), 0o700))
	c.StartWorker("bare", "gpu", "--dags=empty")
	assertContains(t, c.WaitForRun("special", "r", engine.RunFailed)["train"].Message, "empty/team is missing", "dagc worker --dags")
}

const waitingDag = `dag wait {
  @task it -> string { bash = "echo before; echo $$ > $SCRATCH/{{ run_id }}.pid; until test -e $SCRATCH/{{ run_id }}.go -o ! -d $SCRATCH; do sleep 0.05; done; echo after" }
}`

// startWaitingRun starts a run of waitingDag, and returns a function that reports whether its task's process
// has exited.
func startWaitingRun(c *testcluster.Cluster, server *testcluster.Process, run string) (hasExited func() bool) {
	c.Trigger(server, "wait", run)
	c.WaitUntil(run+" to start", func() bool { return strings.HasSuffix(c.ReadFile(run+".pid"), "\n") })
	return func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(c.ReadFile(run+".pid"))).Output()
		return len(state) == 0 || state[0] == 'Z'
	}
}

func testClusterLifecycle(t *testing.T, database string) {
	c := testcluster.New(t, "dagc", database, map[string]string{"wait.dag": waitingDag})
	server := c.StartServer("server", "--nats=embedded")
	worker := c.StartWorker("worker", "default", "--slots=1")

	// A task ends while there is no server.
	hasExited := startWaitingRun(c, server, "survivor")
	assertContains(t, c.Run("tasks", "why", "wait", "survivor", "it"), "it is running on the worker worker of the queue default")
	server.Signal(syscall.SIGTERM)
	if server.Wait() != 0 || hasExited() {
		t.Fatal("the server failed, or its shutdown killed the task")
	}
	c.WriteFile("survivor.go", "")
	c.WaitUntil("the task to end", hasExited)
	server.Restart()
	if task := c.WaitForRun("wait", "survivor", engine.RunSuccess)["it"]; task.Try != 1 {
		t.Errorf("the task took %d tries, expected 1", task.Try)
	}
	assertContains(t, c.Run("tasks", "logs", "wait", "survivor", "it"), "before after")

	hasExited = startWaitingRun(c, server, "cancelled")
	c.Run("runs", "cancel", "wait", "cancelled")
	c.WaitForRun("wait", "cancelled", engine.RunFailed)
	if !hasExited() {
		t.Error("the cancelled task still runs")
	}

	startWaitingRun(c, server, "drained")
	worker.Signal(syscall.SIGTERM)
	c.WaitUntil("the worker to drain", func() bool { return strings.Contains(c.Run("workers", "list"), "draining") })
	// The tries of a draining worker do not use the slots of another worker.
	secondWorker := c.StartWorker("relief", "default", "--slots=1")
	hasExited = startWaitingRun(c, server, "next")
	c.WriteFile("drained.go", "")
	c.WaitForRun("wait", "drained", engine.RunSuccess)
	if worker.Wait() != 0 {
		t.Error("the worker failed")
	}

	secondWorker.Restart()
	c.WaitUntil("the next worker to stop the task of the killed one", hasExited)
	// The tries of a killed worker do not use the slots of its successor, although both have the same name.
	c.WaitUntil("an idle successor", func() bool {
		return strings.Contains(strings.Join(strings.Fields(c.Run("workers", "list")), " "), "relief process active 0 1")
	})
	startWaitingRun(c, server, "last")
	assertContains(t, c.Run("tasks", "why", "wait", "next", "it"), "is running")
}

func testClusterLostLease(t *testing.T, database string) {
	c := testcluster.New(t, "dagc", database, map[string]string{"wait.dag": waitingDag})
	server := c.StartServer("server", "--nats=embedded", "--try-lease=4s")
	c.StartWorker("worker", "default")
	hasExited := startWaitingRun(c, server, "r")
	server.Signal(syscall.SIGSTOP)
	c.WaitUntil("the worker to stop its task", hasExited)
	server.Signal(syscall.SIGCONT)
	if task := c.WaitForRun("wait", "r", engine.RunFailed)["it"]; task.Cause != engine.ByLoss {
		t.Errorf("actual %+v", task)
	}
}

// testClusterCredentials sends the requests of a worker directly, with valid and invalid tokens.
func testClusterCredentials(t *testing.T, database string) {
	c := testcluster.New(t, "dagc", database, map[string]string{"d.dag": `dag d {
  @task it -> int { bash = "true"; env = {A: secrets.named}; retries = 1; retry_delay = 1ms }
  @task other { bash = "true"; env = {A: secrets.unnamed}; queue = "other" }
}`})
	for _, name := range []string{"named", "unnamed"} {
		setSecret := c.Command("secrets", "set", name)
		setSecret.Stdin = strings.NewReader("secret-" + name)
		testenv.Must(setSecret.Output())
	}
	server := c.StartServer("server", "--nats=embedded")
	joinToken, otherJoinToken := c.Run("workers", "tokens", "create"), c.Run("workers", "tokens", "create", "--queue=other")
	type object = map[string]any
	post := func(expected int, path, token string, body any) string {
		t.Helper()
		var status int
		var text string
		c.WaitUntil("a response", func() bool {
			status, text = c.Request(server, "POST", "/execution/"+path, token, body)
			return status != http.StatusServiceUnavailable
		})
		if status != expected {
			t.Fatalf("%s: actual %d %s, expected %d", path, status, text, expected)
		}
		return text
	}
	workerStatus := object{"name": "w", "queue": "default", "slots": 1, "kind": "process"}
	for _, token := range []string{"", c.Run("users", "tokens", "create", "-u", "admin", "--name=api")} {
		for path := range strings.FieldsSeq("workers claims changes try/start try/heartbeat try/log try/cache try/report") {
			post(401, "v1/"+path, token, workerStatus)
		}
		if status, _ := c.Request(server, "GET", "/execution/v1/queue", token, nil); status != http.StatusUnauthorized {
			t.Errorf("the queue responds to an unauthorized token with %d", status)
		}
	}
	post(403, "v1/workers", otherJoinToken, workerStatus)
	post(404, "v2/workers", joinToken, workerStatus)
	post(401, "v1/changes", joinToken, object{"kind": "GetActivity"})
	if status, _ := c.Request(server, "GET", "/api/v2/dags", joinToken, nil); status != http.StatusUnauthorized {
		t.Errorf("the REST API answers a join token with %d", status)
	}
	c.Run("dags", "trigger", "d", "--run-id=r")
	claimTry := func() (request object, token, workload string) {
		request = object{"name": "w", "queue": "default", "nonce": "n"}
		c.WaitUntil("an offer", func() bool {
			post(200, "v1/workers", joinToken, workerStatus)
			for _, offer := range testenv.Must(c.Store.ListClaims(t.Context())) {
				request["attempt"] = offer.Attempt
			}
			return request["attempt"] != nil
		})
		// The offer is stored shortly before it can be claimed.
		c.WaitUntil("a successful claim", func() bool {
			status, _ := c.Request(server, "POST", "/execution/v1/claims", joinToken, request)
			return status == http.StatusOK
		})
		var claimResponse struct{ Token string }
		workload = post(200, "v1/claims", joinToken, request)
		testenv.Must(0, json.Unmarshal([]byte(workload), &claimResponse))
		return request, claimResponse.Token, workload
	}
	request, firstToken, workload := claimTry()
	assertContains(t, workload, "secret-named")
	if strings.Contains(workload, "secret-unnamed") {
		t.Errorf("the workload has another task's secrets: %s", workload)
	}
	request["nonce"] = "another"
	post(409, "v1/claims", joinToken, request)
	post(401, "v1/claims", firstToken, request)
	post(401, "v1/try/heartbeat", joinToken, object{})
	post(401, "v1/try/heartbeat", strings.Replace(firstToken, "run.", "launch.", 1), object{})
	post(403, "v1/try/start", firstToken, object{})
	post(400, "v1/try/log", firstToken, "text")
	for range 2 {
		post(200, "v1/try/log", firstToken, object{"offset": 0, "text": []byte("once\n")})
	}
	newSuccessReport := func(output string) object {
		return object{"result": object{"Outcome": engine.Succeeded, "JSON": []byte(output)}}
	}
	post(200, "v1/try/report", firstToken, newSuccessReport(`"no int"`))

	_, secondToken, _ := claimTry()
	post(409, "v1/try/report", firstToken, newSuccessReport("1"))
	post(409, "v1/try/log", firstToken, object{"offset": 5, "text": []byte("late\n")})
	post(200, "v1/try/report", secondToken, newSuccessReport("2"))
	if _, tasks := c.GetTaskStates("d", "r"); string(tasks["it"].Output) != "2" || c.Run("tasks", "logs", "d", "r", "it", "--try=1") != "once" {
		t.Errorf("actual %+v", tasks["it"])
	}

	worker := c.StartWorker("revoked", "spare")
	c.WaitUntil("the worker to join", func() bool { return strings.Contains(worker.Log(), "joined") })
	tokens := testenv.Must(c.Store.ListJoinTokens(t.Context()))
	c.Run("workers", "tokens", "revoke", tokens[len(tokens)-1].ID)
	if worker.Wait() != 1 {
		t.Error("the worker did not fail")
	}
	assertContains(t, worker.Log(), "has been revoked")

	workerWithoutCA := c.Start("trustless", c.Env("trustless", "DAGC_JOIN_TOKEN="+joinToken), "dagc", "worker", "--server", server.URL)
	assertContains(t, strconv.Itoa(workerWithoutCA.Wait())+" "+workerWithoutCA.Log(), "1 dagc: ", "certificate", "--ca")
	duplicateCommand := c.Command("serve", "dags", "--addr=127.0.0.1:0", "--tls-cert", c.Cert, "--tls-key", c.Key, "--advertise", server.URL)
	duplicateServer := c.Start("twin", duplicateCommand.Env, duplicateCommand.Args...)
	c.WaitUntil("a warning", func() bool { return strings.Contains(duplicateServer.Log(), "give each its own --advertise") })
	serverWithoutKey := c.Start("keyless", c.Env("keyless", "DAGC_DB="+database), "dagc", "serve", "dags", "--addr=127.0.0.1:0")
	assertContains(t, strconv.Itoa(serverWithoutKey.Wait())+" "+serverWithoutKey.Log(), "1 dagc: ", "every server of a store needs its key")
}

func testClusterCopy(t *testing.T, database string) {
	c := testcluster.New(t, "dagc", database, map[string]string{"d.dag": `dag d { @task it -> int { bash = "echo {{ vars.greeting }}; echo 7" } }`})
	runOnSQLite := func(args ...string) string {
		cmd := c.Command(args...)
		cmd.Env = append(cmd.Env, "DAGC_DB=")
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	assertContains(t, runOnSQLite("db", "copy", database), "there is no history")
	runOnSQLite("variables", "set", "greeting", "hello")
	runOnSQLite("run", "dags/d.dag")
	history := runOnSQLite("runs", "list", "--json")
	assertContains(t, runOnSQLite("db", "copy", database), "Copied")
	assertContains(t, runOnSQLite("db", "copy", database), "it is not empty")
	if actual := c.Run("runs", "list", "--json"); actual != strings.TrimSpace(history) || !strings.Contains(actual, "success") {
		t.Errorf("actual %s, expected %s", actual, history)
	}
	record, _ := c.GetTaskStates("d", "")
	assertContains(t, c.Run("tasks", "logs", "d", record.RunID, "it"), "hello 7")

	// Without workers the server runs the tasks itself.
	c.Trigger(c.StartServer("server"), "d", "served")
	c.WaitForRun("d", "served", engine.RunSuccess)
	assertContains(t, c.Run("tasks", "logs", "d", "served", "it"), "hello 7")
}
