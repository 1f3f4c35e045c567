package agent_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/compiler"
	"dagc/runtime/auth"
	"dagc/runtime/dagtest"
	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/runtime/web/api"
	"dagc/runtime/web/ui"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/conn"
)

const probeSource = `
dag d {
  @task name -> string { value = "ware" + "house" }
  @task connections -> string { probe = "connections"; conn_id = name.output; allow_conns = ["lake_*"] }
  @task variables { probe = "variables"; allow_vars = ["sales_*"] }
  @task push -> string { probe = "push" }
  @task native -> list<int> { value = [1, 2] }
  @task element(n: int) { probe = "element" }
  @task retry { probe = "retry"; retries = 1; retry_delay = 1ms }
  @task failure { probe = "retry"; allow_failure = true }
  @task limits { probe = "limits" }
  @task suspend { probe = "suspend" }
  @task pull { probe = "pull"; trigger_rule = "all_done" }
  @task states { probe = "states" }
  @task last { probe = "skip"; text = "grandchild" }
  @task child {}
  @task grandchild { trigger_rule = "all_done" }

  [connections, variables, push, native, element(each [1, 2, 3]), retry, failure, limits, suspend] >> pull
  pull >> states >> last >> child >> grandchild
}

test "all" for d {
  vars  = {sales_old: "1", payroll: "2"}
  conns = {warehouse: "postgres://u:warehouse-password@h/db", lake_eu: "s3://", aws_default: "aws://", private: "s3://"}
  real connections, variables, push, element, retry, failure, limits, suspend, pull, states, last
  assert connections.state == "success" && variables.state == "success" && push.state == "success"
  assert limits.state == "success" && suspend.state == "success" && retry.tries == 2
  assert pull.state == "success" && states.state == "success"
  assert child.state == "success" && grandchild.state == "skipped"
}`

// executionMode is where the tries of a run execute.
type executionMode string

const (
	localRun       executionMode = "run"
	onServer       executionMode = "serve"
	onRemoteWorker executionMode = "worker"
)

// probeFixture is a fixture with the vault entries that probeScenarios use.
type probeFixture struct {
	*fixture
	mode executionMode
}

func newProbeFixture(t *testing.T, mode executionMode, source string) probeFixture {
	f := probeFixture{openFixture(t, source), mode}
	connections := map[string]conn.Connection{"warehouse": testenv.Must(conn.Parse("postgres://u:" + probePassword + "@h/db"))}
	for _, id := range []string{"lake_eu", "aws_default", "private"} {
		connections[id] = testenv.Must(conn.Parse("s3://"))
	}
	testenv.Must(f.svc.Vault().Connections().Put(t.Context(), connections, vault.Fail))
	variables := map[string]vault.Variable{"sales_old": {Value: "1"}, "payroll": {Value: "2"}}
	testenv.Must(f.svc.Vault().Variables().Put(t.Context(), variables, vault.Fail))
	f.isStandalone = mode == onServer
	if mode != localRun {
		f.startListening()
	}
	if mode == onRemoteWorker {
		f.startWorker("w")
	}
	return f
}

func runInEachMode(t *testing.T, source string, test func(*testing.T, probeFixture)) {
	t.Parallel()
	for _, mode := range []executionMode{localRun, onServer, onRemoteWorker} {
		t.Run(string(mode), func(t *testing.T) { test(t, newProbeFixture(t, mode, source)) })
	}
}

func (f probeFixture) buildRunRequest(dagID string) (service.RunRequest, error) {
	for _, dag := range compiler.Program(f.compileSource()...).Dags {
		if dag.ID == dagID {
			path := filepath.Join(f.dagDir, "d.dag")
			return service.RunRequest{Dag: dag, File: path, Actions: newTestActions(), ResolveDag: f.buildRunRequest}, nil
		}
	}
	return service.RunRequest{}, fmt.Errorf("no dag %s", dagID)
}

// executeRun runs the dag d for date, and returns the run once it has ended.
func (f probeFixture) executeRun(date string) *service.Run {
	if f.mode == localRun {
		req := testenv.Must(f.buildRunRequest("d"))
		req.Date = date
		return testenv.Must(f.svc.Run(f.t.Context(), req))
	}
	runRef := testenv.Must(request.Do(f.t.Context(), f.svc, "", request.Trigger{DagID: "d", LogicalDate: date}))
	return f.waitForRunEnd(runRef.DagID, runRef.RunID)
}

func (f probeFixture) waitForRunEnd(dagID, runID string) (run *service.Run) {
	f.waitUntil("the end of a run of "+dagID, func() bool {
		run, _ = f.svc.FindRun(f.t.Context(), dagID, runID)
		return run != nil && run.Record.Status.Done
	})
	return run
}

