package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"dagc/spec/testutil/testenv"
)

var lineageSpecDir = flag.String("openlineage-spec", "", "also validate lineage events against this spec directory of OpenLineage")

type lineageName struct{ Namespace, Name string }

type lineageEvent struct {
	EventType       string
	Job             lineageName
	Inputs, Outputs []lineageName
	Run             struct {
		RunID  string
		Facets struct {
			Parent       struct{ Run struct{ RunID string } }
			ErrorMessage struct{ Message string }
		}
	}
}

const lineageDags = `asset orders = "postgresql://loader@db:5432/shop/public/orders"
asset report = "s3://lake/report.csv"

dag ingest { @task load { bash = "true"; outlets = [orders] } }

dag publish {
  schedule = orders
  @task write { python = "import os; raise ValueError(os.environ['T'])"; env = {T: secrets.token}; outlets = [report] }
}`

func TestOpenLineage_ReportsRunsTriesAndDatasets(t *testing.T) {
	s := newServeFixture(t)
	bodies := make(chan []byte, 100)
	var hasRejected atomic.Bool
	receiverURL := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/api/v1/lineage" || r.Header.Get("Authorization") != "Bearer key" {
			t.Errorf("unexpected request %s with the headers %v", r.URL, r.Header)
		}
		if !hasRejected.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		bodies <- testenv.Must(io.ReadAll(r.Body))
	})
	s.env = []string{"OPENLINEAGE_URL=" + receiverURL, "OPENLINEAGE_API_KEY=key", "OPENLINEAGE_NAMESPACE=prod", "DAGC_SECRET_TOKEN=hunter2-token"}
	s.writeFile("dags/d.dag", lineageDags)
	s.startServer("dags")
	s.triggerRun("ingest")
	s.waitForLog("telemetry export recovered")
	s.waitForRuns(2)
	s.stopServer(syscall.SIGTERM)

	validateEvent := newLineageValidator(t)
	// runNumbers numbers the run ids in order of appearance. Zero is no id.
	runNumbers := map[string]int{}
	var actual []string
	for len(bodies) > 0 {
		body := <-bodies
		validateEvent(body)
		var event lineageEvent
		s.requireNoError(json.Unmarshal(body, &event))
		if bytes.Contains(body, []byte("hunter2")) || (event.EventType == "FAIL") != strings.Contains(event.Run.Facets.ErrorMessage.Message, "***") {
			t.Errorf("the event contains a secret, or its error message does not match its type: %s", body)
		}
		if runNumbers[event.Run.RunID] == 0 {
			runNumbers[event.Run.RunID] = len(runNumbers) + 1
		}
		actual = append(actual, fmt.Sprintf("%s %v run=%d parent=%d %v %v", event.EventType, event.Job,
			runNumbers[event.Run.RunID], runNumbers[event.Run.Facets.Parent.Run.RunID], event.Inputs, event.Outputs))
	}
	const orders, report = "[{postgres://db:5432 shop.public.orders}]", "[{s3://lake report.csv}]"
	expected := []string{
		"START {prod ingest} run=1 parent=0 [] []",
		"START {prod ingest.load} run=2 parent=1 [] " + orders,
		"COMPLETE {prod ingest.load} run=2 parent=1 [] " + orders,
		"COMPLETE {prod ingest} run=1 parent=0 [] []",
		"START {prod publish} run=3 parent=0 " + orders + " []",
		"START {prod publish.write} run=4 parent=3 " + orders + " " + report,
		"FAIL {prod publish.write} run=4 parent=3 " + orders + " " + report,
		"FAIL {prod publish} run=3 parent=0 " + orders + " []",
	}
	if diff := cmp.Diff(expected, actual); diff != "" {
		t.Error(diff)
	}
}

// newLineageValidator returns a function that validates an event and its facets against the schemas that they name.
// Without -openlineage-spec it does nothing.
func newLineageValidator(t *testing.T) func(body []byte) {
	if *lineageSpecDir == "" {
		return func([]byte) {}
	}
	schemas := jsonschema.NewCompiler()
	schemas.AssertFormat()
	for _, pattern := range []string{"OpenLineage.json", "facets/*.json"} {
		for _, name := range testenv.Must(fs.Glob(os.DirFS(*lineageSpecDir), pattern)) {
			text := testenv.Must(os.ReadFile(filepath.Join(*lineageSpecDir, name)))
			schema := testenv.Must(jsonschema.UnmarshalJSON(bytes.NewReader(text))).(map[string]any)
			if err := schemas.AddResource(schema["$id"].(string), schema); err != nil {
				t.Fatal(err)
			}
		}
	}
	var validateNode func(node any)
	validateNode = func(node any) {
		object, _ := node.(map[string]any)
		for key, child := range object {
			if !strings.HasSuffix(key, "schemaURL") {
				validateNode(child)
			} else if err := testenv.Must(schemas.Compile(child.(string))).Validate(object); err != nil {
				t.Error(err)
			} else {
				t.Log("valid:", child)
			}
		}
	}
	return func(body []byte) { validateNode(testenv.Must(jsonschema.UnmarshalJSON(bytes.NewReader(body)))) }
}
