package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/bundle"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

// startBundleServer starts a server without a DIR.
func (s *serveFixture) startBundleServer(flags ...string) {
	s.t.Cleanup(func() { _ = bundle.RemoveTree(filepath.Join(s.dir, "state/bundles")) })
	s.startServer("--log-format=text", flags...)
}

// runDagc returns the output of a command, and asserts its exit code.
func (s *serveFixture) runDagc(expectedCode int, args ...string) string {
	s.t.Helper()
	cmd := s.newCommand("dagc", args...)
	output, _ := cmd.CombinedOutput()
	if actual := cmd.ProcessState.ExitCode(); actual != expectedCode {
		s.t.Fatalf("dagc %q exited with %d, expected %d:\n%s", args, actual, expectedCode, output)
	}
	return string(output)
}

func (s *serveFixture) deployDescription(description string) string {
	s.writeFile("dags/d.dag", formatDagSource("d", `"`+description+`"`))
	return s.runDagc(0, "deploy", "dags")
}

func TestDeploy_RejectsWholeBundle(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/d.dag", formatDagSource("d", `"1"`))
	assertContains(t, s.runDagc(1, "deploy", "dags"), "no server is running")
	s.runDagc(0, "connections", "add", "relative", "--conn-uri", "sqlite:///data.db")
	s.startBundleServer()
	s.deployDescription("1")
	s.writeFile("dags/d.dag", formatDagSource("d", `"2"`))
	s.writeFile("outside.json", `"text"`)
	const download = `http = "http://127.0.0.1/"; save_to = `
	for source, expected := range map[string]string{
		"dag e { a >> b }":                                                                "--> e.dag:1:9",
		formatDagSource("d", `""`):                                                        "duplicate-dag",
		formatDagSource("e", `read("../../../outside.json")`):                             "outside the project",
		`dag e { @task t { sql = "select 1"; conn = "relative" } }`:                       "relative SQLite path data.db",
		`dag e { @task t { ` + download + `"out.csv" } }`:                                 "`save_to` is a relative path",
		`dag e { @task t { ` + download + `"{{ ds }}/out.csv" } }`:                        "`save_to` is a relative path",
		`@task h() { ` + download + `"o/" + ds }; dag e { on_failure = h(); @task t {} }`: "`save_to` is a relative path",
	} {
		s.writeFile("dags/e.dag", source)
		assertContains(t, s.runDagc(1, "deploy", "dags"), expected)
	}
	s.runShell("rm dags/e.dag; mkdir empty")
	assertContains(t, s.runDagc(1, "deploy", "empty"), "no .dag file")
	assertContains(t, s.runDagc(0, "deploy", "dags", "--dry-run"), "description", "Would deploy")
	s.waitForValue("d=1", s.describeLoadedDags)

	// A dag moves to a file that is loaded before its old one.
	s.runShell("mv dags/d.dag dags/a.dag; touch dags/d.dag")
	s.runDagc(0, "deploy", "dags")
	s.waitForValue("d=2", s.describeLoadedDags)
}

func TestDeploy_RollsBackAndRemovesUnusedBundles(t *testing.T) {
	s := newServeFixture(t)
	s.startBundleServer()
	assertContains(t, s.runDagc(1, "deploy", "--rollback"), "no earlier deployment")
	s.deployDescription("1")
	s.deployDescription("2")
	s.triggerRun("d")
	for _, description := range []string{"3", "4"} {
		s.deployDescription(description)
	}
	assertContains(t, s.deployDescription("4"), "No file has changed")
	testenv.Must(request.Do(t.Context(), s.svc, "", request.Clean{Before: time.Now().Add(time.Hour)}))
	// Bundle 3 precedes the live one, and a run is pinned to bundle 2.
	for _, expected := range []string{"d=3", "d=2"} {
		assertContains(t, s.runDagc(0, "deploy", "--rollback"), "Rolled back")
		s.waitForValue(expected, s.describeLoadedDags)
	}
	assertContains(t, s.runDagc(1, "deploy", "--rollback"), "retention has removed the bundle of deployment 1")
}

