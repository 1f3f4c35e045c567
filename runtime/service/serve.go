package service

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"dagc/runtime/home"
	"dagc/runtime/internal/controller"
	"dagc/runtime/internal/dispatch"
	"dagc/runtime/internal/localrun"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
	"dagc/runtime/worker"
	"dagc/stdlib/action"
)

// DagSource is the source of a server's dags.
type DagSource interface {
	// Watch sends request.Load requests to target until ctx is cancelled: first for the whole directory, after which
	// it calls onLoaded, and then for each change.
	Watch(ctx context.Context, target request.Dispatcher, onLoaded func()) error
}

// ServeConfig configures Service.Serve.
type ServeConfig struct {
	DagSource DagSource
	// Deployer is nil if the server accepts no request.Deploy.
	Deployer Deployer
	Actions  *action.Registry
	// Parallelism is the maximum number of concurrent tasks. Zero means DefaultParallelism.
	Parallelism int
	// PublicURL is the origin at which users open the UI, without a trailing slash, or empty.
	PublicURL string
	// Retention, unless zero, is how long runs and their logs are kept after they end.
	Retention time.Duration
	// FailureDagID, unless empty, is the dag to trigger for each failed run that has no on_failure.
	FailureDagID string
	LogStore     LogStore
	Log          *slog.Logger

	// Executor, if not nil, receives the local executor and returns the executor to use. It is called once no other
	// process schedules.
	Executor func(local scheduler.Executor) (scheduler.Executor, error)
	// Leased is true if the caller guarantees that no other process schedules, and routes requests to this one.
	// Otherwise the lock and the socket of the state directory do both.
	Leased bool

	// Once Drain is closed no further try starts, and Serve returns when the running tries have ended or DrainTimeout
	// has elapsed.
	Drain        <-chan struct{}
	DrainTimeout time.Duration
}

// Serve schedules until it has drained, ctx is cancelled or the store fails. Tries that run in this process are then
// stopped, and the next call of Serve, in any process, records them as lost. Every write uses a context derived from ctx.
func (s *Service) Serve(ctx context.Context, cfg ServeConfig) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	var serverLock *home.ServerLock
	if !cfg.Leased {
		if serverLock, err = dispatch.WaitForServerLock(ctx, s.home); err != nil {
			return err
		}
		defer serverLock.Release()
	}
	if err := assignTeams(ctx, s.store, s.policy); err != nil {
		return err
	}
	server, err := s.newController(&cfg)
	if err != nil {
		return err
	}
	dispatcher := routeDeploys(server, cfg.Deployer)
	if cfg.LogStore.URL != "" {
		archiver, err := s.newLogArchiver(&cfg)
		if err != nil {
			return err
		}
		group.Go(func() error {
			archiver.run(ctx)
			return nil
		})
	}
	if serverLock != nil {
		if err := s.home.CreateReserve(); err != nil {
			cfg.Log.Warn("cannot reserve disk space for recovery commands", "error", err)
		}
		listener, err := serverLock.Listen()
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		group.Go(func() error { return s.watchState(ctx, serverLock) })
		group.Go(func() error {
			dispatch.ServeSocket(ctx, listener, dispatcher)
			return nil
		})
	}
	s.router.SetInProcess(dispatcher)
	defer s.router.SetInProcess(nil)
	group.Go(func() error { return server.Run(ctx) })
	group.Go(func() error {
		// On ErrStopped, the controller's Run returns the cause.
		if err := cfg.DagSource.Watch(ctx, server, server.Begin); !errors.Is(err, scheduler.ErrStopped) {
			return err
		}
		return nil
	})
	select {
	case <-cfg.Drain:
		waitForDrain(ctx, server, &cfg)
		stop()
	case <-ctx.Done():
	}
	if err := group.Wait(); !errors.Is(err, context.Canceled) {
		return cmp.Or(s.store.VerifyFiles(), err) // A read of a removed database fails with an unrelated error.
	}
	return nil
}

func (s *Service) newController(cfg *ServeConfig) (_ *controller.Controller, err error) {
	config := s.newControllerConfig()
	workerConfig := localrun.NewWorkerConfig(s.home, s.logs, cfg.Actions)
	workerConfig.Bundles = s.store
	config.Executor = scheduler.Local{Worker: worker.New(workerConfig)}
	if cfg.Executor != nil {
		if config.Executor, err = cfg.Executor(config.Executor); err != nil {
			return nil, err
		}
	}
	config.Parallelism = cmp.Or(cfg.Parallelism, DefaultParallelism)
	config.PublicURL = cfg.PublicURL
	config.Retention = cfg.Retention
	config.FailureDagID = cfg.FailureDagID
	config.Telemetry = s.runner.Telemetry
	config.Log = cfg.Log
	return controller.New(config), nil
}

func waitForDrain(ctx context.Context, server *controller.Controller, cfg *ServeConfig) {
	cfg.Log.Info("draining", "timeout", cfg.DrainTimeout.String())
	select {
	case <-server.Drain():
	case <-time.After(cfg.DrainTimeout):
		cfg.Log.Warn("stopping the tries that have not ended")
	case <-ctx.Done():
	}
}

func (s *Service) newControllerConfig() controller.Config {
	return controller.Config{
		Clock: s.clock, Store: s.store, Vault: s.vault, Policy: s.policy, Logs: s.logs, MaxLogBytes: s.home.MaxLogBytes,
		IsOwnerAlive: s.home.IsOwnerAlive, OnChange: s.Publish, DataDir: s.home.GetDataDir(),
	}
}
