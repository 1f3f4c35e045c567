package service

import (
	"context"
	"dagc/runtime/internal/controller"

	"dagc/runtime/home"
	"dagc/runtime/request"
	"dagc/runtime/store"
)

// OpenPreview returns a service with an empty in-memory store. A dag directory that is loaded into it appears as it
// would on a new server.
func OpenPreview(ctx context.Context) (*Service, error) {
	s, err := openService(ctx, home.Home{}, store.OpenMemory)
	if err == nil {
		s.router.SetInProcess(request.DispatchFunc(controller.New(s.newControllerConfig()).Apply))
	}
	return s, err
}
