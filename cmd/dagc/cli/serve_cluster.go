package cli

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/workerflags"
	"dagc/runtime/cluster"
	"dagc/runtime/cluster/executor"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/home"
	"dagc/runtime/service"
)

// minTryLease allows several heartbeats within one lease.
const minTryLease = 3 * time.Second

// clusterFlags are the flags of `dagc serve` for a deployment on several machines.
type clusterFlags struct {
	database, advertiseURL, caFile string
	allowPlainHTTP                 bool
	nats                           workerflags.NATS
	tryLease                       time.Duration

	// state is set by openService.
	state home.Home
}

func (f *clusterFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.database, "db", "", "keep the state in the PostgreSQL or MySQL database at this `URL` (default $DAGC_DB)")
	flags.StringVar(&f.advertiseURL, "advertise", "", "with --db, the `URL` at which other servers and commands reach this one (default: from --addr)")
	flags.BoolVar(&f.allowPlainHTTP, "plain-http", false, "allow --advertise to be http://, where the network encrypts the traffic itself")
	f.nats.AddFlags(cmd, "send tasks to workers, through the NATS at this `URL`, or the word embedded")
	flags.StringVar(&f.caFile, "ca", "", "also trust the certificates in this PEM `FILE`, for NATS")
	f.tryLease = executor.DefaultLease
	addDurationFlag(cmd, &f.tryLease, "try-lease", "mark a try as lost when its worker sends no heartbeat for this long")
}

// openService is service.Open with the database that --db specifies.
func (f *clusterFlags) openService(ctx context.Context, h home.Home) (*service.Service, error) {
	h.Database = cmp.Or(f.database, h.Database)
	f.state = h
	return service.Open(ctx, h)
}

// newServer completes config from the flags, and returns the scheduling server for dagDirectory.
func (f *clusterFlags) newServer(ctx context.Context, svc *service.Service, config cluster.Config, dagDirectory string, frontend *httpServer) (_ *cluster.Server, err error) {
	address := frontend.listener.Addr()
	tlsConfig := frontend.server.TLS
	if f.tryLease < minTryLease {
		return nil, newUsageError("--try-lease must be at least %s", minTryLease)
	}
	config.TryLease = f.tryLease
	if config.Workers, err = f.newWorkersConfig(dagDirectory); err != nil {
		return nil, err
	}
	if f.state.Database != "" {
		advertised, err := protocol.ParseServer(cmp.Or(f.advertiseURL, formatListenerURL(address, tlsConfig != nil)), f.allowPlainHTTP)
		if err != nil {
			return nil, newUsageError("--advertise: %w", err)
		}
		config.URL = advertised.String()
		if (advertised.Scheme == "https") != (tlsConfig != nil) {
			return nil, newUsageError("--advertise must address this server directly, so it is https if and only if --tls-cert is given")
		}
		if tlsConfig != nil {
			config.Certificate = tlsConfig.Certificates[0].Certificate[0]
		}
	}
	return cluster.New(ctx, svc, config)
}

func (f *clusterFlags) newWorkersConfig(dagDirectory string) (*cluster.Workers, error) {
	switch url := f.nats.URL(); {
	case url == "":
		return nil, nil
	case url != "embedded" && !strings.Contains(url, "://"):
		return nil, newUsageError("--nats must be the word embedded, or a URL such as tls://nats.example.com:4222")
	}
	roots, err := workerflags.Roots(f.caFile)
	if err != nil {
		return nil, err
	}
	w := &cluster.Workers{Home: f.state.Dir}
	if f.nats.URL() != "embedded" {
		w.NATS = f.nats.Address(roots)
	}
	w.Dags, err = filepath.Abs(dagDirectory)
	return w, err
}

// formatListenerURL returns the URL of address, with the hostname in place of an unspecified IP address.
func formatListenerURL(address net.Addr, isTLS bool) string {
	host, port, _ := net.SplitHostPort(address.String())
	if net.ParseIP(host).IsUnspecified() {
		host, _ = os.Hostname()
	}
	if isTLS {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}
