// Package api serves the service's operations over HTTP, in the format of Airflow 3's REST API.
//
// A handler only translates: a request into a service call, and its result or error into Airflow's fields
// and status codes. Every route declares an operation, whose role comes from package auth. The service
// enforces it; the route also rejects a caller without it before the input is read. Unsupported parameters and
// fields are rejected too. No response contains a secret, except the one that creates a token.
package api

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"dagc/runtime/auth"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/web"
	"dagc/spec/ir"
)

// Config contains the dependencies of the API.
type Config struct {
	Service *service.Service
	// Version is the dagc version.
	Version string
	Log     *slog.Logger
	// ListChanges compares two versions of a dag. If it is nil, the API does not.
	ListChanges func(base, target *ir.Dag) ([]VersionChange, error)
}

// API is the handler of the paths in Patterns.
type API struct {
	svc         *service.Service
	version     string
	log         *slog.Logger
	router      *router
	listChanges func(base, target *ir.Dag) ([]VersionChange, error)
	routesOnce  sync.Once
	// registrations contains a function for each route, which adds its operation to a huma.API.
	registrations []func(huma.API)
	// limits caches the taskLimits of each listed dag, by dag ID.
	limits sync.Map
	// pools caches the taskPools of each dag that was checked for warnings, by dag ID.
	pools sync.Map
}

// Patterns returns the http.ServeMux patterns at which to mount an API.
func Patterns() []string {
	return []string{"/api/", "/auth/token", "/auth/token/cli", "/openapi.json", "/metrics", healthPattern}
}

const (
	basePath = "/api/v2"
	// healthPattern is the route that load balancers and service managers probe.
	healthPattern = "GET " + basePath + "/monitor/health"
	// noAuthRequired marks a route that requires no login.
	noAuthRequired auth.Operation = ""
	// roleKey is the OpenAPI extension that states the role a route requires.
	roleKey = "x-dagc-role"
)

// New returns an API that creates its route table for its first request other than a health probe.
func New(c Config) *API {
	return &API{svc: c.Service, version: c.Version, log: c.Log, router: &router{}, listChanges: c.ListChanges}
}

func (a *API) addRoutes() {
	for _, add := range []func(){
		monitorHandlers{a}.addMonitorRoutes,
		userHandlers{a}.addUserRoutes,
		dagHandlers{a}.addDagRoutes,
		deploymentHandlers{a}.addDeploymentRoutes,
		importErrorHandlers{a}.addImportErrorRoutes,
		definitionHandlers{a}.addDefinitionRoutes,
		runHandlers{a}.addRunRoutes,
		instanceHandlers{a}.addInstanceRoutes,
		instanceHandlers{a}.addInstanceChangeRoutes,
		logHandlers{a}.addLogRoutes,
		xcomHandlers{a}.addXComRoutes,
		approvalHandlers{a}.addApprovalRoutes,
		assetHandlers{a}.addAssetRoutes,
		webhookHandlers{a}.addWebhookRoutes,
		backfillHandlers{a}.addBackfillRoutes,
		poolHandlers{a}.addPoolRoutes,
		variableHandlers{a}.addVariableRoutes,
		connectionHandlers{a}.addConnectionRoutes,
		bulkHandlers{a}.addBulkRoutes,
		eventLogHandlers{a}.addEventLogRoutes,
		dagBundleHandlers{a}.addDagBundleRoutes,
	} {
		add()
	}
}

// ServeHTTP handles one request.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	if r.Pattern == healthPattern && r.URL.RawQuery == "" {
		monitorHandlers{a}.serveHealthProbe(w, r)
		return
	}
	a.routesOnce.Do(a.addRoutes)
	a.router.ServeHTTP(w, r)
}

// route describes one endpoint.
type route struct {
	// id is the OpenAPI operation ID, equal to Airflow's for the routes that Airflow has.
	id string
	// pattern is a method and a path.
	pattern   string
	operation auth.Operation
	// status is the success status. Zero means 200, or 204 without a response body.
	status int
	// maxUploadBytes, unless zero, replaces web.MaxBodyBytes for a body that is a file.
	maxUploadBytes int64
	// params contains the query parameters that middleware reads.
	params []*huma.Param
	// middleware, if not nil, runs before the request's input is read.
	middleware func(huma.Context, func(huma.Context))
}