// assertStates checks the instances of run. Each that expected does not list must have succeeded.
func (f probeFixture) assertStates(run *service.Run, expected map[string]engine.State) {
	f.t.Helper()
	for _, task := range testenv.Must(f.svc.Tasks(f.t.Context(), run, store.InstanceFilter{})) {
		expectedState, isListed := expected[task.Key().String()]
		if !isListed {
			expectedState = engine.Success
		}
		if task.State != expectedState {
			f.t.Errorf("%s: expected %s, got %s: %s", task.Key(), expectedState, task.State, task.Message)
		}
	}
}

func (f probeFixture) getTask(run *service.Run, taskID string) *service.Task {
	return testenv.Must(f.svc.Instances().FindTask(f.t.Context(), run, taskID))
}

// listXComs returns the masked XComs of a task in svc, as key=value.
func listXComs(t *testing.T, svc *service.Service, runID, taskID string) string {
	filter := store.XComFilter{RunID: runID, Task: taskID, ReadValues: true}
	var entries []string
	for _, xcom := range testenv.Must(svc.Instances().ListXComs(t.Context(), filter)).Items {
		entries = append(entries, xcom.Name+"="+string(xcom.Value.Masked))
	}
	return strings.Join(entries, " ")
}

func assertContains(t *testing.T, text string, expectedParts ...string) {
	t.Helper()
	for _, part := range expectedParts {
		if !strings.Contains(text, part) {
			t.Errorf("expected %s in:\n%s", part, text)
		}
	}
	if strings.Contains(text, probePassword) || strings.Contains(text, addedSecret) {
		t.Errorf("found a secret in:\n%s", text)
	}
}

func TestRuntime_ServesRequestsInEachMode(t *testing.T) {
	runInEachMode(t, probeSource, func(t *testing.T, f probeFixture) {
		run := f.executeRun("2026-03-01")
		f.assertStates(run, map[string]engine.State{"failure": engine.Failed, "grandchild": engine.Skipped})
		assertContains(t, f.readLog(run, "connections"), "password ***")
		assertContains(t, listXComs(t, f.svc, run.RunID, "connections"), `dsn={"password":"***"} return_value="***"`)
		entries := testenv.Must(f.svc.Auth().ListAuditEntries(t.Context(), store.AuditFilter{Via: string(auth.Task)})).Items
		if len(entries) != 2 || entries[0].User != "d/"+run.RunID+"/variables" {
			t.Errorf("expected a set and a delete by the task in the audit log, got %+v", entries)
		}
	})
}

func TestRuntime_ServesRequestsInDagTest(t *testing.T) {
	f := openFixture(t, probeSource)
	result := testenv.Must(dagtest.Run(t.Context(), f.compileSource()[0].Tests[0], f.dagDir, newTestActions()))
	if len(result.Failures) > 0 {
		t.Errorf("%+v", result)
	}
}

func TestRuntime_RejectsRemoteClaimThatCodeNamesConnection(t *testing.T) {
	runInEachMode(t, `dag d { @task a { probe = "default" } }`, func(t *testing.T, f probeFixture) {
		run := f.executeRun("2026-03-01")
		if f.mode != onRemoteWorker {
			f.assertStates(run, nil)
			return
		}
		assertContains(t, f.getTask(run, "a").Message, "the connection \"private\" is not allowed for `a`; add it to the task's `allow_conns`")
	})
}

func TestRuntime_ReadsEarlierRuns(t *testing.T) {
	runInEachMode(t, `dag d { @task history -> string { probe = "history" } }`, func(t *testing.T, f probeFixture) {
		for _, c := range []struct{ date, expected string }{
			{"2026-03-01", "0:"}, {"2026-03-09", "1:1"}, {"2026-03-05", "1:1"}, {"2026-03-10", "3:9"},
		} {
			assertContains(t, listXComs(t, f.svc, f.executeRun(c.date).RunID, "history"), `return_value="`+c.expected+`"`)
		}
	})
}

func TestRuntime_TriggersRunsByID(t *testing.T) {
	source := `dag d { @task a { probe = "trigger" } }
		dag child { param n: int = 0; @task b -> int { value = params.n } }`
	runInEachMode(t, source, func(t *testing.T, f probeFixture) {
		f.assertStates(f.executeRun("2026-03-01"), nil)
		for _, runID := range []string{"one", "two"} {
			assertContains(t, listXComs(t, f.svc, f.waitForRunEnd("child", runID).RunID, "b"), "return_value=5")
		}
		assertContains(t, f.getTask(f.executeRun("2026-03-02"), "a").Message, "the run one of `child` already exists")
	})
}

