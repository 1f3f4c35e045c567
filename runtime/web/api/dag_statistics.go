package api

import (
	"context"
	"fmt"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/engine"
	"dagc/runtime/service"
	"dagc/runtime/store"
)

func (a dagHandlers) addStatisticsRoutes() {
	a.addJSONRoute(newRoute("GET", "/dagStats", "get_dag_stats", auth.Read), a.listStatistics)
	a.addFilteredRoute(newRoute("GET", "/dagWarnings", "list_dag_warnings", auth.Read), a.listWarnings, matchOne("dag_id", "dag_id", textValue))
}

type stateCountResponse struct {
	State engine.RunState `json:"state"`
	Count int             `json:"count"`
}

type dagStatsResponse struct {
	DagID   string               `json:"dag_id"`
	DagName string               `json:"dag_display_name"`
	Counts  []stateCountResponse `json:"stats"`
}

type dagStatsCollectionResponse struct {
	Dags []dagStatsResponse `json:"dags"`
	Total
}

// listStatistics counts the runs of each dag that has any, by state.
func (a dagHandlers) listStatistics(ctx context.Context, in *struct {
	DagIDs []string `query:"dag_ids,explode" maxItems:"10000"`
}) (dagStatsCollectionResponse, error) {
	states := []engine.RunState{engine.RunQueued, engine.RunRunning, engine.RunSuccess, engine.RunFailed}
	counts, err := a.svc.Dags().CountRunsByState(ctx, store.RunFilter{DagIDs: in.DagIDs})
	dags := []dagStatsResponse{}
	for i, count := range counts {
		if i == 0 || counts[i-1].DagID != count.DagID {
			zeros := mapSlice(states, func(state engine.RunState) stateCountResponse { return stateCountResponse{State: state} })
			dags = append(dags, dagStatsResponse{count.DagID, count.DagID, zeros})
		}
		dags[len(dags)-1].Counts[slices.Index(states, toAirflowRunState(count.State))].Count += count.Count
	}
	return dagStatsCollectionResponse{dags, Total{len(dags)}}, err
}

// missingPoolWarning is the only one of Airflow's warnings that is not a compile error in dagc.
const missingPoolWarning = "non-existent pool"

type dagWarningResponse struct {
	DagID     string    `json:"dag_id"`
	DagName   string    `json:"dag_display_name"`
	Type      string    `json:"warning_type"`
	Message   string    `json:"message"`
	Timestamp time.Time `json:"timestamp" doc:"When the dag was loaded."`
}

type dagWarningCollectionResponse struct {
	Warnings []dagWarningResponse `json:"dag_warnings"`
	Total
}

func (a dagHandlers) listWarnings(ctx context.Context, in *struct {
	Listing
	Type string `query:"warning_type"`
}, conditions store.Conditions) (dagWarningCollectionResponse, error) {
	warnings, err := a.findMissingPools(ctx, conditions)
	if err != nil {
		return dagWarningCollectionResponse{}, err
	}
	type warning = dagWarningResponse
	page, total, err := sortAndPaginate(filterSlice(warnings, func(w warning) bool { return in.Type == "" || in.Type == w.Type }), in.Listing, comparisons[warning]{
		"dag_id":       compareBy(func(w warning) string { return w.DagID }),
		"warning_type": compareBy(func(w warning) string { return w.Type }),
		"message":      compareBy(func(w warning) string { return w.Message }),
		"timestamp":    compareBy(func(w warning) int64 { return w.Timestamp.UnixMicro() }),
	})
	return dagWarningCollectionResponse{page, total}, err
}

// findMissingPools returns a warning for each pool that does not exist, and that a dag which satisfies conditions uses.
func (a dagHandlers) findMissingPools(ctx context.Context, conditions store.Conditions) (warnings []dagWarningResponse, _ error) {
	dags, err := a.svc.Dags().ListDags(ctx, store.DagFilter{Conditions: conditions}, 0)
	if err != nil {
		return nil, err
	}
	poolsByVersion, err := a.getTaskPools(ctx, dags.Items)
	if err != nil {
		return nil, err
	}
	usedPools := map[string]bool{}
	for _, pools := range poolsByVersion {
		for _, pool := range pools {
			usedPools[pool] = true
		}
	}
	isMissing, err := a.svc.Dags().ListMissingPools(ctx, usedPools)
	for _, dag := range dags.Items {
		for _, pool := range poolsByVersion[dag.Version] {
			if isMissing[pool] {
				message := fmt.Sprintf("the pool `%s` does not exist, so the tasks that use it wait", pool)
				warnings = append(warnings, dagWarningResponse{dag.ID, dag.ID, missingPoolWarning, message, dag.Loaded})
			}
		}
	}
	return warnings, err
}

// taskPools contains the pools that the tasks of a version name.
type taskPools struct {
	version string
	names   []string
}

// getTaskPools returns the pools that the tasks of dags name, by version hash. It reads only the uncached versions.
func (a dagHandlers) getTaskPools(ctx context.Context, dags []service.Dag) (map[string][]string, error) {
	poolsByVersion := make(map[string][]string, len(dags))
	var uncachedVersions []string
	for _, dag := range dags {
		if cached, ok := a.pools.Load(dag.ID); ok && cached.(taskPools).version == dag.Version {
			poolsByVersion[dag.Version] = cached.(taskPools).names
		} else {
			uncachedVersions = append(uncachedVersions, dag.Version)
		}
	}
	loadedPools, err := a.svc.Dags().ListTaskPools(ctx, uncachedVersions)
	if err != nil {
		return nil, err
	}
	for _, dag := range dags {
		if _, isCached := poolsByVersion[dag.Version]; !isCached {
			poolsByVersion[dag.Version] = loadedPools[dag.Version]
			a.pools.Store(dag.ID, taskPools{dag.Version, loadedPools[dag.Version]})
		}
	}
	return poolsByVersion, nil
}
