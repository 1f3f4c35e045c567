package daglookup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"dagc/cmd/internal/rpc"
	"dagc/runtime/errcode"
	"dagc/runtime/request"
	"dagc/runtime/service"
	"dagc/runtime/store"
	"dagc/spec/ir"
	"dagc/stdlib/timetable"
)

// ParseDateRange parses from and to as logical dates in the dag's timezone. Either may be empty.
func ParseDateRange(ctx context.Context, client *rpc.Client, dagID, from, to string) (p store.TimeRange, err error) {
	if from == "" && to == "" {
		return p, nil
	}
	schedule := ir.Schedule{Timezone: "UTC"}
	if run, err := client.Call(ctx, rpc.FindRun, request.RunRef{DagID: dagID, RunID: service.Latest}); err == nil {
		schedule.Timezone = run.Record.Timezone
	}
	table, err := timetable.New(schedule)
	if err != nil {
		return p, err
	}
	first, last, err := table.ParseRange(cmp.Or(from, to), cmp.Or(to, from))
	if err != nil {
		return p, errcode.New(errcode.ErrInvalid, "%v", err)
	}
	if from != "" {
		p.From = first
	}
	if to != "" {
		p.To = last
	}
	return p, nil
}

// FindRun returns the run of dagID that name identifies: a run id, a logical date, or the latest run.
func FindRun(ctx context.Context, client *rpc.Client, dagID, name string) (*service.Run, error) {
	run, err := client.Call(ctx, rpc.FindRun, request.RunRef{DagID: dagID, RunID: name})
	if !errors.Is(err, errcode.ErrNotFound) || dagID == "" || name == "" {
		return run, err
	}
	dates, dateErr := ParseDateRange(ctx, client, dagID, name, name)
	if dateErr != nil {
		return nil, err
	}
	runs, listErr := client.Call(ctx, rpc.ListRuns, store.RunFilter{DagID: dagID, Dates: dates})
	if len(runs) == 0 {
		return nil, cmp.Or(listErr, err)
	}
	if slices.ContainsFunc(runs, func(r *service.Run) bool { return !r.LogicalDate.Equal(runs[0].LogicalDate) }) {
		return nil, errcode.New(errcode.ErrInvalid, "`%s` has %d runs on %s; give a time or a run id", dagID, len(runs), name)
	}
	return runs[0], nil
}