func TestRuntime_SkipsNamedTasks(t *testing.T) {
	f := newProbeFixture(t, onServer, `dag d {
		@group g(ids: string) {
			@task choose { probe = "skip"; text = ids }
			@task work { trigger_rule = "all_done" }
			choose >> work
		}
		@task named_by_all { trigger_rule = "all_done" }
		@task named_by_one { trigger_rule = "all_done" }
		g(each ["g.work named_by_all named_by_one", "named_by_all"]) >> [named_by_all, named_by_one]
		@task stray { probe = "skip"; text = "named_by_one" }
	}`)
	expected := map[string]engine.State{"g.work[0]": engine.Skipped, "named_by_all": engine.Skipped, "stray": engine.Failed}
	run := f.executeRun("2026-03-01")
	f.assertStates(run, expected)
	assertContains(t, f.getTask(run, "stray").Message, "cannot skip \"named_by_one\", which is not downstream of `stray`")

	// The skips are restored from the store, so a cleared task is skipped again.
	targets := []engine.Target{{ID: "g.work", Index: 0}, {ID: "named_by_all", Index: engine.Unmapped}, {ID: "named_by_one", Index: engine.Unmapped}}
	testenv.Must(request.Do(t.Context(), f.svc, "", request.Clear{DagID: "d", RunID: run.RunID, Tasks: targets}))
	f.assertStates(f.waitForRunEnd("d", run.RunID), expected)
}

func TestRuntime_DeliversAssetExtras(t *testing.T) {
	f := newProbeFixture(t, onRemoteWorker, `
		asset orders = "s3://orders"
		asset plain = "s3://plain"
		dag d { @task a -> string { probe = "emit"; outlets = [orders, plain] } }
		dag consumer {
			schedule = [orders, plain]
			@task b { probe = "consume"; text = "{{ events[1].output.rows }} {{ events[0].output }}" }
		}`)
	f.assertStates(f.executeRun("2026-03-01"), nil)
	f.assertStates(f.waitForRunEnd("consumer", "latest"), nil)
	database, _ := f.svc.Storage()
	var events []string
	for _, event := range testenv.Must(database.ListEvents(t.Context(), store.EventFilter{OldestFirst: true})).Items {
		events = append(events, fmt.Sprintf("%s %t %s", event.URI, event.AssetID > 0, event.Output.Masked))
	}
	assertContains(t, strings.Join(events, "|"), `s3://plain true "the output"|s3://orders true {"rows":3,"token":"***"}|s3://undeclared true `)
}

func TestRuntime_DoesNotCacheResultWithXComs(t *testing.T) {
	f := newProbeFixture(t, localRun, `dag d { @task push -> string { probe = "push"; cache = 1w } }`)
	f.executeRun("2026-03-01")
	run := f.executeRun("2026-03-01")
	assertContains(t, listXComs(t, f.svc, run.RunID, "push"), "table=")
	assertContains(t, f.readLog(run, "push"), "the result is not cached")
}

const pushSource = `dag d {
	@task gate { bash = "test ! -e closed" }
	@task push -> string { probe = "push" }
	@task connections -> string { probe = "connections"; conn_id = "warehouse"; allow_conns = ["lake_*"] }
	gate >> push
}`

func TestXComs_WithSecretsStayInTheirDag(t *testing.T) {
	f := newProbeFixture(t, onRemoteWorker, pushSource+`
		dag other { param source_run: string; @task a { probe = "foreign"; text = params.source_run } }`)
	params := fmt.Appendf(nil, `{"source_run":%q}`, f.executeRun("2026-03-01").RunID)
	runRef := testenv.Must(request.Do(t.Context(), f.svc, "", request.Trigger{DagID: "other", Params: params}))
	f.assertStates(f.waitForRunEnd("other", runRef.RunID), nil)
}

func TestXComs_ReachPartialRunOfSameDate(t *testing.T) {
	f := newProbeFixture(t, localRun, `dag d { @task push { probe = "push" }; @task echo -> string { probe = "echo" }; push >> echo }`)
	f.executeRun("2026-03-01")
	req := testenv.Must(f.buildRunRequest("d"))
	req.Only = []string{"echo"}
	for date, expected := range map[string]string{"2026-03-01": `"\"pushed\""`, "2026-03-02": `""`} {
		req.Date = date
		assertContains(t, listXComs(t, f.svc, testenv.Must(f.svc.Run(t.Context(), req)).RunID, "echo"), "return_value="+expected)
	}
}

