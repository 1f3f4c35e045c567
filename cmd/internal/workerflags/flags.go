// Package workerflags defines the flags with which `dagc worker` and dagc-kubernetes connect to a cluster.
package workerflags

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"dagc/runtime/cluster/agent"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/cluster/queue"
)

// NATS contains the flags for an external NATS server.
type NATS struct{ url, credentials string }

// AddFlags adds --nats and --nats-creds.
func (n *NATS) AddFlags(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&n.url, "nats", "", usage+" (default $DAGC_NATS)")
	cmd.Flags().StringVar(&n.credentials, "nats-creds", "", "the .creds `FILE` for an external NATS")
}

// URL returns the value of --nats, or else of $DAGC_NATS.
func (n *NATS) URL() string { return cmp.Or(n.url, os.Getenv("DAGC_NATS")) }

// Address returns the NATS connection settings, with roots as the trusted certificates.
func (n *NATS) Address(roots *x509.CertPool) queue.Address {
	return queue.Address{URL: n.URL(), Credentials: n.credentials, Roots: roots}
}

// Roots returns the system's certificate pool plus the certificates in the PEM file, or nil if file is
// empty.
func Roots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("--ca: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err == nil && !roots.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("--ca: %s contains no PEM certificate", file)
	}
	return roots, err
}

// Servers contains the flags that locate the servers.
type Servers struct {
	urls []string
	ca   string
	// Plain allows http:// URLs for non-loopback hosts.
	Plain bool
	roots *x509.CertPool
}

// AddFlags adds --server, --ca and --plain-http.
func (s *Servers) AddFlags(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&s.urls, "server", nil, "the `URL` of a server; give each, or one that leads to them all (default $DAGC_SERVER)")
	cmd.Flags().StringVar(&s.ca, "ca", "", "also trust the certificates in this PEM `FILE`")
	cmd.Flags().BoolVar(&s.Plain, "plain-http", false, "allow http:// to another machine, where the network encrypts the traffic itself")
}

// URLs returns the servers' URLs, separated by commas.
func (s *Servers) URLs() string { return cmp.Or(strings.Join(s.urls, ","), os.Getenv("DAGC_SERVER")) }

// Client returns a client of the servers. Any error is a usage error.
func (s *Servers) Client(log *slog.Logger) (_ *agent.Client, err error) {
	if s.URLs() == "" {
		return nil, errors.New("give the server's URL with --server")
	}
	var servers []*url.URL
	for text := range strings.SplitSeq(s.URLs(), ",") {
		server, err := protocol.ParseServer(strings.TrimSpace(text), s.Plain)
		if err != nil {
			return nil, fmt.Errorf("--server: %w", err)
		}
		servers = append(servers, server)
	}
	if s.roots, err = Roots(s.ca); err != nil {
		return nil, err
	}
	return agent.NewClient(servers, s.roots, log), nil
}

// Flags describes a worker.
type Flags struct {
	Servers
	nats      NATS
	status    protocol.WorkerStatus
	tokenFile string
}

// AddFlags adds the flags of a worker of some kind.
func (f *Flags) AddFlags(cmd *cobra.Command, kind string, slots int) {
	f.status.Kind = kind
	f.Servers.AddFlags(cmd)
	f.nats.AddFlags(cmd, "the `URL` of NATS, unless the server embeds it")
	cmd.Flags().StringVar(&f.status.Queue, "queue", protocol.DefaultQueue, "the `NAME` of the queue to serve")
	cmd.Flags().IntVar(&f.status.Slots, "slots", slots, "run at most `N` tasks at once")
	cmd.Flags().StringVar(&f.status.Name, "name", "", "the worker's `NAME` in lists and logs (default HOST-PID)")
	cmd.Flags().StringVar(&f.tokenFile, "token-file", "", "the `FILE` that holds the join token (default: the token in $DAGC_JOIN_TOKEN)")
}

// Member returns the worker that the flags describe. Any error is a usage error.
func (f *Flags) Member(log *slog.Logger) (*agent.Member, error) {
	client, err := f.Client(log)
	if err != nil {
		return nil, err
	}
	if f.status.Slots < 1 || f.status.Slots > protocol.MaxSlots {
		return nil, fmt.Errorf("--slots must be from 1 to %d", protocol.MaxSlots)
	}
	token := os.Getenv("DAGC_JOIN_TOKEN")
	if f.tokenFile != "" {
		text, err := os.ReadFile(f.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		token = strings.TrimPrefix(string(text), "\ufeff")
	}
	tokenFields := strings.Fields(token)
	if len(tokenFields) != 1 {
		return nil, fmt.Errorf("set DAGC_JOIN_TOKEN or --token-file to the token that `dagc workers tokens create --queue %s` prints", f.status.Queue)
	}
	host, _ := os.Hostname()
	f.status.Name = cmp.Or(f.status.Name, fmt.Sprint(host, "-", os.Getpid()))
	f.status.Process = rand.Text()
	return &agent.Member{Client: client, Status: f.status, Token: tokenFields[0], NATS: f.nats.Address(f.roots)}, nil
}
