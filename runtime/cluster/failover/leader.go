package failover

import (
	"context"
	"errors"
	"net/http"
	"net/http/httputil"
	"net/url"

	"dagc/runtime/internal/dispatch"
	"dagc/runtime/store"
)

// forwardedHeader marks a forwarded request, to prevent forwarding loops.
const forwardedHeader = "Dagc-Forwarded"

var errNoLeader = errors.New("no leader is elected; retry in a few seconds")

// leader is another server, for as long as it holds the lease.
type leader struct {
	epoch     int64
	url       *url.URL
	transport *http.Transport
	// termCtx cancels the requests to a replaced leader, which may never respond.
	termCtx    context.Context
	cancelTerm func()
}

func (n *Node) setLeader(lease *store.Lease) {
	previous := n.leader.Load()
	if previous != nil && lease != nil && previous.epoch == lease.Epoch {
		return
	}
	if lease != nil && lease.URL == n.self.URL && n.epoch.Swap(lease.Epoch) != lease.Epoch {
		n.log.Warn("waiting for a lease that has this server's own URL; if another server holds it, give each its own --advertise", "url", lease.URL)
	}
	var next *leader
	// A lease without a URL belongs to a command, and one with this server's URL to its previous process.
	if lease != nil && lease.URL != "" && lease.URL != n.self.URL {
		if leaderURL, err := url.Parse(lease.URL); err == nil {
			next = &leader{epoch: lease.Epoch, url: leaderURL, transport: dispatch.NewPinnedTransport(lease.Certificate)}
			next.termCtx, next.cancelTerm = context.WithCancel(context.Background())
			n.log.Info("following the leader", "url", lease.URL, "epoch", lease.Epoch)
			if n.OnFollow != nil {
				defer n.OnFollow()
			}
		}
	}
	n.leader.Store(next)
	if previous != nil {
		previous.cancelTerm()
		previous.transport.CloseIdleConnections()
	}
}

// Forward proxies r to the leader, including protocol upgrades.
func (n *Node) Forward(w http.ResponseWriter, r *http.Request) {
	l := n.leader.Load()
	if l == nil || r.Header.Get(forwardedHeader) != "" {
		http.Error(w, errNoLeader.Error(), http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(l.termCtx, cancel)()
	(&httputil.ReverseProxy{
		Transport: l.transport,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(l.url)
			p.Out.Header.Set(forwardedHeader, "1")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			http.Error(w, "the leader cannot be reached", http.StatusServiceUnavailable)
		},
	}).ServeHTTP(w, r.WithContext(ctx))
}
