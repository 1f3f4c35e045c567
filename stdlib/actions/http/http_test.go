package http

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/action/actiontest"
	"dagc/stdlib/conn"
	"dagc/stdlib/value"
)

type (
	list   = []value.Value
	record = map[string]value.Value
)

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// echoRequest responds with a one-line summary of the request.
func echoRequest(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	parts := []string{r.Method, r.RequestURI, string(body)}
	for _, name := range []string{"Content-Type", "Authorization", "X-Key", "Referer"} {
		parts = append(parts, r.Header.Get(name))
	}
	fmt.Fprint(w, strings.Join(strings.Fields(strings.Join(parts, " ")), " "))
}

func newTry(t *testing.T, fields record, url string, interpolations ...value.Value) *action.Try {
	try := actiontest.NewTry(t, record{"http": actiontest.Template(url, interpolations...)})
	maps.Copy(try.Fields, fields)
	try.Output = ir.StringType
	return try
}

func withConnection(t *testing.T, try *action.Try, text string) *action.Try {
	c, err := conn.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	try.Fields["conn"] = "api"
	try.Conns = map[string]conn.Connection{"api": c}
	return try
}

func assertOutput(t *testing.T, try *action.Try, expected string) {
	t.Helper()
	if actual, err := runTask(t.Context(), try); err != nil || actual != action.RawOutput(expected) {
		t.Errorf("actual %q (%v), expected %q", actual, err, expected)
	}
}

func assertError(t *testing.T, try *action.Try, texts ...string) error {
	t.Helper()
	_, err := runTask(t.Context(), try)
	actiontest.AssertError(t, err, texts...)
	return err
}

func TestURL_EncodesInterpolations(t *testing.T) {
	base := startServer(t, echoRequest)
	assertOutput(t, newTry(t, nil, "{{}}/é b/{{}}/{{}}.json?q={{}}&ids={{}}", base+"/", "a/b?c#d", list{"x y", 2}, "1&2=3 +", list{1, 2}),
		"GET /%C3%A9%20b/a%2Fb%3Fc%23d/x%20y/2.json?q=1%262%3D3%20%2B&ids=1,2")
	assertOutput(t, newTry(t, nil, "http://{{}}:{{}}@{{}}/{{}}", "u@", "p/:", strings.TrimPrefix(base, "http://"), value.Raw("a/b")), "GET /a/b Basic dUA6cC86")
	for _, c := range []struct {
		url           string
		interpolation value.Value
		expected      string
	}{
		{base + "/users/{{}}/x", "..", `".."`},
		{base + "/users/{{}}", "a/../../admin", `".."`},
		{base + "/users/.{{}}", ".", `".."`},
		{base + "/{{}}", list{"a", ".."}, `".."`},
		{base + "/users/{{}}?x", "", "empty"},
		{base + "/{{}}", nil, "nil"},
		{base + "{{}}", "0", "put a / before it"},
		{"http://{{}}.invalid/", "127.0.0.1/#", "in the host"},
		{"{{}}", "file:///etc/hostname", "must start with http"},
	} {
		if _, err := buildTargetURL(newTry(t, nil, c.url, c.interpolation), &conn.Connection{}); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%s with %v: the error is %v", c.url, c.interpolation, err)
		}
	}
}

func TestRequest_SendsBodyHeadersAndCredentials(t *testing.T) {
	base := startServer(t, echoRequest)
	assertOutput(t, newTry(t, record{"json": record{"n": 1 << 62}, "query": record{"a": list{1, 2}, "b": nil}}, base+"/?z=0"),
		`POST /?z=0&a=1&a=2 {"n":4611686018427387904} application/json`)
	assertOutput(t, newTry(t, record{"method": "PUT", "body": record{"a": "&"}}, base), "PUT / a=%26 application/x-www-form-urlencoded")
	assertOutput(t, newTry(t, record{"body": "a,b", "headers": record{"content-type": "text/csv"}}, base), "POST / a,b text/csv")
	_ = assertError(t, newTry(t, record{"headers": record{"X-Key": "a\r\nX-Admin: 1"}}, base), "line break")

	_ = assertError(t, newTry(t, record{"headers": record{"X-Key:": "a"}}, base), "name of a header")
	host := strings.TrimPrefix(base, "http://")
	assertOutput(t, withConnection(t, newTry(t, nil, "/items?next=http://x"), "http://me:pw@"+host+"/v1?X-Key=k&timeout=5"), "GET /v1/items?next=http://x Basic bWU6cHc= k")
	assertOutput(t, withConnection(t, newTry(t, nil, "{{}}", base+"/page2"), `{"host": "`+base+`", "password": "tok"}`), "GET /page2 Bearer tok")
	_ = assertError(t, withConnection(t, newTry(t, nil, "{{}}", startServer(t, echoRequest)), "http://me:pw@"+host), "the login of the connection")
	assertOutput(t, withConnection(t, newTry(t, nil, base), "postgres://me:pw@/sales"), "GET /")
	_ = assertError(t, newTry(t, record{"conn": "api"}, "/"), "dagc connections add api")
}

