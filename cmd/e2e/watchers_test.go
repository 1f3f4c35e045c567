package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"dagc/cmd/internal/testcluster"
	"dagc/runtime/store"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const watchersSource = `
@task.sensor files { file = "../inbox/*.csv"; poke_interval = 200ms }
@task.sensor rows { conn = "shop"; sql = "SELECT 1 AS id UNION ALL SELECT 2"; poke_interval = 1s }
@task.sensor release { http = %q; poke_interval = 200ms }
@task.sensor broken { bash = "echo 'no such bucket'; head -c 1 /dev/zero; exit 3"; poke_interval = 1h }

asset inbox    = "inbox" { watch = files() }
asset orders   = "orders" { watch = rows() }
asset releases = "releases" { watch = release() }
asset bucket   = "bucket" { watch = broken() }
asset exports  = asset_alias("exports")

dag load {
  schedule = inbox; run_per_event = true
  @task export -> {uri: string} { value = {uri: "lake/{{ events[0].output.size }}"}; outlets = [exports] }
}
dag publish {
  schedule = exports; run_per_event = true
  @task announce { bash = "echo {{ events[0].asset }} >> $SCRATCH/published" }
}
dag report { schedule = orders | releases; @task total {} }
dag starved { schedule = bucket; @task read {} }
`

func newWatcherCluster(t *testing.T, files map[string]string) *testcluster.Cluster {
	return testcluster.New(t, "dagc", testdb.NewSchema(t, testdb.Postgres(t)), files)
}

// listEventOutputs returns the outputs of the events of uri, the oldest first.
func listEventOutputs(t *testing.T, c *testcluster.Cluster, uri string) (outputs []string) {
	for _, event := range testenv.Must(c.Store.ListEvents(t.Context(), store.EventFilter{URI: uri, OldestFirst: true})).Items {
		outputs = append(outputs, string(event.Output.Masked))
	}
	return outputs
}

func waitForWatcherState(t *testing.T, c *testcluster.Cluster, uri, expected string) {
	c.WaitUntil("the watcher of "+uri+" is "+expected, func() bool {
		watchers := testenv.Must(c.Store.ListWatchers(t.Context(), store.WatcherFilter{URI: uri}))
		return len(watchers) > 0 && watchers[0].State == expected
	})
}

