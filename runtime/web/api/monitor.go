package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dagc/runtime/auth"
	"dagc/runtime/request"
)

// probeTimeout limits a health check of the database and the scheduler.
const probeTimeout = 5 * time.Second

// monitorHandlers implements the routes for health, version and metrics.
type monitorHandlers struct{ *API }

func (a monitorHandlers) addMonitorRoutes() {
	a.addJobRoutes()
	healthRoute := route{id: "get_health", pattern: healthPattern, operation: noAuthRequired}
	a.addJSONRoute(healthRoute, func(ctx context.Context, _ *struct{}) (healthInfoResponse, error) {
		return a.getHealth(ctx), nil
	})
	a.addJSONRoute(newRoute("GET", "/version", "get_version", noAuthRequired), func(context.Context, *struct{}) (versionInfo, error) {
		return versionInfo{Version: a.version}, nil
	})
	getDocument := sync.OnceValues(a.buildOpenAPIDocument)
	a.addJSONRoute(route{id: "get_openapi", pattern: "GET /openapi.json", operation: noAuthRequired}, func(context.Context, *struct{}) (rawObject, error) {
		return getDocument()
	})
	getServerMetrics := sync.OnceValue(a.newServerRegistry)
	a.addRoute(route{id: "get_metrics", pattern: "GET /metrics", operation: auth.Read}, func(ctx context.Context, _ *struct{}) (*huma.StreamResponse, error) {
		return newStreamResponse(a.newMetricsHandler(ctx, getServerMetrics()).ServeHTTP), nil
	})
}

// newStreamResponse returns a response that the handler write produces.
func newStreamResponse(write http.HandlerFunc) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(c huma.Context) {
		r, w := humago.Unwrap(c)
		write(w, r)
	}}
}

type versionInfo struct {
	Version    string     `json:"version" doc:"That of dagc."`
	GitVersion alwaysNull `json:"git_version"`
}

// The scheduler does the work of Airflow's triggerer and dag processor too.
type healthInfoResponse struct {
	Database struct {
		Status string `json:"status"`
	} `json:"metadatabase"`
	Scheduler struct {
		Status    string     `json:"status"`
		Detail    string     `json:"detailed_status"`
		Heartbeat *time.Time `json:"latest_scheduler_heartbeat"`
		// Problems has no messages, which name dags, since the health check needs no login.
		Problems []request.ProblemKind `json:"problems,omitempty" doc:"Why a scheduler that runs is unhealthy."`
	} `json:"scheduler"`
	Triggerer struct {
		Status    string     `json:"status"`
		Detail    string     `json:"detailed_status"`
		Heartbeat *time.Time `json:"latest_triggerer_heartbeat"`
	} `json:"triggerer"`
	Processor struct {
		Status    string     `json:"status"`
		Detail    string     `json:"detailed_status"`
		Heartbeat *time.Time `json:"latest_dag_processor_heartbeat"`
	} `json:"dag_processor"`
}

// serveHealthProbe writes the response of the route get_health without building the routes.
func (a monitorHandlers) serveHealthProbe(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_ = streamingJSONFormat.Marshal(w, a.getHealth(r.Context())) // A write error means that the client disconnected.
}

func (a monitorHandlers) getHealth(ctx context.Context) (h healthInfoResponse) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	formatStatus := func(healthy bool) string {
		if healthy {
			return "healthy"
		}
		return "unhealthy"
	}
	h.Database.Status = formatStatus(a.svc.Database().Ping(ctx) == nil)
	activity, err := a.svc.GetActivity(ctx)
	status := formatStatus(err == nil && activity.Scheduling)
	heartbeat := toNullableUTC(activity.Now)
	h.Scheduler.Status, h.Triggerer.Status, h.Processor.Status = status, status, status
	h.Scheduler.Heartbeat, h.Triggerer.Heartbeat, h.Processor.Heartbeat = heartbeat, heartbeat, heartbeat
	detail := strings.Replace(status, "unhealthy", "down", 1)
	h.Scheduler.Detail, h.Triggerer.Detail, h.Processor.Detail = detail, detail, detail
	for _, problem := range activity.Problems {
		h.Scheduler.Detail = strings.Replace(detail, "healthy", "degraded", 1)
		h.Scheduler.Status = formatStatus(false)
		if !slices.Contains(h.Scheduler.Problems, problem.Kind) {
			h.Scheduler.Problems = append(h.Scheduler.Problems, problem.Kind)
		}
	}
	return h
}
