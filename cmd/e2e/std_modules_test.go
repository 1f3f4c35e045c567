package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"dagc/spec/testutil/testenv"
)

const (
	// stdText is params.text in these tests, and stdSecret is secrets.token.
	stdText   = `-it's "a" $(touch x) \ * ;`
	stdSecret = `t0ken'$x #y\z`
)

// stdProject is a temporary directory for running dags that import a std module.
type stdProject struct {
	*testing.T
	module, dir string
	env         []string
}

func newStdProject(t *testing.T, module string) *stdProject {
	t.Parallel()
	dir := t.TempDir()
	return &stdProject{t, module, dir, []string{"DAGC_HOME=" + filepath.Join(dir, ".dagc"), "DAGC_SECRET_TOKEN=" + stdSecret}}
}

func (p *stdProject) writeFile(name, text string) string {
	path := filepath.Join(p.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		p.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		p.Fatal(err)
	}
	return path
}

func (p *stdProject) readFile(name string) string {
	data, err := os.ReadFile(filepath.Join(p.dir, name))
	if err != nil {
		p.Error(err)
	}
	return string(data)
}

// stubProgram puts script first on PATH under the name program. The script may exec "$real", the program
// that it shadows.
func (p *stdProject) stubProgram(program, script string) {
	realPath, _ := exec.LookPath(program)
	p.writeFile("bin/"+program, fmt.Sprintf("#!/usr/bin/env bash\nreal=%q\n%s\n", realPath, script))
	p.env = append(p.env, "PATH="+filepath.Join(p.dir, "bin")+":"+os.Getenv("PATH"))
}

// forbidSecretInArguments fails the test if program ever receives the secret as an argument.
func (p *stdProject) forbidSecretInArguments(program string) {
	p.stubProgram(program, fmt.Sprintf(`echo "$@" >>%q; exec "$real" "$@"`, filepath.Join(p.dir, "arguments")))
	p.Cleanup(func() {
		if arguments := p.readFile("arguments"); strings.Contains(arguments, "t0ken") {
			p.Errorf("the secret is among the arguments: %s", arguments)
		}
	})
}

// newRunCommand returns the command that runs a dag with this body.
func (p *stdProject) newRunCommand(body string) *exec.Cmd {
	cmd := exec.Command("dagc", "run", "test.dag")
	if strings.Contains(body, "params.text") {
		body = "param text: string\n" + body
		cmd.Args = append(cmd.Args, "-p", "text="+stdText)
	}
	p.writeFile("test.dag", fmt.Sprintf("import \"std/%s\"\ndag d {\n%s\n}\n", p.module, body))
	cmd.Dir = p.dir
	cmd.Env = append(os.Environ(), p.env...)
	return cmd
}

// runAndInterrupt runs a dag until a task prints "underway", and then sends SIGINT.
func (p *stdProject) runAndInterrupt(body string) {
	p.Run("interrupted", func(t *testing.T) { testenv.StartServer(t, p.newRunCommand(body), "| underway", syscall.SIGINT) })
}

// runDag runs a dag with this body, and asserts that dagc exits with status and prints each of texts.
func (p *stdProject) runDag(status int, body string, texts ...string) {
	p.Helper()
	cmd := p.newRunCommand(body)
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || strings.Contains(string(output), "warning[") {
		p.Fatalf("%v, expected status %d and no warning:\n%s", cmd.ProcessState, status, output)
	}
	for _, text := range texts {
		if !strings.Contains(string(output), text) {
			p.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func (p *stdProject) assertEqual(actual, expected any) {
	p.Helper()
	if diff := cmp.Diff(expected, actual); diff != "" {
		p.Error(diff)
	}
}

func TestStdSlack_PostsToWebhook(t *testing.T) {
	p := newStdProject(t, "slack")
	requests := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- r.Method + " " + r.URL.Path + " " + string(body)
	}))
	defer server.Close()
	p.env = append(p.env, "DAGC_SECRET_SLACK_WEBHOOK="+server.URL+"/T1/B2")
	p.runDag(1, `
		@task load { bash = "false"; on_failure = slack.post("<!channel> & {{ failure.task_id }}") }
		slack.send({text: "<!here>"}) >> load`)
	close(requests)
	p.assertEqual(<-requests, `POST /T1/B2 {"text":"<!here>"}`)
	p.assertEqual(<-requests, `POST /T1/B2 {"text":"&lt;!channel&gt; &amp; load"}`)
}

