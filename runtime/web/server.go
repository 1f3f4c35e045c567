// Package web contains what the REST API (web/api) and the pages (web/ui) share: the HTTP server with its
// limits, and the mapping from error codes to HTTP statuses.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"dagc/runtime/cluster/protocol"
)

// Limits on every request.
const (
	MaxBodyBytes   = 4 << 20
	maxHeaderBytes = 64 << 10
	// IOTimeout is the time a client has to send its headers, send its body, or read one write of the response.
	IOTimeout   = 30 * time.Second
	idleTimeout = 2 * time.Minute
	// shutdownGrace is the delay at shutdown before request contexts are cancelled, and again before connections close.
	shutdownGrace = 500 * time.Millisecond
)

// Server serves the API, the web pages and any other handler on the same address.
type Server struct {
	Handler http.Handler
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// Proxies are the peers whose X-Forwarded-For is trusted.
	Proxies []netip.Prefix
	Log     *slog.Logger

	ioTimeout time.Duration // Zero means IOTimeout.
}

// Serve handles requests until ctx is cancelled, then waits for in-flight requests.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	if s.ioTimeout == 0 {
		s.ioTimeout = IOTimeout
	}
	requestCtx, cancelRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelRequests()
	server := &http.Server{
		Handler:   s.applyLimits(http.NewCrossOriginProtection().Handler(s.Handler)),
		TLSConfig: s.TLS, ReadHeaderTimeout: s.ioTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes,
		BaseContext: func(net.Listener) context.Context { return requestCtx },
		ErrorLog:    slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	serveErrors := make(chan error, 1)
	go func() {
		if s.TLS != nil {
			serveErrors <- server.ServeTLS(listener, "", "")
		} else {
			serveErrors <- server.Serve(listener)
		}
	}()
	select {
	case err := <-serveErrors:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	defer time.AfterFunc(shutdownGrace, cancelRequests).Stop()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		return server.Close()
	}
	return nil
}

// applyLimits wraps next with the body size limit and I/O deadlines, and sets RemoteAddr to the client address.
func (s Server) applyLimits(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(w)
		if r.ContentLength != 0 {
			// net/http lifts this deadline once the body has been read.
			_ = controller.SetReadDeadline(time.Now().Add(s.ioTimeout))
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		EscapeSlashesInName(r.URL) // Before an outer ServeMux cleans the path.
		limited := *r
		limited.RemoteAddr = s.findClientAddress(r)
		// The execution API and uploads have limits of their own, and read no body before they know the caller.
		if !strings.HasPrefix(r.URL.Path, protocol.Root) && r.URL.Path != DeploymentsPath {
			limited.Body = http.MaxBytesReader(w, r.Body, MaxBodyBytes)
		}
		writer := deadlineWriter{w, controller, s.ioTimeout}
		next.ServeHTTP(writer, &limited)
		writer.setDeadline() // For what is still buffered.
	})
}

// findClientAddress returns the address of the nearest peer that is not a trusted proxy.
func (s Server) findClientAddress(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return r.RemoteAddr
	}
	address := peer.Addr()
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		trusted := slices.ContainsFunc(s.Proxies, func(p netip.Prefix) bool { return p.Contains(address.Unmap()) })
		hopAddress, err := netip.ParseAddr(strings.TrimSpace(hop))
		if !trusted || err != nil {
			break
		}
		address = hopAddress
	}
	return netip.AddrPortFrom(address, peer.Port()).String()
}

// deadlineWriter sets a deadline on each write: it disconnects a client that stops reading, but does not limit
// the duration of a stream.
type deadlineWriter struct {
	http.ResponseWriter
	controller *http.ResponseController
	ioTimeout  time.Duration
}

func (w deadlineWriter) setDeadline() { _ = w.controller.SetWriteDeadline(time.Now().Add(w.ioTimeout)) }

// clearDeadline removes the deadline, which under HTTP/2 would close an idle stream.
func (w deadlineWriter) clearDeadline() { _ = w.controller.SetWriteDeadline(time.Time{}) }

func (w deadlineWriter) Write(p []byte) (int, error) {
	w.setDeadline()
	defer w.clearDeadline()
	return w.ResponseWriter.Write(p)
}

func (w deadlineWriter) Flush() {
	w.setDeadline()
	defer w.clearDeadline()
	_ = w.controller.Flush() // The next write fails too.
}

func (w deadlineWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// EscapeSlashesInName makes the rest of the API path of a variable or a pool one segment, since Airflow lets
// those names contain `/`. A `{name...}` wildcard would redirect the name `/a` or `a//b` to a different entry.
func EscapeSlashesInName(address *url.URL) {
	for _, prefix := range []string{"/api/v2/variables/", "/api/v2/pools/"} {
		if name, ok := strings.CutPrefix(address.Path, prefix); ok {
			address.RawPath = prefix + url.PathEscape(name)
		}
	}
}
