package api

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"dagc/runtime/auth"
	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

func newTestAPI(t *testing.T) *API {
	svc := testenv.Must(service.Open(t.Context(), testenv.Must(home.At(t.TempDir()))))
	t.Cleanup(func() { svc.Close() })
	return New(Config{Service: svc, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
}

// getExpectedRole returns the role that pattern must require. It is independent of the route table, so that
// it can detect errors in it.
func getExpectedRole(pattern string) auth.Role {
	for _, rule := range []struct {
		routes string
		role   auth.Role
	}{
		{`^POST /auth/token(/cli)?$|^GET (/openapi.json|/api/v2/version|/api/v2/monitor/health)$`, ""},
		{`/api/v2/(users|audit|webhooks|eventLogs|connections/enqueue-test)|^(POST|PATCH|DELETE) /api/v2/connections|^DELETE /api/v2/dags/[^/]*(/dagRuns/[^/]*)?$|^POST /api/v2/deployments`, auth.Admin},
		{`/api/v2/(variables|connections)`, auth.Operator},
		{`^GET |^POST .*(/list|favorite)$|/api/v2/(tokens|password)`, auth.Viewer},
	} {
		if regexp.MustCompile(rule.routes).MatchString(pattern) {
			return rule.role
		}
	}
	return auth.Operator
}

func TestRoutes_RequireRole(t *testing.T) {
	a, ctx := newTestAPI(t), t.Context()
	users := a.svc.Auth()
	tokens := map[auth.Role]string{}
	for _, role := range auth.Roles() {
		testenv.Must(users.CreateUser(ctx, string(role), role, "a password"))
		tokens[role] = testenv.Must(users.CreateToken(ctx, string(role), "test", 0)).Secret
	}
	revoked := testenv.Must(users.CreateToken(ctx, "admin", "revoked", 0))
	session := httptest.NewRecorder()
	if err := users.RevokeToken(ctx, revoked.ID); err != nil {
		t.Fatal(err)
	}
	if err := users.SignIn(session, httptest.NewRequest(http.MethodPost, "/", nil), "admin", "a password"); err != nil {
		t.Fatal(err)
	}
	cookie := testenv.Must(http.ParseSetCookie(session.Header().Get("Set-Cookie")))
	expired := testenv.Must(users.CreateToken(ctx, "admin", "expired", 1))
	countAuditEntries := func() int {
		return testenv.Must(users.ListAuditEntries(ctx, store.AuditFilter{})).Total
	}
	before := countAuditEntries()

	mux := http.NewServeMux()
	for _, pattern := range Patterns() {
		mux.Handle(pattern, a)
	}
	a.routesOnce.Do(a.addRoutes)
	if len(a.router.patterns) < 80 {
		t.Fatalf("the router lists only %d routes", len(a.router.patterns))
	}
	for _, pattern := range a.router.patterns {
		method, path, _ := strings.Cut(regexp.MustCompile(`\{.*?\}`).ReplaceAllString(pattern, "1"), " ")
		if strings.HasSuffix(pattern, "/deliveries") {
			continue // A webhook has a credential of its own.
		}
		getStatus := func(token string) int {
			w, r := httptest.NewRecorder(), httptest.NewRequest(method, path, strings.NewReader("{}"))
			r.Header.Set("Authorization", "Bearer "+token)
			r.AddCookie(cookie)
			mux.ServeHTTP(w, r)
			if r.Pattern != pattern {
				t.Errorf("%s %s went to %q", method, path, r.Pattern)
			}
			return w.Code
		}
		requiredRank := slices.Index(auth.Roles(), getExpectedRole(pattern))
		for _, token := range []string{"", "dagc_guess", revoked.Secret, expired.Secret, cookie.Value} {
			if actual := getStatus(token); (actual == http.StatusUnauthorized) != (requiredRank >= 0) {
				t.Errorf("%s returns status %d for an invalid token", pattern, actual)
			}
		}
		for rank, role := range auth.Roles() {
			if actual := getStatus(tokens[role]); (actual == http.StatusForbidden) != (rank < requiredRank) || actual == http.StatusUnauthorized || actual >= 500 {
				t.Errorf("%s returns status %d for the role %s", pattern, actual, role)
			}
		}
	}
	if after := countAuditEntries(); after != before {
		t.Errorf("requests for things that do not exist made %d changes", after-before)
	}
}

func TestRoutes_AreBuiltOnFirstUse(t *testing.T) {
	a := newTestAPI(t)
	a.routesOnce.Do(a.addRoutes)
	buildCount := 0
	a.addLazyRoute("GET /counted", func(api huma.API) {
		buildCount++
		huma.Get(api, "/counted", func(context.Context, *struct{}) (*struct{}, error) { return nil, nil })
	})
	for _, c := range []struct {
		path          string
		expectedCount int
	}{{"/api/v2/version", 0}, {"/counted", 1}, {"/counted", 1}, {"/openapi.json", 2}, {"/openapi.json", 2}} {
		w := httptest.NewRecorder()
		a.ServeHTTP(w, httptest.NewRequest(http.MethodGet, c.path, nil))
		if w.Code >= 300 || buildCount != c.expectedCount {
			t.Errorf("%s: status %d after %d builds, expected %d builds", c.path, w.Code, buildCount, c.expectedCount)
		}
	}
}

func TestUnknownRoute_ReturnsAirflowErrorFormat(t *testing.T) {
	a := newTestAPI(t)
	for request, expected := range map[[2]string]int{{"GET", "/api/v2/plugins"}: 404, {"PUT", "/api/v2/variables"}: 405} {
		w := httptest.NewRecorder()
		a.ServeHTTP(w, httptest.NewRequest(request[0], request[1], nil))
		if w.Code != expected || !strings.HasPrefix(w.Body.String(), `{"detail":"`) {
			t.Errorf("%s: %d %s", request, w.Code, w.Body)
		}
	}
}

func TestLogin_RateLimitsFailures(t *testing.T) {
	a := newTestAPI(t)
	testenv.Must(a.svc.Auth().CreateUser(t.Context(), "admin", auth.Admin, "a password"))
	logIn := func(remoteAddr, password string) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/auth/token", strings.NewReader(`{"username": "admin", "password": "`+password+`"}`))
		r.RemoteAddr = remoteAddr
		a.ServeHTTP(w, r)
		return w
	}
	for range 10 {
		if w := logIn("192.0.2.1:1", "wrong"); w.Code != http.StatusUnauthorized {
			t.Fatalf("a wrong password gets %d", w.Code)
		}
	}
	if w := logIn("192.0.2.1:2", "a password"); w.Code != http.StatusTooManyRequests || w.Header().Get("Retry-After") == "" {
		t.Errorf("the eleventh login gets %d and %v", w.Code, w.Header())
	}
	if w := logIn("192.0.2.2:1", "a password"); w.Code != http.StatusCreated {
		t.Errorf("the admin is locked out from elsewhere: %d", w.Code)
	}
	if w := logIn("192.0.2.2:1", strings.Repeat("x", maxLoginBytes)); w.Code != http.StatusRequestEntityTooLarge {
		t.Errorf("a huge login gets %d", w.Code)
	}
}
