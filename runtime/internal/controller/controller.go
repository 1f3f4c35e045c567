// Package controller decides which runs exist and when they start: it creates the runs that schedules, asset events
// and requests call for, and passes them to package scheduler as their limits allow.
//
// All of it executes on the scheduler's loop goroutine. The scheduler calls the controller through scheduler.Host,
// and the controller calls the scheduler through scheduler.Loop. Each duty is a type: runCreator, runStarter,
// runActivator, runEditor, backfillManager, retentionManager and so on. They embed *shared, and queue work for
// each other in its backlogs. newHandlers maps each request to a method of one of them.
//
// The store is the source of truth. A dag uses no memory until it has an active run, and is examined only when it is
// due or has changed. A run is created in the transaction that advances its dag's schedule position or consumes its
// asset events, so neither a crash nor a clock change can lose or duplicate it.
//
// A controller without an executor schedules nothing, and applies requests directly to the store. At most one
// controller at a time may write to a store.
package controller

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/request"
)

// Config contains the dependencies and settings of a Controller.
type Config struct {
	// Config has no Executor for a controller that only applies requests.
	scheduler.Config
	// Retention, unless zero, is how long runs are kept after they end.
	Retention time.Duration
	// FailureDagID, unless empty, is the dag to trigger for each failed run that has no on_failure.
	FailureDagID string
	// DataDir, unless empty, is the worker.Config.DataDir from which the `run_dir` of a deleted run is removed.
	DataDir string
	// IsOwnerAlive, if not nil, reports whether the process that owns a local run is alive.
	IsOwnerAlive func(name string) bool
	// Log may be nil.
	Log *slog.Logger
	// OnChange, if not nil, is called after each committed change. It must not block.
	OnChange func(request.RunRef)
}

// Controller schedules the dags of one store. Dispatch, Begin and Drain are safe for concurrent use; the other
// methods may be called by one goroutine at a time.
type Controller struct {
	host     *host
	handlers handlers
}

// New returns a controller that schedules nothing until Begin is called.
func New(cfg Config) *Controller {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	h := newHost(cfg)
	return &Controller{host: h, handlers: newHandlers(h)}
}

// Run executes steps until ctx is cancelled or the store fails. Tries that still execute are then stopped, and the
// next controller records them as lost.
func (c *Controller) Run(ctx context.Context) error { return c.host.loop.Run(ctx) }

// Step executes one step of Run, as scheduler.Scheduler.Step does.
func (c *Controller) Step(ctx context.Context) (next time.Time, err error) {
	return c.host.loop.Step(ctx)
}

// Begin starts scheduling. The dags should be loaded first, so that no run gets an outdated version.
func (c *Controller) Begin() {
	c.host.loop.Post(func(context.Context) { c.host.phase = max(c.host.phase, phaseStarting) })
}

// Drain prevents further starts, and returns a channel that is closed once no try executes on this machine.
func (c *Controller) Drain() <-chan struct{} {
	drained := make(chan struct{})
	c.host.loop.Post(func(context.Context) {
		c.host.phase = phaseDraining
		c.host.drained = drained
		c.host.loop.Drain()
	})
	return drained
}

// Dispatch implements request.Dispatcher while Run executes.
func (c *Controller) Dispatch(ctx context.Context, actor string, req request.Request) (any, error) {
	if trigger, isTrigger := req.(request.CreateRun); isTrigger {
		return c.host.triggerGroup.dispatch(ctx, request.Actor(ctx, actor), trigger)
	}
	sender := auth.ActorFromContext(ctx)
	return c.host.callOnLoop(ctx, func(ctx context.Context) (any, error) {
		return c.Apply(auth.WithActor(ctx, sender), actor, req)
	})
}

// Apply is Dispatch for a caller on the loop goroutine, or for a controller that is not running. The changes of req
// and its audit entries are one transaction.
func (c *Controller) Apply(ctx context.Context, actor string, req request.Request) (any, error) {
	ctx = auth.WithActor(ctx, request.Actor(ctx, actor))
	if !request.IsReadOnly(req) {
		defer c.host.dags.clear()
	}
	c.host.auditEntries = newAuditEntries(ctx, req)
	defer func() { c.host.auditEntries = nil }()
	return c.handlers.handle(ctx, req)
}
