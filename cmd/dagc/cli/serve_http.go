package cli

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/highlight"
	"dagc/cmd/internal/rpc"
	"dagc/runtime/auth"
	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/web"
	"dagc/runtime/web/api"
	"dagc/runtime/web/ui"
)

const (
	adminPasswordVariable = "DAGC_ADMIN_PASSWORD"
	adminPasswordFile     = "admin-password"
)

// httpFlags specify how `dagc serve` listens.
type httpFlags struct {
	addr, certFile, keyFile string
	proxies                 []string
}

func (f *httpFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.addr, "addr", "127.0.0.1:8080", "listen on this `HOST:PORT`")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the PEM `FILE` with the certificate's key")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "trust the X-Forwarded-For header of peers in this `CIDR`, such as 127.0.0.1/32")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

// httpServer is the HTTP part of a server. It listens from creation, and accepts requests once serve is
// called.
type httpServer struct {
	// mux routes to the handlers that share the API's address.
	mux      *http.ServeMux
	server   web.Server
	listener net.Listener
	// dagsLoaded is closed after the initial load of the dags.
	dagsLoaded chan struct{}
}

// listen binds the address and ensures that an admin user exists. The caller must call serve.
func (f *httpFlags) listen(ctx context.Context, svc *service.Service, state home.Home, log *slog.Logger) (_ *httpServer, err error) {
	w := &httpServer{mux: http.NewServeMux(), dagsLoaded: make(chan struct{})}
	w.server = web.Server{Handler: w.mux, Log: log}
	for _, text := range f.proxies {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, newUsageError("--trusted-proxy %s is not a network such as 10.0.0.0/8 or 127.0.0.1/32", text)
		}
		w.server.Proxies = append(w.server.Proxies, network)
	}
	if f.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
		}
		w.server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	if w.listener, err = net.Listen("tcp", f.addr); err != nil {
		return nil, fmt.Errorf("%w; choose another address with --addr", err)
	}
	if err := ensureAdmin(ctx, svc.Auth(), state, log); err != nil {
		_ = w.listener.Close()
		return nil, err
	}
	if w.server.TLS == nil && len(f.proxies) == 0 && !w.listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		log.Warn("passwords and tokens will cross the network in plaintext; use --tls-cert and --tls-key")
	}
	svc.Connections().SetActions(actionsFromContext(ctx))
	restAPI := api.New(api.Config{Service: svc, Version: Version(), Log: log, ListChanges: listVersionChanges})
	for _, pattern := range api.Patterns() {
		w.mux.Handle(pattern, restAPI)
	}
	w.mux.Handle(rpc.PathPrefix, rpc.NewHandler(svc, log))
	w.mux.Handle("/", ui.New(ui.Config{Service: svc, Language: highlight.Tools{}, Log: log}))
	return w, nil
}

// deferUntilLoaded returns a wrapper of source that delays the first requests until its initial load, so
// that any response reflects the dags. markLoaded releases the requests without that load.
func (w *httpServer) deferUntilLoaded(source service.DagSource) (_ service.DagSource, markLoaded func()) {
	markLoaded = sync.OnceFunc(func() { close(w.dagsLoaded) })
	return notifyingDagSource{source, markLoaded}, markLoaded
}

type notifyingDagSource struct {
	service.DagSource
	onLoaded func()
}

func (f notifyingDagSource) Watch(ctx context.Context, dispatcher request.Dispatcher, onLoaded func()) error {
	return f.DagSource.Watch(ctx, dispatcher, func() {
		onLoaded()
		f.onLoaded()
	})
}

// serve handles requests until ctx is done.
func (w *httpServer) serve(ctx context.Context) error {
	select {
	case <-w.dagsLoaded:
	case <-ctx.Done():
		return w.listener.Close()
	}
	scheme := "http://"
	if w.server.TLS != nil {
		scheme = "https://"
	}
	w.server.Log.Info("listening", "url", scheme+w.listener.Addr().String())
	return w.server.Serve(ctx, w.listener)
}

func ensureAdmin(ctx context.Context, users *auth.Auth, state home.Home, log *slog.Logger) error {
	file := state.Path(adminPasswordFile)
	if password := os.Getenv(adminPasswordVariable); password != "" {
		// Tasks inherit the environment.
		_ = os.Unsetenv(adminPasswordVariable)
		if err := users.PresetAdmin(ctx, password); err != nil {
			return fmt.Errorf("$%s: %w", adminPasswordVariable, err)
		}
		_ = os.Remove(file) // The file's password is obsolete.
		return nil
	}
	generated, err := users.GenerateAdmin(ctx, file)
	if generated {
		log.Info("created the initial user", "user", auth.InitialAdmin, "password_file", file)
	}
	return err
}
