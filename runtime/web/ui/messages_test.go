package ui

import (
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dagc/runtime/auth"
	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/spec/testutil/testenv"
)

func TestSettingPages_ExplainMissingKeyFile(t *testing.T) {
	t.Setenv("DAGC_KEY", "")
	state := home.Home{Dir: t.TempDir()}
	openPages := func() fixture {
		svc := testenv.Must(service.Open(t.Context(), state))
		t.Cleanup(func() { svc.Close() })
		return fixture{t, svc, New(Config{Service: svc, Log: slog.New(slog.DiscardHandler)})}
	}
	s := openPages()
	testenv.Must(s.svc.Auth().CreateUser(t.Context(), "admin", auth.Admin, password))
	cookie := s.logIn(auth.Admin)
	s.saveForm(cookie, "/variables/edit", "name=region&value=eu")
	if err := os.Remove(filepath.Join(state.Dir, "vault.key")); err != nil {
		t.Fatal(err)
	}

	s = openPages()
	for request, expected := range map[string]string{
		"GET /variables": "vault.key", "GET /variables/edit?edit=region": "vault.key", "POST /connections/edit": `value="typed-host"`,
	} {
		w := s.sendRequest(request, url.Values{"name": {"api"}, "type": {"http"}, "host": {"typed-host"}}, "Cookie", cookie)
		body := w.Body.String()
		if w.Code != http.StatusServiceUnavailable || !strings.Contains(body, "a key that is missing") || !strings.Contains(body, expected) {
			t.Errorf("%s: status %d, expected 503 with the cause and %q:\n%s", request, w.Code, expected, body)
		}
	}
}

func TestForbiddenPages_DescribeOperation(t *testing.T) {
	s := newFixture(t)
	cookie := s.logIn(auth.Viewer)
	for _, route := range listRoutes() {
		if route.operation == "" || route.operation.RequiredRole() == auth.Viewer {
			continue
		}
		body := strings.ToLower(s.sendRequest(strings.NewReplacer("{", "", "}", "").Replace(route.pattern), nil, "Cookie", cookie).Body.String())
		isDescribed := !strings.Contains(body, "this operation") && !strings.Contains(body, string(route.operation)+" needs")
		if !isDescribed || !strings.Contains(body, "needs the role") {
			t.Errorf("%s does not describe the operation %s:\n%s", route.pattern, route.operation, body)
		}
	}
}

func TestLoginPage_IgnoresDraftInQuery(t *testing.T) {
	s := newFixture(t)
	const query = "?next=/users/edit&draft=name%3Dx"
	if body := s.sendRequest("GET /login"+query, nil).Body.String(); strings.Contains(body, `name="draft"`) {
		t.Errorf("the login page has a draft:\n%s", body)
	}
	if w := s.sendRequest("POST /login"+query, url.Values{"name": {"admin"}, "password": {password}}); w.Code != http.StatusSeeOther {
		t.Errorf("the login has the status %d, expected 303", w.Code)
	}
}
