package api

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/request"
	"dagc/runtime/vault"
)

// bulkHandlers implements the bulk routes, with the handlers of the single operations.
type bulkHandlers struct{ *API }

func (a bulkHandlers) addBulkRoutes() {
	a.addBulkRoute(newRoute("PATCH", "/variables", "bulk_variables", auth.SetVariable), a.describeVariables)
	a.addBulkRoute(newRoute("PATCH", "/connections", "bulk_connections", auth.SetConnection), a.describeConnections)
	a.addBulkRoute(newRoute("PATCH", "/pools", "bulk_pools", auth.SetPool), a.describePools)
	a.addBulkRoute(newRoute("PATCH", "/dags/bulk", "bulk_dags", auth.PauseDag), a.describeDags)
	a.addBulkRoute(newRoute("PATCH", runsPath, "bulk_dag_runs", auth.MarkRun), a.describeRuns)
	a.addBulkRoute(newRoute("PATCH", instancesPath, "bulk_task_instances", auth.MarkTasks), a.describeInstances)
}

func getConflictPolicy(mayOverwrite bool) vault.OnConflict {
	if mayOverwrite {
		return vault.Overwrite
	}
	return vault.Fail
}

func (a bulkHandlers) describeVariables(in *BulkRequest) (*BulkRequest, bulkResource[variableBody]) {
	handlers, collection := variableHandlers(a), a.svc.Vault().Variables()
	return in, bulkResource[variableBody]{
		noun:      "variable",
		parseName: func(key string) variableBody { return variableBody{Key: key} },
		getName:   func(b variableBody) string { return b.Key },
		find:      func(ctx context.Context, b variableBody) error { return getError(collection.GetStored(ctx, b.Key)) },
		create: func(ctx context.Context, b variableBody, mayOverwrite bool) error {
			return getError(handlers.putVariable(ctx, &b, getConflictPolicy(mayOverwrite)))
		},
		update: func(ctx context.Context, b variableBody, mask Mask) error {
			return getError(handlers.updateVariable(ctx, &b, mask))
		},
		delete: func(ctx context.Context, b variableBody) error { return collection.Delete(ctx, b.Key) },
	}
}

func (a bulkHandlers) describeConnections(in *BulkRequest) (*BulkRequest, bulkResource[connectionBody]) {
	handlers, collection := connectionHandlers(a), a.svc.Vault().Connections()
	return in, bulkResource[connectionBody]{
		noun:      "connection",
		parseName: func(id string) connectionBody { return connectionBody{ID: id} },
		getName:   func(b connectionBody) string { return b.ID },
		find:      func(ctx context.Context, b connectionBody) error { return getError(collection.GetStored(ctx, b.ID)) },
		create: func(ctx context.Context, b connectionBody, mayOverwrite bool) error {
			return getError(handlers.putConnection(ctx, &b, getConflictPolicy(mayOverwrite)))
		},
		update: func(ctx context.Context, b connectionBody, mask Mask) error {
			return getError(handlers.updateConnection(ctx, &b, mask))
		},
		delete: func(ctx context.Context, b connectionBody) error { return collection.Delete(ctx, b.ID) },
	}
}

func (a bulkHandlers) describePools(in *BulkRequest) (*BulkRequest, bulkResource[poolBody]) {
	handlers := poolHandlers(a)
	return in, bulkResource[poolBody]{
		noun:      "pool",
		parseName: func(name string) poolBody { return poolBody{Name: name} },
		getName:   func(b poolBody) string { return b.Name },
		find:      func(ctx context.Context, b poolBody) error { return getError(a.svc.Pools().GetPool(ctx, b.Name)) },
		create: func(ctx context.Context, b poolBody, mayOverwrite bool) error {
			return getError(handlers.putPool(ctx, &b, mayOverwrite))
		},
		update: func(ctx context.Context, b poolBody, mask Mask) error {
			patch := poolPatchBody{Name: b.Name, Slots: &b.Slots, PoolSettings: b.PoolSettings}
			return getError(handlers.updatePool(ctx, &patch, mask))
		},
		delete: func(ctx context.Context, b poolBody) error { return handlers.deletePool(ctx, &PoolPath{b.Name}) },
	}
}

type bulkDagBody struct {
	DagPatchBody
	DagID string `json:"dag_id"`
}

