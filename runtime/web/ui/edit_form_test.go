package ui

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"dagc/runtime/auth"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/vault"
	"dagc/spec/testutil/testenv"
	"dagc/stdlib/conn"
)

func (s fixture) saveForm(cookie, path, fields string) {
	s.Helper()
	if w := s.sendRequest("POST "+path, testenv.Must(url.ParseQuery(fields)), "Cookie", cookie); w.Code != http.StatusSeeOther {
		s.Fatalf("%s with %s: status %d\n%s", path, fields, w.Code, w.Body)
	}
}

func TestEditForm_SecretControlStartsEmpty(t *testing.T) {
	s := newFixture(t)
	cookie := s.logIn(auth.Admin)
	for _, setting := range []struct {
		path, field string
		getSecret   func() string
	}{
		{"/connections/edit", "password", func() string {
			return testenv.Must(s.svc.Vault().Connections().GetStored(t.Context(), "api_key")).Password
		}},
		{"/variables/edit", "value", func() string {
			return testenv.Must(s.svc.Vault().Variables().GetStored(t.Context(), "api_key")).Value
		}},
	} {
		s.saveForm(cookie, setting.path, "name=api_key&type=http&"+setting.field+"=first-secret")
		editPath := setting.path + "?edit=api_key"
		page := s.sendRequest("GET "+editPath, nil, "Cookie", cookie).Body.String()
		if strings.Contains(page, `value="`+conn.Placeholder) || strings.Contains(page, conn.Placeholder+"</textarea>") {
			t.Errorf("%s: the %s control contains the mask", editPath, setting.field)
		}
		for _, step := range []struct{ posted, expected string }{
			{"", "first-secret"}, {"second-secret", "second-secret"}, {"&remove_secret=on", ""},
		} {
			s.saveForm(cookie, editPath, "type=http&"+setting.field+"="+step.posted)
			if actual := setting.getSecret(); actual != step.expected {
				t.Errorf("%s after posting %q: stored %q, expected %q", editPath, step.posted, actual, step.expected)
			}
		}
	}
}

func TestEditForm_TrimsNames(t *testing.T) {
	s := newFixture(t)
	cookie := s.logIn(auth.Admin)
	for _, list := range []string{"/pools", "/variables", "/connections", "/users"} {
		s.saveForm(cookie, list+"/edit", "name=+etl%C2%A0&slots=1&type=http&host=+db+&role=viewer&password="+url.QueryEscape(password)+
			"&confirmation="+url.QueryEscape(password))
		if w := s.sendRequest("GET "+list+"/edit?edit=etl", nil, "Cookie", cookie); w.Code != http.StatusOK {
			t.Errorf("%s has no entry `etl`: status %d", list, w.Code)
		}
	}
	if host := testenv.Must(s.svc.Vault().Connections().GetStored(t.Context(), "etl")).Host; host != "db" {
		t.Errorf("the host is %q, expected db", host)
	}

	// The CLI, the API and imports reject such a name.
	_, err := s.svc.Vault().Variables().Put(t.Context(), map[string]vault.Variable{"etl ": {}}, vault.Overwrite)
	if !errors.Is(err, errcode.ErrInvalid) {
		t.Errorf("a variable name with a trailing space: %v", err)
	}
	_, err = request.Do(t.Context(), s.svc, "", request.SetPool{Name: " etl", Slots: new(1)})
	if !errors.Is(err, errcode.ErrInvalid) {
		t.Errorf("a pool name with a leading space: %v", err)
	}
}