func TestDeploy_KeepsDataOutsideBundle(t *testing.T) {
	testenv.RequireProgram(t, "install Python 3", "python3")
	s := newServeFixture(t)
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "row") }))
	defer files.Close()
	s.writeFile("dags/helper.py", "def main():\n    pass\n")
	s.writeFile("dags/d.dag", strings.ReplaceAll(`dag d {
  param path: string = "relative.csv"
  @task a { http = "URL"; save_to = "{{ run_dir }}/in.csv" }
  @task b { bash = "cat $DAGC_RUN_DIR/in.csv >> {{ dag_dir }}/all.csv; python3 -c 'import helper'" }
  @task c { python_callable = "helper:main" }
  @task d { http = "URL"; save_to = params.path }
  a >> b
}`, "URL", files.URL))
	s.startBundleServer()
	for _, release := range []string{"1", "2"} {
		s.writeFile("dags/release", release)
		s.runDagc(0, "deploy", "dags")
		s.triggerRun("d")
		s.waitForValue("a:success:1 b:success:1 c:success:1 d:failed:1", func() string { return sortFields(s.describeTasks()) })
	}
	assertContains(t, s.runDagc(0, "tasks", "logs", "d", "latest", "d"), "relative.csv is in the run's bundle")
	s.runShell(`test -z "$(find state/bundles -name __pycache__ -o -name '*.csv')"`)

	run := testenv.Must(s.svc.FindRun(t.Context(), "d", service.Latest))
	s.waitForValue("<nil>", func() string {
		_, err := request.Do(t.Context(), s.svc, "", request.DeleteRun{RunRef: run.Ref()})
		return fmt.Sprint(err)
	})
	if paths, _ := filepath.Glob(filepath.Join(s.dir, "state/data/runs/d/*/in.csv")); len(paths) != 1 {
		t.Errorf("actual %q, expected only the file of the run that was not deleted", paths)
	}
	if text, err := os.ReadFile(filepath.Join(s.dir, "state/data/dags/d/all.csv")); string(text) != "row\nrow\n" {
		t.Errorf("dag_dir has %q, %v", text, err)
	}
}

func sortFields(text string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(text)), " ")
}

func TestServe_RunStaysInLinkTarget(t *testing.T) {
	for name, linkPath := range map[string]string{"Root": "dags", "Subdirectory": "dags/team"} {
		t.Run(name, func(t *testing.T) {
			s := newServeFixture(t)
			s.writeFile("r1/d.dag", `dag d {
  @task a { approval = "Continue?" }
  @task b { bash = "cat release" }
  a >> b
}`)
			s.runShell(`mkdir -p r2 $(dirname ` + linkPath + `); ln r1/d.dag r2/; echo release 1 > r1/release; echo release 2 > r2/release
				touch -t 202001010000 r1/d.dag; ln -s "$PWD/r1" ` + linkPath)
			s.startServer("dags")
			assertContains(t, s.runDagc(1, "deploy", "r1"), "the server watches a directory")
			s.triggerRun("d")
			s.runShell(`ln -sfn "$PWD/r2" ` + linkPath)
			s.waitForValue("r2", func() string {
				return filepath.Base(testenv.Must(s.svc.Dags().GetDag(t.Context(), "d")).GetTaskDir())
			})
			for _, expected := range []string{"release 1", "release 2"} {
				s.waitForValue("true", func() string { return fmt.Sprint(strings.Contains(s.describeTasks(), "a:deferred")) })
				s.runDagc(0, "tasks", "approve", "d", "latest", "a", "approve")
				s.waitForValue("a:success:1 b:success:1", s.describeTasks)
				assertContains(t, s.runDagc(0, "tasks", "logs", "d", "latest", "b"), expected)
				s.triggerRun("d")
			}
		})
	}
}

func TestLoad_NeedsAdminAndIsAudited(t *testing.T) {
	s := newServeFixture(t)
	load := request.Load{Dir: "/dags"}
	_, err := request.Do(auth.WithActor(t.Context(), auth.Actor{Name: "olive", Role: auth.Operator}), s.svc, "", load)
	assertContains(t, fmt.Sprint(err), "loading dags needs the role admin")
	testenv.Must(request.Do(t.Context(), s.svc, "alice", load))
	entries := testenv.Must(s.svc.Auth().ListAuditEntries(t.Context(), store.AuditFilter{Operation: "dag.load"})).Items
	if len(entries) != 1 || entries[0].User != "alice" {
		t.Errorf("actual audit entries %+v", entries)
	}
}
