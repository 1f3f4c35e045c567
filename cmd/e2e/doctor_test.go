package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

func TestDoctor_ChecksModulesOnceEnvironmentIsBuilt(t *testing.T) {
	t.Parallel()
	p, _ := newRequirementsProject(t)
	p.writeFile("a.dag", `dag a { @task read { python = "import greeter, absent"; requirements = "greeter" } }`)
	_, stderr := p.runDagc("doctor", "a.dag")
	assertContains(t, stderr, "not checked: the modules in the environment for greeter", "ok: 1 dag")
	assertContains(t, p.runDag(map[string]string{"read": "failed"}, "a.dag"), buildNotice)
	stdout, stderr := p.runDagc("doctor", "a.dag")
	assertContains(t, stdout+stderr, "there is no module `absent`", "1 error and")
}

func TestDoctor_OpensEachConnection(t *testing.T) {
	t.Parallel()
	postgres := testenv.Must(url.Parse(testdb.Postgres(t)))
	absentDatabase := *postgres
	absentDatabase.Path = "/absent"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		code := "InvalidAccessKeyId"
		if strings.Contains(r.Header.Get("Authorization"), "Credential=limited/") {
			code = "AccessDenied"
		}
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>rejected s3-password</Message></Error>", code)
	}))
	defer server.Close()
	closedAddress := "127.0.0.1:" + testenv.ReservePort(t)
	s3Settings := ":s3-password@/?region_name=us-east-1&endpoint_url=" + url.QueryEscape(server.URL)
	p := &operatorProject{t: t, dir: t.TempDir(), env: []string{"PATH=" + os.Getenv("PATH"), "DAGC_HOME=" + t.TempDir()}}
	source := "dag a {\n"
	for name, uri := range map[string]string{
		"good_postgres": postgres.String(), "bad_postgres": absentDatabase.String(),
		"good_sqlite": "sqlite:///new.db", "bad_sqlite": "sqlite:///absent/new.db",
		"good_http": server.URL, "bad_http": "http://" + closedAddress, "bad_smtp": "smtp://" + closedAddress,
		"good_s3": "aws://limited" + s3Settings, "bad_s3": "aws://unknown" + s3Settings, "hostless": "generic://",
	} {
		p.env = append(p.env, "AIRFLOW_CONN_"+strings.ToUpper(name)+"="+uri)
		source += fmt.Sprintf("  @task %s { bash = \"echo {{ conns.%[1]s.host }}\" }\n", name)
	}
	p.writeFile("a.dag", source+"}\n")
	_, stderr := p.runDagc("doctor", "a.dag")
	assertContains(t, stderr, "ok: 1 dag")
	stdout, stderr := p.runDagc("doctor", "a.dag", "--connect")
	assertContains(t, stdout, `database "absent" does not exist`, "`bad_sqlite` failed", "`bad_http` failed", "`bad_smtp` failed",
		"rejected *** (InvalidAccessKeyId)")
	assertContains(t, stderr, "5 errors and", "not checked: the connection `hostless`")
	if _, err := os.Stat(filepath.Join(p.dir, "new.db")); err == nil {
		t.Error("doctor created the SQLite database")
	}
}

func TestLSP_ShowsPythonSyntaxErrors(t *testing.T) {
	t.Parallel()
	testenv.RequireProgram(t, "install Python", "python3")
	p := &operatorProject{t: t, dir: t.TempDir()}
	p.writeFile("python", "#!/bin/sh\ntouch \"$0.executed\"\n")
	server := exec.CommandContext(t.Context(), "dagc", "lsp")
	input := testenv.Must(server.StdinPipe())
	output := bufio.NewReader(testenv.Must(server.StdoutPipe()))
	testenv.Must(0, server.Start())
	defer func() { _ = server.Wait() }()
	defer input.Close()
	defer time.AfterFunc(time.Minute, func() { input.Close() }).Stop()
	sendMessage := func(format string, args ...any) {
		body := `{"jsonrpc":"2.0",` + fmt.Sprintf(format, args...) + "}"
		fmt.Fprintf(input, "Content-Length: %d\r\n\r\n%s", len(body), body)
	}
	waitForMessage := func(substring string) (message string) {
		for !strings.Contains(message, substring) {
			var length int
			testenv.Must(fmt.Fscanf(output, "Content-Length: %d\n\n", &length))
			message = string(testenv.Must(io.ReadAll(io.LimitReader(output, int64(length)))))
		}
		return message
	}
	uri := "file://" + p.dir + "/a.dag"
	const source = `dag a { @task t { python = "return 1 +* 2"; interpreter = "./python" } }`
	sendMessage(`"id":1,"method":"initialize","params":{"capabilities":{}}`)
	sendMessage(`"method":"textDocument/didOpen","params":{"textDocument":{"uri":%q,"languageId":"dag","version":1,"text":%q}}`, uri, source)
	assertContains(t, waitForMessage("python-syntax"), fmt.Sprintf(`"character":%d`, strings.Index(source, "*")))
	sendMessage(`"method":"textDocument/didChange","params":{"textDocument":{"uri":%q,"version":2},"contentChanges":[{"text":%q}]}`,
		uri, strings.Replace(source, "+*", "+", 1))
	assertContains(t, waitForMessage(`"version":2`), `"diagnostics":[]`)
	if _, err := os.Stat(filepath.Join(p.dir, "python.executed")); err == nil {
		t.Error("the server ran the file's `interpreter`")
	}
}
