// Package connprobe opens a connection to find out whether it works. It changes nothing at the other end.
package connprobe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"dagc/runtime/process"
	"dagc/runtime/worker"
	"dagc/stdlib/action"
	"dagc/stdlib/actions/email"
	"dagc/stdlib/conn"
	"dagc/stdlib/pythonenv"
	"dagc/stdlib/s3"
	"dagc/stdlib/value"
)

const timeout = 15 * time.Second

// NotTriedError is the reason that a connection was not opened.
type NotTriedError string

func (e NotTriedError) Error() string { return string(e) }

// Probe is an attempt to open one connection.
type Probe struct {
	// Name is the connection's name, or its inline URI.
	Name       string
	Connection conn.Connection
	// Try has the settings of a task that uses the connection. Its Dir is empty if there is no such task.
	Try *action.Try
	// SQLAction logs in to a database. If it is nil, only the host is dialed.
	SQLAction *action.Action
	// HasDriver is true if the interpreter of Try has a driver for the connection.
	HasDriver bool
}

// Mask returns text without the secrets of the connection.
func (p *Probe) Mask(text string) string {
	_, masker := (&worker.Workload{Task: p.Try.Task, Conns: map[string]conn.Connection{p.Name: p.Connection}}).Scope()
	return masker.String(text)
}

// Connect opens the connection, and returns a sentence on what succeeded. Its error is not masked.
func (p *Probe) Connect(ctx context.Context) (description string, _ error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no response in %s", timeout))
	defer cancel()
	c := &p.Connection
	switch c.Type {
	case "aws", "s3":
		client, err := s3.NewClient(c, p.Try.Dir)
		if err != nil {
			return "", err
		}
		defer client.Close()
		return "the object store accepted the credentials", client.CheckCredentials(ctx)
	case "smtp", "smtps":
		return "the mail server accepted the connection", email.CheckConnection(ctx, p.Try, c)
	case "sqlite", "duckdb":
		path := p.Try.Path(filepath.Join(c.Host, c.Schema))
		if p.Try.Dir == "" && !filepath.IsAbs(path) {
			return "", NotTriedError("its path is relative to the directory of each dag")
		}
		// Opening a database that does not exist would create it.
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !slices.Contains([]string{"ro", "rw"}, c.Extra.Text("mode")) {
			_, err = os.Stat(filepath.Dir(path))
			return "the database does not exist yet, but its directory does", err
		}
	}
	isBuiltIn := slices.Contains([]string{"sqlite", "postgres", "redshift", "mysql", "mariadb"}, c.Type)
	if p.SQLAction != nil && (isBuiltIn || p.HasDriver) {
		return "the database answered a query", p.runQuery(ctx, isBuiltIn)
	}
	return "the host accepted a TCP connection; no credentials were sent", dialHost(ctx, c)
}

// runQuery runs `select 1` on the connection. A driver that is not built in runs in the task's interpreter.
func (p *Probe) runQuery(ctx context.Context, isBuiltIn bool) error {
	try := *p.Try
	if !isBuiltIn && pythonenv.HasRequirements(&try) {
		if interpreter, _ := pythonenv.FindBuiltInterpreter(&try); interpreter == "" {
			return NotTriedError("the environment of its driver has not been built")
		}
	}
	processDir, err := os.MkdirTemp("", "dagc-probe-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(processDir)
	try.Fields = map[string]value.Value{"sql": value.Template{Text: []string{"select 1"}}, "conn": p.Name}
	for _, key := range []string{"interpreter", pythonenv.RequirementsKey.Name} {
		try.Fields[key] = p.Try.Fields[key]
	}
	try.Mask = p.Mask
	try.CheckOutput = func(value.Value) error { return nil }
	try.Processes = probeProcesses{process.NewRunner(process.Config{Dir: processDir})}
	_, err = p.SQLAction.Run(ctx, &try)
	return err
}

// probeProcesses runs a database driver, and discards its output.
type probeProcesses struct{ runner *process.Runner }

func (p probeProcesses) Run(ctx context.Context, cmd action.Command) (action.Exit, error) {
	cmd.Preload = nil
	return p.runner.Run(ctx, "probe", cmd, io.Discard, nil)
}

// dialHost opens a TCP connection to the host and port of c. It sends nothing, since any request may have an effect.
func dialHost(ctx context.Context, c *conn.Connection) error {
	scheme := c.Type
	if scheme == "http" {
		scheme = cmp.Or(c.Schema, scheme) // Airflow stores the protocol there.
	}
	address := c.Host
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	target, err := url.Parse(address)
	if err != nil || target.Hostname() == "" {
		return NotTriedError("it has no host name")
	}
	if target.Scheme == "" {
		target.Scheme = strings.ToLower(scheme)
	}
	proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: target}) // The task reports an invalid proxy.
	if proxy != nil || c.Extra["proxy"] != nil || c.Extra["proxies"] != nil {
		return NotTriedError("it uses a proxy")
	}
	port := cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443", "ssh": "22", "sftp": "22", "ftp": "21"}[target.Scheme])
	if c.Port != 0 {
		port = strconv.Itoa(c.Port)
	}
	if port == "" {
		return NotTriedError("it has no port")
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(target.Hostname(), port))
	if err != nil {
		return err
	}
	return socket.Close()
}
