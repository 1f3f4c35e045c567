package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
)

func newAuth(t *testing.T) *Auth {
	s, err := store.OpenMemory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return New(s)
}

func TestSession_IsSharedUntilSignOutOrPasswordChange(t *testing.T) {
	firstServer := newAuth(t)
	ctx := t.Context()
	secondServer := New(firstServer.store)
	signIn := func(password string) *http.Request {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "https://dagc.test/", nil)
		if err := cmp.Or(firstServer.PresetAdmin(ctx, password), firstServer.SignIn(w, r, InitialAdmin, password)); err != nil {
			t.Fatal(err)
		}
		cookie, err := http.ParseSetCookie(w.Header().Get("Set-Cookie"))
		if err != nil || !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode {
			t.Fatalf("the cookie is %v: %v", cookie, err)
		}
		r.AddCookie(cookie)
		return r
	}
	assertAuthResult := func(scenario string, r *http.Request, expected error) {
		if _, err := secondServer.AuthenticateCookie(r); !errors.Is(err, expected) {
			t.Errorf("%s: %v, expected %v", scenario, err, expected)
		}
	}
	first, second := signIn("old"), signIn("old")
	assertAuthResult("after a restart with the same password", first, nil)
	if err := firstServer.SignOut(httptest.NewRecorder(), first); err != nil {
		t.Fatal(err)
	}
	assertAuthResult("after signing out", first, errcode.ErrUnauthenticated)
	assertAuthResult("after another browser signed out", second, nil)
	signIn("new")
	assertAuthResult("after a new password", second, errcode.ErrUnauthenticated)
}

func TestLogIn_DoesNotTruncatePassword(t *testing.T) {
	a := newAuth(t)
	ctx := t.Context()
	maxLengthPassword := strings.Repeat("x", maxPasswordBytes)
	if _, err := a.CreateUser(ctx, "ada", Viewer, maxLengthPassword+"x"); !errors.Is(err, errcode.ErrInvalid) {
		t.Errorf("a password that would be truncated: %v", err)
	}
	if _, err := a.CreateUser(ctx, "ada", Viewer, maxLengthPassword); err != nil {
		t.Fatal(err)
	}
	if _, err := a.LogIn(ctx, "ada", maxLengthPassword+"x", ""); !errors.Is(err, errcode.ErrUnauthenticated) {
		t.Errorf("a longer password: %v", err)
	}
}

func TestGenerateAdmin_CreatesAdminOnce(t *testing.T) {
	a := newAuth(t)
	file := filepath.Join(t.TempDir(), "password")
	for _, expected := range []bool{true, false} {
		if generated, err := a.GenerateAdmin(t.Context(), file); generated != expected || err != nil {
			t.Fatalf("generated is %v, expected %v: %v", generated, expected, err)
		}
	}
	if _, err := a.UpdateUser(t.Context(), InitialAdmin, UserChange{Role: Viewer}); !errors.Is(err, errcode.ErrConflict) {
		t.Errorf("demoting the last admin: %v", err)
	}
}

func TestWriteAudited_RecordsOnlyAuthorizedChanges(t *testing.T) {
	a := newAuth(t)
	for _, c := range []struct {
		role                  Role
		changeError, expected error
	}{
		{"", nil, errcode.ErrForbidden},
		{Viewer, nil, errcode.ErrForbidden},
		{Operator, errcode.ErrConflict, errcode.ErrConflict},
		{Operator, ErrUnchanged, nil},
		{Operator, nil, nil},
	} {
		called := false
		err := WriteAudited(WithActor(t.Context(), Actor{Name: "ada", Role: c.role, Via: UI}), a.store, PauseDag, &Target{DagID: "d"}, func(*store.Tx) error {
			called = true
			return c.changeError
		})
		if !errors.Is(err, c.expected) || called != (c.role == Operator) {
			t.Errorf("%+v: called is %v, and the error %v", c, called, err)
		}
	}
	if entries, err := a.ListAuditEntries(t.Context(), store.AuditFilter{User: "ada", Via: "ui", DagID: "d"}); entries.Total != 1 || err != nil {
		t.Errorf("the audit log contains %+v: %v", entries, err)
	}
}

func TestRateLimiter_LimitsEachNetworkForOneWindow(t *testing.T) {
	l := &New(nil).loginLimiter
	now := time.Now()
	for i := range maxFailuresPerAddress {
		address, name := fmt.Sprintf("2001:db8::%x", i), fmt.Sprint("user", i)
		if l.getRetryDelay(address, name, now) > 0 {
			t.Fatalf("limited after %d failures", i)
		}
		l.recordFailure(address, name, now)
	}
	if l.getRetryDelay("2001:db8::ffff", "admin", now) != failureWindow {
		t.Error("a network that tries many names is not limited")
	}
	if l.getRetryDelay("2001:db8:1::1", "admin", now) > 0 || l.getRetryDelay("2001:db8::1", "admin", now.Add(failureWindow)) > 0 {
		t.Error("the limit applies to another network, or never expires")
	}
}