func TestWatchers_PostEachResultOnceAndReportFailures(t *testing.T) {
	t.Parallel()
	var release atomic.Int64
	release.Store(1)
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if release.Load() == 0 {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"release": %d}`, release.Load())
	}))
	defer api.Close()
	c := newWatcherCluster(t, map[string]string{"a.dag": fmt.Sprintf(watchersSource, api.URL)})
	c.Run("connections", "add", "shop", "--conn-uri", "sqlite:///"+c.WriteFile("shop.db", ""))
	addFile := func(name, text string) {
		testenv.Must(0, os.Rename(c.WriteFile("inbox/.partial", text), filepath.Join(c.Dir, "inbox", name)))
	}
	waitForEvents := func(uri string, count int) {
		c.WaitUntil(fmt.Sprint(count, " events of ", uri), func() bool { return len(listEventOutputs(t, c, uri)) >= count })
	}
	addFile("a.csv", "1")
	addFile("b.csv", "22")
	server := c.StartServer("server")
	waitForEvents("inbox", 2)
	waitForEvents("orders", 2)
	waitForEvents("releases", 1)

	waitForWatcherState(t, c, "bucket", store.WatcherFailing)
	assertContains(t, c.Run("assets", "watchers", "bucket"), "exit code 3")
	explanation, _ := c.Command("tasks", "why", "starved", "read").CombinedOutput()
	assertContains(t, string(explanation), "no such bucket")
	assertContains(t, server.Log(), "watcher is failing")
	for _, page := range []string{"/", "/dags/starved", "/assets/bucket"} {
		assertContains(t, c.GetPage(server, page), "exit code 3")
	}
	_, body := c.RequestAsAdmin(server, "GET", "/api/v2/assets/watchers?uri=bucket", nil)
	assertContains(t, body, `"state":"failing"`)
	_, body = c.RequestAsAdmin(server, "GET", "/metrics", nil)
	assertContains(t, body, "dagc_failing_watchers 1")

	release.Store(0)
	waitForWatcherState(t, c, "releases", store.WatcherFailing)
	release.Store(1)
	waitForWatcherState(t, c, "releases", store.WatcherWatching)

	c.WaitUntil("two files are published", func() bool { return strings.Count(c.ReadFile("published"), "\n") == 2 })
	server.Signal(syscall.SIGTERM)
	server.Wait()
	addFile("a.csv", "333")
	release.Store(2)
	server.Restart()
	waitForEvents("releases", 2)
	c.WaitUntil("the new version is published", func() bool { return strings.Contains(c.ReadFile("published"), "lake/3") })
	actual := fmt.Sprint(slices.Sorted(slices.Values(strings.Fields(c.ReadFile("published")))), len(listEventOutputs(t, c, "inbox")),
		listEventOutputs(t, c, "orders"), listEventOutputs(t, c, "releases"), listEventOutputs(t, c, "lake/3"))
	if expected := `[lake/1 lake/2 lake/3] 3 [{"id":1} {"id":2}] [{"release":1} {"release":2}] [{"uri":"lake/3"}]`; actual != expected {
		t.Errorf("actual %s\nexpected %s", actual, expected)
	}
	_, body = c.RequestAsAdmin(server, "GET", "/api/v2/assets/aliases", nil)
	assertContains(t, body, `"name":"exports"`)
}

func TestWatchers_RunOnTheirQueue(t *testing.T) {
	t.Parallel()
	c := newWatcherCluster(t, map[string]string{"a.dag": `
@task.sensor host -> string { bash = "printf $MACHINE"; queue = "edge" }
asset hosts = "hosts" { watch = host() }
dag d { schedule = hosts; @task t {} }`})
	c.StartServer("server", "--nats=embedded")
	c.StartWorker("remote", "edge")
	c.WaitUntil("an event is posted", func() bool { return len(listEventOutputs(t, c, "hosts")) > 0 })
	assertContains(t, listEventOutputs(t, c, "hosts")[0], `"remote"`)
}

const airflowWatcherTrigger = `import asyncio, os
from airflow.triggers.base import BaseEventTrigger, TriggerEvent

class Message(BaseEventTrigger):
    def __init__(self, path):
        super().__init__()
        self.path = path
    def serialize(self):
        return "queues.Message", {"path": self.path}
    async def run(self):
        while not os.path.exists(self.path):
            await asyncio.sleep(0.1)
        os.remove(self.path)
        yield TriggerEvent({"table": "orders"})
`

const airflowWatcherDags = `from airflow.sdk import DAG, Asset, AssetAlias, AssetWatcher, task
from queues import Message

queue = Asset("queue", watchers=[AssetWatcher(name="messages", trigger=Message(%q))])
with DAG("producer", schedule=[queue]):
    @task(outlets=[AssetAlias("tables")])
    def write(outlet_events):
        outlet_events[AssetAlias("tables")].add(Asset("lake-orders"), extra={"rows": 3})
    write()
with DAG("consumer", schedule=[AssetAlias("tables")]):
    @task
    def read():
        pass
    read()
`

func TestImport_TranslatesAssetWatchersAndAliases(t *testing.T) {
	testenv.RequireProgram(t, airflowInstallHint, "airflow")
	t.Parallel()
	c := newWatcherCluster(t, nil)
	c.WriteFile("airflow/queues.py", airflowWatcherTrigger)
	c.WriteFile("airflow/events.py", fmt.Sprintf(airflowWatcherDags, c.WriteFile("message", "")))
	c.Run("import", "airflow", "airflow", "-o", "dags")
	assertContains(t, c.ReadFile("dags/events.dag"), `asset_alias("tables")`)
	c.StartServer("server")
	waitForWatcherState(t, c, "queue", store.WatcherStarting)
	c.Run("dags", "unpause", "consumer")
	c.Run("dags", "unpause", "producer")
	c.WaitUntil("the trigger fires", func() bool { return len(listEventOutputs(t, c, "queue")) == 1 })
	c.WriteFile("message", "")
	c.WaitUntil("an equal payload is a second event", func() bool { return len(listEventOutputs(t, c, "queue")) == 2 })
	assertContains(t, listEventOutputs(t, c, "queue")[1], `{"table":"orders"}`)
	c.WaitUntil("the alias starts its consumer", func() bool {
		return len(testenv.Must(c.Store.ListRuns(t.Context(), store.RunFilter{DagID: "consumer"}))) > 0
	})
	assertContains(t, c.Run("assets", "events", "asset-alias://tables", "--json"), `"lake-orders"`)
	assertContains(t, listEventOutputs(t, c, "lake-orders")[0], `"rows"`)
}

func TestWebhooks_AcceptOnlyTheirCredentialAndEachKeyOnce(t *testing.T) {
	t.Parallel()
	c := newWatcherCluster(t, map[string]string{"a.dag": `
dag consumer { schedule = asset("orders"); @task t {} }
dag deploy { param ref: string = "main"; @task t { value = params.ref } }`})
	server := c.StartServer("server")
	c.WaitUntil("the dags are loaded", func() bool { return strings.Contains(c.Run("dags", "list"), "deploy") })
	token := c.Run("webhooks", "create", "shop", "--asset", "orders")
	_, created := c.RequestAsAdmin(server, "POST", "/api/v2/webhooks", map[string]string{"name": "ci", "dag_id": "deploy"})
	var ci struct{ Token string }
	testenv.Must(0, json.Unmarshal([]byte(created), &ci))
	setSecret := c.Command("secrets", "set", "forge")
	setSecret.Stdin = strings.NewReader("signing-secret")
	testenv.Must(setSecret.Output())
	c.Run("webhooks", "create", "forge", "--dag", "deploy", "--hmac-secret", "forge", "--ignore-unknown-fields")

	const push = `{"ref": "v2", "sender": "ada"}`
	mac := hmac.New(sha256.New, []byte("signing-secret"))
	mac.Write([]byte(push))
	signature := fmt.Sprintf("sha256=%x", mac.Sum(nil))
	for _, delivery := range []struct{ webhook, credential, key, body, expected string }{
		{"shop", token, "k1", `{"id": 1}`, `200 {"event_id":1,"is_duplicate":false}`},
		{"shop", token, "k1", "\uFEFF{\"id\":1}\r\n", `200 {"event_id":1,"is_duplicate":true}`},
		{"shop", token, "k1", `{"id": 2}`, "409"},
		{"shop", token, "", "", `200 {"event_id":2,`},
		{"shop", token, "k2", "id=1", "400"},
		{"shop", ci.Token, "", "", "401"},
		{"missing", token, "", "", "401"},
		{"ci", ci.Token, "k1", push, "400"},
		{"ci", ci.Token, "k1", `{"ref": "v1"}`, `200 {"dag_id":"deploy",`},
		{"forge", "", "", push, "401"},
		{"forge", signature, "", `{"ref": "v3"}`, "401"},
		{"forge", signature, "k1", push, `200 {"dag_id":"deploy",`},
		{"forge", signature, "k2", push, `"is_duplicate":true`},
	} {
		url := server.URL + "/api/v2/webhooks/" + delivery.webhook + "/deliveries"
		request := testenv.Must(http.NewRequest(http.MethodPost, url, strings.NewReader(delivery.body)))
		request.Header = http.Header{
			"Authorization": {"Bearer " + delivery.credential}, "X-Hub-Signature-256": {delivery.credential}, "Idempotency-Key": {delivery.key},
		}
		response := testenv.Must(c.HTTP.Do(request)) //nolint:bodyclose // It is closed below.
		assertContains(t, fmt.Sprintf("%d %s", response.StatusCode, testenv.Must(io.ReadAll(response.Body))), delivery.expected)
		response.Body.Close()
	}
	var params []string
	for _, run := range testenv.Must(c.Store.ListRuns(t.Context(), store.RunFilter{DagID: "deploy"})) {
		params = append(params, run.TriggeredBy+string(run.Params))
	}
	slices.Sort(params)
	if expected := []string{`webhook:ci{"ref":"v1"}`, `webhook:forge{"ref":"v2"}`}; !slices.Equal(params, expected) {
		t.Errorf("actual runs %v, expected %v", params, expected)
	}
	readStatus, _ := c.Request(server, "GET", "/api/v2/dags", token, nil)
	c.Run("webhooks", "delete", "shop")
	revokedStatus, _ := c.Request(server, "POST", "/api/v2/webhooks/shop/deliveries", token, nil)
	if readStatus != http.StatusUnauthorized || revokedStatus != http.StatusUnauthorized {
		t.Errorf("the token got %d on another route, and %d once revoked", readStatus, revokedStatus)
	}
}
