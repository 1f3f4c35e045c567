// Package service is the public facade of the runtime: the operations that the command line, the API, the web pages
// and embedding Go programs share.
//
// It takes compiled dags and plain values, returns plain records with their secrets masked, and prints nothing. To run
// a dag:
//
//	state, err := home.Find()
//	svc, err := service.Open(ctx, state)
//	defer svc.Close()
//	run, err := svc.Run(ctx, service.RunRequest{Dag: dag, File: "sales.dag", Actions: stdlib.Actions()})
//	tasks, err := svc.Tasks(ctx, run, store.InstanceFilter{Outputs: true})
//
// Queries read the store. Those on runs, pools and backfills are methods of Service; the others are grouped under
// Dags, Instances, Assets and Logs. Errors that the caller can correct have a code of package errcode. Every change to
// what a server schedules is a request of package request, and goes through Service.Dispatch:
//
//	run, err := request.Do(ctx, svc, "alice", request.Trigger{DagID: "sales"})
package service

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/home"
	"dagc/runtime/internal/dispatch"
	"dagc/runtime/internal/localrun"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/logarchive"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/stdlib/action"
)

// Service operates on one state directory. It is safe for concurrent use.
type Service struct {
	home  home.Home
	store *store.Store
	auth  *auth.Auth
	vault *vault.Vault
	logs  *logarchive.Store
	clock scheduler.Clock
	// policy is nil unless SetPolicy has been called.
	policy *auth.Policy
	// sqlAction is nil unless ConnectionChecker.SetActions has been called.
	sqlAction *action.Action

	runner      *localrun.Runner
	router      *dispatch.Router
	subscribers subscribers
}

// Open returns the service of the state directory h, which it creates if necessary.
func Open(ctx context.Context, h home.Home) (*Service, error) {
	return openService(ctx, h, h.OpenStore)
}

// OpenReadOnly is Open for read-only operations. It creates no directory, and works on a full or read-only disk.
func OpenReadOnly(ctx context.Context, h home.Home) (*Service, error) {
	return openService(ctx, h, h.OpenStoreReadOnly)
}

func openService(ctx context.Context, h home.Home, openStore func(context.Context) (*store.Store, error)) (*Service, error) {
	db, err := openStore(ctx)
	if err != nil {
		return nil, err
	}
	s := &Service{
		home: h, store: db, auth: auth.New(db), vault: vault.New(db, h.Dir), clock: scheduler.SystemClock{},
	}
	s.logs = logarchive.New(h.Logs(db), s.connectObjectStore)
	s.runner = &localrun.Runner{Home: h, Store: db, Vault: s.vault, Logs: s.logs, Clock: s.clock}
	s.router = &dispatch.Router{Home: h, Store: db, Keys: s.vault, Offline: s.applyOffline}
	return s, nil
}

// Close closes the database.
func (s *Service) Close() error { return s.store.Close() }

// Vault returns the variables, secrets and connections. Unlike the service's records, their values are not masked.
func (s *Service) Vault() *vault.Vault { return s.vault }

// Auth returns the users, their tokens and the audit log.
func (s *Service) Auth() *auth.Auth { return s.auth }
