// Package testcluster starts real dagc servers and workers for tests, on loopback and with TLS. Each has a
// separate state directory, as if on a separate machine, and is killed when the test ends.
package testcluster

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dagc/runtime/engine"
	"dagc/runtime/store"
	"dagc/spec/testutil/testenv"
)

const (
	password = "cluster-test-password"
	// waitTimeout limits every wait, with a margin for a loaded machine.
	waitTimeout = 90 * time.Second
)

// Cluster is a set of processes that share one database server.
type Cluster struct {
	t *testing.T
	// Dagc is the path of the binary. Dir contains the dags directory and the files Cert and Key.
	Dagc, Dir, Cert, Key string
	// Store reads what the servers have recorded.
	Store *store.Store
	// HTTP trusts Cert.
	HTTP *http.Client

	database    string
	servers     []*Process
	accessToken string
}

// New returns a cluster with files in its dags directory, and no processes.
func New(t *testing.T, dagc, database string, files map[string]string) *Cluster {
	c := &Cluster{t: t, Dagc: dagc, Dir: t.TempDir(), database: database, Store: testenv.Must(store.OpenURL(t.Context(), database))}
	t.Cleanup(func() { c.Store.Close() })
	for name, text := range files {
		c.WriteFile(filepath.Join("dags", name), text)
	}
	privateKey := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	template.Subject.CommonName = "test"
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: testenv.Must(x509.CreateCertificate(rand.Reader, template, template, privateKey.Public(), privateKey))})
	c.Cert = c.WriteFile("ca/ca.crt", string(cert))
	c.Key = c.WriteFile("tls.key", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: testenv.Must(x509.MarshalECPrivateKey(privateKey))})))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	c.HTTP = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return c
}

// WriteFile writes an executable file in Dir, and returns its path.
func (c *Cluster) WriteFile(name, text string) string {
	path := filepath.Join(c.Dir, name)
	testenv.Must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	return testenv.Must(path, os.WriteFile(path, []byte(text), 0o700))
}

// ReadFile returns the text of a file in Dir, or "".
func (c *Cluster) ReadFile(name string) string {
	text, _ := os.ReadFile(filepath.Join(c.Dir, name))
	return string(text)
}

// Env returns the environment of a machine. Nothing but PATH is inherited.
func (c *Cluster) Env(machine string, extraVariables ...string) []string {
	return append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + c.Dir, "GORACE=atexit_sleep_ms=0", "DAGC_HOME=" + filepath.Join(c.Dir, "homes", machine),
		"MACHINE=" + machine, "SCRATCH=" + c.Dir,
	}, extraVariables...)
}

func (c *Cluster) serverEnv(machine string) []string {
	return c.Env(machine, "DAGC_DB="+c.database, "DAGC_KEY="+strings.Repeat("key-", 10), "DAGC_ADMIN_PASSWORD="+password)
}

// Command returns a dagc command with the environment of a separate operator machine.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(c.t.Context(), c.Dagc, args...)
	cmd.Dir = c.Dir
	cmd.Env = c.serverEnv("operator")
	return cmd
}