func TestStdSSH_RunsAndStopsRemoteCommand(t *testing.T) {
	sshd := testenv.RequireProgram(t, "apt-get install openssh-server", "/usr/sbin/sshd")
	p := newStdProject(t, "ssh")
	if output, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(p.dir, "key")).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if os.Geteuid() == 0 {
		_ = os.MkdirAll("/run/sshd", 0o755) // sshd requires it when run as root, and reports if it is missing.
	}
	port := testenv.ReservePort(t)
	config := p.writeFile("sshd_config", fmt.Sprintf("ListenAddress 127.0.0.1:%s\nHostKey %[2]s/key\nAuthorizedKeysFile %[2]s/key.pub\n"+
		"PidFile none\nStrictModes no\nPasswordAuthentication no\nSetEnv HOME=%[2]s\n", port, p.dir))
	testenv.StartServer(t, exec.Command(sshd, "-D", "-e", "-f", config), "Server listening", syscall.SIGTERM)
	p.writeFile("known_hosts", "[127.0.0.1]:"+port+" "+p.readFile("key.pub"))
	p.writeFile("config", "Host far\nHostName 127.0.0.1\nPort "+port+"\nIdentityFile key\nUserKnownHostsFile known_hosts\nIdentityAgent none\n")
	p.forbidSecretInArguments("ssh")

	p.writeFile("show", "#!/bin/sh\ncat\nprintf '%s|' \"$@\" \"$TOKEN\" >~/shown; exit $2\n")
	p.runDag(0, `ssh.run("far", ["`+p.dir+`/show", params.text, 0, "\nEOF\n"], {TOKEN: secrets.token}, ["-F", "config"])`)
	p.assertEqual(p.readFile("shown"), stdText+"|0|\nEOF\n|"+stdSecret+"|")
	p.runDag(1, `ssh.run("far", ["`+p.dir+`/show", "", 7], options = ["-F", "config"])`, "exit code 7")

	p.writeFile("endless", "#!/bin/sh\nexec 2>&-\ntrap 'echo stopped >~/state; exit' TERM\nsleep 600 &\necho underway; wait\n")
	p.runAndInterrupt(`ssh.run("far", ["` + p.dir + `/endless"], options = ["-F", "config"])`)
	p.assertEqual(p.readFile("state"), "stopped\n")
}

// mockDockerDaemon answers the requests of `docker run` and `docker rm`. A
// container of the image "endless" runs until it is signalled.
type mockDockerDaemon struct {
	mu            sync.Mutex
	createRequest struct {
		Image    string
		Cmd, Env []string
	}
	events []string
	output net.Conn
	// ended is closed when the container ends.
	ended chan struct{}
}

