package scheduler

import (
	"context"
	"slices"
	"time"

	"dagc/runtime/auth"
	"dagc/runtime/store"
	"dagc/runtime/vault"
	"dagc/runtime/worker"
	"dagc/spec/ir"
	"dagc/stdlib/eval"
	"dagc/stdlib/partition"
	"dagc/stdlib/timetable"
	"dagc/stdlib/value"
)

// RunContext contains the values that all tasks of a run share.
type RunContext struct {
	dir       string
	context   eval.Context
	secrets   []string
	timetable *timetable.Timetable
	// snapshot is nil until a prefetcher has fetched entries of the secret store.
	snapshot vault.Snapshot
	// latestCheckTime is when context.IsLatest was last computed.
	latestCheckTime time.Time
}

// NewRunContext returns the context of run. params is the result of eval.Params for it.
func NewRunContext(dag *ir.Dag, table *timetable.Timetable, run *store.Run, params map[string]value.Value) RunContext {
	part := partition.Restore(dag, run.Partition, run.LogicalDate)
	return RunContext{
		dir: run.Dir, secrets: listParamSecrets(dag, params), timetable: table,
		context: eval.Context{
			DagID: run.DagID, RunID: run.RunID, RunType: run.Type, MapIndex: -1, Timezone: dag.Schedule.Timezone,
			LogicalDate: run.LogicalDate, IntervalStart: run.IntervalStart, IntervalEnd: run.IntervalEnd, Params: params,
			Partition: part.Name, PartitionKey: part.Key,
		},
	}
}

// AddEvent gives the run an asset event that started it, with the secrets inside its output.
func (c *RunContext) AddEvent(event eval.Event, secrets []string) {
	c.context.Events = append(c.context.Events, event)
	c.secrets = append(c.secrets, secrets...)
}

// Supply sets in w the run's context and the vault entries that needs lists.
func (c *RunContext) Supply(ctx context.Context, vault Vault, needs ir.Needs, now time.Time, w *worker.Workload) error {
	values, err := vault.Lookup(c.newLookupContext(ctx), needs)
	w.Dir = c.dir
	w.Conns = values.Conns
	w.Secrets = slices.Clip(c.secrets)
	w.Env.Context = c.context
	w.Env.Vars = values.Vars
	w.Env.Secrets = values.Secrets
	w.Env.Context.IsLatest = c.isLatest(now)
	return err
}

// newLookupContext returns the context of a Vault.Lookup for the run.
func (c *RunContext) newLookupContext(ctx context.Context) context.Context {
	return vault.WithSnapshot(auth.WithDag(ctx, c.context.DagID), c.snapshot)
}

// isLatest queries the timetable at most once a second, and never again after a false result.
func (c *RunContext) isLatest(now time.Time) bool {
	if c.latestCheckTime.IsZero() || c.context.IsLatest && now.Sub(c.latestCheckTime) >= time.Second {
		c.latestCheckTime = now
		c.context.IsLatest = c.timetable.IsLatest(c.context.LogicalDate, now)
	}
	return c.context.IsLatest
}
