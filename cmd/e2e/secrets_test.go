package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/testutil/testdb"
)

// leakyDag exposes each kind of secret through every output channel.
const leakyDag = `
@task notify(text: string) { bash = "echo {{ text }}" }

dag leaky {
  defaults { on_failure = notify("{{ failure.error }} {{ failure.log_tail }}") }

  @task prints -> string {
    bash = ~~~
      env
      for ((i = 0; i < ${#TOKEN}; i++)); do printf %s "${TOKEN:i:1}"; done; echo
      echo {{ vars.api_key }} {{ conns.api.uri }} {{ conns.api.extra }} >&2
      echo {{ secrets.token }}
    ~~~
    env   = {TOKEN: secrets.token}
    label = "{{ secrets.token }}"
  }
  @task mint -> secret { bash = "echo {{ upper('minted-') }}$((6 * 7))" }
  @task spend(key: secret) { python = "raise ValueError(key)" }
  spend(mint())
  @task intact(copy: string) { bash = "printf %s {{ copy }} > intact" }
  intact(prints())

  @task wrong_type -> int { value = int(secrets.token) }
  @task refused { http = "/{{ secrets.token }}"; conn = "api"; query = {key: vars.api_key}; json = {token: secrets.token} }
  @task bad_sql { sql = "select {{ secrets.token }}::int"; conn = "db" }
  @task stored_sql -> string { sql = "select {{ conns.db.password }}"; conn = "db" }
  [wrong_type, refused, bad_sql, stored_sql]
}
`

func TestSecrets_NeverAppearInPlaintext(t *testing.T) {
	t.Parallel()
	const token = `tok'en/HUSH 1 \HUSH`
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		http.Error(w, fmt.Sprint(r.URL, r.Header, string(body)), http.StatusForbidden)
	}))
	defer api.Close()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "leaky.dag"), []byte(strings.ReplaceAll(leakyDag, "~~~", "```")), 0o600); err != nil {
		t.Fatal(err)
	}
	env := append(os.Environ(), "DAGC_HOME="+filepath.Join(dir, "state"), "AIRFLOW_CONN_DB="+testdb.Postgres(t))
	assertNoSecret := func(source string, data []byte) {
		for _, secret := range []string{"HUSH", "MINTED-42", testdb.Password, "bWU6cGFzcyBIVVNI"} {
			if i := bytes.Index(data, []byte(secret)); i >= 0 {
				t.Errorf("%s contains a secret: %q", source, data[max(0, i-100):min(len(data), i+50)])
			}
		}
	}
	runDagc := func(status int, args ...string) string {
		cmd := exec.Command("dagc", args...)
		cmd.Dir = dir
		cmd.Env = env
		cmd.Stdin = strings.NewReader(token + "\r\n")
		output, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status {
			t.Fatalf("dagc %s: %v\n%s", args, cmd.ProcessState, output)
		}
		assertNoSecret("the output of dagc "+args[0]+" "+args[1], output)
		return string(output)
	}

	runDagc(0, "secrets", "set", "token")
	runDagc(0, "variables", "set", "api_key", "key-HUSH")
	runDagc(0, "connections", "add", "api", "--conn-uri", strings.Replace(api.URL, "//", "//me:pass%20HUSH@", 1)+"?X-Token=extra-HUSH")
	runDagc(0, "serialize", "leaky.dag")
	runDagc(1, "run", "leaky.dag", "--dry-run")
	output := runDagc(1, "run", "leaky.dag", "--json")
	for _, expected := range []string{"TOKEN=***", "ValueError: ***", "403 Forbidden", "invalid input syntax"} {
		if !strings.Contains(output, expected) {
			t.Errorf("no %q in:\n%s", expected, output)
		}
	}
	if content, err := os.ReadFile(filepath.Join(dir, "intact")); string(content) != token {
		t.Errorf("an output that held a secret was passed on as %q (%v)", content, err)
	}
	runDagc(0, "runs", "show", "leaky")
	runDagc(0, "runs", "show", "leaky", "--json")
	for _, command := range []string{"secrets", "variables", "connections"} {
		runDagc(0, command, "list")
		runDagc(0, command, "list", "--json")
	}
	state := os.DirFS(filepath.Join(dir, "state"))
	err := fs.WalkDir(state, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(state, path)
		assertNoSecret(path, data)
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
