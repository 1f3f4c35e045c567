package e2e

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/testutil/testenv"
)

// stateDirPattern matches the part of an error that only a local user is given.
var stateDirPattern = regexp.MustCompile(` in /\S+/state`)

const remoteDags = `
asset clicks = "s3://lake/clicks" { partition = "hourly" }
asset daily = "s3://lake/daily" { partition = "daily" }

dag rollup {
  schedule = clicks
  @task total { outlets = [daily] }
}

dag follow {
  @task first { bash = "echo before; while [ ! -e ../proceed ]; do sleep 0.05; done; printf 'after \\377\\n'" }
  @task second {}
  first >> second
}

dag zoned {
  schedule   = "0 0 1 1 *"
  timezone   = "Asia/Tokyo"
  start_date = "2024-01-01"
  @task markup -> string { value = "<a&b>" }
}
`

// remoteFixture is a server, and a machine that has only a token.
type remoteFixture struct {
	*teamsServer
	clientDir string
}

func newRemoteFixture(t *testing.T) *remoteFixture {
	return &remoteFixture{newTeamsServer(t), t.TempDir()}
}

func (f *remoteFixture) startWithData() {
	f.writeFile("dags/remote.dag", remoteDags)
	f.start()
	f.createTeamData("finance")
	f.createTeamData("sales")
}

// newRemoteCommand returns a command of the client's machine.
func (f *remoteFixture) newRemoteCommand(token string, args ...string) *exec.Cmd {
	cmd := exec.Command("dagc", args...)
	cmd.Dir = f.clientDir
	cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(f.clientDir, "state"), "DAGC_DB=", "DAGC_SERVER=", "DAGC_TOKEN="+token)
	return cmd
}

type commandResult struct {
	Stdout, Stderr string
	Status         int
}

