package failover_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"dagc/runtime/cluster/failover"
	"dagc/runtime/errcode"
	"dagc/runtime/home"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/testutil/testdb"
	"dagc/spec/testutil/testenv"
)

// testServer is a running node with its own database connections and HTTP listener.
type testServer struct {
	url   string
	node  *failover.Node
	store *store.Store
	// followed is signalled when the node starts following another leader.
	followed chan struct{}
	stop     func()
}

// term is one period of leadership of server.
type term struct {
	server *testServer
	ctx    context.Context
}

// startServer runs a node that sends each of its terms to terms. As leader it responds to HTTP requests with its URL.
func startServer(t *testing.T, databaseURL string, terms chan<- term) *testServer {
	state := testenv.Must(home.At(t.TempDir()))
	state.Database = databaseURL
	svc := testenv.Must(service.Open(t.Context(), state))
	t.Cleanup(func() { svc.Close() })

	s := &testServer{followed: make(chan struct{}, 16)}
	s.store, _ = svc.Storage()
	listener := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.node.IsLeader() {
			fmt.Fprint(w, s.url)
		} else {
			s.node.Forward(w, r)
		}
	}))
	s.url = "http://" + listener.Listener.Addr().String()
	s.node = failover.New(s.store, s.url, nil, slog.New(slog.NewTextHandler(t.Output(), nil)))
	s.node.OnFollow = func() { s.followed <- struct{}{} }
	listener.Start()
	t.Cleanup(listener.Close)

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		s.node.Run(ctx, func(termCtx context.Context) error {
			terms <- term{s, termCtx}
			select {
			case <-termCtx.Done():
			case <-ctx.Done():
			}
			return nil
		})
	})
	s.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(s.stop)
	return s
}

func receive[T any](t *testing.T, description string, channel <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-channel:
	case <-time.After(time.Minute):
		t.Fatal("timed out waiting for", description)
	}
	return value
}

// write commits an empty transaction under the fence of the term, whether or not the term has ended.
func (m term) write() error {
	return m.server.store.Write(context.WithoutCancel(m.ctx), func(*store.Tx) error { return nil })
}

func TestNode_ElectsOneLeaderAndFailsOver(t *testing.T) {
	t.Parallel()
	databaseURL := testdb.Postgres(t)
	terms := make(chan term, 16)
	servers := map[*testServer]bool{}
	for range 3 {
		servers[startServer(t, databaseURL, terms)] = true
	}
	var previous *term
	for len(servers) > 0 {
		current := receive(t, "a leader", terms)
		delete(servers, current.server)
		for follower := range servers {
			receive(t, "a node to follow the leader", follower.followed)
			response, err := http.Get(follower.url)
			if err != nil {
				t.Fatal(err)
			}
			actual := string(testenv.Must(io.ReadAll(response.Body)))
			response.Body.Close()
			if actual != current.server.url {
				t.Errorf("%s responded %q, expected the response of the leader %s", follower.url, actual, current.server.url)
			}
		}
		if len(terms) > 0 {
			t.Fatal("a second node leads at the same time")
		}
		if err := current.write(); err != nil {
			t.Errorf("the leader's write failed: %v", err)
		}
		if previous != nil && !errors.Is(previous.write(), store.ErrLeaseLost) {
			t.Error("the previous leader's write was not fenced")
		}
		current.server.stop()
		previous = &current
	}
}

func TestNode_EndsTermWhenLeaseIsLost(t *testing.T) {
	t.Parallel()
	terms := make(chan term, 16)
	server := startServer(t, testdb.Postgres(t), terms)
	first := receive(t, "the first term", terms)

	// Expire the lease and acquire it. A renewal between the two statements makes another attempt necessary.
	lease := testenv.Must(server.store.GetLease(t.Context()))
	competingLease := new(store.Lease)
	for competingLease.Epoch == 0 {
		if err := server.store.ExtendLease(t.Context(), lease, 0); err != nil {
			t.Fatal(err)
		}
		if err := server.store.AcquireLease(t.Context(), competingLease); err != nil && !errors.Is(err, errcode.ErrNotFound) {
			t.Fatal(err)
		}
	}
	receive(t, "the first term to end", first.ctx.Done())
	if cause := context.Cause(first.ctx); !errors.Is(cause, store.ErrLeaseLost) {
		t.Errorf("the term ended with %v", cause)
	}

	if err := server.store.ExtendLease(t.Context(), competingLease, 0); err != nil {
		t.Fatal(err)
	}
	if err := receive(t, "the second term", terms).write(); err != nil {
		t.Errorf("a write of the second term failed: %v", err)
	}
	if err := first.write(); !errors.Is(err, store.ErrLeaseLost) {
		t.Errorf("a write of the first term returned %v", err)
	}
}