func TestRedirect_DropsCredentialsAcrossOrigins(t *testing.T) {
	otherOrigin := startServer(t, echoRequest)
	base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/here":
			http.Redirect(w, r, "/echo", http.StatusFound)
		case "/away":
			http.Redirect(w, r, otherOrigin, http.StatusTemporaryRedirect)
		case "/moved":
			http.Redirect(w, r, "/echo", http.StatusMovedPermanently)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		default:
			echoRequest(w, r)
		}
	})
	credentials := record{"headers": record{"Authorization": "a", "X-Key": "k"}}
	assertOutput(t, newTry(t, credentials, base+"/here"), "GET /echo a k")
	assertOutput(t, newTry(t, credentials, base+"/away?key=k"), "GET /")
	assertOutput(t, newTry(t, record{"json": 1}, base+"/away"), "POST / 1 application/json")
	_ = assertError(t, newTry(t, record{"body": actiontest.Secret}, base+"/away"), "holds a secret")
	_ = assertError(t, newTry(t, record{"json": 1}, base+"/moved"), "into a GET")
	_ = assertError(t, newTry(t, nil, base+"/loop"), "more than 10 redirects")
}

func TestErrorResponse_MasksExcerptAndHonorsRetryAfter(t *testing.T) {
	base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", r.FormValue("after"))
		http.Error(w, strings.Repeat("x", excerptChars-5)+actiontest.Secret+" and more", http.StatusTooManyRequests)
	})
	err := assertError(t, newTry(t, nil, base+"/{{}}?after=7", actiontest.Secret), "GET "+base+": the reply was 429 Too Many Requests: xxx", "x*** a…")
	if retry, _ := errors.AsType[action.RetryAfter](err); retry.Delay != 7*time.Second {
		t.Errorf("the delay is %v", retry.Delay)
	}
	retryTime := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	try := newTry(t, nil, base+"?after={{}}", retryTime.Format(http.TimeFormat))
	try.Task.Role = ir.RoleSensor
	try.Now = retryTime.Add(-time.Hour)
	earliest := time.Now().Add(time.Hour)
	notReady, _ := errors.AsType[action.NotReady](assertError(t, try, "429"))
	latest := time.Now().Add(time.Hour)
	if notReady.Until.Before(earliest) || notReady.Until.After(latest) {
		t.Errorf("the sensor waits until %v", notReady.Until)
	}
	try.Fields["http"] = actiontest.Template(startServer(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	_ = assertError(t, try, "not ready")
}

func TestTLS_VerifiesCertificate(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(echoRequest))
	defer server.Close()
	try := newTry(t, nil, server.URL)
	try.Task.Role = ir.RoleSensor
	if err := assertError(t, try, "certificate"); errors.As(err, new(action.NotReady)) {
		t.Error("a sensor waits on a bad certificate")
	}
	if err := os.WriteFile(try.Path("ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	assertOutput(t, withConnection(t, try, server.URL+"?verify=ca.pem"), "GET /")
	assertOutput(t, withConnection(t, try, server.URL+"?verify=false"), "GET /")
}

func TestLargeBody_IsSavedAtomically(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	base := startServer(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, ir.MaxOutputBytes+1))
		if r.URL.Path == "/stall" {
			cancel()
			<-r.Context().Done()
		}
	})
	_ = assertError(t, newTry(t, nil, base), "`save_to`")

	try := newTry(t, record{"save_to": "new folder/data"}, base)
	if actual, err := runTask(ctx, try); err != nil || actual != "new folder/data" {
		t.Fatalf("actual %v (%v)", actual, err)
	}
	infoBefore, _ := os.Stat(try.Path("new folder/data"))
	try.Fields["http"] = actiontest.Template(base + "/stall")
	if _, err := runTask(ctx, try); !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
	infoAfter, _ := os.Stat(try.Path("new folder/data"))
	remainingFiles, _ := filepath.Glob(try.Path("new folder/*"))
	if infoBefore.Size() != ir.MaxOutputBytes+1 || !os.SameFile(infoBefore, infoAfter) || len(remainingFiles) != 1 {
		t.Errorf("a broken download left %v", remainingFiles)
	}
}

func TestCheck_RejectsInvalidURL(t *testing.T) {
	for url, expected := range map[string]int{
		"https://example.com/{{}}?a={{}}": 0, "{{}}/{{}}": 0, "https://{{}}:{{}}/": 0, "https://example.com{{}}/{{}}": 1, "example.com/{{}}/{{}}": 1,
	} {
		if problems := checkKeys(action.CallSite{Keys: map[string]*action.Operand{"http": actiontest.Operand(url, ir.StringType, ir.StringType)}}); len(problems) != expected {
			t.Errorf("%s: %v", url, problems)
		}
	}
}
