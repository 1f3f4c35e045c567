package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"dagc/spec/testutil/testenv"
)

const vaultRootToken = "root-token-of-the-test"

// vaultServer is a HashiCorp Vault in development mode, which has a version 2 engine at secret/.
type vaultServer struct {
	t    *testing.T
	url  string
	stop func()
}

func startVault(t *testing.T) *vaultServer {
	address := "127.0.0.1:" + testenv.ReservePort(t)
	cmd := exec.Command(testenv.RequireProgram(t, "install HashiCorp Vault", "vault"),
		"server", "-dev", "-dev-no-store-token", "-dev-listen-address="+address, "-dev-root-token-id="+vaultRootToken)
	cmd.Env = []string{"HOME=" + t.TempDir(), "DBUS_SESSION_BUS_ADDRESS=disabled:"}
	return &vaultServer{t, "http://" + address, testenv.StartServer(t, cmd, "Development mode should NOT", syscall.SIGKILL)}
}

// sendRequest sends body as the root user, and returns the data of the response.
func (v *vaultServer) sendRequest(method, path, body string) map[string]any {
	v.t.Helper()
	request := testenv.Must(http.NewRequestWithContext(v.t.Context(), method, v.url+"/v1/"+path, strings.NewReader(body)))
	request.Header.Set("X-Vault-Token", vaultRootToken)
	response := testenv.Must(http.DefaultClient.Do(request)) //nolint:bodyclose // It is closed below.
	defer response.Body.Close()
	data := testenv.Must(io.ReadAll(response.Body))
	if response.StatusCode >= http.StatusMultipleChoices {
		v.t.Fatalf("%s %s: %s: %s", method, path, response.Status, data)
	}
	var document struct{ Data map[string]any }
	_ = json.Unmarshal(data, &document) // Most responses are empty.
	return document.Data
}

func TestSecretStore_ReadsHashiCorpVault(t *testing.T) {
	s := newServeFixture(t)
	v := startVault(t)
	v.sendRequest("POST", "sys/mounts/old/kv", `{"type": "kv", "options": {"version": "1"}}`)
	v.sendRequest("POST", "old/kv/vars/region", `{"value": "version 1"}`)
	for path, fields := range map[string]string{
		"connections/warehouse": fmt.Sprintf(`{"conn_uri": "sqlite:///%s/warehouse.db"}`, s.dir),
		"connections/api":       `{"conn_type": "http", "host": "api.example", "port": 8443, "password": "hunter2-password", "extra": {"a": 1}}`,
		"secrets/signing":       `{"value": "hunter2-secret"}`,
		"variables/region":      `{"value": "eu"}`,
		"variables/a%3Fb%20%25": `{"value": {"limit": 10}}`,
		"variables/deleted":     `{"value": "old"}`,
		"variables/misspelled":  `{"valeu": "x"}`,
	} {
		v.sendRequest("POST", "secret/data/"+path, `{"data": `+fields+`}`)
	}
	v.sendRequest("DELETE", "secret/data/variables/deleted", "")
	v.sendRequest("POST", "sys/auth/approle", `{"type": "approle"}`)
	v.sendRequest("PUT", "sys/policies/acl/reader", `{"policy": "path \"secret/data/*\" { capabilities = [\"read\"] }"}`)
	// A token expires after one request, so that the client must log in again.
	v.sendRequest("POST", "auth/approle/role/dagc", `{"token_policies": ["reader"], "token_num_uses": 1, "role_id": "dagc-role"}`)
	s.writeFile("secret-id", v.sendRequest("POST", "auth/approle/role/dagc/secret-id", "{}")["secret_id"].(string)+"\n")
	s.writeFile("token", "\ufeff"+vaultRootToken+"\r\n")
	s.writeFile("wrong-token", "wrong")

	for _, c := range []struct{ options, name, expected string }{
		{"token_path=token", "a?b %", `{"limit":10}`},
		{"token_path=token", "deleted", "fallback"},
		{"token_path=token", "missing", "fallback"},
		{"token_path=token", "misspelled", "has no field `value`"},
		{"token_path=token&mount_point=old/kv&variables_path=vars", "region", "version 1"},
		{"token_path=token&mount_point=old/kv", "region", "fallback"},
		{"token_path=token&mount_point=typo", "region", `cannot use the mount_point "typo"`},
		{"", "region", "there is no credential"},
		{"token_path=wrong-token", "region", "permission denied"},
		{"role_id=dagc-role&secret_id_path=secret-id", "region", "eu\n"},
		{"token_path=token&mount=x", "region", "unknown option `mount`"},
	} {
		cmd := s.newCommand("dagc", "variables", "get", c.name, "--default=fallback")
		cmd.Env = append(cmd.Env, "VAULT_TOKEN=", "DAGC_SECRETS_VAULT="+v.url+"?"+c.options)
		if actual, _ := cmd.CombinedOutput(); !strings.Contains(string(actual), c.expected) {
			t.Errorf("%s with %s: actual %q, expected %q", c.name, c.options, actual, c.expected)
		}
	}

	s.writeFile("dags/d.dag", `dag d {
  @task query { conn = "warehouse"; sql = "CREATE TABLE sales (id INTEGER)" }
  @task show {
    env  = {PASSWORD: conns.api.password, SIGNING: secrets.signing}
    bash = "echo {{ vars.region }} {{ conns.api.port }} $PASSWORD $SIGNING token=$VAULT_TOKEN.; echo $PASSWORD $SIGNING > received"
  }
}`)
	s.env = []string{"VAULT_TOKEN=" + vaultRootToken}
	s.startServer("dags", "--secrets-vault="+v.url)
	s.triggerRun("d")
	s.waitForValue("query:success:1 show:success:1", s.describeTasks)
	s.requireOutput("eu 8443 *** *** token=.\n", "tasks", "logs", "d", "latest", "show")
	s.runShell("grep -q sales warehouse.db; grep -qx 'hunter2-password hunter2-secret' dags/received; ! grep -r hunter2 state")

	v.stop()
	s.writeFile("dags/d.dag", `dag d {
  description = "outage"
  @task show { bash = "echo {{ vars.uncached ?? 'fallback' }}" }
}`)
	s.waitForValue("d=outage", s.describeLoadedDags)
	s.triggerRun("d")
	s.waitForValue("show:failed:1", s.describeTasks)
	s.requireOutput("connection refused", "runs", "show", "d", "--json")
}

