package service

import (
	"context"

	"dagc/runtime/auth"
	"dagc/runtime/internal/controller"
	"dagc/runtime/request"
)

// Dispatch implements request.Dispatcher; call it through request.Do. It checks that the role of the actor in ctx
// allows req, and then routes req to the process that is scheduling, or directly to the store if there is none.
func (s *Service) Dispatch(ctx context.Context, actor string, req request.Request) (any, error) {
	declaration := req.Declare()
	if err := s.auth.AuthorizeResources(ctx, declaration.Operation, declaration.ListResources()); err != nil {
		return nil, err
	}
	return s.router.Dispatch(auth.WithAuthorized(ctx, declaration.Operation), actor, req)
}

// applyOffline applies req to the store with a controller that schedules nothing.
func (s *Service) applyOffline(ctx context.Context, actor string, req request.Request) (any, error) {
	return controller.New(s.newControllerConfig()).Apply(ctx, actor, req)
}
