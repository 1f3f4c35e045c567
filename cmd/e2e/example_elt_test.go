package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
	"dagc/spec/testutil/tests3"
)

// shopPages contains the API's reply for each day and cursor. Order 5 has no amount.
var shopPages = map[string]string{
	"2026-03-01 ": `{"next_cursor": "a/b", "orders": [{"id": 1, "day": "2026-03-01", "status": "paid", "cents": 100},
		{"id": 2, "day": "2026-03-01", "status": "refunded", "cents": 20}]}`,
	"2026-03-01 a/b": `{"next_cursor": null, "orders": [{"id": 3, "day": "2026-03-01", "status": "paid", "cents": 3}]}`,
	"2026-03-02 ":    `{"next_cursor": "c", "orders": [{"id": 4, "day": "2026-03-02", "status": "paid", "cents": 4}]}`,
	"2026-03-02 c":   `{"next_cursor": null, "orders": [{"id": 5, "day": "2026-03-02", "status": "paid", "cents": null}]}`,
}

// startShopAPI serves shopPages, and responds with 429 to the first request for each cursor.
func startShopAPI(t *testing.T) string {
	var requestedPages sync.Map
	return startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		page := r.FormValue("day") + " " + r.FormValue("cursor")
		if _, isRepeated := requestedPages.LoadOrStore(page, true); !isRepeated && r.FormValue("cursor") != "" {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		fmt.Fprint(w, shopPages[page])
	})
}

const martQuery = `dag report { @task read -> list<string> { sql = "select day || ' ' || cents from daily_revenue"; conn = "mart" } }`

func TestELTExample_PublishesOnlyValidRows(t *testing.T) {
	s := newServeFixture(t)
	pythonDirectory := filepath.Dir(requireDuckDBPython(t))
	lake := tests3.Start(t)
	lake.CreateBucket(t, "raw")
	alerts := make(chan string, 10)
	webhook := startHTTPServer(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- string(body)
	})
	s.env = []string{
		"AIRFLOW_CONN_SHOP=" + startShopAPI(t), "AIRFLOW_CONN_LAKE=" + lake.ConnURI(),
		"AIRFLOW_CONN_WAREHOUSE=" + testdb.Postgres(t), "AIRFLOW_CONN_MART=duckdb:///" + filepath.Join(s.dir, "mart.duckdb"),
		"DAGC_SECRET_SLACK_WEBHOOK=" + webhook, "PATH=" + pythonDirectory + ":" + os.Getenv("PATH"),
	}
	// Without the schedule, the server makes no run for the current day.
	source := string(testenv.Must(os.ReadFile("../../examples/elt/elt.dag")))
	s.writeFile("dags/elt.dag", strings.Replace(source, "schedule ", "// schedule ", 1))
	s.writeFile("report.dag", martQuery)
	s.startServer("dags", "--public-url", "https://dagc.example.com")

	runDagc := func(args ...string) string {
		t.Helper()
		cmd := s.newCommand("dagc", args...)
		cmd.Env = append(cmd.Env, s.env...)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("dagc %s: %v\n%s", args, err, output)
		}
		return strings.Join(strings.Fields(string(output)), " ")
	}
	runDay := func(date string, expected engine.RunState) {
		t.Helper()
		_, err := request.Do(t.Context(), s.svc, "", request.Trigger{DagID: "orders_elt", LogicalDate: date})
		s.requireNoError(err)
		s.waitForValue(string(expected), func() string {
			return string(testenv.Must(s.svc.FindRun(t.Context(), "orders_elt", service.Latest)).State)
		})
	}
	assertOnlyFirstDayPublished := func() {
		t.Helper()
		assertMatchesAll(t, runDagc("run", "report.dag", "--json"), `"output": \[ "2026-03-01 103" \]`)
		events := runDagc("assets", "events", "duckdb://mart/daily_revenue", "--json")
		if eventCount := strings.Count(events, `"publish"`); eventCount != 1 {
			t.Errorf("the asset has %d events, expected 1: %s", eventCount, events)
		}
	}

	runDay("2026-03-01", engine.RunSuccess)
	assertMatchesAll(t, runDagc("tasks", "logs", "orders_elt", "extract"), `429 Too Many Requests`, `items: 3`)
	assertOnlyFirstDayPublished()

	runDay("2026-03-02", engine.RunFailed)
	assertOnlyFirstDayPublished()
	select {
	case alert := <-alerts:
		assertMatchesAll(t, alert, `failed at has_amount: .*orders.cents has NULLs.*\\"id\\":5.* https://dagc.example.com/\S+/has_amount`)
	case <-time.After(time.Minute):
		t.Fatal("the webhook got no alert")
	}
}