func (a bulkHandlers) describeDags(in *BulkRequest) (*BulkRequest, bulkResource[bulkDagBody]) {
	return in, bulkResource[bulkDagBody]{
		noun:      "dag",
		parseName: func(id string) bulkDagBody { return bulkDagBody{DagID: id} },
		getName:   func(b bulkDagBody) string { return b.DagID },
		find:      func(ctx context.Context, b bulkDagBody) error { return getError(a.svc.Dags().GetDag(ctx, b.DagID)) },
		update: func(ctx context.Context, b bulkDagBody, mask Mask) error {
			return dagHandlers(a).setPaused(ctx, mask, b.DagPatchBody, b.DagID)
		},
		delete: func(ctx context.Context, b bulkDagBody) error {
			return a.sendRequest(ctx, request.DeleteDag{DagID: b.DagID})
		},
	}
}

type bulkRunBody struct {
	DagRunPatchBody
	DagID string `json:"dag_id,omitempty" doc:"By default the one in the path."`
	RunID string `json:"dag_run_id"`
}

// resolveRun returns the run that an entity names, with the ids of path as defaults.
func resolveRun(path request.RunRef, dagID, runID string) (RunPath, error) {
	run := RunPath{DagPath{cmp.Or(dagID, path.DagID)}, cmp.Or(runID, path.RunID)}
	switch {
	case run.DagID == wildcard || run.RunID == wildcard:
		return run, newProblem(http.StatusBadRequest, "with ~ in the path, each entity needs its dag_id and dag_run_id")
	case cmp.Or(wildcardToEmpty(path.DagID), run.DagID) != run.DagID || cmp.Or(wildcardToEmpty(path.RunID), run.RunID) != run.RunID:
		return run, newProblem(http.StatusBadRequest, "the run %s of `%s` differs from the one in the path", run.RunID, run.DagID)
	default:
		return run, nil
	}
}

func (a bulkHandlers) describeRuns(in *struct {
	DagPath
	BulkRequest
}) (*BulkRequest, bulkResource[bulkRunBody]) {
	getRef := func(b bulkRunBody) request.RunRef {
		return request.RunRef{DagID: cmp.Or(b.DagID, in.DagID), RunID: b.RunID}
	}
	return &in.BulkRequest, bulkResource[bulkRunBody]{
		noun:      "run",
		parseName: func(id string) bulkRunBody { return bulkRunBody{RunID: id} },
		getName:   func(b bulkRunBody) string { return getRef(b).DagID + "." + b.RunID },
		find: func(ctx context.Context, b bulkRunBody) error {
			run, err := resolveRun(request.RunRef{DagID: in.DagID}, b.DagID, b.RunID)
			if err != nil {
				return err
			}
			return getError(a.svc.FindRun(ctx, run.DagID, run.RunID))
		},
		update: func(ctx context.Context, b bulkRunBody, mask Mask) error {
			return runHandlers(a).updateRun(ctx, getRef(b), b.DagRunPatchBody, mask)
		},
		delete: func(ctx context.Context, b bulkRunBody) error {
			return a.sendRequest(ctx, request.DeleteRun{RunRef: getRef(b)})
		},
	}
}

type bulkInstanceBody struct {
	PatchTaskInstanceBody
	DagID  string `json:"dag_id,omitempty" doc:"By default the one in the path, like dag_run_id."`
	RunID  string `json:"dag_run_id,omitempty"`
	TaskID string `json:"task_id"`
	Index  *int   `json:"map_index,omitempty" minimum:"-1" doc:"By default every element."`
}

func (b bulkInstanceBody) getIndex() int { return *cmp.Or(b.Index, new(engine.Unmapped)) }

func (a bulkHandlers) describeInstances(in *struct {
	RunPath
	BulkRequest
}) (*BulkRequest, bulkResource[bulkInstanceBody]) {
	getPath := func(b bulkInstanceBody) *TaskPath {
		return &TaskPath{RunPath{DagPath{cmp.Or(b.DagID, in.DagID)}, cmp.Or(b.RunID, in.RunID)}, b.TaskID}
	}
	return &in.BulkRequest, bulkResource[bulkInstanceBody]{
		noun:      "task instance",
		parseName: func(id string) bulkInstanceBody { return bulkInstanceBody{TaskID: id} },
		getName: func(b bulkInstanceBody) string {
			return fmt.Sprintf("%s.%s.%s[%d]", getPath(b).DagID, getPath(b).RunID, b.TaskID, b.getIndex())
		},
		find: func(ctx context.Context, b bulkInstanceBody) error {
			if _, err := resolveRun(in.ref(), b.DagID, b.RunID); err != nil {
				return err
			}
			return getError(instanceHandlers(a).markInstance(ctx, getPath(b), b.getIndex(), Mask{}, PatchTaskInstanceBody{State: b.State}, true))
		},
		update: func(ctx context.Context, b bulkInstanceBody, mask Mask) error {
			return getError(instanceHandlers(a).markInstance(ctx, getPath(b), b.getIndex(), mask, b.PatchTaskInstanceBody, false))
		},
	}
}