func captureResult(cmd *exec.Cmd) commandResult {
	var stdout, stderr strings.Builder
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	_ = cmd.Run() // The result has the status.
	return commandResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// assertRemote runs commandLine against the server, unless it has its own --server, and returns its stdout.
func (f *remoteFixture) assertRemote(token, commandLine string, expectedStatus int, expectedTexts ...string) string {
	f.t.Helper()
	args := strings.Fields(commandLine)
	if !strings.Contains(commandLine, "--server") {
		args = append(args, "--server", f.url)
	}
	cmd := f.newRemoteCommand(token, args...)
	cmd.Stdin = strings.NewReader("stdin_secret_text")
	result := captureResult(cmd)
	if result.Status != expectedStatus {
		f.t.Errorf("dagc %s: expected status %d: %+v", commandLine, expectedStatus, result)
	}
	assertContains(f.t, result.Stdout+result.Stderr, expectedTexts...)
	return result.Stdout
}

// TestRemote shares one server among its subtests, which run in order.
func TestRemote(t *testing.T) {
	t.Parallel()
	f := newRemoteFixture(t)
	f.startWithData()
	f.assertRemote(f.token, "variables set finance_password hunter2_value", 0, "Stored 1 variable")
	f.assertRemote(f.token, "connections add finance_db --conn-uri postgres://etl:hunter2_value@db/x", 0, "Stored 1 connection")
	f.assertRemote(f.token, "secrets set finance_main", 0, "Stored 1 secret")
	f.assertRemote(f.token, "dags trigger zoned -l 2026-02-01 -r tokyo --wait", 0, "success 2026-02-01T00:00:00+09:00")
	f.waitForField("get_dag_runs", "zoned", "total_entries", "2")
	f.waitForField("get_dag_runs", "zoned", "dag_runs.0.state", "success")
	f.waitForField("get_dag_runs", "zoned", "dag_runs.1.state", "success")
	f.assertRemote(f.token, "dags pause zoned", 0, "true")
	f.assertRemote(f.token, "assets post s3://lake/clicks --partition 2026-03-01T00:00Z", 0, "Posted event")
	member := f.createLocalUser("sam", "none").token
	viewer := f.createLocalUser("victor", "viewer").token
	runSubtest := func(name string, subtest func()) {
		t.Run(name, func(inner *testing.T) {
			f.t = inner
			subtest()
		})
		f.t = t
	}
	runSubtest("OutputEqualsLocalOutput", f.assertOutputEqualsLocal)
	runSubtest("OutsiderCannotReadOrChangeByAnyProcedure", func() { f.assertOutsiderIsIsolated(member) })
	runSubtest("MCPActsWithRoleOfToken", func() { f.assertMCPUsesRole(member, viewer) })
	runSubtest("AppliesRoleAndWithholdsSecrets", func() { f.assertRoleApplies(member, viewer) })
	runSubtest("FollowsLogWhileTaskRuns", f.assertLogIsFollowed)
	runSubtest("ChangesState", f.assertStateChanges)
	if _, err := os.Stat(filepath.Join(f.clientDir, "state")); err == nil {
		t.Error("a remote command created a state directory")
	}
}

func (f *remoteFixture) assertOutputEqualsLocal() {
	for expectedStatus, commandLines := range [][]string{{
		"dags list --json", "dags details finance_main", "dags next-execution zoned -n 2", "dags show finance_main",
		"dags state zoned 2026-02-01", "dags why rollup", "runs list sales_main --json",
		"runs show finance_main", "runs show finance_main --json", "runs show finance_approval", "runs show zoned tokyo",
		"tasks list finance_main --json", "tasks states-for-dag-run finance_main latest --json", "tasks approvals --json",
		"tasks logs finance_consumer finance_failure", "tasks why finance_approval finance_approval",
		"tasks state finance_main finance_mapped latest --map-index 0", "tasks clear finance_main latest -t mapped --dry-run",
		"backfill list", "backfill create --dag-id zoned --from-date 2024-01-01 --to-date 2025-01-01 --dry-run",
		"assets list --json", "assets events", "assets events --json", "assets watchers", "assets rebuilds list",
		"assets status clicks --from 2026-03-01 --to 2026-03-01", "pools list", "pools export -",
		"variables list", "variables get sales_main", "variables get absent -d fallback", "variables export -",
		"connections list --json", "connections get finance_db", "secrets list", "users list --json", "users tokens list",
		"webhooks list", "workers tokens list", "deployments", "audit --json",
	}, {
		"dags list-import-errors", "runs show absent", "tasks logs finance_main finance_mapped", "variables get finance_password", "workers list",
	}, {
		"runs mark finance_main latest absent",
	}} {
		for _, commandLine := range commandLines {
			args := strings.Fields(commandLine)
			expected := captureResult(f.newCommand(args...))
			expected.Stderr = stateDirPattern.ReplaceAllString(expected.Stderr, "")
			actual := captureResult(f.newRemoteCommand(f.token, append(args, "--server", f.url)...))
			if diff := cmp.Diff(expected, actual); diff != "" || actual.Status != expectedStatus {
				f.t.Errorf("dagc %s: status %d, expected %d; stderr %q (-local +remote):\n%s", commandLine, actual.Status, expectedStatus, actual.Stderr, diff)
			}
		}
	}
}

func (f *remoteFixture) assertRoleApplies(member, viewer string) {
	f.assertRemote("dagc_unknown", "dags list", 1, "token")
	f.assertRemote(viewer, "dags pause sales_main", 1, "needs the role operator")
	f.assertRemote(viewer, "variables list", 1, "needs the role operator")
	f.assertRemote(viewer, "deploy . --dry-run", 1, "needs the role admin")
	f.assertRemote(viewer, "users tokens list", 0, "victor")
	f.assertRemote(member, "dags details finance_main", 1, "there is no dag `finance_main`")
	f.assertRemote(member, "runs note sales_main latest reviewed", 0)
	f.assertRemote(f.token, "audit -n 1", 0, "sam api 127.0.0.1 run.note sales_main")
	f.assertRemote(f.token, "variables export variables.json", 1, `"finance_password" is a secret, which a server never sends`)
	f.assertRemote(f.token, "variables set binary \xff", 2, "UTF-8")
	for _, name := range []string{"ListVariables", "ListConnections"} {
		if body := f.postProcedure(f.token, name, "{}"); strings.Contains(body, "hunter2") || !strings.Contains(body, "***") {
			f.t.Errorf("%s does not mask the secret: %s", name, body)
		}
	}
	assertContains(f.t, f.postProcedure(f.token, "Dispatch", `{"Kind": "Load", "Body": {}}`), "does not accept the request")
	assertContains(f.t, f.postProcedure(f.token, "ListRuns", `{"NewerFilter": 1}`), "same version")
}

func (f *remoteFixture) assertLogIsFollowed() {
	f.assertRemote(f.token, "dags trigger follow", 0)
	cmd := f.newRemoteCommand(f.token, "tasks", "logs", "follow", "first", "--follow", "--server", f.url)
	output := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
	testenv.Must(0, cmd.Start())
	for line := ""; !strings.HasSuffix(line, "before\n"); {
		line = testenv.Must(output.ReadString('\n'))
	}
	f.assertRemote(f.token, "tasks why follow second", 0, "first")
	f.writeFile("proceed", "")
	assertContains(f.t, string(testenv.Must(io.ReadAll(output))), "after")
	testenv.Must(0, cmd.Wait())
}

func (f *remoteFixture) assertStateChanges() {
	for _, step := range [][3]string{
		{"tasks approve sales_approval latest sales_approval yes", "tasks approvals --all", "yes admin"},
		{"runs mark sales_consumer latest success -y", "dags state sales_consumer latest", "success"},
		{"assets rebuild daily --from 2026-03-01 --to 2026-03-01", "assets rebuilds show 1", "rollup 2026-03-01"},
		{"backfill cancel 1 -y", "backfill list finance_nightly", "cancelled"},
		{"assets post s3://lake/sales_main", "assets events -n 1", "admin"},
		{"pools set empty 0 Closed", "pools get empty", "empty 0 0 0 Closed"},
		{"connections delete finance_db", "audit -n 1", "connection.delete"},
		{"users create -u ada -r viewer", "users list", "ada viewer"},
		{"users set-role -u ada -r operator", "users list", "ada operator"},
		{"webhooks create hook --dag follow", "webhooks list", "hook - follow token"},
		{"workers tokens create --queue gpu", "workers tokens list", "gpu"},
	} {
		f.assertRemote(f.token, step[0], 0)
		f.assertRemote(f.token, step[1], 0, step[2])
	}
	token := f.assertRemote(f.token, "users tokens create -u ada --name laptop --expires-in 1d", 0)
	testenv.Must(0, os.WriteFile(filepath.Join(f.clientDir, "token.txt"), []byte("\ufeff"+strings.TrimSpace(token)+"\r\n"), 0o600))
	f.assertRemote("", "users tokens list --token-file token.txt", 0, "ada laptop")
}

func TestRemote_NeverFallsBackToLocalState(t *testing.T) {
	t.Parallel()
	f := newRemoteFixture(t)
	f.assertRemote("token", "pools set p 1", 1, "connection refused")
	f.assertRemote("", "dags list", 2, "set DAGC_TOKEN or --token-file")
	f.assertRemote("token", "dags list --server=", 2, "--server needs the URL")
	f.assertRemote("token", "dags list --local", 2, "--local applies to local files")
	for _, commandLine := range []string{"db clean", "secrets reset", "dags test", "run", "stop"} {
		f.assertRemote("token", commandLine, 2, "`dagc "+commandLine+"` works only on this machine, so it does not accept --server")
	}
	// 0.0.0.0 is not a loopback address, though a connection to it would reach this test's own port.
	plainURL := strings.Replace(f.url, "127.0.0.1", "0.0.0.0", 1)
	f.assertRemote("token", "dags list --server "+plainURL, 2, "would carry the token unencrypted")
	f.assertRemote("token", "deploy --rollback --server "+plainURL, 2, "would carry the token unencrypted")

	redirector := httptest.NewServer(http.RedirectHandler(f.url, http.StatusTemporaryRedirect))
	defer redirector.Close()
	f.assertRemote("token", "dags list --server "+redirector.URL, 1, "responded with 307")

	for commandLine, expected := range map[string]string{"db migrate": "cannot use the server in $DAGC_SERVER", "pools set p 1": "connection refused"} {
		cmd := f.newRemoteCommand("token", strings.Fields(commandLine)...)
		cmd.Env = append(slices.Clip(cmd.Env), "DAGC_SERVER="+f.url)
		assertContains(t, captureResult(cmd).Stderr, expected)
	}
	if entries := testenv.Must(os.ReadDir(f.clientDir)); len(entries) > 0 {
		t.Errorf("the commands created %v", entries)
	}
}