func (d *mockDockerDaemon) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d.mu.Lock()
	w.Header().Set("Api-Version", "1.41")
	verb := filepath.Base(r.URL.Path)
	ended := d.ended
	switch {
	case r.Method == http.MethodDelete:
		d.events = append(d.events, "remove "+verb)
	case verb == "create":
		_ = json.NewDecoder(r.Body).Decode(&d.createRequest)
		d.events = append(d.events, "create "+r.FormValue("name"))
		d.ended = make(chan struct{})
		fmt.Fprint(w, `{"Id": "c1"}`)
	case verb == "attach":
		d.output, _, _ = http.NewResponseController(w).Hijack()
		fmt.Fprint(d.output, "HTTP/1.1 101 UPGRADED\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\n")
	case verb == "start":
		fmt.Fprint(d.output, "\x01\x00\x00\x00\x00\x00\x00\x09underway\n") // One frame of stdout.
		d.output.Close()
		if d.createRequest.Image != "endless" {
			close(ended)
		}
	case verb == "kill" && r.FormValue("signal") == "TERM":
		close(ended)
	}
	d.mu.Unlock()
	if verb == "wait" {
		_ = http.NewResponseController(w).Flush()
		<-ended
		fmt.Fprint(w, `{"StatusCode": 0}`)
	}
}

func TestStdDocker_RunsAndRemovesContainer(t *testing.T) {
	testenv.RequireProgram(t, "apt-get install docker.io", "docker")
	p := newStdProject(t, "docker")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	daemon := &mockDockerDaemon{}
	go func() { _ = http.Serve(listener, daemon) }()
	p.env = append(p.env, "DOCKER_HOST=tcp://"+listener.Addr().String(), "DOCKER_CONFIG="+p.dir, "DOCKER_CONTEXT=", "DOCKER_TLS_VERIFY=")
	p.forbidSecretInArguments("docker")

	p.runDag(0, `docker.run("alpine", ["echo", params.text], {TOKEN: secrets.token, PATH: "/opt", KEY: "a\nb", N: 1})`, "underway")
	daemon.mu.Lock()
	p.assertEqual(daemon.createRequest.Cmd, []string{"echo", stdText})
	p.assertEqual(slices.Sorted(slices.Values(daemon.createRequest.Env)), []string{"KEY=a\nb", "N=1", "PATH=/opt", "TOKEN=" + stdSecret})
	daemon.events = nil
	daemon.mu.Unlock()

	p.runAndInterrupt(`docker.run("endless")`)
	daemon.mu.Lock()
	defer daemon.mu.Unlock()
	name := strings.TrimPrefix(daemon.events[0], "remove ")
	p.assertEqual(daemon.events, []string{"remove " + name, "create " + name, "remove " + name})
}

// No adapter is installed with dbt, so the real dbt fails when it loads the adapter.
func TestStdDbt_PassesArgumentsAndInterrupts(t *testing.T) {
	testenv.RequireProgram(t, "micromamba install -c conda-forge dbt-core", "dbt")
	p := newStdProject(t, "dbt")
	p.env = append(p.env, "DO_NOT_TRACK=1")
	p.writeFile("shop/dbt_project.yml", "name: shop\nprofile: shop\n")
	p.writeFile("shop/profiles.yml", `shop: {target: dev, outputs: {prod: {type: "{{ var('kind') }}_{{ env_var('KIND') }}"}}}`)
	p.runDag(1, `dbt.run("source freshness", "shop", ["tag:a", params.text], "prod", {kind: "from_vars", text: params.text}, {KIND: "from_env"})`,
		"Could not find adapter type from_vars_from_env")

	p.stubProgram("dbt", `printf '%s|' "$@" >arguments
		exec python3 -c 'import time
try: print("underway", flush=True); time.sleep(600)
except KeyboardInterrupt: open("state", "w").write("cancelled")'`)
	p.runAndInterrupt(`dbt.run(select = [params.text])`)
	p.assertEqual(p.readFile("arguments"), "--no-use-colors|build|--vars={}|--select="+stdText+"|")
	p.assertEqual(p.readFile("state"), "cancelled")
}

const sparkInstallHint = "micromamba install -c conda-forge pyspark, and a Java runtime"

