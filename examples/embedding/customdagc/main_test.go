package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"dagc/spec/testutil/testenv"
)

// TestMain puts this program on PATH as dagc.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dagc": main}) }

const greetingSource = `dag greeting {
  @task shout { uppercase = "hello" }
  @task report { value = "got {{ shout.output }}" }
}

test "shouts" for greeting {
  real shout
  assert report.output == "got HELLO"
}
`

// project is a directory with dags/greeting.dag and its own state directory.
type project struct {
	t   *testing.T
	dir string
}

func newProject(t *testing.T) project {
	p := project{t, t.TempDir()}
	p.writeFile("dags/greeting.dag", greetingSource)
	return p
}

func (p project) writeFile(name, text string) {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func (p project) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command("dagc", args...)
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), "DAGC_HOME="+filepath.Join(p.dir, "state"), "DAGC_DB=", "DAGC_NATS=")
	return cmd
}

// assertOutput runs dagc with args, and fails unless it succeeds and prints expected.
func (p project) assertOutput(expected string, args ...string) {
	p.t.Helper()
	actual, err := p.newCommand(args...).CombinedOutput()
	if err != nil || !strings.Contains(string(actual), expected) {
		p.t.Fatalf("dagc %s: error %v; expected %q in:\n%s", strings.Join(args, " "), err, expected, actual)
	}
}

func TestCustomAction_WorksInLocalCommands(t *testing.T) {
	p := newProject(t)
	p.assertOutput("", "check", "dags")
	p.assertOutput("shout", "graph", "dags/greeting.dag")
	p.assertOutput("shout", "tasks", "list", "greeting")
	p.assertOutput("1 passed", "test", "dags")
	p.assertOutput("", "serialize", "dags/greeting.dag", "-o", "greeting.json")
	p.assertOutput("", "check", "greeting.json")
	p.assertOutput("", "diff", "greeting.json", "dags/greeting.dag")
	p.assertOutput("got HELLO", "run", "dags/greeting.dag", "--json")
	p.assertOutput("success", "dags", "test", "greeting")
}

func TestCustomAction_RunsOnServerAndWorker(t *testing.T) {
	for name, usesWorker := range map[string]bool{"server": false, "worker": true} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t)
			address := "127.0.0.1:" + testenv.ReservePort(t)
			server := p.newCommand("serve", "dags", "--addr", address)
			if usesWorker {
				server.Args = append(server.Args, "--nats", "embedded")
			}
			testenv.StartServer(t, server, "msg=scheduling", syscall.SIGTERM)
			if usesWorker {
				token := testenv.Must(p.newCommand("workers", "tokens", "create", "--queue", "default").Output())
				worker := p.newCommand("worker", "--server", "http://"+address)
				worker.Env = append(worker.Env, "DAGC_JOIN_TOKEN="+strings.TrimSpace(string(token)))
				testenv.StartServer(t, worker, "msg=joined", syscall.SIGTERM)
			}
			p.assertOutput("", "dags", "trigger", "greeting")
			p.assertOutput("", "tasks", "logs", "greeting", "latest", "report", "--follow")
			p.assertOutput("got HELLO", "runs", "show", "greeting", "latest")
		})
	}
}

func TestCustomAction_IsDocumentedByLanguageServer(t *testing.T) {
	p := newProject(t)
	server := p.newCommand("lsp")
	stdin := testenv.Must(server.StdinPipe())
	stdout := bufio.NewReader(testenv.Must(server.StdoutPipe()))
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		stdin.Close()
		_ = server.Wait()
	}()
	uri := "file://" + filepath.Join(p.dir, "dags/greeting.dag")
	for _, fields := range []string{
		`"id":1,"method":"initialize","params":{"capabilities":{}}`,
		fmt.Sprintf(`"method":"textDocument/didOpen","params":{"textDocument":{"uri":%q,"text":%q}}`, uri, greetingSource),
		fmt.Sprintf(`"id":"hover","method":"textDocument/hover","params":{"textDocument":{"uri":%q},`, uri) +
			`"position":{"line":1,"character":18}}`,
	} {
		message := `{"jsonrpc":"2.0",` + fields + "}"
		fmt.Fprintf(stdin, "Content-Length: %d\r\n\r\n%s", len(message), message)
	}
	var message []byte
	for !strings.Contains(string(message), `"id":"hover"`) {
		var length int
		testenv.Must(fmt.Fscanf(stdout, "Content-Length: %d\n\n", &length))
		message = make([]byte, length)
		testenv.Must(io.ReadFull(stdout, message))
	}
	if !strings.Contains(string(message), "Converts a text to upper case.") {
		t.Errorf("expected the action's documentation in %s", message)
	}
}
