package cluster

import (
	"context"
	"net/http"
	"strings"

	"dagc/runtime/cluster/executor"
	"dagc/runtime/cluster/protocol"
	"dagc/runtime/internal/scheduler"
	"dagc/runtime/service"
)

// runSupervised schedules with an executor that sends tasks to the supervisor of this machine.
func (s *Server) runSupervised(ctx context.Context, serveConfig service.ServeConfig) error {
	config := s.newExecutorConfig(ctx)
	if s.node == nil {
		// Only the socket serves the API, so the vault's key, which may not exist yet, is not needed.
		config.Key = []byte(s.cfg.Supervisor.DirectoryID)
	}
	var opened *executor.Executor
	defer func() {
		s.api.Store(nil)
		if opened != nil {
			opened.Close()
		}
	}()
	serveConfig.Executor = func(local scheduler.Executor) (scheduler.Executor, error) {
		supervised, err := executor.OpenSupervised(ctx, config, s.cfg.Supervisor, local)
		if err != nil {
			return nil, err
		}
		opened = supervised.GetExecutor()
		s.api.Store(new(opened.Handler()))
		return supervised, nil
	}
	return s.svc.Serve(ctx, serveConfig)
}

// serveSupervisor handles the requests on the socket of the state directory's supervisors.
func (s *Server) serveSupervisor(w http.ResponseWriter, r *http.Request) {
	switch {
	case !isTryCall(r):
		http.NotFound(w, r)
	case s.node != nil && !s.node.IsLeader():
		s.node.Forward(w, r)
	default:
		s.serveAPI(w, r)
	}
}

func isTryCall(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, protocol.TryRoot) }