func TestXComs_AreRemovedByClearAndRetention(t *testing.T) {
	f := newProbeFixture(t, onServer, pushSource)
	run := f.executeRun("2026-03-01")
	assertContains(t, listXComs(t, f.svc, run.RunID, "push"), "table=")
	f.writeFile("closed")
	testenv.Must(request.Do(t.Context(), f.svc, "", request.Clear{DagID: "d", RunID: run.RunID}))
	f.waitForRunState(request.RunRef{DagID: "d", RunID: run.RunID}, engine.RunFailed)
	links := testenv.Must(f.svc.Instances().ListLinks(t.Context(), run, f.getTask(run, "push").Key()))
	if xcoms := listXComs(t, f.svc, run.RunID, "push"); xcoms != "" || len(links) > 0 {
		t.Errorf("a cleared task has the XComs %s and the links %v", xcoms, links)
	}
	f.executeRun("2026-03-02")
	cleaned := testenv.Must(request.Do(t.Context(), f.svc, "", request.Clean{Before: time.Now()}))
	if xcoms := listXComs(t, f.svc, run.RunID, ""); cleaned.Runs != 1 || xcoms != "" {
		t.Errorf("retention removed %d runs, and left the XComs %s", cleaned.Runs, xcoms)
	}
}

func TestDatabaseCopy_CopiesXComs(t *testing.T) {
	f := newProbeFixture(t, localRun, pushSource)
	run := f.executeRun("2026-03-01")
	uri := testdb.NewSchema(t, testdb.Postgres(t))
	testenv.Must(f.svc.Database().CopyTo(t.Context(), uri))
	target := testenv.Must(service.Open(t.Context(), home.Home{Dir: f.stateDir, Database: uri}))
	defer target.Close()
	assertContains(t, listXComs(t, target, run.RunID, ""), listXComs(t, f.svc, run.RunID, ""), "table=", "dsn=")
}

func TestXComs_AppearInAPIAndPages(t *testing.T) {
	f := newProbeFixture(t, onServer, pushSource)
	run := f.executeRun("2026-03-01")
	testenv.Must(f.svc.Auth().CreateUser(t.Context(), "reader", auth.Viewer, "a long password"))
	session := httptest.NewRecorder()
	if err := f.svc.Auth().SignIn(session, httptest.NewRequest(http.MethodPost, "/", nil), "reader", "a long password"); err != nil {
		t.Fatal(err)
	}
	token := testenv.Must(f.svc.Auth().CreateToken(t.Context(), "reader", "test", 0)).Secret
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	getBody := func(handler http.Handler, path, header, credential string) string {
		req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil)
		req.Header.Set(header, credential)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, req)
		return response.Body.String()
	}

	rest := api.New(api.Config{Service: f.svc, Log: log})
	for path, expectedParts := range map[string][]string{
		"push/xcomEntries":                        {`"key":"return_value"`, `"key":"table"`, `"total_entries":3`},
		"~/xcomEntries?limit=1&offset=3":          {`"key":"return_value"`, `"task_id":"push"`, `"total_entries":5`},
		"~/xcomEntries?xcom_key=dsn":              {`"task_id":"connections"`, `"total_entries":1`},
		"push/xcomEntries/table":                  {`"value":{"z":1.0,"a":123456789012345678901234567890}`},
		"push/xcomEntries/%3Cb%3Ea%2Fb%3C%2Fb%3E": {`script`},
		"push/xcomEntries/deleted":                {"has no XCom `deleted`"},
		"connections/xcomEntries/dsn":             {`"value":{"password":"***"}`},
		"connections/links":                       {`"extra_links":{"Console":"https://example.com/?password=***"}`},
	} {
		path = "/api/v2/dags/d/dagRuns/" + run.RunID + "/taskInstances/" + path
		assertContains(t, getBody(rest, path, "Authorization", "Bearer "+token), expectedParts...)
	}

	pages := ui.New(ui.Config{Service: f.svc, Log: log})
	cookie, _, _ := strings.Cut(session.Header().Get("Set-Cookie"), ";")
	detailsPath := "/dags/d/runs/" + run.RunID + "/tasks/%s/details"
	assertContains(t, getBody(pages, fmt.Sprintf(detailsPath, "push"), "Cookie", cookie),
		`href="https://example.com/jobs?id=1&amp;tab=log"`, "Job &lt;1&gt;", "&lt;b&gt;a/b&lt;/b&gt;", "&lt;script&gt;")
	assertContains(t, getBody(pages, fmt.Sprintf(detailsPath, "connections"), "Cookie", cookie), "dsn", "Console")
}

func TestRuntime_OnPostgres(t *testing.T) {
	testdb.RerunOnPostgres(t, "^(TestRuntime_ServesRequestsInEachMode|TestRuntime_ReadsEarlierRuns|TestRuntime_DeliversAssetExtras|TestXComs_.*)$")
}
