package ui

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/spec/ir"
	"dagc/spec/testutil/testdb"
	"dagc/stdlib/conn"
)

const password = "a long enough password"

// fixture is the UI of a service that has no dags and one user per role, named after the role.
type fixture struct {
	*testing.T
	svc     *service.Service
	handler http.Handler
}

func newFixture(t *testing.T) fixture {
	svc, err := service.Open(t.Context(), home.Home{Dir: t.TempDir(), Database: testdb.NewRerunSchema(t)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { svc.Close() })
	for _, role := range auth.Roles() {
		if _, err := svc.Auth().CreateUser(t.Context(), string(role), role, password); err != nil {
			t.Fatal(err)
		}
	}
	return fixture{t, svc, New(Config{Service: svc, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})}
}

// sendRequest sends a request such as "GET /". headers alternates names and values.
func (s fixture) sendRequest(request string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(request, " ")
	r := httptest.NewRequestWithContext(s.Context(), method, path, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, r)
	return w
}

// logIn logs in the user of role, and returns the value of a Cookie header.
func (s fixture) logIn(role auth.Role) string {
	line := s.sendRequest("POST /login", url.Values{"name": {string(role)}, "password": {password}}).Header().Get("Set-Cookie")
	cookie, err := http.ParseSetCookie(line)
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		s.Fatalf("the session's cookie is %q: %v", line, err)
	}
	return cookie.Name + "=" + cookie.Value
}

func TestRoutes_RequireRole(t *testing.T) {
	s := newFixture(t)
	cookies := []string{s.logIn(auth.Viewer), s.logIn(auth.Operator), s.logIn(auth.Admin)}
	publicRoutes := []string{"GET /login", "POST /login", "GET /login/oidc", "GET /login/oidc/callback", "GET /static/{hash}/{name}"}
	accountRoutes := []string{"POST /logout", "POST /account/display", "POST /account/password"}
	for _, route := range listRoutes() {
		if slices.Contains(publicRoutes, route.pattern) || route.pattern == "/" {
			continue
		}
		request := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.TrimSuffix(route.pattern, "{$}"), "x")
		if w := s.sendRequest(request, nil); w.Code != http.StatusSeeOther || !strings.HasPrefix(w.Header().Get("Location"), "/login?") {
			t.Errorf("%s without a login: %d", request, w.Code)
		}
		requiredRank := slices.Index(auth.Roles(), route.operation.RequiredRole())
		for _, cookie := range cookies[:requiredRank] {
			if w := s.sendRequest(request, nil, "Cookie", cookie); w.Code != http.StatusForbidden {
				t.Errorf("%s with too weak a role: %d", request, w.Code)
			}
		}
		if !strings.HasPrefix(request, "POST") {
			continue
		}
		if requiredRank == 0 && !slices.Contains(accountRoutes, request) {
			t.Errorf("a viewer may %s", request)
		}
		for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://elsewhere.test"}} {
			if w := s.sendRequest(request, nil, "Cookie", cookies[2], header[0], header[1]); w.Code != http.StatusForbidden {
				t.Errorf("%s with %v: %d", request, header, w.Code)
			}
		}
	}
}

func TestEmptyPages_ShowNextStep(t *testing.T) {
	s := newFixture(t)
	cookie := s.logIn(auth.Admin)
	for path, expected := range map[string]string{
		"/": "dagc init", "/runs": "dagc dags trigger", "/assets": "outlets", "/approvals": "approval =", "/errors": "dagc check",
		"/variables": "vars.name", "/connections": "conn =", "/?page=99999999999&q=%25": "Nothing matches",
		"/dags/gone": "There is no dag <code>gone</code>", "/nowhere": "no page",
	} {
		w := s.sendRequest("GET "+path, nil, "Cookie", cookie)
		if !strings.Contains(w.Body.String(), expected) || !strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%s: %d, without %q or a policy", path, w.Code, expected)
		}
	}
}

func TestToLocalURL_RemovesHost(t *testing.T) {
	for next, expected := range map[string]string{
		"": "/", "/dags/a%2Fb?q=1": "/dags/a%2Fb?q=1", "https://elsewhere.test/x": "/x", "//elsewhere.test": "/",
		"///elsewhere.test": "/elsewhere.test", `/\elsewhere.test`: "/%5Celsewhere.test", "javascript:x": "/", "/\t/elsewhere.test": "/",
	} {
		if actual := toLocalURL(next); actual != expected {
			t.Errorf("toLocalURL(%q) = %q, expected %q", next, actual, expected)
		}
	}
}

