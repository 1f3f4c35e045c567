// Package cluster runs a server whose tasks execute in other processes.
//
// It runs a service's scheduler under a lease if the store is shared (package failover). Its executor (package
// executor) sends tasks to workers if there is a queue, and otherwise to a supervisor on this machine (package
// supervisor).
package cluster

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"time"

	"dagc/runtime/cluster/executor"
	"dagc/runtime/cluster/failover"
	"dagc/runtime/cluster/queue"
	"dagc/runtime/cluster/supervisor"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

// followerRefreshInterval is how often a follower refreshes its live pages.
const followerRefreshInterval = 2 * time.Second

// Config configures a Server.
type Config struct {
	Serve service.ServeConfig
	// URL is where the other servers of a shared store reach this one, and
	// Certificate what it serves there, in DER, or nil.
	URL         string
	Certificate []byte
	// OnFollow, if not nil, is called when another server is the leader, in which case this one loads no dags.
	OnFollow func()
	// Supervisor runs the tasks on this machine, unless Workers is set. With neither, they run in this process.
	Supervisor *supervisor.Host
	Workers    *Workers
	// TryLease is the time without a heartbeat after which a try on another machine is lost.
	TryLease time.Duration
}

// Workers configures the transport of tasks to workers.
type Workers struct {
	// NATS has no URL for an embedded server.
	NATS queue.Address
	// Home is the state directory, and Dags the absolute path of the dag directory.
	Home, Dags string
}

// Server is the scheduling half of a server, and the handler of protocol.Root.
type Server struct {
	cfg   Config
	svc   *service.Service
	store *store.Store
	key   []byte
	// node is nil unless the store is shared.
	node *failover.Node
	// api is the execution API, while this server schedules.
	api atomic.Pointer[http.Handler]
}

// New returns a server, or an error if its key or NATS configuration would prevent it from becoming the
// leader.
func New(ctx context.Context, svc *service.Service, cfg Config) (s *Server, err error) {
	s = &Server{cfg: cfg, svc: svc}
	s.store, _ = svc.Storage()
	if s.store.IsShared() {
		s.node = failover.New(s.store, cfg.URL, cfg.Certificate, cfg.Serve.Log)
		s.node.OnFollow = cfg.OnFollow
	}
	if s.node != nil || cfg.Workers != nil {
		if s.key, err = svc.Vault().Derive(ctx, "execution API"); err != nil {
			return nil, fmt.Errorf("every server of a store needs its key: %w", err)
		}
	}
	if w := cfg.Workers; w != nil && w.NATS.URL != "" {
		stream, err := queue.Connect(w.NATS, "", "", cfg.Serve.Log)
		if err != nil {
			return nil, err
		}
		stream.Close()
	}
	return s, nil
}

// Serve runs Service.Serve. On a shared store it schedules while it holds the lease, and survives database
// outages.
func (s *Server) Serve(ctx context.Context) error {
	if s.cfg.Supervisor != nil {
		stopListening, err := s.cfg.Supervisor.Listen(http.HandlerFunc(s.serveSupervisor), s.svc.Vault())
		if err != nil {
			return err
		}
		defer stopListening()
	}
	if s.node == nil {
		return s.runScheduler(ctx)
	}
	electionCtx, stopElection := context.WithCancel(ctx)
	defer stopElection()
	go func() {
		defer stopElection()
		for ticks := time.Tick(followerRefreshInterval); ; {
			select {
			case <-ticks:
				if !s.node.IsLeader() {
					s.svc.Publish(request.RunRef{})
				}
			case <-s.cfg.Serve.Drain:
				return
			case <-electionCtx.Done():
				return
			}
		}
	}()
	s.node.Run(electionCtx, func(termCtx context.Context) error {
		termCtx, cancelTerm := context.WithCancel(termCtx)
		defer cancelTerm()
		defer context.AfterFunc(ctx, cancelTerm)()
		return s.runScheduler(termCtx)
	})
	return nil
}

func (s *Server) runScheduler(ctx context.Context) error {
	serveConfig, w := s.cfg.Serve, s.cfg.Workers
	serveConfig.Leased = s.node != nil
	switch {
	case w == nil && s.cfg.Supervisor == nil:
		return s.svc.Serve(ctx, serveConfig)
	case w == nil:
		return s.runSupervised(ctx, serveConfig)
	}
	config := s.newExecutorConfig(ctx)
	config.NATS = w.NATS
	config.Dir = filepath.Join(w.Home, "nats")
	config.Dags = w.Dags
	executor, err := executor.Open(ctx, config)
	if err != nil {
		return err
	}
	defer executor.Close()
	s.api.Store(new(executor.Handler()))
	defer s.api.Store(nil)
	serveConfig.Executor = executor.WithLocal
	return s.svc.Serve(ctx, serveConfig)
}

func (s *Server) newExecutorConfig(termCtx context.Context) executor.Config {
	_, logs := s.svc.Storage()
	if s.node != nil {
		// A worker sends the next leader the text that this one has not acknowledged.
		logs = s.store.LogsWithContext(termCtx)
	}
	return executor.Config{
		Store: s.store, Logs: logs, Actions: s.cfg.Serve.Actions, Key: s.key, Log: s.cfg.Serve.Log, Lease: s.cfg.TryLease,
	}
}

// ServeHTTP handles requests from workers and other servers, or forwards them to the leader.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.node != nil && r.URL.Path == failover.RequestPath:
		s.node.RequestHandler(s.svc.Vault(), s.svc.Scheduler)(w, r)
	case s.node != nil && !s.node.IsLeader():
		s.node.Forward(w, r)
	case s.cfg.Workers == nil && (s.node == nil || !isTryCall(r)):
		http.Error(w, "this server runs its tasks itself; start it with --nats to have workers", http.StatusNotFound)
	default:
		s.serveAPI(w, r)
	}
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	if api := s.api.Load(); api != nil {
		(*api).ServeHTTP(w, r)
	} else {
		http.Error(w, "the server is not scheduling yet", http.StatusServiceUnavailable)
	}
}
