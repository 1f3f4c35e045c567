package e2e

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

const restPassword = "correct horse"

// restServer is a real `dagc serve` on a copy of testdata/rest/dags, with a client that records every
// response.
type restServer struct {
	t               *testing.T
	dir, url, token string
	client          *http.Client
	routes          map[string]restRoute
	responses       []restResponse
}

type restRoute struct {
	method, path string
	ID           string `json:"operationId"`
	Role         string `json:"x-dagc-role"`
	Parameters   []struct{ Name, In string }
}

type restResponse struct {
	t       *testing.T
	id, url string
	status  int
	body    []byte
}

// parseRoutes returns the operations of an OpenAPI document by id.
func parseRoutes(t *testing.T, document []byte) map[string]restRoute {
	var parsed struct {
		Paths map[string]map[string]restRoute
	}
	if err := json.Unmarshal(document, &parsed); err != nil {
		t.Fatal(err)
	}
	routes := map[string]restRoute{}
	for path, methods := range parsed.Paths {
		for method, route := range methods {
			route.method = strings.ToUpper(method)
			route.path = path
			routes[route.ID] = route
		}
	}
	return routes
}

func startRESTServer(t *testing.T, password string, flags ...string) *restServer {
	address := "127.0.0.1:" + testenv.ReservePort(t)
	s := &restServer{t: t, dir: t.TempDir(), url: "http://" + address, client: &http.Client{}}
	if err := os.CopyFS(filepath.Join(s.dir, "dags"), os.DirFS("testdata/rest/dags")); err != nil {
		t.Fatal(err)
	}
	s.writeFile("dags/broken.dag", "dag broken { a >> b }")
	cmd := exec.Command("dagc", append([]string{"serve", "dags", "--addr", address, "--drain-timeout=1ms"}, flags...)...)
	cmd.Dir = s.dir
	cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(s.dir, "state"), "DAGC_SECRET_KEY=env-s3cret",
		"DAGC_ADMIN_PASSWORD="+password)
	cmd.Env = append(cmd.Env, "DAGC_DB="+testdb.NewRerunSchema(t))
	testenv.StartServer(t, cmd, "listening", syscall.SIGTERM)
	t.Cleanup(func() { s.client.CloseIdleConnections() })
	return s
}

func startRESTAsAdmin(t *testing.T) *restServer {
	s := startRESTServer(t, restPassword)
	s.logIn(restPassword)
	return s
}

func (s *restServer) logIn(password string) {
	s.routes = parseRoutes(s.t, s.sendRequest("GET", "/openapi.json", "").body)
	s.token = s.callOperation("create_token", "", `{"username": "admin", "password": "`+password+`"}`, 201).getField("access_token")
}

func (s *restServer) writeFile(name, text string) {
	if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// sendRequest sends an HTTP request. headers alternates names and values.
func (s *restServer) sendRequest(method, path, body string, headers ...string) restResponse {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.client.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return restResponse{t: s.t, url: method + " " + path, status: response.StatusCode, body: data}
}

// callOperation calls the operation id and asserts its status. args contains the space-separated path
// parameters, followed by an optional query string.
func (s *restServer) callOperation(id, args, body string, status int) restResponse {
	s.t.Helper()
	route, ok := s.routes[id]
	if !ok {
		s.t.Fatalf("there is no operation %s", id)
	}
	values, query, _ := strings.Cut(args, "?")
	path := route.path
	for value := range strings.FieldsSeq(values) {
		path = path[:strings.Index(path, "{")] + value + path[strings.Index(path, "}")+1:]
	}
	response := s.sendRequest(route.method, path+"?"+query, body)
	if response.status != status {
		s.t.Fatalf("%s: status %d, expected %d: %s", response.url, response.status, status, response.body)
	}
	response.id = id
	s.responses = append(s.responses, response)
	return response
}

func (s *restServer) get(id, args string) restResponse {
	s.t.Helper()
	return s.callOperation(id, args, "", http.StatusOK)
}

// waitForField polls the operation id until field equals value.
func (s *restServer) waitForField(id, args, field, value string) {
	s.t.Helper()
	for start := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		if response := s.get(id, args); response.getField(field) == value {
			return
		} else if time.Since(start) > 30*time.Second {
			s.t.Fatalf("%s: %s never became %s: %s", response.url, field, value, response.body)
		}
	}
}

// getField returns the value at a path such as dags.0.dag_id. A * selects every element, joined by spaces.
func (r restResponse) getField(path string) string {
	if path == "" {
		var text string
		_ = json.Unmarshal(r.body, &text)
		return cmp.Or(text, string(r.body))
	}
	var (
		object map[string]json.RawMessage
		list   []json.RawMessage
		values []string
	)
	segment, remainingPath, _ := strings.Cut(path, ".")
	if json.Unmarshal(r.body, &object) == nil {
		return restResponse{body: object[segment]}.getField(remainingPath)
	}
	_ = json.Unmarshal(r.body, &list)
	for i, element := range list {
		if segment == "*" || segment == strconv.Itoa(i) {
			values = append(values, restResponse{body: element}.getField(remainingPath))
		}
	}
	return strings.Join(values, " ")
}

// assertFields asserts the values of fields. pairs alternates paths and expected values.
func (r restResponse) assertFields(pairs ...string) {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if actual := r.getField(pairs[i]); actual != pairs[i+1] {
			r.t.Errorf("%s: %s is %q, expected %q", r.url, pairs[i], actual, pairs[i+1])
		}
	}
}

func (r restResponse) assertBodyContains(text string) {
	r.t.Helper()
	if !strings.Contains(string(r.body), text) {
		r.t.Errorf("%s: the response does not contain %q: %s", r.url, text, r.body)
	}
}