func TestStdSpark_SubmitsLocalJob(t *testing.T) {
	testenv.RequireProgram(t, sparkInstallHint, "spark-submit")
	p := newStdProject(t, "spark")
	p.env = append(p.env, "SPARK_LOCAL_IP=127.0.0.1", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1")
	p.forbidSecretInArguments("spark-submit")
	p.writeFile("job.py", `import os, sys, pyspark
spark = pyspark.SparkContext()
open("result", "w").write("|".join([str(spark.range(4).sum()), sys.argv[1], spark.getConf().get("spark.note"), os.environ["TOKEN"]]))`)
	p.runDag(0, `spark.submit("job.py", "local[1]", [params.text], {"spark.ui.enabled": false, "spark.note": params.text}, {TOKEN: secrets.token})`)
	p.assertEqual(p.readFile("result"), strings.Join([]string{"6", stdText, stdText, stdSecret}, "|"))
	p.runDag(1, `spark.submit(params.text, "local[1]")`, "cannot start with -")
}

func TestStdSpark_KillsClusterJobOnTimeout(t *testing.T) {
	p := newStdProject(t, "spark")
	p.stubProgram("spark-submit", "exec sleep 600")
	p.stubProgram("yarn", `echo "$@" >>yarn; printf 'Total: 1\napplication_1_7\td.submit\n'`)
	p.stubProgram("kubectl", `echo "$@" >>kubectl`)
	p.runDag(1, `
		defaults { timeout = 1s }
		spark.submit("job.py", "yarn", job = "j1")
		spark.submit("job.py", "k8s://cluster.invalid", conf = {"spark.kubernetes.namespace": "etl"}, job = "j2") as pods`)
	p.assertEqual(p.readFile("yarn"), "application -list -appTags j1\napplication -kill application_1_7\n")
	p.assertEqual(p.readFile("kubectl"), "--server=https://cluster.invalid --namespace=etl delete pods --selector=dagc-job=j2\n")
}

// Spark includes Hive's beeline, and a server that implements the HiveServer2 protocol.
func TestStdHive_RunsScriptWithCredentials(t *testing.T) {
	submit := testenv.RequireProgram(t, sparkInstallHint, "spark-submit")
	p := newStdProject(t, "hive")
	p.env = append(p.env, "SPARK_LOCAL_IP=127.0.0.1", "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -Duser.home="+p.dir)
	port := testenv.ReservePort(t)
	server := exec.Command(submit, "--master=local[1]", "--conf=spark.ui.enabled=false",
		"--class=org.apache.spark.sql.hive.thriftserver.HiveThriftServer2", "spark-internal",
		"--hiveconf", "hive.server2.thrift.bind.host=127.0.0.1", "--hiveconf", "hive.server2.thrift.port="+port,
		"--hiveconf", "hive.exec.scratchdir="+p.dir+"/scratch")
	server.Dir = p.dir
	server.Env = append(os.Environ(), p.env...)
	testenv.StartServer(t, server, "Starting ThriftBinaryCLIService", syscall.SIGKILL)
	p.forbidSecretInArguments("beeline")

	// The server accepts any password, so a proxy records the bytes that the client sends.
	proxy, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	relayedBytes := make(chan string, 1)
	go func() {
		var text strings.Builder
		defer func() { relayedBytes <- text.String() }()
		client, err := proxy.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		if hive, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			defer hive.Close()
			go func() { _, _ = io.Copy(client, hive) }()
			_, _ = io.Copy(hive, io.TeeReader(client, &text))
		}
	}()
	p.writeFile("day.sql", "select concat('day ', '${hivevar:day}');\nselect nonsense;\n")
	p.runDag(1, `hive.beeline("jdbc:hive2://`+proxy.Addr().String()+`", "day.sql", {day: "2026-03-01"}, "etl", secrets.token)`, "day 2026-03-01", "nonsense")
	proxy.Close()
	p.assertEqual(strings.Contains(<-relayedBytes, "etl\x00"+stdSecret), true)
	p.runDag(1, `hive.beeline("jdbc:hive2://127.0.0.1:`+port+`", "day.sql", {day: params.text})`, "Hive could read as code")
}
