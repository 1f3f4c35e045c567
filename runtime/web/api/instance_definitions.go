package api

import (
	"cmp"
	"context"
	"net/http"

	"dagc/runtime/cluster/protocol"
	"dagc/runtime/store"
	"dagc/spec/ir"
)

// A filter on a task's definition reads each version that the runs have, and names each matching task in the query.
const (
	maxFilteredVersions = 2_000
	maxFilteredTasks    = 10_000
)

// resolveDefinitionConditions replaces the conditions on the definition of a task, which the store does not index,
// with one on the tasks that satisfy them in the runs that p and dagIDs select.
func (a instanceHandlers) resolveDefinitionConditions(ctx context.Context, p *RunPath, dagIDs []string, conditions store.Conditions) (store.Conditions, error) {
	ofGroup, conditions := conditions.Split("group", "loop")
	ofTask, conditions := conditions.Split("pool", "queue", "operator")
	if ofGroup == nil && ofTask == nil {
		return conditions, nil
	}
	ofDag, _ := conditions.Split("dag_id", "team")
	hashes, err := a.svc.Dags().ListRunVersions(ctx, store.RunFilter{
		DagID: wildcardToEmpty(p.DagID), DagIDs: dagIDs, Conditions: ofDag, Limit: maxFilteredVersions + 1,
	})
	if p.DagID != wildcard && p.RunID != wildcard {
		run, findErr := a.svc.FindRun(ctx, p.DagID, p.RunID)
		if findErr != nil {
			return nil, findErr
		}
		hashes = []string{run.Version}
	}
	if err != nil {
		return nil, err
	}
	var keys []string
	matches := ofTask.NewMatcher()
	for _, hash := range hashes {
		if len(hashes) > maxFilteredVersions || len(keys) > maxFilteredTasks {
			break
		}
		dag, err := a.svc.Dags().GetVersion(ctx, hash)
		if err != nil {
			return nil, err
		}
		for _, task := range dag.Tasks {
			fields := store.FieldValues{"pool": getPool(task), "queue": getQueue(task), "operator": task.Action}
			if matches(fields) && isInGroups(dag, task, ofGroup) {
				keys = append(keys, store.FormatVersionTask(hash, task.ID))
			}
		}
	}
	if len(hashes) > maxFilteredVersions || len(keys) > maxFilteredTasks {
		return nil, newProblem(http.StatusBadRequest,
			"a filter by pool, queue, operator or group covers at most %d dag versions and %d tasks; name a dag or a run",
			maxFilteredVersions, maxFilteredTasks)
	}
	return append(conditions, newEqualCondition("version_task", keys...)), nil
}

// isInGroups reports whether task is in the group or the loop that each of conditions names.
func isInGroups(dag *ir.Dag, task *ir.Task, conditions store.Conditions) bool {
	for _, condition := range conditions {
		groupID := condition.Values[0].(string)
		if !isInGroup(dag, task, groupID) || condition.Field == "loop" && dag.LoopGate(groupID) == nil {
			return false
		}
	}
	return true
}

func getPool(task *ir.Task) string  { return cmp.Or(task.Pool, store.DefaultPool) }
func getQueue(task *ir.Task) string { return cmp.Or(task.Queue, protocol.DefaultQueue) }
