package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// teamsServer is a real `dagc serve --access`, with the teams finance and sales and a client that is logged in as admin.
type teamsServer struct {
	*restServer
	env        []string
	stopServer func()
}

// newTeamsServer prepares the files of a server, which start starts.
func newTeamsServer(t *testing.T) *teamsServer {
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	t.Cleanup(client.CloseIdleConnections)
	s := &teamsServer{restServer: &restServer{t: t, dir: t.TempDir(), url: "http://127.0.0.1:" + testenv.ReservePort(t), client: client}}
	s.env = append(os.Environ(), "DAGC_HOME="+filepath.Join(s.dir, "state"), "DAGC_ADMIN_PASSWORD="+restPassword, "DAGC_DB="+testdb.NewRerunSchema(t))
	s.writeFile("access.yaml", readTeamsFixture("access.yaml"))
	for _, team := range []string{"finance", "sales"} {
		testenv.Must(0, os.MkdirAll(filepath.Join(s.dir, "dags", team), 0o700))
		s.writeFile("dags/"+team+"/team.dag", strings.ReplaceAll(readTeamsFixture("team.dag"), "TEAM", team))
		s.writeFile("dags/"+team+"/broken.dag", fmt.Sprintf("dag %s_broken { a >> b }", team))
	}
	return s
}

func readTeamsFixture(name string) string {
	return string(testenv.Must(os.ReadFile(filepath.Join("testdata/teams", name))))
}

func (s *teamsServer) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("dagc", args...)
	cmd.Dir = s.dir
	cmd.Env = s.env
	return cmd
}

func (s *teamsServer) start() {
	cmd := s.newCommand("serve", "dags", "--addr", strings.TrimPrefix(s.url, "http://"), "--public-url", s.url,
		"--access", "access.yaml", "--drain-timeout=1ms")
	s.stopServer = testenv.StartServer(s.t, cmd, "listening", syscall.SIGTERM)
	s.logIn(restPassword)
}

// createTeamData gives team an object of each kind. The text of every object contains the team's name.
func (s *teamsServer) createTeamData(team string) {
	call := func(id, args, body string, status int) {
		s.t.Helper()
		s.callOperation(id, strings.ReplaceAll(args, "TEAM", team), strings.ReplaceAll(body, "TEAM", team), status)
	}
	call("post_pool", "", `{"name": "TEAM_main", "slots": 3, "description": "TEAM_text"}`, 201)
	call("post_variable", "", `{"key": "TEAM_main", "value": "TEAM_value"}`, 201)
	call("post_connection", "", `{"connection_id": "TEAM_main", "conn_type": "http", "host": "TEAM_host"}`, 201)
	call("trigger_dag_run", "TEAM_main", `{"dag_run_id": "TEAM_main", "logical_date": null}`, 200)
	call("trigger_dag_run", "TEAM_approval", `{"dag_run_id": "TEAM_approval", "logical_date": null}`, 200)
	call("create_backfill", "", `{"dag_id": "TEAM_nightly", "from_date": "2026-01-01T00:00:00Z", "to_date": "2026-01-01T00:00:00Z"}`, 200)
	s.waitForField("get_dag_run", team+"_main "+team+"_main", "state", "success")
	s.waitForField("get_dag_runs", team+"_consumer", "dag_runs.0.state", "failed")
	s.waitForField("get_hitl_details", team+"_approval ~", "total_entries", "1")
}

// credentials authenticate one user to the API and to the pages.
type credentials struct{ token, cookie string }

// createLocalUser creates a user with a server-wide role, and logs them in.
func (s *teamsServer) createLocalUser(name, role string) credentials {
	s.callOperation("post_user", "", fmt.Sprintf(`{"username": %q, "role": %q, "password": %q}`, name, role, restPassword), 201)
	token := s.callOperation("post_token", "", fmt.Sprintf(`{"username": %q, "name": "test"}`, name), 201).getField("token")
	response := testenv.Must(s.client.PostForm(s.url+"/login", map[string][]string{"name": {name}, "password": {restPassword}})) //nolint:bodyclose // It is closed below.
	defer response.Body.Close()
	cookie, _, _ := strings.Cut(response.Header.Get("Set-Cookie"), ";")
	return credentials{token, cookie}
}

// withToken returns a client of s that sends token.
func (s *teamsServer) withToken(token string) *restServer {
	client := *s.restServer
	client.token = token
	client.responses = nil
	return &client
}
