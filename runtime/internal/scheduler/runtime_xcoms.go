package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"dagc/runtime/errcode"
	"dagc/runtime/store"
	"dagc/runtime/worker"
	"dagc/stdlib/action"
)

// maxXComResponseBytes bounds the values that one query returns, which for a mapped task are those of all elements.
const maxXComResponseBytes = 256 << 20

func (s *runtimeServer) ListXComs(ctx context.Context, query action.XComQuery) (result worker.Unsealed[action.XCom], _ error) {
	if query.TaskID == "" || query.Key == "" {
		return result, errors.New("a query for XComs needs a task id and a key")
	}
	filter := store.XComFilter{Task: query.TaskID, Name: query.Key}
	if query.MapIndex != nil {
		filter.Indexes = []int{*query.MapIndex}
	}
	runs, err := s.listXComRuns(ctx, query)
	if err != nil {
		return result, err
	}
	for _, run := range runs {
		filter.Run = run.ID
		if result, err = s.readXComs(ctx, filter); err != nil {
			return result, fmt.Errorf("cannot read the XCom %q of `%s`: %w", query.Key, query.TaskID, err)
		} else if len(result.Items) > 0 {
			break
		}
	}
	return result, nil
}

// listXComRuns returns the runs in which to look for the XComs of query, in order of preference.
func (s *runtimeServer) listXComRuns(ctx context.Context, query action.XComQuery) ([]store.Run, error) {
	filter, err := s.buildRunFilter(ctx, query.DagID)
	if err != nil {
		return nil, err
	}
	filter.RunID = cmp.Or(query.RunID, s.runID)
	run, err := s.cfg.Store.GetLatestRun(ctx, filter)
	if errors.Is(err, errcode.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	filter.RunID = ""
	filter.HasStarted = query.TaskID
	switch {
	case query.IncludePriorRuns:
		filter.Dates.To = run.LogicalDate
	case len(run.OnlyTasks) > 0:
		// A partial run reads a task from the latest run for the same date that included it, which may be itself.
		filter.LogicalDate = run.LogicalDate
		filter.Limit = 1
	default:
		return []store.Run{*run}, nil
	}
	otherRuns, err := s.cfg.Store.SearchRuns(ctx, store.RunSearch{RunFilter: filter})
	return slices.Insert(otherRuns, 0, *run), err
}

// readXComs returns the decrypted XComs that filter matches.
func (s *runtimeServer) readXComs(ctx context.Context, filter store.XComFilter) (result worker.Unsealed[action.XCom], _ error) {
	listing, err := s.cfg.Store.ListXComs(ctx, filter)
	if err != nil || len(listing.Items) == 0 {
		return result, err
	}
	totalBytes := 0
	for _, xcom := range listing.Items {
		totalBytes += xcom.ValueBytes
	}
	if totalBytes > maxXComResponseBytes {
		return result, fmt.Errorf("its values take %d MiB, and the limit is %d MiB", totalBytes>>20, maxXComResponseBytes>>20)
	}
	filter.ReadValues = true
	if listing, err = s.cfg.Store.ListXComs(ctx, filter); err != nil {
		return result, err
	}
	for _, xcom := range listing.Items {
		if xcom.Value.Sealed != nil && xcom.DagID != s.dagID {
			return result, fmt.Errorf("it contains a secret, so it is %w outside the dag `%s`", action.ErrNotAllowed, xcom.DagID)
		}
		data, secrets, err := Unseal(ctx, s.cfg.Vault, xcom.Value)
		if err != nil {
			return result, err
		}
		if xcom.IsOutput && string(data) == "null" {
			continue // Airflow stores no XCom for a task that returns None.
		}
		result.Items = append(result.Items, action.XCom{RunID: xcom.RunID, MapIndex: xcom.MapIndex, Value: data})
		result.Secrets = append(result.Secrets, secrets...)
	}
	result.Secrets = sortDistinct(result.Secrets)
	return result, nil
}
