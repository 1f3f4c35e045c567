package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestServe_GeneratesPrivatePasswordAndServesTLS(t *testing.T) {
	t.Parallel()
	// httptest provides a certificate for 127.0.0.1, and a client that trusts it.
	tlsServer := httptest.NewTLSServer(nil)
	tlsServer.Close()
	certificate := tlsServer.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	pemFile := filepath.Join(t.TempDir(), "both.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(pemFile, text, 0o600); err != nil {
		t.Fatal(err)
	}
	s := startRESTServer(t, "", "--tls-cert", pemFile, "--tls-key", pemFile)
	s.url = strings.Replace(s.url, "http:", "https:", 1)
	s.client = tlsServer.Client()

	file := filepath.Join(s.dir, "state", "admin-password")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the password's file: %v, %v", info, err)
	}
	password, _ := os.ReadFile(file)
	s.logIn(strings.TrimSpace(string(password)))
	s.get("get_users", "").assertFields("users.*.username", "admin")
}

func TestREST_ManagesUsersAndTokens(t *testing.T) {
	t.Parallel()
	s := startRESTAsAdmin(t)
	adminToken := s.token
	s.callOperation("post_user", "", `{"username": "ada", "role": "viewer", "password": "first password"}`, 201)
	loginToken := s.sendRequest("POST", "/auth/token", "username=ada&password=first+password", "Content-Type", "application/x-www-form-urlencoded").getField("access_token")
	s.token = loginToken
	createdToken := s.callOperation("post_token", "", `{"name": "ci"}`, 201)
	s.callOperation("post_token", "", `{"name": "theirs", "username": "admin"}`, 403)
	s.callOperation("get_tokens", "?username=~", "", 403)
	s.get("get_tokens", "").assertFields("tokens.*.name", "ci", "tokens.0.token", "")

	s.callOperation("change_password", "", `{"current_password": "wrong", "password": "second password"}`, 400).assertBodyContains("current_password")
	s.callOperation("change_password", "", `{"current_password": "first password", "password": "second password"}`, 204)
	s.callOperation("get_dags", "", "", 401)

	s.token = createdToken.getField("token")
	s.callOperation("trigger_dag_run", "report", `{}`, 403)
	s.token = adminToken
	s.callOperation("patch_user", "ada", `{"role": "operator"}`, 200)
	s.token = createdToken.getField("token")
	s.callOperation("trigger_dag_run", "report", `{}`, 200).assertFields("triggering_user_name", "ada")
	s.callOperation("delete_token", createdToken.getField("id"), "", 204)
	s.callOperation("get_dags", "", "", 401)

	s.token = adminToken
	s.callOperation("delete_user", "ada", "", 204)
	s.callOperation("delete_user", "admin", "", 409)
	s.get("get_audit", "?user=ada").assertFields("audit.*.operation", "token.revoke run.trigger user.password token.create login")

	// A task does not inherit the preset password.
	s.writeFile("dags/env.dag", `dag env { @task check { bash = "test -z \"${DAGC_ADMIN_PASSWORD-}\"" } }`)
	s.waitForField("get_dags", "?dag_id_pattern=env", "total_entries", "1")
	s.callOperation("trigger_dag_run", "env", `{}`, 200)
	s.waitForField("get_dag_run", "env latest", "state", "success")
}