// newRoute returns the route of path under basePath.
func newRoute(method, path, id string, operation auth.Operation) route {
	return route{id: id, pattern: method + " " + basePath + path, operation: operation}
}

func (r route) withCreatedStatus() route {
	r.status = http.StatusCreated
	return r
}

// addJSONRoute adds a route that responds with JSON.
func (a *API) addJSONRoute[In, Out any](r route, handle func(context.Context, *In) (Out, error)) {
	type reply struct{ Body Out }
	a.addRoute(r, func(ctx context.Context, in *In) (*reply, error) {
		out, err := handle(ctx, in)
		return &reply{out}, err
	})
}

// addNoContentRoute adds a route without a response body.
func (a *API) addNoContentRoute[In any](r route, handle func(context.Context, *In) error) {
	a.addRoute(r, func(ctx context.Context, in *In) (*struct{}, error) { return nil, handle(ctx, in) })
}

func (a *API) addRoute[In, Out any](r route, handle func(context.Context, *In) (*Out, error)) {
	a.addLazyRoute(r.pattern, func(api huma.API) {
		huma.Register(api, a.newOperation(api, r), func(ctx context.Context, in *In) (*Out, error) {
			out, err := handle(ctx, in)
			if err != nil {
				return nil, a.toProblem(ctx, r.id, err)
			}
			return out, nil
		})
	})
}

func (a *API) newOperation(api huma.API, r route) huma.Operation {
	method, path, _ := strings.Cut(r.pattern, " ")
	op := huma.Operation{
		OperationID: r.id, Method: method, Path: path, DefaultStatus: r.status, Parameters: slices.Clone(r.params),
		MaxBodyBytes: web.MaxBodyBytes, BodyReadTimeout: web.IOTimeout,
	}
	if r.maxUploadBytes > 0 {
		op.MaxBodyBytes = r.maxUploadBytes
		op.BodyReadTimeout = web.UploadTimeout
	}
	if r.operation != noAuthRequired {
		op.Security = []map[string][]string{{"bearer": {}}}
		op.Extensions = map[string]any{roleKey: r.operation.RequiredRole()}
		op.Middlewares = huma.Middlewares{a.newAuthMiddleware(r.operation)}
	}
	op.Middlewares = append(op.Middlewares, validateQuery, normalizeQueryTimestamps, newBodyTimestampMiddleware(api))
	if r.middleware != nil {
		op.Middlewares = append(op.Middlewares, r.middleware)
	}
	return op
}

// newAuthMiddleware returns middleware that authenticates the caller and rejects a role that does not permit
// operation.
func (a *API) newAuthMiddleware(operation auth.Operation) func(huma.Context, func(huma.Context)) {
	return func(c huma.Context, next func(huma.Context)) {
		actor, err := a.svc.Auth().AuthenticateBearer(c.Context(), c.Header("Authorization"), c.RemoteAddr())
		ctx := auth.WithActor(c.Context(), actor)
		if err == nil {
			err = auth.AuthorizeAny(ctx, operation)
		}
		if err != nil {
			_, w := humago.Unwrap(c)
			a.toProblem(ctx, c.Operation().OperationID, err).write(w)
			return
		}
		next(huma.WithContext(c, ctx))
	}
}

// validateQuery rejects the malformed, unknown, repeated and empty query parameters that huma would silently ignore.
func validateQuery(c huma.Context, next func(huma.Context)) {
	r, w := humago.Unwrap(c)
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		newValidationError("query", err.Error()).write(w)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.ContainsFunc(c.Operation().Parameters, func(p *huma.Param) bool { return p.In == "query" && p.Name == name }) {
			newValidationError("query."+name, "unknown query parameter").write(w)
			return
		}
	}
	for _, param := range c.Operation().Parameters {
		switch values := query[param.Name]; {
		case param.In != "query" || values == nil:
		case len(values) > 1 && param.Schema.Type != huma.TypeArray:
			newValidationError("query."+param.Name, "it can be given only once").write(w)
			return
		case values[0] == "" && !strings.HasSuffix(param.Name, "_pattern") && param.Name != "cursor":
			newValidationError("query."+param.Name, "it has no value").write(w)
			return
		}
	}
	next(c)
}

// sendRequest sends a service request that has no result.
func (a *API) sendRequest(ctx context.Context, req request.Typed[request.Done]) error {
	_, err := request.Do(ctx, a.svc, "", req)
	return err
}