// Run runs a Command and returns its standard output. It fails the test on an error.
func (c *Cluster) Run(args ...string) string {
	c.t.Helper()
	var stderr strings.Builder
	cmd := c.Command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		c.t.Fatalf("dagc %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// StartServer starts a server, and returns once its health endpoint responds.
func (c *Cluster) StartServer(name string, flags ...string) *Process {
	c.t.Helper()
	return c.StartBundleServer(name, append([]string{"dags"}, flags...)...)
}

// StartBundleServer is StartServer without the dags directory.
func (c *Cluster) StartBundleServer(name string, flags ...string) *Process {
	c.t.Helper()
	address := "127.0.0.1:" + testenv.ReservePort(c.t)
	c.t.Cleanup(func() { // It runs after the server is killed, and ends its supervisors.
		stop := exec.Command(c.Dagc, "stop")
		stop.Env = c.serverEnv(name)
		if output, err := stop.CombinedOutput(); err != nil {
			c.t.Errorf("dagc stop: %v\n%s", err, output)
		}
	})
	p := c.Start(name, c.serverEnv(name), append([]string{c.Dagc, "serve", "--addr", address, "--tls-cert", c.Cert, "--tls-key", c.Key}, flags...)...)
	p.URL = "https://" + address
	c.servers = append(c.servers, p)
	c.WaitUntil(name+" to answer", func() bool {
		status, _ := c.Request(p, "GET", "/api/v2/monitor/health", "", nil)
		return status == http.StatusOK || p.failIfExited()
	})
	return p
}

// FindLeader returns the server that contains the lease, or nil.
func (c *Cluster) FindLeader() *Process {
	if lease, err := c.Store.GetLease(c.t.Context()); err == nil {
		for _, p := range c.servers {
			if p.URL == lease.URL {
				return p
			}
		}
	}
	return nil
}

// Join starts a program that serves a queue for all the servers, with a new token and no database.
func (c *Cluster) Join(name, queue string, args ...string) *Process {
	args = append(args, "--name", name, "--queue", queue, "--ca", c.Cert)
	for _, p := range c.servers {
		args = append(args, "--server", p.URL)
	}
	return c.Start(name, c.Env(name, "DAGC_JOIN_TOKEN="+c.Run("workers", "tokens", "create", "--queue", queue)), args...)
}

// StartWorker starts a `dagc worker`.
func (c *Cluster) StartWorker(name, queue string, flags ...string) *Process {
	return c.Join(name, queue, append([]string{c.Dagc, "worker"}, flags...)...)
}

// Request returns the status and the body of a reply, or zero and the error.
func (c *Cluster) Request(server *Process, method, path, token string, body any) (int, string) {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(testenv.Must(json.Marshal(body)))
	}
	request := testenv.Must(http.NewRequest(method, server.URL+path, content))
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// RequestAsAdmin calls Request with the admin's token.
func (c *Cluster) RequestAsAdmin(server *Process, method, path string, body any) (int, string) {
	if c.accessToken == "" {
		var response map[string]any
		_, text := c.Request(server, "POST", "/auth/token", "", map[string]string{"username": "admin", "password": password})
		if json.Unmarshal([]byte(text), &response) != nil || response["access_token"] == nil {
			c.t.Fatalf("cannot log in: %s", text)
		}
		c.accessToken = response["access_token"].(string)
	}
	return c.Request(server, method, path, c.accessToken, body)
}

// GetPage logs in as the admin, and returns the web page at path.
func (c *Cluster) GetPage(server *Process, path string) string {
	browser := *c.HTTP
	browser.Jar = testenv.Must(cookiejar.New(nil))
	response := testenv.Must(browser.PostForm(server.URL+"/login", url.Values{"name": {"admin"}, "password": {password}, "next": {path}})) //nolint:bodyclose // It is, below.
	defer response.Body.Close()
	return string(testenv.Must(io.ReadAll(response.Body)))
}

// Trigger creates a run through server, retrying until it is accepted.
func (c *Cluster) Trigger(server *Process, dag, run string) {
	c.t.Helper()
	c.WaitUntil("run "+run+" of "+dag+" to be made", func() bool {
		status, text := c.RequestAsAdmin(server, "POST", "/api/v2/dags/"+dag+"/dagRuns", map[string]any{"dag_run_id": run, "logical_date": nil})
		if status == http.StatusBadRequest || status == http.StatusUnprocessableEntity {
			c.t.Fatal(text)
		}
		return status == http.StatusOK || status == http.StatusConflict
	})
}

// GetTaskStates returns the current record of a run, and its instances by name.
func (c *Cluster) GetTaskStates(dag, run string) (*store.Run, map[string]store.InstanceRow) {
	record := testenv.Must(c.Store.GetLatestRun(c.t.Context(), store.RunFilter{DagID: dag, RunID: run}))
	tasks := map[string]store.InstanceRow{}
	for _, task := range testenv.Must(c.Store.ListInstances(c.t.Context(), record.ID, store.InstanceFilter{Outputs: true})) {
		tasks[task.String()] = task
	}
	return record, tasks
}

// WaitForRun waits for a run to end, asserts that its state is expected, and returns its instances.
func (c *Cluster) WaitForRun(dag, run string, expected engine.RunState) map[string]store.InstanceRow {
	c.t.Helper()
	c.WaitUntil(fmt.Sprintf("run %s of %s to end", run, dag), func() bool {
		return testenv.Must(c.Store.GetLatestRun(c.t.Context(), store.RunFilter{DagID: dag, RunID: run})).Status.Done
	})
	record, tasks := c.GetTaskStates(dag, run)
	if record.Status.State != expected {
		for name, task := range tasks {
			c.t.Logf("%s: %s %s", name, task.State, task.Message)
		}
		c.t.Fatalf("run %s of %s ended %s, expected %s", run, dag, record.Status.State, expected)
	}
	return tasks
}

// WaitUntil polls condition until it is true, and fails the test after waitTimeout.
func (c *Cluster) WaitUntil(description string, condition func() bool) {
	c.t.Helper()
	for start := time.Now(); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Since(start) > waitTimeout {
			c.t.Fatalf("timed out after %s waiting for %s", waitTimeout, description)
		}
	}
}