func TestSecretStore_SlowCommandDelaysOnlyItsTasks(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("lookup.sh", `echo "$1 $2" >> calls
until test -e respond; do sleep 0.02; done
case "$1 $2" in
  "variable regions") echo eu,us ;;
  "variable file") echo inbox.csv ;;
  "secret signing") echo hunter2-secret ;;
  "variable broken") echo "access denied" >&2; exit 1 ;;
  "variable empty") ;;
  *) exit 44 ;;
esac`)
	s.writeFile("dags/d.dag", `dag d {
  @task broken { bash = "echo {{ vars.broken ?? 'fallback' }}" }
  @task empty { value = vars.empty ?? "fallback" }
  @task inline { value = vars.missing ?? "fallback" }
  mapped(each split(vars.regions, ","))
  @task sign { env = {SIGNING: secrets.signing}; bash = "test $SIGNING = hunter$((1+1))-secret" }
  @task unrelated { bash = "echo hunter$((1+1))-secret" }
}

@task mapped(region: string) { bash = "echo {{ region }}" }

@task.sensor arrived { file = vars.file; poke_interval = 1s }
asset inbox = "inbox" { watch = arrived() }

dag watched {
  schedule = inbox
  @task mark { bash = "touch watched-done" }
}

dag other {
  @task mark { bash = "touch other-done" }
}`)
	s.startServer("dags", "--secrets-command=sh lookup.sh")
	s.triggerRun("d")
	s.runShell("until grep -qs regions calls; do sleep 0.02; done")
	s.triggerRun("other")
	s.runShell("until test -e dags/other-done; do sleep 0.02; done; touch respond; echo data > dags/inbox.csv")
	s.waitForValue("broken:failed:1 empty:failed:1 inline:success:1 mapped:success:1 mapped:success:1 sign:success:1 unrelated:success:1", s.describeTasks)
	s.requireOutput("--secrets-command failed: exit status 1: access denied", "runs", "show", "d", "--json")
	s.requireOutput("it printed nothing", "runs", "show", "d", "--json")
	s.requireOutput("***", "tasks", "logs", "d", "latest", "unrelated")
	s.waitForValue("watched-done\n", func() string {
		names, _ := s.newCommand("sh", "-c", "ls dags | grep watched").Output()
		return string(names)
	})
}

func TestSecretStore_OutageDoesNotFailAdoptedTask(t *testing.T) {
	s := newServeFixture(t)
	s.writeFile("dags/d.dag", `dag d {
  @task first { env = {SIGNING: secrets.signing}; bash = "touch started; until test -e go; do sleep 0.02; done; echo $SIGNING" }
}`)
	s.startServer("dags", "--secrets-command=echo hunter2")
	s.triggerRun("d")
	s.runShell("until test -e dags/started; do sleep 0.02; done")
	s.stopServer(syscall.SIGKILL)
	s.startServer("dags", "--secrets-command=false")
	s.writeFile("dags/go", "")
	s.waitForValue("first:success:1", s.describeTasks)
	s.runShell("! grep -r hunter2 state")
}
