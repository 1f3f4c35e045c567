package lint

import (
	"slices"

	"dagc/compiler/internal/expand"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// CheckPools checks the pools that different files declare against each other, and against the tasks of dags.
func CheckPools(pools []*expand.Pool, dags []*expand.Dag) (problems diag.List) {
	if len(pools) == 0 {
		return nil
	}
	poolsByName := map[string]*expand.Pool{}
	isReported := map[diag.Span]bool{}
	for _, pool := range pools {
		if first := poolsByName[pool.Name]; first == nil {
			poolsByName[pool.Name] = pool
		} else if !first.HasSameLimits(pool.Pool) && !isReported[pool.NameSpan] {
			isReported[pool.NameSpan] = true
			problems = append(problems, expand.NewPoolConflictError(first, pool))
		}
	}
	for _, d := range dags {
		for task, span := range d.TasksAndHooks() {
			pool := poolsByName[task.Pool]
			if pool == nil || isReported[span] || slices.ContainsFunc(d.Pools, func(p ir.Pool) bool { return p.Name == pool.Name }) {
				continue
			}
			isReported[span] = true
			problems.Errorf(span, "pool-not-imported", "this file does not import the pool `%s`, so `dagc run` and `dagc test` ignore its limits", pool.Name).
				AsWarning().AddRelated(pool.NameSpan, "it is declared here").Helpf("import the file that declares it")
		}
	}
	return problems
}