func TestEditForm_RedactsAndPreservesSecrets(t *testing.T) {
	const secret = "hunter2hunter2"
	s := newFixture(t)
	cookie := s.logIn(auth.Admin)
	post := func(path string, form url.Values, expected int) {
		t.Helper()
		if w := s.sendRequest("POST "+path, form, "Cookie", cookie); w.Code != expected {
			t.Fatalf("%s: %d\n%s", path, w.Code, w.Body)
		}
	}
	post("/connections/edit", url.Values{"name": {"db"}, "type": {"postgres"}, "password": {secret}, "extra": {`{"token":"` + secret + `"}`}}, http.StatusSeeOther)
	post("/variables/edit", url.Values{"name": {"api_key"}, "value": {secret}}, http.StatusSeeOther)
	post("/variables/edit", url.Values{"name": {"api_key"}, "value": {"other"}}, http.StatusConflict)
	post("/connections/edit?edit=db", url.Values{"port": {"70000"}}, http.StatusBadRequest)
	for _, path := range []string{"/connections", "/connections/edit?edit=db", "/variables", "/variables/edit?edit=api_key", "/audit"} {
		if w := s.sendRequest("GET "+path, nil, "Cookie", cookie); w.Code != http.StatusOK || strings.Contains(w.Body.String(), secret) {
			t.Errorf("%s: %d, or it shows the secret", path, w.Code)
		}
	}
	post("/connections/edit?edit=db", url.Values{"type": {"postgres"}, "host": {"db"}, "password": {conn.Placeholder}, "extra": {`{"token":"***"}`}}, http.StatusSeeOther)
	post("/variables/edit?edit=api_key", url.Values{"value": {conn.Placeholder}, "description": {"new"}}, http.StatusSeeOther)
	if c, err := s.svc.Vault().Connections().GetStored(t.Context(), "db"); err != nil || c.Host != "db" || c.Password != secret || c.Extra.Text("token") != secret {
		t.Errorf("the connection is now %+v, %v", c, err)
	}
	if variable, err := s.svc.Vault().Variables().GetStored(t.Context(), "api_key"); err != nil || variable != (vault.Variable{Value: secret, Description: "new"}) {
		t.Errorf("the variable is now %+v, %v", variable, err)
	}
	if listing, err := s.svc.Auth().ListAuditEntries(t.Context(), store.AuditFilter{User: "admin", Via: "ui", Operation: string(auth.SetVariable)}); err != nil || listing.Total != 2 {
		t.Errorf("%d changes are audited, %v", listing.Total, err)
	}
}

func TestEditForm_OmitsDeleteForPermanentEntry(t *testing.T) {
	s := newFixture(t)
	cookie := s.logIn(auth.Admin)
	for path, expected := range map[string]bool{"/pools/edit?edit=default_pool": false, "/users/edit?edit=viewer": true} {
		if w := s.sendRequest("GET "+path, nil, "Cookie", cookie); w.Code != http.StatusOK || strings.Contains(w.Body.String(), "/delete") != expected {
			t.Errorf("%s: status %d, expected a delete button: %v", path, w.Code, expected)
		}
	}
}

func TestTimeline_MarksCriticalPath(t *testing.T) {
	origin := time.Unix(1000, 0)
	dag, times := &ir.Dag{}, map[string][2]time.Duration{"fast": {1, 2}, "join": {9, 10}, "side": {2, 5}, "slow": {0, 7}}
	for _, line := range []string{"fast", "join fast skipped", "side fast", "skipped slow", "slow"} {
		fields := strings.Fields(line)
		dag.Tasks = append(dag.Tasks, &ir.Task{ID: fields[0], Upstream: fields[1:]})
	}
	graph, err := ir.NewGraph(dag)
	if err != nil {
		t.Fatal(err)
	}
	var summaries []service.Summary
	for _, id := range listSortedTaskIDs(graph) {
		task := service.Task{ID: id}
		if span, ran := times[id]; ran {
			task.Started, task.Ended = origin.Add(span[0]), origin.Add(span[1])
		}
		summaries = append(summaries, service.Summary{Task: task})
	}
	rows, end := buildTimelineRows(graph, summaries, origin, origin.Add(time.Hour))
	var critical []string
	for _, row := range rows {
		if row.Critical {
			critical = append(critical, row.ID)
		}
	}
	if !slices.Equal(critical, []string{"join", "skipped", "slow"}) || end != origin.Add(10) || rows[1].readyAt != origin.Add(7) {
		t.Errorf("the critical path is %v, the end %v, and join was ready at %v", critical, end.Sub(origin), rows[1].readyAt.Sub(origin))
	}
}

func TestBuildLineageDag_BreaksCycle(t *testing.T) {
	parents := map[string][]string{"a": {" y"}, " x": {"a", "a"}, "b": {" x"}, " y": {"b"}}
	dag, cycles := buildLineageDag(parents)
	if expected := []string{"b", " y", "a", " x"}; len(cycles) != 1 || !slices.Equal(cycles[0], expected) {
		t.Errorf("the cycles are %q, expected %q", cycles, expected)
	}
	edgeCount := 0
	for _, task := range dag.Tasks {
		edgeCount += len(task.Upstream)
	}
	if _, err := ir.NewGraph(dag); err != nil || len(dag.Tasks) != 4 || edgeCount != 3 {
		t.Errorf("%d nodes and %d edges, %v", len(dag.Tasks), edgeCount, err)
	}
}

func TestOnPostgres(t *testing.T) { testdb.RerunOnPostgres(t, ".") }

func TestFormatElapsed_SumsRoundsOfRetriedRun(t *testing.T) {
	restartTime := time.Unix(1_000_000, 0)
	run := &service.Run{Started: restartTime, Ended: restartTime.Add(time.Minute), Record: store.Run{Status: engine.Status{Earlier: time.Hour}}}
	if actual := new(requestContext).FormatElapsed(run.EffectiveStart(), run.Ended); actual != formatDuration(61*time.Minute) {
		t.Errorf("the duration is %s, expected 61 minutes", actual)
	}
}
