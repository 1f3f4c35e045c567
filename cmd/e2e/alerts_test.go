package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"dagc/spec/testutil/testenv"
)

const alertProgram = `
@task notify { http = %q; body = "{{ run_url }} {{ failure.log_url }}" }
dag alerting {
  on_failure = notify()
  @task load(n: int) { bash = "echo element-{{ n }}-try-{{ try_number }}; test {{ n }} = 1"; retries = 1; retry_delay = 1ms }
  load(each [1, 2]) as "load eu"
}
`

func TestPublicURL_LinksAlertToRunAndLogPages(t *testing.T) {
	t.Parallel()
	const publicURL = "https://dagc.example.com"
	alerts := make(chan string, 1)
	webhook := startHTTPServer(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- string(body)
	})
	s := startRESTServer(t, restPassword, "--public-url", publicURL+"/")
	s.logIn(restPassword)
	s.writeFile("dags/alerting.dag", fmt.Sprintf(alertProgram, webhook))
	waitUntilFound(t, func() int { return s.sendRequest("GET", "/api/v2/dags/alerting", "").status })
	s.callOperation("trigger_dag_run", "alerting", `{"dag_run_id": "manual__2026-03-01T00:00:00+00:00", "logical_date": null}`, 200)

	var alert string
	select {
	case alert = <-alerts:
	case <-time.After(time.Minute):
		t.Fatal("the webhook got no alert")
	}
	s.client.Jar = testenv.Must(cookiejar.New(nil))
	s.sendRequest("POST", "/login", url.Values{"name": {"admin"}, "password": {restPassword}}.Encode(),
		"Content-Type", "application/x-www-form-urlencoded")
	runURL, logURL, _ := strings.Cut(alert, " ")
	for link, expected := range map[string]string{runURL: "/tasks/load%20eu", logURL: "element-2-try-2"} {
		path, hasOrigin := strings.CutPrefix(link, publicURL+"/dags/")
		if !hasOrigin {
			t.Fatalf("the link %q is not below %s", link, publicURL)
		}
		s.sendRequest("GET", "/dags/"+path, "").assertBodyContains(expected)
	}
}

func waitUntilFound(t *testing.T, getStatus func() int) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); getStatus() == http.StatusNotFound; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the status is still 404")
		}
	}
}

func TestPublicURL_RejectsURLWithoutSchemeOrWithPath(t *testing.T) {
	for _, publicURL := range []string{"dagc.example.com", "https://dagc.example.com/dagc"} {
		output, _ := workspace{t, t.TempDir()}.newCommand("dagc", "serve", ".", "--addr=127.0.0.1:0", "--public-url", publicURL).CombinedOutput()
		assertMatchesAll(t, string(output), "--public-url must be")
	}
}
