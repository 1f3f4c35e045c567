package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
)

func startHTTPServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// runHTTPTask runs a dag with one task that has these keys and the connection `api`, and returns all that dagc prints.
func runHTTPTask(w workspace, connection, outputType, keys string, flags ...string) string {
	program := fmt.Sprintf("dag api {\nparam lowest: int = 0\n@task fetch -> %s { conn = \"api\"; %s }\n}", outputType, keys)
	if err := os.WriteFile(filepath.Join(w.dir, "api.dag"), []byte(program), 0o600); err != nil {
		w.t.Fatal(err)
	}
	cmd := w.newCommand("dagc", append([]string{"run", "api.dag", "--json"}, flags...)...)
	cmd.Env = append(cmd.Env, "AIRFLOW_CONN_API="+connection)
	output, _ := cmd.CombinedOutput() // The caller checks the task's state.
	return strings.Join(strings.Fields(string(output)), " ")
}

// servePage serves three pages of one number each. The query or the JSON body selects the page.
func servePage(w http.ResponseWriter, r *http.Request) {
	request := struct{ Page int }{}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		request.Page, _ = strconv.Atoi(r.FormValue("page"))
	}
	page := max(request.Page, 1)
	if _, password, _ := r.BasicAuth(); password != "api-password" {
		http.Error(w, "unauthorized", http.StatusUnauthorized)
		return
	}
	reply := map[string]any{"data": []int{page * 10}, "next": nil, "next_url": nil}
	w.Header().Add("Link", `</pages?page=1>; title="a, rel=next"; rel="first"`)
	if page < 3 {
		reply["next"] = page + 1
		reply["next_url"] = fmt.Sprintf("http://%s/pages?page=%d", r.Host, page+1)
		w.Header().Add("Link", fmt.Sprintf(`<?fields=a,b&page=%d>; REL="next last"`, page+1))
		w.Header().Set("X-Next", strconv.Itoa(page+1))
	}
	_ = json.NewEncoder(w).Encode(reply)
}

func addLogin(serverURL string) string {
	return strings.Replace(serverURL, "//", "//user:api-password@", 1)
}

func TestHTTPPaging_GathersAllItemsOrFails(t *testing.T) {
	t.Parallel()
	connection := addLogin(startHTTPServer(t, servePage))
	otherOrigin := startHTTPServer(t, func(http.ResponseWriter, *http.Request) { t.Error("another origin got a request") })
	const allItems = `"output": \[ 10, 20, 30 \]`
	for _, test := range []struct{ name, keys, expected string }{
		{"link header", `max_pages = 3`, allItems},
		{"URL", `next_page = reply.body.next_url`, allItems},
		{"query", `query = {page: 1}; next_page = {page: reply.body.next}`, allItems},
		{"JSON body", `json = {page: nil}; next_page = {page: reply.body.next}`, allItems},
		{"header", `next_page = {page: reply.headers["x-next"] ?? nil}`, allItems},
		{"page number", `next_page = reply.page < 3 ? {page: reply.page + 1} : nil`, allItems},
		{"page limit", `max_pages = 2`, "fetch: failed.*more pages than `max_pages`, which is 2"},
		{"repeated cursor", `next_page = {page: 2}`, `fetch: failed.*repeats that of page 2`},
		{"bare cursor", `next_page = "abc"`, "fetch: failed.*`next_page` must be nil, a URL"},
		{"missing field", `next_page = reply.body.nxt`, `fetch: failed.*has no key "nxt"`},
		{"other origin", `next_page = "` + otherOrigin + `/pages"`, `fetch: failed.*the next page is at ` + otherOrigin},
	} {
		t.Run(test.name, func(t *testing.T) {
			output := runHTTPTask(workspace{t, t.TempDir()}, connection, "list<int>", `http = "/pages"; items = reply.body.data; `+test.keys)
			assertMatchesAll(t, output, test.expected)
		})
	}
}

func TestHTTPPaging_KeepsSavedFileWhenLaterRunFails(t *testing.T) {
	t.Parallel()
	w := workspace{t, t.TempDir()}
	connection := addLogin(startHTTPServer(t, servePage))
	const keys = `http = "/pages"; items = reply.body.data; save_to = "items.jsonl"; `
	assertMatchesAll(t, runHTTPTask(w, connection, "string", keys), `"output": "items.jsonl"`)
	assertMatchesAll(t, runHTTPTask(w, connection, "string", keys+"max_pages = 1"), "fetch: failed")
	assertMatchesAll(t, runHTTPTask(w, connection, "string", keys+`query = {page: 3}; expect = output == ""`), "fetch: failed")
	if actual, err := os.ReadFile(filepath.Join(w.dir, "items.jsonl")); string(actual) != "10\n20\n30\n" {
		t.Errorf("the file contains %q (%v)", actual, err)
	}
}

func TestHTTPPaging_CacheKeyCoversWhatItemsReads(t *testing.T) {
	t.Parallel()
	w := workspace{t, t.TempDir()}
	connection := addLogin(startHTTPServer(t, servePage))
	const keys = `http = "/pages"; items = filter(reply.body.data, # > params.lowest); cache = 1h`
	assertMatchesAll(t, runHTTPTask(w, connection, "list<int>", keys), `"output": \[ 10, 20, 30 \]`)
	assertMatchesAll(t, runHTTPTask(w, connection, "list<int>", keys), `cache hit`)
	assertMatchesAll(t, runHTTPTask(w, connection, "list<int>", keys, "-p", "lowest=20"), `"output": \[ 30 \]`)
}

func TestHTTPRateLimit_WaitsWithinTimeoutWithoutRetry(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name                 string
		status               int
		retryAfter, expected string
	}{
		{"429", 429, "", `waiting 1s .*"output": "payload"`},
		{"503 with Retry-After", 503, "1", `waiting 1s .*"output": "payload"`},
		{"503", 503, "", `fetch: failed.*503`},
		{"long delay", 429, "3600", "fetch: failed.*would exceed `rate_limit_timeout`"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			var requestCount atomic.Int32
			api := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
				if requestCount.Add(1) == 1 {
					w.Header().Set("Retry-After", test.retryAfter)
					w.WriteHeader(test.status)
				}
				fmt.Fprint(w, r.FormValue("text"))
			})
			output := runHTTPTask(workspace{t, t.TempDir()}, api, "string", `http = "/"; body = {text: "payload"}`)
			assertMatchesAll(t, output, test.expected)
		})
	}
}

func TestHTTPOAuth_SendsAndMasksAccessToken(t *testing.T) {
	t.Parallel()
	tokenURL := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, password, _ := r.BasicAuth()
		if password != "api-password" || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != "read" {
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, `{"access_token": "issued-token", "token_type": "bearer", "expires_in": 3600}`)
	})
	api := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer issued-token" || r.Header.Get("Scope")+r.Header.Get("Token_url") != "" {
			t.Errorf("the API got the headers %v", r.Header)
		}
		http.Error(w, "rejected "+r.Header.Get("Authorization"), http.StatusForbidden)
	})
	w := workspace{t, t.TempDir()}
	connection := addLogin(api) + "?token_url=" + tokenURL
	assertMatchesAll(t, runHTTPTask(w, connection+"&scope=read", "string", `http = "/"`), `rejected Bearer \*\*\*`)
	assertMatchesAll(t, runHTTPTask(w, connection, "string", `http = "/"`), `cannot get an OAuth access token.*invalid_client`)
}
