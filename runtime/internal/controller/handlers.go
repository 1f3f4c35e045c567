package controller

import (
	"context"
	"fmt"

	"dagc/runtime/auth"
	"dagc/runtime/request"
)

// handlers maps the wire name of each request to the function that applies it.
type handlers map[string]func(context.Context, request.Request) (any, error)

// newHandlers registers the handler of each request, with its precondition if it has one.
func newHandlers(duties *host) handlers {
	h := handlers{}
	editor := &runEditor{duties.shared}
	loader := &dagLoader{duties.shared}

	h.register(loader.loadFiles, nil)
	h.register(loader.rejectDeploy, nil)
	h.registerCommand(loader.pauseDags, nil)

	h.register(duties.trigger.triggerRun, nil)
	h.register(duties.trigger.createRun, nil)
	h.register(duties.assets.postEvent, nil)
	h.registerCommand(duties.assets.deleteQueuedEvents, nil)
	h.register((&webhookReceiver{duties.shared, duties.assets, duties.trigger}).deliverWebhook, nil)

	h.registerCommand(editor.cancelRun, editor.checkCancel)
	h.register(editor.clearTasks, editor.checkClear)
	h.register(editor.markTasks, editor.checkMark)
	h.registerCommand(editor.setNote, nil)
	h.registerCommand(editor.answerApproval, editor.checkApprove)

	h.register(duties.backfills.createBackfill, duties.backfills.checkBackfill)
	h.registerCommand(duties.backfills.pauseBackfill, nil)
	h.registerCommand(duties.backfills.cancelBackfill, nil)

	h.register(duties.rebuilds.createRebuild, nil)
	h.registerCommand(duties.rebuilds.pauseRebuild, nil)
	h.registerCommand(duties.rebuilds.cancelRebuild, nil)

	h.registerCommand(duties.pools.setPool, duties.pools.checkSetPool)
	h.registerCommand(duties.pools.importPools, nil)
	h.registerCommand(duties.pools.deletePool, duties.pools.checkDeletePool)

	h.register(duties.retention.cleanRuns, nil)
	h.registerCommand(duties.retention.deleteRun, nil)
	h.registerCommand(duties.retention.deleteDag, nil)
	h.register(duties.retention.resetSchedule, nil)

	h.register(duties.monitor.getActivity, nil)
	h.register(duties.monitor.getBlockReason, nil)
	h.register(duties.monitor.getReason, nil)
	h.register(duties.monitor.getReasons, nil)
	h.register(duties.monitor.getPoolTasks, nil)
	h.register(duties.monitor.getRendering, nil)
	return h
}

// register makes apply the handler of the request type Req. precondition, if not nil, is called first, in the same
// step, so that no other change comes between the two. It fails if the state that the sender saw has changed.
func (h handlers) register[Req request.Typed[Reply], Reply any](
	apply func(context.Context, Req) (Reply, error),
	precondition func(context.Context, Req) error,
) {
	var zero Req
	h[request.Kind(zero)] = func(ctx context.Context, untyped request.Request) (any, error) {
		req, ok := untyped.(Req)
		if !ok {
			return nil, newUnsupportedError(untyped)
		}
		if precondition != nil {
			if err := precondition(ctx, req); err != nil {
				return nil, err
			}
		}
		reply, err := apply(ctx, req)
		return &reply, err
	}
}

// registerCommand is register for a request whose reply is request.Done.
func (h handlers) registerCommand[Req request.Typed[request.Done]](apply, precondition func(context.Context, Req) error) {
	h.register(func(ctx context.Context, req Req) (request.Done, error) {
		return request.Done{}, apply(ctx, req)
	}, precondition)
}

func (h handlers) handle(ctx context.Context, req request.Request) (any, error) {
	handler := h[request.Kind(req)]
	if handler == nil {
		return nil, newUnsupportedError(req)
	}
	return handler(ctx, req)
}

func newUnsupportedError(req request.Request) error {
	return fmt.Errorf("unsupported request type %T", req)
}

// getActorName returns the name of the sender of the request that ctx belongs to.
func getActorName(ctx context.Context) string { return auth.ActorFromContext(ctx).Name }
