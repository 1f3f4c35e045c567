package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// requestCache caches the lookups that the items of one response share.
type requestCache struct {
	ctx         context.Context
	svc         *service.Service
	definitions map[string]*ir.Dag
	versions    map[string][]store.VersionInfo
	// limits belongs to the API, and outlives the request.
	limits *sync.Map
}

func (a *API) newRequestCache(ctx context.Context) *requestCache {
	return &requestCache{ctx, a.svc, map[string]*ir.Dag{}, map[string][]store.VersionInfo{}, &a.limits}
}

func getOrLoad[T any](ctx context.Context, cache map[string]T, key string, load func(context.Context, string) (T, error)) (_ T, err error) {
	if _, ok := cache[key]; !ok {
		cache[key], err = load(ctx, key)
	}
	return cache[key], err
}

func (c *requestCache) getDefinition(hash string) (*ir.Dag, error) {
	return getOrLoad(c.ctx, c.definitions, hash, c.svc.Dags().GetVersion)
}

// taskLimits is the part of a definition that a dag list needs. The full definition may be large.
type taskLimits struct {
	version         string
	maxActiveTasks  int
	hasPerTaskLimit bool
}

func (c *requestCache) getTaskLimits(d *service.Dag) (taskLimits, error) {
	if cached, ok := c.limits.Load(d.ID); ok && cached.(taskLimits).version == d.Version {
		return cached.(taskLimits), nil
	}
	definition, err := c.getDefinition(d.Version)
	if err != nil {
		return taskLimits{}, err
	}
	limits := taskLimits{d.Version, definition.MaxActiveTasks, slices.ContainsFunc(definition.Tasks, func(t *ir.Task) bool { return t.MaxActive > 0 })}
	c.limits.Store(d.ID, limits)
	return limits, nil
}

// getVersion returns nil for a deleted version.
func (c *requestCache) getVersion(dagID, hash string) (*dagVersionResponse, error) {
	items, err := getOrLoad(c.ctx, c.versions, dagID, c.svc.Dags().ListVersions)
	i := slices.IndexFunc(items, func(v store.VersionInfo) bool { return v.Hash == hash })
	if i < 0 {
		return nil, err
	}
	return new(describeVersion(dagID, items[i])), nil
}

// bundleName is Airflow's name for the dag directory.
const bundleName = "dags-folder"

type dagVersionResponse struct {
	ID            string     `json:"id" format:"uuid"`
	Number        int        `json:"version_number"`
	DagID         string     `json:"dag_id"`
	DagName       string     `json:"dag_display_name"`
	Bundle        string     `json:"bundle_name"`
	BundleVersion string     `json:"bundle_version" doc:"The version's hash."`
	BundleURL     alwaysNull `json:"bundle_url"`
	Created       time.Time  `json:"created_at"`
}

func describeVersion(dagID string, v store.VersionInfo) dagVersionResponse {
	return dagVersionResponse{
		ID: deriveVersionID(v), Number: v.Number, DagID: dagID, DagName: dagID, Bundle: bundleName, BundleVersion: v.Hash, Created: v.Created,
	}
}
