package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"testing"
)

func TestWatchers_RunAsTaskUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing the user needs root")
	}
	s := newServeFixture(t)
	s.requireNoError(os.Chmod(filepath.Dir(s.dir), 0o755))
	s.writeFile("public/a.csv", "")
	s.writeFile("private/a.csv", "")
	s.writeFile("dags/d.dag", `
@task.sensor files(directory: string) { file = "../{{ directory }}/*.csv"; poke_interval = 200ms }
@task.sensor reply { http = "/"; conn = "api"; poke_interval = 200ms }
asset public = "public" { watch = files("public") }
asset private = "private" { watch = files("private") }
asset api = "api" { watch = reply() }
dag d { schedule = public | private | api; @task read {} }`)
	// The poke of reply reads its CA bundle before it connects.
	api := httptest.NewTLSServer(http.NotFoundHandler())
	defer api.Close()
	s.runShell(`chmod 755 . dags public; chmod 700 private
		dagc connections add api --conn-uri "` + api.URL + `?verify=$PWD/private/a.csv"`)
	s.startServer("dags", "--task-user=nobody")
	denial := regexp.MustCompile("permission denied")
	for _, uri := range []string{"private", "api"} {
		s.waitForValue("permission denied", func() string { return denial.FindString(s.runDagcLine("assets watchers " + uri)) })
	}
	s.waitForLog(`msg="run ended"`)
	assertContains(t, s.runDagcLine("assets events public"), "watcher:files")
}
